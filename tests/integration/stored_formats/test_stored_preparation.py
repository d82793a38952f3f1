"""The output and the pipelines of `garf prepare` as an earlier release wrote them."""

import json

import pandas as pd

from garf_spark import PreparedPipeline
from garf_spark.cleanex import CleaningTree, explanation_html
from garf_spark.cli import main


def test_pipeline_of_an_output_reproduces_its_table(spark, stored_fixtures, monkeypatch):
    monkeypatch.chdir(stored_fixtures)
    command = "prepare --input inputs/houses.csv --pipeline prepare-output --drop-rows --output again"
    main(command.split())
    pd.testing.assert_frame_equal(
        pd.read_csv("again/prepared.csv"), pd.read_csv("prepare-output/prepared.csv")
    )


def test_state_of_every_task_is_loaded(spark, stored_fixtures):
    pipeline = PreparedPipeline.load(stored_fixtures / "pipeline-all-tasks", spark=spark)
    houses = pd.read_csv(stored_fixtures / "inputs/houses.csv", dtype={"zip": str})
    expected = pd.read_csv(stored_fixtures / "pipeline-all-tasks.expected.csv", dtype={"zip": str})
    assert len(pipeline.tasks) == 18
    pd.testing.assert_frame_equal(pipeline.transform(houses), expected, check_dtype=False)


def test_tree_keeps_its_keys_and_an_explanation_renders(stored_fixtures):
    path = stored_fixtures / "prepare-output/tree.json"
    assert CleaningTree.load(path).to_json().items() >= json.loads(path.read_text()).items()
    explanation = json.loads((stored_fixtures / "prepare-output/explanation.json").read_text())
    assert explanation["summary"][-1] in explanation_html(explanation)
