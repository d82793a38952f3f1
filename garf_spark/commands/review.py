"""`garf review`: write decisions on the findings of a finished run into a rules file, without Spark."""

from __future__ import annotations

import argparse
from collections import defaultdict
from typing import Any

from garf_spark.commands.command import Command, add_path_option
from garf_spark.core.errors import GarfError
from garf_spark.core.formatting import format_count
from garf_spark.core.terminal_text import escape_control_characters


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="RUN", help="output directory of clean or apply")
    add_path_option(parser, "--rules", "rules file to create or add to", metavar="FILE")
    for flag, action, argument_count, metavar, help_text in (
        ("--accept", "extend", "+", "ID", "apply the changes and suggestions of these findings"),
        ("--reject", "extend", "+", "ID", "neither change nor list the cells of these findings"),
        ("--edit", "append", 2, ("ID", "NEW"), "write NEW in every cell of a finding"),
        ("--map", "append", 3, ("ID", "OLD", "NEW"), "write NEW in the finding's cells that hold OLD"),
        ("--exclude", "append", "+", ("ID", "OLD"), "exclude the finding's cells that hold these values"),
    ):
        keywords: dict[str, Any] = {"action": action, "nargs": argument_count, "metavar": metavar}
        parser.add_argument(flag, default=[], help=help_text, **keywords)


def _handle_review(options: argparse.Namespace) -> str:
    from garf_spark.workflows.review import ReviewedRun, ReviewRequest, write_decisions

    excluded_values: dict[str, list[str]] = defaultdict(list)
    for finding_id, *values in options.exclude:
        excluded_values[finding_id] += values
    request = ReviewRequest(options.accept, options.reject, _collect_edits(options), excluded_values)
    run = ReviewedRun.from_directory(options.output)
    entries = write_decisions(run, request, options.rules)
    lines = [
        f"{action} {entry[action]}  {entry['note']}"
        for entry in entries
        for action in entry.keys() & {"accept", "reject"}
    ]
    lines.append(f"Wrote {format_count(len(entries), 'decision')} to {options.rules}.")
    lines = list(map(escape_control_characters, lines))
    # The command is already escaped, and must not be truncated.
    if command := run.format_apply_command(options.rules):
        lines.append(f"Apply the file with: {command}")
    else:
        lines.append("The run's model is missing. Pass the file as --rules to garf apply or garf clean.")
    return "\n".join(lines)


def _collect_edits(options: argparse.Namespace) -> dict[str, Any]:
    """Return, by finding id, the value of --edit or the mapping of --map in `options`."""
    edits: dict[str, Any] = {}
    for finding_id, old_value, new_value in options.map:
        if edits.setdefault(finding_id, {}).setdefault(old_value, new_value) != new_value:
            raise GarfError(f"--map gives {old_value!r} of {finding_id!r} two new values. Remove one.")
    for finding_id, new_value in options.edit:
        if edits.setdefault(finding_id, new_value) != new_value:
            raise GarfError(f"--edit conflicts with another --edit or --map of {finding_id!r}. Remove one.")
    return edits


REVIEW_COMMAND = Command(
    "review", "accept, reject or edit findings, and save that in a rules file", _add_arguments, _handle_review
)
