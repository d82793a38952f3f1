"""The grouped sample: a few rows from each of many groups, which shows dependencies at any table size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array
from garf_spark.execution.expressions import to_text_column
from garf_spark.profiling.agreement import AgreementEstimator
from garf_spark.profiling.profiles import MIN_KEY_DISTINCT_RATIO, Cardinality
from garf_spark.profiling.projection import TableProjection, combine_with_or, is_hash_sampled
from garf_spark.profiling.sampling_keys import SamplingKey, select_sampling_keys
from garf_spark.profiling.tenants import prefix_rows_with_tenant

# The maximum number of sampled rows of one group.
ROWS_PER_GROUP = 6
# The scan selects this multiple of a key's quota, since the key's cardinality is only an estimate.
OVERSAMPLING_FACTOR = 1.5
# The scan selects at least this many rows per key, to distinguish a unique column from one that repeats.
MIN_ROWS_PER_KEY = 400
# Groups with a larger mean size are subsampled before the shuffle.
SHUFFLED_ROWS_PER_GROUP = 20
_SEPARATOR = "\x1f"


def draw_grouped_sample(
    projection: TableProjection,
    uniform: pd.DataFrame,
    candidate_columns: Sequence[int],
    row_count: int,
    sample_size: int,
) -> tuple[pd.DataFrame, dict[int, Cardinality]]:
    """Draw the grouped sample, in at most one pass over the table.

    Args:
        projection: The table.
        uniform: The result of `draw_uniform_sample`, without nulls.
        candidate_columns: The indices of the columns that can be on a left-hand side.
        row_count: The number of rows in the table.
        sample_size: The maximum number of rows to return.

    Returns:
        The rows, and the cardinality in the whole table of each candidate column.
    """
    uniform_cells = uniform[list(range(projection.column_count))]
    agreement = AgreementEstimator(prefix_rows_with_tenant(uniform_cells, projection.tenant_columns))
    keys = select_sampling_keys(agreement, candidate_columns, row_count)
    cardinalities = {key.columns[0]: _estimate_cardinality(key) for key in keys if len(key.columns) == 1}

    # Each group has a rank among the groups of its key. Selecting by rank is a round robin over the keys.
    group_ranks = np.full(len(uniform), np.inf)
    for key in keys:
        if not key.needs_scan:
            row_indices, ranks = _rank_sampled_groups(agreement, key)
            group_ranks[row_indices] = np.minimum(group_ranks[row_indices], ranks)
    sources = [uniform.assign(group_rank=group_ranks)]
    if scanned_keys := [key for key in keys if key.needs_scan]:
        scanned_rows, measured_cardinalities = _collect_groups(projection, uniform, scanned_keys, sample_size)
        sources.append(scanned_rows)
        cardinalities |= measured_cardinalities

    rows = pd.concat([source[[*uniform.columns, "group_rank"]] for source in sources if len(source)])
    # A row that two keys selected is kept once: as a duplicate, it would support every dependency.
    rows = rows.sort_values(["group_rank", "row", "copy"]).drop_duplicates(["row", "copy"])
    return rows.head(sample_size), cardinalities


def _rank_sampled_groups(agreement: AgreementEstimator, key: SamplingKey) -> tuple[Array, Array]:
    """Return the first rows of each group of two or more in the uniform sample, and their group's rank."""
    row_indices, group_keys = agreement.sort_into_groups(key.columns)
    _, starts, groups, counts = np.unique(
        group_keys, return_index=True, return_inverse=True, return_counts=True
    )
    # The sample is in random order, so ranking by first row prefers real values to repeated typos.
    ranks = np.where(counts > 1, row_indices[starts], len(agreement.codes)).argsort(kind="stable").argsort()
    is_selected = (counts[groups] > 1) & (np.arange(len(row_indices)) - starts[groups] < ROWS_PER_GROUP)
    return row_indices[is_selected], ranks[groups[is_selected]]


def _collect_groups(
    projection: TableProjection, uniform: pd.DataFrame, keys: Sequence[SamplingKey], sample_size: int
) -> tuple[pd.DataFrame, dict[int, Cardinality]]:
    """Scan the table for groups of `keys`. Return their ranked rows, and the cardinalities by column."""
    quota = max(sample_size // len(keys), ROWS_PER_GROUP)
    group_fractions = [_compute_group_fraction(key, quota) for key in keys]
    selected_rows = _limit_groups(_scan_groups(projection, uniform, keys, group_fractions), quota)
    rows = projection.collect_rows(projection.mask_oversized_cells(selected_rows))
    cardinalities = {
        keys[index].columns[0]: _measure_cardinality(keys[index], group_fractions[index], key_rows.iloc[0])
        for index, key_rows in rows.groupby("key_index")
        if len(keys[index].columns) == 1
    }
    rows = rows[rows["group_size"] > 1]
    group_ranks = rows.groupby("key_index")["group_hash"].rank(method="dense") - 1
    return rows.assign(group_rank=group_ranks), cardinalities


def _compute_group_fraction(key: SamplingKey, quota: int) -> float:
    """Return the fraction of the groups of `key` that fills its `quota` of rows."""
    group_size = min(key.row_count / key.distinct_count, ROWS_PER_GROUP)
    return min(1.0, max(OVERSAMPLING_FACTOR * quota, MIN_ROWS_PER_KEY) / group_size / key.distinct_count)


def _compute_row_fraction(key: SamplingKey) -> float:
    """Return the fraction of a selected group's rows to shuffle. A result of 1 or more means all."""
    return SHUFFLED_ROWS_PER_GROUP * key.distinct_count / key.row_count


def _scan_groups(
    projection: TableProjection,
    uniform: pd.DataFrame,
    keys: Sequence[SamplingKey],
    group_fractions: Sequence[float],
) -> DataFrame:
    """Return a row (key_index, group_hash, row, cells) for each key that samples a table row's group."""
    group_conditions = []
    selected_hashes = []
    for key_index, (key, group_fraction) in enumerate(zip(keys, group_fractions, strict=True)):
        group_hash = projection.hash_columns([*projection.tenant_columns, *key.columns], salt=key_index)
        is_selected = is_hash_sampled(group_hash, group_fraction) & _is_eligible_group(uniform, key)
        group_conditions.append(is_selected)
        row_fraction = _compute_row_fraction(key)
        if row_fraction < 1:
            # The row hash is hashed again, or these rows would be those of the uniform sample.
            is_selected = is_selected & is_hash_sampled(F.xxhash64("row"), row_fraction)
        selected_hashes.append(F.when(is_selected, group_hash))
    rows = (
        projection.dataframe.where(combine_with_or(*group_conditions))
        .withColumn("row", projection.hash_row())
        .select("*", F.posexplode(F.array(*selected_hashes)).alias("key_index", "group_hash"))
        .where(F.col("group_hash").isNotNull())
    )
    blank_columns = [index for index in range(projection.column_count) if (uniform[index] == "").all()]
    return rows.select("key_index", "group_hash", "row", projection.to_text_array(blank_columns))


def _is_eligible_group(uniform: pd.DataFrame, key: SamplingKey) -> Column:
    """Exclude blanks, which form no group, and skewed values.

    A skewed value would cause a straggler task, and the uniform sample already has it.
    """
    values = [to_text_column(str(column)) for column in key.columns]
    has_no_blank = (values[0] != "") & (values[1] != "") if len(values) > 1 else values[0] != ""
    skewed_values = [
        _SEPARATOR.join(uniform.at[row_index, column] for column in key.columns)
        for row_index in key.skewed_row_indices
    ]
    if not skewed_values:
        return has_no_blank
    return has_no_blank & ~F.concat_ws(_SEPARATOR, *values).isin(skewed_values)


def _limit_groups(rows: DataFrame, quota: int) -> DataFrame:
    """Keep `quota` rows per key: ROWS_PER_GROUP of each group, singletons last. Add the key's totals."""
    by_key = Window.partitionBy("key_index")
    by_group = Window.partitionBy("key_index", "group_hash")
    by_row = Window.partitionBy("key_index", "group_hash", "row").orderBy("row")
    group_size = F.col("group_size")
    rank_in_group = F.col("rank_in_group")
    return (
        rows.repartition("key_index", "group_hash")
        # Numbering duplicate rows gives each copy its own hash, whichever copy gets which number.
        .withColumn("copy", F.row_number().over(by_row))
        .withColumn("group_size", F.count("*").over(by_group))
        .withColumn("rank_in_group", F.row_number().over(by_group.orderBy(F.xxhash64("row", "copy"))))
        .where(rank_in_group <= ROWS_PER_GROUP)
        .select(
            "*",
            F.count(F.when(rank_in_group == 1, 1)).over(by_key).alias("key_group_count"),
            F.sum(F.when(rank_in_group == 1, group_size)).over(by_key).alias("key_row_count"),
            F.row_number()
            .over(by_key.orderBy(group_size == 1, "group_hash", "rank_in_group"))
            .alias("rank_in_key"),
        )
        .where(F.col("rank_in_key") <= quota)
    )


def _estimate_cardinality(key: SamplingKey) -> Cardinality:
    return Cardinality(round(key.distinct_count), key.distinct_count / key.row_count)


def _measure_cardinality(key: SamplingKey, group_fraction: float, totals: pd.Series) -> Cardinality:
    # The scan can miss the repeats of a few large groups, and the uniform sample those of many small ones.
    distinct_ratio = min(totals["key_group_count"] / totals["key_row_count"], key.distinct_ratio)
    if distinct_ratio >= MIN_KEY_DISTINCT_RATIO:
        return Cardinality(round(distinct_ratio * key.row_count), distinct_ratio)
    distinct_count = min(totals["key_group_count"] / group_fraction, distinct_ratio * key.row_count)
    # Subsampling the rows loses small groups.
    if _compute_row_fraction(key) < 1:
        distinct_count = max(distinct_count, key.distinct_count)
    return Cardinality(round(distinct_count), distinct_count / key.row_count)
