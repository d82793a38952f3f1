from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.profiling.dates import detect_date_formats
from tests.support.date_formats import DATE_FORMATS, TIME_FORMATS


@pytest.mark.parametrize("value", ["7:10 a.m.", "12:30:00", "1999", "1.2.10", "3347938701", "Marvin 12 34"])
def test_times_versions_and_numbers_are_not_dates(value):
    assert detect_date_formats(pd.Series([value] * 10)) == ()


def test_separator_decides_the_field_order_if_no_day_exceeds_twelve():
    assert detect_date_formats(pd.Series(["1.2.2020"])) == ("day first",)
    assert detect_date_formats(pd.Series(["1/2/2020"])) == ("month first",)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(DATE_FORMATS + TIME_FORMATS),
)
def test_arbitrary_dates_in_a_supported_format_are_detected(timestamps, date_format):
    assert detect_date_formats(pd.Series([timestamp.strftime(date_format) for timestamp in timestamps]))
