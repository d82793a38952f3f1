import numpy as np
import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.core.number_syntax import (
    COMPARABLE_NUMBER_PATTERN,
    FLOAT_PATTERN,
    FORMATTED_NUMBER_PATTERN,
    PLAIN_DECIMAL_PATTERN,
    UNSIGNED_INTEGER_PATTERN,
    parse_numbers,
)


@pytest.mark.parametrize(
    ("pattern", "number_by_text", "rejected_texts"),
    [
        (UNSIGNED_INTEGER_PATTERN, {"007": 7}, ["-1", "1.0", "٣"]),
        (PLAIN_DECIMAL_PATTERN, {"-1.5": -1.5, "2.": 2, ".5": 0.5}, ["+1", "1e3", "1,000"]),
        (FLOAT_PATTERN, {"+1e300": 1e300, "2.": 2}, ["inf", "nan", " 1"]),
        (COMPARABLE_NUMBER_PATTERN, {"+1E-2": 0.01}, ["2.", "1e300", "1\n"]),
        (FORMATTED_NUMBER_PATTERN, {" -1,234.5 ": -1234.5, "7\n": 7}, ["12,34", "$5"]),
    ],
)
def test_parse_numbers_returns_nan_outside_the_syntax(pattern, number_by_text, rejected_texts):
    rejected = [*rejected_texts, "", None]
    numbers = parse_numbers(to_string_array([*number_by_text, *rejected]), pattern)
    np.testing.assert_array_equal(numbers, [*number_by_text.values(), *[np.nan] * len(rejected)])
