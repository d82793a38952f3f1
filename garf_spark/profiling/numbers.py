"""Detects whether a column is numeric, and whether its numbers are amounts or codes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from garf_spark.core.arrays import Array, to_string_array
from garf_spark.core.number_syntax import FORMATTED_NUMBER_PATTERN, parse_numbers

# A column of strings is numeric if at least this fraction of its non-blank rows has a number.
MIN_NUMERIC_FRACTION = 0.9
# It is fractional if at least these fractions of its distinct numbers and of their rows are non-integers.
MIN_FRACTIONAL_VALUE_FRACTION = 0.1
MIN_FRACTIONAL_ROW_FRACTION = 0.01
# Leading zeros in at least this fraction of the rows indicate codes.
MIN_ZERO_PADDED_FRACTION = 0.02
# Fewer distinct integers than this are treated as codes.
MIN_DISTINCT_AMOUNTS = 20
# Integers with at least this median are hashes or telephone numbers.
MAX_MEDIAN_AMOUNT = 1e9
# Each of these indicates amounts: the fraction of negative values, of zero rows, and of multiples of ten.
MIN_NEGATIVE_FRACTION = 0.1
MIN_ZERO_FRACTION = 0.2
MIN_ROUND_FRACTION = 0.5
# Sorted values are evenly spaced if at least this fraction of their differences is equal.
MIN_EQUAL_STEP_FRACTION = 0.9


@dataclass(frozen=True)
class NumericProfile:
    """The numeric properties of a column."""

    is_numeric: bool = False
    is_fractional: bool = False
    # Whether the numbers are signed, mostly round or often zero. Codes seldom are.
    is_amount_like: bool = False


def profile_numbers(value_counts: pd.Series, has_numeric_type: bool) -> NumericProfile:
    """Compute the numeric properties of a column.

    Args:
        value_counts: The row count of each non-blank value, indexed by its text.
        has_numeric_type: Whether the column's Spark type is numeric.
    """
    values = parse_numbers(to_string_array(value_counts.index.to_numpy(object)), FORMATTED_NUMBER_PATTERN)
    is_number = ~np.isnan(values)
    values = values[is_number]
    counts = value_counts.to_numpy()[is_number]
    other_counts = value_counts.to_numpy()[~is_number]
    # One word among many numbers, such as NA, is a placeholder for a blank.
    placeholder_count = other_counts.max(initial=0) if len(values) >= MIN_DISTINCT_AMOUNTS else 0
    non_blank_count = counts.sum() + other_counts.sum() - placeholder_count
    if not len(values) or not (has_numeric_type or counts.sum() >= MIN_NUMERIC_FRACTION * non_blank_count):
        return NumericProfile(is_numeric=has_numeric_type)

    has_fraction = values != np.floor(values)
    # In a column of strings, a stray period must not turn codes into a measure.
    has_many_fractions = (
        has_fraction.mean() >= MIN_FRACTIONAL_VALUE_FRACTION
        and counts[has_fraction].sum() >= MIN_FRACTIONAL_ROW_FRACTION * counts.sum()
    )
    has_leading_zero = np.asarray(value_counts.index[is_number].str.match("0[0-9]"), dtype=bool)
    is_zero_padded = counts[has_leading_zero].sum() >= MIN_ZERO_PADDED_FRACTION * counts.sum()
    return NumericProfile(
        is_numeric=True,
        is_fractional=bool(has_fraction.any() and (has_numeric_type or has_many_fractions)),
        is_amount_like=not is_zero_padded and _is_amount_like(values, counts),
    )


def _is_amount_like(values: Array, counts: Array) -> bool:
    is_nonzero = values != 0
    if is_nonzero.sum() < MIN_DISTINCT_AMOUNTS or np.median(np.abs(values)) >= MAX_MEDIAN_AMOUNT:
        return False
    is_signed = (values < 0).mean() >= MIN_NEGATIVE_FRACTION
    is_often_zero = counts[~is_nonzero].sum() >= MIN_ZERO_FRACTION * counts.sum()
    # Amounts are often round. Codes that are assigned in tens are too, but are also evenly spaced.
    steps = np.diff(np.sort(values))
    is_evenly_spaced = (steps == np.median(steps)).mean() >= MIN_EQUAL_STEP_FRACTION
    round_count = counts[is_nonzero & (values % 10 == 0)].sum()
    is_mostly_round = round_count >= MIN_ROUND_FRACTION * counts[is_nonzero].sum()
    return bool(is_signed or is_often_zero or (is_mostly_round and not is_evenly_spaced))
