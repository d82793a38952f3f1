"""Hash partitioning. A hash only selects a partition: within it, rows are compared by value."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, is_in_sorted
from garf_spark.execution.columnar import ColumnTable, slice_rows, take_rows

# The hash of a string covers its length and this many 8-byte words at each end.
_HASHED_WORDS_PER_END = 32
# 2 ** 64 divided by the golden ratio. It is odd, so multiplying by it is a bijection.
_MIX_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BITMAP_ENTRIES_PER_HASH = 16
_MAX_BITMAP_ENTRIES = 1 << 24


def mix_hash(values: Array) -> Array:
    """Map 64-bit `values` to uniformly distributed unsigned 64-bit integers."""
    result: Array = values.view(np.uint64)
    for _ in range(2):
        result = (result ^ (result >> np.uint64(32))) * _MIX_MULTIPLIER
    return result


def hash_strings(strings: pa.Array) -> Array:
    """Return a 64-bit hash of each of `strings`.

    Saved models are partitioned by this function, so changing it changes their format.
    """
    if not len(strings):
        return np.zeros(0, np.uint64)
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    padded_bytes = np.zeros(offsets[-1] - offsets[0] + 8, np.uint8)
    padded_bytes[:-8] = np.frombuffer(
        strings.buffers()[2] or b"", np.uint8, len(padded_bytes) - 8, offsets[0]
    )
    # An overlapping view: entry i is the word that starts at byte i.
    words: Array = np.ndarray(len(padded_bytes) - 7, "<u8", padded_bytes, strides=1)
    starts = offsets[:-1] - offsets[0]
    lengths = np.diff(offsets)
    hashes = lengths.astype(np.uint64)
    active: Array | slice = slice(None)
    for word_index in range(2 * _HASHED_WORDS_PER_END):
        byte_offset: Array | int = 8 * word_index
        if word_index >= _HASHED_WORDS_PER_END:
            # Skip the middle of a long string.
            byte_offset = byte_offset + np.maximum(lengths[active] - 16 * _HASHED_WORDS_PER_END, 0)
        # The shift drops the bytes that belong to the next string.
        excess_bits = (8 * np.clip(8 - (lengths[active] - byte_offset), 0, 8)).astype(np.uint64)
        hashes[active] = mix_hash(hashes[active] ^ (words[starts[active] + byte_offset] << excess_bits))
        active = np.flatnonzero(lengths > 8 * (word_index + 1))
        if not len(active):
            break
    return hashes


def compute_partition_ids(hashes: Array, partition_count: int) -> Array:
    """Assign `hashes` to `partition_count` equal ranges of the unsigned 64-bit integers."""
    upper_bits = hashes.view(np.uint64) >> np.uint64(32)
    partition_ids = (upper_bits * np.uint64(partition_count)) >> np.uint64(32)
    return partition_ids.astype(np.min_scalar_type(partition_count))


def sort_by_partition(partition_ids: Array) -> tuple[Array, Array]:
    """Return the stable order that sorts `partition_ids`, and the end offset of each partition in it."""
    return np.argsort(partition_ids, kind="stable"), np.cumsum(np.bincount(partition_ids))


def slice_partitions(table: ColumnTable, end_offsets: Array) -> Iterator[tuple[int, ColumnTable]]:
    """Yield the id and the rows of each non-empty partition of a sorted `table`, split at `end_offsets`."""
    stops = end_offsets.tolist()
    for partition_id, (start, stop) in enumerate(zip([0, *stops], stops, strict=False)):
        if stop > start:
            yield partition_id, slice_rows(table, start, stop)


def partition_table(
    table: ColumnTable, hashes: Array, partition_count: int
) -> Iterator[tuple[int, ColumnTable]]:
    """Split `table` by `hashes` into `partition_count` ranges. Yield each non-empty one with its id."""
    order, end_offsets = sort_by_partition(compute_partition_ids(hashes, partition_count))
    return slice_partitions(take_rows(table, order) if partition_count > 1 else table, end_offsets)


class HashSet:
    """An exact set of 64-bit hashes: a sorted array, and a cache-sized bitmap that rejects most misses."""

    def __init__(self, hashes: Array) -> None:
        self._sorted_hashes = np.unique(hashes)
        bitmap_size = min(_BITMAP_ENTRIES_PER_HASH * len(self._sorted_hashes) + 1, _MAX_BITMAP_ENTRIES)
        self._bitmap = np.zeros(bitmap_size, bool)
        self._bitmap[compute_partition_ids(self._sorted_hashes, bitmap_size)] = True

    def contains(self, hashes: Array) -> Array:
        """Return whether each of `hashes` is in the set."""
        is_member: Array = self._bitmap[compute_partition_ids(hashes, len(self._bitmap))]
        is_member[is_member] = is_in_sorted(hashes[is_member], self._sorted_hashes)
        return is_member
