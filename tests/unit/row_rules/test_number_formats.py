"""A repaired number has the notation of its column."""

import numpy as np
import pandas as pd
import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.row_rules.number_errors import NumberErrorType, classify_number_errors
from garf_spark.row_rules.number_formats import NumberFormat, detect_number_format
from garf_spark.row_rules.sample import RowSample
from tests.support.row_rules import profile_table


def detect_format(cells, data_type="string"):
    profile = profile_table({"amount": cells}, {"amount": data_type})
    return detect_number_format(RowSample(pd.DataFrame({0: cells}, dtype=object), profile.columns), 0)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234567.50", "-7.00", "0.25"],
        ["1234567.5", "-7.0", "0.25"],
        ["1234567.5", "-7", "0.25"],
        ["1.234.567,50", "-7,00", "0,25"],
        ["1\u202f234\u202f567,50 zł", "-7,00 zł", "0,25 zł"],
        ["CHF 1'234'567.50", "CHF -7.00", "CHF 0.25"],
        ["$1,234,567.50", "($7.00)", "€0.25"],
        ["₹12,34,567.50", "-₹7.00", "₹0.25"],
        ["1234567,5000", "7,0000-", "0,2500"],
    ],
)
def test_numbers_round_trip(cells):
    number_format = detect_format(cells)
    numbers = number_format.parse_values(to_string_array(cells))
    assert numbers.tolist() == [1234567.5, -7, 0.25]
    assert number_format.format_numbers(numbers, to_string_array(cells)).to_pylist() == cells


def test_other_unit_is_no_number():
    number_format = detect_format(["1.5 kg", "20 kg", "3 kg"])
    assert np.isnan(number_format.parse_values(to_string_array(["500 g", "<2 kg", "", "n/a"]))).all()


@pytest.mark.parametrize("cells", [["007", "120", "033"], ["C1204", "C9911"], ["north", "south"]])
def test_codes_have_no_format(cells):
    assert detect_format(cells) is None


@pytest.mark.parametrize(("data_type", "limit"), [("tinyint", 128), ("decimal(5,2)", 1000), ("int", 2**31)])
def test_type_bounds_the_numbers(data_type, limit):
    assert NumberFormat(data_type).can_store(np.array([limit - 1, limit, np.nan])).tolist() == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("observed", "expected", "error_type"),
    [
        (119500, 1195, NumberErrorType.SCALED_UP),
        (12, 1195, NumberErrorType.SCALED_DOWN),
        (1, 123, NumberErrorType.OTHER),
        (12234, 1234, NumberErrorType.DOUBLED_DIGIT),
        (1324, 1234, NumberErrorType.TRANSPOSED_DIGITS),
        (1284, 1234, NumberErrorType.SUBSTITUTED_DIGIT),
        (100, 10, NumberErrorType.FACTOR_OF_TEN),
        (-200, 2, NumberErrorType.SIGN),
        (0, 2, NumberErrorType.ZERO),
    ],
)
def test_number_error_is_classified(observed, expected, error_type):
    assert classify_number_errors(np.array([observed], float), np.array([expected], float)).tolist() == [
        error_type
    ]
