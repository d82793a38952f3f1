"""Finds the violations in a batch of tuples, and computes the odds of each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.probability.features import ViolationFeatures, extract_features
from garf_spark.cocleaning.probability.groups import LeaveOneOutStatistics, compute_leave_one_out_statistics
from garf_spark.cocleaning.probability.hypotheses import ViolationOdds, compute_odds
from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.cocleaning.probability.violations import Violations, find_violations
from garf_spark.core.arrays import Array, to_string_array
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType
from garf_spark.value_rules.rule_set import ValueRuleSet

# The audit table's `kind`.
_AUDIT_KINDS = {
    DeviationType.BLANK: "blank",
    DeviationType.VARIANT: "variant",
    DeviationType.TYPO: "typo",
    DeviationType.INVALID: "format",
    DeviationType.MALFORMED: "format",
    DeviationType.CODE_TYPO: "typo",
    DeviationType.NEARBY_CODE: "typo",
    DeviationType.OTHER_VALUE: "swap",
    DeviationType.NEW_VALUE: "unknown",
    DeviationType.LOOKALIKE: "swap",
    DeviationType.QUANTITY: "swap",
}


@dataclass(frozen=True)
class ScoredViolations:
    violations: Violations
    groups: LeaveOneOutStatistics
    features: ViolationFeatures
    odds: ViolationOdds

    def to_candidates(self) -> RepairCandidates:
        """Return one repair candidate for each violation, from its dependency or from a source rule."""
        violations = self.violations
        source_rule_index = self.features.source_rule_index
        is_from_source = source_rule_index >= 0
        return RepairCandidates(
            tuple_index=violations.tuple_index,
            column_index=violations.column_index,
            new_value=violations.new_value,
            correct_odds=self.odds.correct,
            wrong_replacement_odds=self.odds.wrong_replacement,
            support=self.features.alternative_count,
            kind=to_string_array([_AUDIT_KINDS[kind] for kind in DeviationType]).take(violations.kind),
            is_plausible=violations.kind >= FIRST_PLAUSIBLE_TYPE,
            local_dependency_index=np.where(is_from_source, -1, violations.local_dependency_index),
            source_index=np.where(is_from_source, source_rule_index, violations.local_dependency_index),
        )


def score_violations(
    evidence: Evidence,
    plan: DependencyPlan,
    value_rules: ValueRuleSet,
    error_model: ErrorModel,
    table_row_count: int,
    donor_counts: Array | None = None,
) -> ScoredViolations:
    """Find the violations in `evidence` and compute their odds.

    Args:
        evidence: The group counts of a batch of distinct tuples.
        plan: The dependencies.
        value_rules: The vocabularies, value rules and conditions.
        error_model: The table's counts of errors and exceptions.
        table_row_count: The table's row count.
        donor_counts: [tuple, local column]: the rows from which an earlier round copied each cell, or 0.
    """
    tenant_row_count = plan.estimate_tenant_rows(table_row_count)
    violations = find_violations(evidence, plan, value_rules, tenant_row_count)
    groups = compute_leave_one_out_statistics(evidence, violations)
    features = extract_features(
        evidence, violations, groups, plan, value_rules, error_model, tenant_row_count, donor_counts
    )
    return ScoredViolations(violations, groups, features, compute_odds(features))
