"""Infers the layouts that a date or time can have from its shape: its text with each digit replaced by 9."""

from __future__ import annotations

import re
from functools import lru_cache

from garf_spark.normalization.value_formats.date_layouts import (
    MERIDIEM_PATTERN,
    ORDINAL_PATTERN,
    WEEKDAY_PATTERN,
)

# Stands for the time of day while the date is analyzed.
_TIME_MARKER = "\0"
_TIME_REGEX = re.compile(
    rf"(?:(?P<leading>{MERIDIEM_PATTERN}) ?)?(?:(?<!9)|(?<=^9{{8}}))"
    r"(?P<clock>99?(?:[:h]|[時时点시] ?)99(?:(?::|[分분] ?)99(?:[.,]9{1,9})?)?[分분秒초]?"
    # Periods, or no separator, mark a time only after a date.
    r"|(?<=9999 )99?\.99(?:\.99)?|(?<=9{8}[T ])9999(?:99)?|(?<=^9{8})9{6}$)(?!9)"
    rf"(?: ?(?P<trailing>{MERIDIEM_PATTERN}))?(?: ?(?P<zone>Z|UTC|GMT|[+-]99:?99))?"
)
_WORD_REGEX = re.compile(r"[^\s9,/.\0%年月日년월일-]+\.?")
# Words and symbols that join the parts of a date, or abbreviate "year" or "o'clock".
_CONNECTORS = frozenset(["t", "de", "del", "of", "at", "um", "à", "uhr", "г", "года", "р", "r", ":", "_"])
_ORDERS_BY_COMPACT_WIDTH = {8: ("Ymd", "dmY", "mdY"), 6: ("ymd", "dmy", "mdy")}
# By the fields of a date: n has one or two digits, Y has four, and b is a word.
_ORDERS_BY_FIELDS = {
    "Ynn": ("Ymd", "Ydm"),
    "nnY": ("dmY", "mdY"),
    "nnn": ("dmy", "mdy", "ymd"),
    "nbY": ("dbY",),
    "bnY": ("bdY",),
    "Ybn": ("Ybd",),
    "nbn": ("dby",),
    "bnn": ("bdy",),
    "Yn": ("Ym",),
    "nY": ("mY",),
    "bY": ("bY",),
}
_FIELD_REGEX = re.compile("%b|9+")
# With periods, these are versions or decimal numbers.
_NOT_A_DATE_REGEX = re.compile(r"(?!99\.99\.99)99?\.99?\.99?|9+[., ]9+")


@lru_cache(maxsize=4096)
def infer_layouts(shape: str) -> tuple[str, ...]:
    """Return the layouts that values of `shape` can have. They differ in the order of the date's fields."""
    if "%" in shape or "\\" in shape or _TIME_MARKER in shape:
        return ()
    time_layout = ""
    if match := _TIME_REGEX.search(shape):
        time_layout = _infer_time_layout(match)
        if not time_layout:
            return ()
        shape = shape[: match.start()] + _TIME_MARKER + shape[match.end() :]
    date_layouts = [shape] if shape == _TIME_MARKER else _infer_date_layouts(shape)
    return tuple(layout.replace(_TIME_MARKER, time_layout) for layout in date_layouts)


def _infer_time_layout(match: re.Match[str]) -> str:
    if match["leading"] and match["trailing"]:
        return ""
    directives = iter(["%I" if match["leading"] or match["trailing"] else "%H", "%M", "%S", "%f"])
    field_pattern = "99" if match["clock"].isdigit() else "9+"
    replacements = {
        "leading": "%p",
        "clock": re.sub(field_pattern, lambda _: next(directives), match["clock"]),
        "trailing": "%p",
        "zone": "%z",
    }
    layout = ""
    position = match.start()
    for group, replacement in replacements.items():
        if match[group]:
            layout += match.string[position : match.start(group)] + replacement
            position = match.end(group)
    return layout


def _infer_date_layouts(shape: str) -> list[str]:
    if _NOT_A_DATE_REGEX.fullmatch(shape):
        return []
    template = _WORD_REGEX.sub(_replace_word, shape)
    fields = _FIELD_REGEX.findall(template)
    if template.count("%a") > 1 or template.count("%o") > 1:
        return []
    if len(fields) == 1:
        compact_orders = _ORDERS_BY_COMPACT_WIDTH.get(len(fields[0]), ())
        return [template.replace(fields[0], "%" + "%".join(order)) for order in compact_orders]
    kinds = "".join({"%b": "b", "9999": "Y", "9": "n", "99": "n"}.get(field, "?") for field in fields)
    orders = _ORDERS_BY_FIELDS.get(kinds, ())
    if "年" in shape or "년" in shape:
        orders = tuple(order for order in orders if order.lower() in ("ymd", "ym"))
    literals = _FIELD_REGEX.split(template)
    return [
        literals[0]
        + "".join(f"%{field}{literal}" for field, literal in zip(order, literals[1:], strict=True))
        for order in orders
        if len(order) == 3 or _TIME_MARKER not in shape
    ]


def _replace_word(match: re.Match[str]) -> str:
    word = match[0]
    if word.lower().rstrip(".") in _CONNECTORS:
        return word
    if re.fullmatch(ORDINAL_PATTERN, word):
        return "%o"
    return "%a" if re.fullmatch(WEEKDAY_PATTERN, word) else "%b"
