"""Parses dates in one layout, such as DD.MM.YYYY, and rejects those that the calendar does not have."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.core.date_syntax import MONTH_ABBREVIATIONS
from garf_spark.core.epoch_days import compute_epoch_days, expand_two_digit_years
from garf_spark.value_rules.text import matches_pattern

# A time of day or a time zone after a date.
TIME_SUFFIX = r"(?:(?:T|,? )\d\d?[:.]\d.*|Z|[+-]\d\d:\d\d)"
# Models store these. Earlier layouts take precedence.
LAYOUTS = (
    *(separator.join(("YYYY", "MM", "DD")) for separator in ("-", "/", ".", "")),
    *(
        separator.join((*fields, year))
        for year in ("YYYY", "YY")
        for separator in "/.-"
        for fields in (("DD", "MM"), ("MM", "DD"))
    ),
    *(separator.join(("DD", "Mon", year)) for year in ("YYYY", "YY") for separator in "- "),
)

_FIELD = re.compile("YYYY|YY|MM|Mon|DD")
_PARSED_FIELDS = {
    "YYYY": r"(?P<year>\d{4})",
    "YY": r"(?P<year>\d\d)",
    "MM": r"(?P<month>\d\d?)",
    "Mon": r"(?P<month>[A-Za-z]{3})",
    "DD": r"(?P<day>\d\d?)",
}
_PADDED_FIELDS = {"MM": r"(?P<month>\d\d)", "DD": r"(?P<day>\d\d)"}
# Every month of these years has these days.
_COMMON_FIELDS = {
    "YYYY": r"(19|20)\d\d",
    "YY": r"\d\d",
    "MM": "(0[1-9]|1[0-2])",
    "Mon": f"(?i:{'|'.join(MONTH_ABBREVIATIONS)})",
    "DD": r"(0[1-9]|1\d|2[0-8])",
}


def _build_pattern(layout: str, pattern_by_field: Mapping[str, str]) -> str:
    return _FIELD.sub(lambda match: pattern_by_field[match[0]], layout.replace(".", r"\."))


def swap_day_and_month(layout: str) -> str:
    """Return `layout` with its numeric month and its day exchanged."""
    return (
        re.sub("MM|DD", lambda match: "DD" if match[0] == "MM" else "MM", layout)
        if "MM" in layout
        else layout
    )


def is_common_date(values: pa.Array, layout: str) -> Array:
    """Return whether each of `values` is a date in `layout`, from 1900 to 2099, up to day 28."""
    return matches_pattern(values, f"^{_build_pattern(layout, _COMMON_FIELDS)}{TIME_SUFFIX}?$")


def parse_days(dates: pa.Array, layout: str, is_padded: bool = False) -> Array:
    """Parse dates without a time of day.

    Args:
        dates: The strings.
        layout: One of LAYOUTS, or its result from `swap_day_and_month`.
        is_padded: Whether the month and the day must have two digits. Without separators they always must.

    Returns:
        The days since 1970, with NaN where a string is not in `layout` or the date does not exist.
    """
    fields = _PARSED_FIELDS | (_PADDED_FIELDS if is_padded or layout.isalpha() else {})
    pattern = f"^{_build_pattern(layout, fields)}$"
    result = np.full(len(dates), np.nan)
    indices = np.flatnonzero(matches_pattern(dates, pattern))
    if not len(indices):
        return result
    groups = pc.extract_regex(dates.take(indices), pattern)
    years = _to_integers(groups.field("year"))
    years = years if "YYYY" in layout else expand_two_digit_years(years)
    days = _to_integers(groups.field("day"))
    if "Mon" in layout:
        months = find_indices(pc.ascii_lower(groups.field("month")), to_string_array(MONTH_ABBREVIATIONS)) + 1
    else:
        months = _to_integers(groups.field("month"))
    result[indices] = compute_epoch_days(years, months, days)
    return result


def _to_integers(digits: pa.Array) -> Array:
    return to_numpy(pc.cast(digits, pa.int64()))
