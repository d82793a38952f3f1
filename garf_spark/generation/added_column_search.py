"""Searches a sample for columns that were added later, and for the keys that identify their values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from garf_spark.core.arrays import Array, find_first_per_group
from garf_spark.execution.columnar import combine_codes, select_representatives
from garf_spark.generation.row_order import find_row_orders
from garf_spark.generation.sample_codes import SampleCodes
from garf_spark.rules.dependency import Dependency
from garf_spark.value_rules.added_columns import AddedColumnRule
from garf_spark.value_rules.similarity import compute_typo_distance

# The older rows are blank in at least this fraction. The others have a wrong date or were edited later.
MIN_OLD_BLANK_FRACTION = 0.97
# The minimum counts of older rows with a donor, and of their groups. Fewer may be a few multi-line orders.
MIN_OLD_ROWS = 20
MIN_OLD_GROUPS = 5
# Of the newer rows that have a donor and meet no condition, at most this fraction is blank.
MAX_NEW_BLANK_FRACTION = 0.1
# The minimum count of groups with several non-blank rows on which a dependency is tested.
MIN_TESTED_GROUPS = 10
# Shared keys or changes over time affect at most this fraction of a key's groups, and so of its fills.
MAX_AMBIGUOUS_FRACTION = 0.005
# An id has at least this many values for each group of a key. Variants of the key add groups.
MIN_VALUES_PER_GROUP = 0.9
# A key with fewer repeated values than this fraction of the best key's has older entities that share one.
MIN_RELATIVE_KEY_SIZE = 0.98


@dataclass(frozen=True)
class Cutoff:
    """The first value of an order column from which another column is not blank."""

    order_column: int
    first_value: str
    # For each row: whether it lies before that point; at or after it. A row without a date has neither.
    is_old: Array
    is_new: Array


class AddedColumnSearch:
    """Finds the columns of `sample` that were added later."""

    def __init__(self, sample: SampleCodes) -> None:
        self._sample = sample

    @cached_property
    def _ranks_by_column(self) -> dict[int, tuple[Array, Array]]:
        """For each order column, the indices of the rows that it orders, and their dense ranks."""
        result = {}
        for column, numbers in find_row_orders(self._sample):
            row_indices = np.flatnonzero(~np.isnan(numbers))
            result[column] = row_indices, np.unique(numbers[row_indices], return_inverse=True)[1]
        return result

    def find_cutoff(self, column: int) -> Cutoff | None:
        """Return the cutoff before which `column` has the most blanks, at MIN_OLD_BLANK_FRACTION or more."""
        sample = self._sample
        is_blank = sample.is_missing[column]
        if is_blank.sum() < MIN_OLD_ROWS or is_blank.all():
            return None
        best_score = MIN_OLD_ROWS * (1 - MIN_OLD_BLANK_FRACTION) / 2
        cutoff = None
        for order_column, (row_indices, ranks) in self._ranks_by_column.items():
            scores = np.bincount(ranks, is_blank[row_indices] - MIN_OLD_BLANK_FRACTION).cumsum()[:-1]
            if order_column == column or scores.max(initial=0) <= best_score:
                continue
            best_score = scores.max()
            first_rank = scores.argmax() + 1
            is_old = np.zeros(sample.row_count, bool)
            is_new = np.zeros(sample.row_count, bool)
            is_old[row_indices] = ranks < first_rank
            is_new[row_indices] = ranks >= first_rank
            first_codes = sample.codes[order_column][row_indices[ranks == first_rank]]
            first_value = min(sample.values[order_column].take(np.unique(first_codes)).to_pylist())
            cutoff = Cutoff(order_column, first_value, is_old, is_new)
        return cutoff

    def create_rule(
        self, dependencies: Sequence[Dependency], cutoff: Cutoff, is_explained: Array
    ) -> AddedColumnRule | None:
        """Return the rule for a column, or None if its blanks are to be scored like any others.

        Args:
            dependencies: All dependencies of that column.
            cutoff: The result of `find_cutoff` for it.
            is_explained: The mask of the rows in which a condition of the newer rows explains a blank.
        """
        support_by_dependency = {
            dependency: support
            for dependency in dependencies
            if dependency.lhs and (support := self._count_old_rows(dependency, cutoff, is_explained))
        }
        exact_dependencies = [
            dependency for dependency in support_by_dependency if self._is_exact(dependency)
        ]
        size_by_key = {
            dependency.lhs: self._count_repeated_groups(dependency)
            for dependency in exact_dependencies
            if self._is_injective(dependency)
        }
        # The blanks of an exact many-to-one dependency are scored without a rule.
        if not support_by_dependency or (exact_dependencies and not size_by_key):
            return None
        min_size = MIN_RELATIVE_KEY_SIZE * max(size_by_key.values(), default=0)
        return AddedColumnRule(
            column=dependencies[0].rhs,
            keys=tuple(sorted(key for key, size in size_by_key.items() if size >= min_size)),
            order_column=cutoff.order_column,
            first_value=cutoff.first_value,
            support=max(support_by_dependency.values()),
        )

    def _count_old_rows(self, dependency: Dependency, cutoff: Cutoff, is_explained: Array) -> int:
        """Count the blanks before `cutoff` with a donor under `dependency`; 0 if a threshold is not met."""
        row_indices = self._sample.find_complete_rows(dependency.lhs)
        groups = self._sample.encode_groups(dependency, row_indices)
        is_blank = self._sample.is_missing[dependency.rhs][row_indices]
        has_donor = np.bincount(groups, ~is_blank)[groups] > 0
        is_old = has_donor & is_blank & cutoff.is_old[row_indices]
        is_new = has_donor & (cutoff.is_new & ~is_explained)[row_indices]
        if is_old.sum() < MIN_OLD_ROWS or len(np.unique(groups[is_old])) < MIN_OLD_GROUPS:
            return 0
        return int(is_old.sum()) if is_blank[is_new].sum() <= MAX_NEW_BLANK_FRACTION * is_new.sum() else 0

    def _count_pairs(self, dependency: Dependency) -> tuple[Array, Array, Array]:
        """Return the group, the value's code and the row count of each distinct pair in `dependency`."""
        row_indices = self._sample.find_complete_rows((*dependency.lhs, dependency.rhs))
        groups = self._sample.encode_groups(dependency, row_indices)
        codes = self._sample.codes[dependency.rhs][row_indices]
        pair_codes = combine_codes(groups, codes)
        indices = select_representatives(pair_codes)
        return groups[indices], codes[indices], np.bincount(pair_codes)

    def _is_exact(self, dependency: Dependency) -> bool:
        """Whether `dependency` meets MAX_AMBIGUOUS_FRACTION, ignoring isolated typos and swaps."""
        groups, codes, counts = self._count_pairs(dependency)
        tested_count = (np.bincount(groups, counts) > 1).sum()
        mode_codes = codes[find_first_per_group(groups, -counts, codes)][groups]
        indices = np.flatnonzero(codes != mode_codes)
        values = self._sample.values[dependency.rhs]
        is_typo = compute_typo_distance(values.take(codes[indices]), values.take(mode_codes[indices])) > 0
        is_swap = np.isin(codes[indices], mode_codes)
        is_ambiguous = (counts[indices] > 1) | ~(is_typo | is_swap)
        ambiguous_count = len(np.unique(groups[indices[is_ambiguous]]))
        return bool(
            tested_count >= MIN_TESTED_GROUPS and ambiguous_count <= MAX_AMBIGUOUS_FRACTION * tested_count
        )

    def _is_injective(self, dependency: Dependency) -> bool:
        """Whether the groups of `dependency` have distinct values, in MIN_VALUES_PER_GROUP of them."""
        _, codes, counts = self._count_pairs(dependency)
        repeated_codes = codes[counts > 1]
        # Tenants may use the same ids.
        min_fraction = MIN_VALUES_PER_GROUP * self._sample.plan.tenant_fraction
        return len(np.unique(repeated_codes)) >= min_fraction * len(repeated_codes)

    def _count_repeated_groups(self, dependency: Dependency) -> int:
        groups = self._sample.encode_groups(dependency, self._sample.find_complete_rows(dependency.lhs))
        return int((np.bincount(groups) > 1).sum())
