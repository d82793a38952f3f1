"""Which cell of a row that violates an identity is repaired, and which deviations are left."""

import numpy as np
import pytest

from garf_spark.core.arrays import to_string_array
from tests.support.row_rules import build_order_lines, format_cents, run_row_rules

PRICE_BY_PRODUCT = [("product", "price")]


def change_cells(columns, name, row_indices, change):
    """Apply `change` to the numbers at `row_indices`. Return the old values, keyed as in `RowRuleRun`."""
    old_values = {(index, name): columns[name][index] for index in row_indices}
    decimals = 0 if name == "quantity" else 2
    for index in row_indices:
        columns[name][index] = f"{change(float(columns[name][index])):.{decimals}f}"
    return old_values


@pytest.mark.parametrize("dependencies", [PRICE_BY_PRODUCT, []])
@pytest.mark.parametrize("seed", range(3))
def test_number_errors_are_repaired_in_their_own_cell(seed, dependencies):
    columns = build_order_lines(seed=seed)
    expected = change_cells(columns, "price", range(4), lambda price: price * 100)
    expected |= change_cells(columns, "total", range(4, 8), lambda total: total * 1000)
    expected |= change_cells(columns, "quantity", range(8, 11), lambda quantity: quantity * 11)
    expected |= change_cells(columns, "quantity", [11], lambda _: 0)
    run = run_row_rules(columns, dependencies)
    assert run.applied == expected
    assert not run.listed
    for (index, name), value in expected.items():
        columns[name][index] = value
    second_run = run_row_rules(columns, dependencies)
    assert not second_run.applied | second_run.listed


def test_price_is_repaired_where_its_group_and_the_identity_agree():
    columns = build_order_lines()
    expected = change_cells(columns, "price", [3], lambda price: price + 7)
    assert run_row_rules(columns, PRICE_BY_PRODUCT).applied == expected
    assert not run_row_rules(columns).applied


def test_arbitrary_totals_on_both_sides_are_repaired():
    columns = build_order_lines(1_000)
    generator = np.random.default_rng(2)
    expected = change_cells(columns, "total", range(30), lambda total: total * generator.uniform(0.3, 1.7))
    run = run_row_rules(columns, PRICE_BY_PRODUCT)
    assert run.applied | run.listed == expected
    assert len(run.applied) >= 15


@pytest.mark.parametrize("row_count", [1, 12, 50])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda total: -total, id="refund"),
        pytest.param(lambda total: total * 0.85, id="discount"),
        pytest.param(lambda total: total - 3, id="coupon"),
        pytest.param(lambda total: total + 3.27, id="fee"),
        pytest.param(lambda total: total * 1.08875, id="tax"),
        pytest.param(lambda total: total + total**0.5, id="tip"),
        pytest.param(lambda total: 0, id="gift"),
    ],
)
def test_real_deviation_is_not_changed_beside_errors(change, row_count):
    columns = build_order_lines()
    change_cells(columns, "total", range(row_count), change)
    expected = change_cells(columns, "total", range(100, 105), lambda total: total * 100)
    assert run_row_rules(columns, PRICE_BY_PRODUCT).applied == expected


def test_sign_and_stale_total_are_listed():
    columns = build_order_lines()
    row_index = columns["quantity"].index("2", 1)
    expected = change_cells(columns, "quantity", [0], lambda quantity: -quantity)
    expected |= change_cells(columns, "total", [row_index], lambda total: total * 1.5)
    run = run_row_rules(columns, PRICE_BY_PRODUCT)
    assert not run.applied
    assert run.listed == expected


def test_rows_with_a_coupon_code_are_exempt():
    columns = build_order_lines()
    generator = np.random.default_rng(3)
    columns["coupon"] = [f"X{index}Y" if index < 16 else "" for index in range(400)]
    change_cells(columns, "total", range(16), lambda total: total * generator.uniform(0.5, 1.5))
    run = run_row_rules(columns, PRICE_BY_PRODUCT)
    assert run.rules[0].exemptions
    assert not run.applied | run.listed


def test_price_per_hundred_that_a_column_explains_is_only_suggested():
    columns = build_order_lines()
    columns["unit"] = ["hundred" if index < 8 else "each" for index in range(400)]
    change_cells(columns, "price", range(8), lambda price: price * 100)
    run = run_row_rules(columns)
    assert not run.applied
    assert len(run.listed) == 8


def test_second_identity_shows_the_wrong_cell():
    columns = build_order_lines()
    freight = np.random.default_rng(4).integers(100, 2_000, 400)
    columns["freight"] = format_cents(freight)
    columns["gross"] = format_cents(np.array(columns["total"], float) * 100 + freight)
    expected = change_cells(columns, "total", [5], lambda total: total + 5)
    run = run_row_rules(columns)
    assert run.applied == expected
    assert not run.listed


def test_solution_that_does_not_fit_the_type_is_not_offered():
    columns = build_order_lines()
    columns["quantity"][0], columns["price"][0], columns["total"][0] = "6", "9876.54", "592.59"
    data_types = {"quantity": "int", "price": "decimal(6,2)", "total": "decimal(6,2)"}
    run = run_row_rules(columns, data_types=data_types)
    assert "59259.24" not in (run.applied | run.listed).values()
    assert len(run.applied | run.listed) == 1


@pytest.mark.parametrize(("violation_count", "is_suspended"), [(4, False), (100, True)])
def test_batch_with_far_more_violations_suspends_the_rule(violation_count, is_suspended):
    (rule,) = run_row_rules(build_order_lines()).rules
    columns = build_order_lines()
    expected = change_cells(columns, "total", range(violation_count), lambda total: total * 100)
    values = dict(enumerate(map(to_string_array, columns.values())))
    verified = rule.verify_counts(*rule.count_violations(values, np.ones(400, int)))
    run = run_row_rules(columns, rules=[verified])
    assert (run.listed if is_suspended else run.applied) == expected


def test_fee_that_violates_two_identities_is_not_changed():
    generator = np.random.default_rng(5)
    net = generator.integers(1_000, 90_000, 400)
    rate = generator.choice([5, 10, 20], 400)
    tax = np.floor(net * rate / 100 + 0.5)
    columns = {
        "net": format_cents(net),
        "rate": list(map(str, rate)),
        "tax": format_cents(tax),
        "gross": format_cents(net + tax),
    }
    change_cells(columns, "gross", range(3), lambda gross: gross + 4.9)
    run = run_row_rules(columns)
    assert len(run.rules) == 2
    assert not run.applied


def test_unrounded_product_is_repaired():
    width, height = np.random.default_rng(6).uniform(1, 50, (2, 200))
    area = width * height
    area[0] *= 1000
    columns = {
        name: list(map(str, values))
        for name, values in {"width": width, "height": height, "area": area}.items()
    }
    run = run_row_rules(columns, data_types=dict.fromkeys(columns, "double"))
    assert list(run.applied) == [(0, "area")]
    assert float(run.applied[0, "area"]) == pytest.approx(width[0] * height[0], rel=1e-9)


def test_recurring_fee_that_resembles_a_doubled_digit_is_not_changed():
    columns = build_order_lines()
    for index in range(40):
        columns["quantity"][index], columns["price"][index], columns["total"][index] = "1", "2.49", "2.49"
    change_cells(columns, "total", range(39, 50), lambda total: total + 20)
    assert not run_row_rules(columns).applied
