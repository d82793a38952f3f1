"""The code path of a table that exceeds the sample and the broadcast limit, forced on a small table."""

import random

import pytest

from tests.support.cleaning_runs import CollectedRun
from tests.support.execution import force_distributed_execution
from tests.support.tables.providers import STATES, LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo, generate_names


def build_order_table():
    """Return provider rows with a tax that depends on the state and the product together."""
    rng = random.Random(5)
    products = generate_names(rng, 12)
    taxes = generate_names(rng, 9, 3)
    tax_by_state_and_product = {
        (state, product): rng.choice(taxes) for state in STATES for product in products
    }
    rows = build_provider_rows(400, 15)
    for row in rows:
        product = rng.choice(products)
        row.update(product=product, tax=tax_by_state_and_product[row["state"], product])
    table = LabelledTable(rows)
    # A step of 11 providers spreads the errors evenly over the states, so that no state explains them.
    for row_id in range(7, 5900, 165):
        table.inject_error("typo", row_id, hospital=add_typo(rows[row_id]["hospital"]))
        table.inject_error("blank", row_id + 30, city=None)
        table.inject_error("typo", row_id + 45, zip=add_typo(rows[row_id + 45]["zip"]))
        table.inject_error("another value", row_id + 60, zip=rows[row_id - 500]["zip"])
        table.inject_error("two-column rule", row_id + 90, tax=None)
    # A distinct tuple with two rows, which counts as skewed here, with changes in two column groups.
    for row_id in (3010, 3011):
        table.inject_error("blank", row_id, city=None, tax=None)
    return table


@pytest.fixture(scope="module")
def distributed_run(spark):
    with force_distributed_execution(spark, max_broadcast_bytes=0):
        return CollectedRun.from_clean(spark, build_order_table(), sample_rows=3000)


@pytest.mark.parametrize("error_type", ["typo", "blank", "another value", "two-column rule"])
def test_errors_outside_sample_are_repaired(distributed_run, error_type):
    assert distributed_run.find_missed_errors(error_type) == {}


def test_shuffle_join_preserves_rows_and_correct_cells(distributed_run):
    distributed_run.assert_audit_is_complete()
    assert distributed_run.find_wrong_changes() == {}


def test_apply_to_learned_table_repeats_changes(spark, distributed_run):
    table = distributed_run.table
    with force_distributed_execution(spark, max_broadcast_bytes=0):
        result = distributed_run.result.model.apply(table.to_dataframe(spark).repartition(3))
        assert CollectedRun(table, result).changes == distributed_run.changes


def test_driver_execution_gives_same_audit_and_rules(spark, distributed_run):
    driver_run = CollectedRun.from_clean(spark, distributed_run.table, sample_rows=3000)
    assert sorted(driver_run.repairs, key=repr) == sorted(distributed_run.repairs, key=repr)
    driver_rules = driver_run.result.model._fitted_model.list_rules(50).collect()
    assert driver_rules == distributed_run.result.model._fitted_model.list_rules(50).collect()
