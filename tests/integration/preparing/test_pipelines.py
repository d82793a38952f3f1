"""Pipelines on Spark: trials, the transformation of whole tables, and `garf_spark.prepare`."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import garf_spark
from garf_spark import GarfError, PreparedPipeline
from garf_spark.core.settings import Settings
from garf_spark.execution import spark_compat
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.garf_repair import SampleRepairer
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.sample import collect_sample
from garf_spark.preparing.search import PipelineSearch, SearchHistory
from garf_spark.preparing.splits import Split
from garf_spark.preparing.task import Task
from garf_spark.preparing.tasks.registry import build_task_registry, select_tasks
from garf_spark.preparing.transform import apply_pipeline
from tests.support.pipeline_search import SquareTask, create_search, run_trials
from tests.support.tables.regression import build_product_table, build_regression_table

SPECIAL_COLUMN_NAME = "x.`y` <b>"
TASK_NAMES = ("approximate_duplicates", "lof", "iqr", "knn", "square", "collinearity", "scale_minmax")
CITIES = ["Amsterdam", "Barcelona", "Copenhagen", "Dusseldorf", "Edinburgh", "Frankfurt"]


class RecordingRepairer(SampleRepairer):
    """Records the row count and the columns of each fit, and the last repaired city of each row id."""

    def __init__(self, table, sample, settings):
        super().__init__(table, sample, settings)
        self.row_ids = sample.texts["id"]
        self.training_inputs = []
        self.city_by_id = {}

    def fit(self, split):
        model, fold_data, changed_count = super().fit(split)
        column_names = {column.name for column in model.parameters.plan.columns}
        self.training_inputs.append((model.parameters.table_row_count, column_names))
        for rows in (fold_data.training, fold_data.held_out):
            self.city_by_id.update(zip(self.row_ids[rows.features.index], rows.features["city"], strict=True))
        return model, fold_data, changed_count


def create_whole_table_fold(table, tasks=()):
    """Return a fold in which every row of `table` is both a training row and a held-out row."""
    indices = np.arange(len(table))
    return create_search(table, tasks=tasks).create_fold(Split(indices, indices))


def build_city_rows():
    """Return 600 rows of id, zip, city and target, with a typo in 24 cities and in one target."""
    rows = []
    for row_id in range(600):
        city = CITIES[row_id % 6]
        if row_id % 25 == 0:
            typo_index = row_id % 7 + 1
            city = f"{city[:typo_index]}x{city[typo_index + 1 :]}"
        rows.append((row_id, f"Z{row_id % 12:02}", city, "clasz 1" if row_id == 1 else f"class {row_id % 6}"))
    return rows


@pytest.fixture(scope="module")
def dirty_table():
    """150 rows with outliers and blanks, followed by duplicates of the first 20 under new ids."""
    rows = build_regression_table(150, outlier_fraction=0.02, missing_fraction=0.05)
    rows = rows.assign(d=np.linspace(0, 1, 150)).rename(columns={"b": SPECIAL_COLUMN_NAME})
    return pd.concat([rows, rows[:20]], ignore_index=True).assign(id=range(170))


@pytest.fixture(scope="module")
def fold(dirty_table):
    return create_whole_table_fold(dirty_table, [SquareTask()])


@pytest.fixture(scope="module")
def loaded_pipeline(fold, tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved") / "pipeline"
    PreparedPipeline(FittedPipeline.from_fold(fold, TASK_NAMES)).save(directory)
    return PreparedPipeline.load(directory, [SquareTask()])


def test_trials_on_spark_equal_trials_in_process(spark):
    table = build_regression_table(120, outlier_fraction=0.05, missing_fraction=0.1)
    local_search = create_search(table, folds=2)
    spark_search = create_search(table, folds=2, spark=spark)
    # The second round reuses the states that the executors returned in the first.
    for pipelines in ([(), ("iqr",), ("mice",)], [("iqr", "mice")]):
        expected_trials = run_trials(local_search, *pipelines)
        spark_trials = run_trials(spark_search, *pipelines)
        assert list(spark_trials) == pipelines
        for pipeline, trial in spark_trials.items():
            np.testing.assert_allclose(trial.row_scores, expected_trials[pipeline].row_scores, atol=1e-9)


def test_spark_output_equals_trial_output_and_lists_dropped_rows(spark, dirty_table, fold):
    dataframe = spark.createDataFrame(dirty_table).withColumn("at", F.col("id")).repartition(3)
    pipeline = FittedPipeline.from_fold(fold, TASK_NAMES)
    with ExitStack() as stack:
        result = apply_pipeline(SparkTable(dataframe, "at"), pipeline, True, None, stack)
        prepared = (
            spark_compat.collect_arrow(result.prepared.dataframe).to_pandas().set_index("at").sort_index()
        )
        dropped_rows = result.dropped_rows.collect()
    expected = fold.compute_data((*TASK_NAMES, "mean")).training.features
    pd.testing.assert_frame_equal(prepared[expected.columns], expected.infer_objects(), check_names=False)
    assert prepared["y"].tolist() == dirty_table["y"][expected.index].tolist()
    assert sorted([*prepared["id"], *(dropped.row.id for dropped in dropped_rows)]) == list(range(170))
    duplicate_positions = {
        dropped.position for dropped in dropped_rows if dropped.task == "approximate_duplicates"
    }
    assert duplicate_positions == set(range(150, 170))
    assert {dropped.task for dropped in dropped_rows} == {"approximate_duplicates", "lof"}


def test_transform_keeps_all_rows_and_extra_columns_without_target(spark, dirty_table, fold, loaded_pipeline):
    timestamp = datetime(2024, 5, 1, 12)
    # `order` and `row` are also internal column names of the transformation.
    extra_columns = [
        F.array("id").alias("list"),
        F.lit(timestamp).alias("order"),
        F.lit(2**60 + 1).alias("row"),
    ]
    dataframe = spark.createDataFrame(dirty_table.drop(columns="y")).select("*", *extra_columns)
    rows = sorted(loaded_pipeline.transform(dataframe).collect(), key=lambda row: row.id)
    expected = fold.compute_data((*TASK_NAMES, "mean")).held_out.features
    np.testing.assert_allclose([row.squared for row in rows], expected["squared"])
    assert (rows[3].list, rows[3].order, rows[3].row) == ([3], timestamp, 2**60 + 1)


def test_transform_rejects_missing_column_and_other_number_format(spark, loaded_pipeline):
    with pytest.raises(GarfError, match="'a' is missing"):
        loaded_pipeline.transform(spark.range(1))
    with pytest.raises(GarfError, match="column 'a' as numbers, but finds text such as '1,5'"):
        loaded_pipeline.transform(spark.range(20).select(F.lit("1,5").alias("a")))


def test_discretized_number_becomes_string_and_boolean_keeps_its_type(spark):
    class Sign(Task):
        name = "sign"

        def apply(self, state, features):
            return features.assign(a=np.where(features["a"] > 0, "high", "low").astype(object))

    table = build_regression_table(60).assign(flag=[True, False] * 30)
    pipeline = PreparedPipeline(FittedPipeline.from_fold(create_whole_table_fold(table, [Sign()]), ("sign",)))
    rows = pipeline.transform(spark.createDataFrame(table)).collect()
    expected = [("high" if row.a > 0 else "low", row.flag) for row in table.itertuples()]
    assert [(row.a, row.flag) for row in rows] == expected


def test_saved_keyword_imputation_requires_and_reads_text_column(spark, tmp_path):
    table = build_product_table()
    fold = create_whole_table_fold(table)
    PreparedPipeline(FittedPipeline.from_fold(fold, ("words",))).save(tmp_path / "saved")
    pipeline = PreparedPipeline.load(tmp_path / "saved")
    dataframe = spark.createDataFrame(table)
    rows = pipeline.transform(dataframe).collect()
    assert [row.kind for row in rows] == fold.compute_data(("words",)).held_out.features["kind"].tolist()
    assert rows[0].kind == "shoes"
    assert [row.title for row in rows] == table["title"].tolist()
    with pytest.raises(GarfError, match="'title' is missing"):
        pipeline.transform(dataframe.drop("title"))


def test_prepare_accepts_pandas_and_does_not_impute_target(spark):
    table = build_regression_table(outlier_fraction=0.05).assign(tags=[[1]] * 300)
    table = table.set_axis([f"r{index}" for index in range(300)])
    table.loc["r5", "y"] = np.nan
    result = garf_spark.prepare(table, "y", only=["iqr"], folds=2)
    assert result.pipeline.tasks == ["iqr"]
    assert result.summary["pipeline"] == result.tree.get_tasks(result.tree.chosen) == ["iqr"]
    assert result.summary["test_score"] > result.summary["baseline_test_score"] + 0.5
    pd.testing.assert_frame_equal(result.prepared[["colour", "y", "tags"]], table[["colour", "y", "tags"]])
    assert result.prepared["a"].max() < 10
    assert result.dropped_rows.empty
    assert "<iframe" in result._repr_html_()


def test_prepare_materializes_nondeterministic_input(spark, tmp_path):
    random_id = F.expr("java_method('java.util.UUID', 'randomUUID')")
    dataframe = spark.createDataFrame(build_regression_table(100)).coalesce(1).withColumn("id", random_id)
    # Skipping the only task leaves just the baseline to score.
    keywords = {"only": ["iqr"], "skip": ["iqr"], "folds": 2}
    with garf_spark.prepare(dataframe, "y", key="id", scratch=str(tmp_path), **keywords) as result:
        assert result.prepared.collect() == result.prepared.collect()
    assert list(tmp_path.iterdir()) == []


def test_garf_task_is_fitted_on_training_features_and_saved_with_pipeline(spark, tmp_path):
    rows = build_city_rows()
    dataframe = spark.createDataFrame(rows, "id long, zip string, city string, y string")
    options = SearchOptions("y", only=["garf"], folds=2, seconds=1e6)
    sample = collect_sample(SparkTable(dataframe), options, Settings())
    repairer = RecordingRepairer(SparkTable(dataframe), sample, Settings())
    tasks = select_tasks(build_task_registry(()), options)
    search = PipelineSearch(sample, tasks, options, Settings(), None, repairer)

    trials = search.explore_pipelines(QLearningAgent(search.tasks, 1, 0)).trials
    assert trials["garf",].score > trials[()].score
    # The gain of so few repairs is not significant, so it is inflated to select the repair.
    trials["garf",] = replace(trials["garf",], row_scores=trials["garf",].row_scores + 1)
    evaluation = search.evaluate_best_pipeline(SearchHistory(trials))
    splits = (*search.fold_splits, search.test_split)
    assert repairer.training_inputs == [(len(split.training), {"zip", "city"}) for split in splits]

    PreparedPipeline(evaluation.fitted_pipeline).save(tmp_path / "saved")
    prepared = PreparedPipeline.load(tmp_path / "saved").transform(dataframe).collect()
    assert sorted(map(tuple, prepared)) == [
        (row_id, zip_code, repairer.city_by_id[str(row_id)], target) for row_id, zip_code, _, target in rows
    ]
    assert sum(row.city != CITIES[row.id % 6] for row in prepared) < 24
