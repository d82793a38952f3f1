"""Classifies the difference between an observed and an expected number."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.number_formats import MAX_EXACT_UNITS

# Cents for a whole currency unit, and a thousands separator that was read as a decimal mark or the reverse.
SCALE_FACTORS = (100, 1000)
# The relative error of a factor between numbers with more digits than are compared exactly.
FACTOR_TOLERANCE = 1e-9
_MAX_DIGITS = 15


class NumberErrorType(IntEnum):
    """If several types apply, the one with the greatest value is used."""

    OTHER = 0
    SUBSTITUTED_DIGIT = 1
    FACTOR_OF_TEN = 2
    TRANSPOSED_DIGITS = 3
    DOUBLED_DIGIT = 4
    SCALED_DOWN = 5
    SCALED_UP = 6
    ZERO = 7
    SIGN = 8


def classify_number_errors(observed: Array, expected: Array) -> Array:
    """Return the `NumberErrorType` of each pair of `observed` and `expected`: finite numbers in steps."""
    observed_units, expected_units = (
        np.rint(np.minimum(np.abs(steps), MAX_EXACT_UNITS)).astype(np.int64) for steps in (observed, expected)
    )
    masks = _compare_digits(observed_units, expected_units)
    masks[NumberErrorType.FACTOR_OF_TEN] = (observed_units == 10 * expected_units) | (
        10 * observed_units == expected_units
    )
    # A quotient may have been rounded to the scale, which leaves too little to compare below two digits.
    max_error = np.where(observed_units >= 10, 0.5, 1e-6)
    masks[NumberErrorType.SCALED_DOWN] = np.any(
        [np.abs(np.abs(observed) - expected_units / factor) <= max_error for factor in SCALE_FACTORS], axis=0
    )
    masks[NumberErrorType.SCALED_UP] = np.any(
        [np.isclose(observed, factor * np.rint(expected), rtol=FACTOR_TOLERANCE) for factor in SCALE_FACTORS],
        axis=0,
    )
    masks[NumberErrorType.ZERO] = observed == 0
    masks[NumberErrorType.SIGN] = observed * expected < 0
    error_types = np.full(len(observed), NumberErrorType.OTHER)
    for error_type in sorted(masks):
        error_types[masks[error_type] & (expected_units > 0)] = error_type
    return error_types


def _compare_digits(observed: Array, expected: Array) -> dict[NumberErrorType, Array]:
    """Return the mask of each typing error between the non-negative integers `observed` and `expected`."""
    is_substituted, is_transposed, is_doubled = np.zeros((3, len(observed)), bool)
    for power in (10**exponent for exponent in range(_MAX_DIGITS)):
        if power > observed.max(initial=0):
            break
        digit = observed // power % 10
        next_digit = observed // (10 * power) % 10
        # A swap must not give a leading zero.
        can_swap = observed >= np.where(digit > 0, 10, 100) * power
        is_substituted |= observed + (expected // power % 10 - digit) * power == expected
        is_transposed |= can_swap & (observed + 9 * (digit - next_digit) * power == expected)
        without_digit = observed // (10 * power) * power + observed % power
        is_doubled |= (digit == next_digit) & (digit > 0) & (without_digit == expected)
    return {
        NumberErrorType.SUBSTITUTED_DIGIT: is_substituted,
        NumberErrorType.TRANSPOSED_DIGITS: is_transposed,
        NumberErrorType.DOUBLED_DIGIT: is_doubled,
    }
