"""Selects, by counting on the sample, which proposed dependencies are counted over the whole table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from garf_spark.core.arrays import Array, compute_group_minima
from garf_spark.rules.column_groups import compute_closure
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.strength import MIN_STRONG_STRENGTH, MeasuredDependency

# A row is explained if at least this fraction of the other rows of its group has its right-hand value.
MIN_AGREEMENT_FRACTION = 0.5
# A dependency has a strength only with this many explained rows, this many standard deviations above chance.
MIN_EXPLAINED_ROWS = 4
MIN_Z_SCORE = 3
# A value that occurs once may be a typo, so its row counts this much less against a dependency.
SINGLETON_DISCOUNT = 0.5
MIN_STRENGTH = 0.25
# Measures have frequent values without having rules, so only a nearly exact dependency counts.
MIN_MEASURE_STRENGTH = 0.8
# A left-hand side must reach this base plus this weight times the strength of each of its subsets:
# it has to explain more than half of what the subset does not.
SUPERSET_BASE_STRENGTH = 0.55
SUBSET_STRENGTH_WEIGHT = 0.5
# A dependency makes another redundant even if it is weaker by this much.
REDUNDANCY_TOLERANCE = 0.05
# Per right-hand column. Each takes time in proportion to the table, if that is larger than the sample.
MAX_DEPENDENCIES_PER_COLUMN = 4
MAX_DEPENDENCIES_PER_COLUMN_IF_LARGE = 2
# The minimum strength, as a fraction of the best for the same right-hand column.
MIN_RELATIVE_STRENGTH = 0.45
MIN_RELATIVE_STRENGTH_IF_LARGE = 0.85
# The greedy selection weights the rows that a dependency explains by its strength to this power,
STRENGTH_EXPONENT = 3
# and then reduces their weights by this fraction of its strength.
COVERAGE_DISCOUNT = 0.8
# A subset of a selected left-hand side is kept too if one value of the other column has this fraction of
# the rows that only the superset explains. That value may be a source that is wrong.
MIN_SINGLE_VALUE_FRACTION = 0.8
# An approximate dependency is kept for its unanimous groups of at least this many rows,
MIN_UNANIMOUS_ROWS = 10
# if it has such groups for this fraction of its rows, and they are improbable by chance.
MIN_UNANIMOUS_FRACTION = 0.1
MAX_UNANIMOUS_CHANCE = 1e-4
# A column with more blanks is optional, so it gets no additional dependency.
MAX_BLANK_FRACTION = 0.1


class CandidateFilter:
    """Measures dependencies on a sample, and caches the results.

    Args:
        sample: The grouped sample, labeled by column index.
        columns: The profile of each column.
        tenant_columns: The indices of the columns that are part of every left-hand side.
    """

    def __init__(
        self, sample: pd.DataFrame, columns: Sequence[ColumnProfile], tenant_columns: tuple[int, ...] = ()
    ) -> None:
        self._sample = sample
        self._columns = columns
        self._tenant_columns = tenant_columns
        self._codes_cache: dict[tuple[int, ...], Array] = {}
        self._measurement_cache: dict[Dependency, MeasuredDependency] = {}

    def select_dependencies(
        self, proposed: Iterable[Dependency], is_large_table: bool
    ) -> list[MeasuredDependency]:
        """Select, for each right-hand column, a few dependencies that together explain most rows.

        Args:
            proposed: The candidates, in any order.
            is_large_table: Whether the table is larger than the sample, which tightens the limits.
        """
        candidates_by_rhs: dict[int, list[MeasuredDependency]] = defaultdict(list)
        proposed_by_rhs: dict[int, list[Dependency]] = defaultdict(list)
        for dependency in sorted(set(proposed)):
            proposed_by_rhs[dependency.rhs].append(dependency)
            if self._has_sufficient_strength(dependency):
                candidates_by_rhs[dependency.rhs].append(self.measure_dependency(dependency))
        strong_dependencies = [
            candidate.dependency
            for candidates in candidates_by_rhs.values()
            for candidate in candidates
            if candidate.strength >= MIN_STRONG_STRENGTH
        ]
        selected = []
        for rhs, dependencies in proposed_by_rhs.items():
            candidates = candidates_by_rhs[rhs]
            irredundant = [
                candidate
                for candidate in candidates
                if not _is_redundant(candidate, candidates, strong_dependencies)
            ]
            cover = _select_cover(irredundant, is_large_table) if irredundant else []
            cover += self._select_refined_subsets(cover, candidates)
            selected += cover + self._select_for_blanks(cover, dependencies)
        return selected

    def _select_refined_subsets(
        self, cover: list[MeasuredDependency], candidates: list[MeasuredDependency]
    ) -> list[MeasuredDependency]:
        """Return at most one of `candidates` that a member of `cover` refines for one value of a column."""
        covered = {measured.dependency for measured in cover}
        for candidate, refined in product(candidates, cover):
            lhs = set(candidate.dependency.lhs)
            added_columns = tuple(set(refined.dependency.lhs) - lhs)
            is_refinement = len(added_columns) == 1 and lhs < set(refined.dependency.lhs)
            if (
                is_refinement
                and candidate.strength >= MIN_STRONG_STRENGTH
                and candidate.dependency not in covered
            ):
                codes = self.encode_columns(added_columns)[refined.is_explained & ~candidate.is_explained]
                if len(codes) and np.bincount(codes).max() >= MIN_SINGLE_VALUE_FRACTION * len(codes):
                    return [candidate]
        return []

    def _select_for_blanks(
        self, cover: list[MeasuredDependency], dependencies: list[Dependency]
    ) -> list[MeasuredDependency]:
        """Return at most one of `dependencies`: that which fills most blanks that `cover` cannot."""
        values = self.encode_columns((dependencies[0].rhs,))
        is_uncovered = values < 0
        is_measure = self._columns[dependencies[0].rhs].role is ColumnRole.MEASURE
        if is_measure or not 0 < is_uncovered.sum() <= MAX_BLANK_FRACTION * len(values):
            return []
        for measured in cover:
            keys = self.encode_groups(measured.dependency)
            is_uncovered &= ~np.isin(keys, keys[measured.is_explained])
        covered = {measured.dependency for measured in cover}
        blank_counts = {
            dependency: self._count_fillable_blanks(dependency, is_uncovered)
            for dependency in dependencies
            if len(dependency.lhs) == 1 and dependency not in covered and is_uncovered.any()
        }
        if not any(blank_counts.values()):
            return []
        return [self.measure_dependency(max(blank_counts, key=blank_counts.__getitem__))]

    def _count_fillable_blanks(self, dependency: Dependency, is_uncovered: Array) -> int:
        """Count the rows marked `is_uncovered` that are a minority of a large unanimous group."""
        if not self.measure_dependency(dependency).strength:
            return 0
        keys = self.encode_groups(dependency)
        values = self.encode_columns((dependency.rhs,))
        is_complete = (keys >= 0) & (values >= 0)
        group_count = keys.max() + 1
        sizes = np.bincount(keys[is_complete], minlength=group_count)
        min_codes = compute_group_minima(keys[is_complete], values[is_complete], group_count, values.max())
        max_codes = -compute_group_minima(keys[is_complete], -values[is_complete], group_count, 0)
        fractions = np.bincount(values[values >= 0])[max_codes.astype(np.intp)] / (values >= 0).sum()
        is_unanimous = (
            (sizes >= MIN_UNANIMOUS_ROWS)
            & (min_codes == max_codes)
            & (fractions**sizes <= MAX_UNANIMOUS_CHANCE)
        )
        if sizes[is_unanimous].sum() < MIN_UNANIMOUS_FRACTION * sizes.sum():
            return 0
        blank_counts = np.bincount(keys[is_uncovered & (keys >= 0)], minlength=group_count)
        return int(blank_counts[is_unanimous & (blank_counts < sizes)].sum())

    def _has_sufficient_strength(self, dependency: Dependency) -> bool:
        strength = self.measure_dependency(dependency).strength
        is_measure = self._columns[dependency.rhs].role is ColumnRole.MEASURE
        if strength < (MIN_MEASURE_STRENGTH if is_measure else MIN_STRENGTH):
            return False
        subset_strengths = (
            self.measure_dependency(Dependency(subset, dependency.rhs)).strength
            for size in range(1, len(dependency.lhs))
            for subset in combinations(dependency.lhs, size)
        )
        return all(
            strength
            >= max(MIN_STRONG_STRENGTH, SUPERSET_BASE_STRENGTH + SUBSET_STRENGTH_WEIGHT * subset_strength)
            for subset_strength in subset_strengths
        )

    def measure_dependency(self, dependency: Dependency) -> MeasuredDependency:
        """Return the strength of `dependency` on the sample, and the rows that it explains."""
        if dependency not in self._measurement_cache:
            self._measurement_cache[dependency] = self.measure_rows(dependency)
        return self._measurement_cache[dependency]

    def measure_rows(self, dependency: Dependency, is_included: Array | bool = True) -> MeasuredDependency:
        """Measure `dependency` on the sample rows of the mask `is_included`, without the cache."""
        keys = self.encode_groups(dependency)
        values = self.encode_columns((dependency.rhs,))
        row_indices = np.flatnonzero((keys >= 0) & (values >= 0) & is_included)
        is_explained = np.zeros(len(keys), bool)
        if not len(row_indices):
            return MeasuredDependency(dependency, 0.0, is_explained)
        keys = keys[row_indices]
        values = values[row_indices]
        other_row_counts = np.bincount(keys)[keys] - 1
        pair_codes = pd.factorize(keys * (values.max() + 1) + values)[0]
        agreeing_counts = np.bincount(pair_codes)[pair_codes] - 1
        is_success = (other_row_counts > 0) & (agreeing_counts >= MIN_AGREEMENT_FRACTION * other_row_counts)
        is_explained[row_indices] = is_success

        value_counts = np.bincount(values)
        # Any group predicts the mode of a skewed column, so only the other values are trials.
        is_trial = (other_row_counts > 0) & (values != value_counts.argmax())
        trial_count = is_trial.sum() - SINGLETON_DISCOUNT * (is_trial & (value_counts[values] == 1)).sum()
        success_count = (is_success & is_trial).sum()
        expected_count = ((value_counts[values] - 1) / len(row_indices))[is_trial].sum()
        if success_count < MIN_EXPLAINED_ROWS:
            return MeasuredDependency(dependency, 0.0, is_explained)
        excess_count = success_count - expected_count
        if excess_count < MIN_Z_SCORE * np.sqrt(expected_count * (1 - expected_count / trial_count)):
            return MeasuredDependency(dependency, 0.0, is_explained)
        strength = float(excess_count / (trial_count - expected_count + 1))
        return MeasuredDependency(dependency, strength, is_explained)

    def list_values(self, column: int, is_included: Array) -> tuple[str, ...]:
        """Return the sorted distinct values of `column` in the sample rows of the mask `is_included`."""
        return tuple(sorted(set(self._sample[column].to_numpy(object)[is_included])))

    def encode_groups(self, dependency: Dependency) -> Array:
        """Return, per sample row, a code for its group under `dependency`, or -1 if it has none."""
        return self.encode_columns((*self._tenant_columns, *dependency.lhs))

    def encode_columns(self, columns: tuple[int, ...]) -> Array:
        """Return, per sample row, a code for its values in `columns`, or -1 if one of them is blank."""
        if columns in self._codes_cache:
            return self._codes_cache[columns]
        if len(columns) > 1:
            prefix_codes = self.encode_columns(columns[:-1])
            last_codes = self.encode_columns(columns[-1:])
            codes = pd.factorize(prefix_codes * (len(last_codes) + 1) + last_codes)[0]
            return np.where((prefix_codes < 0) | (last_codes < 0), -1, codes)
        values = self._sample[columns[0]].to_numpy(object)
        self._codes_cache[columns] = np.where(values == "", -1, pd.factorize(values)[0]).astype(np.int64)
        return self._codes_cache[columns]


def _is_redundant(
    candidate: MeasuredDependency, others: list[MeasuredDependency], strong_dependencies: list[Dependency]
) -> bool:
    """Return whether `candidate` follows from one of `others` with a strictly coarser left-hand side.

    Given city -> state, [city, product] -> tax follows from [state, product] -> tax.
    """
    lhs = set(candidate.dependency.lhs)
    rhs = candidate.dependency.rhs
    return len(lhs) > 1 and any(
        other.strength >= candidate.strength - REDUNDANCY_TOLERANCE
        and compute_closure(lhs, strong_dependencies, excluded_rhs=rhs) >= set(other.dependency.lhs)
        and not compute_closure(set(other.dependency.lhs), strong_dependencies, excluded_rhs=rhs) >= lhs
        for other in others
    )


def _select_cover(candidates: list[MeasuredDependency], is_large_table: bool) -> list[MeasuredDependency]:
    """Greedily select the `candidates`, of one right-hand column, that explain most uncovered rows."""
    max_count = MAX_DEPENDENCIES_PER_COLUMN_IF_LARGE if is_large_table else MAX_DEPENDENCIES_PER_COLUMN
    min_relative_strength = MIN_RELATIVE_STRENGTH_IF_LARGE if is_large_table else MIN_RELATIVE_STRENGTH
    min_strength = min_relative_strength * max(candidate.strength for candidate in candidates)
    remaining = [candidate for candidate in candidates if candidate.strength >= min_strength]
    selected: list[MeasuredDependency] = []
    row_weights = np.ones(len(candidates[0].is_explained))
    while remaining and len(selected) < max_count:
        gains = [
            candidate.strength**STRENGTH_EXPONENT * row_weights[candidate.is_explained].sum()
            for candidate in remaining
        ]
        best = remaining.pop(int(np.argmax(gains)))
        selected.append(best)
        row_weights[best.is_explained] *= 1 - COVERAGE_DISCOUNT * best.strength
    return selected
