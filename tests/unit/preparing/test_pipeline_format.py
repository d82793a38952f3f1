"""Saving and loading a fitted pipeline that has no GARF model, which needs no Spark session."""

import json

import pytest

from garf_spark import GarfError, PreparedPipeline
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from tests.support.pipeline_search import SquareTask, create_search
from tests.support.tables.regression import build_regression_table


@pytest.fixture(scope="module")
def pipeline_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / "pipeline"
    search = create_search(build_regression_table(60), tasks=[SquareTask()])
    PreparedPipeline(FittedPipeline.from_fold(search.create_fold(search.test_split), ("square",))).save(
        directory
    )
    return directory


def test_saved_pipeline_contains_only_json_and_safetensors(pipeline_directory):
    assert sorted(path.name for path in pipeline_directory.iterdir()) == [
        "arrays.safetensors",
        "pipeline.json",
    ]


def test_load_requires_user_defined_task(pipeline_directory):
    assert PreparedPipeline.load(pipeline_directory, [SquareTask()]).tasks == ["square"]
    with pytest.raises(GarfError, match="task 'square', which is not built in"):
        PreparedPipeline.load(pipeline_directory)


def test_load_rejects_directory_without_manifest(tmp_path):
    with pytest.raises(GarfError, match="no pipeline"):
        PreparedPipeline.load(tmp_path)


@pytest.mark.parametrize(("overrides", "message"), [({"version": 2}, "format version 2"), ({}, "corrupt")])
def test_load_rejects_newer_version_and_missing_arrays(pipeline_directory, tmp_path, overrides, message):
    manifest = json.loads((pipeline_directory / "pipeline.json").read_text())
    (tmp_path / "pipeline.json").write_text(json.dumps(manifest | overrides))
    with pytest.raises(GarfError, match=message):
        PreparedPipeline.load(tmp_path, [SquareTask()])
