"""Where the stages of a job run, and in how many partitions."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.execution import spark_compat
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.dataset import (
    BlockDataset,
    ChunkFunction,
    DriverBlockDataset,
    PartitionFunction,
    SparkBlockDataset,
)
from garf_spark.execution.scratch import ScratchSpace

# The estimated worker memory for one row that is joined with one proposal.
ROW_MATCH_BYTES = 2_000


@dataclass(frozen=True)
class ExecutionContext:
    """Runs the stages of one job.

    Attributes:
        spark: The session.
        scratch: Where stage results are materialized.
        config: The execution limits.
        is_on_driver: Whether the stages run in this process instead of in Spark tasks.
        partition_counts: The number of partitions of each column group.
        task_count: The number of Spark tasks of a shuffle.
    """

    spark: SparkSession
    scratch: ScratchSpace
    config: ExecutionConfig
    is_on_driver: bool
    partition_counts: tuple[int, ...]
    task_count: int

    def resize_for_row_matches(self, row_match_count: int) -> ExecutionContext:
        """Return a context for `row_match_count` pairs of row and proposal, which all use column group 0."""
        partition_count = 1
        if not self.is_on_driver:
            size_bytes = row_match_count * ROW_MATCH_BYTES
            partition_count = compute_partition_count(self.spark, size_bytes, self.config)
        return replace(self, partition_counts=(partition_count,), task_count=partition_count)

    def map_rows(self, rows: DataFrame, function: ChunkFunction) -> BlockDataset:
        """Convert `rows` to blocks, by applying `function` to each chunk of them."""
        if self.is_on_driver:
            return DriverBlockDataset.from_rows(rows, function)
        return SparkBlockDataset.from_rows(rows, function)

    def shuffle_and_apply(self, blocks: BlockDataset, function: PartitionFunction) -> BlockDataset:
        """Shuffle `blocks` by partition key, and apply `function` to each partition."""
        return blocks.shuffle_and_apply(function, self.partition_counts, self.task_count)

    def run_stage(self, blocks: BlockDataset, function: PartitionFunction) -> BlockDataset:
        """Shuffle `blocks` by partition key, apply `function` to each partition, and materialize."""
        return self.shuffle_and_apply(blocks, function).materialize(self.scratch)


def compute_partition_count(spark: SparkSession, size_bytes: float, config: ExecutionConfig) -> int:
    """Return the number of partitions for `size_bytes` of data.

    Args:
        spark: The session. Once all its cores are occupied, the result is a multiple of their number.
        size_bytes: An upper bound on the size of the data in Python workers.
        config: The minimum and maximum size of a partition.
    """
    core_count = spark_compat.get_core_count(spark)
    if size_bytes <= core_count * config.min_partition_bytes:
        return max(math.ceil(size_bytes / config.min_partition_bytes), 1)
    max_partition_bytes = config.max_partition_bytes or spark_compat.get_max_partition_bytes(spark)
    return core_count * math.ceil(size_bytes / max_partition_bytes / core_count)


def validate_scratch_available(frame: DataFrame, location: str | None) -> None:
    """Fail before any training if `frame` will need scratch space and none is available.

    Args:
        frame: The input table.
        location: The `scratch` setting, or None to use local checkpoints.

    Raises:
        GarfError: If `location` is not writable, or if it is None, the session cannot checkpoint, and `frame`
            is too large for the driver.
    """
    spark = frame.sparkSession
    with closing(ScratchSpace(spark, location)) as scratch:
        try:
            scratch.validate_available()
        except GarfError:
            max_rows = ExecutionConfig.from_session(spark).max_driver_rows
            if location or frame.limit(max_rows + 1).count() > max_rows:
                raise
