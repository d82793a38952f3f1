"""Estimates the error model from a bounded sample of the evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.cross_rules import collect_cross_rule_evidence
from garf_spark.cocleaning.probability.error_model import ColumnCounts, DependencyCounts, ErrorModel
from garf_spark.cocleaning.probability.groups import LeaveOneOutStatistics, compute_leave_one_out_statistics
from garf_spark.cocleaning.probability.relations import find_related_dependencies
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array, factorize_values, find_first_per_group
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType
from garf_spark.value_rules.text import get_lengths


@dataclass(frozen=True)
class EvidenceSample:
    """The sampled tuples of one column group."""

    evidence: Evidence
    violations: Violations
    # The rows of the sample that each tuple represents.
    weight: Array


def estimate_error_model(
    samples: Sequence[EvidenceSample], plan: DependencyPlan, table_row_count: int
) -> ErrorModel:
    """Count the errors and exceptions in `samples`, drawn from `table_row_count` rows under `plan`."""
    error_model = ErrorModel.create_empty(len(plan.columns), len(plan.dependencies))
    statistics = []
    for sample in samples:
        groups = compute_leave_one_out_statistics(sample.evidence, sample.violations)
        is_eligible = _find_eligible_violations(sample, groups)
        is_isolated = is_eligible & _is_rare_in_group(sample, groups)
        _count_dependencies(error_model.dependencies, sample, groups, is_isolated, is_eligible & ~is_isolated)
        statistics.append((groups, is_isolated))
    # Which determinants are equivalent follows from the violation rates of all dependencies.
    for sample, (groups, is_isolated) in zip(samples, statistics, strict=True):
        evidence = sample.evidence
        cross_rules = collect_cross_rule_evidence(
            evidence, sample.violations, groups, plan, error_model, plan.estimate_tenant_rows(table_row_count)
        )
        is_proven = (
            is_isolated & cross_rules.has_two_determinants & (cross_rules.confirmation_probability == 1)
        )
        for column in {dependency.rhs for dependency in evidence.dependencies}:
            if plan.owner_group_by_column[column] == evidence.column_group:
                _count_column(error_model.columns, column, sample, groups, is_isolated, is_proven)
    return error_model


def _find_eligible_violations(sample: EvidenceSample, groups: LeaveOneOutStatistics) -> Array:
    """Whether each violation is in a consistent group to which its row belongs, by the row's other rules."""
    violations = sample.violations
    is_eligible: Array = violations.gather_entries(groups.is_consistent)
    agreement = (groups.is_match.astype(np.int8) - groups.is_conflict) * groups.is_consistent
    for local_index in np.unique(violations.local_dependency_index):
        indices = np.flatnonzero(
            (violations.local_dependency_index == local_index)
            & (violations.kind >= DeviationType.NEARBY_CODE)
        )
        siblings = find_related_dependencies(sample.evidence.dependencies, local_index).siblings
        is_eligible[indices] &= agreement[violations.tuple_index[indices, None], siblings].sum(axis=1) >= 0
    return is_eligible


def _is_rare_in_group(sample: EvidenceSample, groups: LeaveOneOutStatistics) -> Array:
    violations = sample.violations
    observed_count = violations.gather_entries(sample.evidence.observed_count)
    max_count = np.maximum(priors.MAX_ISOLATED_FRACTION * violations.gather_entries(groups.size), 1)
    # Blanks repeat by chance, since there is only one way to be blank.
    is_minority = observed_count <= violations.gather_entries(groups.support)
    result: Array = (observed_count <= max_count) | ((violations.kind == DeviationType.BLANK) & is_minority)
    return result


def _count_dependencies(
    counts: DependencyCounts,
    sample: EvidenceSample,
    groups: LeaveOneOutStatistics,
    is_isolated: Array,
    is_repeated: Array,
) -> None:
    violations = sample.violations
    indices = sample.evidence.dependency_indices
    cells = np.array(indices)[violations.local_dependency_index], violations.kind
    weight = sample.weight[violations.tuple_index]
    counts.tested_rows[indices] = sample.weight @ groups.is_tested
    counts.consistent_rows[indices] = sample.weight @ groups.is_consistent
    counts.exposure[indices] = sample.weight @ (
        groups.is_consistent * groups.size ** (priors.EXCEPTION_GROWTH - 1)
    )
    np.add.at(counts.violations_by_kind, cells, weight * violations.gather_entries(groups.is_tested))
    is_deviating = (violations.kind == DeviationType.BLANK) | (violations.kind >= FIRST_PLAUSIBLE_TYPE)
    np.add.at(
        counts.deviating_rows,
        cells[0],
        weight * is_deviating * violations.gather_entries(groups.is_consistent),
    )
    np.add.at(counts.isolated_by_kind, cells, weight * is_isolated)
    # Each value with k rows counts once, and (2 / k) ** 2 times as much as a pair.
    observed_count = violations.gather_entries(sample.evidence.observed_count)
    np.add.at(counts.repeated_by_kind, cells, weight * is_repeated * 4 / observed_count**3)
    counts.clustered_blanks[indices] = counts.tested_rows[indices] * _measure_blank_clustering(sample, groups)


def _measure_blank_clustering(sample: EvidenceSample, groups: LeaveOneOutStatistics) -> Array:
    """Return, for each dependency, the intraclass correlation of being blank."""
    evidence = sample.evidence
    is_grouped = (evidence.observed_count > 0) & (groups.size > 1)
    is_blank = is_grouped & evidence.stack_by_rhs(evidence.is_missing)
    blank_count = sample.weight @ is_blank
    blank_rate = blank_count / (sample.weight @ is_grouped + 1)
    blank_neighbours = sample.weight @ (
        is_blank * (evidence.observed_count - 1) / np.maximum(groups.size - 1, 1)
    )
    neighbour_rate = blank_neighbours / (blank_count + priors.PSEUDO_BLANKS)
    result: Array = np.maximum(neighbour_rate - blank_rate, 0) / (1 - blank_rate)
    return result


def _count_column(
    counts: ColumnCounts,
    column: int,
    sample: EvidenceSample,
    groups: LeaveOneOutStatistics,
    is_isolated: Array,
    is_proven: Array,
) -> None:
    evidence = sample.evidence
    violations = sample.violations
    local_indices = [
        local_index
        for local_index, dependency in enumerate(evidence.dependencies)
        if dependency.rhs == column
    ]
    tested_rows = sample.weight @ groups.is_consistent[:, local_indices].any(axis=1)
    counts.tested_rows[column] = tested_rows
    counts.blank_cells[column] = tested_rows * np.average(evidence.is_missing[column], weights=sample.weight)

    is_in_column = violations.column_index == column
    is_malformed = (violations.kind >= DeviationType.TYPO) & (violations.kind <= DeviationType.MALFORMED)
    malformed_rows = np.unique(
        violations.tuple_index[is_in_column & is_malformed & violations.gather_entries(groups.is_tested)]
    )
    grouped_rows = sample.weight @ groups.is_tested[:, local_indices].any(axis=1)
    counts.malformed_cells[column] = tested_rows * sample.weight[malformed_rows].sum() / (grouped_rows + 1)

    proven_rows = np.unique(
        violations.tuple_index[is_in_column & is_proven & (violations.kind == DeviationType.OTHER_VALUE)]
    )
    counts.proven_errors[column] = sample.weight[proven_rows].sum()

    # Each cell counts once, with the deviation type from its best supported rule.
    indices = np.flatnonzero(is_in_column & is_isolated)
    support = violations.gather_entries(groups.support)[indices]
    best_indices = find_first_per_group(violations.tuple_index[indices], -support)
    indices = indices[best_indices]
    group_cells = violations.tuple_index[indices, None], local_indices
    # A larger group whose alternative covers all rows of the violated rule does not contradict it.
    is_confirmed = groups.is_match[group_cells] & (
        evidence.top_alternative_count[group_cells] < support[best_indices, None]
    )
    indices = indices[~is_confirmed.any(axis=1)]
    kind = violations.kind[indices]
    weight = sample.weight[violations.tuple_index[indices]]
    np.add.at(counts.isolated_by_kind[column], kind, weight)
    counts.digit_typos[column] = weight @ (
        (kind == DeviationType.TYPO) & violations.has_other_digits[indices]
    )
    observed = evidence.values[column].take(violations.tuple_index[indices])
    is_substitution = violations.has_other_digits[indices] & (
        get_lengths(observed) == get_lengths(violations.new_value.take(indices))
    )
    counts.digit_substitutions[column] = weight @ ((kind == DeviationType.CODE_TYPO) & is_substitution)
    code_typos = evidence.values[column].take(
        violations.tuple_index[indices[kind == DeviationType.CODE_TYPO]]
    )
    counts.distinct_code_typos[column] = len(factorize_values(code_typos)[0])
