"""A Bloom filter of the distinct tuples that have proposals, built in numpy and probed in Spark SQL.

It stays in the processor cache where a hash table would not, and its bounded size can always be broadcast.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import PROPOSAL_HASHES
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import generate_column_name

# With at most four hashes per 64-bit word, the false positive rate is under 1%.
HASHES_PER_WORD = 4
# The largest filter takes 128 MB.
MAX_ADDRESS_BITS = 24
_MIN_WORD_COUNT = 512
# A hash sets three bits of one word. Its top bits select the word, and the six bits at each of these offsets
# select a bit.
_BIT_OFFSETS = (0, 6, 12)


@dataclass(frozen=True)
class BloomFilter:
    """A blocked Bloom filter.

    Attributes:
        words: A DataFrame of one row, whose only column is the array of words.
        address_bits: The base-2 logarithm of the number of words.
    """

    words: DataFrame
    address_bits: int

    @classmethod
    def from_blocks(cls, proposals: BlockDataset, max_hash_count: int) -> BloomFilter:
        """Build a filter of the `hash_high` column of `proposals`, sized for `max_hash_count` hashes."""
        word_count = max(max_hash_count // HASHES_PER_WORD, _MIN_WORD_COUNT)
        address_bits = min(word_count.bit_length(), MAX_ADDRESS_BITS)

        def build_words(blocks: Iterator[Block]) -> Iterator[ColumnTable]:
            words = np.zeros(1 << address_bits, np.int64)
            for block in blocks:
                hashes = to_numpy(block.table["hash_high"])
                masks = reduce(np.bitwise_or, (1 << ((hashes >> offset) & 63) for offset in _BIT_OFFSETS))
                np.bitwise_or.at(words, (hashes >> (64 - address_bits)) & (len(words) - 1), masks)
            yield columnar.create_table(words=pa.ListArray.from_arrays([0, len(words)], words))

        hash_blocks = proposals.map_blocks(_project_hashes).to_single_partition()
        words = hash_blocks.to_dataframe(build_words, "words array<bigint>")
        return cls(words.toDF(generate_column_name()), address_bits)

    def filter_rows(self, rows: DataFrame, hashes: Sequence[Column]) -> DataFrame:
        """Keep the `rows` for which any of `hashes` may be in the filter. Each is evaluated several times."""
        # A semi join, since any other join would copy the words into each row.
        condition = F.greatest(F.lit(False), *map(self._probe_hash, hashes))
        return rows.join(F.broadcast(self.words), condition, "semi")

    def _probe_hash(self, hash_column: Column) -> Column:
        word_index = F.shiftrightunsigned(hash_column, 64 - self.address_bits).cast("int")
        word = F.col(self.words.columns[0])[word_index]
        bit_indices = (
            F.shiftright(hash_column, offset).bitwiseAND(63).cast("int") for offset in _BIT_OFFSETS
        )
        bits = (F.call_function("shiftleft", F.lit(1).cast("long"), bit_index) for bit_index in bit_indices)
        mask = reduce(lambda left, right: left.bitwiseOR(right), bits)
        return mask.bitwiseAND(F.bitwise_not(word)) == 0


def _project_hashes(blocks: Iterator[Block]) -> Iterator[Block]:
    return (Block(PROPOSAL_HASHES, 0, 0, {"hash_high": block.table["hash_high"]}) for block in blocks)
