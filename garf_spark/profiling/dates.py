"""The date parser: detects the formats of a column on the sample, and parses them in Spark."""

from __future__ import annotations

import re

import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.core.date_syntax import (
    DATE_FORMATS,
    MONTH_ABBREVIATIONS,
    PIVOT_YEAR,
    ZONED_TIME_PATTERN,
    DateFormat,
)
from garf_spark.execution.expressions import to_column, to_text_column
from garf_spark.rules.column_profile import ColumnProfile

# The maximum number of values on which the formats are detected.
MAX_TESTED_VALUES = 1_000
# The fraction of dates from which a column is temporal. A tenth may be dirty, and a sample is noisy.
MIN_DATE_FRACTION = 0.85
# A rarer format is treated as an error, which saves one regular expression per row.
MIN_FORMAT_FRACTION = 0.02

# Compiled, so that pandas evaluates them with `re`: Arrow does not support lookbehind.
_REGEX_BY_FORMAT = {name: re.compile(date_format.pattern) for name, date_format in DATE_FORMATS.items()}
_DIGIT_REGEX = re.compile("[0-9]")


def detect_date_formats(values: pd.Series) -> tuple[str, ...]:
    """Return the keys in DATE_FORMATS that the non-blank `values` use; none unless nearly all are dates."""
    values = values.iloc[:: len(values) // MAX_TESTED_VALUES + 1]
    if values.empty or values.str.contains(_DIGIT_REGEX).mean() < MIN_DATE_FRACTION:
        return ()
    matches_by_format = {name: values.str.match(regex) for name, regex in _REGEX_BY_FORMAT.items()}
    day_first_count = matches_by_format["day first"].sum()
    month_first_count = matches_by_format["month first"].sum()
    # If no day exceeds 12, convention decides: dates with periods have the day first.
    has_periods = values.str.match(r" *[0-9]+\.").any()
    is_day_first = day_first_count > month_first_count or (
        day_first_count == month_first_count and has_periods
    )
    del matches_by_format["month first" if is_day_first else "day first"]

    format_names = []
    is_parsed = pd.Series(False, index=values.index)
    for name, is_match in matches_by_format.items():
        if (is_match & ~is_parsed).mean() >= MIN_FORMAT_FRACTION:
            format_names.append(name)
            is_parsed |= is_match
    return tuple(format_names) if is_parsed.mean() >= MIN_DATE_FRACTION else ()


def to_timestamp_column(profile: ColumnProfile) -> Column:
    """Return the temporal column of `profile` in microseconds since the epoch; null if not a date."""
    if profile.data_type == "timestamp":
        return F.unix_micros(to_column(profile.name))
    if profile.data_type in ("date", "timestamp_ntz"):
        timestamp = to_column(profile.name).cast("timestamp")
        has_time_zone = F.lit(False)
    else:
        timestamp = _parse_timestamp(to_text_column(profile.name), profile.date_formats)
        has_time_zone = to_text_column(profile.name).rlike(ZONED_TIME_PATTERN)
    # Spark reads a time without a zone in the session's zone. As UTC, it is the same in every session.
    as_utc = F.from_utc_timestamp(timestamp, F.current_timezone())
    return F.unix_micros(F.when(has_time_zone, timestamp).otherwise(as_utc))


def _parse_timestamp(value: Column, format_names: tuple[str, ...]) -> Column:
    """Return null where `value` fits no format. Spark's date patterns would raise on near matches."""
    date_formats = (DATE_FORMATS[name] for name in format_names)
    iso_values = [
        F.when(value.rlike(date_format.pattern), _convert_to_iso(value, date_format))
        for date_format in date_formats
    ]
    return F.try_to_timestamp(F.coalesce(*iso_values, F.lit(None).cast("string")))


def _convert_to_iso(value: Column, date_format: DateFormat) -> Column:
    if not date_format.field_order:
        return value
    groups = [F.regexp_extract(value, date_format.pattern, group_index) for group_index in range(1, 8)]
    year, month, day = (groups[date_format.field_order.index(field)] for field in "ymd")
    hour_text, minutes, meridiem, time_zone = groups[3:]
    if date_format.has_month_name:
        month = F.ceil(F.position(F.lower(month), F.lit(" ".join(MONTH_ABBREVIATIONS))) / len("jan "))
    century = F.when(F.length(year) == 4, "").when(year < str(PIVOT_YEAR), "20").otherwise("19")
    hour = F.concat(F.lit("0"), hour_text).cast("int")
    afternoon_offset = F.when(F.lower(meridiem) == "p", 12).otherwise(0)
    hour = F.when(meridiem == "", hour).otherwise(hour % 12 + afternoon_offset)
    minutes_and_seconds = F.when(F.length(minutes) > 2, minutes).otherwise(
        F.concat(F.lpad(minutes, 2, "0"), F.lit(":00"))
    )
    return F.format_string(
        "%s%s-%s-%s %s:%s%s", century, year, month, day, hour, minutes_and_seconds, F.upper(time_zone)
    )
