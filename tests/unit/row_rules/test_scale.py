"""Errors of a factor of 100 or 1,000 against a group's value."""

from tests.support.row_rules import build_order_lines, run_row_rules

PRICE_BY_PRODUCT = [("product", "price")]


def build_prices(factor_by_row):
    columns = build_order_lines()
    del columns["total"]
    expected = {(index, "price"): columns["price"][index] for index in factor_by_row}
    for index, factor in factor_by_row.items():
        columns["price"][index] = f"{float(columns['price'][index]) * factor:.4f}".removesuffix("00")
    return columns, expected


def test_exact_factors_are_repaired_and_other_deviations_are_not():
    columns, expected = build_prices({0: 100, 1: 1000, 2: 0.01, 3: 10, 4: -100, 5: 0.9, 6: 99})
    assert run_row_rules(columns, PRICE_BY_PRODUCT).applied == {
        cell: expected[cell] for cell in list(expected)[:3]
    }


def test_unit_that_explains_the_factor_prevents_repairs():
    columns, _ = build_prices(dict.fromkeys(range(6), 1000))
    columns["unit"] = ["tonne"] * 6 + ["kg"] * 394
    assert not run_row_rules(columns, PRICE_BY_PRODUCT).applied


def test_frequent_factor_is_a_second_unit():
    columns, _ = build_prices(dict.fromkeys(range(80), 100))
    assert not run_row_rules(columns, PRICE_BY_PRODUCT).rules


def test_identifiers_get_no_rule():
    columns = build_order_lines()
    identifiers = [price.replace(".", "") for price in columns["price"]]
    assert not run_row_rules({"product": columns["product"], "id": identifiers}, [("product", "id")]).rules
