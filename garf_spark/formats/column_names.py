"""Unique column names for inputs that allow blank or duplicate ones: CSV, JSON Lines and pandas."""

from __future__ import annotations

from collections.abc import Iterable


def deduplicate_column_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Make `names` distinct from each other and from `taken`, ignoring case as Spark does.

    A blank name at index 3 becomes `_c3`, and the second `name` becomes `name_2`.
    """
    requested_names = [name.strip() or f"_c{index}" for index, name in enumerate(names)]
    used_names = {name.lower() for name in taken}
    reserved_names = {name.lower() for name in requested_names}
    unique_names = []
    for requested_name in requested_names:
        name = requested_name
        suffix = 1
        while name.lower() in used_names or (name != requested_name and name.lower() in reserved_names):
            suffix += 1
            name = f"{requested_name}_{suffix}"
        used_names.add(name.lower())
        unique_names.append(name)
    return unique_names
