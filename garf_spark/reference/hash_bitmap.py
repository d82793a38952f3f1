"""A filter of hashes that is small enough to broadcast, and drops most reference rows before a shuffle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import FILTER_HASHES, HASH_BITMAP
from garf_spark.execution.blocks import Block
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.partitioning import compute_partition_ids

# A bitmap takes at most 16 MB. With more hashes, more reference rows pass it.
MAX_BIT_COUNT = 1 << 27
BITS_PER_HASH = 64


@dataclass(frozen=True)
class HashBitmap:
    """A bit for each of equally large ranges of hashes, packed into the bytes `bits`."""

    bits: Array

    @classmethod
    def from_blocks(cls, dataset: BlockDataset, hash_name: str, max_hash_count: int) -> HashBitmap:
        """Build the bitmap of the column `hash_name` of `dataset`, sized for `max_hash_count` hashes."""

        def project_hashes(blocks: Iterator[Block]) -> Iterator[Block]:
            return (Block(FILTER_HASHES, 0, 0, {"hash": block.table[hash_name]}) for block in blocks)

        def build_bitmap(blocks: Iterator[Block]) -> Iterator[Block]:
            is_set = np.zeros(min(max_hash_count * BITS_PER_HASH, MAX_BIT_COUNT), bool)
            for block in blocks:
                is_set[compute_partition_ids(to_numpy(block.table["hash"]), len(is_set))] = True
            yield Block(HASH_BITMAP, 0, 0, columnar.create_table(bits=np.packbits(is_set, bitorder="little")))

        hashes = dataset.map_blocks(project_hashes).to_single_partition()
        (bitmap,) = hashes.map_blocks(build_bitmap).collect_blocks()
        return cls(to_numpy(bitmap.table["bits"]))

    def may_contain(self, hashes: Array) -> Array:
        """Whether each of `hashes` may be among those of the bitmap."""
        bit_indices = compute_partition_ids(hashes, 8 * len(self.bits))
        result: Array = self.bits[bit_indices >> 3] & (1 << (bit_indices & 7)) > 0
        return result
