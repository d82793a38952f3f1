"""Counts the cells of each finding by pair of values. It is the map side of `findings.aggregation`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_first_per_group, to_numpy
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import FINDING_COUNTS
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.repair.column_totals import PROBABILITY_SCALE
from garf_spark.repair.finding_ids import FORCED_PROBABILITY

# Each partition sends the driver some examples of every finding, so their number bounds the driver's memory.
MAX_FINDING_PARTITIONS = 32
SUMMED_COLUMNS = ("cells", "scaled_probability", "forced", "changed_over_time")


def map_finding_counts(matches: ColumnTable, is_change: Array, task_count: int) -> Iterator[Block]:
    """Yield the FINDING_COUNTS of one row partition.

    Args:
        matches: ROW_MATCHES, with the columns of `FindingClassifier.classify_proposals`.
        is_change: Whether each match is applied.
        task_count: The number of tasks of the job.
    """
    copies = to_numpy(matches["copies"])
    probability = to_numpy(matches["probability"])
    # Without a position, any order of the rows that does not depend on the partitioning will do.
    row_hashes = partitioning.hash_strings(matches["row"].fill_null("")).view(np.int64)
    row_order = pc.coalesce(matches["position"], pa.array(row_hashes ^ to_numpy(matches["content_high"])))
    cells = matches | columnar.create_table(
        applied=is_change,
        cells=copies,
        scaled_probability=copies * np.rint(probability * PROBABILITY_SCALE).astype(np.int64),
        forced=copies * (is_change & (probability == FORCED_PROBABILITY)),
        changed_over_time=copies * to_numpy(matches["changed_over_time"]),
        min_probability=probability,
        row_order=row_order,
    )
    counts = sum_finding_counts(
        columnar.select_columns(cells, *(field.name for field in FINDING_COUNTS.fields))
    )
    # The sum is symmetric, so a pair and its reverse are in one partition.
    hashes = partitioning.hash_strings(counts["old"]) + partitioning.hash_strings(counts["new"].fill_null(""))
    partition_count = min(task_count, MAX_FINDING_PARTITIONS)
    for partition_id, table in partitioning.partition_table(counts, hashes, partition_count):
        yield Block(FINDING_COUNTS, 0, partition_id, table)


def sum_finding_counts(counts: ColumnTable) -> ColumnTable:
    """Combine the rows of the FINDING_COUNTS `counts` with equal finding, column, values and status."""
    codes = 2 * to_numpy(counts["column_index"]) + to_numpy(counts["applied"])
    for name in ("finding_id", "old", "new"):
        codes = columnar.combine_codes(codes, factorize_values(counts[name].fill_null(""))[1])
    first_indices = find_first_per_group(codes, to_numpy(counts["row_order"]))
    group_count = len(first_indices)
    sums = {
        name: columnar.reduce_by_code(np.add, codes, to_numpy(counts[name]), group_count, 0)
        for name in SUMMED_COLUMNS
    }
    minima = columnar.reduce_by_code(np.minimum, codes, to_numpy(counts["min_probability"]), group_count, 1)
    return columnar.take_rows(counts, first_indices) | columnar.create_table(min_probability=minima, **sums)
