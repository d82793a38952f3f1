from datetime import date, timedelta

import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.validity.date_layouts import parse_days
from tests.support.value_rules import find_invalid_values, select_applied


def generate_dates(layout="%Y-%m-%d", step=1, count=600):
    return [(date(2023, 1, 1) + timedelta(step * index)).strftime(layout) for index in range(count)]


def find_invalid_dates(values, batch=None, **options):
    return find_invalid_values(values, batch, is_temporal=True, **options)


@pytest.mark.parametrize("repeat_count", [1, 3])
@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (
            "%Y-%m-%d",
            {
                "20024-03-15": "2024-03-15",
                "2O24-O3-1O": "2024-03-10",
                "2023-1O-l5": "2023-10-15",
                "2023-0715": "2023-07-15",
                "2x24-05-06": "2024-05-06",
                "0224-05-06": "2024-05-06",
                "2024-02-30": None,
                "2023-02-29": None,
                "2023-13-05": None,
                "2023-31-05": None,
                "2023-05-1x": None,
            },
        ),
        ("%d.%m.%Y", {"15.03.20024": "15.03.2024", "31.04.2023": None, "05.23.2023": None}),
        ("%m/%d/%y %H:%M", {"O3/15/24 10:30": "03/15/24 10:30", "02/30/24 10:30": None}),
        ("%Y%m%d", {"2O240315": "20240315", "20230431": None}),
        ("%d-%b-%Y", {"15-Jna-2024": "15-Jan-2024", "31-Apr-2023": None}),
    ],
)
def test_invalid_date_is_corrected_if_one_date_is_close_and_otherwise_listed(layout, expected, repeat_count):
    assert find_invalid_dates([*generate_dates(layout) * repeat_count, *expected]) == expected


def test_impossible_date_is_corrected_to_the_one_close_date_of_the_column():
    values = ["2024-02-20", "2024-05-07", "2024-08-12", "2024-11-19"] * 30 + ["2024-02-30", "2024-13-19"]
    assert find_invalid_dates(values) == {"2024-02-30": "2024-02-20", "2024-13-19": "2024-11-19"}
    assert select_applied(find_invalid_dates(values, has_tenants=True)) == {}


def test_date_of_a_later_batch_is_not_corrected_to_a_learned_date():
    batch = ["2023-04-31", "2023-04-1O", "2023-04-11", "2031-01-15"]
    expected = {"2023-04-31": None, "2023-04-1O": "2023-04-10"}
    assert find_invalid_dates(generate_dates(count=90)[59:] * 20, batch) == expected


def test_sentinels_other_formats_and_text_are_not_flagged():
    valid_values = [
        "0000-00-00",
        "9999-12-31",
        "0001-01-01",
        "1900-01-01",
        "1985-00-00",
        "2024-02-29",
        "1887-06-03",
    ]
    valid_values += [
        "2024-3-5",
        "15/03/2024",
        "20240315",
        "2024-03-15Z",
        "2024-03-15T10:00:00",
        "2024-03",
        "2024",
    ]
    valid_values += ["March 2024", "2024-XX-XX", "not shipped", "", "N/A"]
    assert find_invalid_dates([*generate_dates(), *valid_values]) == {}


def test_either_order_is_valid_if_no_day_exceeds_12():
    values = [f"01/{month:02}/2024" for month in range(1, 13)] * 5
    assert find_invalid_dates(values, ["25/03/2024", "03/25/2024"]) == {}


def test_persian_calendar_has_no_rule():
    values = [f"1402/{month:02}/{day:02}" for month in range(1, 7) for day in range(1, 32)]
    assert find_invalid_dates(values) == {}


def test_two_digit_years_around_2000_are_consecutive():
    days = parse_days(to_string_array(["31/12/99", "01/01/00"]), "DD/MM/YY")
    assert days.tolist() == [(day - date(1970, 1, 1)).days for day in (date(1999, 12, 31), date(2000, 1, 1))]
