"""Selects the validity rules of a column from its sample."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import count_values
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.value_rules.text import is_placeholder
from garf_spark.value_rules.validity.base import ValidityRule
from garf_spark.value_rules.validity.checksums import ChecksumRule
from garf_spark.value_rules.validity.dates import CalendarRule
from garf_spark.value_rules.validity.hosts import HostRule
from garf_spark.value_rules.validity.patterns import CodePatternRule
from garf_spark.value_rules.validity.spreadsheets import DateConversionRule, ScientificNotationRule
from garf_spark.value_rules.validity.standards import StandardCodeRule


def learn_validity_rules(
    column: int, profile: ColumnProfile, values: pa.Array, languages: Sequence[str], has_tenants: bool
) -> list[ValidityRule]:
    """Learn the rules that define the valid values of one string column.

    Args:
        column: The index of the column.
        profile: Its profile.
        values: Its values in the uniform sample.
        languages: The result of `detect_languages` for the column.
        has_tenants: If true, no rule writes a value that it knows from other rows.
    """
    values, counts = count_values(values)
    is_present = ~is_placeholder(values)
    values = pc.filter(values, is_present)
    counts = counts[is_present]
    if not len(values):
        return []
    if profile.is_temporal:
        calendar_rule = CalendarRule.from_counts(column, values, counts, has_tenants)
        return [calendar_rule] if calendar_rule else []
    rules: list[ValidityRule | None] = [
        ScientificNotationRule.from_counts(column, values, counts),
        DateConversionRule.from_counts(column, values, counts),
    ]
    # A column has one type of code. A correction by the pattern alone could fail the checksum.
    code_rule: ValidityRule | None = ChecksumRule.from_counts(column, values, counts, has_tenants)
    code_rule = code_rule or StandardCodeRule.from_counts(column, values, counts, has_tenants)
    if not code_rule and not has_tenants:
        code_rule = HostRule.from_counts(column, values, counts, languages)
    if not code_rule and profile.role is not ColumnRole.MEASURE:
        code_rule = CodePatternRule.from_counts(column, values, counts, has_tenants)
    return [rule for rule in (*rules, code_rule) if rule]
