"""Orders the rows of a sample by age, from their values: a table's physical order is not stable."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, count_values
from garf_spark.core.date_syntax import DATE_FORMATS, MONTH_ABBREVIATIONS, PIVOT_YEAR, DateFormat
from garf_spark.core.number_syntax import UNSIGNED_INTEGER_PATTERN, parse_numbers
from garf_spark.generation.sample_codes import SampleCodes
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.value_rules.text import extract_digits, replace_pattern

# Of each type: dates, and sequences.
MAX_ORDER_COLUMNS = 3
# The codes of a sequence have one prefix and suffix in at least this fraction of the values.
MIN_SAME_AFFIX_FRACTION = 0.95
# A code that repeats more often on average names an entity, not an order with its lines.
MAX_ROWS_PER_CODE = 10
# Bare numbers are a sequence, and no amounts, only if they are unique and use this fraction of their range.
MIN_SEQUENCE_DENSITY = 0.1
MIN_UNIQUE_FRACTION = 0.99
# A float holds this many digits exactly.
_MAX_SEQUENCE_DIGITS = 15


def find_row_orders(sample: SampleCodes) -> Iterator[tuple[int, Array]]:
    """Yield each date or sequence column of `sample` with a number per row that grows with time, or NaN."""
    plan = sample.plan
    for column in [column for column in plan.time_columns if column in sample.values][:MAX_ORDER_COLUMNS]:
        yield column, _parse_days(sample.values[column], plan.columns[column])[sample.codes[column]]
    sequence_count = 0
    for column, values in sample.values.items():
        numbers = _parse_sequence(values, plan.columns[column], sample.row_count)
        if numbers is not None:
            yield column, numbers[sample.codes[column]]
            sequence_count += 1
            if sequence_count == MAX_ORDER_COLUMNS:
                return


def _parse_sequence(values: pa.Array, profile: ColumnProfile, row_count: int) -> Array | None:
    """Return the number in each of the distinct `values`, or None if they are no sequence."""
    is_code = profile.role in (ColumnRole.KEY, ColumnRole.CATEGORY) and not profile.is_temporal
    if not is_code or len(values) * MAX_ROWS_PER_CODE < row_count:
        return None
    if count_values(replace_pattern(values, r"\d+", "0"))[1].max() < MIN_SAME_AFFIX_FRACTION * len(values):
        return None
    numbers = parse_numbers(extract_digits(values), UNSIGNED_INTEGER_PATTERN)
    numbers = np.where(numbers < 10**_MAX_SEQUENCE_DIGITS, numbers, np.nan)
    if np.isnan(numbers).all():
        return None
    if not profile.is_numeric:
        return numbers
    is_dense = profile.distinct_count >= MIN_SEQUENCE_DENSITY * (np.nanmax(numbers) - np.nanmin(numbers))
    return numbers if is_dense and len(values) >= MIN_UNIQUE_FRACTION * row_count else None


def _parse_days(values: pa.Array, profile: ColumnProfile) -> Array:
    """Return each of `values` as the number YYYYMMDD, or NaN."""
    # The text of a typed column is in ISO format.
    formats = [DATE_FORMATS[name] for name in profile.date_formats] or [DateFormat(r"\d{4}-\d\d")]
    regexes = [re.compile(date_format.pattern) for date_format in formats]
    result = np.full(len(values), np.nan)
    for index, value in enumerate(values.to_pylist()):
        for date_format, regex in zip(formats, regexes, strict=True):
            if match := regex.match(value):
                result[index] = _convert_to_day(match, date_format)
                break
    return result


def _convert_to_day(match: re.Match[str], date_format: DateFormat) -> int:
    if date_format.field_order:
        year, month, day = (match[date_format.field_order.index(field) + 1] for field in "ymd")
    else:
        year, month, day = (*re.findall(r"\d+", match.string), "1")[:3]
    month_number = MONTH_ABBREVIATIONS.index(month.lower()) + 1 if date_format.has_month_name else int(month)
    century = 0 if len(year) > 2 else 2000 if int(year) < PIVOT_YEAR else 1900
    return (century + int(year)) * 10_000 + month_number * 100 + int(day)
