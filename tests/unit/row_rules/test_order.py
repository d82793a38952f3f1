"""Orders between dates and between numbers."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.row_rules.order import OrderedColumn, OrderRule
from garf_spark.row_rules.times import parse_times
from tests.support.row_rules import format_cents, run_row_rules

ROW_COUNT = 300


def build_dates(date_format="%Y-%m-%d", min_gap=0):
    generator = np.random.default_rng(0)
    starts = generator.integers(0, 60, ROW_COUNT)
    ends = starts + generator.integers(min_gap, min_gap + 7, ROW_COUNT)
    return {
        name: [(date(2031, 5, 1) + timedelta(int(day))).strftime(date_format) for day in days]
        for name, days in (("start", starts), ("end", ends))
    }


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y"])
def test_date_outside_its_range_is_listed_with_the_other_year(date_format):
    columns = build_dates(date_format)
    expected = {(0, "end"): columns["end"][0], (1, "start"): columns["start"][1]}
    columns["end"][0] = columns["end"][0].replace("2031", "2030")
    columns["start"][1] = columns["start"][1].replace("2031", "2041")
    run = run_row_rules(columns)
    assert run.texts == ["order: end >= start"]
    assert (run.applied, run.listed) == ({}, expected)


def test_date_that_a_dependency_confirms_is_not_the_listed_one():
    columns = build_dates()
    columns["batch"] = [
        "batch " + "".join(chr(97 + int(digit)) for digit in end if digit != "-") for end in columns["end"]
    ]
    columns["start"][columns["end"].index("2031-05-20")] = "2031-05-30"
    assert [name for _, name in run_row_rules(columns, [("batch", "end")]).listed] == ["start"]


def test_time_of_day_and_missing_dates_are_no_violation():
    columns = build_dates()
    columns["start"] = [f"{start} 17:30:00" for start in columns["start"]]
    columns["end"][:4] = ["", "1900-01-01", "1970-01-01", "2031-02-30"]
    run = run_row_rules(columns)
    assert run.texts == ["order: end >= start"]
    assert not run.listed


@pytest.mark.parametrize("min_gap", [-1, 100], ids=["often early", "disjoint ranges"])
def test_accidental_date_order_is_not_learned(min_gap):
    assert not run_row_rules(build_dates(min_gap=min_gap)).rules


def test_number_below_its_bound_is_listed_but_a_refund_is_not():
    generator = np.random.default_rng(1)
    low = generator.integers(1_000, 9_000, ROW_COUNT)
    high = low + generator.integers(0, 900, ROW_COUNT)
    high[0] = 100
    low[1], high[1] = -3_000, -3_500
    assert run_row_rules({"low": format_cents(low), "high": format_cents(high)}).listed == {(0, "high"): None}


def test_natural_tail_is_no_order():
    generator = np.random.default_rng(2)
    cost = generator.integers(1_000, 9_000, 2_000)
    assert not run_row_rules(
        {"cost": format_cents(cost), "price": format_cents(cost + generator.normal(900, 400, 2_000))}
    ).rules


@pytest.mark.parametrize(
    ("text", "format_name"),
    [
        ("2031-05-04T17:30:05+02:00", "iso"),
        ("2031-05-04 15:30:05.25Z", "iso"),
        ("5/4/31 3:30:05 PM", "month first"),
        ("4 May 2031 10:00:05 -0530", "day, month name"),
    ],
)
def test_time_is_parsed(text, format_name):
    expected = datetime(2031, 5, 4, 15, 30, 5, tzinfo=UTC).timestamp()
    assert parse_times(to_string_array([text]), [format_name]).tolist() == [expected]


@pytest.mark.parametrize(
    ("start", "end", "is_violated"),
    [
        ("2031-05-01T10:00:00-05:00", "2031-05-01T12:00:00+02:00", True),
        ("2031-05-01T12:00:00+02:00", "2031-05-01T10:00:00-05:00", False),
        ("2031-10-01", "2031-9-30", True),
        ("2031-9-30", "2031-10-01", False),
        ("2031-05-01 09:00:00", "2031-05-01T08:00:00", True),
        ("2031-05", "2031-04", True),
    ],
)
def test_iso_dates_are_compared_by_time_and_not_as_text(start, end, is_violated):
    rule = OrderRule(lower=OrderedColumn(0, ("iso",)), upper=OrderedColumn(1, ("iso",)))
    _, violations = rule.find_violations({0: to_string_array([start]), 1: to_string_array([end])})
    assert violations.tolist() == [is_violated]


def test_iso_month_is_parsed_as_its_first_day():
    seconds = parse_times(to_string_array(["2024-03", "2024-13"]), ["iso"])
    assert seconds[0] == datetime(2024, 3, 1, tzinfo=UTC).timestamp()
    assert np.isnan(seconds[1])
