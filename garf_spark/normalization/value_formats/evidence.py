"""Tests, on the other columns of a sample, whether two forms of a column hold the same kind of value."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_indices, replace_rows
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.value_rules.text import is_equal

# The number of other columns that are read: half with the most distinct values, and half with the fewest.
MAX_CONTEXT_COLUMNS = 24
# A column identifies entities if at least this fraction of the rows share their value with another row of
# their entity, and at most this fraction would by chance.
MIN_ENTITY_AGREEMENT = 0.8
MAX_CHANCE_AGREEMENT = 0.4
# Fewer distinct values than this can agree by coincidence.
MIN_CONFIRMED_VALUES = 3
# The accepted probability that any group has only one form by chance.
SIGNIFICANCE_LEVEL = 0.01
# A group of one form is an export, not a population of its own, if entities confirm this fraction of it.
MIN_CONFIRMED_GROUP_FRACTION = 0.3


class ColumnContext:
    """The cells of `column` in the grouped sample of `sample`, with the columns that can group its rows."""

    def __init__(self, sample: NormalizationSample, column: int) -> None:
        self.cells = sample.grouped[column]
        self._sample = sample
        self._column = column

    @cached_property
    def groupings(self) -> list[Array]:
        """For each context column, the index of each row's value, or -1 for a blank."""
        profiles = self._sample.columns
        columns = [
            index
            for index in self._sample.grouped
            if index != self._column and profiles[index].role is ColumnRole.CATEGORY
        ]
        columns.sort(key=lambda index: (-profiles[index].distinct_count, profiles[index].name))
        del columns[MAX_CONTEXT_COLUMNS // 2 : -MAX_CONTEXT_COLUMNS // 2]
        arrays = (self._sample.grouped[index] for index in columns)
        return [np.where(is_equal(cells, ""), -1, factorize_values(cells)[1]) for cells in arrays]

    def find_rows(self, values: pa.Array) -> Array:
        """Return whether each row has one of `values`."""
        result: Array = find_indices(self.cells, values) >= 0
        return result

    def rewrite_cells(self, old_values: pa.Array, new_values: pa.Array) -> pa.Array:
        """Return the cells with each of `old_values` replaced by its counterpart in `new_values`."""
        indices = find_indices(self.cells, old_values)
        rows = np.flatnonzero(indices >= 0)
        return replace_rows(self.cells, rows, new_values.take(indices[rows]))

    def compare_with_entities(self, cells: pa.Array, is_source: Array, is_reference: Array) -> Array:
        """Compare the source rows with the reference rows of the same entity.

        Args:
            cells: The column, with the source rows rewritten.
            is_source: The rows to test.
            is_reference: The rows that are known to be in the target form.

        Returns:
            For each row: 1 if its entity has its value, -1 if it has only others, and 0 if it has none or the
            row is not tested. The entity column is the one that confirms the most rows.
        """
        codes = factorize_values(cells)[1].astype(np.int64)
        candidates = [
            np.zeros(len(cells), np.int64),
            *self._compare_by_column(codes, is_source, is_reference),
        ]
        return max(candidates, key=lambda candidate: ((candidate > 0).sum(), np.count_nonzero(candidate)))

    def is_confirmed(self, agreements: Array) -> bool:
        """Return whether `agreements`, a result of `compare_with_entities`, confirm a rewrite."""
        is_match = agreements > 0
        return bool(
            len(pc.filter(self.cells, is_match).unique()) >= MIN_CONFIRMED_VALUES
            and is_match.sum() >= MIN_ENTITY_AGREEMENT * np.count_nonzero(agreements)
        )

    def find_separate_rows(
        self,
        is_source: Array,
        is_reference: Array,
        is_confirmed: Array,
        peer_count: int,
        is_unexplained: Array | None = None,
    ) -> Array:
        """Return the unconfirmed source rows whose group, such as a country, never has the target form.

        Args:
            is_source: The rows in the source form.
            is_reference: The rows in the target form.
            is_confirmed: The source rows whose entity has their value in the target form.
            peer_count: The number of reference rows that could as well have had the source form.
            is_unexplained: A group with only one value is an entity that keeps its form, and is separate only
                if it has one of these rows.
        """
        result = np.zeros(len(self.cells), bool)
        source_fraction = is_source.sum() / max(is_source.sum() + peer_count, 1)
        codes = factorize_values(self.cells)[1]
        for groups in self.groupings:
            source_counts = count_by_group(groups, is_source)
            reference_counts = count_by_group(groups, is_reference)
            group_count = np.count_nonzero(source_counts + reference_counts)
            rows = np.flatnonzero(is_source & (groups >= 0))
            pairs = np.unique(groups[rows].astype(np.int64) * len(codes) + codes[rows])
            is_population = np.bincount(pairs // len(codes), minlength=len(source_counts)) > 1
            if is_unexplained is not None:
                is_population |= count_by_group(groups, is_unexplained) > 0
            is_separate = (
                is_population
                & (reference_counts == 0)
                & (group_count * source_fraction**source_counts < SIGNIFICANCE_LEVEL)
                & (count_by_group(groups, is_confirmed) < MIN_CONFIRMED_GROUP_FRACTION * source_counts)
            )
            result[rows] |= is_separate[groups[rows]]
        result &= ~is_confirmed
        return result

    def _compare_by_column(self, codes: Array, is_source: Array, is_reference: Array) -> Iterator[Array]:
        value_fractions = np.bincount(codes[is_reference], minlength=len(codes)) / max(is_reference.sum(), 1)
        for groups in self.groupings:
            sizes = count_by_group(groups, is_reference)
            rows = np.flatnonzero(is_source & (groups >= 0) & (sizes[groups] > 0))
            if not len(rows):
                continue
            keys = groups.astype(np.int64) * len(codes) + codes
            pairs, pair_counts = np.unique(keys[is_reference & (groups >= 0)], return_counts=True)
            chances = np.bincount(pairs // len(codes), value_fractions[pairs % len(codes)], len(sizes))
            is_consistent = (
                pair_counts[pair_counts > 1].sum() >= MIN_ENTITY_AGREEMENT * sizes[sizes > 1].sum()
            )
            if is_consistent and chances[groups[rows]].mean() <= MAX_CHANCE_AGREEMENT:
                agreements = np.zeros(len(codes), np.int64)
                agreements[rows] = np.where(np.isin(keys[rows], pairs), 1, -1)
                # Without repeated entities, nothing shows that the column determines the value.
                if (sizes > 1).any() or self.is_confirmed(agreements):
                    yield agreements


def count_by_group(groups: Array, is_counted: Array) -> Array:
    """Return the number of rows with `is_counted` in each of `groups`, one of `ColumnContext.groupings`."""
    return np.bincount(groups[is_counted & (groups >= 0)], minlength=max(groups.max(initial=0), 0) + 1)


def group_indices(keys: pa.Array, counts: Array, max_groups: int) -> dict[str, Array]:
    """Return the indices of each of the `max_groups` distinct `keys` with the largest sums of `counts`."""
    distinct_keys, codes = factorize_values(keys)
    totals = np.bincount(codes, counts, len(distinct_keys))
    table = pa.table({"total": totals, "key": distinct_keys, "code": np.arange(len(totals))})
    largest = table.sort_by([("total", "descending"), ("key", "ascending")]).slice(0, max_groups)
    return {row["key"]: np.flatnonzero(codes == row["code"]) for row in largest.to_pylist()}


def count_rows(keys: pa.Array, counts: Array) -> dict[str, int]:
    """Return the sum of `counts` for each of the distinct `keys`, by descending sum and then by key."""
    distinct_keys, codes = factorize_values(keys)
    totals = np.bincount(codes, counts, len(distinct_keys)).astype(np.int64)
    items = zip(distinct_keys.to_pylist(), totals.tolist(), strict=True)
    return dict(sorted(items, key=lambda item: (-item[1], item[0])))
