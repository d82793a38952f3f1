"""The cells of a corrections file that are no corrections: a spreadsheet's formats, and omitted values."""

import pandas as pd
import pytest

from garf_spark import GarfError
from garf_spark.corrections.loading import _validate_blanks
from garf_spark.corrections.spreadsheet_changes import revert_spreadsheet_changes


def parse_cells(text):
    return pd.Series(text.split("|"), dtype=object)


def parse_rows(text):
    return pd.DataFrame([row.split(",") for row in text.split("|")], dtype=object)


@pytest.mark.parametrize(
    ("observed", "corrected", "expected"),
    [
        ("01907|08203|35209", "1907|8204|35209", "01907|8204|35209"),
        ("12.50|3.00|7.25|", "12.5|3|7.35|", "12.50|3.00|7.35|"),
        ("4006381333931|4006381333931", "4.00638E+12|5.1E+12", "4006381333931|5.1E+12"),
        (
            "2025-03-04|2024-12-25|2024-01-02",
            "3/4/2025|12/25/2024|1/2/2025",
            "2025-03-04|2024-12-25|2025-01-02",
        ),
        (
            "2025-03-04 09:05:30|2024-12-25 18:00:07|2024-01-02 10:00:59",
            "3/4/2025 9:05|12/25/2024 18:00|1/2/2024 11:00",
            "2025-03-04 09:05:30|2024-12-25 18:00:07|2024-01-02 11:00:00",
        ),
        ("2025-03-04|2024-12-25|", "4/3/2025|25/12/2024|", "2025-03-04|2024-12-25|"),
    ],
)
def test_format_of_a_spreadsheet_is_reverted(observed, corrected, expected):
    restored = revert_spreadsheet_changes(parse_cells(corrected), parse_cells(observed))
    assert restored.tolist() == expected.split("|")


@pytest.mark.parametrize(
    ("observed", "corrected"),
    [
        ("007|12|5", "7|12|5"),
        ("12.0|8.0|19.2", "12|8|19.2"),
        ("12.00|8.00", "12|8"),
        ("2025-03-04|2024-12-25", "03/04/2025|12/25/2024"),
        ("2025-03-04|Dec 25, 2024", "3/4/2025|12/25/2024"),
        ("|", "a|"),
    ],
)
def test_intended_format_is_retained(observed, corrected):
    restored = revert_spreadsheet_changes(parse_cells(corrected), parse_cells(observed))
    assert restored.tolist() == corrected.split("|")


def test_sparse_columns_are_rejected_beside_a_confirmed_one():
    with pytest.raises(GarfError, match="would clear 2 cells"):
        _validate_blanks(parse_rows("Ann,Bnd,OR|Bo,Gary,NI"), parse_rows("Ann,Bend,|Bo,,IN"))


@pytest.mark.parametrize(
    ("observed", "corrected"), [("N/A,n/a,Bnd", ",,Bend"), ("Ann,555-0100,ann@example.org", "Ann,,")]
)
def test_intended_blanks_are_accepted(observed, corrected):
    _validate_blanks(parse_rows(observed), parse_rows(corrected))
