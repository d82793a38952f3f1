"""The rule that rewrites dates, times and timestamps from one format to the column's own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import replace_rows
from garf_spark.normalization.support import measure_support
from garf_spark.normalization.value_formats.date_layouts import (
    UTC_PATTERN,
    format_dates,
    get_components,
    parse_dates,
)
from garf_spark.normalization.value_formats.date_orders import DateFormat, resolve_field_orders
from garf_spark.normalization.value_formats.evidence import ColumnContext
from garf_spark.normalization.value_formats.month_names import find_month_names

# A time component that is 0 in all of at least this many distinct values was appended by an export.
MIN_ZERO_TIME_VALUES = 3

_TIME_COMPONENTS = frozenset("HMSf")
_TO_MORNING = str.maketrans("pP後下후", "aA前上전")
_TO_AFTERNOON = str.maketrans("aA前上전", "pP後下후")
_TIME_PART_REGEX = re.compile(r"[\sT,]*%[HIp].*")


@dataclass(frozen=True)
class DateFormatRule:
    """A valid date or time in `source_layout` is written in `target_layout`. See `date_layouts`.

    Attributes:
        month_numbers: The month of each name in the source.
        target_names: The `names` argument of `format_dates`.
        year_range: The first and the last year that two digits stand for, in either layout.
    """

    name: ClassVar[str] = "date"
    column: int
    source_layout: str
    target_layout: str
    month_numbers: dict[str, int]
    target_names: dict[str, tuple[str, ...]]
    year_range: tuple[int, int]
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'{self.name} in {column_names[self.column]}: "{self.source_layout}" -> "{self.target_layout}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        dates = parse_dates(values, self.source_layout, self.month_numbers, self.year_range)
        if not len(dates.indices):
            return values
        dropped_components = get_components(self.source_layout) - get_components(self.target_layout)
        is_rewritten = dates.is_valid & dates.is_zero(dropped_components)
        if "%y" in self.target_layout:
            years = dates.numbers["Y"]
            is_rewritten &= (years >= self.year_range[0]) & (years <= self.year_range[1])
        new_values = format_dates(dates, self.target_layout, self.target_names)
        return replace_rows(values, dates.indices[is_rewritten], pc.filter(new_values, is_rewritten))


def learn_date_rules(column: int, formats: list[DateFormat], context: ColumnContext) -> list[DateFormatRule]:
    """Return a rule for each of `formats` that can be written in the first one without loss.

    Args:
        column: The index of the column.
        formats: The result of `find_date_formats`.
        context: The column's rows, which can resolve the order of day and month.
    """
    year_range = resolve_field_orders(formats, context)
    if not formats[0].layout:
        return []
    # A column can hold both dates and timestamps, if they write the date alike.
    date_layout = _TIME_PART_REGEX.sub("", formats[0].layout)
    targets = [
        item for item in formats if item.layout and _TIME_PART_REGEX.sub("", item.layout) == date_layout
    ]
    rules = []
    for source in formats:
        target = next((item for item in targets if source.is_uniform and _is_convertible(source, item)), None)
        if target is None or (names := find_target_names(target)) is None:
            continue
        rule = DateFormatRule(
            column, source.layout, add_padding_flags(target), source.month_numbers, names, year_range
        )
        rules += measure_support([rule], source.values, source.counts)
    return rules


def _is_convertible(source: DateFormat, target: DateFormat) -> bool:
    """Return whether writing `source` like `target` neither loses nor invents anything."""
    source_components = get_components(source.layout)
    target_components = get_components(target.layout)
    dropped_components = source_components - target_components
    if target_components - source_components or dropped_components - _TIME_COMPONENTS:
        return False
    dates = source.dates
    if dropped_components and not (
        len(source.values) >= MIN_ZERO_TIME_VALUES and dates.is_zero(dropped_components).all()
    ):
        return False
    if "%H" in source.layout and "%I" in target.layout:
        # Beside 7:10 p.m., 7:10 may only lack its marker.
        hours = dates.numbers["H"][dates.is_valid]
        return bool(((hours == 0) | (hours > 12)).any())
    return True


def add_padding_flags(target: DateFormat) -> str:
    """Return the layout of `target` with `%-` for the fields that it mostly writes without a leading zero."""
    unpadded_excess_by_field = {
        field: sum(
            count if len(text) == 1 else -count
            for text, count in target.count_texts(field).items()
            if int(text) < 10
        )
        for field in "dmHI"
        if f"%{field}" in target.layout
    }
    layout = target.layout
    for field, unpadded_excess in unpadded_excess_by_field.items():
        # A field that is never below 10 follows the others.
        if (unpadded_excess or sum(unpadded_excess_by_field.values())) > 0:
            layout = layout.replace(f"%{field}", f"%-{field}")
    return layout


def find_target_names(target: DateFormat) -> dict[str, tuple[str, ...]] | None:
    """Return the `names` argument of `format_dates` for `target`, or None if it cannot be written."""
    if "%a" in target.layout or "%o" in target.layout:
        return None
    names: dict[str, tuple[str, ...]] = {}
    if "%b" in target.layout:
        names["b"] = tuple(find_month_names(target.count_texts("b"), target.month_numbers))
    if "%p" in target.layout:
        marker = next(iter(target.count_texts("p")))
        names["p"] = (marker.translate(_TO_MORNING), marker.translate(_TO_AFTERNOON))
    if "%z" in target.layout:
        zones = list(target.count_texts("z"))
        offset = next((zone for zone in zones if zone[0] in "+-"), "+00:00")
        separator = ":" if ":" in offset else ""
        utc_name = next((zone for zone in zones if re.fullmatch(UTC_PATTERN, zone)), f"+00{separator}00")
        names["z"] = (utc_name, separator)
    return names if all(names.values()) else None
