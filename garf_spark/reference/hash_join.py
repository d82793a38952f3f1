"""Finds the rows that differ from a reference table, by joining only a hash of their mapped columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import find_indices, to_numpy
from garf_spark.counting.distinct_tuples import group_by_hash
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_schema import BlockType
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference import keys

# The number of a statistic of REFERENCE_TOTALS that describes whole rows.
ALL_COLUMNS = -1


def create_totals(totals: Mapping[tuple[str, int], float]) -> Block:
    """Return a REFERENCE_TOTALS block of `totals`, which are keyed by name and column number."""
    names, numbers = zip(*totals, strict=True)
    table = {
        "name": pa.array(names),
        "column": pa.array(numbers),
        "total": pa.array(map(int, totals.values())),
    }
    return Block(types.REFERENCE_TOTALS, 0, 0, table)


def partition_by_hash(
    block_type: BlockType, table: ColumnTable, hash_name: str, partition_count: int
) -> Iterator[Block]:
    """Split `table` into `partition_count` blocks of `block_type`, by its column `hash_name`."""
    for partition_id, part in partitioning.partition_table(
        table, to_numpy(table[hash_name]), partition_count
    ):
        yield Block(block_type, 0, partition_id, part)


@dataclass(frozen=True)
class HashJoin:
    """The stage functions of the join, for `partition_count` partitions."""

    partition_count: int

    def aggregate_rows(self, rows: ColumnTable) -> Iterator[Block]:
        """Convert a chunk of `rows`, with `hash_high` and `time`, to INPUT_HASHES."""
        hashes = {
            "hash_high": rows["hash_high"],
            "n": pa.array(np.ones(columnar.count_rows(rows), np.int64)),
            "first_0": rows["time"].fill_null(keys.MAX_TIME),
            "last_0": rows["time"].fill_null(keys.MIN_TIME),
        }
        for partition_id, table in group_by_hash(hashes, self.partition_count):
            yield Block(types.INPUT_HASHES, 0, partition_id, table)

    def project_reference(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Convert the REFERENCE_ROWS `blocks` to REFERENCE_HASHES."""
        for block in blocks:
            table = columnar.select_columns(
                block.table, *(field.name for field in types.REFERENCE_HASHES.fields)
            )
            yield from partition_by_hash(types.REFERENCE_HASHES, table, "hash_high", self.partition_count)

    def join_partition(self, blocks: list[Block]) -> Iterator[Block]:
        """Split the INPUT_HASHES in `blocks` into MATCHED_HASHES and UNMATCHED_HASHES, and count both."""
        input_tables = select_tables(blocks, types.INPUT_HASHES)
        if not input_tables:
            return
        ((_, hashes),) = group_by_hash(columnar.concat_tables(input_tables), 1)
        is_matched = np.zeros(columnar.count_rows(hashes), bool)
        if reference_tables := select_tables(blocks, types.REFERENCE_HASHES):
            reference = columnar.concat_tables(reference_tables)
            indices = find_indices(hashes["hash_high"], reference["hash_high"])
            times = (to_numpy(hashes["first_0"]), to_numpy(hashes["last_0"]))
            is_matched = (indices >= 0) & keys.is_valid_during(reference, indices, *times)
            matched = columnar.filter_rows(hashes, is_matched)
            matched = matched | {"_key_hash": reference["_key_hash"].take(indices[is_matched])}
            yield Block(types.MATCHED_HASHES, *blocks[0].partition_key, matched)
        unmatched = {"hash_high": hashes["hash_high"].filter(pa.array(~is_matched))}
        yield Block(types.UNMATCHED_HASHES, *blocks[0].partition_key, unmatched)
        row_counts = to_numpy(hashes["n"])
        yield create_totals(
            {
                ("matched_rows", ALL_COLUMNS): row_counts[is_matched].sum(),
                ("unmatched_rows", ALL_COLUMNS): row_counts[~is_matched].sum(),
                ("unmatched_hashes", ALL_COLUMNS): int((~is_matched).sum()),
            }
        )
