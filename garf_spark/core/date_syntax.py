"""The syntaxes of dates and timestamps in text cells. The patterns are valid in both Python and Java."""

from __future__ import annotations

from dataclasses import dataclass

# Unanchored. Dates in this syntax sort chronologically as strings.
ISO_DATE_PATTERN = r"\d{4}-\d\d-\d\d"
# Unanchored. Any text that begins with a numeric date, without validation of the month and day.
NUMERIC_DATE_PREFIX_PATTERN = rf"{ISO_DATE_PATTERN}.*|\d\d?[/.]\d\d?[/.]\d{{4}}.*"

MONTH_ABBREVIATIONS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Two-digit years from this one belong to the 20th century, as in POSIX.
PIVOT_YEAR = 69

_MONTH_NAME = rf"({'|'.join(MONTH_ABBREVIATIONS)})(?:[a-z]*(?:ary|ch|il|e|y|ust|t|ber))?\.?"
_MONTH = r"(0?[1-9]|1[0-2])"
_DAY = r"(0?[1-9]|[12][0-9]|3[01])"
_ORDINAL_DAY = _DAY + "(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FULL_YEAR = r"([0-9]{4})"
# A two-digit year must not follow a period: 1.2.10 is a version, not a date.
_YEAR = r"([0-9]{4}|(?<!\.)[0-9]{2})"
_TIME_ZONE = r"(z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)"
_MINUTES_AND_SECONDS = r"([0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?)"
_TIME = rf"(?:(?:t|,? )([0-9][0-9]?):{_MINUTES_AND_SECONDS} ?(?:([ap])\.?m\.?)? ?{_TIME_ZONE}?)?"
_ISO_TIME = rf"(?:[T ][0-9]{{2}}:{_MINUTES_AND_SECONDS}(?:Z|[+-][0-9]{{2}}:[0-9]{{2}})?)?"

# A time of day that ends in a time zone.
ZONED_TIME_PATTERN = rf"(?i):[0-9]{{2}}[^:]*?{_TIME_ZONE} *$"


@dataclass(frozen=True)
class DateFormat:
    """One syntax of a date with an optional time of day."""

    # If `field_order` is set, its groups are the three date fields, the hour, the minutes and seconds,
    # the `a` or `p` of a 12-hour time, and the time zone.
    pattern: str
    # The order of the year, month and day groups, such as "dmy". Empty if Spark's cast parses the format.
    field_order: str = ""
    has_month_name: bool = False


def _add_optional_time(date_pattern: str) -> str:
    return rf"(?i)^ *{date_pattern}{_TIME} *$"


# Models store the keys. Earlier formats take precedence; ISO is the most frequent and the cheapest to parse.
DATE_FORMATS = {
    "iso": DateFormat(rf"^[0-9]{{4}}-{_MONTH}-{_DAY}{_ISO_TIME}$|^(?:19|20)[0-9]{{2}}-(?:0[1-9]|1[0-2])$"),
    "year first": DateFormat(_add_optional_time(rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}"), "ymd"),
    "compact": DateFormat(
        _add_optional_time(r"((?:19|20)[0-9]{2})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])"), "ymd"
    ),
    "day first": DateFormat(_add_optional_time(rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}"), "dmy"),
    "month first": DateFormat(_add_optional_time(rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}"), "mdy"),
    "day, month name": DateFormat(
        _add_optional_time(rf"{_WEEKDAY}{_ORDINAL_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}"),
        "dmy",
        has_month_name=True,
    ),
    "month name, day": DateFormat(
        _add_optional_time(rf"{_WEEKDAY}{_MONTH_NAME}[-/ ]{_ORDINAL_DAY},?[-/ ]{_YEAR}"),
        "mdy",
        has_month_name=True,
    ),
}
