"""`garf history`: print and draw the trend in a metrics table."""

from __future__ import annotations

import argparse

from garf_spark.commands.command import Command, add_path_option, parse_positive_integer
from garf_spark.core.errors import GarfError
from garf_spark.core.terminal_text import format_section

DEFAULT_RUN_LIMIT = 30


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("metrics_table", metavar="TABLE", help="the --metrics-table of the runs")
    parser.add_argument("--table", metavar="TEXT", help="only the cleaned tables whose name contains this")
    parser.add_argument(
        "--column", nargs="+", action="extend", default=[], metavar="NAME", help="only these columns"
    )
    parser.add_argument(
        "--last",
        type=parse_positive_integer,
        default=DEFAULT_RUN_LIMIT,
        metavar="N",
        help=f"the most recent runs of each table (default: {DEFAULT_RUN_LIMIT})",
    )
    add_path_option(parser, "--html", "also write the charts to this .html file", False, "FILE")
    parser.add_argument("--json", action="store_true", help="print the runs as JSON")


def _handle_history(options: argparse.Namespace) -> str:
    if options.html and not options.html.lower().endswith((".html", ".htm")):
        raise GarfError(f"--html is {options.html}, which would be replaced. Give a name that ends in .html.")
    from garf_spark.history import rendering, trend
    from garf_spark.storage.files import write_bytes
    from garf_spark.workflows.metrics import read_metrics

    histories = trend.build_histories(read_metrics(options.metrics_table, options.spark_options))
    histories = trend.filter_histories(histories, options.table, options.column, options.last)
    if options.html:
        write_bytes(options.html, rendering.render_history_page(histories).encode())
    if options.json:
        return rendering.format_json(histories)
    chart_lines = format_section("Charts", [options.html] if options.html else [])
    return "\n".join([rendering.format_terminal_text(histories), *chart_lines])


HISTORY_COMMAND = Command(
    "history",
    "print and draw the changes and defects of past runs, from a metrics table",
    _add_arguments,
    _handle_history,
    starts_spark=True,
)
