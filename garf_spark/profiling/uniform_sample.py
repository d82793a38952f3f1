"""A uniform sample of a large table that depends only on its rows and the seed."""

from __future__ import annotations

import pandas as pd
from pyspark.sql import functions as F

from garf_spark.profiling.projection import TableProjection, combine_with_or, is_hash_sampled

# The number of rows that a hash selects is random, so this multiple of the sample size is requested.
OVERSAMPLING_FACTOR = 1.05
# If the distinct sampled rows are fewer than this fraction of those requested, the table has duplicates.
MIN_DISTINCT_ROW_FRACTION = 0.95


def draw_uniform_sample(
    projection: TableProjection, row_count: int, sample_size: int
) -> tuple[pd.DataFrame, set[int]]:
    """Draw the uniform sample, in one pass over the table, or three if it has many duplicate rows.

    Args:
        projection: The table.
        row_count: The number of its rows.
        sample_size: The maximum number of rows to return.

    Returns:
        The rows in random order, identified by their hash `row` and their duplicate number `copy`; and the
        indices of the columns with an oversized cell.
    """
    fraction = min(1.0, OVERSAMPLING_FACTOR * sample_size / row_count)
    rows = _draw_distinct_rows(projection, fraction)
    oversized_columns = projection.find_oversized_columns(rows)
    rows = rows[rows["is_sampled"].astype(bool)].drop(columns="is_sampled").assign(copy=1)
    # Duplicate rows have one hash, which selects all or none of them. That is a bias if they are many.
    if len(rows) < MIN_DISTINCT_ROW_FRACTION * fraction * row_count:
        rows = _draw_rows_by_multiplicity(projection, fraction)
        oversized_columns |= projection.find_oversized_columns(rows)
    order = pd.util.hash_pandas_object(rows[["row", "copy"]], index=False).to_numpy().argsort(kind="stable")
    return rows.iloc[order[:sample_size]].reset_index(drop=True), oversized_columns


def _draw_distinct_rows(projection: TableProjection, fraction: float) -> pd.DataFrame:
    """Sample in one pass. Of an unsampled row, return only which of its cells are oversized."""
    is_sampled = is_hash_sampled(F.col("row"), fraction)
    rows = projection.dataframe.withColumn("row", projection.hash_row())
    rows = rows.where(combine_with_or(is_sampled, projection.has_oversized_cell()))
    null_mask = F.transform("cells", lambda cell: F.when(cell.isNotNull(), ""))
    return projection.collect_rows(
        projection.mask_oversized_cells(rows.select("row", projection.to_text_array()))
        .select(
            is_sampled.alias("is_sampled"),
            F.when(is_sampled, F.col("row")).otherwise(0).alias("row"),
            F.when(is_sampled, F.col("cells")).otherwise(null_mask).alias("cells"),
        )
        .distinct()
    )


def _draw_rows_by_multiplicity(projection: TableProjection, fraction: float) -> pd.DataFrame:
    """Sample in two passes: count each distinct row, round its expected count at random, and fetch it."""
    rows = projection.dataframe.withColumn("row", projection.hash_row())
    rounding_offset = F.pmod(F.col("row"), F.lit(2**40)) / 2**40
    copy_counts = (
        rows.groupBy("row")
        .count()
        .select("row", F.floor(F.col("count") * fraction + rounding_offset).alias("copy_count"))
        .where(F.col("copy_count") > 0)
    )
    selected_rows = rows.join(F.broadcast(copy_counts), "row").dropDuplicates(["row"])
    sample = projection.collect_rows(
        projection.mask_oversized_cells(selected_rows.select("row", "copy_count", projection.to_text_array()))
    )
    sample = sample.loc[sample.index.repeat(sample["copy_count"].astype(int))].drop(columns="copy_count")
    return sample.assign(copy=sample.groupby("row").cumcount().to_numpy() + 1)
