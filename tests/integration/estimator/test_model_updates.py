"""A model update counts each row once."""

import pytest
from pyspark.sql import functions as F

from garf_spark import GarfError, GarfModel
from tests.support.execution import override_execution_config
from tests.support.tables.zip_towns import TOWN_NAMES, collect_dependency_supports, create_town_frame


def count_learned_rows(model):
    (rows_per_town,) = collect_dependency_supports(model.rules)
    return len(TOWN_NAMES) * rows_per_town


@pytest.fixture(scope="module")
def updated_model(spark, model_directory):
    """The model of ids 0 to 159, updated with ids 100 to 199."""
    return GarfModel.load(model_directory).update(create_town_frame(spark, range(100, 200)))


def test_update_skips_the_keys_of_the_training_table(updated_model):
    assert count_learned_rows(updated_model) == 200


@pytest.mark.parametrize("key", ["id", ()])
def test_batch_with_new_ids_and_equal_values_is_not_a_retry(spark, model_directory, key):
    model = GarfModel.load(model_directory).update(create_town_frame(spark, range(160, 200)), key=key)
    model = model.update(create_town_frame(spark, range(200, 240)))
    assert count_learned_rows(model) == 240
    assert model.update(create_town_frame(spark, range(239, 199, -1))) is model


@pytest.mark.parametrize("max_driver_rows", [50_000, 0])
def test_key_detects_overlapping_and_modified_batches(spark, updated_model, tmp_path, max_driver_rows):
    with override_execution_config(spark, max_driver_rows=max_driver_rows):
        updated_model.update(create_town_frame(spark, range(180, 240))).save(tmp_path / "model")
        model = GarfModel.load(tmp_path / "model")
        assert count_learned_rows(model) == 240
        modified_batch = create_town_frame(spark, range(190, 210), {195: "Huntsvile"})
        assert model.update(modified_batch.withColumn("id", F.nullif("id", F.lit(200)))) is model


def test_saving_an_update_does_not_overwrite_a_concurrent_update(spark, model_directory, tmp_path):
    path = tmp_path / "model"
    GarfModel.load(model_directory).save(path)
    first_update = GarfModel.load(path).update(create_town_frame(spark, range(160, 168)))
    second_update = GarfModel.load(path).update(create_town_frame(spark, range(168, 176)))
    first_update.save(path, overwrite=True)
    with pytest.raises(GarfError, match="Load it again"):
        second_update.save(path, overwrite=True)
    assert count_learned_rows(GarfModel.load(path)) == 168


@pytest.mark.parametrize("max_driver_rows", [100, 0])
def test_update_of_only_the_groups_of_a_batch_gives_the_same_model(spark, model_directory, max_driver_rows):
    batch = create_town_frame(spark, [159, 160, 161, 169], {169: "Florense"})
    expected_rules = GarfModel.load(model_directory).update(batch).rules.collect()
    with override_execution_config(spark, max_driver_rows=max_driver_rows):
        model = GarfModel.load(model_directory).update(batch)
    assert sorted(model.rules.collect(), key=repr) == sorted(expected_rules, key=repr)
