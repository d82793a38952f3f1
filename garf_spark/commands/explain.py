"""`garf explain`: explain the choice of a cleaning pipeline among those of a cleaning tree."""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from garf_spark.cleanex import CleaningTree, explain
from garf_spark.cleanex.explainer import MAX_RULES
from garf_spark.cleanex.indicators import INDICATORS
from garf_spark.cleanex.node import MAX_NODES
from garf_spark.cleanex.tree import MAX_DEPTH, MAX_FEATURES
from garf_spark.commands.command import Command, add_path_option
from garf_spark.core.errors import GarfError
from garf_spark.core.terminal_text import escape_control_characters, format_section
from garf_spark.storage.output_layout import TREE_FILE

_MAX_LINE_LENGTH = 10_000
_EPILOG = (
    "Objectives: polarity is the fraction of predicates that state a maximum or minimum; distancing is the "
    "sum of the feature changes; surprise is that sum per predicate; diversity is the entropy of the "
    "predicate types. By default, all four are maximized. "
    f"A tree may have {MAX_NODES:,} nodes, {MAX_DEPTH} steps per pipeline and {MAX_FEATURES} features."
)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add_path_option(
        parser, "--tree", f"cleaning tree as JSON, or a directory with a {TREE_FILE}", metavar="FILE"
    )
    parser.add_argument(
        "--pipeline", metavar="NODE", help="id of the pipeline's last node (default: the chosen pipeline)"
    )
    for direction in ("maximize", "minimize"):
        names = ", ".join(name for name in INDICATORS if (direction, name) != ("minimize", "diversity"))
        parser.add_argument(
            f"--{direction}",
            nargs="+",
            action="extend",
            default=[],
            metavar="OBJECTIVE",
            help=f"any of {names}",
        )
    parser.add_argument(
        "--max-rules",
        type=int,
        default=3,
        metavar="N",
        help=f"maximum rules per explanation, up to {MAX_RULES} (default: 3)",
    )
    parser.add_argument(
        "--alpha",
        type=float,
        default=1.1,
        metavar="N",
        help="omit explanations that another one dominates within this factor; 1 is exact (default: 1.1)",
    )
    parser.add_argument(
        "--top", type=int, default=3, metavar="N", help="maximum explanations to show (default: 3)"
    )
    parser.add_argument(
        "--all", action="store_true", help="list every explanation, with logic and indicators"
    )
    parser.add_argument("--json", action="store_true", help="print the complete result as JSON")


def _handle_explain(options: argparse.Namespace) -> str:
    if conflicts := set(options.maximize) & set(options.minimize):
        raise GarfError(f"The objective {min(conflicts)} is in both --maximize and --minimize. Name it once.")
    objectives = dict.fromkeys(options.maximize, "max") | dict.fromkeys(options.minimize, "min")
    path = Path(options.tree)
    result = explain(
        CleaningTree.load(path / TREE_FILE if path.is_dir() else path),
        options.pipeline,
        objectives=objectives or None,
        max_rules=options.max_rules,
        alpha=options.alpha,
        top=options.top,
    )
    if options.json:
        return json.dumps(result, indent=2)
    lines = [escape_control_characters(sentence, _MAX_LINE_LENGTH) for sentence in result["summary"]]
    lines += _format_all_explanations(result) if options.all else _format_top_explanations(result)
    return "\n".join(lines)


def _format_top_explanations(result: Mapping[str, Any]) -> list[str]:
    lines = []
    for section in result["brief"]:
        lines += format_section(escape_control_characters(section["heading"]), section["sentences"])
    if result["notes"]:
        lines += ["", *result["notes"]]
    if explanations := result["explanations"] + result["alternatives"]:
        shown_count = sum(explanation["shown"] for explanation in explanations)
        lines += [
            "",
            f"Showing {shown_count} of {len(explanations):,} explanations. "
            "Add --all to list each with its logic and indicators.",
        ]
    return lines


def _format_all_explanations(result: Mapping[str, Any]) -> list[str]:
    lines = [f"    P: {escape_control_characters(result['pipeline']['logic'], _MAX_LINE_LENGTH)}"]
    for key, label in (("explanations", "Explanation"), ("alternatives", "Alternative")):
        for rank, explanation in enumerate(result[key], 1):
            title = f"{label} {rank}"
            if key == "alternatives":
                title += f": {escape_control_characters(' → '.join(explanation['tasks']))}"
            items = [", ".join(f"{name} {value:.3g}" for name, value in explanation["plan"].items())]
            for rule in explanation["rules"]:
                items += [rule["sentence"], f"  {rule['type']}: {rule['logic']}"]
            lines += format_section(title, items)
    return lines


EXPLAIN_COMMAND = Command(
    "explain", "explain the choice of a cleaning pipeline among others", _add_arguments, _handle_explain
)
