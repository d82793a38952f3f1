"""Parses and formats arrays of dates and times by a layout.

A layout has the directives of `strftime`. `%-d`, `%-m`, `%-H` and `%-I` are written without padding, and `%o`
is an ordinal suffix. Parsing accepts a field with or without padding, unless it adjoins another number.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, look_up_values, to_numpy, to_string_array
from garf_spark.core.epoch_days import compute_epoch_days
from garf_spark.value_rules.text import matches_pattern

# Other four-digit numbers are codes, or years of another calendar.
MIN_YEAR = 1600
MAX_YEAR = 2200
# The conventional end of an open interval.
SENTINEL_YEAR = 9999
MERIDIEM_PATTERN = r"[AaPp]\.? ?[Mm]\.?|午前|午後|上午|下午|오전|오후"
WEEKDAY_PATTERN = r"(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)"
ORDINAL_PATTERN = r"st|nd|rd|th|er|º"
UTC_PATTERN = r"Z|UTC|GMT|[+-]00:?00"

_AFTERNOON_PATTERN = "[Pp後下후]"
_DIRECTIVE_REGEX = re.compile(r"(%-?[A-Za-z])")
_NUMERIC_FIELDS = "YymdHIMS"
_PATTERN_BY_FIELD = {
    "Y": "[0-9]{4}",
    **dict.fromkeys("yMS", "[0-9]{2}"),
    **dict.fromkeys("mdHI", "[0-9]{1,2}"),
    "f": "[0-9]{1,9}",
    "b": r"[^\s0-9,/.-]+\.?",
    "a": WEEKDAY_PATTERN,
    "o": ORDINAL_PATTERN,
    "p": MERIDIEM_PATTERN,
    "z": r"Z|UTC|GMT|[+-][01][0-9]:?[0-5][0-9]",
}
# The component of a timestamp that each directive holds. A weekday and a suffix add no information.
_COMPONENT_BY_FIELD = {"y": "Y", "b": "m", "I": "H", "p": "H", "a": "d", "o": "d"}


@dataclass(frozen=True)
class ParsedDates:
    """The values that match a layout.

    Attributes:
        indices: The index of each among the parsed array.
        texts: The text of each directive, by its letter.
        numbers: The components Y, m, d, H, M, S and f that the layout has. H is on the 24-hour clock.
        is_valid: Whether each is an existing date and time.
    """

    indices: Array
    texts: dict[str, pa.Array]
    numbers: dict[str, Array]
    is_valid: Array

    def is_zero(self, components: set[str]) -> Array:
        """Return whether all of the `components` are 0, for each value."""
        result = np.ones(len(self.indices), bool)
        for component in components:
            result &= self.numbers[component] == 0
        return result


def get_components(layout: str) -> set[str]:
    """Return the components that `layout` holds, among Y, m, d, H, M, S, f and z."""
    fields = (directive[-1] for directive in _DIRECTIVE_REGEX.findall(layout))
    return {_COMPONENT_BY_FIELD.get(field, field) for field in fields}


def parse_dates(
    values: pa.Array, layout: str, month_numbers: Mapping[str, int], year_range: Sequence[int]
) -> ParsedDates:
    """Parse those of `values` that match `layout`.

    Args:
        values: The strings.
        layout: The layout, without unpadded directives.
        month_numbers: The number of each month name, in lower case and without a period.
        year_range: The first and the last year that a two-digit year can mean.
    """
    pattern = _build_pattern(layout)
    indices = np.flatnonzero(matches_pattern(values, pattern))
    groups = pc.extract_regex(values.take(indices), pattern)
    texts = {field.name: groups.field(field.name) for field in groups.type}
    numbers = {
        field: to_numpy(pc.cast(text, pa.int64()))
        for field, text in texts.items()
        if field in _NUMERIC_FIELDS or field == "f"
    }
    is_valid = np.ones(len(indices), bool)
    if "y" in numbers:
        numbers["Y"] = year_range[0] + (numbers.pop("y") - year_range[0]) % 100
        is_valid &= numbers["Y"] <= year_range[1]
    if "b" in texts:
        names = pc.utf8_lower(pc.utf8_rtrim(texts["b"], characters="."))
        months = np.array(list(month_numbers.values()), np.int64)
        numbers["m"] = look_up_values(names, to_string_array(list(month_numbers)), months, 0)
    if "I" in numbers:
        hours = numbers.pop("I")
        is_valid &= (hours >= 1) & (hours <= 12)
        numbers["H"] = hours % 12 + 12 * matches_pattern(texts["p"], _AFTERNOON_PATTERN)
    for component, limit in (("H", 24), ("M", 60), ("S", 60)):
        is_valid &= numbers.get(component, 0) < limit
    if "Y" in numbers:
        is_valid &= _is_existing_date(numbers["Y"], numbers["m"], numbers.get("d", np.ones_like(indices)))
    return ParsedDates(indices, texts, numbers, is_valid)


def format_dates(dates: ParsedDates, layout: str, names: Mapping[str, Sequence[str]]) -> pa.Array:
    """Return `dates` in `layout`. The result is arbitrary for an invalid date.

    Args:
        dates: The dates, with all components of `layout`.
        layout: The layout, without `%a` and `%o`.
        names: By directive: for `b` the 12 months, for `p` the markers before and after noon, and for `z` the
            name of UTC and the separator within another offset.
    """
    parts = [
        _format_field(dates, part, names) if part.startswith("%") else part
        for part in _DIRECTIVE_REGEX.split(layout)
    ]
    return concatenate_strings(*parts)


def _build_pattern(layout: str) -> str:
    is_compact = re.search(f"%[{_NUMERIC_FIELDS}]%[{_NUMERIC_FIELDS}]", layout)
    patterns = []
    for part in _DIRECTIVE_REGEX.split(layout):
        if part.startswith("%"):
            pattern = _PATTERN_BY_FIELD[part[1]]
            patterns.append(f"(?P<{part[1]}>{pattern.replace('{1,2}', '{2}') if is_compact else pattern})")
        else:
            patterns.append(rf"\Q{part}\E")
    return f"^{''.join(patterns)}$"


def _is_existing_date(years: Array, months: Array, days: Array) -> Array:
    is_plausible_year = ((years >= MIN_YEAR) & (years <= MAX_YEAR)) | (years == SENTINEL_YEAR)
    result: Array = is_plausible_year & ~np.isnan(compute_epoch_days(years, months, days))
    return result


def _format_field(dates: ParsedDates, directive: str, names: Mapping[str, Sequence[str]]) -> pa.Array:
    field = directive[-1]
    if field == "f":
        return dates.texts["f"]
    if field == "z":
        utc_name, separator = names["z"]
        offsets = pc.replace_substring_regex(dates.texts["z"], r"(\d\d):?(\d\d)", rf"\1{separator}\2")
        return pc.if_else(matches_pattern(dates.texts["z"], UTC_PATTERN), utc_name, offsets)
    numbers = dates.numbers[_COMPONENT_BY_FIELD.get(field, field)]
    if field == "b":
        return to_string_array(names["b"]).take((numbers - 1) % 12)
    if field == "p":
        return to_string_array(names["p"]).take((numbers >= 12).astype(np.intp))
    if field == "y":
        numbers = numbers % 100
    elif field == "I":
        numbers = (numbers - 1) % 12 + 1
    texts = pc.cast(pa.array(numbers), pa.string())
    return texts if "-" in directive else pc.utf8_lpad(texts, 2, "0")
