"""The key of a reference row: its text, its hash, and the lookup of the row that is valid at some time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_numpy
from garf_spark.counting.lhs_keys import KEY_SEPARATOR
from garf_spark.counting.time_ranges import MISSING_FIRST_TIME, MISSING_LAST_TIME
from garf_spark.execution import partitioning
from garf_spark.execution.columnar import ColumnTable

# The bounds of a validity without a start or an end. A row without a time has MIN_TIME.
MIN_TIME = MISSING_LAST_TIME
MAX_TIME = MISSING_FIRST_TIME
DAY_MICROSECONDS = 86_400_000_000


def get_columns(table: ColumnTable, prefix: str, numbers: range) -> list[pa.Array]:
    """Return the columns of `table` whose names are `prefix` and one of `numbers`."""
    return [table[f"{prefix}{number}"] for number in numbers]


def join_keys(columns: Sequence[pa.Array]) -> pa.Array:
    """Return the key `columns` as one text."""
    return columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, KEY_SEPARATOR)


def fold_keys(columns: Sequence[pa.Array]) -> pa.Array:
    """Like `join_keys`, without case, spaces, inner hyphens, leading zeros and a fraction of zero."""
    folded_columns = []
    for values in columns:
        folded = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(values)), " ", "")
        # -1 is a common key for "unknown", and no form of 1.
        folded = pc.if_else(pc.starts_with(folded, "-"), folded, pc.replace_substring(folded, "-", ""))
        if pc.any(pc.ends_with(folded, ".0")).as_py():
            folded = pc.replace_substring_regex(folded, r"^(\d+)\.0$", r"\1")
        stripped = pc.utf8_ltrim(folded, "0")
        folded_columns.append(
            pc.if_else(pc.equal(stripped, ""), pc.utf8_slice_codeunits(folded, 0, 1), stripped)
        )
    return join_keys(folded_columns)


def combine_hashes(hashes: Sequence[Array], salt: int = 0) -> Array:
    """Return a hash of `salt` and of each row of the arrays `hashes`."""
    initial_hashes = np.full(len(hashes[0]), salt, np.uint64)
    return reduce(lambda combined, values: partitioning.mix_hash(combined ^ values), hashes, initial_hashes)


def hash_columns(columns: Sequence[pa.Array]) -> Array:
    """Return a hash of each row of the string `columns`."""
    return combine_hashes([partitioning.hash_strings(values) for values in columns])


def has_blank(columns: Sequence[pa.Array]) -> Array:
    """Whether each row of `columns` has a blank."""
    result: Array = np.any(
        [to_numpy(pc.equal(pc.utf8_trim_whitespace(values), "")) for values in columns], axis=0
    )
    return result


def find_repeated_keys(reference: ColumnTable, key_count: int) -> pa.Array:
    """Return the keys for which two of the REFERENCE_ROWS `reference` are valid at the same time."""
    keys = join_keys(get_columns(reference, "_reference", range(key_count)))
    codes = factorize_values(keys)[1]
    indices = np.flatnonzero(np.bincount(codes)[codes] > 1)
    starts = to_numpy(reference["valid_from"])
    ends = to_numpy(reference["valid_to"])
    indices = indices[np.lexsort((ends[indices], starts[indices], codes[indices]))]
    earlier = indices[:-1]
    later = indices[1:]
    # A missing bound is that of the adjacent version.
    is_open = (ends[earlier] == MAX_TIME) | (starts[later] == MIN_TIME)
    is_overlap = (starts[earlier] == starts[later]) & (ends[earlier] == ends[later])
    is_overlap |= (starts[later] < ends[earlier]) & ~is_open
    return keys.take(later[is_overlap & (codes[earlier] == codes[later])])


def close_ranges(reference: ColumnTable, key_count: int) -> ColumnTable:
    """Return `reference` with disjoint validity ranges for each key, which include both of their bounds.

    An end without a time of day includes that day, unless the next version starts then.
    """
    codes = factorize_values(join_keys(get_columns(reference, "_reference", range(key_count))))[1]
    starts = to_numpy(reference["valid_from"]).copy()
    ends = to_numpy(reference["valid_to"])
    order = np.lexsort((ends, starts, codes))
    ends = ends + (DAY_MICROSECONDS - 1) * (ends % DAY_MICROSECONDS == 0)
    has_next = codes[order[:-1]] == codes[order[1:]]
    earlier = order[:-1][has_next]
    later = order[1:][has_next]
    starts[later] = np.where(starts[later] == MIN_TIME, ends[earlier] + 1, starts[later])
    ends[earlier] = np.minimum(ends[earlier], starts[later] - 1)
    return reference | {"valid_from": pa.array(starts), "valid_to": pa.array(ends)}


def find_versions(keys: Sequence[pa.Array], times: Array, reference: ColumnTable) -> tuple[Array, Array]:
    """Look up rows by their exact key, or else by a folded key that only one key of the reference has.

    Args:
        keys: The key columns of the rows.
        times: The time of each row. Midnight stands for the whole day.
        reference: A result of `close_ranges`.

    Returns:
        For each row, the index of some reference row with its key, and that of the one that is valid at its
        time. Each is -1 if there is none.
    """
    reference_keys = get_columns(reference, "_reference", range(len(keys)))
    distinct_keys, reference_codes = factorize_values(join_keys(reference_keys))
    if not len(distinct_keys):
        return np.full(len(times), -1), np.full(len(times), -1)
    order = np.lexsort((to_numpy(reference["valid_to"]), to_numpy(reference["valid_from"]), reference_codes))
    first_positions = np.searchsorted(reference_codes[order], np.arange(len(distinct_keys) + 1))
    first_rows = order[first_positions[:-1]]
    codes = find_indices(join_keys(keys), distinct_keys).copy()
    folded_keys = fold_keys([values.take(first_rows) for values in reference_keys])
    folded_codes = factorize_values(folded_keys)[1]
    folded_keys = pc.if_else(np.bincount(folded_codes)[folded_codes] == 1, folded_keys, None)
    unknown = np.flatnonzero(codes < 0)
    codes[unknown] = find_indices(fold_keys([values.take(unknown) for values in keys]), folded_keys)

    # Ranks, so that a key code and a time fit in one integer.
    starts = to_numpy(reference["valid_from"])[order]
    distinct_starts = np.unique(starts)
    stride = len(distinct_starts) + 1
    sort_keys = reference_codes[order].astype(np.int64) * stride + np.searchsorted(
        distinct_starts, starts, "right"
    )
    ranks = np.searchsorted(distinct_starts, times, "right")
    versions = order[np.searchsorted(sort_keys, codes.astype(np.int64) * stride + ranks, "right") - 1]
    is_valid = (reference_codes[versions] == codes) & is_valid_during(reference, versions, times, times)
    return np.where(codes >= 0, first_rows[codes], -1), np.where(is_valid, versions, -1)


def is_valid_during(reference: ColumnTable, indices: Array, first_times: Array, last_times: Array) -> Array:
    """Whether the rows of `reference` at `indices` are valid from `first_times` to `last_times`."""
    starts = to_numpy(reference["valid_from"])[indices]
    ends = to_numpy(reference["valid_to"])[indices]
    last_times = last_times + (DAY_MICROSECONDS - 1) * (last_times % DAY_MICROSECONDS == 0)
    has_time = last_times != MIN_TIME
    result: Array = np.where(
        has_time, (starts <= first_times) & (last_times <= ends), (starts == MIN_TIME) & (ends == MAX_TIME)
    )
    return result
