"""The error rates of a violation's column and group, which are inputs to the hypotheses."""

from __future__ import annotations

import numpy as np

from garf_spark.cocleaning.probability.cross_rules import SecondDeterminant
from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.priors import MAX_ERROR_DEVIATIONS, VARIANT_REPEAT_PROBABILITY, Priors
from garf_spark.cocleaning.probability.requirements import count_corroborating_errors
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType


def compute_error_rate(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the fraction of cells with an error of each violation's type, from `features` and `priors`."""
    max_count = priors.other_values_per_typo * count_corroborating_errors(features)
    plausible_count = np.minimum(features.same_kind_count, max_count)
    count = np.where(
        features.kind >= DeviationType.MALFORMED,
        plausible_count + priors.plausible_error_count,
        features.same_kind_count + priors.evident_error_count,
    )
    result: Array = count / features.column_rows
    return result


def compute_repeat_probability(features: ViolationFeatures, error_rate: Array, priors: Priors) -> Array:
    """Return the probability that errors at `error_rate` repeat the observed value in its group."""
    # One plausible value cannot be more frequent as an error than all errors of its kind.
    background_rate = np.minimum(
        features.background_rate, np.where(features.kind >= FIRST_PLAUSIBLE_TYPE, error_rate, 1)
    )
    expected_count = features.group_size * np.maximum(
        error_rate * features.emission_probability, background_rate
    )
    min_probability = np.select(
        [features.kind == DeviationType.BLANK, features.kind == DeviationType.VARIANT],
        [priors.blank_repeat_probability, VARIANT_REPEAT_PROBABILITY],
        priors.repeat_probability,
    )
    result: Array = np.maximum(expected_count / (1 + expected_count), min_probability)
    return result


def compute_explained_rate(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the highest rate of non-blank violations that the evident errors in `features` explain."""
    has_second_determinant = features.second_determinant >= SecondDeterminant.NESTED
    corroborating_count = (
        features.code_typo_count + features.proven_count + has_second_determinant * features.blank_count
    )
    result: Array = features.lhs_swap_rate + priors.violations_per_error * (
        features.malformed_rate + corroborating_count / features.column_rows
    )
    return result


def compute_unexplained_rate(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the violation rate in `features` in excess of `compute_explained_rate`."""
    result: Array = np.maximum(features.violation_rate - compute_explained_rate(features, priors), 0)
    return result


def count_real_remainder(features: ViolationFeatures, priors: Priors) -> Array:
    """Return the expected number of correct rows among `features.remainder_count`."""
    explained_rate = compute_explained_rate(features, priors)
    unexplained_rate = compute_unexplained_rate(features, priors)
    correct_fraction = unexplained_rate / (unexplained_rate + explained_rate + 1 / features.column_rows)
    expected_errors = features.group_size * np.minimum(
        explained_rate, features.violation_rate + features.malformed_rate
    )
    max_errors = expected_errors + MAX_ERROR_DEVIATIONS * np.sqrt(expected_errors) + 1
    result: Array = np.maximum(
        features.remainder_count * correct_fraction, features.remainder_count - max_errors
    )
    return result


def blend_by_noise(odds: Array, noisy_odds: Array, features: ViolationFeatures) -> Array:
    """Mix the probabilities of `odds` and `noisy_odds` by `features.noise_weight`, and return the odds."""
    weight = features.noise_weight
    result: Array = 1 / ((1 - weight) / (1 + odds) + weight / (1 + noisy_odds)) - 1
    return np.maximum(result, 0)
