"""Compares the rows of two values of a category by the distributions of the table's other columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, to_numpy
from garf_spark.core.number_syntax import FLOAT_PATTERN, parse_numbers
from garf_spark.normalization.sample import NormalizationSample

# The number of columns that are compared: those with the fewest values, among which a source column is.
MAX_COMPARED_COLUMNS = 64
# A column with more values is also compared by this many ranges, which are periods for a time or an id.
BIN_COUNT = 32
# Two sets of rows differ in a column from this many standard deviations of the chi-squared statistic,
MIN_DEVIATIONS = 5
# and from this chi-squared divergence of the smaller set, which is the minimum effect size.
MIN_DIVERGENCE = 0.3
# The fewest rows, beyond one for each value of a column, that allow a comparison by it.
MIN_REPEATED_ROWS = 10
# A column that explains this fraction of the variance of the form separates the two forms.
MIN_SEPARATION = 0.7
# Two batches are similar up to this total variation distance of the category, beyond the sampling error,
MAX_DISTANCE = 0.2
# and up to this ratio of the pair's frequencies, which stay below this fraction: other values occur too.
MAX_RATE_RATIO = 2
MAX_PAIR_FRACTION = 0.9
# From this many values in the rows of the old form, a column identifies records, such as orders.
MIN_RECORD_COUNT = 20


@dataclass
class FormComparison:
    """How the rows of two forms differ.

    Attributes:
        is_complementary: The forms occur in disjoint sources or periods, at similar rates.
        has_attribute_difference: A low-cardinality column differs, and is not a source or period.
        has_record_difference: A high-cardinality column differs, and is not a source or period.
    """

    is_complementary: bool = False
    has_attribute_difference: bool = False
    has_record_difference: bool = False


def encode_other_columns(sample: NormalizationSample, column: int) -> list[Array]:
    """Return group indices for the uniform sample's rows, by each column of `sample` except `column`."""
    other_columns = sorted(
        sample.uniform.keys() - {column},
        key=lambda other: (sample.columns[other].distinct_count, sample.columns[other].name),
    )
    return [
        groups
        for other in other_columns[:MAX_COMPARED_COLUMNS]
        for groups in sample.compute_once(_encode_column, other)
    ]


def compare_forms(features: list[Array], is_old: Array, is_new: Array, merged_codes: Array) -> FormComparison:
    """Compare the rows of two forms.

    Args:
        features: The result of `encode_other_columns`.
        is_old: Whether each row has the old form.
        is_new: Whether each row has the new form.
        merged_codes: Each row's category, with all candidate aliases merged into their targets.
    """
    comparison = FormComparison()
    for groups in features:
        old_counts, new_counts = _count_rows(groups, is_old, is_new)
        separation = _compute_separation(old_counts, new_counts)
        if not separation:
            continue
        is_old_side = old_counts * new_counts.sum() > new_counts * old_counts.sum()
        is_new_side = ~is_old_side & (new_counts > 0)
        pair_code = merged_codes[is_new.argmax()]
        if _are_batches_similar(
            *_count_rows(merged_codes, is_old_side[groups], is_new_side[groups]), pair_code
        ):
            # A higher cardinality indicates entities, for which different forms may be correct.
            is_batch = len(old_counts) <= BIN_COUNT
            comparison.is_complementary |= is_batch and separation >= MIN_SEPARATION
        elif np.count_nonzero(old_counts) >= MIN_RECORD_COUNT:
            comparison.has_record_difference = True
        else:
            comparison.has_attribute_difference = True
    return comparison


def are_rows_distinct(features: list[Array], is_left: Array, is_right: Array) -> bool:
    """Return whether the rows of the masks `is_left` and `is_right` differ in any of `features`."""
    return any(_compute_separation(*_count_rows(groups, is_left, is_right)) for groups in features)


def _encode_column(sample: NormalizationSample, column: int) -> list[Array]:
    values, codes = factorize_values(sample.uniform[column])
    if len(values) <= BIN_COUNT:
        return [codes]
    if sample.columns[column].is_numeric:
        order = np.argsort(parse_numbers(values, FLOAT_PATTERN), kind="stable")
    else:
        order = to_numpy(pc.sort_indices(values))
    counts = np.bincount(codes)[order]
    bins = np.empty(len(values), int)
    bins[order] = (np.cumsum(counts) - counts) * BIN_COUNT // len(codes)
    return [codes, bins[codes]]


def _count_rows(groups: Array, is_left: Array, is_right: Array) -> tuple[Array, Array]:
    group_count = groups.max() + 1
    return np.bincount(groups[is_left], minlength=group_count), np.bincount(
        groups[is_right], minlength=group_count
    )


def _compute_separation(left_counts: Array, right_counts: Array) -> float:
    """Return omega squared for the table of `left_counts` and `right_counts`, or 0 if insignificant."""
    sizes = left_counts + right_counts
    is_present = sizes > 0
    degrees = int(np.count_nonzero(is_present)) - 1
    row_count = int(sizes.sum())
    repeated_count = row_count - degrees - 1
    if not degrees or repeated_count < MIN_REPEATED_ROWS:
        return 0.0
    rate = left_counts.sum() / row_count
    deviations = (left_counts - rate * sizes)[is_present]
    excess = float((deviations**2 / sizes[is_present]).sum() / (rate * (1 - rate))) - degrees
    min_excess = max(MIN_DEVIATIONS * (2 * degrees) ** 0.5, MIN_DIVERGENCE * min(rate, 1 - rate) * row_count)
    return excess / repeated_count if excess >= min_excess else 0.0


def _are_batches_similar(left_counts: Array, right_counts: Array, pair_code: int) -> bool:
    """Return whether `left_counts` and `right_counts` are similar distributions, also at `pair_code`."""
    left = left_counts / left_counts.sum()
    right = right_counts / right_counts.sum()
    variances = (left + right) / 2 * (1 / left_counts.sum() + 1 / right_counts.sum())
    low_rate, high_rate = sorted([left[pair_code], right[pair_code]])
    return bool(
        np.abs(left - right).sum() / 2 <= MAX_DISTANCE + min(np.sqrt(variances).sum() / 2, MAX_DISTANCE)
        and high_rate <= min(MAX_RATE_RATIO * low_rate, MAX_PAIR_FRACTION)
    )
