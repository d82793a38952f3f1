"""Example rows before and after repair, selected to cover different columns and kinds of error."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pyarrow as pa

from garf_spark.core.formatting import format_text
from garf_spark.findings.finding import Finding
from garf_spark.report.audit_digest import Record
from garf_spark.report.formatting import DiffSegments, ReportFormatter, diff_values
from garf_spark.report.row_preview import RowPreview

MAX_EXAMPLES = 5
MAX_COLUMNS = 40
MAX_RULES = 5
MAX_CELL_LENGTH = 60


@dataclass(frozen=True)
class ExampleRow:
    row_label: str
    # (old, new) by column. Displayed first, because a wide row does not fit on the screen.
    changed_cells: dict[str, tuple[DiffSegments, DiffSegments]]
    unchanged_cells: dict[str, str]
    rule_texts: list[str]
    omitted_column_count: int


def select_example_rows(
    preview: RowPreview, preview_changes: pa.Table, findings: Sequence[Finding], formatter: ReportFormatter
) -> tuple[list[ExampleRow], bool]:
    """Select up to MAX_EXAMPLES changed rows.

    Args:
        preview: Supplies the rows' unchanged cells.
        preview_changes: The applied audit rows of `preview`.
        findings: Supply the changes if `preview` has none.
        formatter: Formats row labels and rule texts.

    Returns:
        The examples, and whether they are complete rows. If `preview` has no changed row, they contain only
        the cells that their rules name.
    """
    order = [(name, "ascending") for name in ("probability", "position", "row", "column")]
    changes = preview_changes.sort_by(order).to_pylist()
    changes_by_row_id = defaultdict(list)
    for change in changes:
        changes_by_row_id[change[preview.id_column]].append(change)
    examples = []
    for change in _select_diverse_changes(changes):
        row_id = change[preview.id_column]
        if row_changes := changes_by_row_id.pop(row_id, None):
            cells = preview.get_row(row_id)
            # With a duplicate key, the preview may have returned another row.
            if preview.id_column != "row" or _contains_changes(cells, row_changes):
                examples.append(_build_example(row_changes, cells, formatter))
        if len(examples) == MAX_EXAMPLES:
            break
    if examples:
        return examples, True
    changes = _select_diverse_changes(
        [asdict(example) for finding in findings for example in finding.examples[:1] if example.applied]
    )
    return [_build_example([change], {}, formatter) for change in changes[:MAX_EXAMPLES]], False


def _contains_changes(cells: dict[str, str], changes: list[Record]) -> bool:
    return all(cells[change["column"]] == change["new_value"] for change in changes)


def _select_diverse_changes(changes: list[Record]) -> list[Record]:
    """Return the first of `changes` for each kind of error, then the first for each remaining column."""
    first_by_kind: dict[str, Record] = {}
    first_by_column: dict[str, Record] = {}
    for change in changes:
        first_by_kind.setdefault(change["kind"], change)
        first_by_column.setdefault(change["column"], change)
    covered_columns = {change["column"] for change in first_by_kind.values()}
    remaining = [change for column, change in first_by_column.items() if column not in covered_columns]
    return [*first_by_kind.values(), *remaining]


def _build_example(changes: list[Record], row: dict[str, str], formatter: ReportFormatter) -> ExampleRow:
    changed_cells = {
        change["column"]: diff_values(change["old_value"] or "", change["new_value"])
        for change in changes[:MAX_COLUMNS]
    }
    lhs_cells: dict[str, str] = {}
    for change in changes:
        lhs_cells |= formatter.rule_parser.parse_lhs(change["rule"], change["column"]) or {}
    # The columns that the rules name come before the rest of the row.
    cells = {name: row.get(name, value) for name, value in lhs_cells.items()} | row
    unchanged_columns = [name for name in cells if name not in changed_cells]
    max_unchanged = MAX_COLUMNS - len(changed_cells)
    return ExampleRow(
        formatter.format_row_label(changes[0]["row"], changes[0]["position"]),
        changed_cells,
        {name: format_text(cells[name], MAX_CELL_LENGTH) for name in unchanged_columns[:max_unchanged]},
        [formatter.format_rule_text(change["rule"], change["column"]) for change in changes[:MAX_RULES]],
        max(len(unchanged_columns) - max_unchanged, 0),
    )
