"""Extracts the inputs of the hypotheses for each violation. No feature depends on a fitted prior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.cross_rules import SecondDeterminant, collect_cross_rule_evidence
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.probability.groups import LeaveOneOutStatistics
from garf_spark.cocleaning.probability.row_conditions import collect_condition_evidence
from garf_spark.cocleaning.probability.violations import Violations
from garf_spark.core.arrays import Array
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.added_columns import AddedColumnRule
from garf_spark.value_rules.conditions import BLANKS_EFFECT, ERRORS_EFFECT
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType
from garf_spark.value_rules.rule_set import ValueRuleSet


@dataclass(frozen=True)
class ViolationFeatures:
    """One entry for each violation. The symbols are those of docs/probability.md."""

    # The two values: see Violations.
    kind: Array
    has_other_digits: Array
    emission_probability: Array
    background_rate: Array
    observed_value_odds: Array
    is_similar: Array
    # A lookalike that a typo could have made. A changed ending needs a second determinant.
    is_possible_typo: Array
    is_adjacent_code: Array
    is_degraded: Array
    is_new_value_supported: Array

    # The group: n, k and m, and the rows with a third value.
    group_size: Array
    observed_count: Array
    alternative_count: Array
    remainder_count: Array
    remainder_squares: Array
    # All rows with the observed value precede, or follow, all with the alternative.
    is_time_disjoint: Array
    # The row is new to a saved model, whose group has no row with the observed value.
    is_unseen: Array

    # The column: T, and its isolated deviations of this kind and of the kinds that are evidence for it.
    column_rows: Array
    same_kind_count: Array
    letter_typo_count: Array
    digit_typo_count: Array
    digit_substitution_count: Array
    code_typo_count: Array
    proven_count: Array
    blank_count: Array
    malformed_rate: Array
    blank_rate: Array
    has_unexamined_blanks: Array
    noise_weight: Array

    # The dependency.
    lhs_size: Array
    lhs_noise_weight: Array
    # The fraction of rows that an error in the left-hand side has moved to another group.
    lhs_swap_rate: Array
    violation_rate: Array
    tested_rows: Array
    consistent_rows: Array
    exposure: Array
    isolated_count: Array
    repeated_count: Array
    repeated_plausible_count: Array
    blank_clustering: Array

    # The rest of the row: see ConditionEvidence.
    condition_lift: Array
    condition_exception_rate: Array
    source_odds: Array
    source_rule_index: Array
    is_added_column: Array
    is_identified: Array
    # The rows of the table that would, by chance, be blank in this cell and in the row's other blank cells.
    expected_joint_blanks: Array
    # The left-hand side was written from donors that are as many as this group's.
    is_circular: Array

    # The row's other rules: see CrossRuleEvidence.
    max_foreign_rate: Array
    lhs_match_probability: Array
    lhs_conflict_probability: Array
    confirmation_probability: Array
    consequence_conflict_probability: Array
    separate_conflict_probability: Array
    second_determinant: Array
    has_joint_deviation: Array
    has_two_determinants: Array


def extract_features(
    evidence: Evidence,
    violations: Violations,
    groups: LeaveOneOutStatistics,
    plan: DependencyPlan,
    value_rules: ValueRuleSet,
    error_model: ErrorModel,
    table_row_count: int,
    donor_counts: Array | None = None,
) -> ViolationFeatures:
    """Return the features of each violation.

    Args:
        evidence: The group counts of a batch of distinct tuples.
        violations: The violations in `evidence`.
        groups: Its leave-one-out statistics.
        plan: The columns and dependencies.
        value_rules: The vocabularies, value rules and conditions.
        error_model: The table's counts of errors and exceptions.
        table_row_count: The row count of one tenant.
        donor_counts: [tuple, local column]: the rows from which an earlier round copied each cell, or 0.
    """
    kind = violations.kind
    dependency_indices = np.array(evidence.dependency_indices)[violations.local_dependency_index]
    column = violations.column_index
    column_counts = error_model.columns
    dependency_counts = error_model.dependencies
    column_rows = column_counts.tested_rows + priors.PSEUDO_ROWS
    isolated = column_counts.isolated_by_kind
    swap_rates = _estimate_swap_rates(error_model, plan)
    lhs_swap_rates = np.array(
        [swap_rates[list(dependency.lhs)].sum() for dependency in evidence.dependencies]
    )
    rhs_swap_rates = swap_rates[[dependency.rhs for dependency in evidence.dependencies]]
    cross_rules = collect_cross_rule_evidence(
        evidence, violations, groups, plan, error_model, table_row_count, lhs_swap_rates + rhs_swap_rates
    )
    explained_columns = value_rules.list_explained_columns(BLANKS_EFFECT) + [
        rule.column for rule in value_rules.rules if isinstance(rule, AddedColumnRule)
    ]
    noise_weights = compute_noise_weights(error_model, value_rules)
    lhs_noise_weights = np.array(
        [noise_weights[list(dependency.lhs)].max(initial=0) for dependency in evidence.dependencies]
    )
    return ViolationFeatures(
        kind=kind,
        has_other_digits=violations.has_other_digits,
        emission_probability=violations.emission_probability,
        background_rate=violations.background_rate,
        observed_value_odds=violations.observed_value_odds,
        is_similar=violations.is_similar,
        is_possible_typo=violations.is_stem_edit
        | (violations.is_word_edit & (cross_rules.second_determinant > SecondDeterminant.NONE)),
        is_adjacent_code=violations.is_adjacent_code,
        is_degraded=violations.is_degraded,
        is_new_value_supported=violations.is_new_value_supported,
        group_size=violations.gather_entries(groups.size),
        observed_count=violations.gather_entries(evidence.observed_count),
        alternative_count=violations.gather_entries(evidence.top_alternative_count),
        remainder_count=violations.gather_entries(groups.remainder_count),
        remainder_squares=violations.gather_entries(groups.remainder_squares),
        is_time_disjoint=violations.gather_entries(evidence.is_time_disjoint),
        is_unseen=violations.gather_entries(evidence.is_unseen),
        column_rows=column_rows[column],
        same_kind_count=isolated[column, kind],
        letter_typo_count=np.maximum(isolated[:, DeviationType.TYPO] - column_counts.digit_typos, 0)[column],
        digit_typo_count=column_counts.digit_typos[column],
        digit_substitution_count=column_counts.digit_substitutions[column],
        code_typo_count=_count_evident_code_typos(error_model, plan)[column],
        proven_count=np.maximum(column_counts.proven_errors - 1, 0)[column],
        blank_count=isolated[column, DeviationType.BLANK] * ~np.isin(column, explained_columns),
        malformed_rate=(column_counts.malformed_cells / column_rows)[column],
        blank_rate=(column_counts.blank_cells / column_rows)[column],
        has_unexamined_blanks=column_counts.unexamined_blanks[column] >= priors.MIN_UNEXAMINED_BLANKS,
        noise_weight=noise_weights[column],
        lhs_noise_weight=lhs_noise_weights[violations.local_dependency_index],
        lhs_swap_rate=lhs_swap_rates[violations.local_dependency_index],
        lhs_size=np.array([len(dependency.lhs) for dependency in evidence.dependencies])[
            violations.local_dependency_index
        ],
        violation_rate=error_model.violation_rates[dependency_indices],
        tested_rows=dependency_counts.tested_rows[dependency_indices],
        consistent_rows=dependency_counts.consistent_rows[dependency_indices] + priors.PSEUDO_ROWS,
        exposure=dependency_counts.exposure[dependency_indices],
        isolated_count=dependency_counts.isolated_by_kind[dependency_indices, kind],
        repeated_count=dependency_counts.repeated_by_kind[dependency_indices, kind],
        repeated_plausible_count=dependency_counts.repeated_by_kind[:, FIRST_PLAUSIBLE_TYPE:].sum(axis=1)[
            dependency_indices
        ],
        blank_clustering=(dependency_counts.clustered_blanks / (dependency_counts.tested_rows + 1))[
            dependency_indices
        ],
        expected_joint_blanks=_compute_expected_joint_blanks(
            evidence, violations, error_model, table_row_count
        ),
        is_circular=_find_circular_violations(evidence, violations, donor_counts),
        has_two_determinants=cross_rules.has_two_determinants,
        **vars(cross_rules),
        **vars(collect_condition_evidence(evidence, violations, cross_rules, plan, value_rules)),
    )


def _count_evident_code_typos(error_model: ErrorModel, plan: DependencyPlan) -> Array:
    """Return each column's code typos in excess of the valid codes that are near their group's by chance."""
    counts = error_model.columns
    is_numeric = np.array([column.is_numeric for column in plan.columns], bool)
    chance_count = np.where(is_numeric, priors.CHANCE_NUMBER_TYPOS, priors.CHANCE_CODE_TYPOS)
    chance_count = (
        chance_count
        + priors.CHANCE_CODE_TYPOS_PER_NEW_VALUE * counts.isolated_by_kind[:, DeviationType.NEW_VALUE]
    )
    fraction = np.maximum(1 - chance_count / np.maximum(counts.distinct_code_typos, 1), 0)
    result: Array = fraction * counts.isolated_by_kind[:, DeviationType.CODE_TYPO]
    return result


def _estimate_swap_rates(error_model: ErrorModel, plan: DependencyPlan) -> Array:
    """Return each column's rate of isolated other values, up to that of its typos and isolated blanks."""
    counts = error_model.columns
    isolated = counts.isolated_by_kind
    typo_count = isolated[:, DeviationType.TYPO] + _count_evident_code_typos(error_model, plan)
    # Blanks alone may be intentional.
    evident_count = typo_count + isolated[:, DeviationType.BLANK] * (typo_count >= priors.MIN_EVIDENT_ERRORS)
    swap_count = np.minimum(isolated[:, DeviationType.OTHER_VALUE], evident_count)
    result: Array = swap_count / (counts.tested_rows + priors.PSEUDO_ROWS)
    return result


def compute_noise_weights(error_model: ErrorModel, value_rules: ValueRuleSet) -> Array:
    """Return each column's noise weight: near 1 if faulty sources make errors repeat like valid values.

    Args:
        error_model: Has the rate of evident errors in each column.
        value_rules: Has the conditions that attribute a column's errors to a source.
    """
    counts = error_model.columns
    evident_rate = (counts.malformed_cells + counts.blank_cells) / (counts.tested_rows + priors.PSEUDO_ROWS)
    has_faulty_sources = np.isin(
        np.arange(len(evident_rate)), value_rules.list_explained_columns(ERRORS_EFFECT)
    )
    result: Array = (
        has_faulty_sources * np.minimum(evident_rate / priors.NOISY_RATE, 1) ** priors.NOISE_STEEPNESS
    )
    return result


def _compute_expected_joint_blanks(
    evidence: Evidence, violations: Violations, error_model: ErrorModel, table_row_count: int
) -> Array:
    """Return `expected_joint_blanks`. It is infinite unless the cell is one of several blanks in its row."""
    result = np.full(len(violations), np.inf)
    indices = np.flatnonzero(violations.kind == DeviationType.BLANK)
    counts = error_model.columns
    tested_columns = [column for column in evidence.values if counts.tested_rows[column] > 0]
    if not tested_columns:
        return result
    rates = (counts.blank_cells[tested_columns] + 1) / (counts.tested_rows[tested_columns] + 1)
    is_blank = np.stack(
        [evidence.is_missing[column][violations.tuple_index[indices]] for column in tested_columns], axis=1
    )
    # Only the two lowest rates are multiplied, since sparse columns are seldom independent.
    lowest_rates = np.sort(np.where(is_blank, np.minimum(rates, 1), 1), axis=1)[:, :2]
    result[indices] = np.where(is_blank.sum(axis=1) > 1, table_row_count * lowest_rates.prod(axis=1), np.inf)
    return result


def _find_circular_violations(
    evidence: Evidence, violations: Violations, donor_counts: Array | None
) -> Array:
    result = np.zeros(len(violations), bool)
    if donor_counts is None or not donor_counts.any():
        return result
    alternative_count = violations.gather_entries(evidence.top_alternative_count)
    for local_index in np.unique(violations.local_dependency_index):
        indices = np.flatnonzero(violations.local_dependency_index == local_index)
        local_columns = evidence.get_local_column_indices(
            np.array(evidence.dependencies[local_index].lhs, np.intp)
        )
        max_donor_counts = donor_counts[violations.tuple_index[indices, None], local_columns].max(
            axis=1, initial=0
        )
        result[indices] = max_donor_counts >= alternative_count[indices]
    return result
