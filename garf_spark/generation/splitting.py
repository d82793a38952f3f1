"""Refines the dependencies of `check` entries, by finding the column that separates their exceptions.

Co-cleaning refines a rule only after a violating tuple has the higher confidence, which never happens for
three exceptions among forty rows. A checked dependency is expected to have exceptions, so the sample is
searched for them before counting.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from garf_spark.core.arrays import Array, find_first_per_group
from garf_spark.generation.screening import CandidateFilter
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency
from garf_spark.rules.strength import MIN_STRONG_STRENGTH

# A column that does not predict the right-hand side must separate more violations than expected by chance,
# by this many standard deviations.
MIN_Z_SCORE = 2.5


def find_refinements(
    candidate_filter: CandidateFilter,
    dependencies: Sequence[Dependency],
    candidate_columns: Sequence[int],
    is_large_table: bool,
) -> Iterator[tuple[Dependency, Dependency]]:
    """Yield each dependency that can be refined, with its refinement, which has one more left-hand column.

    Args:
        candidate_filter: Holds the sample.
        dependencies: The checked dependencies.
        candidate_columns: The columns that may extend a left-hand side.
        is_large_table: Whether the sample may miss the table's exceptions.
    """
    for dependency in dependencies:
        if len(dependency.lhs) >= MAX_LHS_COLUMNS:
            continue
        other_columns = [
            column for column in candidate_columns if column not in (*dependency.lhs, dependency.rhs)
        ]
        column = _select_separating_column(candidate_filter, dependency, other_columns, is_large_table)
        if column is not None:
            yield dependency, Dependency(tuple(sorted((*dependency.lhs, column))), dependency.rhs)


def _select_separating_column(
    candidate_filter: CandidateFilter, dependency: Dependency, columns: Sequence[int], is_large_table: bool
) -> int | None:
    """Return the one of `columns` that best separates the violations of `dependency` from its matches."""
    group_codes = candidate_filter.encode_columns(dependency.lhs)
    value_codes = candidate_filter.encode_columns((dependency.rhs,))
    row_indices = np.flatnonzero((group_codes >= 0) & (value_codes >= 0))
    if not len(row_indices):
        return None
    group_codes = group_codes[row_indices]
    value_codes = value_codes[row_indices]
    is_match = value_codes == _find_group_modes(group_codes, value_codes)
    rankings = []
    for column in columns:
        subgroup_codes = candidate_filter.encode_columns((*dependency.lhs, column))[row_indices]
        has_subgroup = subgroup_codes >= 0
        subgroup_codes = np.where(has_subgroup, subgroup_codes, subgroup_codes.max() + 1)
        # For each row, the number of other rows in its subgroup that match the rule.
        other_match_counts = np.bincount(subgroup_codes, is_match)[subgroup_codes] - is_match
        value_counts = _count_group_values(subgroup_codes, value_codes)
        is_separated = has_subgroup & (other_match_counts < value_counts * ~is_match + is_match)
        # The null hypothesis: the rate at which this column separates even the matching rows of a group.
        group_match_counts = np.maximum(np.bincount(group_codes, is_match), 1)
        chance_rates = (np.bincount(group_codes, is_separated & is_match) / group_match_counts)[group_codes]
        observed_count = (is_separated & ~is_match).sum()
        expected_count = chance_rates[~is_match].sum()
        strength = candidate_filter.measure_dependency(Dependency((column,), dependency.rhs)).strength
        predicts_rhs = strength >= MIN_STRONG_STRENGTH
        # A sample may miss the exceptions of a large table.
        is_informative = predicts_rhs and (is_large_table or observed_count > 0)
        excess_count = observed_count - expected_count
        if is_informative or excess_count >= MIN_Z_SCORE * np.sqrt(expected_count + 0.1):
            # Among equally good columns, the one with the fewest subgroups leaves the largest groups.
            rankings.append((-round(excess_count), not predicts_rhs, subgroup_codes.max(), column))
    return min(rankings)[-1] if rankings else None


def _count_group_values(group_codes: Array, value_codes: Array) -> Array:
    """Return, for each row, the number of rows with its group and its value."""
    pair_codes = group_codes * (value_codes.max() + 1) + value_codes
    _, pair_indices, pair_counts = np.unique(pair_codes, return_inverse=True, return_counts=True)
    result: Array = pair_counts[pair_indices]
    return result


def _find_group_modes(group_codes: Array, value_codes: Array) -> Array:
    """Return, for each row, the most frequent value of its group."""
    mode_rows = find_first_per_group(group_codes, -_count_group_values(group_codes, value_codes), value_codes)
    result: Array = value_codes[mode_rows][np.searchsorted(group_codes[mode_rows], group_codes)]
    return result
