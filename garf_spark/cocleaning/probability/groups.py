"""Statistics of each tuple's LHS groups, with the tuple itself left out of the counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import DeviationType


@dataclass(frozen=True)
class LeaveOneOutStatistics:
    """Matrices of [tuple, dependency]."""

    size: Array
    # The tuple has its group's most frequent value, which at least one other row has too.
    is_match: Array
    # The other rows that have the rule's value.
    support: Array
    # The non-blank rows with neither the rule's value nor the tuple's, and the sum of their squared counts.
    remainder_count: Array
    remainder_squares: Array
    # At least two other rows support the rule; and, for `is_consistent`, few rows are in the remainder.
    is_tested: Array
    is_consistent: Array
    # The tuple violates the rule with a value that is neither blank nor a misspelling of the rule's.
    is_conflict: Array


def compute_leave_one_out_statistics(evidence: Evidence, violations: Violations) -> LeaveOneOutStatistics:
    """Return the statistics for every tuple and dependency in `evidence`, given its `violations`."""
    is_match = (
        evidence.observed_count > np.maximum(evidence.top_alternative_count, 1)
    ) & ~evidence.stack_by_rhs(evidence.is_missing)
    rule_count = np.where(is_match, evidence.observed_count, evidence.top_alternative_count)
    observed_count = np.where(is_match | evidence.stack_by_rhs(evidence.is_blank), 0, evidence.observed_count)
    support = rule_count - is_match
    remainder_count = np.maximum(evidence.non_blank_count - rule_count - observed_count, 0)
    is_tested = support > 1
    is_conflict = np.zeros_like(is_match)
    is_conflict[violations.tuple_index, violations.local_dependency_index] = (
        violations.kind >= DeviationType.NEARBY_CODE
    )
    return LeaveOneOutStatistics(
        size=np.maximum(evidence.non_blank_count + evidence.blank_count, 1),
        is_match=is_match,
        support=support,
        remainder_count=remainder_count,
        remainder_squares=np.maximum(
            evidence.squared_count_sum + evidence.singleton_count - rule_count**2 - observed_count**2, 0
        ),
        is_tested=is_tested,
        is_consistent=is_tested & (remainder_count <= priors.MAX_CONSISTENT_REMAINDER * support),
        is_conflict=is_conflict,
    )
