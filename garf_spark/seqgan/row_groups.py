"""A sort-based GROUP BY on the encoded sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from garf_spark.profiling.encoding import NO_CODE

# Larger keys are renumbered, so that one more code or a row index still fits in 63 bits.
MAX_KEY_BOUND = 2**38


class RowGroups:
    """The rows of `codes` [rows, columns], grouped by `columns`. A row with `NO_CODE` there has no group.

    Attributes:
        sorted_rows: The row indices, ordered by group and then by index.
        starts: [groups] The offset of each group in `sorted_rows`.
        sizes: [groups] The number of rows in each group.
        group_by_row: [rows] The group of each row, or -1.
    """

    def __init__(self, codes: np.ndarray, columns: Sequence[int]) -> None:
        keys = np.zeros(len(codes), np.int64)
        has_code = np.ones(len(codes), bool)
        row_bits = len(codes).bit_length()
        key_bound = 1
        for column in columns:
            column_codes = codes[:, column]
            code_bound = int(column_codes.max(initial=0)) + 1
            keys = keys * code_bound + column_codes
            key_bound *= code_bound
            if key_bound > MAX_KEY_BOUND:
                keys = np.unique(keys, return_inverse=True)[1]
                key_bound = len(codes)
            has_code &= column_codes != NO_CODE
        rows = np.flatnonzero(has_code)
        # Sorting key and row index as one integer is stable, and several times faster than a stable argsort.
        packed = np.sort(keys[rows] << row_bits | rows)
        self.sorted_rows = packed & (1 << row_bits) - 1
        is_group_start = np.diff(packed >> row_bits, prepend=-1) != 0
        self.starts = np.flatnonzero(is_group_start)
        self.sizes = np.diff(self.starts, append=len(self.sorted_rows))
        self.group_by_row = np.full(len(codes), -1)
        self.group_by_row[self.sorted_rows] = np.cumsum(is_group_start) - 1

    def find_row_pairs(self, distance: int = 1) -> np.ndarray:
        """Return [2, pairs] the rows that are `distance` positions apart in one group, in sample order."""
        first = self.sorted_rows[:-distance]
        second = self.sorted_rows[distance:]
        is_same_group = self.group_by_row[first] == self.group_by_row[second]
        successors = np.full(len(self.group_by_row), -1)
        successors[first[is_same_group]] = second[is_same_group]
        rows = np.flatnonzero(successors >= 0)
        return np.stack([rows, successors[rows]])

    def compute_modes(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's mode of `codes` [rows], the lower code on a tie, and the mode's count."""
        value_groups = RowGroups(np.column_stack([self.group_by_row, codes]), [0, 1])
        first_rows = value_groups.sorted_rows[value_groups.starts]
        by_count = np.argsort(-value_groups.sizes, kind="stable")
        mode_indices = by_count[np.unique(self.group_by_row[first_rows[by_count]], return_index=True)[1]]
        return codes[first_rows[mode_indices]], value_groups.sizes[mode_indices]

    def find_groups(self, rows: np.ndarray, limit: int) -> np.ndarray:
        """Return the first `limit` distinct groups of `rows`."""
        groups, first_indices = np.unique(self.group_by_row[rows], return_index=True)
        return groups[np.argsort(first_indices)[:limit]]

    def take_rows(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Return [groups, count] the first `count` rows of each of `groups`. A smaller group is cycled."""
        return self.sorted_rows[self.starts[groups, None] + np.arange(count) % self.sizes[groups, None]]
