"""Which identities are learned, and which are rejected as accidents."""

import numpy as np
import pytest

from tests.support.row_rules import format_cents, run_row_rules

ROW_COUNT = 300


def list_identities(**columns):
    cells = {name: format_cents(values) for name, values in columns.items()}
    return [text.removeprefix("arithmetic: ") for text in run_row_rules(cells).texts if "arithmetic" in text]


@pytest.fixture
def sampler():
    generator = np.random.default_rng(1)
    return lambda low=100, high=50_000: generator.integers(low, high, ROW_COUNT)


def test_sum_of_four_terms_is_found_among_unrelated_columns(sampler):
    a, b, c, d = sampler(), sampler(), sampler(), sampler(1, 900)
    unrelated = {f"other{index}": sampler() for index in range(6)}
    assert list_identities(a=a, b=b, c=c, d=d, total=a + b + c - d, **unrelated) == ["total = a + b + c - d"]


def test_rate_and_sum_are_found_without_the_identity_that_they_imply(sampler):
    net = sampler()
    tax = np.floor(net * 0.077 + 0.5)
    assert set(list_identities(net=net, tax=tax, gross=net + tax)) == {
        "tax = 0.077 * net",
        "gross = net + tax",
    }


@pytest.mark.parametrize(
    ("cents_per_percent", "expected"), [(100, "(1 - discount / 100)"), (1, "(1 - discount)")]
)
@pytest.mark.parametrize("discounted_fraction", [0.04, 0.8])
def test_percentage_discount_is_found(sampler, cents_per_percent, expected, discounted_fraction):
    quantity, price = sampler(1, 9), sampler()
    percent = sampler(1, 6) * 5 * (sampler(0, 100) < 100 * discounted_fraction)
    total = np.rint(quantity * price * (1 - percent / 100))
    identities = list_identities(
        quantity=quantity * 100, price=price, discount=percent * cents_per_percent, total=total
    )
    assert identities == [f"total = quantity * price * {expected}"]


def test_product_with_added_and_subtracted_terms_is_found(sampler):
    quantity, price, freight = sampler(1, 9), sampler(), sampler(100, 900)
    coupon = sampler(1, 300) * (sampler(0, 100) < 3)
    total = quantity * price + freight - coupon
    identities = list_identities(
        quantity=quantity * 100, price=price, freight=freight, coupon=coupon, total=total
    )
    assert identities == ["total = quantity * price + freight - coupon"]


def test_unit_price_that_was_rounded_after_division_gives_no_violation(sampler):
    count, total = sampler(2, 40), sampler(5_000)
    run = run_row_rules(
        {"count": list(map(str, count)), "price": format_cents(total / count), "total": format_cents(total)}
    )
    assert run.texts == ["arithmetic: total = count * price"]
    assert not run.applied | run.listed


def test_product_is_found_in_a_wide_table(sampler):
    a, b = sampler(1, 50), sampler()
    unrelated = {f"other{index}": sampler() for index in range(40)}
    assert list_identities(a=a * 100, b=b, total=a * b, **unrelated) == ["total = a * b"]


@pytest.mark.parametrize("case_name", ["zeros", "ones", "few values", "few rows", "correlated", "years"])
def test_accidental_identity_is_not_learned(sampler, case_name):
    base_values = sampler()
    coarse_columns = sampler(0, 2) * 100, sampler(0, 3) * 100
    columns = {
        "zeros": {"a": base_values, "b": sampler() * (sampler(0, 100) < 5), "c": base_values},
        "ones": {"a": base_values, "b": 100 + 100 * (sampler(0, 100) < 20), "c": base_values},
        "few values": {"a": coarse_columns[0], "b": coarse_columns[1], "c": sum(coarse_columns)},
        "few rows": {
            "a": base_values[:12],
            "b": base_values[12:24],
            "c": base_values[:12] + base_values[12:24],
        },
        "correlated": {"a": base_values, "c": 2.5 * base_values + sampler(0, 90)},
        "years": {"a": sampler(2000, 2020) * 100, "b": base_values, "c": base_values},
    }[case_name]
    assert list_identities(**columns) == []
