"""Fitting a model on clean rows, saving and loading it, and repairing new rows with it."""

import json
import shutil

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import functions as F

from garf_spark import Garf, GarfError, GarfModel
from tests.support.cleaning_runs import CollectedRun, find_transform_changes
from tests.support.execution import override_execution_config
from tests.support.tables.providers import LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo


def collect_sorted_rules(model):
    return sorted(map(repr, model.rules.collect()))


def build_batch():
    """Return new rows with two evident errors, a plausible wrong state, and an unknown provider."""
    table = LabelledTable(build_provider_rows(45, 4))
    table.inject_error("error", 1, city=add_typo(table.rows[1]["city"]))
    table.inject_error("error", 21, state=None)
    table.inject_error("plausible", 41, state=table.rows[100]["state"])
    table.rows[179].update(provider="11111", hospital="Newcomer", zip="22222", city="Elsewhere", state="RI")
    return table


@pytest.fixture(scope="module")
def pipeline_model(spark):
    return Pipeline(stages=[Garf(key="id")]).fit(
        LabelledTable(build_provider_rows(45, 12)).to_dataframe(spark)
    )


@pytest.fixture(scope="module")
def model_directory(pipeline_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    pipeline_model.stages[0].save(path)
    return path


@pytest.fixture(scope="module")
def apply_run(spark, model_directory):
    table = build_batch()
    for row in table.rows[80:84]:
        row["hospital"] = "Renamed Clinic"
    return CollectedRun.from_apply(spark, table, GarfModel.load(model_directory))


def test_pipeline_repairs_errors_and_keeps_unknown_provider(spark, pipeline_model):
    batch = build_batch()
    assert find_transform_changes(spark, pipeline_model, batch) == batch.errors["error"]


def test_loaded_model_repairs_new_rows(apply_run):
    assert apply_run.find_missed_errors("error") == {}
    # The state column had no errors in the learned rows, and its determinants are nested.
    outcomes = [(repair.change_type, repair.applied) for repair in apply_run.find_audit_rows(41, "state")]
    assert outcomes == [("replace", False)]
    apply_run.assert_audit_is_complete()


def test_repeated_new_value_is_not_changed(apply_run):
    assert apply_run.find_wrong_changes() == {}


def test_large_model_cannot_overwrite_its_source_directory(spark, model_directory):
    with override_execution_config(spark, max_driver_rows=0):
        model = GarfModel.load(model_directory)
    with pytest.raises(GarfError, match="another path"):
        model.save(model_directory, overwrite=True)
    assert model.rules.count() > 0


def test_loaded_pipeline_has_same_rules(pipeline_model, tmp_path):
    pipeline_model.save(str(tmp_path / "pipeline"))
    loaded_model = PipelineModel.load(str(tmp_path / "pipeline")).stages[0]
    assert collect_sorted_rules(loaded_model) == collect_sorted_rules(pipeline_model.stages[0])


def test_loaded_model_has_same_rules_and_settings(pipeline_model, model_directory):
    fitted_model = pipeline_model.stages[0]
    loaded_model = GarfModel.load(model_directory)
    assert collect_sorted_rules(loaded_model) == collect_sorted_rules(fitted_model)
    assert loaded_model.settings == fitted_model.settings


def test_model_directory_contains_no_pickle(model_directory):
    paths = [path for path in model_directory.rglob("*") if path.is_file() and path.name[0] not in "._"]
    assert {path.suffix for path in paths} == {".json", ".parquet", ".safetensors"}


def test_schema_mismatch_error_names_columns(spark, model_directory):
    dataframe = build_batch().to_dataframe(spark).drop("city").withColumn("zip", F.col("zip").cast("int"))
    with pytest.raises(GarfError, match="'city' is missing; 'zip' is int, not string"):
        GarfModel.load(model_directory).transform(dataframe)


def test_load_rejects_corrupt_newer_and_missing_models(model_directory, tmp_path):
    copy_directory = shutil.copytree(model_directory, tmp_path / "model")
    (copy_directory / "lexicon.json").write_text("{")
    with pytest.raises(GarfError, match="damaged"):
        GarfModel.load(copy_directory)
    manifest = json.loads((copy_directory / "manifest.json").read_text())
    (copy_directory / "manifest.json").write_text(json.dumps(manifest | {"version": 999}))
    with pytest.raises(GarfError, match="version 999"):
        GarfModel.load(copy_directory)
    with pytest.raises(GarfError, match="holds no model"):
        GarfModel.load(tmp_path)


def test_save_replaces_model_only_with_overwrite(model_directory, tmp_path):
    copy_directory = shutil.copytree(model_directory, tmp_path / "model")
    model = GarfModel.load(model_directory)
    with pytest.raises(GarfError):
        model.save(copy_directory)
    model.save(copy_directory, overwrite=True)
    assert GarfModel.load(copy_directory).rules.count() == model.rules.count()
