"""`garf findings`: list the findings of a finished run, without Spark."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from garf_spark.commands.command import Command, create_usage_error, parse_positive_integer, to_flag
from garf_spark.commands.finding_text import format_finding_sections
from garf_spark.core.errors import GarfError
from garf_spark.core.formatting import format_count
from garf_spark.rules.change_types import ChangeType

if TYPE_CHECKING:
    from garf_spark.findings.finding import Finding

_PROGRAM = "garf findings"
_DEFAULT_TEXT_LIMIT = 25
_DEFAULT_ROWS_TO_CORRECT = 20
_LISTING_OPTIONS = (
    *("id", "column", "change_type", "status", "min_cells", "search"),
    *("limit", "examples", "json"),
)


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="output directory of garf clean or apply")
    parser.add_argument("--output", metavar="PATH", help="PATH as an option")
    filters = parser.add_argument_group(
        "filters (a finding must pass every filter, by matching one value of it)"
    )
    filters.add_argument("--id", nargs="+", action="extend", help="these findings, with all their examples")
    filters.add_argument("--column", nargs="+", action="extend", help="findings in this column")
    filters.add_argument(
        "--change-type",
        nargs="+",
        action="extend",
        choices=[change_type.value for change_type in ChangeType],
        help="findings with this type of change",
    )
    filters.add_argument(
        "--status",
        choices=["suggested", "changed"],
        help="findings with cells that are only listed, or with cells that are changed",
    )
    filters.add_argument(
        "--min-cells", type=parse_positive_integer, metavar="N", help="findings with at least N cells"
    )
    filters.add_argument(
        "--search", metavar="TEXT", help="findings whose description or examples contain this, ignoring case"
    )
    listing = parser.add_argument_group("listing")
    listing.add_argument(
        "--limit",
        type=parse_positive_integer,
        metavar="N",
        help=f"maximum number of findings (default: {_DEFAULT_TEXT_LIMIT} of each section; all for --json)",
    )
    listing.add_argument(
        "--examples", type=parse_positive_integer, metavar="N", help="show N pairs of values for each finding"
    )
    listing.add_argument("--json", action="store_true", help="print the rows of findings.parquet as JSON")
    parser.add_argument(
        "--rows-to-correct",
        nargs="?",
        const=_DEFAULT_ROWS_TO_CORRECT,
        type=parse_positive_integer,
        metavar="N",
        help="instead of findings, print as CSV the N rows whose correction is most informative, to edit and "
        f"pass to --corrections (default: {_DEFAULT_ROWS_TO_CORRECT})",
    )


def _handle_findings(options: argparse.Namespace) -> str:
    if bool(options.path) == bool(options.output):
        raise create_usage_error(_PROGRAM, "give one output directory")
    directory = options.path or options.output
    if options.rows_to_correct:
        return _list_rows_to_correct(directory, options)
    from garf_spark.findings.storage import read_findings

    all_findings = read_findings(directory)
    _validate_filters(all_findings, directory, options)
    findings = [finding for finding in all_findings if _passes_filters(finding, options)]
    if options.json:
        records = [asdict(finding) for finding in findings[: options.limit]]
        return json.dumps(
            [record | {"examples": record["examples"][: options.examples]} for record in records], indent=2
        )
    if not findings:
        return "No finding passes the filters." if all_findings else "The run changed and listed no cell."
    return _format_listing(findings, options)


def _list_rows_to_correct(directory: str, options: argparse.Namespace) -> str:
    for name in _LISTING_OPTIONS:
        if getattr(options, name):
            raise create_usage_error(_PROGRAM, f"{to_flag(name)} cannot be combined with --rows-to-correct")
    from garf_spark.why.informative_rows import format_informative_rows

    return format_informative_rows(directory, options.rows_to_correct)


def _validate_filters(findings: Sequence[Finding], directory: str, options: argparse.Namespace) -> None:
    """Raise GarfError for an id or a column that no finding has, which is more often a typo than not."""
    finding_ids = {finding.finding_id for finding in findings}
    for finding_id in options.id or ():
        if finding_id not in finding_ids:
            raise GarfError(f"{directory} has no finding {finding_id!r}. Omit --id to list the ids.")
    columns = sorted({example.column for finding in findings for example in finding.examples})
    for column in options.column or ():
        if column not in columns:
            raise GarfError(
                f"{directory} has no finding in a column {column!r}. "
                f"The columns with findings are: {', '.join(map(repr, columns)) or 'none'}."
            )


def _passes_filters(finding: Finding, options: argparse.Namespace) -> bool:
    texts = [finding.description]
    texts += [value or "" for example in finding.examples for value in (example.old_value, example.new_value)]
    return (
        (not options.id or finding.finding_id in options.id)
        and (not options.column or any(example.column in options.column for example in finding.examples))
        and (not options.change_type or finding.change_type in options.change_type)
        and (not options.status or getattr(finding, options.status) > 0)
        and finding.cells >= (options.min_cells or 0)
        and any((options.search or "").casefold() in text.casefold() for text in texts)
    )


def _format_listing(findings: Sequence[Finding], options: argparse.Namespace) -> str:
    open_findings = [finding for finding in findings if finding.suggested]
    applied_findings = findings[len(open_findings) :]
    shown = (
        findings[: options.limit]
        if options.limit
        else [*open_findings[:_DEFAULT_TEXT_LIMIT], *applied_findings[:_DEFAULT_TEXT_LIMIT]]
    )
    example_count = options.examples or (max(len(finding.examples) for finding in shown) if options.id else 0)
    changed_cells = format_count(sum(finding.changed for finding in findings), "changed cell")
    listed_cells = format_count(sum(finding.suggested for finding in findings), "listed cell")
    lines = [f"{format_count(len(findings), 'finding')}, with {changed_cells} and {listed_cells}."]
    lines += format_finding_sections(
        [asdict(finding) for finding in shown], len(findings), len(open_findings), example_count
    )
    if len(shown) < len(findings):
        lines += ["", f"Show all with --limit {len(findings)}."]
    return "\n".join(lines)


FINDINGS_COMMAND = Command(
    "findings", "list the findings of a run, largest first", _add_arguments, _handle_findings
)
