"""A value that may be correct is not overwritten by `clean`, `apply` or `transform`."""

import random

import pytest

from garf_spark import GarfModel
from tests.support.cleaning_runs import CollectedRun, clean_without_training, find_transform_changes
from tests.support.execution import force_distributed_execution
from tests.support.tables.plausible_values import (
    DEVIATING_ROWS,
    ROWS_PER_ENTITY,
    TABLE_BUILDERS,
    add_to_number,
    create_entity_table,
    create_explained_blanks,
    create_phone,
)
from tests.support.tables.providers import LabelledTable
from tests.support.tables.words import add_typo


def select_rows(table, row_ids):
    return LabelledTable(
        [{name: value for name, value in table.rows[row_id].items() if name != "id"} for row_id in row_ids]
    )


@pytest.mark.parametrize("create_table", TABLE_BUILDERS)
def test_plausible_values_are_unchanged_and_typos_are_repaired(spark, create_table):
    table = create_table()
    run = CollectedRun.from_clean_without_training(spark, table)
    assert run.find_wrong_changes() == {}
    assert run.find_missed_errors("typo") == {}
    change_types = {repair.change_type for repair in run.repairs if repair.applied}
    assert change_types == ({"correct", "normalize"} if "worse form" in table.errors else {"correct"})
    assert find_transform_changes(spark, run.result.model, table) == run.changes


def test_saved_model_lists_and_applies_condition(spark, tmp_path):
    table = create_explained_blanks()
    clean_without_training(table.to_dataframe(spark), key="id").model.save(tmp_path / "model")
    model = GarfModel.load(tmp_path / "model")
    rules = [row.rule for row in model.rules.where("kind = 'condition'").collect()]
    assert rules == ['[consent = "withdrawn"] explains blanks in phone']
    batch = select_rows(table, [DEVIATING_ROWS[0], 100])
    batch.inject_error("blank", 1, phone=None)
    with force_distributed_execution(spark):
        assert find_transform_changes(spark, model, batch) == batch.errors["blank"]


@pytest.fixture(scope="module")
def phone_run(spark):
    """A table with mistyped digits and other accounts' phone numbers, and no withdrawn consent."""
    table = create_entity_table(
        lambda rng, _: {"phone": create_phone(rng), "consent": "given"}, lambda *_: {}
    )
    for row_id in range(300, 400, ROWS_PER_ENTITY):
        table.inject_error("error", row_id, phone=add_typo(table.rows[row_id]["phone"], 9))
        table.inject_error("error", row_id + 1, phone=table.rows[row_id - 200]["phone"])
    return CollectedRun.from_clean(spark, table)


def test_plausible_values_are_replaced_in_column_with_proven_errors(phone_run):
    assert phone_run.find_missed_errors("error") == {}
    change_types = {repair.change_type for repair in phone_run.repairs if repair.column == "phone"}
    assert change_types == {"correct", "replace"}


def test_new_value_in_single_new_row_is_only_suggested(spark, phone_run):
    model = phone_run.result.model
    batch = select_rows(phone_run.table, range(0, 10 * ROWS_PER_ENTITY, ROWS_PER_ENTITY))
    rng = random.Random(5)
    for row in batch.rows:
        row["phone"] = add_to_number(row["phone"], 30) if row["id"] % 2 else create_phone(rng)
    assert find_transform_changes(spark, model, batch) == {}
    for row_id in (0, 1):
        (repair,) = CollectedRun.from_apply(spark, select_rows(batch, [row_id]), model).repairs
        assert (repair.column, repair.change_type, repair.applied) == ("phone", "replace", False)


def test_apply_and_update_find_condition_in_new_rows(spark, phone_run):
    model = phone_run.result.model
    batch = create_explained_blanks()
    batch.inject_error("typo", 100, phone=None)
    assert CollectedRun.from_apply(spark, batch, model).changes == batch.errors["typo"]
    updated_model = model.update(
        batch.to_dataframe(spark).selectExpr("id + 1000 AS id", *list(batch.rows[0])[1:])
    )
    assert find_transform_changes(spark, updated_model, batch) == batch.errors["typo"]
