"""The rule that restores the leading zeros of fixed-width codes that were read as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    factorize_values,
    find_indices,
    replace_rows,
    to_numpy,
    to_string_array,
)
from garf_spark.core.number_syntax import UNSIGNED_INTEGER_PATTERN
from garf_spark.normalization.support import measure_support
from garf_spark.normalization.value_formats.evidence import (
    MIN_CONFIRMED_VALUES,
    ColumnContext,
    count_by_group,
)
from garf_spark.value_rules.text import get_lengths, matches_pattern

# Codes have a fixed width if at most this fraction are longer, or have leading zeros at another width.
MAX_OTHER_WIDTH_FRACTION = 0.05
# Fewer rows with a leading zero could be typos.
MIN_PADDED_ROWS = 3
# If entities contradict more than this fraction of the short rows, these include other errors.
MAX_CONTRADICTED_FRACTION = 0.02
# The fraction of short values whose padded form must occur, of those that chance does not explain.
MIN_OCCURRING_FRACTION = 0.5
# Where nearly every possible code occurs, so must this fraction of the padded forms.
MIN_DENSE_FRACTION = 0.9
# Each further lost zero is a tenth as frequent in random codes. The observed ratio must be in this range.
LENGTH_RATIO_RANGE = (0.03, 0.3)
# An export lost its zeros if it has this fraction of the short rows, at least this many, and a fraction of
# short codes within this factor of the fraction of padded codes in the other rows.
MIN_EXPORT_FRACTION = 0.9
MIN_EXPORT_ROWS = 10
MAX_DEVIATION_FACTOR = 2
# The maximum length of `known_values`.
MAX_KNOWN_VALUES = 5_000


@dataclass(frozen=True)
class LeadingZeroRule:
    """A positive integer of at least `min_length` digits is padded with zeros to `width`.

    Attributes:
        known_values: If not empty, only these are padded, because the column also has real short codes.
    """

    name: ClassVar[str] = "zeros"
    column: int
    width: int
    min_length: int
    known_values: tuple[str, ...] = ()
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        subject = "a known short code" if self.known_values else "a shorter code"
        return f"{self.name} in {column_names[self.column]}: {subject} -> {self.width} digits, zero-padded"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices = np.flatnonzero(self.find_short_values(values))
        return replace_rows(values, indices, pc.utf8_lpad(values.take(indices), self.width, "0"))

    def find_short_values(self, values: pa.Array) -> Array:
        """Return whether the rule pads each of `values`."""
        if self.known_values:
            return find_indices(values, to_string_array(self.known_values)) >= 0
        return matches_pattern(values, f"^[1-9][0-9]{{{self.min_length - 1},{self.width - 2}}}$")


def learn_leading_zero_rules(
    column: int, values: pa.Array, counts: Array, context: ColumnContext
) -> list[LeadingZeroRule]:
    """Return the rule if the short integers of a column are its fixed-width codes without their zeros.

    Args:
        column: The index of the column.
        values: Its distinct sampled values.
        counts: Their row counts.
        context: Its rows, with the other columns.
    """
    rule = _create_candidate(column, values, counts)
    if rule is None or not rule.find_short_values(values).any():
        return []
    cells = rule.rewrite_values(context.cells)
    is_short = rule.find_short_values(context.cells)
    is_full = matches_pattern(context.cells, f"^[0-9]{{{rule.width}}}$")
    is_padded = is_full & to_numpy(pc.starts_with(cells, "0"))
    agreements = context.compare_with_entities(cells, is_short, is_full)
    # A region determines the first digit, also of codes that do not repeat.
    region_agreements = context.compare_with_entities(pc.utf8_slice_codeunits(cells, 0, 1), is_short, is_full)
    is_unexplained = (
        is_short & (region_agreements <= 0) & (find_indices(cells, pc.filter(cells, is_padded)) < 0)
    )
    is_separate = context.find_separate_rows(
        is_short, is_full, agreements > 0, int(is_padded.sum()), is_unexplained
    )
    if is_separate.any() or (agreements < 0).sum() > MAX_CONTRADICTED_FRACTION * is_short.sum():
        known_values = _find_confirmed_values(context.cells, agreements, is_separate)
        if len(known_values) < MIN_CONFIRMED_VALUES:
            return []
        return measure_support([replace(rule, known_values=tuple(known_values))], values, counts)
    has_evidence = (
        context.is_confirmed(agreements)
        or _has_distribution_evidence(rule, values)
        or _has_export_evidence(context, is_short, is_padded, is_full)
        or context.is_confirmed(region_agreements)
    )
    return measure_support([rule], values, counts) if has_evidence else []


def _create_candidate(column: int, values: pa.Array, counts: Array) -> LeadingZeroRule | None:
    """Return the rule for the width of the codes with leading zeros, if most integers have that width."""
    is_padded = matches_pattern(values, "^0+[1-9][0-9]*$")
    if counts[is_padded].sum() < MIN_PADDED_ROWS:
        return None
    lengths = get_lengths(values)
    width = int(np.bincount(lengths[is_padded], counts[is_padded]).argmax())
    is_integer = matches_pattern(values, UNSIGNED_INTEGER_PATTERN)
    full_count = counts[is_integer & (lengths == width)].sum()
    if (
        counts[is_padded & (lengths != width)].sum() > MAX_OTHER_WIDTH_FRACTION * counts[is_padded].sum()
        or counts[is_integer & (lengths > width)].sum() > MAX_OTHER_WIDTH_FRACTION * full_count
        or 2 * full_count <= counts[is_integer].sum()
    ):
        return None
    is_padded = is_padded & (lengths == width)
    # Serial numbers mostly have leading zeros, and start at 1. Other codes lose one zero more than was seen.
    is_serial = 2 * counts[is_padded].sum() > full_count
    min_length = get_lengths(pc.utf8_ltrim(pc.filter(values, is_padded), characters="0")).min() - 1
    return LeadingZeroRule(column, width, 1 if is_serial else max(int(min_length), 1))


def _has_distribution_evidence(rule: LeadingZeroRule, values: pa.Array) -> bool:
    """Return whether the short ones among the distinct `values` are distributed like the padded codes."""
    short_values = pc.filter(values, rule.find_short_values(values))
    short_numbers = to_numpy(pc.cast(short_values, pa.float64()))
    full_numbers = to_numpy(
        pc.cast(pc.filter(values, matches_pattern(values, f"^[0-9]{{{rule.width}}}$")), pa.float64())
    )
    padded_numbers = full_numbers[full_numbers < 10.0 ** (rule.width - 1)]
    occurring_fraction = np.isin(short_numbers, padded_numbers).mean()
    chance = min(len(padded_numbers) / (np.ptp(padded_numbers) + 1), 1.0)
    if occurring_fraction >= min(chance + MIN_OCCURRING_FRACTION * (1 - chance), MIN_DENSE_FRACTION):
        return True
    if len(short_values) < MIN_CONFIRMED_VALUES:
        return False
    # Two zeros in front of most codes show serial numbers. Regional postcodes can all have one.
    if 2 * (padded_numbers < 10.0 ** (rule.width - 2)).sum() > len(full_numbers):
        return bool(np.median(short_numbers) <= MAX_DEVIATION_FACTOR * padded_numbers.max())
    length_counts = np.bincount(get_lengths(short_values), minlength=rule.width)
    ratio = length_counts[rule.width - 2] / max(int(length_counts[rule.width - 1]), 1)
    has_shorter_codes = (padded_numbers < 10.0 ** (rule.width - 2)).any()
    return bool(
        has_shorter_codes
        and length_counts[rule.width - 2] > 1
        and LENGTH_RATIO_RANGE[0] <= ratio <= LENGTH_RATIO_RANGE[1]
    )


def _has_export_evidence(context: ColumnContext, is_short: Array, is_padded: Array, is_full: Array) -> bool:
    """Return whether one group has full codes like the others, but short ones instead of padded ones."""
    padded_fraction = is_padded.sum() / max(is_full.sum(), 1)
    for groups in context.groupings:
        short_counts = count_by_group(groups, is_short)
        group = short_counts.argmax()
        is_member = groups == group
        short_count = short_counts[group]
        full_count = (is_member & is_full).sum()
        if (
            short_count < max(MIN_EXPORT_ROWS, MIN_EXPORT_FRACTION * is_short.sum())
            or full_count < MIN_EXPORT_ROWS
        ):
            continue
        short_fraction = short_count / (short_count + full_count)
        has_same_fraction = (
            padded_fraction / MAX_DEVIATION_FACTOR <= short_fraction <= padded_fraction * MAX_DEVIATION_FACTOR
        )
        if has_same_fraction and not (is_member & is_padded).any():
            return True
    return False


def _find_confirmed_values(cells: pa.Array, agreements: Array, is_separate: Array) -> list[str]:
    """Return the values of `cells` that entities confirm on balance, and that no separate row has."""
    values, codes = factorize_values(cells)
    is_confirmed = (np.bincount(codes, agreements) > 0) & (np.bincount(codes, is_separate) == 0)
    return sorted(pc.filter(values, is_confirmed).to_pylist())[:MAX_KNOWN_VALUES]
