"""Finds the rows of a cleaned table that still have a defect, from the run's audit table and summary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import parse_field_paths
from garf_spark.execution.expressions import generate_column_name, to_column
from garf_spark.execution.spark_compat import add_join_hint
from garf_spark.execution.struct_columns import flatten_structs
from garf_spark.execution.table import SparkTable
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.repair.row_identity import HASH_HALVES, create_key_text, create_row_hash, format_hash
from garf_spark.rules.defects import INCONSISTENCY_KINDS, MIN_DEFECT_PROBABILITY
from garf_spark.user_rules.check_conditions import build_failure_condition

REASONS_COLUMN = "_garf_reasons"
_REASON_TYPE = "struct<column: string, finding_id: string, text: string>"
# The size of one defect in a broadcast, with its row's identifier and its text.
_DEFECT_BYTES = 400


class RowDefects:
    """The defects that remain in the table `cleaned`, after the run with `repairs` and `summary`.

    Attributes:
        position_column: The column of `cleaned` with the row's index in the input, if there is one.
        reasons_column: REASONS_COLUMN, with a suffix if the table has a column of that name.
    """

    def __init__(self, cleaned: DataFrame, repairs: DataFrame, summary: Mapping[str, Any]) -> None:
        if "defects" not in summary:
            raise GarfError("An earlier release made this run, and recorded no defects. Start a new run.")
        self._cleaned = cleaned
        self._repairs = repairs
        self._summary = summary
        self._table = flatten_structs(
            SparkTable(cleaned), parse_field_paths(summary.get("struct_fields", {}))
        )
        self.position_column = next(
            (name for name in self._table.columns if name not in summary["columns"]), None
        )
        (self.reasons_column,) = deduplicate_column_names([REASONS_COLUMN], cleaned.columns)

    def select_valid_rows(self) -> DataFrame:
        """Return the rows without a defect, lazily."""
        return self._add_reasons().where(F.size(self.reasons_column) == 0).drop(self.reasons_column)

    def select_quarantined_rows(self) -> DataFrame:
        """Return the other rows with `reasons_column`, lazily."""
        return self._add_reasons().where(F.size(self.reasons_column) > 0)

    def count_failed_rows(self) -> list[int]:
        """Return the number of rows that fail each of the summary's `checks`, in one scan."""
        rows, failures = self._evaluate_checks(self._table.dataframe)
        return list(rows.select(*map(F.count_if, failures)).collect()[0])

    def _add_reasons(self) -> DataFrame:
        """A left join on a unique identifier keeps each row exactly once."""
        rows, reasons = self._join_cell_reasons(self._table.dataframe)
        rows, failures = self._evaluate_checks(rows)
        if failures:
            check_reasons = (
                F.when(failure, _build_check_reason(check))
                for check, failure in zip(self._summary["checks"], failures, strict=True)
            )
            reasons = F.concat(reasons, F.filter(F.array(*check_reasons), lambda reason: reason.isNotNull()))
        return rows.select(*map(to_column, self._cleaned.columns), reasons.alias(self.reasons_column))

    def _join_cell_reasons(self, rows: DataFrame) -> tuple[DataFrame, Column]:
        """Return `rows` joined with their listed cells, and the array of reasons."""
        no_reasons = F.array().cast(f"array<{_REASON_TYPE}>")
        names = [name for name, counts in self._summary["columns"].items() if counts["defects"]]
        if not names:
            return rows, no_reasons
        # A cell with a suggestion can also have an applied normalization.
        cells = (
            self._select_audit_rows(names)
            .groupBy("row_id", "column", F.coalesce("old_value", F.lit("")).alias("old"))
            .agg(
                F.collect_set(F.when(F.col("applied"), F.col("new_value"))).alias("new"),
                F.min(F.when(build_defect_condition(), _build_cell_reason())).alias("reason"),
            )
            .where(F.col("reason").isNotNull())
        )
        id_name = generate_column_name()
        cells_name = generate_column_name()
        cells_by_row = cells.groupBy(F.col("row_id").alias(id_name)).agg(
            F.sort_array(F.collect_list(F.struct("reason", "old", "new"))).alias(cells_name)
        )
        cells_by_row = add_join_hint(cells_by_row, self._summary["defects"] * _DEFECT_BYTES)
        text_by_name = F.map_from_arrays(
            F.array(*map(F.lit, names)), F.array(*self._table.to_text_columns(names))
        )

        def has_listed_value(cell: Column) -> Column:
            """A key need not be unique, and the other rows with that key have no defect."""
            text = text_by_name[cell["reason"]["column"]]
            return (text == cell["old"]) | F.array_contains(cell["new"], text)

        reasons = F.transform(F.filter(cells_name, has_listed_value), lambda cell: cell["reason"])
        joined_rows = rows.join(cells_by_row, self._build_row_id() == F.col(id_name), "left")
        return joined_rows, F.coalesce(reasons, no_reasons)

    def _evaluate_checks(self, rows: DataFrame) -> tuple[DataFrame, list[Column]]:
        """Return `rows`, and for each check whether a row that met the run's `where` fails it."""
        failures = [
            build_failure_condition(self._table.dataframe, check["condition"])
            for check in self._summary["checks"]
        ]
        where = self._summary["settings"]["where"]
        if not failures or not where:
            return rows, failures
        is_selected = self._table.parse_where_condition(where)
        # A row that was repaired met the condition, although its new values may not.
        if names := [name for name in self._list_changed_columns() if name.lower() in where.lower()]:
            id_name = generate_column_name()
            row_ids = self._select_audit_rows(names).select(F.col("row_id").alias(id_name)).distinct()
            rows = rows.join(row_ids, self._build_row_id() == F.col(id_name), "left")
            is_selected |= F.col(id_name).isNotNull()
        return rows, [is_selected & failure for failure in failures]

    def _build_row_id(self) -> Column:
        """Return what identifies a cleaned row, as `row_id` does in `_select_audit_rows`."""
        if self.position_column:
            return to_column(self.position_column)
        if key := self._get_stable_key():
            return create_key_text(self._table, key)
        if key := self._summary["settings"]["key"]:
            return F.to_json(F.array(*self._table.to_text_columns(key)))
        return format_hash(create_row_hash(self._table, half) for half in HASH_HALVES)

    def _select_audit_rows(self, column_names: Sequence[str]) -> DataFrame:
        """Return the audit rows of `column_names`, with the `row_id` of their cleaned row."""
        audit = self._repairs.where(F.col("column").isin(list(column_names)))
        key = list(self._summary["settings"]["key"])
        if self.position_column or not key:
            return audit.withColumn("row_id", F.col("position" if self.position_column else "row_after"))
        if self._get_stable_key():
            return audit.withColumn("row_id", F.col("row"))
        # The audit table has the key before its repair.
        key_changes = self._repairs.where(F.col("applied") & F.col("column").isin(key)).groupBy("row")
        new_parts = (F.min(F.when(F.col("column") == name, F.col("new_value"))) for name in key)
        audit = audit.join(key_changes.agg(F.array(*new_parts).alias("new_key")), "row", "left")
        old_key = F.array("row") if len(key) == 1 else F.from_json("row", "array<string>")
        new_key = F.coalesce(F.zip_with("new_key", old_key, lambda new, old: F.coalesce(new, old)), old_key)
        return audit.withColumn("row_id", F.explode(F.array(F.to_json(old_key), F.to_json(new_key))))

    def _get_stable_key(self) -> Sequence[str]:
        """Return the key columns, or none if the run changed one of them."""
        key: Sequence[str] = self._summary["settings"]["key"]
        return () if set(key) & set(self._list_changed_columns()) else key

    def _list_changed_columns(self) -> list[str]:
        return [name for name, counts in self._summary["columns"].items() if counts["changed"]]


def build_defect_condition() -> Column:
    """Return whether a row of the audit table is a defect. `rules.defects.is_defect` is the Arrow form."""
    is_probable = (F.col("probability") >= MIN_DEFECT_PROBABILITY) & ~F.col("changed_over_time")
    is_inconsistent = F.col("kind").isin(*INCONSISTENCY_KINDS)
    return ~F.col("applied") & (F.col("new_value").isNull() | is_inconsistent | is_probable)


def _build_cell_reason() -> Column:
    suggestion = F.concat(F.lit('suggested "'), F.col("new_value"), F.lit('": '))
    text = F.concat(F.coalesce(suggestion, F.lit("no known replacement: ")), F.col("rule"))
    return _build_reason(F.col("column"), F.col("finding_id"), text)


def _build_check_reason(check: Mapping[str, Any]) -> Column:
    text = f"fails the check {check['condition']}"
    return _build_reason(F.lit(None), F.lit(check["finding_id"]), F.lit(text))


def _build_reason(column: Column, finding_id: Column, text: Column) -> Column:
    return F.struct(column, finding_id, text).cast(_REASON_TYPE)
