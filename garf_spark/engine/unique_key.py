"""Verifies that the key of an in-place run identifies one row, where possible without another pass."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.counting.distinct_tuples import count_keys
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.execution.expressions import to_column, to_text_column
from garf_spark.execution.table import SparkTable


def validate_scored_keys(table: SparkTable, scored_table: ScoredTable, settings: Settings) -> None:
    """Raise GarfError if the key of a row that may change is null, or occurs in another row of `table`.

    Args:
        table: All rows, including those that `settings.where` excludes.
        scored_table: Has the number of distinct key hashes, if its rows were counted with them.
        settings: Names the key.
    """
    rows = table.dataframe
    tuples = scored_table.loop.input_tuples if scored_table.loop else None
    # The hashes include the tenant columns.
    if tuples and not settings.by and count_keys(tuples) == scored_table.row_count:
        return
    if settings.where:
        # Literal bounds let the scan skip the files of earlier batches, if keys grow over time.
        first_key = to_column(settings.key[0])
        type_name = dict(rows.dtypes)[settings.key[0]]
        bounds = rows.where(table.parse_where_condition(settings.where)).agg(
            F.min(first_key).alias("low"), F.max(first_key).alias("high")
        )
        texts = (to_text_column(name, type_name) for name in bounds.columns)
        low, high = bounds.where("low IS NOT NULL").select(*texts).first() or (None, None)
        is_in_range = first_key.between(F.lit(low).cast(type_name), F.lit(high).cast(type_name))
        rows = rows.where(is_in_range | first_key.isNull())
    validate_unique_key(rows, settings.key)


def validate_unique_key(rows: DataFrame, key: Sequence[str]) -> None:
    """Raise GarfError if a column of `key` is null in `rows`, or if a value of `key` repeats."""
    aliases = [f"k{index}" for index in range(len(key))]
    key_counts = rows.select(*map(to_column, key)).toDF(*aliases).groupBy(*aliases).count()
    has_null = F.array_contains(F.array(*(F.isnull(alias) for alias in aliases)), True)
    invalid_keys = key_counts.where(has_null | (F.col("count") > 1)).select(has_null, *aliases).take(1)
    if invalid_keys:
        is_null, *key_values = invalid_keys[0]
        key_text = ", ".join(str(value)[:60] for value in key_values)
        cause = "is null in some row" if is_null else f"has the value {key_text} in several rows"
        raise GarfError(
            f"The key {', '.join(key)} {cause}, so the table was not changed. "
            "Set --key to columns that are unique and never null, or run without --in-place."
        )
