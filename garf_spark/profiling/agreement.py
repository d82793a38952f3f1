"""Estimates how often sampled rows that are equal in some columns are equal in the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from garf_spark.core.arrays import Array

# The maximum number of row pairs behind one estimate.
MAX_PAIRS = 1_000


class AgreementEstimator:
    """Agreement statistics of `rows`, a sample as text whose columns are in index order."""

    def __init__(self, rows: pd.DataFrame) -> None:
        codes_by_column = [pd.factorize(rows[label])[0] for label in rows.columns]
        # Both are [row, column].
        self.codes = np.column_stack(codes_by_column).astype(np.int32)
        self.is_blank = (rows == "").to_numpy()
        # Per column, the probability that two random rows are equal in it.
        self.chance_agreement = np.array(
            [((np.bincount(codes) / len(rows)) ** 2).sum() for codes in codes_by_column]
        )

    def sort_into_groups(self, columns: Sequence[int]) -> tuple[Array, Array]:
        """Return the indices of the rows with no blank in `columns`, sorted by group, and their keys."""
        row_count = len(self.codes)
        keys = np.zeros(row_count, dtype=np.int64)
        for column in columns:
            keys = keys * row_count + self.codes[:, column]
        has_blank = self.is_blank[:, list(columns)].any(axis=1)
        # Sorting key and row index as one integer is stable, and much faster than a stable argsort.
        packed = np.sort((keys * row_count + np.arange(row_count))[~has_blank])
        return packed % row_count, packed // row_count

    def estimate_agreement(
        self, columns: Sequence[int], skip_largest_group: bool = False
    ) -> tuple[Array, int]:
        """Compare pairs of rows that are equal in `columns`.

        Args:
            columns: The indices of the grouping columns.
            skip_largest_group: Whether to omit the pairs of the most frequent key.

        Returns:
            Per column, the fraction of the pairs that are equal in it; and the number of pairs.
        """
        row_indices, keys = self.sort_into_groups(columns)
        is_pair = keys[1:] == keys[:-1]
        if skip_largest_group and is_pair.any():
            distinct_keys, counts = np.unique(keys, return_counts=True)
            is_pair &= keys[1:] != distinct_keys[counts.argmax()]
        starts = np.flatnonzero(is_pair)
        starts = starts[:: len(starts) // MAX_PAIRS + 1]
        equal_counts = (self.codes[row_indices[starts]] == self.codes[row_indices[starts + 1]]).sum(axis=0)
        return equal_counts / max(len(starts), 1), len(starts)
