"""Estimates the probability of a number in its column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, look_up_values

# Bounds the size of a stored model.
MAX_FREQUENT_VALUES = 1_000
# The probability left for values that the sample lacks, even if it repeats every one of its values.
MIN_UNSEEN_FRACTION = 0.02
# Magnitudes are counted in bins of half a decade, up to the integers that a double represents exactly.
BINS_PER_DECADE = 2
BIN_COUNT = 32
# Each bin adds this fraction of its count to its neighbours, so that the tails decay gradually.
BIN_DECAY = 0.1
# Round values are counted by their trailing zeros, up to this many.
MAX_TRAILING_ZEROS = 4
# The probability of a value with more decimals than the column has, relative to its rounded value.
OFF_SCALE_FACTOR = 0.01
# The absolute error, in steps, below which a value is on the scale.
_STEP_TOLERANCE = 1e-3
# The fraction of the integers with 0 to MAX_TRAILING_ZEROS trailing zeros.
_UNIFORM_ROUNDNESS = np.append(0.9 * 0.1 ** np.arange(MAX_TRAILING_ZEROS), 0.1**MAX_TRAILING_ZEROS)


@dataclass(frozen=True)
class NumberDistribution:
    """A distribution over the multiples of a column's step. All values are in steps: 11.95 is 1195.

    Attributes:
        frequent_values: The values that repeat.
        frequent_fractions: Their fractions of the rows.
        bin_fractions: For the other values, the fraction in each bin of magnitude.
        roundness_fractions: The fraction with each number of trailing zeros.
        negative_fraction: The fraction below zero.
    """

    frequent_values: tuple[float, ...]
    frequent_fractions: tuple[float, ...]
    bin_fractions: tuple[float, ...]
    roundness_fractions: tuple[float, ...]
    negative_fraction: float

    @classmethod
    def from_sample(cls, steps: Array) -> NumberDistribution:
        """Estimate the distribution of `steps`, which is finite and not empty."""
        values, counts = np.unique(np.rint(steps) + 0.0, return_counts=True)
        frequent = np.argsort(-counts, kind="stable")[: min((counts > 1).sum(), MAX_FREQUENT_VALUES)]
        distances = np.abs(np.arange(BIN_COUNT)[:, None] - np.arange(BIN_COUNT))
        bin_counts = BIN_DECAY**distances @ np.bincount(_find_bins(values), minlength=BIN_COUNT)
        zero_counts = np.bincount(_count_trailing_zeros(values), minlength=MAX_TRAILING_ZEROS + 1)
        return cls(
            frequent_values=tuple(values[frequent].tolist()),
            frequent_fractions=tuple((counts[frequent] / len(steps)).tolist()),
            bin_fractions=tuple((bin_counts / bin_counts.sum()).tolist()),
            roundness_fractions=tuple(((zero_counts + _UNIFORM_ROUNDNESS) / (len(values) + 1)).tolist()),
            negative_fraction=float(((values < 0).sum() + 0.5) / (len(values) + 1)),
        )

    def compute_probabilities(self, steps: Array) -> Array:
        """Return the probability of each of the finite `steps`. It is never zero."""
        values = np.rint(steps) + 0.0
        bins = _find_bins(values)
        bin_widths = 10 ** ((bins + 1) / BINS_PER_DECADE) - 10 ** (bins / BINS_PER_DECADE)
        roundness = (np.array(self.roundness_fractions) / _UNIFORM_ROUNDNESS)[_count_trailing_zeros(values)]
        sign_fractions = np.where(values < 0, self.negative_fraction, 1 - self.negative_fraction)
        unseen_fraction = max(1 - sum(self.frequent_fractions), MIN_UNSEEN_FRACTION)
        smoothed = unseen_fraction * sign_fractions * np.array(self.bin_fractions)[bins]
        smoothed *= np.minimum(roundness / bin_widths, 1)
        keys = pa.array(self.frequent_values, pa.float64())
        frequent = look_up_values(pa.array(values), keys, np.array(self.frequent_fractions), 0)
        is_off_scale = np.abs(steps - values) > _STEP_TOLERANCE
        return np.where(is_off_scale, smoothed * OFF_SCALE_FACTOR, smoothed + frequent)


def _find_bins(values: Array) -> Array:
    bins = np.floor(BINS_PER_DECADE * np.log10(np.maximum(np.abs(values), 1)))
    result: Array = np.minimum(bins, BIN_COUNT - 1).astype(np.intp)
    return result


def _count_trailing_zeros(values: Array) -> Array:
    """Return the trailing zeros of each of `values`, up to MAX_TRAILING_ZEROS, and 0 for zero."""
    powers = 10.0 ** np.arange(1, MAX_TRAILING_ZEROS + 1)
    result: Array = (values[:, None] % powers == 0).sum(axis=1) * (values != 0)
    return result
