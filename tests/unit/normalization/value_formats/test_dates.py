import random
from datetime import datetime, timedelta

import pytest
from babel.dates import format_datetime

from tests.support.value_formats import apply_rules, learn_rules, mix_formats, normalize_column


def generate_times(count=150, first_year=2019, year_count=5):
    generator = random.Random(1)
    start = datetime(first_year, 1, 1)
    return [start + timedelta(seconds=generator.randrange(year_count * 365 * 86400)) for _ in range(count)]


def create_formatter(pattern):
    """`pattern` is a CLDR pattern, optionally after a locale and a bar."""
    locale, _, pattern = pattern.rpartition("|")
    return lambda time: format_datetime(time, pattern, locale=locale or "en")


def mix_patterns(majority, minority, times=None):
    return mix_formats(times or generate_times(), create_formatter(majority), create_formatter(minority))


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        ("yyyy-MM-dd", "M/d/yyyy"),
        ("yyyy-MM-dd", "dd.MM.yy"),
        ("yyyy-MM-dd", "yy/MM/dd"),
        ("yyyy-MM-dd", "ddMMyyyy"),
        ("yyyy-MM-dd", "yyyy-M-d"),
        ("yyyy-MM-dd", "yyyy-dd-MM'T00:00:00'"),
        ("yyyy-MM-dd", "ddMMMyyyy"),
        ("yyyy-MM-dd", "EEEE, MMMM d'th', yyyy"),
        ("yyyy-MM-dd", "es|d 'de' MMMM 'de' yyyy"),
        ("yyyy-MM-dd", "ru|d MMMM yyyy 'г.'"),
        ("yyyy-MM-dd", "hr|d. MMMM yyyy."),
        ("yyyy-MM-dd", "yyyy년 M월 d일"),
        ("yyyyMMdd", "yyyy/MM/dd"),
        ("dd.MM.yyyy", "yyyy-MM-dd"),
        ("d/M/yyyy", "MM-dd-yyyy"),
        ("dd-MMM-yy", "yyyy-MM-dd"),
        ("MMM d, yyyy", "MMMM d, yyyy"),
        ("de|d. MMMM yyyy", "dd.MM.yyyy"),
        ("fr|d MMM yyyy", "tr|d MMMM yyyy"),
        ("pl|d MMMM yyyy", "yyyy-MM-dd"),
        ("yyyy年M月d日", "yyyy/MM/dd"),
        ("yyyy-MM", "MMM yyyy"),
        ("yyyy-MM-dd HH:mm:ss", "M/d/yyyy h:mm:ss a"),
        ("yyyy-MM-dd HH:mm:ss", "yyyyMMddHHmmss"),
        ("yyyy-MM-dd HH:mm", "d.M.yyyy H.mm"),
        ("yyyy-MM-dd HH:mm", "ja|yyyy年M月d日 ah時mm分"),
        ("yyyy-MM-dd'T'HH:mm:ss'Z'", "yyyy-MM-dd HH:mm:ss'+00:00'"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSS'+05:30'", "dd/MM/yyyy HH:mm:ss,SSS '+0530'"),
        ("h:mm a", "HH:mm"),
        ("HH:mm", "H'h'mm"),
    ],
)
def test_minority_format_is_rewritten(majority, minority):
    dirty, clean = mix_patterns(majority, minority)
    assert normalize_column(dirty) == clean


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        ("yyyy-MM-dd", "dd/MM/yyyy HH:mm"),
        ("yyyy-MM-dd HH:mm", "dd/MM/yyyy"),
        ("yyyy-MM-dd HH:mm", "yyyy-MM-dd HH:mm:ss"),
        ("yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm"),
        ("yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd'T'HH:mm:ss'+02:00'"),
        ("yyyy-MM-dd HH:mm:ss'Z'", "yyyy-MM-dd HH:mm:ss'-03:00'"),
        ("yyyy-MM-dd", "yyyy-MM"),
        ("yyyy-MM-dd", "yyyy"),
        ("dd/MM/yyyy", "MM/dd/yyyy"),
        ("h:mm a", "h:mm"),
        ("yyyy-MM-dd", "dd/MM/2568"),
        ("M.d.yy", "MM.dd.yy"),
    ],
)
def test_rewrite_never_loses_or_invents_information(majority, minority):
    dirty, _ = mix_patterns(majority, minority)
    assert normalize_column(dirty) == dirty


def test_ambiguous_order_is_resolved_only_by_entities():
    times = [time.replace(day=time.day % 12 + 1) for time in generate_times(41)] * 4
    dirty, clean = mix_patterns("yyyy-MM-dd", "dd/MM/yyyy", times)
    assert normalize_column(dirty) == dirty
    assert normalize_column(dirty, [str(index % 41) for index in range(len(times))]) == clean


def test_format_with_both_orders_is_unchanged():
    dirty, _ = mix_patterns("yyyy-MM-dd", "dd/MM/yyyy")
    dirty += ["12/25/2020", "03/30/2021"]
    assert normalize_column(dirty) == dirty


def test_one_typo_does_not_resolve_an_order():
    dirty, _ = mix_patterns("yyyy-MM-dd", "dd/MM/yyyy", [time.replace(day=1) for time in generate_times()])
    dirty.append("21/02/2020")
    assert normalize_column(dirty) == dirty


def test_century_follows_the_column():
    dirty, clean = mix_patterns("yyyy-MM-dd", "dd-MMM-yy", generate_times(first_year=1940, year_count=65))
    assert normalize_column(dirty) == clean
    dirty, _ = mix_patterns("yyyy-MM-dd", "dd-MMM-yy", generate_times(first_year=1850, year_count=170))
    assert normalize_column(dirty) == dirty


def test_rule_rewrites_unsampled_values_but_no_invalid_ones():
    rules = learn_rules(mix_patterns("yyyy-MM-dd", "dd/MM/yyyy")[0])
    assert apply_rules(rules, ["29/02/2032", "1/2/1999"]) == ["2032-02-29", "1999-02-01"]
    invalid = ["29/02/2031", "31/04/2020", "00/01/2020", "12/25/2020", "1/2/2020 x", ""]
    assert apply_rules(rules, invalid) == invalid


def test_days_are_not_read_as_two_digit_years():
    cells = [f"{time:%Y-%m-%d}" for time in generate_times(first_year=2001, year_count=27)]
    later_times = [time for time in generate_times(40, first_year=2029, year_count=1) if time.month != 2]
    cells += [f"{time:%d/%m/%y}" for time in later_times]
    assert normalize_column(cells) == cells


def test_year_range_determines_the_position_of_a_two_digit_year():
    dirty, clean = mix_patterns("yyyy-MM-dd", "dd/MM/yy", generate_times(first_year=2001, year_count=20))
    assert normalize_column(dirty) == clean


@pytest.mark.parametrize("layout", ["%d/%b/%Y:%H:%M:%S", "%Y-%m-%d_%H:%M:%S"])
def test_timestamp_with_a_symbol_before_its_time_is_rewritten(layout):
    times = [datetime(2021, 1, 1) + timedelta(seconds=index * 400_009) for index in range(100)]
    dirty, clean = mix_formats(times, datetime.isoformat, lambda time: time.strftime(layout))
    assert normalize_column(dirty) == clean
