"""Parses the audit table's arrow notation: `[Zip] -> City` and `[Zip = "36301"] -> [City = "Dothan"]`."""

from __future__ import annotations

import re
from collections.abc import Sequence

_DEPENDENCY = re.compile(
    r"\s*\[(?P<lhs>[^\]]*)\]\s*(?:->|→)\s*(?:\[(?P<bracketed_rhs>[^\]]+)\]|(?P<rhs>\S.*?))\s*"
)
_PAIR = r'([^"=]+)=\s*"([^"]*)"\s*'
_RULE = re.compile(rf"\s*\[(?P<lhs>(?:{_PAIR}(?:,{_PAIR})*)?)\]\s*(?:->|→)\s*\[(?P<rhs>{_PAIR})\]\s*")

# A rule as (column name, value) pairs, with the right-hand side last.
ColumnValuePairs = list[tuple[str, str]]


def parse_dependency(text: str) -> tuple[list[str], str] | None:
    """Return the left-hand names and the right-hand name in `text`, or None if it is not a dependency."""
    if '"' in text or "=" in text or not (match := _DEPENDENCY.fullmatch(text)):
        return None
    lhs = [name.strip() for name in match["lhs"].split(",") if name.strip()]
    return lhs, (match["bracketed_rhs"] or match["rhs"]).strip()


def parse_rule(text: str) -> ColumnValuePairs | None:
    """Return the columns and values in `text`, or None if it is not a rule. No value may contain a quote."""
    if not (match := _RULE.fullmatch(text)):
        return None
    pairs = re.findall(f",?{_PAIR}", match["lhs"]) + re.findall(_PAIR, match["rhs"])
    return [(name.strip(), value) for name, value in pairs]


def parse_audit_rule(text: str, rhs_name: str, column_names: Sequence[str]) -> ColumnValuePairs | None:
    """Like `parse_rule`, for the audit table's unescaped text, in which only column names delimit values.

    Args:
        text: The `rule` of an audit row.
        rhs_name: The `column` of that row.
        column_names: All columns of the table.
    """
    lhs_text, separator, rhs_text = text.partition(f'] -> [{rhs_name} = "')
    if not separator or not rhs_text.endswith('"]'):
        return None
    if lhs_text == "[":
        return [(rhs_name, rhs_text[:-2])]
    # The audit table sorts a left-hand side by column name.
    names = sorted(column_names)
    first_name = max((name for name in names if lhs_text.startswith(f'[{name} = "')), key=len, default=None)
    if first_name is None or not lhs_text.endswith('"'):
        return None
    pairs = [(first_name, lhs_text[len(f'[{first_name} = "') : -1])]
    for name in names[names.index(first_name) + 1 :]:
        value, separator, remainder = pairs[-1][1].partition(f'", {name} = "')
        if separator:
            pairs[-1:] = [(pairs[-1][0], value), (name, remainder)]
    return [*pairs, (rhs_name, rhs_text[:-2])]
