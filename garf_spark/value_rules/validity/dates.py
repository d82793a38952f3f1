"""The rule for dates that the calendar does not have, or that contain a typo."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, factorize_values
from garf_spark.value_rules.spell_checker import MAX_TOKENS
from garf_spark.value_rules.text import get_lengths, matches_pattern, replace_pattern
from garf_spark.value_rules.validity.base import INVALID_VALUE_ODDS, Corrections, ValidityRule
from garf_spark.value_rules.validity.date_layouts import (
    LAYOUTS,
    TIME_SUFFIX,
    is_common_date,
    parse_days,
    swap_day_and_month,
)
from garf_spark.value_rules.validity.neighbors import HOMOGLYPHS, select_neighbors

# The layouts of a column cover this number and this fraction of its rows,
MIN_DATE_COUNT = 10
MIN_DATE_FRACTION = 0.8
# and each adds this fraction.
MIN_LAYOUT_FRACTION = 0.02
# The layouts are selected on this many distinct dates.
MAX_TESTED_DATES = 1_000
# Dates are padded if this fraction has two digits for the month and for the day.
MIN_PADDED_FRACTION = 0.95
# The years 1600 and 2200, as days since 1970. A median outside them indicates the Persian, Islamic or
# Buddhist calendar, whose months have other lengths.
GREGORIAN_DAY_RANGE = (-135_140, 84_006)
# A column's range leaves out this fraction of its dates at either end: sentinels and mistyped years.
RANGE_QUANTILE = 0.01
# A correction may exceed the range by a year, since later batches do, plus this fraction of its length.
RANGE_MARGIN_DAYS = 366
RANGE_MARGIN_FRACTION = 0.1
# A year is mistyped if it is further from the range than 500 years and this multiple of its length.
MIN_OUTLIER_DAYS = 500 * 365
MIN_OUTLIER_RATIO = 5
# The pseudo-count of rows with a date that is not stored.
UNSTORED_PSEUDO_COUNT = 0.5
# The true date is no neighbor with this weight, relative to an unstored neighbor.
NO_MATCH_WEIGHT_RATIO = 0.03

# Markers of an unknown or open date: 0000-00-00, 1985-00-00, 9999-99-99, 9999-12-31, 0001-01-01.
_SENTINEL = r"^[09\W]+$|(^|\W)00\W00(\W|$)|^\d{4}0000$|9999|0001|^\d{4}\W?(12\W?31|01\W?01)$"


def _remove_times(values: pa.Array) -> pa.Array:
    return replace_pattern(values, rf"{TIME_SUFFIX}$", "")


def _parse_any_layout(dates: pa.Array, layouts: Sequence[str], is_padded: bool = False) -> Array:
    """Return the result of `parse_days` for the first of `layouts` that accepts each of `dates`."""
    days = np.full(len(dates), np.nan)
    for layout in layouts:
        indices = np.flatnonzero(np.isnan(days))
        days[indices] = parse_days(dates.take(indices), layout, is_padded)
    return days


def _select_layouts(dates: pa.Array, counts: Array) -> tuple[str, ...]:
    is_parsed = {layout: ~np.isnan(parse_days(dates, layout)) for layout in LAYOUTS}
    parsed_counts = {layout: counts[is_parsed[layout]].sum() for layout in LAYOUTS}
    is_covered = np.zeros(len(dates), bool)
    layouts: list[str] = []
    for layout in sorted(LAYOUTS, key=lambda layout: -parsed_counts[layout]):
        swapped = swap_day_and_month(layout)
        # If no day exceeds 12, both orders are possible.
        is_tie = swapped in layouts and parsed_counts[swapped] == parsed_counts[layout]
        if is_tie or counts[is_parsed[layout] & ~is_covered].sum() >= MIN_LAYOUT_FRACTION * counts.sum():
            layouts.append(layout)
            is_covered |= is_parsed[layout]
    return tuple(layouts)


@dataclass(frozen=True)
class CalendarRule(ValidityRule):
    """The values of `column` are dates in one of `layouts`. Days are counted since 1970."""

    name: ClassVar[str] = "calendar"
    is_conclusive: ClassVar[bool] = True
    layouts: tuple[str, ...]
    is_padded: bool
    first_day: int
    last_day: int
    # The repeated dates of the sample, which all have the weight 1. Empty if the table has tenants.
    days: tuple[int, ...] = field(repr=False)
    # The weight of any other date in the range: its expected count, relative to that of a stored date.
    unstored_weight: float

    @classmethod
    def from_counts(
        cls, column: int, values: pa.Array, counts: Array, has_tenants: bool
    ) -> CalendarRule | None:
        """Learn the rule, or return None if the column has no Gregorian dates in known layouts.

        Args:
            column: The index of the column.
            values: The distinct values of its sample, by descending count.
            counts: Their counts.
            has_tenants: If true, no date is stored, since it may belong to another tenant.
        """
        dates, date_indices = factorize_values(_remove_times(values))
        counts = np.bincount(date_indices, counts, len(dates))
        step = len(dates) // MAX_TESTED_DATES + 1
        layouts = _select_layouts(dates[::step], counts[::step])
        days = _parse_any_layout(dates, layouts)
        is_date = ~np.isnan(days)
        if counts[is_date].sum() < max(MIN_DATE_COUNT, MIN_DATE_FRACTION * counts.sum()):
            return None
        padded_count = counts[~np.isnan(_parse_any_layout(dates, layouts, is_padded=True))].sum()
        days = days[is_date]
        counts = counts[is_date]
        quantiles = np.quantile(days, [RANGE_QUANTILE, 0.5, 1 - RANGE_QUANTILE], method="nearest")
        first_day, median_day, last_day = map(int, quantiles)
        if not GREGORIAN_DAY_RANGE[0] <= median_day <= GREGORIAN_DAY_RANGE[1]:
            return None
        stored_indices = np.flatnonzero((counts > 1) & (not has_tenants))[:MAX_TOKENS]
        stored_counts = counts[stored_indices]
        unstored_count = counts.sum() - stored_counts.sum() + UNSTORED_PSEUDO_COUNT
        expected_count = unstored_count / max(last_day - first_day + 1 - len(stored_indices), 1)
        return cls(
            column=column,
            support=int(counts.sum()),
            layouts=layouts,
            is_padded=bool(padded_count >= MIN_PADDED_FRACTION * counts.sum()),
            first_day=first_day,
            last_day=last_day,
            days=tuple(sorted(map(int, days[stored_indices]))),
            unstored_weight=float(min(expected_count / stored_counts.mean(), 1) if len(stored_counts) else 1),
        )

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"calendar in {column_names[self.column]}: existing dates as {' or '.join(self.layouts)}"

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` resembles a date in `layouts`, and is none in any layout."""
        result: Array = ~is_common_date(values, self.layouts[0])
        dates, date_indices = factorize_values(_remove_times(pc.filter(values, result)))
        days = _parse_any_layout(dates, self.layouts)
        max_distance = max(MIN_OUTLIER_DAYS, MIN_OUTLIER_RATIO * (self.last_day - self.first_day))
        is_violation = (days < self.first_day - max_distance) | (days > self.last_day + max_distance)
        indices = np.flatnonzero(np.isnan(days))
        indices = indices[self._resembles_date(dates.take(indices))]
        swapped_layouts = set(map(swap_day_and_month, self.layouts))
        other_layouts = [layout for layout in LAYOUTS if layout not in swapped_layouts]
        is_violation[indices] = np.isnan(_parse_any_layout(dates.take(indices), other_layouts))
        is_violation[is_violation] = ~matches_pattern(pc.filter(dates, is_violation), _SENTINEL)
        result[result] = is_violation[date_indices]
        return result

    def _resembles_date(self, dates: pa.Array) -> Array:
        """Return whether each of `dates` has a layout's length and number of non-digits, within 1."""
        lengths = get_lengths(dates)
        other_counts = get_lengths(replace_pattern(dates, rf"[\d{HOMOGLYPHS}]+", ""))
        result = np.zeros(len(dates), bool)
        for layout in self.layouts:
            expected_count = sum(symbol not in "YMD" for symbol in layout) + ("Mon" in layout)
            min_length = len(layout) - (1 if self.is_padded else 2)
            has_near_length = (lengths >= min_length) & (lengths <= len(layout) + 1)
            result |= has_near_length & (np.abs(other_counts - expected_count) <= 1)
        return result

    def _compute_weights(self, dates: pa.Array) -> Array:
        days = _parse_any_layout(dates, self.layouts, self.is_padded)
        if not self.is_padded:
            days[matches_pattern(dates, r"(^|\D)0\d(\D|$)")] = np.nan
        range_length = self.last_day - self.first_day + 1
        margin = RANGE_MARGIN_DAYS + RANGE_MARGIN_FRACTION * range_length
        # If the column has every day, so will later batches. If it has a few, other dates are unlikely.
        later_weight = max(min(len(self.days) / range_length, 1) ** 2, self.unstored_weight)
        return np.select(
            [
                np.isin(days, self.days),
                (days >= self.first_day - margin) & (days <= self.last_day),
                (days > self.last_day) & (days <= self.last_day + margin),
            ],
            [1.0, self.unstored_weight, later_weight],
        )

    def correct_values(self, values: pa.Array) -> Corrections:
        """Return the corrections of `values`, which are distinct violations. A time of day is kept."""
        dates = _remove_times(values)
        distinct_dates, date_indices = factorize_values(dates)
        separators = {symbol for layout in self.layouts for symbol in layout if not symbol.isalpha()}
        neighbors, odds = select_neighbors(
            distinct_dates,
            "0123456789" + "".join(separators),
            self._compute_weights,
            NO_MATCH_WEIGHT_RATIO * self.unstored_weight,
        )
        # A date with its day and month exchanged is no typo of a neighbor.
        swapped_days = _parse_any_layout(distinct_dates, list(map(swap_day_and_month, self.layouts)))
        is_swapped = ~np.isnan(swapped_days) & np.isnan(_parse_any_layout(distinct_dates, self.layouts))
        new_dates = neighbors.take(pa.array(date_indices, mask=is_swapped[date_indices]))
        pairs = zip(values.to_pylist(), get_lengths(dates), strict=True)
        times = pa.array([value[length:] for value, length in pairs], pa.string())
        return Corrections(
            concatenate_strings(new_dates, times),
            np.full(len(values), INVALID_VALUE_ODDS),
            odds[date_indices],
        )
