"""Finds the formats of dates and times in a column, and resolves the order of the fields in each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.normalization.value_formats.date_layouts import (
    MAX_YEAR,
    MIN_YEAR,
    ParsedDates,
    format_dates,
    parse_dates,
)
from garf_spark.normalization.value_formats.date_shapes import infer_layouts
from garf_spark.normalization.value_formats.evidence import ColumnContext, count_rows, group_indices
from garf_spark.normalization.value_formats.month_names import find_month_numbers

# A format has up to 48 shapes for each width of its time: 12 month names, padded or not.
MAX_SHAPES = 600
MAX_FORMATS = 20
# A column, and each format in it, holds dates if at least this fraction of its rows with digits are valid.
MIN_DATE_FRACTION = 0.7
# An order needs this many distinct values that contradict each other order, or this fraction of all if that
# is fewer. One value among many could be a typo.
MIN_DECISIVE_VALUES = 3
MIN_DECISIVE_FRACTION = 0.1
# Up to this ratio of rows for another order to rows for the chosen one, the former are typos.
MAX_TYPO_RATIO = 0.005
# Up to this ratio the format still has one order to write, although it cannot be read with certainty.
MAX_MINORITY_RATIO = 0.1
# The years that POSIX gives to two digits.
POSIX_YEAR_RANGE = (1969, 2068)
# A two-digit year may lie this far outside the column's four-digit years.
MAX_YEAR_MARGIN = 20
# This fraction of the four-digit years at either end may be typos.
YEAR_OUTLIER_FRACTION = 0.005
# An order is excluded if it puts less than this multiple of another order's rows within the column's years.
MIN_YEAR_FIT_RATIO = 0.9
# The maximum ratio of distinct years to distinct days: a century has three times a month's days.
MAX_YEARS_PER_DAY = 3


@dataclass
class DateFormat:
    """The sampled values that have one syntax.

    Attributes:
        values: The distinct values.
        counts: Their row counts.
        month_numbers: The month names of their language.
        dates_by_layout: The values as parsed by each layout that they can have.
        layout: The layout of most values, or "" if their order is unknown.
        is_uniform: Whether all values have that layout.
    """

    values: pa.Array
    counts: Array
    month_numbers: dict[str, int]
    dates_by_layout: dict[str, ParsedDates]
    layout: str = ""
    is_uniform: bool = False

    @property
    def dates(self) -> ParsedDates:
        """The values as parsed by `layout`."""
        return self.dates_by_layout[self.layout]

    def find_valid_values(self, layout: str) -> Array:
        """Return whether each of `values` is valid in `layout`."""
        dates = self.dates_by_layout[layout]
        result = np.zeros(len(self.values), bool)
        result[dates.indices] = dates.is_valid
        return result

    def count_valid_rows(self) -> int:
        """Return the number of rows that are valid in any layout."""
        is_valid = np.any([self.find_valid_values(layout) for layout in self.dates_by_layout], axis=0)
        return int(self.counts[is_valid].sum())

    def count_texts(self, field: str) -> dict[str, int]:
        """Return the row count of each text that the directive `field` matches, in descending order."""
        dates = next(iter(self.dates_by_layout.values())) if field == "b" else self.dates
        return count_rows(dates.texts[field], self.counts[dates.indices])


def find_date_formats(values: pa.Array, counts: Array) -> list[DateFormat]:
    """Return the formats of the distinct `values`, the most frequent first; none unless most are dates."""
    min_count = MIN_DATE_FRACTION * counts.sum()
    shapes = pc.replace_substring_regex(values, "[0-9]", "9")
    indices_by_layouts: dict[tuple[str, ...], list[Array]] = {}
    for shape, indices in group_indices(shapes, counts, MAX_SHAPES).items():
        if layouts := infer_layouts(shape):
            indices_by_layouts.setdefault(layouts, []).append(indices)
    groups = [(layouts, np.concatenate(parts)) for layouts, parts in indices_by_layouts.items()]
    groups = sorted(groups, key=lambda group: (-counts[group[1]].sum(), group[0]))[:MAX_FORMATS]
    if sum(counts[indices].sum() for _, indices in groups) < min_count:
        return []
    formats = [_parse_format(values.take(indices), counts[indices], layouts) for layouts, indices in groups]
    formats = [item for item in formats if item.count_valid_rows() >= MIN_DATE_FRACTION * item.counts.sum()]
    return formats if sum(item.count_valid_rows() for item in formats) >= min_count else []


def resolve_field_orders(formats: list[DateFormat], context: ColumnContext) -> tuple[int, int]:
    """Set the layout of each of `formats` where its values, or the entities in `context`, prove an order.

    Returns:
        The first and last year that two digits can mean. It is an empty range if the century is unknown.
    """
    short_year_formats = [item for item in formats if "%y" in next(iter(item.dates_by_layout))]
    for item in formats:
        if "%y" not in next(iter(item.dates_by_layout)):
            _resolve_order_by_validity(item)
    year_range = POSIX_YEAR_RANGE
    if years := _find_year_bounds(formats):
        margin = min(MAX_YEAR_MARGIN, (99 - (years[1] - years[0])) // 2)
        year_range = (years[0] - margin, years[1] + margin) if margin >= 0 else (years[0], years[0] - 1)
    for item in short_year_formats:
        item.dates_by_layout = {
            layout: parse_dates(item.values, layout, item.month_numbers, year_range)
            for layout in item.dates_by_layout
        }
        if years:
            _exclude_orders_by_year(item, years)
        _resolve_order_by_validity(item)
    references = [item for item in formats if item.is_uniform and "%d" in item.layout]
    for item in formats:
        if references and not item.layout:
            _resolve_order_by_entities(item, references[0], context)
    return year_range


def _parse_format(values: pa.Array, counts: Array, layouts: tuple[str, ...]) -> DateFormat:
    # Until the column's years are known, two digits are any year of a century.
    dates_by_layout = {layout: parse_dates(values, layout, {}, POSIX_YEAR_RANGE) for layout in layouts}
    result = DateFormat(values, counts, {}, dates_by_layout)
    if "%b" in layouts[0] and _has_plausible_numbers(dates_by_layout[layouts[0]]):
        result.month_numbers = find_month_numbers(result.count_texts("b"))
        result.dates_by_layout = {
            layouts[0]: parse_dates(values, layouts[0], result.month_numbers, POSIX_YEAR_RANGE)
        }
    return result


def _has_plausible_numbers(dates: ParsedDates) -> bool:
    """Return whether most days and years are in range, so that loading the languages is worth its time."""
    years = dates.numbers["Y"]
    is_plausible = (years >= MIN_YEAR) & (years <= MAX_YEAR) & (dates.numbers.get("d", 1) <= 31)
    return bool(2 * is_plausible.sum() > len(years))


def _find_year_bounds(formats: list[DateFormat]) -> tuple[int, int] | None:
    parts = [item.dates.numbers["Y"][item.dates.is_valid] for item in formats if "%Y" in item.layout]
    years = np.concatenate([np.zeros(0, np.int64), *parts])
    years = np.sort(years[years <= MAX_YEAR])
    outlier_count = int(YEAR_OUTLIER_FRACTION * len(years))
    return (int(years[outlier_count]), int(years[-1 - outlier_count])) if len(years) else None


def _exclude_orders_by_year(item: DateFormat, years: tuple[int, int]) -> None:
    """Keep the orders whose year field fits `years`, unless none does: 25/03/21 can begin with its year."""
    fit_counts = {
        layout: item.counts[dates.indices][
            (dates.numbers["Y"] >= years[0]) & (dates.numbers["Y"] <= years[1])
        ].sum()
        for layout, dates in item.dates_by_layout.items()
    }
    best_layout = max(fit_counts, key=lambda layout: fit_counts[layout])
    best_count = fit_counts[best_layout]
    # Days fit the years 2001 to 2031 by chance. The field that is then read as the day hardly varies.
    day_count, year_count = (len(np.unique(item.dates_by_layout[best_layout].numbers[key])) for key in "dY")
    if best_count >= MIN_DATE_FRACTION * item.counts.sum() and MAX_YEARS_PER_DAY * day_count >= year_count:
        item.dates_by_layout = {
            layout: dates
            for layout, dates in item.dates_by_layout.items()
            if fit_counts[layout] >= MIN_YEAR_FIT_RATIO * best_count
        }


def _resolve_order_by_validity(item: DateFormat) -> None:
    validity = {layout: item.find_valid_values(layout) for layout in item.dates_by_layout}
    layout = max(validity, key=lambda key: item.counts[validity[key]].sum())
    is_valid = validity.pop(layout)
    min_decisive_count = min(MIN_DECISIVE_VALUES, MIN_DECISIVE_FRACTION * len(item.values))
    is_uniform = True
    for other_layout, is_other_valid in validity.items():
        is_decisive = is_valid & ~is_other_valid
        opposing_count = item.counts[is_other_valid & ~is_valid].sum()
        # No convention puts the day between the year and the month, so that order needs evidence of its own.
        is_unconventional = other_layout.find("%Y") < other_layout.find("%d") < other_layout.find("%m")
        if is_unconventional and "%Y" in layout and opposing_count <= MAX_MINORITY_RATIO * item.counts.sum():
            continue
        decisive_count = item.counts[is_decisive].sum()
        if is_decisive.sum() < min_decisive_count or opposing_count > MAX_MINORITY_RATIO * decisive_count:
            return
        is_uniform &= bool(opposing_count <= MAX_TYPO_RATIO * decisive_count)
    item.layout = layout
    item.is_uniform = is_uniform


def _resolve_order_by_entities(item: DateFormat, reference: DateFormat, context: ColumnContext) -> None:
    """Choose the only layout in which all of `item` is valid and agrees with the dates in `reference`."""
    if any("%d" not in layout for layout in item.dates_by_layout):
        return
    is_source = context.find_rows(item.values)
    is_reference = context.find_rows(reference.values)
    confirmed_layouts = []
    for layout, dates in item.dates_by_layout.items():
        old_values = [item.values.take(dates.indices), reference.values.take(reference.dates.indices)]
        new_values = [format_dates(part, "%Y-%m-%d", {}) for part in (dates, reference.dates)]
        cells = context.rewrite_cells(pa.concat_arrays(old_values), pa.concat_arrays(new_values))
        agreements = context.compare_with_entities(cells, is_source, is_reference)
        if context.is_confirmed(agreements):
            confirmed_layouts.append(layout)
    if len(confirmed_layouts) == 1:
        valid_count = item.counts[item.find_valid_values(confirmed_layouts[0])].sum()
        if valid_count >= (1 - MAX_TYPO_RATIO) * item.count_valid_rows():
            item.layout = confirmed_layouts[0]
            item.is_uniform = True
