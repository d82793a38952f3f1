"""Dataclass fields that validate a setting, and the parsers of their values.

Each `parse_*` function validates and normalizes one value. Its ValueError describes the expected value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import field, fields
from datetime import date
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any

from garf_spark.core.errors import GarfError


def parse_names(value: object) -> tuple[str, ...]:
    """Return the distinct names in `value`, which is None, one name or an iterable of names."""
    names = () if value is None else (value,) if isinstance(value, str) else value
    if isinstance(names, Iterable):
        names = tuple(names)
        if all(isinstance(name, str) for name in names):
            return tuple(dict.fromkeys(names))
    raise ValueError("a column name or a list of names")


def parse_boolean(value: object) -> bool:
    """Return `value` if it is a bool."""
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def create_integer_parser(minimum: int, maximum: int) -> Callable[[object], int]:
    """Return a parser that accepts the integers from `minimum` to `maximum`, inclusive."""

    def parse_integer(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
            raise ValueError(f"an integer from {minimum:,} to {maximum:,}")
        return int(value)

    return parse_integer


def create_choice_parser(choices: tuple[str, ...]) -> Callable[[object], str]:
    """Return a parser that accepts only the strings in `choices`."""

    def parse_choice(value: object) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return str(value)

    return parse_choice


def parse_probability(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError("a number from 0 to 1")
    return float(value)


def parse_path(value: object) -> str:
    if not isinstance(value, str | PathLike) or not value:
        raise ValueError("a path")
    return str(fspath(value))


class DataFrameLabel(str):
    """The name under which a setting shows a DataFrame. A stored or pickled copy is a plain string.

    Attributes:
        dataframe: The Spark or pandas DataFrame.
    """

    dataframe: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (self[:],)


def parse_table(value: Any, label: str = "DataFrame") -> str:
    """Return the path or catalog name `value` as a string, and a DataFrame as a `label` that holds it."""
    if isinstance(value, str | PathLike) and value:
        return value if isinstance(value, str) else str(fspath(value))
    if not hasattr(type(value), "dtypes"):
        raise ValueError("a path, a catalog name, or a Spark or pandas DataFrame")
    labeled_dataframe = DataFrameLabel(label)
    labeled_dataframe.dataframe = value
    return labeled_dataframe


def parse_tables(value: object) -> tuple[str, ...]:
    """Return the distinct tables in `value`, which is None, one table or a list of tables."""
    tables = () if value is None else value if isinstance(value, list | tuple) else (value,)
    return tuple(
        dict.fromkeys(parse_table(table, f"DataFrame {number}") for number, table in enumerate(tables, 1))
    )


def parse_label(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral | date) or not str(value).strip():
        raise ValueError("a text that is not blank")
    return str(value)


def parse_sql_condition(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("a Spark SQL condition, such as \"day = '2024-05-01'\"")
    return value


def parse_change_limit(value: object) -> int | str:
    """Return a cell count as an int, or a fraction of the cells as a percentage such as "5%"."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9]+", text) and not isinstance(value, bool):
        return int(text)
    with suppress(ValueError):
        percent = float(text[:-1]) if text.endswith("%") else 100 * float(text)
        # 1.0 is ambiguous: one cell, or all cells.
        if 0 <= percent < 100 or (percent == 100 and text.endswith("%")):
            return f"{percent:.12g}%"
    raise ValueError("a percentage of the cells, such as 2%, or an integer number of cells")


def parse_encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise ValueError("the name of an encoding, such as utf-8, windows-1252 or utf-16") from None
    return str(value)


def parse_ascii_character(value: object) -> str:
    value = "\t" if value in ("tab", "\\t") else value
    if not isinstance(value, str) or len(value) != 1 or not value.isascii() or value in "\r\n":
        raise ValueError("one ASCII character, or tab")
    return value


def define_setting(
    default: Any,
    parser: Callable[[Any], Any],
    help_text: str,
    flag_type: type = str,
    per_run: bool = False,
) -> Any:
    """Return a dataclass field from which both the validation and the command-line flag are generated.

    Args:
        default: The value if the user gives none.
        parser: Validates and normalizes a value, as the `parse_*` functions do.
        help_text: The description in `--help`.
        flag_type: Converts the text of the flag, before `parser` runs.
        per_run: The setting is not inherited from a saved model.
    """
    metadata = {"parser": parser, "help": help_text, "flag_type": flag_type, "per_run": per_run}
    return field(default=default, metadata=metadata)


def normalize_fields(settings: Any) -> None:
    """Validate and normalize, in place, each `define_setting` field of the frozen dataclass `settings`."""
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value is None and setting.default is None:
            continue
        try:
            object.__setattr__(settings, setting.name, setting.metadata["parser"](value))
        except ValueError as expected:
            raise GarfError(f"The setting {setting.name} is {value!r}. Give {expected}.") from None
