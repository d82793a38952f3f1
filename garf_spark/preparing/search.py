"""The pipeline search: cross-validated trials, followed by a single evaluation on the test split."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

import numpy as np
from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.core.settings import Settings
from garf_spark.preparing import pipeline_selection
from garf_spark.preparing.agent import QLearningAgent
from garf_spark.preparing.columns import TEXT
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.folds import Fold, FoldData, TaskSequence
from garf_spark.preparing.garf_repair import SampleRepairer
from garf_spark.preparing.options import CLASSIFICATION, CLUSTERING, SearchOptions
from garf_spark.preparing.pipeline_selection import MeanEstimate
from garf_spark.preparing.sample import SearchSample
from garf_spark.preparing.scoring import ClusteringScorer, ScoringModel
from garf_spark.preparing.splits import Split, assign_duplicate_groups, create_splits
from garf_spark.preparing.task import BaseTask, TextTask
from garf_spark.preparing.tasks.registry import REPAIR_TASK
from garf_spark.preparing.trials import Trial, TrialRunner

_TRIALS_PER_ROUND = 6  # fixed, so that the result does not depend on the size of the Spark cluster
_MIN_REPAIRS_PER_ROW = 0.005  # fewer repairs have no measurable effect on a score
_WARM_UP_SECONDS = 6.0  # the part of the first repair that goes to importing torch and warming up Spark
_REPAIR_PIPELINE: TaskSequence = (REPAIR_TASK.name,)


@dataclass
class SearchHistory:
    """The completed trials by pipeline. The empty pipeline is the baseline."""

    trials: dict[TaskSequence, Trial] = field(default_factory=dict)
    timed_out: bool = False


@dataclass(frozen=True)
class FinalEvaluation:
    """The selected pipeline and its scores on the test split."""

    pipeline: TaskSequence
    fitted_pipeline: FittedPipeline
    score: MeanEstimate
    baseline_score: MeanEstimate
    gain: MeanEstimate
    # The best pipeline in cross-validation and its negative gain, if it lost to the baseline in the test.
    rejected: tuple[TaskSequence, MeanEstimate] | None = None


class PipelineSearch:
    """Splits a sample, scores the pipelines that an agent proposes, and tests the best one.

    Args:
        sample: The rows to fit and score on.
        tasks: The candidate tasks by name. Those that do not apply to the sample are ignored.
        options: The settings of the search.
        settings: Supplies `key` and `seed`.
        spark: The session that runs the trials. Without one, they run in this process.
        repairer: Fits GARF. Required if `tasks` contains the repair task.
    """

    def __init__(
        self,
        sample: SearchSample,
        tasks: dict[str, BaseTask],
        options: SearchOptions,
        settings: Settings,
        spark: SparkSession | None = None,
        repairer: SampleRepairer | None = None,
    ) -> None:
        self.sample = sample
        self.options = options
        self.problem = sample.problem
        has_text_columns = bool(self.problem.schema.get_columns(TEXT))
        self.tasks = {
            name: task
            for name, task in tasks.items()
            if task.supports_goal(self.problem.goal) and (has_text_columns or not isinstance(task, TextTask))
        }
        self.group_ids = assign_duplicate_groups(
            sample.rows.table, self.problem.schema, settings.key, settings.seed
        )
        class_labels = sample.rows.target if self.problem.goal == CLASSIFICATION else None
        self.test_split, self.fold_splits = create_splits(
            self.group_ids, class_labels, options.folds, settings.seed
        )
        self.fold_group_ids = self.group_ids[np.concatenate([split.held_out for split in self.fold_splits])]
        self.model = self._create_model()
        self.notes: list[str] = []
        self.trial_runner = TrialRunner(spark, list(map(self.create_fold, self.fold_splits)), self.group_ids)
        self._repairer = repairer
        self._is_repair_available: bool | None = None  # None until a pipeline first needs the repair
        self._repair_timed_out = False

    def create_fold(self, split: Split) -> Fold:
        """Return a fold over the sample rows that `split` indexes."""
        rows = self.sample.rows
        input_data = FoldData(rows.take_rows(split.training), rows.take_rows(split.held_out))
        return Fold(self.problem, self.model, self.tasks, {(): input_data})

    def explore_pipelines(self, agent: QLearningAgent) -> SearchHistory:
        """Cross-validate the proposals of `agent` in rounds, until the trial limit or the timeout."""
        deadline = time.time() + self.options.seconds
        history = SearchHistory(self.trial_runner.run_trials([()], deadline))
        proposed: set[TaskSequence] = set()
        while (
            remaining_count := self.options.trials + 1 - len(history.trials)
        ) > 0 and not history.timed_out:
            pipelines = agent.propose_pipelines(
                history.trials, proposed, min(remaining_count, _TRIALS_PER_ROUND)
            )
            if not pipelines:
                break
            proposed.update(pipelines)
            pipelines = [
                pipeline
                for pipeline in pipelines
                if pipeline[:1] != _REPAIR_PIPELINE or self._ensure_folds_repaired(deadline)
            ]
            new_trials = self.trial_runner.run_trials(pipelines, deadline) if time.time() < deadline else {}
            history.trials |= new_trials
            history.timed_out = len(new_trials) < len(pipelines)
            logger.info(
                "    %d trials, best score %.4f, baseline %.4f",
                len(history.trials) - 1,
                max(trial.score for trial in history.trials.values()),
                history.trials[()].score,
            )
        history.timed_out |= self._repair_timed_out
        return history

    def evaluate_best_pipeline(self, history: SearchHistory) -> FinalEvaluation:
        """Fit the best pipeline of `history` on all non-test rows, and score it on the test split.

        The pipeline is not refitted afterwards, so the saved pipeline is the tested one.
        """
        pipeline = pipeline_selection.select_best_pipeline(history.trials, self.fold_group_ids)
        fold = self.create_fold(self.test_split)
        repair_model = None
        if self._repairer and pipeline[:1] == _REPAIR_PIPELINE:
            repair_model, fold.data_by_pipeline[_REPAIR_PIPELINE], _ = self._repairer.fit(self.test_split)
        group_ids = self.group_ids[self.test_split.held_out]
        baseline_scores = fold.compute_row_scores(())
        row_scores = fold.compute_row_scores(pipeline) if pipeline else baseline_scores
        baseline_score = MeanEstimate.from_row_scores(baseline_scores, group_ids)
        gain = MeanEstimate.from_row_scores(row_scores - baseline_scores, group_ids)
        if pipeline_selection.is_significantly_better(baseline_scores, row_scores, group_ids):
            return FinalEvaluation(
                pipeline=(),
                fitted_pipeline=FittedPipeline.from_fold(fold, ()),
                score=baseline_score,
                baseline_score=baseline_score,
                gain=MeanEstimate(0.0, 0.0),
                rejected=(pipeline, gain),
            )
        return FinalEvaluation(
            pipeline=pipeline,
            fitted_pipeline=FittedPipeline.from_fold(fold, pipeline, repair_model),
            score=MeanEstimate.from_row_scores(row_scores, group_ids),
            baseline_score=baseline_score,
            gain=gain,
        )

    def _create_model(self) -> ScoringModel:
        goal = self.problem.goal
        seed = self.problem.seed
        estimator = self.options.model
        cluster_count = self.options.clusters
        if goal == CLUSTERING and estimator is None:
            features = self.sample.rows.features.iloc[self.test_split.training]
            cluster_count = cluster_count or ClusteringScorer(features, features[:1]).select_cluster_count(
                seed
            )
            if cluster_count > min(len(split.training) for split in self.fold_splits) / 2:
                raise GarfError(f"The table has too few rows for {cluster_count} clusters. Lower clusters.")
        default_estimator = "k-means" if goal == CLUSTERING else "linear"
        return ScoringModel(goal, default_estimator if estimator is None else estimator, seed, cluster_count)

    def _ensure_folds_repaired(self, deadline: float) -> bool:
        """Run `_repair_folds` on the first call, and return whether it succeeded."""
        if self._is_repair_available is None:
            skip_reason = self._repair_folds(deadline)
            self._is_repair_available = not skip_reason
            if skip_reason:
                self.notes.append(f"The task {REPAIR_TASK.name} was not scored: {skip_reason}.")
        return self._is_repair_available

    def _repair_folds(self, deadline: float) -> str:
        """Repair each fold with the rules of its training rows. Return the reason for skipping, or ""."""
        assert self._repairer
        repaired_folds: list[FoldData] = []
        start_time = time.time()
        seconds_per_fold = 0.0
        row_count = len(self.test_split.training)
        for split in self.fold_splits:
            remaining_seconds = seconds_per_fold * (len(self.fold_splits) - len(repaired_folds))
            # A fifth of the timeout is reserved for scoring the pipelines that start with the repair.
            if time.time() + remaining_seconds >= deadline - self.options.seconds / 5:
                self._repair_timed_out = True
                return "it would exceed the timeout, so raise --seconds"
            fold_start_time = time.time()
            _, fold_data, changed_count = self._repairer.fit(split)
            seconds_per_fold = time.time() - fold_start_time
            if not repaired_folds:
                seconds_per_fold -= min(seconds_per_fold / 2, _WARM_UP_SECONDS)
                if changed_count < max(_MIN_REPAIRS_PER_ROW * row_count, 1):
                    return f"it changes only {changed_count:,} cells in {row_count:,} rows"
            repaired_folds.append(fold_data)
        mean_seconds = (time.time() - start_time) / len(repaired_folds)
        self.trial_runner.add_precomputed_pipeline(_REPAIR_PIPELINE, repaired_folds, mean_seconds)
        return ""
