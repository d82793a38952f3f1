"""The first and last time of a distinct tuple or a value count, for each time column of the plan.

A table holds the range for the time column with index i in its columns `first_i` and `last_i`.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.execution.columnar import ColumnTable, reduce_by_code

# The range of rows without a date: the identity elements of minimum and maximum.
MISSING_FIRST_TIME = np.iinfo(np.int64).max
MISSING_LAST_TIME = np.iinfo(np.int64).min
# The first time of a value that is assumed to be newer than all others.
NEWEST_TIME = MISSING_FIRST_TIME - 1


def get_column_names(time_column_count: int) -> list[str]:
    """Return the names of the range columns for `time_column_count` time columns."""
    return [f"{bound}_{time_index}" for time_index in range(time_column_count) for bound in ("first", "last")]


def get_missing_time(column_name: str) -> int:
    """Return the value that the range column `column_name` has for rows without a date."""
    return MISSING_FIRST_TIME if column_name.startswith("first_") else MISSING_LAST_TIME


def get_aggregate_function(column_name: str) -> np.ufunc:
    """Return the function that merges two values of the range column `column_name`."""
    return np.minimum if column_name.startswith("first_") else np.maximum


def select_time_ranges(table: ColumnTable) -> ColumnTable:
    """Return the range columns of `table`."""
    return {name: column for name, column in table.items() if name.startswith(("first_", "last_"))}


def aggregate_time_ranges(table: ColumnTable, codes: Array, group_count: int) -> ColumnTable:
    """Merge the ranges in `table` for each of the `group_count` groups of `codes`."""
    return {
        name: pa.array(
            reduce_by_code(
                get_aggregate_function(name), codes, to_numpy(column), group_count, get_missing_time(name)
            )
        )
        for name, column in select_time_ranges(table).items()
    }


def is_time_disjoint(ranges: ColumnTable, time_index: int, indices: Array, other_indices: Array) -> Array:
    """Whether each of the `ranges` at `indices` lies entirely before or after that at `other_indices`.

    Only the time column with `time_index` is compared. A missing range is disjoint from nothing.
    """
    first = to_numpy(ranges[f"first_{time_index}"])
    last = to_numpy(ranges[f"last_{time_index}"])

    def is_before(earlier: Array, later: Array) -> Array:
        has_dates = (last[earlier] != MISSING_LAST_TIME) & (first[later] != MISSING_FIRST_TIME)
        result: Array = has_dates & (last[earlier] < first[later])
        return result

    return is_before(indices, other_indices) | is_before(other_indices, indices)
