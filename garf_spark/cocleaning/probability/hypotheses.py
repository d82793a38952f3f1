"""The odds of each explanation of a violation, against the explanation that the cell is wrong.

All functions are pure, and take and return one entry for each violation. `features` describes the violations,
`priors` holds the fitted priors, and `error_rate`, `repeat_probability` and `foreign_rate` are the results of
the `compute_*` functions of those names.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.cocleaning.probability.cross_rules import SecondDeterminant
from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.priors import (
    ADDED_ID_ODDS,
    DEFAULT_PRIORS,
    EXCEPTION_GROWTH,
    GROUP_PRIOR_ROWS,
    MAX_SURPRISING_PROBABILITY,
    MAX_TIME_CHANGE_ROWS,
    MIN_LIKELIHOOD,
    NEARBY_FOREIGN_PROBABILITY,
    PSEUDO_ROWS,
    UNPROVEN_ODDS,
    VARIANT_MAJORITY_PROBABILITY,
    Priors,
)
from garf_spark.cocleaning.probability.rates import (
    blend_by_noise,
    compute_error_rate,
    compute_repeat_probability,
    compute_unexplained_rate,
    count_real_remainder,
)
from garf_spark.cocleaning.probability.replacement import compute_wrong_replacement_odds
from garf_spark.cocleaning.probability.requirements import has_required_evidence
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType


@dataclass(frozen=True)
class ViolationOdds:
    # The cell is correct because it is a real exception,
    exception: Array
    # because its kind of deviation is more frequent than errors can be,
    variation: Array
    # because the rule's rows are the wrong ones,
    wrong_majority: Array
    # because the row does not belong to the group,
    foreign_row: Array
    # because the value changed over time,
    time_change: Array
    # or because another column explains it.
    condition: Array
    # The factor by which other rules confirm the cell.
    confirmation: Array
    # The change lacks the evidence that its type requires.
    is_unproven: Array
    # The total odds that the cell is correct; and, if it is wrong, that the alternative is wrong too.
    correct: Array
    wrong_replacement: Array


def compute_odds(features: ViolationFeatures, priors: Priors = DEFAULT_PRIORS) -> ViolationOdds:
    """Return the odds of every hypothesis, and their total, for `features` under `priors`."""
    error_rate = compute_error_rate(features, priors)
    repeat_probability = compute_repeat_probability(features, error_rate, priors)
    repeat_likelihood = np.maximum(repeat_probability ** (features.observed_count - 1), MIN_LIKELIHOOD)
    foreign_rate = compute_foreign_rate(features, priors)

    exception = compute_exception_rate(features, repeat_probability, priors) / error_rate / repeat_likelihood
    variation = compute_variation_odds(features, error_rate, priors)
    # The blanks of an added id repeat and cluster because of their age, so those terms do not apply.
    exception[features.is_identified] = ADDED_ID_ODDS
    variation[features.is_identified] = 0
    wrong_majority = compute_wrong_majority_odds(features, repeat_probability)
    foreign_row = compute_foreign_row_odds(features, foreign_rate, error_rate)
    confirmation = 1 / np.maximum(features.confirmation_probability, priors.confirmation_probability)
    time_change = compute_time_change_odds(features, priors)
    condition = compute_condition_odds(features, priors)

    odds_from_counts = exception + variation + foreign_row + wrong_majority
    correct = blend_by_noise(
        odds_from_counts * confirmation, compute_noisy_minority_odds(features, priors), features
    )
    # A degraded form is never correct, whatever the counts.
    correct[features.is_degraded] = 0
    is_unproven = ~has_required_evidence(features)
    correct += time_change + condition
    correct = np.where(is_unproven, np.maximum(correct * priors.unproven_factor, UNPROVEN_ODDS), correct)
    is_listed_by_source = (features.source_odds > 0) & (features.source_rule_index >= 0)
    correct = np.where(is_listed_by_source, features.source_odds, np.maximum(correct, features.source_odds))
    return ViolationOdds(
        exception=exception,
        variation=variation,
        wrong_majority=wrong_majority,
        foreign_row=foreign_row,
        time_change=time_change,
        condition=condition,
        confirmation=confirmation,
        is_unproven=is_unproven,
        correct=correct,
        wrong_replacement=compute_wrong_replacement_odds(features, foreign_rate, priors),
    )


def compute_exception_rate(features: ViolationFeatures, repeat_probability: Array, priors: Priors) -> Array:
    """Return the rate per row of valid exceptions of this type and size, which repeat more than errors."""
    prior_counts = np.full(len(DeviationType), priors.value_exception_count)
    prior_counts[DeviationType.BLANK] = priors.blank_exception_count
    prior_counts[[DeviationType.VARIANT, DeviationType.INVALID]] = priors.variant_exception_count
    prior_counts[DeviationType.TYPO] = priors.typo_exception_count
    prior_counts[DeviationType.MALFORMED] = priors.malformed_exception_count
    prior_counts[[DeviationType.CODE_TYPO, DeviationType.NEARBY_CODE]] = priors.code_exception_count
    # Like a near code, a word that is one edit away is a small part of all real exceptions.
    prior_count = np.where(
        features.is_possible_typo | features.is_adjacent_code,
        priors.code_exception_count,
        prior_counts[features.kind],
    )
    relative_frequency = prior_count / priors.value_exception_count
    chance_count = features.isolated_count * repeat_probability
    per_repeat = np.where(
        features.kind >= DeviationType.MALFORMED,
        priors.exceptions_per_repeat,
        priors.evident_exceptions_per_repeat,
    )
    count = (
        prior_count
        + per_repeat * np.maximum(features.repeated_count - chance_count, 0)
        + priors.cross_kind_exceptions_per_repeat * relative_frequency * features.repeated_plausible_count
    )
    size_factor = features.group_size ** (EXCEPTION_GROWTH - 1)
    dependency_rate = count * size_factor / (features.exposure + PSEUDO_ROWS * size_factor)
    group_rate = (
        priors.exceptions_per_group_exception
        * relative_frequency
        * count_real_remainder(features, priors)
        / features.group_size
    )
    # A small group may agree by chance, as often as the dependency's groups disagree.
    small_group_rate = (
        priors.exceptions_per_violation
        * relative_frequency
        * compute_unexplained_rate(features, priors)
        / features.alternative_count**2
    )
    rate = (dependency_rate + group_rate + small_group_rate) / features.observed_count ** (
        1 + EXCEPTION_GROWTH
    )
    rate *= np.maximum(features.consequence_conflict_probability, priors.consequence_factor)
    result: Array = rate * np.select(
        [features.has_two_determinants, features.second_determinant == SecondDeterminant.NESTED],
        [priors.two_determinants_factor, priors.nested_determinant_factor],
        1,
    )
    return result


def compute_variation_odds(features: ViolationFeatures, error_rate: Array, priors: Priors) -> Array:
    """Return the odds from the isolated deviations that errors do not explain, and from blanks."""
    other_rate = np.maximum(features.isolated_count - 1, 0) / features.consistent_rows
    own_rate = np.minimum(other_rate, np.maximum(features.same_kind_count - 1, 0) / features.column_rows)
    excess_odds = np.maximum(own_rate / error_rate - 1, 0) * features.consequence_conflict_probability
    blank_ratio = features.blank_rate / np.maximum(1 - features.blank_rate, MIN_LIKELIHOOD)
    blank_odds = (
        priors.sparse_blank_odds * blank_ratio**3 + priors.clustered_blank_odds * features.blank_clustering**2
    )
    return np.select(
        [features.kind == DeviationType.BLANK, features.kind >= DeviationType.MALFORMED],
        [blank_odds, excess_odds],
        0,
    )


def compute_wrong_majority_odds(features: ViolationFeatures, repeat_probability: Array) -> Array:
    """Return the odds that one error, repeated, gave the alternative value to all of its rows."""
    probability = np.where(
        features.kind == DeviationType.VARIANT, VARIANT_MAJORITY_PROBABILITY, repeat_probability
    )
    margin = np.maximum(features.alternative_count - features.observed_count, 0)
    result: Array = (
        features.observed_value_odds * features.consequence_conflict_probability * probability**margin
    )
    return result


def compute_foreign_rate(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the odds that the row does not belong to the group, before this violation is known.

    Its left-hand side is then wrong, or it is another entity with the same weak key.
    """
    match_probability = np.maximum(features.lhs_match_probability, priors.foreign_match_probability)
    # `max_foreign_rate` counts blanks, which are no evidence against the key of an added id.
    max_rate = np.where(features.is_identified, features.violation_rate, features.max_foreign_rate)
    rate = priors.foreign_fraction * max_rate * match_probability / features.lhs_conflict_probability
    # A blank contradicts nothing, so the rows of a unanimous group update the dependency's rate.
    is_unanimous = (
        (features.kind == DeviationType.BLANK)
        & (features.remainder_count == 0)
        & (features.lhs_conflict_probability >= MAX_SURPRISING_PROBABILITY)
    )
    rate *= GROUP_PRIOR_ROWS / (GROUP_PRIOR_ROWS + is_unanimous * (features.alternative_count - 1))
    rate *= np.where(features.has_two_determinants, priors.foreign_twice_factor, 1)
    result: Array = rate + features.has_joint_deviation * priors.joint_deviation_odds
    return result


def compute_foreign_row_odds(features: ViolationFeatures, foreign_rate: Array, error_rate: Array) -> Array:
    """Return the odds of a foreign row, whose value is never a misspelling and matches its own rules."""
    is_possible = (features.kind >= DeviationType.NEARBY_CODE) & ~features.is_possible_typo
    is_nearby = (features.kind == DeviationType.NEARBY_CODE) | features.is_adjacent_code
    likelihood = np.where(is_nearby, NEARBY_FOREIGN_PROBABILITY, is_possible)
    result: Array = likelihood * foreign_rate * features.separate_conflict_probability / error_rate
    return result


def compute_time_change_odds(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the odds that the value changed over time, where the two time ranges are disjoint."""
    may_be_valid = (features.kind >= FIRST_PLAUSIBLE_TYPE) | (
        (features.kind >= DeviationType.TYPO)
        & (features.observed_count > 1)
        & (features.background_rate == 0)
    )
    further_rows = np.minimum(features.observed_count - 1, MAX_TIME_CHANGE_ROWS)
    odds = np.maximum(priors.time_change_odds, UNPROVEN_ODDS) * priors.time_change_growth**further_rows
    result: Array = features.is_time_disjoint * may_be_valid * odds
    return result


def compute_condition_odds(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the odds that a condition, or other blanks in the same row, explain the cell."""
    result: Array = features.condition_lift - 1 + priors.joint_blank_count / features.expected_joint_blanks
    return result


def compute_noisy_minority_odds(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the odds that a repeated minority value in a noisy column is correct."""
    ratio = features.observed_count / features.alternative_count
    odds = priors.noisy_minority_odds * features.violation_rate * ratio**2
    odds += priors.noisy_lhs_odds * features.lhs_noise_weight
    return np.where(features.kind == DeviationType.BLANK, 0, odds)
