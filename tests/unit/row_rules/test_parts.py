"""Parts of a code that equal or determine another column."""

import numpy as np
import pytest

from tests.support.row_rules import run_row_rules

ROW_COUNT = 400
SITES = {"OSL": "Oslo", "BGO": "Bergen", "TRD": "Trondheim", "SVG": "Stavanger"}


def build_tickets(template="{site}-{number}", is_equal=False):
    generator = np.random.default_rng(0)
    sites = generator.choice(list(SITES), ROW_COUNT).tolist()
    numbers = generator.integers(10**6, 10**7, ROW_COUNT)
    return {
        "code": [
            template.format(site=site, number=number) for site, number in zip(sites, numbers, strict=True)
        ],
        "site": sites if is_equal else [SITES[site] for site in sites],
        "clerk": [f"{site.lower()} {'abc'[index % 3]}" for index, site in enumerate(sites)],
    }


@pytest.mark.parametrize(
    ("template", "is_equal", "expected"),
    [
        ("{site}-{number}", True, "part: segment 1 of code equals site"),
        ("T/{site}/{number}", False, "part: segment 2 of code determines site"),
        ("{number}{site}", False, "part: the text after the digits of code determines site"),
    ],
)
def test_blank_is_filled_and_a_lone_conflict_is_suggested(template, is_equal, expected):
    columns = build_tickets(template, is_equal)
    del columns["clerk"]
    sites = list(columns["site"])
    columns["site"][:2] = ["", next(site for site in sites if site != sites[1])]
    run = run_row_rules(columns)
    assert run.texts == [expected]
    assert (run.applied, run.listed) == ({(0, "site"): sites[0]}, {(1, "site"): sites[1]})


def test_dependency_decides_between_the_code_and_the_column():
    columns = build_tickets()
    first, second = [index for index, site in enumerate(columns["site"]) if site == "Oslo"][:2]
    columns["site"][first] = "Bergen"
    columns["code"][second] = "TRD-1234567"
    run = run_row_rules(columns, [("clerk", "site")])
    assert (run.applied, run.listed) == ({(first, "site"): "Oslo"}, {(second, "code"): None})


def test_blanks_that_a_column_explains_are_not_filled():
    columns = build_tickets()
    columns["channel"] = ["remote"] * 8 + ["office"] * (ROW_COUNT - 8)
    columns["site"][:8] = [""] * 8
    assert not run_row_rules(columns).applied


def test_leading_digits_of_a_sequence_predict_nothing():
    sites = [site for site in SITES for _ in range(100)]
    assert not run_row_rules(
        {"code": [str(1_000 + index) for index in range(ROW_COUNT)], "site": sites}
    ).rules


def test_mostly_blank_column_gets_no_rule():
    columns = build_tickets()
    del columns["clerk"]
    columns["site"][100:] = [""] * (ROW_COUNT - 100)
    assert not run_row_rules(columns).rules
