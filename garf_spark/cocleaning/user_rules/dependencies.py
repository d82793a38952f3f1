"""Overrides the scoring of violations for the dependencies that the user trusts or checks."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array, to_numpy
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.user_rules import UserRules
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE

# A violator confidence that exceeds the confidence of every rule.
DECISIVE_CONFIDENCE = 1e30


def find_local_indices(evidence: Evidence, dependencies: Collection[Dependency]) -> list[int]:
    """Return the index in `evidence.dependencies` of each of `dependencies` that occurs there."""
    return [index for index, dependency in enumerate(evidence.dependencies) if dependency in dependencies]


def is_clear_majority(
    evidence: Evidence,
    value_counts: Array,
    tuple_indices: Array,
    local_index: Array | int,
    is_placeholder: Array,
) -> Array:
    """Whether a value's squared count exceeds the others' sum: true for a majority, and false for a tie.

    Args:
        evidence: The group statistics.
        value_counts: For each of `tuple_indices`, the number of rows with the value in the tuple's group.
        tuple_indices: The tuples whose groups are tested.
        local_index: The index of the dependency in `evidence`.
        is_placeholder: Whether each tuple's own value is a placeholder, which supports no value.
    """
    entries = tuple_indices, local_index
    squared_count_sum = (
        evidence.squared_count_sum[entries]
        + evidence.singleton_count[entries]
        - is_placeholder * evidence.observed_count[entries] ** 2
    )
    result: Array = 2 * value_counts**2 > squared_count_sum
    return result


class UserDependencyEffects:
    """How trusted and checked dependencies override each violation.

    Attributes:
        is_forced: Whether the violated dependency is trusted, and its group has a clear majority value.
        is_suppressed: Whether the dependency must not propose a repair.
        is_exception: Whether the tuple is a valid exception to a checked dependency, which refines its rule.
    """

    def __init__(self, user_rules: UserRules, evidence: Evidence, violations: Violations) -> None:
        self._violations = violations
        self._trusted_indices = find_local_indices(evidence, user_rules.trusted_dependencies)
        self.is_forced = np.zeros(len(violations), bool)
        self.is_suppressed = np.zeros(len(violations), bool)
        self.is_exception = np.zeros(len(violations), bool)

        for local_index in self._trusted_indices:
            violation_indices = np.flatnonzero(violations.local_dependency_index == local_index)
            tuple_indices = violations.tuple_index[violation_indices]
            rhs = evidence.dependencies[local_index].rhs
            is_placeholder = (evidence.is_missing[rhs] & ~evidence.is_blank[rhs])[tuple_indices]
            alternative_counts = evidence.top_alternative_count[tuple_indices, local_index]
            has_majority = is_clear_majority(
                evidence, alternative_counts, tuple_indices, local_index, is_placeholder
            )
            self.is_forced[violation_indices] = (
                has_majority & ~violations.is_invalid_replacement[violation_indices]
            )
            self.is_suppressed[violation_indices] = ~has_majority
        for parent, child in user_rules.refinements:
            if parent in evidence.dependencies and parent not in user_rules.trusted_dependencies:
                self._apply_refinement(
                    evidence, evidence.dependencies.index(parent), evidence.dependencies.index(child)
                )

    def _apply_refinement(self, evidence: Evidence, parent_index: int, child_index: int) -> None:
        """Suppress the violations of the parent dependency on which its refinement, the child, disagrees."""
        violations = self._violations
        violation_indices = np.flatnonzero(violations.local_dependency_index == parent_index)
        tuple_indices = violations.tuple_index[violation_indices]
        child_entries = tuple_indices, child_index
        child_lhs = evidence.dependencies[child_index].lhs
        has_child_lhs = ~np.any([evidence.is_missing[column][tuple_indices] for column in child_lhs], axis=0)
        child_values = evidence.alternative_values.take(evidence.alternative_index[child_entries])
        violates_child = (evidence.top_alternative_count[child_entries] > 0) & to_numpy(
            pc.is_valid(child_values)
        )
        parent_values = violations.new_value.take(violation_indices)
        child_agrees = violates_child & to_numpy(pc.fill_null(pc.equal(child_values, parent_values), False))
        is_plausible = violations.kind[violation_indices] >= FIRST_PLAUSIBLE_TYPE
        self.is_exception[violation_indices] = has_child_lhs & ~violates_child & is_plausible
        self.is_suppressed[violation_indices] = self.is_exception[violation_indices] | (
            violates_child & ~child_agrees
        )

    def override_violator_confidence(self, violator_confidence: Array) -> Array:
        """Update `violator_confidence`, a [tuple, dependency] matrix, in place and return it.

        An exception is always more confident than its rule, and no tuple is more confident than a trusted
        dependency.
        """
        violations = self._violations
        exceptions = (
            violations.tuple_index[self.is_exception],
            violations.local_dependency_index[self.is_exception],
        )
        violator_confidence[exceptions] = DECISIVE_CONFIDENCE
        violator_confidence[:, self._trusted_indices] = 0
        return violator_confidence
