"""Collections of blocks. The same stage functions run on the driver and in Spark tasks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from operator import attrgetter
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from garf_spark.execution import spark_compat
from garf_spark.execution.block_schema import BlockType
from garf_spark.execution.blocks import (
    BLOCK_SCHEMA,
    Block,
    deserialize_blocks,
    serialize_blocks,
)
from garf_spark.execution.columnar import ColumnTable, coalesce_batches
from garf_spark.execution.scratch import ScratchSpace

T = TypeVar("T")
# Receives a chunk of DataFrame rows.
ChunkFunction = Callable[[ColumnTable], Iterable[Block]]
# Receives the blocks of one task, in no particular order.
BlockMapper = Callable[[Iterator[Block]], Iterable[Block]]
# Receives all blocks with one partition key.
PartitionFunction = Callable[[list[Block]], Iterable[Block]]
TableExtractor = Callable[[Iterator[Block]], Iterable[ColumnTable]]
_get_partition_key = attrgetter("partition_key")


class BlockDataset(ABC):
    """An immutable collection of blocks.

    Attributes:
        spark: The session.
        frame: The DataFrame of BLOCK_SCHEMA that holds the blocks, or None if they are on the driver.
    """

    spark: SparkSession
    frame: DataFrame | None

    @property
    def is_on_driver(self) -> bool:
        return self.frame is None

    @abstractmethod
    def filter_by_type(self, *block_types: BlockType) -> BlockDataset:
        """Keep the blocks of `block_types`."""

    @abstractmethod
    def filter_by_dependency(self, dependency_indices: Collection[int]) -> BlockDataset:
        """Keep the blocks that belong to one of `dependency_indices`."""

    @abstractmethod
    def map_blocks(self, function: BlockMapper) -> BlockDataset:
        """Apply `function` to the blocks, without a shuffle."""

    @abstractmethod
    def shuffle_and_apply(
        self, function: PartitionFunction, partition_counts: Sequence[int], task_count: int
    ) -> BlockDataset:
        """Group the blocks by partition key, and apply `function` to each partition.

        Args:
            function: Called once for each partition key that has blocks.
            partition_counts: The number of partitions of each column group.
            task_count: The number of Spark tasks among which the partitions are distributed.
        """

    @abstractmethod
    def to_single_partition(self) -> BlockDataset:
        """Move all blocks to one task."""

    @abstractmethod
    def broadcast_value(self, value: T) -> Callable[[], T]:
        """Return a getter through which the functions that process this dataset can read a large `value`."""

    @abstractmethod
    def materialize(self, scratch: ScratchSpace) -> BlockDataset:
        """Compute the blocks now, store them in `scratch`, and return them without their lineage."""

    @abstractmethod
    def collect_blocks(self) -> Sequence[Block]:
        """Return the blocks on the driver. The caller must have bounded their size."""

    @abstractmethod
    def to_block_frame(self) -> DataFrame:
        """Return the serialized blocks, as a DataFrame of BLOCK_SCHEMA."""

    @abstractmethod
    def to_dataframe(self, extract_tables: TableExtractor, schema: str) -> DataFrame:
        """Return the rows that `extract_tables` derives from the blocks, as a DataFrame of DDL `schema`."""

    def __add__(self, other: BlockDataset) -> BlockDataset:
        """Return the union with `other`, which is on the driver only if both inputs are."""
        if self.is_on_driver and other.is_on_driver:
            return DriverBlockDataset(self.spark, [*self.collect_blocks(), *other.collect_blocks()])
        return SparkBlockDataset(self.spark, self.to_block_frame().union(other.to_block_frame()))

    def write_parquet(self, path: str) -> None:
        """Write the serialized blocks to the new directory `path`."""
        spark_compat.write_block_frame(self.to_block_frame(), path)

    def collect_to_driver(self) -> DriverBlockDataset:
        """Like `collect_blocks`, but return a dataset."""
        return DriverBlockDataset(self.spark, self.collect_blocks())

    def extract_rows(self, block_type: BlockType) -> DataFrame:
        """Return the rows of the blocks of `block_type`, as a DataFrame with the type's schema."""
        return self.filter_by_type(block_type).to_dataframe(_extract_tables, format_spark_schema(block_type))


class DriverBlockDataset(BlockDataset):
    """Blocks in driver memory. Operations are eager, and start no Spark job."""

    def __init__(self, spark: SparkSession, blocks: Sequence[Block] = ()) -> None:
        self.spark = spark
        self.frame = None
        self.blocks = blocks

    @classmethod
    def from_rows(cls, rows: DataFrame, function: ChunkFunction) -> DriverBlockDataset:
        """Collect `rows`, and apply `function` to each chunk of them."""
        batches = spark_compat.collect_arrow(rows).to_batches()
        return cls(rows.sparkSession, list(_map_chunks(function, batches)))

    def filter_by_type(self, *block_types: BlockType) -> BlockDataset:
        return self._replace_blocks(block for block in self.blocks if block.block_type in block_types)

    def filter_by_dependency(self, dependency_indices: Collection[int]) -> BlockDataset:
        return self._replace_blocks(
            block for block in self.blocks if block.dependency_index in dependency_indices
        )

    def map_blocks(self, function: BlockMapper) -> BlockDataset:
        return self._replace_blocks(function(iter(self.blocks)))

    def shuffle_and_apply(
        self, function: PartitionFunction, partition_counts: Sequence[int], task_count: int
    ) -> BlockDataset:
        return self._replace_blocks(_map_partitions(function, sorted(self.blocks, key=_get_partition_key)))

    def to_single_partition(self) -> BlockDataset:
        return self

    def broadcast_value(self, value: T) -> Callable[[], T]:
        return lambda: value

    def materialize(self, scratch: ScratchSpace) -> BlockDataset:
        return self

    def collect_blocks(self) -> Sequence[Block]:
        return self.blocks

    def to_block_frame(self) -> DataFrame:
        batches = list(serialize_blocks(self.blocks))
        return spark_compat.create_dataframe_from_arrow(self.spark, batches, BLOCK_SCHEMA)

    def to_dataframe(self, extract_tables: TableExtractor, schema: str) -> DataFrame:
        batches = [pa.RecordBatch.from_pydict(table) for table in extract_tables(iter(self.blocks))]
        return spark_compat.create_dataframe_from_arrow(self.spark, batches, schema)

    def _replace_blocks(self, blocks: Iterable[Block]) -> BlockDataset:
        return DriverBlockDataset(self.spark, list(blocks))


class SparkBlockDataset(BlockDataset):
    """Serialized blocks in a DataFrame. Operations are lazy, and run in `mapInArrow`.

    Spark pickles the functions below for its workers, so they must not refer to `self`.
    """

    frame: DataFrame

    def __init__(self, spark: SparkSession, frame: DataFrame) -> None:
        self.spark = spark
        self.frame = frame

    @classmethod
    def from_rows(cls, rows: DataFrame, function: ChunkFunction) -> SparkBlockDataset:
        """Apply `function` to each chunk of `rows`."""

        def map_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return serialize_blocks(_map_chunks(function, batches))

        return cls(rows.sparkSession, spark_compat.map_in_arrow(rows, map_batches, BLOCK_SCHEMA))

    def filter_by_type(self, *block_types: BlockType) -> BlockDataset:
        type_names = [block_type.name for block_type in block_types]
        return self._replace_frame(self.frame.where(F.col("kind").isin(type_names)))

    def filter_by_dependency(self, dependency_indices: Collection[int]) -> BlockDataset:
        return self._replace_frame(self.frame.where(F.col("shape").isin(list(dependency_indices))))

    def map_blocks(self, function: BlockMapper) -> BlockDataset:
        def map_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return serialize_blocks(function(deserialize_blocks(batches)))

        return self._replace_frame(spark_compat.map_in_arrow(self.frame, map_batches, BLOCK_SCHEMA))

    def shuffle_and_apply(
        self, function: PartitionFunction, partition_counts: Sequence[int], task_count: int
    ) -> BlockDataset:
        group_offset = F.array(*map(F.lit, accumulate(partition_counts, initial=0)))[F.col("cluster")]
        shuffled = spark_compat.repartition_by_id(self.frame, task_count, group_offset + F.col("part"))
        sorted_blocks = self._replace_frame(shuffled.sortWithinPartitions("cluster", "part"))
        return sorted_blocks.map_blocks(partial(_map_partitions, function))

    def to_single_partition(self) -> BlockDataset:
        return self._replace_frame(self.frame.repartition(1))

    def broadcast_value(self, value: T) -> Callable[[], T]:
        return spark_compat.broadcast_value(self.spark, value)

    def materialize(self, scratch: ScratchSpace) -> BlockDataset:
        return self._replace_frame(scratch.materialize(self.frame))

    def collect_blocks(self) -> Sequence[Block]:
        return list(deserialize_blocks(spark_compat.collect_arrow(self.frame).to_batches()))

    def to_block_frame(self) -> DataFrame:
        return self.frame

    def to_dataframe(self, extract_tables: TableExtractor, schema: str) -> DataFrame:
        def map_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return map(pa.RecordBatch.from_pydict, extract_tables(deserialize_blocks(batches)))

        return spark_compat.map_in_arrow(self.frame, map_batches, schema)

    def _replace_frame(self, frame: DataFrame) -> BlockDataset:
        return SparkBlockDataset(self.spark, frame)


def format_spark_schema(block_type: BlockType) -> str:
    """Return the DDL schema of `block_type`, which must have only required fields with one type each."""
    return ", ".join(
        f"{field.name} {from_arrow_type(field.data_type).simpleString()}" for field in block_type.fields
    )


def _extract_tables(blocks: Iterator[Block]) -> Iterator[ColumnTable]:
    return (block.table for block in blocks)


def _map_chunks(function: ChunkFunction, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    return (block for chunk in coalesce_batches(batches) for block in function(chunk))


def _map_partitions(function: PartitionFunction, sorted_blocks: Iterable[Block]) -> Iterator[Block]:
    for _, partition_blocks in groupby(sorted_blocks, _get_partition_key):
        yield from function(list(partition_blocks))
