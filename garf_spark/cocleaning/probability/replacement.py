"""The odds, if a cell is wrong, that the value of its rule is wrong too."""

from __future__ import annotations

import numpy as np

from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.priors import (
    MAX_SAME_ENTITY_PROBABILITY,
    MIN_DONOR_TYPOS,
    MIN_LIKELIHOOD,
    PSEUDO_CONFLICTS,
    Priors,
)
from garf_spark.cocleaning.probability.rates import (
    blend_by_noise,
    compute_unexplained_rate,
    count_real_remainder,
)
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import DeviationType


def compute_wrong_replacement_odds(features: ViolationFeatures, foreign_rate: Array, priors: Priors) -> Array:
    """Return the odds, given that the cell is wrong, that the alternative is not its true value.

    Args:
        features: The violations.
        foreign_rate: The result of `compute_foreign_rate`.
        priors: The fitted priors.
    """
    support = features.alternative_count
    # A dependency that few rows have tested may hold by chance.
    unexplained_rate = compute_unexplained_rate(features, priors) + PSEUDO_CONFLICTS / (
        features.tested_rows + 1
    )
    is_same_entity = features.lhs_match_probability <= MAX_SAME_ENTITY_PROBABILITY
    # A donor that agrees with the row in another cell was not moved there by its left-hand side.
    conflict_rate = np.maximum(features.violation_rate - is_same_entity * features.lhs_swap_rate, 0)
    donor_error_rate = np.minimum(conflict_rate + features.malformed_rate, 1)
    typo_count = features.letter_typo_count + features.digit_typo_count + features.code_typo_count
    is_donor_rate_known = features.is_identified | (
        is_same_entity & (typo_count >= MIN_DONOR_TYPOS) & (features.kind == DeviationType.BLANK)
    )
    odds_from_counts = (
        priors.remainder_odds * count_real_remainder(features, priors) / support
        + features.remainder_squares / support**2 * (features.remainder_squares > features.remainder_count)
        + priors.small_group_odds * unexplained_rate / (support + 1) ** 2
        + donor_error_rate**support
        + priors.single_donor_odds * ((support == 1) & ~is_donor_rate_known)
    )
    # Sources that disagree with each other oppose the majority less than as many that agree.
    observed_count = features.observed_count * (features.kind != DeviationType.BLANK)
    opposing_ratio = np.sqrt(features.remainder_squares + observed_count**2) / support
    noisy_odds = (
        priors.noisy_majority_odds
        * features.violation_rate**4
        * np.minimum(opposing_ratio, opposing_ratio**2)
        + priors.noisy_small_group_odds / support**3
        + priors.noisy_lhs_odds * features.lhs_noise_weight
    )
    # Under a condition that marks other entities, such as a tenant, exceptions are frequent.
    exception_odds = features.condition_exception_rate / np.maximum(
        1 - features.condition_exception_rate, MIN_LIKELIHOOD
    )
    odds = blend_by_noise(odds_from_counts + foreign_rate, noisy_odds, features) + exception_odds**2
    result: Array = odds * np.where(features.is_similar, priors.similarity_factor, 1)
    return result
