"""Evaluate `--where` on one row, for the subset of SQL whose result can be reproduced without Spark."""

from __future__ import annotations

import operator
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from decimal import Decimal
from typing import Any

from garf_spark.core.date_syntax import ISO_DATE_PATTERN
from garf_spark.core.field_paths import find_path_name

_NUMBER_PATTERN = r"-?\d+(?:\.\d+)?"
_LITERAL_PATTERN = rf"""(?:(?:date\s*)?'[^'\\]*'|"[^"\\]*"|{_NUMBER_PATTERN}(?![\w.])|true\b|false\b)"""
_IDENTIFIER_PATTERN = r"(?:`(?:[^`]|``)+`|\b[a-z_]\w*\b)"
_PREDICATE_PATTERN = re.compile(
    rf"""(?P<column>{_IDENTIFIER_PATTERN}(?:\.{_IDENTIFIER_PATTERN})*)\s*(?:
        (?P<operator><=|>=|<>|!=|==|=|<|>)\s*(?P<literal>{_LITERAL_PATTERN})
      | is\s+(?P<not_null>not\s+)?null\b
      | (?P<negated>not\s+)?(?:
            in\s*\((?P<list>\s*{_LITERAL_PATTERN}(?:\s*,\s*{_LITERAL_PATTERN})*\s*)\)
          | between\s+(?P<low>{_LITERAL_PATTERN})\s+and\s+(?P<high>{_LITERAL_PATTERN})))""",
    re.IGNORECASE | re.VERBOSE,
)
_CONNECTIVES_PATTERN = re.compile(r"(?:[\s()]|\b(?:and|or|not)\b)*", re.IGNORECASE)
_OPERATOR_BY_SYMBOL: dict[str, Any] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def evaluate_where_clause(
    where: str, cells: Mapping[str, str | None], spark_types: Mapping[str, str]
) -> bool | None:
    """Evaluate comparisons of columns and struct fields with literals, combined by AND, OR and NOT.

    Args:
        where: A Spark SQL condition.
        cells: The row's values as text, by column name.
        spark_types: The Spark type of each column, by name.

    Returns:
        Whether the row satisfies `where`, or None if only Spark can evaluate it.
    """
    if not _CONNECTIVES_PATTERN.fullmatch(_PREDICATE_PATTERN.sub(" ", where)):
        return None
    column_by_lower_name = {name.lower(): name for name in cells}

    def substitute_result(predicate: re.Match[str]) -> str:
        identifiers = re.findall(_IDENTIFIER_PATTERN, predicate["column"].lower())
        path = tuple(re.sub("^`|`$", "", identifier).replace("``", "`") for identifier in identifiers)
        column = column_by_lower_name[find_path_name(path, column_by_lower_name)]
        result = _evaluate_predicate(predicate, cells[column], spark_types.get(column, ""))
        return " NULL " if result is None else f" {int(result)} "

    try:
        # SQLite receives only truth values, and has the same three-valued logic as Spark.
        with closing(sqlite3.connect(":memory:")) as connection:
            query = f"SELECT {_PREDICATE_PATTERN.sub(substitute_result, where)}"
            return bool(connection.execute(query).fetchone()[0])
    except (KeyError, ValueError, sqlite3.Error):
        return None


def _evaluate_predicate(predicate: re.Match[str], cell: str | None, spark_type: str) -> bool | None:
    if not (predicate["operator"] or predicate["list"] or predicate["low"]):
        return (cell is None) != bool(predicate["not_null"])
    if cell is None:
        return None

    def compare_cell(symbol: str, literal: str) -> bool:
        return bool(_OPERATOR_BY_SYMBOL[symbol](*_coerce_operands(cell, spark_type, literal)))

    if predicate["operator"]:
        return compare_cell(predicate["operator"], predicate["literal"])
    if predicate["list"]:
        literals = re.findall(_LITERAL_PATTERN, predicate["list"], re.IGNORECASE)
        is_match = any(compare_cell("=", literal) for literal in literals)
    else:
        is_match = compare_cell(">=", predicate["low"]) and compare_cell("<=", predicate["high"])
    return is_match != bool(predicate["negated"])


def _coerce_operands(cell: str, spark_type: str, literal: str) -> tuple[Any, Any]:
    """Convert `cell` and `literal` to one type. Raises ValueError if Spark's coercion could differ."""
    is_quoted = literal[-1] in "'\""
    is_date = literal.lower().startswith("date")
    text = literal[literal.index(literal[-1]) + 1 : -1] if is_quoted else literal.lower()
    if spark_type == "string" and is_quoted and not is_date:
        return cell, text
    if spark_type in ("date", "string") and all(
        re.fullmatch(ISO_DATE_PATTERN, side) for side in (cell, text)
    ):
        return cell, text
    if spark_type == "boolean" and text in ("true", "false"):
        return cell, text
    if not is_quoted and re.fullmatch(_NUMBER_PATTERN, text):
        if spark_type == "double" and cell != "NaN":
            return float(cell), float(text)
        if spark_type.endswith("int") or spark_type.startswith("decimal"):
            return Decimal(cell), Decimal(text)
        if spark_type == "string" and all(re.fullmatch(r"-?[0-9]{1,9}", side) for side in (cell, text)):
            return int(cell), int(text)
    raise ValueError(f"Cannot compare a value of type {spark_type!r} with the literal {literal}.")
