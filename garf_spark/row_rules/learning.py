"""Learns all row rules of a table from its sample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.row_rules.arithmetic import ArithmeticRule
from garf_spark.row_rules.base import RowRule
from garf_spark.row_rules.identity_search import find_identities
from garf_spark.row_rules.number_formats import NumberFormat, detect_number_format
from garf_spark.row_rules.order_search import learn_order_rules
from garf_spark.row_rules.part_search import learn_part_rules
from garf_spark.row_rules.sample import RowSample
from garf_spark.row_rules.scale import ScaleRule
from garf_spark.rules.strength import MIN_STRONG_STRENGTH, MeasuredDependency

# Identities are searched in this many rows, and then measured on the whole sample.
MAX_SEARCHED_ROWS = 4_000
# The search grows with the square of the numeric columns. Those with most distinct values are kept.
MAX_NUMERIC_COLUMNS = 100


def learn_row_rules(
    profile: TableProfile, sample: TableSample, dependencies: Sequence[MeasuredDependency]
) -> list[RowRule]:
    """Return the rules that hold in `sample` and may change or list a cell.

    Args:
        profile: The profile of the table.
        sample: Its normalized samples.
        dependencies: The selected dependencies.
    """
    uniform = RowSample(sample.uniform, profile.columns)
    if not len(uniform):
        return []
    search_sample = uniform.subsample_rows(MAX_SEARCHED_ROWS)
    formats = _detect_formats(search_sample, sample.tenant_columns)
    numbers = {
        column: number_format.parse_values(search_sample.get_values(column))
        for column, number_format in formats.items()
    }
    arithmetic_rules = ArithmeticRule.learn_rules(uniform, find_identities(numbers, formats), formats)
    arithmetic_columns = {column for rule in arithmetic_rules for column in rule.target_columns}
    other_formats = {column: formats[column] for column in formats if column not in arithmetic_columns}

    # A code or a timestamp makes each row a distinct tuple. Only errors in the sample justify that cost.
    is_large_table = profile.row_count > len(uniform)
    determined_columns = {
        measured.dependency.rhs
        for measured in dependencies
        if is_large_table and measured.strength >= MIN_STRONG_STRENGTH
    }
    optional_rules = [
        *learn_order_rules(uniform, other_formats),
        *learn_part_rules(uniform, determined_columns, has_tenants=bool(sample.tenant_columns)),
    ]
    rules = [
        *arithmetic_rules,
        *_learn_scale_rules(uniform, sample, other_formats, dependencies),
        *(rule for rule in optional_rules if rule.violation_rate or not is_large_table),
    ]
    return [
        rule for rule in rules if any(profile.columns[column].is_repairable for column in rule.target_columns)
    ]


def _detect_formats(sample: RowSample, tenant_columns: Sequence[int]) -> dict[int, NumberFormat]:
    columns = sorted(
        set(sample.column_indices).difference(tenant_columns),
        key=lambda column: (-sample.columns[column].distinct_count, column),
    )
    detected = (
        (column, number_format)
        for column in columns
        if (number_format := detect_number_format(sample, column))
    )
    return dict(sorted(islice(detected, MAX_NUMERIC_COLUMNS)))


def _learn_scale_rules(
    uniform: RowSample,
    sample: TableSample,
    formats: Mapping[int, NumberFormat],
    dependencies: Sequence[MeasuredDependency],
) -> Iterator[ScaleRule]:
    grouped = uniform if sample.grouped is sample.uniform else RowSample(sample.grouped, uniform.columns)
    for column, number_format in formats.items():
        left_hand_sides = [
            (*sample.tenant_columns, *measured.dependency.lhs)
            for measured in dependencies
            if measured.dependency.rhs == column and measured.strength >= MIN_STRONG_STRENGTH
        ]
        if left_hand_sides and (
            rule := ScaleRule.from_sample(uniform, grouped, column, number_format, left_hand_sides)
        ):
            yield rule
