"""The evidence that each type of change requires. A change without it can only be suggested."""

from __future__ import annotations

import numpy as np

from garf_spark.cocleaning.probability.cross_rules import SecondDeterminant
from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.priors import (
    MIN_DIGIT_SUBSTITUTIONS,
    MIN_EVIDENT_ERRORS,
    MIN_EVIDENT_FRACTION,
    MIN_NOISE_WEIGHT,
    VALID_TYPO_FRACTION,
)
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType


def count_corroborating_errors(features: ViolationFeatures) -> Array:
    """Count, for each violation in `features`, the column's evident errors that corroborate its type."""
    digit_error_count = features.digit_typo_count + features.code_typo_count
    typo_count = digit_error_count + features.letter_typo_count
    # Blanks show that values are dropped, which is weaker evidence than typos that they are altered.
    has_second_determinant = features.second_determinant >= SecondDeterminant.NESTED
    return np.select(
        [
            (features.kind == DeviationType.CODE_TYPO) & ~features.has_other_digits,
            features.kind == DeviationType.CODE_TYPO,
            features.kind == DeviationType.NEARBY_CODE,
            features.kind == DeviationType.OTHER_VALUE,
            features.kind == DeviationType.MALFORMED,
            features.is_possible_typo,
            features.is_adjacent_code,
        ],
        [
            typo_count + features.proven_count,
            digit_error_count,
            # Typos affect all digit positions equally; valid nearby numbers differ in the last ones.
            features.digit_substitution_count
            * (features.digit_substitution_count >= MIN_DIGIT_SUBSTITUTIONS),
            typo_count + features.proven_count + has_second_determinant * features.blank_count,
            typo_count,
            VALID_TYPO_FRACTION * features.letter_typo_count,
            VALID_TYPO_FRACTION * digit_error_count,
        ],
        0,
    )


def has_required_evidence(features: ViolationFeatures) -> Array:
    """Whether each change in `features` has the evidence for its type. If not, it is only suggested."""
    is_plausible = features.kind >= FIRST_PLAUSIBLE_TYPE
    is_blank = features.kind == DeviationType.BLANK
    min_count = np.maximum(MIN_EVIDENT_ERRORS, MIN_EVIDENT_FRACTION * features.same_kind_count)
    has_corroborating_errors = count_corroborating_errors(features) >= min_count
    is_noisy_column = features.noise_weight >= MIN_NOISE_WEIGHT
    # A value that the column has never had, or a real word, may be valid for all determinants.
    is_contradicted = features.has_two_determinants & (features.kind <= DeviationType.OTHER_VALUE)
    may_replace = (is_contradicted | has_corroborating_errors | is_noisy_column) & (
        features.kind != DeviationType.QUANTITY
    )
    # Adjacent codes that repeat show that an entity can have the next number of a sequence.
    has_sequences = features.repeated_count > VALID_TYPO_FRACTION * features.isolated_count
    may_replace |= features.is_adjacent_code & has_corroborating_errors & ~has_sequences
    # In a new row, a well-formed number that the group has never had is as likely its new number.
    may_replace &= ~(
        features.is_unseen & ((features.kind == DeviationType.NEARBY_CODE) | features.is_adjacent_code)
    )
    # A column that was constant so far may validly get a second value.
    is_constant = features.lhs_size == 0
    may_replace &= ~is_constant | (~features.has_other_digits & (features.kind == DeviationType.CODE_TYPO))
    has_unsupported_donor = (features.alternative_count == 1) & ~features.is_new_value_supported
    may_fill = ~has_unsupported_donor & ~features.has_unexamined_blanks
    result: Array = np.select(
        [is_plausible, is_blank, features.kind == DeviationType.MALFORMED],
        [
            may_replace,
            np.where(features.is_added_column, features.is_identified, may_fill),
            (has_corroborating_errors | is_noisy_column) & ~is_constant,
        ],
        True,
    )
    return result & ~(features.is_circular & (is_plausible | is_blank))
