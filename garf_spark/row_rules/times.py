"""Parses dates and timestamps with Arrow, for comparison within a row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_numpy, to_string_array
from garf_spark.core.date_syntax import DATE_FORMATS, MONTH_ABBREVIATIONS, DateFormat
from garf_spark.core.epoch_days import compute_epoch_days, expand_two_digit_years
from garf_spark.core.number_syntax import FLOAT_PATTERN, parse_numbers

ISO_FORMAT = "iso"
SECONDS_PER_HOUR = 3_600
SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR
# Systems write "no date" as a year outside this range, or as the first day of 1970.
MIN_YEAR = 1901
MAX_YEAR = 2998
_ISO_MONTH_PATTERN = r"^\d{4}-\d\d$"


def parse_times(values: pa.Array, format_names: Sequence[str]) -> Array:
    """Return `values` in seconds since the epoch, or NaN for an impossible date and for "no date".

    Args:
        values: The cells. A time without a zone is read as UTC.
        format_names: Their keys in DATE_FORMATS.
    """
    distinct_values, codes = factorize_values(values)
    if ISO_FORMAT in format_names:
        # Like Spark's cast, this reads a month as its first day.
        distinct_values = pc.replace_substring_regex(distinct_values, _ISO_MONTH_PATTERN, r"\0-01")
    seconds = np.full(len(distinct_values), np.nan)
    for name in format_names:
        # The pattern of ISO has no groups for its fields.
        date_format = DATE_FORMATS["year first" if name == ISO_FORMAT else name]
        fields = pc.extract_regex(distinct_values, _to_arrow_pattern(date_format.pattern))
        is_match = to_numpy(fields.is_valid()) & np.isnan(seconds)
        if is_match.any():
            seconds[is_match] = _convert_fields(pc.filter(fields, is_match).flatten(), date_format)
    result: Array = seconds[codes]
    return result


@cache
def _to_arrow_pattern(pattern: str) -> str:
    """Name the groups of `pattern`, and remove its lookbehind, as RE2 in Arrow requires."""
    group_indices = count()
    pattern = re.sub(r"\(\?<![^)]*\)", "", pattern)
    return re.sub(r"(?<!\\)\((?!\?)", lambda _: f"(?P<field{next(group_indices)}>", pattern)


def _convert_fields(fields: Sequence[pa.Array], date_format: DateFormat) -> Array:
    year_text, month_text, day_text = (fields[date_format.field_order.index(field)] for field in "ymd")
    years = _parse_field(year_text).astype(np.int64)
    years = np.where(years < 100, expand_two_digit_years(years), years)
    if date_format.has_month_name:
        months = find_indices(pc.utf8_lower(month_text), to_string_array(MONTH_ABBREVIATIONS)) + 1
    else:
        months = _parse_field(month_text)
    days = compute_epoch_days(years, months, _parse_field(day_text))
    is_valid = (years >= MIN_YEAR) & (years <= MAX_YEAR) & (days != 0)
    return np.where(is_valid, days * SECONDS_PER_DAY + _convert_time_of_day(*fields[3:]), np.nan)


def _convert_time_of_day(
    hour_text: pa.Array, minutes_and_seconds: pa.Array, meridiem: pa.Array, zone: pa.Array
) -> Array:
    half_days = find_indices(pc.utf8_lower(meridiem), to_string_array(["a", "p"]))
    hours = _parse_field(hour_text)
    hours = np.where(half_days < 0, hours, hours % 12 + 12 * half_days)
    minutes = _parse_field(pc.utf8_slice_codeunits(minutes_and_seconds, 0, 2))
    seconds = _parse_field(pc.utf8_slice_codeunits(minutes_and_seconds, 3, 5))
    zone = pc.replace_substring(zone, ":", "")
    zone_sign = np.where(to_numpy(pc.starts_with(zone, "-")), -1, 1)
    hours -= zone_sign * _parse_field(pc.utf8_slice_codeunits(zone, 1, 3))
    minutes -= zone_sign * _parse_field(pc.utf8_slice_codeunits(zone, 3, 5))
    result: Array = hours * SECONDS_PER_HOUR + minutes * 60 + seconds
    return result


def _parse_field(texts: pa.Array) -> Array:
    """Return `texts` as numbers, with 0 for an empty string."""
    result: Array = np.nan_to_num(parse_numbers(texts, FLOAT_PATTERN))
    return result
