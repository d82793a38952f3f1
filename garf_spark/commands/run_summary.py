"""The text that `clean`, `apply`, `learn` and `undo` print when they finish."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from garf_spark.commands.defects import format_defects
from garf_spark.commands.finding_text import format_finding_sections
from garf_spark.core.formatting import format_count, quote_value
from garf_spark.core.terminal_text import escape_control_characters, format_section

_MAX_TABLE_ROWS = 30
_MAX_DRIFT_LINES = 5
_MAX_LEARNED_RULES = 20
_MAX_VALUE_LENGTH = 40
_MAX_RULE_LENGTH = 160


def format_run_summary(summary: Mapping[str, Any], result_paths: Mapping[str, str]) -> str:
    """Format the totals, findings and notes of a run's `summary`, then its `result_paths` by label."""
    lines = ["", *_format_totals(summary), *_format_forced_changes(summary)]
    lines += _format_findings(summary, result_paths.get("Findings"))
    lines += format_defects(summary)
    # The summary in the journal of an earlier release has no change types.
    lines += _format_count_table("Type", summary.get("change_types", {}).items())
    column_counts = sorted(
        summary["columns"].items(), key=lambda item: (-item[1]["changed"], -item[1]["suggested"])
    )
    lines += _format_count_table("Column", column_counts)
    lines += format_section("Drift", _describe_drift(summary.get("drift") or {}))
    lines += format_section("Notes", summary["notes"])
    return "\n".join(lines + format_result_paths(result_paths))


def format_learning_summary(rule_descriptions: list[str], notes: list[str], model_path: str) -> str:
    """Format the first `rule_descriptions` and the `notes` of the model that was saved in `model_path`."""
    rules = rule_descriptions[:_MAX_LEARNED_RULES] or ["No rule was found."]
    if len(rule_descriptions) > _MAX_LEARNED_RULES:
        rules.append(f"and {len(rule_descriptions) - _MAX_LEARNED_RULES:,} more")
    lines = format_section("Learned", rules) + format_section("Notes", notes)
    return "\n".join(lines + format_section("Model", [model_path]))


def format_undo_summary(counts: Mapping[str, Any], output_directory: str) -> str:
    """Format the `counts` that the undo of the run in `output_directory` returned."""
    cells = format_count(counts["cells_changed"], "cell")
    rows = format_count(counts["rows_changed"], "row")
    lines = ["", f"Restored {cells} in {rows} of {escape_control_characters(counts['table'])}."]
    if counts["cells_skipped"]:
        skipped_cells = format_count(counts["cells_skipped"], "cell")
        lines.append(f"Skipped {skipped_cells} that another writer has updated or deleted since the run.")
        lines += format_section("Skipped", [f"{output_directory.rstrip('/')}/undo/skipped.parquet"])
    return "\n".join(lines)


def format_result_paths(path_by_label: Mapping[str, str]) -> list[str]:
    """Return the section that lists `path_by_label` in two aligned columns."""
    return format_section("Results", [f"{label:<14} {path}" for label, path in path_by_label.items()])


def _format_totals(summary: Mapping[str, Any]) -> list[str]:
    merge_outcome = summary.get("in_place") or {}
    cells = format_count(merge_outcome.get("cells_changed", summary["cells_changed"]), "cell")
    rows = format_count(summary["rows"], "row")
    suggestions = format_count(summary["suggestions"], "suggestion")
    if summary.get("dry_run"):
        return [f"Would change {cells} in {rows}, and listed {suggestions}. This dry run wrote no table."]
    lines = [f"Changed {cells} in {rows}, and listed {suggestions}."]
    if updated_count := merge_outcome.get("rows_changed"):
        table = escape_control_characters(merge_outcome["table"])
        lines.append(f"Updated {format_count(updated_count, 'row')} of {table} in place.")
    if skipped_count := merge_outcome.get("rows_skipped"):
        lines.append(f"Skipped {format_count(skipped_count, 'row')} that a concurrent writer changed.")
    return lines


def _format_forced_changes(summary: Mapping[str, Any]) -> list[str]:
    lines = []
    if forced_count := summary.get("cells_forced"):
        subject = "Your own input" if summary.get("corrections") else "Your rules file"
        lines.append(f"{subject} forces {format_count(forced_count, 'change')}, regardless of evidence.")
    if reverted_count := summary.get("cells_forced_over_time"):
        lines.append(
            f"It reverts a change over time in {format_count(reverted_count, 'cell')}. See the report."
        )
    return lines


def _format_count_table(heading: str, counts: Iterable[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """Return a line for each name in `counts` that has `changed` or `suggested` cells."""
    rows = [
        (
            escape_control_characters(name, _MAX_VALUE_LENGTH),
            f"{cells['changed']:,}",
            f"{cells['suggested']:,}",
        )
        for name, cells in counts
        if cells["changed"] or cells["suggested"]
    ]
    table = [(heading, "Changed", "Suggested"), *rows[:_MAX_TABLE_ROWS]]
    width = max(len(name) for name, _, _ in table)
    lines = [f"  {name:<{width}}  {changed:>10}  {suggested:>10}" for name, changed, suggested in table]
    if len(rows) > _MAX_TABLE_ROWS:
        lines.append(f"  and {format_count(len(rows) - _MAX_TABLE_ROWS, f'more {heading.lower()}')}")
    return ["", *lines] if rows else []


def _format_findings(summary: Mapping[str, Any], findings_path: str | None) -> list[str]:
    # The summary in the journal of an earlier release has no findings.
    totals = summary.get("findings")
    if not totals or not totals["count"]:
        return []
    lines = format_finding_sections(totals["largest"], totals["count"], totals["with_suggestions"])
    if findings_path:
        directory = findings_path.rpartition("/")[0]
        command = escape_control_characters(f"garf findings {shlex.quote(directory)}")
        lines += [
            "",
            f"List all findings with: {command}",
            "Decide on them in the report, or with garf review.",
        ]
    return lines


def _describe_drift(drift: Mapping[str, Any]) -> list[str]:
    dependency_lines = [
        f"{entry['dependency']} no longer holds for {entry['drifted']:,} of "
        f"{format_count(entry['groups'], 'group')}"
        for entry in drift.get("dependencies", [])
    ]
    rule_lines = [
        f"{escape_control_characters(entry['rule'], _MAX_RULE_LENGTH)}: "
        f"now {quote_value(entry['new_value'])} in {format_count(entry['rows'], 'row')}"
        for entry in drift.get("rules", [])
    ]
    lines = dependency_lines[:_MAX_DRIFT_LINES] + rule_lines[:_MAX_DRIFT_LINES]
    omitted_count = len(dependency_lines) + len(rule_lines) - len(lines)
    return [*lines, f"and {omitted_count:,} more in the summary"] if omitted_count else lines
