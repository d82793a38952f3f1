"""The evidence from a tuple's other rules about each of its violations.

Columns may be redundant, so of several rules with the same outcome only the strongest counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.probability.groups import LeaveOneOutStatistics
from garf_spark.cocleaning.probability.relations import RelatedDependencies, find_related_dependencies
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array, factorize_values
from garf_spark.rules.column_groups import compute_closure
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType


class SecondDeterminant(IntEnum):
    """How the left-hand side of another violated rule with the same value relates to this rule's."""

    # There is none, or each determines the other: a household's id and its street.
    NONE = 0
    # One determines the other: a customer and a zip code.
    NESTED = 1
    # Neither does: a zip code and an area code.
    INDEPENDENT = 2


@dataclass(frozen=True)
class CrossRuleEvidence:
    """One entry for each violation. A probability is 1 where no rule gives such evidence."""

    # An upper bound on the fraction of rows that do not belong to the group that their left-hand side names.
    max_foreign_rate: Array
    # P(the other rules confirm the left-hand side | the row does not belong to the group).
    lhs_match_probability: Array
    # P(the other rules contradict the left-hand side | the row belongs to the group).
    lhs_conflict_probability: Array
    # P(another rule confirms the observed value | the cell is wrong).
    confirmation_probability: Array
    # P(the row violates the rules of the observed value | the cell is correct).
    consequence_conflict_probability: Array
    # The same for those of its rules that share no column with the left-hand side.
    separate_conflict_probability: Array
    second_determinant: Array
    # The row differs from the group in further cells that errors do not explain, as a second address does.
    has_joint_deviation: Array

    @property
    def has_two_determinants(self) -> Array:
        """Nested determinants count as two only if the row also violates the rules of its own value."""
        is_nested = self.second_determinant == SecondDeterminant.NESTED
        is_independent = self.second_determinant == SecondDeterminant.INDEPENDENT
        result: Array = is_independent | (
            is_nested & (self.consequence_conflict_probability < priors.MAX_SURPRISING_PROBABILITY)
        )
        return result


def collect_cross_rule_evidence(
    evidence: Evidence,
    violations: Violations,
    groups: LeaveOneOutStatistics,
    plan: DependencyPlan,
    error_model: ErrorModel,
    table_row_count: int,
    swap_rates: Array | float = 0.0,
) -> CrossRuleEvidence:
    """Return the evidence from each violating tuple's other rules.

    Args:
        evidence: The group counts of a batch of distinct tuples.
        violations: The violations in `evidence`.
        groups: Its leave-one-out statistics.
        plan: The columns and dependencies.
        error_model: The table's counts of errors and exceptions.
        table_row_count: The row count of one tenant.
        swap_rates: For each dependency of `evidence`, the part of its violation rate that is due to errors.
    """
    violation_count = len(violations)
    result = CrossRuleEvidence(
        max_foreign_rate=np.zeros(violation_count),
        lhs_match_probability=np.ones(violation_count),
        lhs_conflict_probability=np.ones(violation_count),
        confirmation_probability=np.ones(violation_count),
        consequence_conflict_probability=np.ones(violation_count),
        separate_conflict_probability=np.ones(violation_count),
        second_determinant=np.full(violation_count, SecondDeterminant.NONE),
        has_joint_deviation=np.zeros(violation_count, bool),
    )
    inexact_rates = error_model.violation_rates[evidence.dependency_indices] - swap_rates
    is_nearly_exact = inexact_rates <= priors.MAX_EXACT_VIOLATION_RATE
    outcomes = _RuleOutcomes(evidence, violations, groups, error_model, table_row_count, is_nearly_exact)
    is_reliable = error_model.violation_rates <= priors.MAX_DETERMINING_VIOLATION_RATE
    reliable_dependencies = [
        dependency
        for dependency, is_selected in zip(plan.dependencies, is_reliable, strict=True)
        if is_selected and dependency.lhs
    ]
    closures = {
        dependency.lhs: compute_closure(set(dependency.lhs), reliable_dependencies)
        for dependency in evidence.dependencies
        if dependency.rhs not in dependency.lhs
    }
    for local_index in np.unique(violations.local_dependency_index).tolist():
        indices = np.flatnonzero(violations.local_dependency_index == local_index)
        related = find_related_dependencies(evidence.dependencies, local_index)
        outcomes.compute_lhs_evidence(result, indices, local_index, related)
        outcomes.compute_rhs_evidence(result, indices, local_index, related)
        lhs = evidence.dependencies[local_index].lhs
        for other_index in related.alternatives if lhs else ():
            other_lhs = evidence.dependencies[other_index].lhs
            direction_count = closures[lhs].issuperset(other_lhs) + closures[other_lhs].issuperset(lhs)
            if direction_count < 2 and set(lhs).isdisjoint(other_lhs):
                outcomes.mark_second_determinant(
                    result, indices, other_index, SecondDeterminant(2 - direction_count)
                )
    return result


class _RuleOutcomes:
    """The likelihood of each rule's outcome, as matrices of [violating tuple, dependency]."""

    def __init__(
        self,
        evidence: Evidence,
        violations: Violations,
        groups: LeaveOneOutStatistics,
        error_model: ErrorModel,
        table_row_count: int,
        is_nearly_exact: Array,
    ) -> None:
        rows, self._matrix_rows = np.unique(violations.tuple_index, return_inverse=True)
        counts = error_model.dependencies.take(evidence.dependency_indices)
        tested_rows = counts.tested_rows + 1
        plausible_count = counts.violations_by_kind[:, FIRST_PLAUSIBLE_TYPE:].sum(axis=1)
        # The row itself is among the counted violations.
        conflict_rates = (np.maximum(plausible_count - 1, 0) + priors.PSEUDO_CONFLICTS) / tested_rows
        self._max_foreign_rates = (counts.deviating_rows + priors.PSEUDO_CONFLICTS) / (
            counts.consistent_rows + 1
        )

        self._violations = violations
        self._alternative_count = evidence.top_alternative_count[rows]
        self._is_match = groups.is_match[rows]
        self._is_conflict = groups.is_conflict[rows]
        observed_count = np.where(self._is_match, 1, evidence.observed_count[rows])
        other_count = groups.remainder_count[rows] + observed_count - 1
        support = groups.support[rows]
        # The dependency's rate, updated with the other rows of this group.
        prior_rows = priors.GROUP_PRIOR_ROWS
        conflict = np.minimum(
            (prior_rows * conflict_rates + other_count * np.minimum(conflict_rates * prior_rows, 1))
            / (prior_rows + support + other_count),
            1,
        )
        # In a group of two, either row may be the one that deviates.
        self._conflict = np.minimum(conflict * (1 + (support == 1)), 1)
        # A value that the column never had is unlikely to be an error, so it counts as two deviations.
        self._deviation_weight = np.zeros(self._is_match.shape, np.int8)
        is_surprising = (
            self._conflict[self._matrix_rows, violations.local_dependency_index]
            < priors.MAX_SURPRISING_PROBABILITY
        )
        is_deviation = is_surprising & violations.gather_entries(groups.is_conflict & groups.is_tested)
        self._deviation_weight[self._matrix_rows, violations.local_dependency_index] = is_deviation * (
            1 + (violations.kind == DeviationType.NEW_VALUE)
        )
        frequency = np.stack(
            [evidence.value_frequency[dependency.rhs][rows] for dependency in evidence.dependencies], axis=1
        )
        self._chance_match = np.where(self._is_match, np.minimum(frequency / table_row_count, 1), 1)
        self._new_value = np.full(self._is_match.shape, -1)
        is_unanimous = (groups.support > 0) & (groups.remainder_count == 0)
        is_supported = violations.gather_entries(
            (groups.is_consistent | is_unanimous) & ~evidence.is_time_disjoint & is_nearly_exact
        )
        self._is_decisive = is_supported & violations.gather_entries(groups.is_consistent)
        # Any determinant predicts the value that most of a column has.
        self._is_decisive &= violations.new_value_fraction <= priors.MAX_INFORMATIVE_FRACTION
        new_values = factorize_values(violations.new_value)[1]
        self._new_value_by_violation = new_values
        self._new_value[self._matrix_rows, violations.local_dependency_index] = np.where(
            is_supported, new_values, -1
        )

    def _find_minimum(
        self, matrix: Array, is_relevant: Array, indices: Array, local_indices: Sequence[int]
    ) -> Array:
        cells = self._matrix_rows[indices, None], local_indices
        result: Array = np.where(is_relevant[cells], matrix[cells], 1).min(axis=1, initial=1)
        return result

    def compute_lhs_evidence(
        self, result: CrossRuleEvidence, indices: Array, local_index: int, related: RelatedDependencies
    ) -> None:
        """Set the left-hand fields of `result` at `indices`, from the least consistent left-hand column."""
        if not related.siblings_by_lhs_column:
            return
        result.max_foreign_rate[indices] = self._max_foreign_rates[[local_index, *related.siblings]].min()
        deviation_count = self._deviation_weight[self._matrix_rows[indices, None], related.siblings].sum(
            axis=1
        )
        result.has_joint_deviation[indices] = deviation_count > 1
        best_ratio = np.zeros(len(indices))
        for siblings, determinants in zip(
            related.siblings_by_lhs_column, related.determinants_by_lhs_column, strict=True
        ):
            match = np.minimum(
                self._find_minimum(self._chance_match, self._is_match, indices, siblings),
                self._find_minimum(self._conflict, self._is_match, indices, determinants),
            )
            conflict = self._find_minimum(self._conflict, self._is_conflict, indices, siblings + determinants)
            is_worse = match / conflict > best_ratio
            best_ratio = np.maximum(best_ratio, match / conflict)
            result.lhs_match_probability[indices[is_worse]] = match[is_worse]
            result.lhs_conflict_probability[indices[is_worse]] = conflict[is_worse]

    def compute_rhs_evidence(
        self, result: CrossRuleEvidence, indices: Array, local_index: int, related: RelatedDependencies
    ) -> None:
        """Set the fields of `result` at `indices` that come from the rules of the observed value."""
        conflict = self._find_minimum(self._conflict, self._is_conflict, indices, related.consequences)
        is_other_value = self._violations.kind[indices] >= DeviationType.NEARBY_CODE
        result.consequence_conflict_probability[indices] = np.where(is_other_value, conflict, 1)
        separate = self._find_minimum(
            self._conflict, self._is_conflict, indices, related.separate_consequences
        )
        result.separate_conflict_probability[indices] = np.where(is_other_value, separate, 1)
        # A value from another group fits its own rules only by chance.
        chance = self._find_minimum(self._chance_match, self._is_match, indices, related.consequences)
        chance = np.where(is_other_value & (conflict == 1), chance, 1)

        # A larger group whose alternative covers all rows of the violated rule does not contradict it.
        cells = self._matrix_rows[indices, None], related.alternatives
        support = np.maximum(self._alternative_count[self._matrix_rows[indices], local_index], 2)
        is_confirming = self._is_match[cells] & (self._alternative_count[cells] < support[:, None])
        confirmation = np.where(is_confirming, self._conflict[cells], 1).min(axis=1, initial=1)
        result.confirmation_probability[indices] = np.minimum(confirmation, chance)

    def mark_second_determinant(
        self, result: CrossRuleEvidence, indices: Array, other_index: int, relation: SecondDeterminant
    ) -> None:
        """Record `relation` in `result` for the `indices` on which dependency `other_index` agrees."""
        has_same_value = (
            self._new_value[self._matrix_rows[indices], other_index] == self._new_value_by_violation[indices]
        )
        indices = indices[has_same_value & self._is_decisive[indices]]
        result.second_determinant[indices] = np.maximum(result.second_determinant[indices], relation)
