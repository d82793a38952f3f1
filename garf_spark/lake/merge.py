"""The guarded MERGE, which applies a change set without overwriting the writes of others.

Two guards are evaluated inside the MERGE, against the table version that it reads:

    build_cell_guard   A cell is written only if it still has the value that was read, and if it is a
                       field, only if its struct is not null.
    build_row_guard    A row is written only if its fingerprint is still the one that was read.

`find_updatable_cells` evaluates the same guards as a query, which shows which cells a MERGE changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.spark_compat import add_join_hint
from garf_spark.lake.change_schema import ChangeColumns
from garf_spark.lake.sql import encode_literal
from garf_spark.lake.target_columns import (
    TARGET_ALIAS,
    build_assigned_values,
    build_null_test,
    build_typed_projection,
    qualify_path,
)

INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
# With more partition values than this, the condition has their range instead of an IN list.
MAX_LISTED_PARTITIONS = 500
# The columns that identify a cell of a change set: the row identifier and the index of the changed column.
CELL_KEY = ["row", "number"]
_MIN_ROUNDING_STEP = 1_000
_SOURCE_ALIAS = "garf_changes"
# The memory of a change set in a hash join, without its text: for a row, a column of it, and a changed cell.
_ROW_BYTES = 48
_COLUMN_BYTES = 8
_CELL_BYTES = 32


class ChangeTotals(NamedTuple):
    """The size of a change set. `size_bytes` estimates its memory in a hash join."""

    row_count: int
    cell_count: int
    size_bytes: int


class GuardedMerge:
    """Builds the MERGE statement for a change set, and the queries that predict and verify its effect.

    Args:
        changes: The change set, in the schema that `change_schema` describes.
        columns: The table's columns behind the positional columns of `changes`.
        tag: The unique identifier by which the commit is found in the table's history.
        char_lengths: The declared length of each CHAR column of the table.
    """

    def __init__(
        self, changes: DataFrame, columns: ChangeColumns, tag: str, char_lengths: Mapping[str, int]
    ) -> None:
        self._char_lengths = char_lengths
        self._changes = changes
        self._columns = columns
        self._tag = tag
        self._writable_columns = {
            index: name for index, name in enumerate(columns.changed) if name in columns.types
        }

    @cached_property
    def totals(self) -> ChangeTotals:
        """The size of the change set."""
        return measure_changes(self._changes, self._columns)

    @cached_property
    def source(self) -> DataFrame:
        """The source of the MERGE. Without the hint, each of its joins would shuffle and sort the table."""
        # Delta logs the MERGE condition, so naming a key column after the tag puts the tag in the history.
        return add_join_hint(self._changes.withColumnRenamed("k0", self._tag), self.totals.size_bytes)

    @property
    def has_writable_columns(self) -> bool:
        """Whether the table still has any of the changed columns."""
        return bool(self._writable_columns)

    def build_statement(
        self,
        table_name: str,
        schema: StructType,
        source_view: str,
        self_assigned_columns: Iterable[str],
        hide_keys: bool,
    ) -> str:
        """Build the MERGE statement.

        Args:
            table_name: The quoted name of the target table.
            schema: Its current schema.
            source_view: The name of a view of `self.source`.
            self_assigned_columns: Columns to assign their current values, unless they are changed.
            hide_keys: Whether to keep key values out of the condition, because the table's history stores it.
        """
        new_values = {}
        for index, name in self._writable_columns.items():
            path = self._columns.get_path(name)
            new_value = f"{_SOURCE_ALIAS}.c{index}.new"
            new_values[path] = f"IF({self.build_cell_guard(index)}, {new_value}, {qualify_path(path)})"
        values = {name: qualify_path((name,)) for name in self_assigned_columns}
        values |= build_assigned_values(schema, new_values)
        assignments = (f"{qualify_path((name,))} = {value}" for name, value in values.items())
        pruning = self._build_redacted_pruning_predicate() if hide_keys else self._build_pruning_predicate()
        # Flat, and without a lambda function, for which Spark generates no code.
        any_cell_guard = f"greatest(false, {', '.join(map(self.build_cell_guard, self._writable_columns))})"
        return (
            f"MERGE INTO {table_name} AS {TARGET_ALIAS} USING {source_view} AS {_SOURCE_ALIAS} "
            f"ON {self._build_key_condition()} AND {pruning} "
            f"WHEN MATCHED AND {self.build_row_guard()} AND {any_cell_guard} "
            f"THEN UPDATE SET {', '.join(assignments)}"
        )

    def build_cell_guard(self, column_index: int, expected_field: str = "old") -> str:
        """Build the guard of the MERGE for one cell: it still has the value that was read.

        Args:
            column_index: An index into the changed columns.
            expected_field: "old" for the guard. "new" instead tests whether the cell has been written.
        """
        name = self._writable_columns[column_index]
        change = f"{_SOURCE_ALIAS}.c{column_index}"
        # Under a collation, strings that differ in case could compare as equal.
        template = "CAST({} AS BINARY)" if self._columns.types[name].startswith("string") else "{}"
        actual = template.format(self._build_padded_column(name))
        expected = template.format(f"{change}.{expected_field}")
        struct_path = self._columns.get_path(name)[:-1]
        struct_guard = f" AND NOT {build_null_test(struct_path)}" if struct_path else ""
        return f"({change} IS NOT NULL{struct_guard} AND {actual} <=> {expected})"

    def build_row_guard(self) -> str:
        """Build the guard of the MERGE for a row: it may be changed, and has the expected fingerprint."""
        fingerprint = build_fingerprint(map(self._build_padded_column, self._columns.guarded))
        return f"{_SOURCE_ALIAS}.allowed AND coalesce({_SOURCE_ALIAS}.guard = {fingerprint}, true)"

    def find_updatable_cells(self, rows: DataFrame) -> DataFrame:
        """Return the `CELL_KEY` of each cell that the MERGE would change in a table version with `rows`."""
        return self._find_cells(
            rows, f"{self._build_pruning_predicate()} AND {self.build_row_guard()}", "old"
        )

    def find_updated_cells(self, rows: DataFrame) -> DataFrame:
        """Return the `CELL_KEY` of each cell that has its new value in a table version with `rows`."""
        changes_partition = set(self._columns.partition) & set(self._columns.changed)
        return self._find_cells(rows, "true" if changes_partition else self._build_pruning_predicate(), "new")

    def list_cells(self) -> DataFrame:
        """Return each cell of the change set: its `CELL_KEY`, `column`, and both values as text."""
        cells = []
        schema = self._changes.schema
        for index, name in enumerate(self._columns.changed):
            type_name = schema[f"c{index}"].dataType["old"].dataType.simpleString()  # type: ignore[index]
            values = (
                F.when(
                    F.col(f"{field}{index}").isNotNull(), to_text_column(f"{field}{index}", type_name)
                ).alias(f"{field}_value")
                for field in ("old", "new")
            )
            cell = F.struct(F.lit(index).alias("number"), F.lit(name).alias("column"), *values)
            cells.append(F.when(F.col(f"c{index}").isNotNull(), cell))
        flattened_fields = (
            f"c{index}.{field} AS {field}{index}" for index in range(len(cells)) for field in ("old", "new")
        )
        flattened = self._changes.selectExpr("*", *flattened_fields)
        return flattened.select("row", F.inline(F.array_compact(F.array(*cells))))

    def _find_cells(self, rows: DataFrame, condition: str, expected_field: str) -> DataFrame:
        type_by_path = {
            self._columns.get_path(name): type_name for name, type_name in self._columns.types.items()
        }
        projection = build_typed_projection(rows.schema, type_by_path)
        target = rows.alias(TARGET_ALIAS).selectExpr(*projection).alias(TARGET_ALIAS)
        joined = target.join(
            self.source.alias(_SOURCE_ALIAS), F.expr(f"{self._build_key_condition()} AND {condition}")
        )
        indices = ", ".join(
            f"IF({self.build_cell_guard(index, expected_field)}, {index}, NULL)"
            for index in self._writable_columns
        )
        cells = joined.selectExpr(f"{_SOURCE_ALIAS}.row", f"explode(array({indices})) AS number")
        return cells.where("number IS NOT NULL")

    def _build_padded_column(self, name: str) -> str:
        return pad_char(qualify_path(self._columns.get_path(name)), self._char_lengths.get(name))

    def _build_key_condition(self) -> str:
        return " AND ".join(
            f"{self._build_padded_column(name)} = {_SOURCE_ALIAS}.{f'k{index}' if index else self._tag}"
            for index, name in enumerate(self._columns.key)
        )

    def _build_pruning_predicate(self) -> str:
        """Bound the changed rows by literals, to limit the scan and write conflicts to their partitions."""
        return " AND ".join(
            [*self._partition_predicates, self._build_range_predicate(self._columns.key[0], self._key_range)]
        )

    def _build_redacted_pruning_predicate(self) -> str:
        """Build a pruning predicate without key values. Only an integer key keeps a rounded range."""
        key = self._columns.key
        partitions_identify_rows = set(key) <= set(self._columns.partition)
        predicates = [] if partitions_identify_rows else list(self._partition_predicates)
        minimum, maximum, has_nulls = self._key_range
        if self._columns.types[key[0]] in INTEGER_DIGITS and has_nulls is not None:
            lower_bound, upper_bound = round_range_outward(int(minimum), int(maximum))
            column = self._build_padded_column(key[0])
            predicates.append(f"{column} > {lower_bound} AND {column} < {upper_bound}")
        return " AND ".join(predicates) or "true"

    @cached_property
    def _partition_predicates(self) -> list[str]:
        changes = self._changes.where("allowed")
        return [
            self._build_in_predicate(changes, f"p{index}", name)
            or self._build_range_predicate(name, self._compute_range(f"p{index}", name))
            for index, name in enumerate(self._columns.partition)
        ]

    @cached_property
    def _key_range(self) -> Row:
        return self._compute_range("k0", self._columns.key[0])

    def _build_in_predicate(self, changes: DataFrame, alias: str, name: str) -> str | None:
        """List the values of `alias` for the column `name`, or return None if there are too many."""
        type_name = self._columns.types[name]
        distinct_values = changes.select(to_text_column(alias, type_name), F.isnull(alias)).distinct()
        values = distinct_values.take(MAX_LISTED_PARTITIONS + 1)
        if len(values) > MAX_LISTED_PARTITIONS:
            return None
        literals = sorted(encode_literal(value, type_name) for value, is_null in values if not is_null)
        predicate = f"{self._build_padded_column(name)} IN ({', '.join(literals)})" if literals else "false"
        return _add_null_check(predicate, self._columns.get_path(name), len(literals) < len(values))

    def _compute_range(self, alias: str, name: str) -> Row:
        """Return the minimum and maximum of `alias` as text, and `has_nulls`, which is null without rows."""
        type_name = self._columns.types[name]
        extremes = self._changes.where("allowed").agg(
            F.min(alias).alias("low"), F.max(alias).alias("high"), F.max(F.isnull(alias)).alias("has_nulls")
        )
        return extremes.select(
            to_text_column("low", type_name), to_text_column("high", type_name), "has_nulls"
        ).collect()[0]

    def _build_range_predicate(self, name: str, value_range: Row) -> str:
        type_name = self._columns.types[name]
        minimum, maximum, has_nulls = value_range
        if has_nulls is None:
            return "false"
        column = self._build_padded_column(name)
        lower_bound = encode_literal(minimum, type_name)
        upper_bound = encode_literal(maximum, type_name)
        return _add_null_check(
            f"{column} >= {lower_bound} AND {column} <= {upper_bound}",
            self._columns.get_path(name),
            has_nulls,
        )


def measure_changes(changes: DataFrame, columns: ChangeColumns) -> ChangeTotals:
    """Return the size of the change set `changes`, which has `columns`, with one Spark action."""
    cells = [f"c{index}" for index in range(len(columns.changed))]
    values = ["row", *(f"{cell}.{field}" for cell in cells for field in ("old", "new"))]
    counts = ", ".join(f"count({cell})" for cell in cells)
    lengths = ", ".join(f"sum(octet_length(CAST({value} AS STRING)))" for value in values)
    row_count, cell_counts, text_sizes = changes.selectExpr(
        "count(*)", f"array({counts})", f"array({lengths})"
    ).collect()[0]
    cell_count = sum(cell_counts)
    row_bytes = _ROW_BYTES + _COLUMN_BYTES * len(changes.columns)
    size_bytes = row_count * row_bytes + cell_count * _CELL_BYTES + sum(filter(None, text_sizes))
    return ChangeTotals(row_count, cell_count, size_bytes)


def build_fingerprint(cells: Iterable[str]) -> str:
    """Build a hash of the SQL expressions `cells`. xxhash64 skips nulls, so null flags are hashed too."""
    return f"xxhash64(0{''.join(f', {cell}, isnull({cell})' for cell in cells)})"


def pad_char(value: str, length: int | None) -> str:
    """Pad the SQL expression `value` as a CHAR(`length`) column does. A longer value is not truncated."""
    return value if length is None else f"rpad({value}, greatest({length}, length({value})))"


def round_range_outward(minimum: int, maximum: int) -> tuple[int, int]:
    """Widen `minimum` and `maximum` to exclusive bounds of two significant digits, for file skipping."""
    step = max(10 ** (len(str(max(abs(minimum), abs(maximum)))) - 2), _MIN_ROUNDING_STEP)
    return (minimum - 1) // step * step, (maximum // step + 1) * step


def _add_null_check(predicate: str, path: FieldPath, has_nulls: bool) -> str:
    return f"({predicate} OR {qualify_path(path)} IS NULL)" if has_nulls else f"({predicate})"
