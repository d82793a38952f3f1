"""Model updates, rejected settings, pyspark.ml persistence, and the use of the caller's session."""

import pickle

import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel

import garf_spark
from garf_spark import Garf, GarfError, GarfModel
from tests.support.execution import override_execution_config
from tests.support.tables.zip_towns import (
    build_town_rows,
    collect_dependency_supports,
    collect_town_rows,
    create_town_frame,
)

TYPO_BY_ID = {3: "Huntsvile"}


@pytest.fixture
def model(spark, model_directory):
    return GarfModel.load(model_directory)


def test_update_learns_new_rows_once(spark, model):
    new_rows = pd.DataFrame({"id": range(200, 220), "zip": "00999", "town": "Auburn"}).astype({"id": "int32"})
    updated_model = model.update(new_rows, min_probability=0.8)
    assert updated_model.update(new_rows) is updated_model
    assert model.update(create_town_frame(spark)) is model
    assert (model.settings.min_probability, updated_model.settings.min_probability) == (0.9, 0.8)
    row_without_town = new_rows.head(1).assign(town="")
    assert model.transform(row_without_town).town[0] == ""
    assert updated_model.transform(row_without_town).town[0] == "Auburn"


@pytest.mark.parametrize(
    ("name", "value"),
    [("update", True), ("in_place", True), ("dry_run", True), ("max_changes", 0), ("snapshot", 0)],
)
def test_setting_without_effect_is_rejected(model, name, value):
    for function in (garf_spark.clean, lambda _, **settings: Garf(**settings), model.apply, model.update):
        with pytest.raises(GarfError, match=f"{name} does not apply"):
            function(None, **{name: value})


def test_model_rejects_training_settings(model):
    with pytest.raises(GarfError, match="trained once"):
        model.apply(None, workers=2)


def test_unfitted_pipeline_round_trips_its_settings(spark, tmp_path):
    estimator = Garf(key="id", exclude=["a", "b"], seed=3, scratch=tmp_path / "scratch")
    Pipeline(stages=[estimator]).save(str(tmp_path / "pipeline"))
    assert Pipeline.load(str(tmp_path / "pipeline")).getStages()[0].settings == estimator.settings
    with pytest.raises(GarfError, match="unfitted Garf"):
        Garf.load(tmp_path)


@pytest.mark.parametrize(("max_model_bytes", "has_checkpoints"), [(0, True), (0, False), (1 << 25, False)])
def test_loaded_pipeline_can_overwrite_its_own_directory(
    spark, model, tmp_path, monkeypatch, max_model_bytes, has_checkpoints
):
    path = str(tmp_path / "pipeline")
    PipelineModel([model]).save(path)
    with (
        override_execution_config(spark, max_driver_rows=0, max_driver_model_bytes=max_model_bytes),
        monkeypatch.context() as patch,
    ):
        patch.setattr("garf_spark.execution.spark_compat.has_checkpoints", lambda spark: has_checkpoints)
        pipeline = PipelineModel.load(path)
        pipeline.write().overwrite().save(path)
    assert collect_dependency_supports(PipelineModel.load(path).stages[0].rules) == {20}
    assert collect_dependency_supports(pipeline.stages[0].rules) == {20}


def test_overwrite_rejects_a_directory_that_is_not_a_model(model, tmp_path):
    (tmp_path / "notes.txt").write_text("user data")
    with pytest.raises(GarfError, match="not an earlier result"):
        model.write().overwrite().save(str(tmp_path))
    assert (tmp_path / "notes.txt").read_text() == "user data"


def test_copied_and_pickled_model_repairs_rows(spark, model):
    unpickled_model = pickle.loads(pickle.dumps(model.copy()))
    cleaned = unpickled_model.transform(create_town_frame(spark, town_by_id=TYPO_BY_ID))
    assert collect_town_rows(cleaned) == build_town_rows()


def test_api_uses_the_callers_session_without_changing_its_confs(spark, model):
    caller_session = spark.newSession()
    caller_session.conf.set("spark.sql.ansi.enabled", str(spark.conf.get("spark.sql.ansi.enabled") != "true"))
    initial_confs = [session.sql("SET").collect() for session in (spark, caller_session)]
    with model.apply(create_town_frame(caller_session, town_by_id=TYPO_BY_ID)) as result:
        assert result.cleaned.sparkSession is result.repairs.sparkSession is caller_session
        assert collect_town_rows(result.cleaned) == build_town_rows()
    pandas_frame = pd.DataFrame(build_town_rows(town_by_id=TYPO_BY_ID), columns=["id", "zip", "town"])
    assert garf_spark.clean(pandas_frame).repairs.new_value.tolist() == ["Huntsville"]
    assert [session.sql("SET").collect() for session in (spark, caller_session)] == initial_confs
