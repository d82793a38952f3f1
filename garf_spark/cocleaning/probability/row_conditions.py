"""Evaluates the conditions, source rules and added-column rules of a model for each violation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.cross_rules import CrossRuleEvidence
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.added_columns import AddedColumnRule
from garf_spark.value_rules.conditions import BLANKS_EFFECT, ERRORS_EFFECT, EXCEPTIONS_EFFECT, ConditionRule
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.sources import SourceRule
from garf_spark.value_rules.text import is_equal


@dataclass(frozen=True)
class ConditionEvidence:
    """One entry for each violation."""

    # Under the conditions that the row meets: how many times as frequent such a cell is,
    condition_lift: Array
    # and the fraction of exceptions.
    condition_exception_rate: Array
    # For a plausible value in the rows of a source rule, the odds that it is correct; otherwise 0.
    source_odds: Array
    # The index among the value rules of the source rule that lists this violation, or -1.
    source_rule_index: Array
    # The cell is a blank in a column that was added later;
    is_added_column: Array
    # and the left-hand side is a key of that column, which the rest of the row does not contradict.
    is_identified: Array


def collect_condition_evidence(
    evidence: Evidence,
    violations: Violations,
    cross_rules: CrossRuleEvidence,
    plan: DependencyPlan,
    value_rules: ValueRuleSet,
) -> ConditionEvidence:
    """Evaluate the rules that hold for a part of the table.

    Args:
        evidence: The group counts of a batch of distinct tuples.
        violations: The violations in `evidence`.
        cross_rules: The evidence from each violating tuple's other rules.
        plan: The dependencies and the user's rules.
        value_rules: Has the rules to evaluate.
    """
    count = len(violations)
    result = ConditionEvidence(
        condition_lift=np.ones(count),
        condition_exception_rate=np.zeros(count),
        source_odds=np.zeros(count),
        source_rule_index=np.full(count, -1),
        is_added_column=np.zeros(count, bool),
        is_identified=np.zeros(count, bool),
    )
    for rule_index, rule in enumerate(value_rules.rules):
        if isinstance(rule, SourceRule):
            _evaluate_source(result, rule, rule_index, evidence, violations, plan)
        elif isinstance(rule, AddedColumnRule):
            is_in_column = (violations.column_index == rule.column) & (violations.kind == DeviationType.BLANK)
            keys = () if _is_rejected(rule, plan) else rule.keys
            is_key = np.array([dependency.lhs in keys for dependency in evidence.dependencies])
            result.is_added_column[is_in_column] = True
            result.is_identified[is_in_column & is_key[violations.local_dependency_index]] = True
        elif isinstance(rule, ConditionRule) and not _is_rejected(rule, plan):
            _evaluate_condition(result, rule, evidence, violations)
    # An older row may describe another entity with this key and no newer row.
    is_contradicted = (cross_rules.lhs_conflict_probability < priors.MAX_SURPRISING_PROBABILITY) & (
        cross_rules.lhs_match_probability >= priors.MAX_SURPRISING_PROBABILITY
    )
    result.is_identified[is_contradicted] = False
    # If the source is wrong, its exception rate is no evidence against the new value.
    result.condition_exception_rate[result.source_rule_index >= 0] = 0
    return result


def _is_rejected(rule: ConditionRule | AddedColumnRule, plan: DependencyPlan) -> bool:
    selectors = plan.user_rules.rejected_value_rules
    text = rule.describe_rule([column.name for column in plan.columns]) if selectors else ""
    return any(selector.selects_rule(rule.name, rule.column, text) for selector in selectors)


def _evaluate_condition(
    result: ConditionEvidence, rule: ConditionRule, evidence: Evidence, violations: Violations
) -> None:
    values = evidence.tenant_values | evidence.values
    if rule.effect == ERRORS_EFFECT or rule.condition_column not in values:
        return
    indices = np.flatnonzero(violations.column_index == rule.column)
    rates = rule.look_up_rates(values[rule.condition_column].take(violations.tuple_index[indices]))
    kind = violations.kind[indices]
    is_explained = (
        kind == DeviationType.BLANK if rule.effect == BLANKS_EFFECT else kind >= DeviationType.MALFORMED
    )
    result.condition_lift[indices] = np.maximum(
        result.condition_lift[indices], is_explained * rates / rule.base_rate
    )
    if rule.effect == EXCEPTIONS_EFFECT:
        result.condition_exception_rate[indices] = np.maximum(result.condition_exception_rate[indices], rates)


def _evaluate_source(
    result: ConditionEvidence,
    rule: SourceRule,
    rule_index: int,
    evidence: Evidence,
    violations: Violations,
    plan: DependencyPlan,
) -> None:
    if rule.source_column not in evidence.values:
        return
    indices = np.flatnonzero(
        (violations.column_index == rule.column) & (violations.kind >= FIRST_PLAUSIBLE_TYPE)
    )
    sources = evidence.values[rule.source_column].take(violations.tuple_index[indices])
    indices = indices[is_equal(sources, rule.source_value)]
    result.source_odds[indices] = (
        priors.SYSTEMATIC_SOURCE_ODDS if rule.is_systematic else priors.IRREGULAR_SOURCE_ODDS
    )
    # User rules match the candidates of a trusted or rejected dependency by its index.
    if rule.dependency not in (*plan.user_rules.trusted_dependencies, *plan.user_rules.rejected_dependencies):
        is_rule_dependency = np.array([dependency == rule.dependency for dependency in evidence.dependencies])
        result.source_rule_index[indices[is_rule_dependency[violations.local_dependency_index[indices]]]] = (
            rule_index
        )
