"""Keeps a spreadsheet from evaluating the values of a CSV file."""

from __future__ import annotations

import re

# Where a spreadsheet would start a formula. It may split a line at semicolons too.
_FORMULA_PATTERN = r'(?=[\s"]*[-=+@－＝＋＠])'
_FORMULA_START = re.compile(f"(^|;){_FORMULA_PATTERN}")
_ESCAPED_FORMULA_START = re.compile(f"(^|;)'{_FORMULA_PATTERN}")


def escape_formulas(value: str) -> str:
    """Return `value` with an apostrophe before anything that would start a formula."""
    return _FORMULA_START.sub(r"\1'", value)


def unescape_formulas(value: str) -> str:
    """Return `value` without the apostrophes of `escape_formulas`."""
    return _ESCAPED_FORMULA_START.sub(r"\1", value)
