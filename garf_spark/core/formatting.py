"""Formatting of numbers and user-supplied text for reports and terminal output."""

from __future__ import annotations

from garf_spark.core.terminal_text import escape_control_characters

DEFAULT_MAX_TEXT_LENGTH = 200
_MAX_VALUE_LENGTH = 50
# A longer common prefix of an old and a new value is cut to its last `_PREFIX_CONTEXT_LENGTH` characters.
_MAX_PREFIX_LENGTH = 30
_PREFIX_CONTEXT_LENGTH = 15


def format_text(value: object, max_length: int = DEFAULT_MAX_TEXT_LENGTH) -> str:
    """Truncate `value` to `max_length` and escape its control characters. HTML escaping is left to Jinja."""
    return escape_control_characters(value, max_length)


def format_number(value: float) -> str:
    """Round `value` to an integer, with thousands separators."""
    return f"{value:,.0f}"


def format_count(value: float, noun: str, plural: str = "") -> str:
    """Format `value` with `noun`, or with `plural` (by default `noun` + "s") unless it rounds to 1."""
    return f"{format_number(value)} {noun if round(value) == 1 else plural or noun + 's'}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage that is 0% or 100% only if `fraction` is exactly 0 or 1."""
    if 0.999 < fraction < 1:
        return ">99.9%"
    if 0 < fraction < 0.0001:
        return "<0.01%"
    return f"{100 * fraction:.{2 if fraction < 0.01 else 1}f}".rstrip("0").rstrip(".") + "%"


def quote_value(value: object) -> str:
    """Return the cell `value` truncated, escaped and in quotes, or "a blank" if it is empty."""
    return f'"{escape_control_characters(value, _MAX_VALUE_LENGTH)}"' if value else "a blank"


def format_value_pair(old_value: str | None, new_value: str | None) -> tuple[str, str]:
    """Quote `old_value` and `new_value`. Long values are shown from shortly before their first difference."""
    from rapidfuzz.distance import Prefix

    values = [old_value or "", new_value or ""]
    prefix_length = Prefix.similarity(*values)
    if prefix_length > _MAX_PREFIX_LENGTH:
        values = ["..." + value[prefix_length - _PREFIX_CONTEXT_LENGTH :] for value in values]
    return quote_value(values[0]), quote_value(values[1])
