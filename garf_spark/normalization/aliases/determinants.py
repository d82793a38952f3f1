"""Finds the columns that determine a column in the grouped sample, before any dependency is known."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, count_values, find_first_per_group, find_indices
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.rules.column_profile import ColumnRole

# The number of row pairs per agreement estimate: its maximum and its minimum.
MAX_ROW_PAIRS = 500
MIN_ROW_PAIRS = 5
# The agreement above chance (Cohen's kappa) of a determinant. It is low, since aliases lower it.
MIN_KAPPA = 0.2
# The number of columns that are tried, those with the most values, and the number that is kept.
MAX_CANDIDATES = 64
MAX_DETERMINANTS = 6


@dataclass(frozen=True)
class GroupCounts:
    """The counts of a column's values in the groups of one determinant, for groups of two or more rows.

    All attributes have one element for each distinct (group, value).

    Attributes:
        groups: The index of the group.
        codes: The value's code, as in `encode_grouped_cells`.
        counts: The number of rows.
        group_sizes: The number of rows of the whole group.
        top_indices: The index of the element with the group's most frequent value.
    """

    groups: Array
    codes: Array
    counts: Array
    group_sizes: Array
    top_indices: Array

    @cached_property
    def conflicts(self) -> Array:
        """The indices of the minority values that form a majority with their group's mode."""
        is_minority = self.top_indices != np.arange(len(self.codes))
        return np.flatnonzero(
            is_minority & (2 * (self.counts + self.counts[self.top_indices]) > self.group_sizes)
        )


def encode_grouped_cells(sample: NormalizationSample, column: int) -> tuple[pa.Array, Array]:
    """Return the values of `column` in the grouped sample by descending count, and each row's code or -1."""
    values, _ = count_values(sample.grouped[column])
    return values, find_indices(sample.grouped[column], values)


def count_determinant_groups(sample: NormalizationSample, column: int) -> list[GroupCounts]:
    """Return the value counts of `column` by each of its best determinants in `sample`."""
    _, codes = sample.compute_once(encode_grouped_cells, column)
    counts = np.bincount(codes[codes >= 0])
    cell_count = int(counts.sum())
    if len(counts) < 2 or len(counts) == cell_count:
        return []
    chance = float((counts * (counts - 1.0)).sum()) / (cell_count * (cell_count - 1))
    ranking = []
    for other in _select_candidates(sample, column):
        left, right = codes[sample.compute_once(_draw_row_pairs, other)]
        is_compared = (left >= 0) & (right >= 0)
        pair_count = np.count_nonzero(is_compared)
        if pair_count >= MIN_ROW_PAIRS:
            agreement = np.count_nonzero(is_compared & (left == right)) / pair_count
            kappa = (agreement - chance) / (1 - chance)
            if kappa >= MIN_KAPPA:
                ranking.append((-kappa, sample.columns[other].name, other))
    return [
        count_groups(sample.compute_once(encode_grouped_cells, other)[1], codes)
        for *_, other in sorted(ranking)[:MAX_DETERMINANTS]
    ]


def _select_candidates(sample: NormalizationSample, column: int) -> list[int]:
    profiles = sample.columns
    candidates = [
        other for other in sample.grouped if other != column and profiles[other].role is ColumnRole.CATEGORY
    ]
    return sorted(candidates, key=lambda other: (-profiles[other].distinct_count, profiles[other].name))[
        :MAX_CANDIDATES
    ]


def _draw_row_pairs(sample: NormalizationSample, column: int) -> Array:
    """Return pairs of rows that are equal in `column`, as an array [2, pair] of row indices."""
    _, codes = sample.compute_once(encode_grouped_cells, column)
    # The sample is sorted by value, so that neighboring rows agree in any column. A shuffle removes that.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    starts = np.flatnonzero(codes[rows[1:]] == codes[rows[:-1]])
    starts = starts[:: len(starts) // MAX_ROW_PAIRS + 1]
    return np.stack([rows[starts], rows[starts + 1]])


def count_groups(group_codes: Array, value_codes: Array) -> GroupCounts:
    """Count the rows' `value_codes` by their `group_codes`. A row with a negative code is ignored."""
    is_counted = (group_codes >= 0) & (value_codes >= 0)
    row_count = len(value_codes)
    keys = group_codes[is_counted].astype(np.int64) * row_count + value_codes[is_counted]
    sizes = np.bincount(keys // row_count)
    keys, counts = np.unique(keys[sizes[keys // row_count] > 1], return_counts=True)
    group_keys, groups = np.unique(keys // row_count, return_inverse=True)
    top_indices = find_first_per_group(groups, -counts)
    return GroupCounts(groups, keys % row_count, counts, sizes[group_keys][groups], top_indices[groups])
