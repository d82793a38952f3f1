"""Reconstruct an input row by joining a stored table to the audit table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from garf_spark.core.arrays import Array, to_string_array
from garf_spark.execution.columnar import ColumnTable, slice_rows
from garf_spark.repair.audit import FORCED_PROBABILITY
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES
from garf_spark.rules.rule_text import RuleTextParser
from garf_spark.why.casting import cast_first_to_text, cast_to_text, list_dialects
from garf_spark.why.explanation import AuditRow
from garf_spark.why.row_identifiers import compute_row_hashes, format_row_key
from garf_spark.why.run_output import RowSource, RunOutput
from garf_spark.why.struct_fields import get_presence_name

# A row's values as text, by column name.
CellTexts = dict[str, "str | None"]


def is_forced(audit_row: AuditRow) -> bool:
    """Whether an input of the user, such as a `trust` entry, forced the change in `audit_row`."""
    return bool(audit_row["probability"] == FORCED_PROBABILITY)


def is_normalization(audit_row: AuditRow) -> bool:
    """Whether `audit_row` is from a normalization rule."""
    return audit_row["kind"] in NORMALIZATION_RULE_NAMES


@dataclass(frozen=True)
class InputRow:
    """One row of the run's input.

    Attributes:
        row_id: Its value in the audit table's `row`, which `--row` accepts.
        cell_variants: Its cells in each distinct `CastDialect`. Incomplete if no stored table is readable.
        audit_by_column: Its audit rows, by column name. Of a cell's two rows, the applied one.
        audit_rows: All of its audit rows. A cell can have a normalization and a suggestion.
        null_struct_fields: The columns that are fields of a struct which is known to be null in this row.
    """

    row_id: str
    cell_variants: list[CellTexts]
    audit_by_column: dict[str, AuditRow]
    audit_rows: Sequence[AuditRow] = ()
    null_struct_fields: frozenset[str] = frozenset()

    @classmethod
    def from_audit(cls, run: RunOutput, audit_rows: Sequence[AuditRow]) -> InputRow:
        """Build a partial row of `run` from the old values and the rule texts of its `audit_rows`."""
        cells: CellTexts = {}
        if run.model:
            parser = RuleTextParser(run.model.parameters.plan)
            for audit_row in audit_rows:
                cells |= parser.parse_lhs(audit_row["rule"], audit_row["column"]) or {}
        cells = {name: value for name, value in cells.items() if name in run.column_names}
        return cls.from_cells(audit_rows[0]["row"], [cells], audit_rows)

    @classmethod
    def from_cells(
        cls, row_id: str, cell_variants: Iterable[CellTexts], audit_rows: Sequence[AuditRow]
    ) -> InputRow:
        """Build the row `row_id` from `cell_variants`, overwritten with the old values of `audit_rows`."""
        applied_last = sorted(audit_rows, key=lambda audit_row: audit_row["applied"])
        audit_by_column = {audit_row["column"]: audit_row for audit_row in applied_last}
        old_values = {name: audit_row["old_value"] for name, audit_row in audit_by_column.items()}
        return cls(row_id, [cells | old_values for cells in cell_variants], audit_by_column, audit_rows)

    @property
    def cells(self) -> CellTexts:
        """The cells in the default dialect."""
        return self.cell_variants[0]

    @property
    def applied_changes(self) -> dict[str, str]:
        """The new value of each changed cell, by column name."""
        return {name: row["new_value"] for name, row in self.audit_by_column.items() if row["applied"]}


class AuditJoiner:
    """Joins rows of `source` to the audit table of `run`, on the audit table's `join_column`."""

    def __init__(self, run: RunOutput, source: RowSource) -> None:
        self._run = run
        self._source = source
        id_column = "row_after" if run.row_identity == "hash" and source.is_cleaned else "row"
        self.join_column = "position" if source.table.has_positions else id_column

    def compute_join_keys(self, positions: Array, rows: ColumnTable) -> list[pa.Array]:
        """Return the `join_column` values of `rows`, which are at `positions`: one array for each dialect."""
        if self.join_column == "position":
            return [pa.array(positions).cast(pa.string())]
        return self._compute_row_ids(positions, rows)

    def _compute_row_ids(self, positions: Array, rows: ColumnTable) -> list[pa.Array]:
        if self._run.row_identity == "position":
            return [pa.array(positions).cast(pa.string())]
        column_names = self._run.settings.key or self._run.column_names
        rows = {name: rows.get(name, pa.nulls(len(positions), pa.string())) for name in column_names}
        ids_by_dialect = []
        for dialect in list_dialects(column.type for column in rows.values()):
            texts = {name: cast_to_text(column, dialect) for name, column in rows.items()}
            if self._run.row_identity == "hash":
                ids_by_dialect.append(compute_row_hashes(texts))
            else:
                key_columns = (column.fill_null("").to_pylist() for column in texts.values())
                keys = [format_row_key(key_values) for key_values in zip(*key_columns, strict=True)]
                ids_by_dialect.append(to_string_array(keys))
        return ids_by_dialect

    def reconstruct_input_rows(self, position: Array, row: ColumnTable, copy_count: int) -> list[InputRow]:
        """Return the distinct input rows behind one stored row. A repair can make several rows equal.

        Args:
            position: The stored row's position, as an array of length 1.
            row: Its values.
            copy_count: How many stored rows are equal to it.
        """
        row = slice_rows(row, 0, 1)
        cell_variants = self._list_cell_variants(row)
        audit_rows_by_id: dict[str, list[AuditRow]] = {}
        join_keys = [keys[0].as_py() for keys in self.compute_join_keys(position, row)]
        for audit_row in self._run.audit.find_records({self.join_column: join_keys}):
            # Different rows can share a key, so a join on keys also compares the cell's value.
            if self.join_column != "row" or self._has_audited_value(cell_variants, audit_row):
                audit_rows_by_id.setdefault(audit_row["row"], []).append(audit_row)
        input_rows = [
            InputRow.from_cells(row_id, cell_variants, audit_rows)
            for row_id, audit_rows in audit_rows_by_id.items()
        ]
        if copy_count > sum(audit_rows[0]["copies"] for audit_rows in audit_rows_by_id.values()):
            # Some of the copies have no audit row.
            row_id = self._compute_row_ids(position, row)[0][0].as_py()
            input_rows.append(InputRow.from_cells(row_id, cell_variants, []))
        null_struct_fields = frozenset(
            name
            for name in self._run.field_paths
            if get_presence_name(name) not in row or not row[get_presence_name(name)][0].as_py()
        )
        return [replace(input_row, null_struct_fields=null_struct_fields) for input_row in input_rows]

    def _list_cell_variants(self, row: ColumnTable) -> list[CellTexts]:
        cell_variants = []
        for dialect in list_dialects(column.type for column in row.values()):
            cells = {
                name: cast_first_to_text(row[name], dialect) if name in row else None
                for name in self._run.column_names
            }
            if cells not in cell_variants:
                cell_variants.append(cells)
        return cell_variants

    def _has_audited_value(self, cell_variants: list[CellTexts], audit_row: AuditRow) -> bool:
        is_changed = audit_row["applied"] and self._source.is_cleaned
        expected = audit_row["new_value" if is_changed else "old_value"] or ""
        return any(expected == (cells[audit_row["column"]] or "") for cells in cell_variants)
