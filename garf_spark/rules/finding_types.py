"""The types of findings."""

from __future__ import annotations

from enum import StrEnum


class FindingType(StrEnum):
    # One pair of values, in either direction and from any rule.
    REWRITE = "rewrite"
    # A normalization rule, or a column's rules of one type.
    NORMALIZATION = "normalization"
    # The errors of one change type in a column that dependencies and spelling rules find cell by cell.
    SCATTERED = "scattered"
    # A value rule or a row rule.
    RULE = "rule"
    # An entry of the rules file, a reference table or the corrections.
    USER_INPUT = "user_input"
