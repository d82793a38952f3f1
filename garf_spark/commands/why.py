"""`garf why`: explain one cell of a finished run, without Spark."""

from __future__ import annotations

import argparse
import json

from garf_spark.commands.command import Command


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", required=True, metavar="PATH", help="output directory of clean or apply")
    parser.add_argument(
        "--row",
        required=True,
        action="append",
        help="row identifier as in the audit table: a key, a zero-based index or a hash; "
        "or COLUMN=VALUE, which can be repeated",
    )
    parser.add_argument("--column", required=True, help="column of the cell")
    parser.add_argument("--should-be", metavar="VALUE", help="print the --rules entries that set this value")
    parser.add_argument("--model", metavar="PATH", help="model that the run applied, if it has been moved")
    parser.add_argument("--json", action="store_true", help="print the explanation as JSON")


def _handle_why(options: argparse.Namespace) -> str:
    from garf_spark.why.explainer import explain_cell
    from garf_spark.why.run_output import RunOutput
    from garf_spark.why.serialization import serialize_explanation
    from garf_spark.why.text_renderer import render_explanation

    run_output = RunOutput(options.output, options.model)
    explanation = explain_cell(run_output, options.row, options.column, options.should_be)
    if options.json:
        return json.dumps(serialize_explanation(explanation), indent=2)
    return render_explanation(explanation)


WHY_COMMAND = Command("why", "explain why one cell was or was not changed", _add_arguments, _handle_why)
