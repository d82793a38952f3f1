"""A model's value counts in the memory of one process, where a batch looks up only its own LHS groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.execution import columnar, partitioning, spark_compat
from garf_spark.execution.block_types import PARTIAL_COUNTS, RULE_COUNTS
from garf_spark.execution.blocks import Block, deserialize_blocks, select_blocks, serialize_blocks
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset


class CountIndex:
    """RULE_COUNTS blocks, each sorted by the hash of its keys. They are compressed until the first lookup."""

    def __init__(self, serialized_blocks: Sequence[pa.RecordBatch]) -> None:
        """Wrap `serialized_blocks`, which are sorted and have the extra column `lhs_hash`."""
        self._serialized_blocks = serialized_blocks

    @classmethod
    def from_rule_counts(cls, rule_counts: BlockDataset, max_bytes: int) -> CountIndex | None:
        """Collect `rule_counts`. Return None if they are distributed and take more than `max_bytes`."""
        if rule_counts.is_on_driver:
            return cls(list(serialize_blocks(_sort_by_key_hash(iter(rule_counts.collect_blocks())))))
        sizes = spark_compat.collect_arrow(rule_counts.to_dataframe(_measure_blocks, "size_bytes bigint"))
        if sum(sizes["size_bytes"].to_pylist()) > max_bytes:
            return None
        sorted_counts = rule_counts.map_blocks(_sort_by_key_hash)
        return cls(spark_compat.collect_arrow(sorted_counts.to_block_frame()).to_batches())

    def join_prior_counts(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Yield `blocks`, which have one partition per column group, and the RULE_COUNTS of their keys."""
        input_blocks = list(blocks)
        yield from input_blocks
        partial_blocks = select_blocks(input_blocks, PARTIAL_COUNTS)
        for dependency_index, stored_blocks in self._blocks_by_dependency.items():
            keys = [
                block.table["key"] for block in partial_blocks if block.dependency_index == dependency_index
            ]
            if not keys:
                continue
            hashes = np.sort(partitioning.hash_strings(pa.concat_arrays(keys)))
            distinct_hashes = hashes[np.append(True, hashes[1:] != hashes[:-1])]
            for block in stored_blocks:
                indices = _find_sorted_hashes(to_numpy(block.table["lhs_hash"]), distinct_hashes)
                counts = columnar.take_rows(columnar.drop_columns(block.table, "lhs_hash"), indices)
                yield Block(RULE_COUNTS, block.column_group, 0, counts, dependency_index)

    @cached_property
    def _blocks_by_dependency(self) -> dict[int, list[Block]]:
        blocks: dict[int, list[Block]] = {}
        for block in deserialize_blocks(self._serialized_blocks):
            blocks.setdefault(block.dependency_index, []).append(block)
        return blocks


def _measure_blocks(blocks: Iterator[Block]) -> Iterator[ColumnTable]:
    sizes = [sum(column.nbytes for column in block.table.values()) for block in blocks]
    yield {"size_bytes": pa.array([sum(sizes)], pa.int64())}


def _sort_by_key_hash(blocks: Iterator[Block]) -> Iterator[Block]:
    for block in blocks:
        hashes = partitioning.hash_strings(block.table["key"])
        if len(hashes):
            table = columnar.take_rows(block.table | {"lhs_hash": pa.array(hashes)}, np.argsort(hashes))
            yield Block(RULE_COUNTS, *block.partition_key, table, block.dependency_index)


def _find_sorted_hashes(stored_hashes: Array, requested_hashes: Array) -> Array:
    """Return the indices of all `stored_hashes` that are among the distinct `requested_hashes`."""
    first = np.searchsorted(requested_hashes, stored_hashes[0])
    last = np.searchsorted(requested_hashes, stored_hashes[-1], "right")
    starts = np.searchsorted(stored_hashes, requested_hashes[first:last])
    lengths = np.searchsorted(stored_hashes, requested_hashes[first:last], "right") - starts
    indices: Array = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    return indices
