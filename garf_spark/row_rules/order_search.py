"""Finds the pairs of columns whose order is a constraint, and not an accident of their ranges."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.row_rules.order import OrderedColumn, OrderRule
from garf_spark.row_rules.sample import RowSample
from garf_spark.row_rules.times import ISO_FORMAT, SECONDS_PER_DAY, SECONDS_PER_HOUR

# The pairs grow with the square of these, for dates and for numbers.
MAX_ORDERED_COLUMNS = 24
MAX_ORDER_RULES = 8
MAX_SEARCHED_ROWS = 2_000
# The rows with a strict order that are needed. A copy of a column has none.
MIN_ORDERED_ROWS = 50
# More violations than these are early deliveries, or sales at a loss.
MAX_DATE_VIOLATION_RATE = 0.05
MAX_NUMBER_VIOLATION_RATE = 0.02
# With the values of other rows, at least this fraction must violate the order. Otherwise the ranges imply it.
MIN_CHANCE_VIOLATION_RATE = 0.15
# A constraint cuts the gaps off at zero, where a natural tail continues: within the median
# violation's distance of zero, this many times as many rows must be on the valid side.
MIN_BOUNDARY_RATIO = 8
# Two amounts are comparable if this fraction of the rows has a gap of at most this fraction of the larger.
MIN_CLOSE_FRACTION = 0.05
MAX_CLOSE_GAP = 0.1
# Fewer distinct numbers are codes or ratings.
MIN_DISTINCT_NUMBERS = 10
# The fraction of the values that lies outside each end of a usual range.
RANGE_TAIL = 0.005
# A column has no time of day if this fraction of its values is at midnight.
MIN_MIDNIGHT_FRACTION = 0.9


def learn_order_rules(sample: RowSample, formats: Mapping[int, NumberFormat]) -> list[OrderRule]:
    """Return orders between dates, and then between numbers, of which none follows from the others.

    Args:
        sample: The uniform sample.
        formats: The format of each numeric column that no identity checks more precisely.
    """
    date_columns = [
        OrderedColumn(index, column.date_formats or (ISO_FORMAT,))
        for index, column in enumerate(sample.columns)
        if column.is_temporal
    ]
    number_columns = [
        OrderedColumn(column, number_format=number_format)
        for column, number_format in formats.items()
        if sample.columns[column].distinct_count >= MIN_DISTINCT_NUMBERS
    ]
    search_sample = sample.subsample_rows(MAX_SEARCHED_ROWS)
    rules = [
        rule
        for columns in (date_columns, number_columns)
        for rule in _remove_transitive_rules(list(_find_orders(search_sample, columns[:MAX_ORDERED_COLUMNS])))
    ]
    return [rule.add_exemptions(sample).measure_support(sample) for rule in rules[:MAX_ORDER_RULES]]


def _find_orders(sample: RowSample, columns: Sequence[OrderedColumn]) -> Iterator[OrderRule]:
    if len(columns) < 2:
        return
    numbers = {side.column: side.parse_values(sample.get_values(side.column)) for side in columns}
    for lower, upper in permutations(columns, 2):
        is_tested = np.isfinite(numbers[lower.column] + numbers[upper.column])
        lower_numbers = numbers[lower.column][is_tested]
        upper_numbers = numbers[upper.column][is_tested]
        if (upper_numbers > lower_numbers).sum() < max(
            MIN_ORDERED_ROWS, 2 * int((upper_numbers < lower_numbers).sum())
        ):
            continue
        rule = OrderRule(lower=lower, upper=upper)
        if lower.number_format is None:
            compares_days = any(
                (seconds % SECONDS_PER_DAY == 0).mean() >= MIN_MIDNIGHT_FRACTION
                for seconds in (lower_numbers, upper_numbers)
            )
            # Local time goes back by an hour when daylight saving time ends.
            rule = replace(rule, compares_days=compares_days, tolerance=float(SECONDS_PER_HOUR))
        if _is_constraint(rule, lower_numbers, upper_numbers):
            yield _add_ranges(rule, lower_numbers, upper_numbers)


def _is_constraint(rule: OrderRule, lower_numbers: Array, upper_numbers: Array) -> bool:
    is_numeric = rule.lower.number_format is not None
    gaps = rule.compute_gaps(lower_numbers, upper_numbers)
    is_violated = rule.is_reversed(lower_numbers, upper_numbers)
    max_rate = MAX_NUMBER_VIOLATION_RATE if is_numeric else MAX_DATE_VIOLATION_RATE
    if is_violated.mean() > max_rate or (gaps > 0).sum() < MIN_ORDERED_ROWS:
        return False
    shuffled_numbers = np.random.default_rng(0).permutation(upper_numbers)
    if rule.is_reversed(lower_numbers, shuffled_numbers).mean() < MIN_CHANCE_VIOLATION_RATE:
        return False
    if is_numeric and (np.abs(gaps) <= MAX_CLOSE_GAP * np.abs(upper_numbers)).mean() < MIN_CLOSE_FRACTION:
        return False
    if not is_violated.any():
        return True
    distance = np.median(-gaps[is_violated])
    return bool(((gaps >= 0) & (gaps <= distance)).sum() >= MIN_BOUNDARY_RATIO * is_violated.sum())


def _add_ranges(rule: OrderRule, lower_numbers: Array, upper_numbers: Array) -> OrderRule:
    is_met = ~rule.is_reversed(lower_numbers, upper_numbers)
    lower_range, upper_range, gap_range = (
        tuple(np.quantile(numbers[is_met], (RANGE_TAIL, 1 - RANGE_TAIL)).tolist())
        for numbers in (lower_numbers, upper_numbers, rule.compute_gaps(lower_numbers, upper_numbers))
    )
    return replace(
        rule,
        lower=replace(rule.lower, usual_range=(lower_range[0], lower_range[1])),
        upper=replace(rule.upper, usual_range=(upper_range[0], upper_range[1])),
        max_gap=gap_range[1],
    )


def _remove_transitive_rules(rules: Sequence[OrderRule]) -> list[OrderRule]:
    """Return `rules` without each a <= c that follows from a <= b and b <= c."""
    pairs = {rule.target_columns for rule in rules}
    return [
        rule
        for rule in rules
        if not any(
            first == rule.lower.column and (middle, rule.upper.column) in pairs for first, middle in pairs
        )
    ]
