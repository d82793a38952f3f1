"""The rows that row rules are learned from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values, find_first_per_group, to_string_array
from garf_spark.execution.columnar import combine_codes
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole


class RowSample:
    """Converts each column of a sample on first use.

    Args:
        rows: Sorted rows as text, labeled by column index.
        columns: The profile of each column.

    Attributes:
        column_indices: The columns that rules may read.
    """

    def __init__(self, rows: pd.DataFrame, columns: Sequence[ColumnProfile]) -> None:
        self.columns = columns
        self.column_indices = [
            index for index, column in enumerate(columns) if column.role is not ColumnRole.PASSED_THROUGH
        ]
        self._rows = rows
        self._values: dict[int, pa.Array] = {}
        self._encodings: dict[int, tuple[pa.Array, Array]] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def get_values(self, column: int) -> pa.Array:
        """Return the cells of `column`."""
        if column not in self._values:
            self._values[column] = to_string_array(self._rows[column].to_numpy(object))
        return self._values[column]

    def select_values(self, columns: Iterable[int]) -> dict[int, pa.Array]:
        """Return the cells of each of `columns`, by column index."""
        return {column: self.get_values(column) for column in columns}

    def encode_column(self, column: int) -> tuple[pa.Array, Array]:
        """Return the distinct values of `column`, and each row's index among them."""
        if column not in self._encodings:
            self._encodings[column] = factorize_values(self.get_values(column))
        return self._encodings[column]

    def subsample_rows(self, max_row_count: int) -> RowSample:
        """Return at most `max_row_count` evenly spaced rows."""
        if len(self) <= max_row_count:
            return self
        return RowSample(self._rows.iloc[space_indices(len(self), max_row_count)], self.columns)


def find_modes(group_codes: Array, value_codes: Array) -> tuple[Array, Array]:
    """Return, for each distinct entry of `group_codes`, the count and a row index of its modal value code."""
    pair_codes = combine_codes(group_codes, value_codes)
    counts = np.bincount(pair_codes)[pair_codes]
    row_indices = find_first_per_group(group_codes, -counts)
    return counts[row_indices], row_indices


def space_indices(length: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices below `length`."""
    count = min(length, max_count)
    return np.arange(count) * length // max(count, 1)
