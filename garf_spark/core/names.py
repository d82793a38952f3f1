"""Checks of user-supplied names, such as those of columns and settings."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable

_MAX_LISTED_NAMES = 20


def suggest_name(name: str, valid_names: list[str]) -> str:
    """Return the remedy for the unknown `name`: the closest of `valid_names`, or else a list of them."""
    name_by_lowercase = {candidate.lower(): candidate for candidate in valid_names}
    if matches := difflib.get_close_matches(name.lower(), name_by_lowercase, n=1):
        return f"Did you mean {name_by_lowercase[matches[0]]!r}?"
    suffix = ", ..." if len(valid_names) > _MAX_LISTED_NAMES else "."
    return f"Choose from {', '.join(map(repr, valid_names[:_MAX_LISTED_NAMES]))}{suffix}"


def find_case_collision(names: Iterable[str]) -> tuple[str, str] | None:
    """Return the first two `names` that are equal ignoring case, which Spark resolves to one column."""
    name_by_lowercase: dict[str, str] = {}
    for name in names:
        if name.lower() in name_by_lowercase:
            return name_by_lowercase[name.lower()], name
        name_by_lowercase[name.lower()] = name
    return None


def split_comma_separated(values: Iterable[str], column_names: Collection[str]) -> list[str]:
    """Split each of `values` at its commas, unless it is one of `column_names`."""
    return [name for value in values for name in ([value] if value in column_names else value.split(","))]
