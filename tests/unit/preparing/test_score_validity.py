"""Each test fails if one form of data leakage or selection bias inflates a score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from garf_spark import GarfError
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.pipeline_selection import MeanEstimate, select_best_pipeline
from garf_spark.preparing.search import SearchHistory
from garf_spark.preparing.splits import assign_duplicate_groups
from garf_spark.preparing.task import RowFilter, Selection, Task
from garf_spark.preparing.trials import Trial
from tests.support.pipeline_search import build_search_sample, create_search, run_full_search, run_trials
from tests.support.tables.regression import build_regression_table


class RecordingTask(Task):
    """Records the rows of each `fit`, and every column that it receives."""

    name = "record"

    def __init__(self):
        self.fitted_row_sets = []
        self.received_columns = set()

    def fit(self, training):
        assert training.target is None
        self.fitted_row_sets.append(set(training.features.index))
        self.received_columns.update(training.features)
        return {}

    def apply(self, state, features):
        self.received_columns.update(features)
        return features.assign(colour=features["colour"].where(features["a"] > 0))


class DropPredictors(Selection):
    name = "drop_predictors"

    def fit(self, training):
        return {"drop": ["a", "b", "c"]}


def build_noise_table(row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 9)).round(5)
    return pd.DataFrame(values, columns=[*"abcdefgh", "y"])


def test_task_is_fitted_once_per_fold_on_training_rows_without_target():
    task = RecordingTask()
    search = create_search(build_regression_table(100, missing_fraction=0.1), tasks=[task])
    run_trials(search, ("record",))
    run_trials(search, ("record", "median"), ("record", "iqr"))
    run_trials(search, ("record", "median", "iqr"))
    assert task.fitted_row_sets == [set(split.training) for split in search.fold_splits]
    assert task.received_columns == {"a", "b", "c", "colour"}
    for split in search.fold_splits:
        assert not {*split.training} & {*split.held_out}
        assert {*split.training, *split.held_out} == {*range(100)} - {*search.test_split.held_out}


def test_trial_scores_do_not_depend_on_test_rows():
    table = build_regression_table(150, outlier_fraction=0.05)
    keywords = {"only": ["iqr", "mice", "tree_importance"], "trials": 5}
    search = create_search(table, **keywords)
    table.loc[search.test_split.held_out, ["a", "y"]] *= 3
    history, evaluation = run_full_search(search)
    modified_history, modified_evaluation = run_full_search(create_search(table, **keywords))
    assert {pipeline: trial.score for pipeline, trial in history.trials.items()} == {
        pipeline: trial.score for pipeline, trial in modified_history.trials.items()
    }
    assert evaluation.baseline_score != modified_evaluation.baseline_score


def test_imputation_does_not_leak_target():
    table = build_regression_table(200).assign(y=np.random.default_rng(1).normal(size=200))
    table["target_copy"] = table["y"].where(np.arange(200) % 2 == 0)
    for trial in run_trials(create_search(table), ("mice",), ("knn",)).values():
        assert trial.score < 0.65  # half of the rows contain their target; a leak would score 1


def test_dropping_noisy_rows_does_not_inflate_score():
    class DropNoisyRows(RowFilter):
        name = "drop_noisy"

        def keep(self, state, features):
            return features["colour"].to_numpy() != "blue"

    table = build_regression_table()
    table["y"] += np.random.default_rng(1).normal(size=300) * 8 * (table["colour"] == "blue")
    search = create_search(table, tasks=[DropNoisyRows()])
    trials = run_trials(search, (), ("drop_noisy",))
    assert len(trials["drop_noisy",].row_scores) == len(search.test_split.training)
    assert trials["drop_noisy",].score < trials[()].score + 0.05


def test_splits_do_not_separate_duplicates():
    table = pd.concat([build_noise_table(80)] * 4, ignore_index=True).assign(id=range(320))
    table.loc[160:239, "a"] = np.nan
    table.loc[240:, ["b", "c"]] = 0.0
    search = create_search(table, model="forest")
    for split in (search.test_split, *search.fold_splits):
        assert not {*split.training % 80} & {*split.held_out % 80}
    assert len(set(search.group_ids)) == 80
    # The target is noise, so only memorized duplicates could raise the score.
    assert run_trials(search, ())[()].score < 0.1


def test_rows_with_one_identifier_share_a_group():
    table = build_regression_table(120).assign(customer_id=[f"c{index // 2}" for index in range(120)])
    assert create_search(table).group_ids.tolist() == [index // 2 for index in range(120)]


def test_equal_low_cardinality_rows_are_not_grouped():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 4)), columns=[*"abcy"])
    assert len(set(create_search(table).group_ids)) == 200


def test_near_duplicates_are_grouped_despite_skewed_key():
    table = build_noise_table(100)
    table = pd.concat([table, table[60:].assign(a=0.0)], ignore_index=True)
    table["shop_id"] = ["big"] * 40 + [f"s{index}" for index in range(100)]
    sample = build_search_sample(table, SearchOptions("y"))
    group_ids = assign_duplicate_groups(sample.rows.table, sample.problem.schema, ["shop_id"], 0)
    assert group_ids[100:].tolist() == group_ids[60:100].tolist()
    assert len(set(group_ids)) == 61


def test_sample_with_too_few_distinct_rows_is_rejected():
    with pytest.raises(GarfError, match="only 10 distinct usable rows"):
        create_search(pd.concat([build_regression_table(10)] * 10, ignore_index=True))


def test_duplicates_do_not_reduce_standard_error():
    row_scores = np.random.default_rng(0).normal(size=50)
    estimate = MeanEstimate.from_row_scores(np.tile(row_scores, 9), np.tile(np.arange(50), 9))
    assert estimate.standard_error == pytest.approx(row_scores.std(ddof=1) / 50**0.5)


def test_selection_ignores_insignificant_gain_and_redundant_step():
    noise = np.tile([-1.0, 1.0], 50)
    group_ids = np.arange(100)
    trials = {(): Trial(np.zeros(100), {}), ("insignificant",): Trial(noise + 0.15, {})}
    assert select_best_pipeline(trials, group_ids) == ()
    trials["significant",] = Trial(noise / 10 + 0.1, {})
    trials["significant", "redundant"] = Trial(noise / 10 + 0.1001, {})
    assert select_best_pipeline(trials, group_ids) == ("significant",)


def test_bonferroni_correction_applies_only_to_small_gains():
    baseline_scores = np.repeat([-1.0, 1.0], 200)
    noise = np.tile([-1.0, 1.0], 200)
    group_ids = np.arange(400)
    baseline = {(): Trial(baseline_scores, {})}
    no_op_trials = baseline | {(f"t{index}",): Trial(baseline_scores, {}) for index in range(40)}
    # Both gains have a z-score of 2.5. The standard error of the baseline's score is 0.05.
    small_gain = {("small",): Trial(baseline_scores + 0.1 * (noise + 0.125), {})}
    large_gain = {("large",): Trial(baseline_scores + noise + 0.125, {})}
    precise_gain = {("precise",): Trial(baseline_scores + noise / 100 + 0.01, {})}
    assert select_best_pipeline(baseline | small_gain, group_ids) == ("small",)
    assert select_best_pipeline(no_op_trials | small_gain, group_ids) == ()
    assert select_best_pipeline(no_op_trials | precise_gain, group_ids) == ("precise",)
    assert select_best_pipeline(no_op_trials | precise_gain | large_gain, group_ids) == ("large",)


def test_extreme_baseline_error_does_not_mask_gain():
    trials = {(): Trial(np.array([-1e7] + [0.0] * 99), {}), ("iqr",): Trial(np.full(100, 0.9), {})}
    assert select_best_pipeline(trials, np.arange(100)) == ("iqr",)


def test_pipeline_that_loses_on_test_split_is_rejected():
    search = create_search(build_regression_table(), tasks=[DropPredictors()])
    baseline = run_trials(search, ())[()]
    inflated_trial = replace(baseline, row_scores=baseline.row_scores + 1)
    evaluation = search.evaluate_best_pipeline(
        SearchHistory({(): baseline, ("drop_predictors",): inflated_trial})
    )
    assert evaluation.pipeline == ()
    assert evaluation.rejected[0] == ("drop_predictors",)
    assert evaluation.score == evaluation.baseline_score
    assert not evaluation.fitted_pipeline.dropped_columns


def test_dropping_columns_does_not_inflate_clustering_score():
    rng = np.random.default_rng(0)
    points = np.repeat([[0, 0, 0], [5, 5, 0], [0, 5, 5]], 70, axis=0) + rng.normal(size=(210, 3))
    table = pd.DataFrame(points, columns=[*"abc"]).assign(noise=1000 * rng.normal(size=210))
    search = create_search(
        table,
        None,
        [DropPredictors()],
        goal="clustering",
        only=["drop_predictors", "scale_zscore"],
        max_steps=1,
    )
    history, evaluation = run_full_search(search)
    assert search.model.cluster_count == 3
    assert evaluation.pipeline == ("scale_zscore",)
    assert history.trials["drop_predictors",].score == pytest.approx(history.trials[()].score, abs=0.01)
    assert evaluation.score.value > evaluation.baseline_score.value + 0.2
