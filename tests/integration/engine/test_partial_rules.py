"""Rules that hold for a part of the table, from `clean` to the audit table and a saved model."""

from garf_spark import GarfModel
from tests.support.cleaning_runs import CollectedRun, find_transform_changes
from tests.support.tables.partial_rules import (
    create_added_id_table,
    create_district_table,
    create_wrong_source_table,
)


def test_added_id_is_filled_by_clean_and_by_saved_model(spark, tmp_path):
    table = create_added_id_table()
    run = CollectedRun.from_clean_without_training(spark, table)
    assert run.changes == table.errors["blank"]
    run.result.model.save(tmp_path / "model")
    assert find_transform_changes(spark, GarfModel.load(tmp_path / "model"), table) == run.changes


def test_wrong_source_is_listed_under_one_text_and_not_applied(spark):
    table = create_wrong_source_table()
    run = CollectedRun.from_clean_without_training(spark, table)
    assert run.changes == {}
    repairs = [repair for repair in run.repairs if repair.rule.startswith("source in region: ")]
    (text,) = {repair.rule for repair in repairs}
    assert text.endswith('holds except where feed = "legacy"')
    assert len(repairs) == len(table.errors["source"])
    assert all(repair.probability < 0.5 for repair in repairs)


def test_approximate_dependency_fills_only_unanimous_groups(spark):
    table = create_district_table()
    assert CollectedRun.from_clean_without_training(spark, table).changes == table.errors["blank"]
