"""Distinguishes a wrong result from a discount, a coupon or a fee that no column records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.base import LISTED_ODDS, MAX_ERROR_RATE, SUGGESTED_ODDS

# A difference or a ratio is a fixed fee or rate if it occurs with this many distinct expected results.
MIN_RECURRENCES = 3
# Bounds the size of a stored model.
MAX_RECURRING_VALUES = 100
RATIO_DECIMALS = 3
# A percentage leaves the result below this multiple of the expected one.
MAX_PERCENTAGE_RATIO = 2
# The last two digits of a fee in cents, such as 5.00, 2.50 or 4.99.
FEE_ENDINGS = (0, 25, 49, 50, 75, 90, 95, 99)
# The standard deviations by which the deviations on one side may outnumber the others by chance.
MAX_CHANCE_EXCESS = 2
# The real deviations that are assumed on each side before any is observed: Jeffreys' prior.
PRIOR_COUNT = 0.5


@dataclass(frozen=True)
class Deviations:
    """The results of the rows that violate an identity, in steps, and how much rounding explains."""

    observed: Array
    expected: Array
    slack: Array

    @property
    def differences(self) -> Array:
        result: Array = np.rint(np.abs(self.observed) - np.abs(self.expected))
        return result

    @property
    def ratios(self) -> Array:
        result: Array = self.observed / np.where(self.expected == 0, np.nan, self.expected)
        return result


@dataclass(frozen=True)
class AdjustmentModel:
    """The deviations of a sample without an unambiguous error type.

    Attributes:
        recurring_differences: The fixed fees and coupons, in steps.
        recurring_ratios: The fixed rates.
        adjusted_fraction: The fraction of the tested rows that `is_adjustment` accepts.
        irregular_fraction: The fraction with any other deviation.
        low_count: The other deviations that are smaller in magnitude than expected.
        high_count: Those that are larger.
    """

    recurring_differences: tuple[float, ...] = ()
    recurring_ratios: tuple[float, ...] = ()
    adjusted_fraction: float = 0.0
    irregular_fraction: float = 0.0
    low_count: int = 0
    high_count: int = 0

    @classmethod
    def from_sample(cls, deviations: Deviations, tested_count: int) -> AdjustmentModel:
        """Estimate the model from `deviations`, which occur among `tested_count` rows."""
        differences = _find_recurring_values(deviations.differences, deviations.expected)
        ratios = _find_recurring_values(np.round(deviations.ratios, RATIO_DECIMALS), deviations.expected)
        is_adjustment = cls(differences, ratios).is_adjustment(deviations)
        irregular = np.unique(
            np.array([deviations.expected, deviations.differences])[:, ~is_adjustment], axis=1
        )[1]
        return cls(
            recurring_differences=differences,
            recurring_ratios=ratios,
            adjusted_fraction=float(is_adjustment.sum() / tested_count),
            irregular_fraction=float((~is_adjustment).sum() / tested_count),
            low_count=int((irregular < 0).sum()),
            high_count=int((irregular > 0).sum()),
        )

    def is_adjustment(self, deviations: Deviations) -> Array:
        """Return where `deviations` are an opposite sign, zero, a whole percentage, round or recurring."""
        ratios = deviations.ratios
        percentage_errors = np.abs(deviations.observed - np.round(ratios, 2) * deviations.expected)
        is_percentage = (ratios < MAX_PERCENTAGE_RATIO) & (percentage_errors <= deviations.slack)
        amounts = np.abs(deviations.differences)
        leading_power = 10 ** np.floor(np.log10(np.maximum(amounts, 1)))
        result: Array = (
            ~(ratios > 0)
            | is_percentage
            | np.isin(amounts % 100, FEE_ENDINGS)
            | (amounts % leading_power == 0)
            | np.isin(deviations.differences, self.recurring_differences)
            | np.isin(np.round(ratios, RATIO_DECIMALS), self.recurring_ratios)
        )
        return result

    def compute_correct_odds(self, deviations: Deviations) -> Array:
        """Return the odds that each of `deviations` is valid; infinite if it is too frequent to list.

        Errors fall on both sides of the expected result, while tips or negotiated prices fall on one.
        """
        is_low = deviations.differences < 0
        same_count = np.where(is_low, self.low_count, self.high_count)
        opposite_count = np.where(is_low, self.high_count, self.low_count)
        excess = same_count - opposite_count - MAX_CHANCE_EXCESS * np.sqrt(same_count + opposite_count)
        error_count = 2 * min(self.low_count, self.high_count)
        odds = np.minimum((np.maximum(excess, 0) + PRIOR_COUNT) / (error_count + PRIOR_COUNT), SUGGESTED_ODDS)
        if self.irregular_fraction > MAX_ERROR_RATE:
            odds = np.maximum(odds, LISTED_ODDS)
        adjustment_odds = np.inf if self.adjusted_fraction > MAX_ERROR_RATE else SUGGESTED_ODDS
        return np.where(self.is_adjustment(deviations), adjustment_odds, odds)


def _find_recurring_values(values: Array, expected: Array) -> tuple[float, ...]:
    pairs = np.unique(np.array([values, expected])[:, np.isfinite(values)], axis=1)
    distinct_values, counts = np.unique(pairs[0], return_counts=True)
    order = np.argsort(-counts, kind="stable")[: min((counts >= MIN_RECURRENCES).sum(), MAX_RECURRING_VALUES)]
    return tuple(distinct_values[order].tolist())
