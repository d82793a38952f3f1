"""Converts the year, month and day that a date parser has extracted to a day of the calendar."""

from __future__ import annotations

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.core.date_syntax import MONTH_ABBREVIATIONS, PIVOT_YEAR

_EPOCH_YEAR = 1970
_MONTHS_PER_YEAR = len(MONTH_ABBREVIATIONS)


def expand_two_digit_years(years: Array) -> Array:
    """Return the two-digit `years` with the century that PIVOT_YEAR selects."""
    result: Array = years + np.where(years < PIVOT_YEAR, 2000, 1900)
    return result


def compute_epoch_days(years: Array, months: Array, days: Array) -> Array:
    """Return the days since 1970, or NaN for a nonexistent date. `months` and `days` count from 1."""
    month_indices = ((years - _EPOCH_YEAR) * _MONTHS_PER_YEAR + months - 1).astype(np.int64)
    first_days, next_first_days = (
        indices.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for indices in (month_indices, month_indices + 1)
    )
    epoch_days = first_days + days - 1
    is_valid = (months >= 1) & (months <= _MONTHS_PER_YEAR) & (days >= 1) & (epoch_days < next_first_days)
    return np.where(is_valid, epoch_days, np.nan)
