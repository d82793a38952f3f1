"""Cell-level precision and recall of a cleaned table, measured against the ground truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import expand_struct_names, name_paths
from garf_spark.core.number_syntax import COMPARABLE_NUMBER_PATTERN
from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.struct_columns import (
    add_absent_fields,
    flatten_structs,
    list_leaf_fields,
    name_struct_fields,
)
from garf_spark.execution.table import SparkTable

RELATIVE_TOLERANCE = 1e-9
_TABLE_ROLES = ("dirty", "cleaned", "truth")
# A sentinel column index: its entries represent whole rows.
_WHOLE_ROW_INDEX = -1
# The keys of `RepairCounts.to_dict` that the text output lists for each column.
_COLUMN_HEADINGS = ("errors", "changes", "right", "harm", "respelled")


@dataclass(frozen=True)
class RepairCounts:
    """Cell counts of one column or of a whole table.

    Attributes:
        cell_count: All scored cells.
        error_count: Cells of the dirty table that differ from the truth.
        change_count: Changed cells, except the respelled ones.
        correct_count: Changes that produced the true value.
        harm_count: Changes to a correct cell, except the respelled ones.
        respelled_count: Correct cells changed only in case or spacing, to a commoner or unpadded form.
    """

    cell_count: int = 0
    error_count: int = 0
    change_count: int = 0
    correct_count: int = 0
    harm_count: int = 0
    respelled_count: int = 0

    @property
    def precision(self) -> float:
        return self.correct_count / self.change_count if self.change_count else 1.0

    @property
    def recall(self) -> float:
        return self.correct_count / self.error_count if self.error_count else 1.0

    @property
    def f1(self) -> float:
        denominator = self.change_count + self.error_count
        return 2 * self.correct_count / denominator if denominator else 1.0

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics and counts under the keys that `garf score --json` prints."""
        return {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "cells": self.cell_count,
            "errors": self.error_count,
            "changes": self.change_count,
            "right": self.correct_count,
            "harm": self.harm_count,
            "respelled": self.respelled_count,
        }


@dataclass(frozen=True, kw_only=True)
class RepairScore(RepairCounts):
    """The totals of a table, with the counts of each scored column."""

    counts_by_column: dict[str, RepairCounts]

    def to_dict(self) -> dict[str, Any]:
        columns = {name: counts.to_dict() for name, counts in self.counts_by_column.items()}
        return {**super().to_dict(), "columns": columns}

    def __str__(self) -> str:
        lines = [
            f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}",
            f"{self.cell_count:,} cells, {self.error_count:,} wrong; "
            f"{self.change_count:,} changed, {self.correct_count:,} correctly; "
            f"{self.harm_count:,} correct cells harmed, {self.respelled_count:,} respelled",
        ]
        affected_columns = {
            name: counts.to_dict()
            for name, counts in self.counts_by_column.items()
            if counts != RepairCounts(counts.cell_count)
        }
        if affected_columns:
            width = max(map(len, ["column", *affected_columns]))
            lines += ["", "column".ljust(width) + "".join(f"{key:>12}" for key in _COLUMN_HEADINGS)]
            for name, counts in affected_columns.items():
                lines.append(name.ljust(width) + "".join(f"{counts[key]:>12,}" for key in _COLUMN_HEADINGS))
        return "\n".join(lines)


def is_same_value(left: Column, right: Column) -> Column:
    """Return whether the texts `left` and `right` are equal, or are decimals within `RELATIVE_TOLERANCE`.

    Two integers must match exactly, because they may be phone numbers.
    """
    has_decimal_point = left.contains(".") | right.contains(".")
    is_decimal_pair = (
        has_decimal_point & left.rlike(COMPARABLE_NUMBER_PATTERN) & right.rlike(COMPARABLE_NUMBER_PATTERN)
    )
    left_number = left.cast("double")
    right_number = right.cast("double")
    magnitude = F.greatest(F.abs(left_number), F.abs(right_number))
    is_close = F.abs(left_number - right_number) <= RELATIVE_TOLERANCE * magnitude
    return F.when(left == right, True).when(is_decimal_pair, is_close).otherwise(False)


def is_same_ignoring_case_and_spacing(left: Column, right: Column) -> Column:
    """Return whether the texts `left` and `right` differ at most in case and whitespace."""
    return F.regexp_replace(F.lower(left), r"(?U)\s", "") == F.regexp_replace(F.lower(right), r"(?U)\s", "")


def score_tables(
    dirty: SparkTable,
    cleaned: SparkTable,
    truth: SparkTable,
    key: Sequence[str] = (),
    exclude: Sequence[str] = (),
) -> RepairScore:
    """Compare the changes from `dirty` to `cleaned` with the ground truth. Struct fields count as columns.

    Args:
        dirty: The table before cleaning.
        cleaned: The table after cleaning.
        truth: The table with the correct value in every cell.
        key: The columns that align the rows, unless all three tables have a position column.
        exclude: The columns that are not scored.
    """
    path_by_name = name_paths(list_leaf_fields(dirty.dataframe.schema))
    tables = _flatten_tables(dict(zip(_TABLE_ROLES, (dirty, cleaned, truth), strict=True)))
    key = expand_struct_names(key, path_by_name, tables["dirty"].field_paths)
    exclude = expand_struct_names(exclude, path_by_name, tables["dirty"].field_paths)
    names = _select_scored_columns(tables, key, exclude)
    cells = _explode_differing_cells(_align_rows(tables, names, key))
    is_error = ~is_same_value(F.col("dirty"), F.col("truth"))
    is_changed = ~is_same_value(F.col("dirty"), F.col("cleaned"))
    is_variant = is_changed & ~is_error & is_same_ignoring_case_and_spacing(F.col("dirty"), F.col("cleaned"))
    aggregated = cells.groupBy("column").agg(
        F.count_if(is_error).alias("errors"),
        F.count_if(is_changed).alias("changes"),
        F.count_if(is_changed & is_error & is_same_value(F.col("cleaned"), F.col("truth"))).alias("correct"),
        F.count_if(is_changed & ~is_error).alias("harm"),
        F.count_if(is_variant).alias("variants"),
        F.count_if(F.col("row_counts") != F.array(*[F.lit(1)] * len(_TABLE_ROLES))).alias("unmatched"),
        *(F.sum(F.col("row_counts")[index]).alias(role) for index, role in enumerate(_TABLE_ROLES)),
    )
    sums_by_index = {row["column"]: row.asDict() for row in aggregated.collect()}
    row_count = _validate_row_counts(sums_by_index.pop(_WHOLE_ROW_INDEX, None), key)
    variant_columns = {index: names[index] for index, sums in sums_by_index.items() if sums["variants"]}
    respelled_counts = (
        _count_respelled_cells(cells.where(is_variant), tables["truth"], variant_columns)
        if variant_columns
        else {}
    )

    counts_by_column = dict.fromkeys(names, RepairCounts(row_count))
    for index, sums in sums_by_index.items():
        respelled_count = respelled_counts.get(index, 0)
        counts_by_column[names[index]] = RepairCounts(
            cell_count=row_count,
            error_count=sums["errors"],
            change_count=sums["changes"] - respelled_count,
            correct_count=sums["correct"],
            harm_count=sums["harm"] - respelled_count,
            respelled_count=respelled_count,
        )
    totals = map(sum, zip(*map(astuple, counts_by_column.values()), strict=True))
    return RepairScore(*totals, counts_by_column=counts_by_column)


def _flatten_tables(tables: dict[str, SparkTable]) -> dict[str, SparkTable]:
    """Flatten the structs of `tables`. A field that only another table's struct has is null."""
    tables = {
        role: flatten_structs(table, name_struct_fields(table.dataframe.schema))
        for role, table in tables.items()
    }
    all_fields = {name: path for table in tables.values() for name, path in table.field_paths.items()}
    for role, table in tables.items():
        structs = {path[0] for path in table.field_paths.values()}
        existing_names = set(table.columns)
        absent_names = (
            name for name, path in all_fields.items() if path[0] in structs and name not in existing_names
        )
        tables[role] = add_absent_fields(table, dict.fromkeys(absent_names, "string"))
    return tables


def _select_scored_columns(
    tables: dict[str, SparkTable], key: Sequence[str], exclude: Sequence[str]
) -> list[str]:
    names = [*tables["dirty"].columns, *tables["dirty"].absent_fields]
    for role, table in tables.items():
        if unmatched_names := sorted(set(names) ^ {*table.columns, *table.absent_fields}):
            raise GarfError(
                f"Only one of the dirty and {role} tables has the column {unmatched_names[0]!r}. "
                "Score tables that have the same columns."
            )
    for name in (*key, *exclude):
        if name not in names:
            raise GarfError(f"{name!r} is not a column of the tables. Correct it in --key or --exclude.")
    if not set(names) - set(exclude):
        raise GarfError(f"No column is left to score: --exclude lists all {len(names)}. Remove one from it.")
    return [name for name in names if name not in exclude]


def _align_rows(tables: dict[str, SparkTable], names: Sequence[str], key: Sequence[str]) -> DataFrame:
    """Return one row for each position or key, with each table's cells as an array, and `row_counts`."""
    has_positions = all(table.position_column for table in tables.values())
    if not has_positions and not key:
        raise GarfError("Only single files can be aligned by position. Set --key to the key columns.")
    dirty_rows, cleaned_rows, truth_rows = (
        table.dataframe.select(
            F.array(*map(to_text_column, [str(table.position_column)] if has_positions else key)).alias("id"),
            F.lit(role).alias("role"),
            F.array(*map(to_text_column, names)).alias("cells"),
        )
        for role, table in tables.items()
    )
    has_role = {role: F.col("role") == role for role in _TABLE_ROLES}
    cell_arrays = [
        F.first(F.when(has_role[role], F.col("cells")), ignorenulls=True).alias(role) for role in _TABLE_ROLES
    ]
    row_counts = F.array(*(F.count_if(has_role[role]) for role in _TABLE_ROLES)).alias("row_counts")
    return dirty_rows.union(cleaned_rows).union(truth_rows).groupBy("id").agg(row_counts, *cell_arrays)


def _explode_differing_cells(rows: DataFrame) -> DataFrame:
    """Return the cells whose text differs among the tables, and a `_WHOLE_ROW_INDEX` entry for each row."""
    dirty, cleaned, truth = map(F.col, _TABLE_ROLES)
    differing_indices = F.transform(
        dirty, lambda cell, index: F.when((cell != cleaned[index]) | (cell != truth[index]), index)
    )
    whole_row = F.array(F.lit(_WHOLE_ROW_INDEX))
    has_difference = (dirty != cleaned) | (dirty != truth)
    column_indices = F.when(has_difference, F.concat(whole_row, F.array_compact(differing_indices)))
    return rows.withColumn("column", F.explode(column_indices.otherwise(whole_row))).select(
        "column", "row_counts", *(F.get(role, F.col("column")).alias(role) for role in _TABLE_ROLES)
    )


def _validate_row_counts(row_sums: dict[str, int] | None, key: Sequence[str]) -> int:
    """Return the row count of the tables. Raise a GarfError unless their rows align one to one."""
    if row_sums is None:
        return 0
    if len({row_sums[role] for role in _TABLE_ROLES}) > 1:
        row_counts = ", ".join(f"{role} {row_sums[role]:,}" for role in _TABLE_ROLES)
        raise GarfError(f"The row counts differ ({row_counts}). Score tables that have the same rows.")
    if row_sums["unmatched"]:
        raise GarfError(
            f"{row_sums['unmatched']:,} values of the key {', '.join(key)} do not occur exactly once in each "
            "table. Set --key to columns that are unique and have no errors."
        )
    return row_sums["dirty"]


def _count_respelled_cells(
    variant_cells: DataFrame, truth: SparkTable, names_by_index: dict[int, str]
) -> dict[int, int]:
    """Count, by column index, the `variant_cells` that are unpadded or get a commoner form in `truth`."""
    entries = [
        F.struct(F.lit(index).alias("column"), to_text_column(name).alias("value"))
        for index, name in names_by_index.items()
    ]
    frequencies = truth.dataframe.select(F.inline(F.array(*entries))).groupBy("column", "value").count()
    is_unpadded = F.col("cleaned") == F.trim(F.regexp_replace("truth", r"(?U)\s+", " "))
    respelled_cells = (
        variant_cells.join(frequencies.toDF("column", "truth", "old_frequency"), ["column", "truth"])
        .join(frequencies.toDF("column", "cleaned", "new_frequency"), ["column", "cleaned"], "left")
        .where((F.col("new_frequency") > F.col("old_frequency")) | is_unpadded)
    )
    return {row["column"]: row["count"] for row in respelled_cells.groupBy("column").count().collect()}
