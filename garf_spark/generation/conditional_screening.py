"""Selects the dependencies that hold only for some values of one left-hand column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.generation.screening import CandidateFilter
from garf_spark.rules.dependency import Dependency, LhsCondition
from garf_spark.rules.strength import MIN_STRONG_STRENGTH, MeasuredDependency

# A value meets the condition if this fraction of its rows that share a group is explained,
MIN_EXPLAINED_FRACTION = 0.95
# and it has this many such rows and groups. Among fewer, some values are unanimous by chance.
MIN_VALUE_ROWS = 100
MIN_VALUE_GROUPS = 3
# The condition covers this fraction of the sample. The dependency's strength on all rows is about the same.
MIN_CONDITION_FRACTION = 0.05
# Under the condition, the dependency is at least this strong, and none with a column less is strong.
MIN_CONDITIONAL_STRENGTH = 0.9
# Elsewhere it is at most this strong. One that is approximate everywhere is no conditional dependency.
MAX_OUTSIDE_STRENGTH = 0.25
MAX_CONDITIONS_PER_COLUMN = 2


def select_conditional_dependencies(
    candidate_filter: CandidateFilter, proposed: Iterable[Dependency], selected: Sequence[MeasuredDependency]
) -> list[MeasuredDependency]:
    """Select conditional dependencies for the columns that nothing determines in all rows.

    Args:
        candidate_filter: Holds the sample.
        proposed: The candidates. The column of a condition is part of their left-hand side.
        selected: The dependencies that hold without a condition.
    """
    determined_columns = {
        measured.dependency.rhs for measured in selected if measured.strength >= MIN_STRONG_STRENGTH
    }
    candidates = [
        measured
        for dependency in sorted(set(proposed))
        if len(dependency.lhs) > 1 and dependency.rhs not in determined_columns
        for measured in _find_conditions(candidate_filter, dependency)
    ]
    result: dict[Dependency, MeasuredDependency] = {}
    is_covered_by_rhs: dict[int, Array] = {}
    count_by_rhs: Counter[int] = Counter()
    for measured in sorted(candidates, key=lambda measured: -measured.is_explained.sum()):
        rhs = measured.dependency.rhs
        is_covered = is_covered_by_rhs.setdefault(rhs, np.zeros_like(measured.is_explained))
        is_mostly_new = is_covered[measured.is_explained].mean() < 0.5
        if (
            is_mostly_new
            and count_by_rhs[rhs] < MAX_CONDITIONS_PER_COLUMN
            and measured.dependency not in result
        ):
            result[measured.dependency] = measured
            is_covered |= measured.is_explained
            count_by_rhs[rhs] += 1
    return list(result.values())


def _find_conditions(
    candidate_filter: CandidateFilter, dependency: Dependency
) -> Iterator[MeasuredDependency]:
    """Yield `dependency` with a condition, for each left-hand column that has one."""
    overall = candidate_filter.measure_dependency(dependency)
    if overall.strength < MIN_CONDITION_FRACTION / 2:
        return
    groups = candidate_filter.encode_groups(dependency)
    rows = np.flatnonzero((groups >= 0) & (candidate_filter.encode_columns((dependency.rhs,)) >= 0))
    rows = rows[np.bincount(groups[rows])[groups[rows]] > 1]
    first_rows = rows[np.unique(groups[rows], return_index=True)[1]]
    for column in dependency.lhs:
        codes = candidate_filter.encode_columns((column,))
        row_counts = np.bincount(codes[rows])
        is_condition_code = (
            (np.bincount(codes[rows], overall.is_explained[rows]) >= MIN_EXPLAINED_FRACTION * row_counts)
            & (row_counts >= MIN_VALUE_ROWS)
            & (np.bincount(codes[first_rows]) >= MIN_VALUE_GROUPS)
        )
        meets_condition = np.isin(codes, np.flatnonzero(is_condition_code))
        if meets_condition.mean() < MIN_CONDITION_FRACTION:
            continue
        measured = candidate_filter.measure_rows(dependency, meets_condition)
        subsets = (
            Dependency(tuple(other for other in dependency.lhs if other != masked), dependency.rhs)
            for masked in dependency.lhs
            if masked != column
        )
        if (
            measured.strength >= MIN_CONDITIONAL_STRENGTH
            and candidate_filter.measure_rows(dependency, ~meets_condition).strength <= MAX_OUTSIDE_STRENGTH
            and all(
                candidate_filter.measure_rows(subset, meets_condition).strength < MIN_STRONG_STRENGTH
                for subset in subsets
            )
        ):
            condition = LhsCondition(column, candidate_filter.list_values(column, meets_condition))
            yield MeasuredDependency(dependency, measured.strength, measured.is_explained, condition)
