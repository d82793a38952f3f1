"""Runs trials on Spark, with one Spark task for each fold and batch of pipelines that share a prefix."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.execution import spark_compat
from garf_spark.preparing.folds import Fold, FoldData, TaskSequence
from garf_spark.preparing.quality_metrics import compute_quality_metrics
from garf_spark.preparing.steps import FittedStep
from garf_spark.preparing.task import State

_MAX_PIPELINES_PER_BATCH = 3


@dataclass(frozen=True)
class Trial:
    """The cross-validation result of one pipeline."""

    row_scores: np.ndarray  # the scores of the held-out rows, concatenated in fold order
    quality_metrics: dict[str, float]  # measured on the first fold

    @property
    def score(self) -> float:
        return float(self.row_scores.mean())


@dataclass
class _TrialBatch:
    """The input of one Spark task, to which the executor adds its results."""

    fold_index: int
    pipelines: list[TaskSequence]
    # By pipeline, the state of its last step: the fitted prefixes on input, and the new steps on output.
    states: dict[TaskSequence, State]
    trials: dict[TaskSequence, Trial] = field(default_factory=dict)
    step_seconds: dict[TaskSequence, float] = field(default_factory=dict)
    error_message: str = ""


class TrialRunner:
    """Cross-validates pipelines, and caches each fitted step for the pipelines that extend it.

    Args:
        spark: The session that runs the trials. With None, they run in this process.
        folds: The cross-validation folds.
        group_ids: The duplicate group of each sample row.
    """

    def __init__(self, spark: SparkSession | None, folds: list[Fold], group_ids: np.ndarray) -> None:
        self._spark = spark
        self._folds = folds
        self._group_ids = group_ids
        self._get_fold_data = self._broadcast_fold_data()
        self._states_by_fold: list[dict[TaskSequence, State]] = [{} for _ in folds]
        self._step_seconds: dict[TaskSequence, float] = {}
        self._completed_trials: dict[TaskSequence, Trial] = {}

    def add_precomputed_pipeline(
        self, pipeline: TaskSequence, fold_data: Sequence[FoldData], seconds: float
    ) -> None:
        """Register `fold_data` as each fold's output of `pipeline`, which took `seconds` for each fold."""
        for fold, data in zip(self._folds, fold_data, strict=True):
            fold.data_by_pipeline[pipeline] = data
        self._step_seconds[pipeline] = seconds
        self._get_fold_data = self._broadcast_fold_data()

    def get_pipeline_seconds(self, pipeline: TaskSequence) -> float:
        """Return the time to fit and apply all steps of `pipeline` on one fold."""
        return sum(self._step_seconds.get(prefix, 0.0) for prefix in _list_prefixes(pipeline))

    def run_trials(self, pipelines: Sequence[TaskSequence], deadline: float) -> dict[TaskSequence, Trial]:
        """Return the trials of those `pipelines` that every fold started before the Unix time `deadline`.

        The baseline runs regardless of `deadline`.
        """
        pending = [pipeline for pipeline in pipelines if pipeline not in self._completed_trials]
        fold_trials_by_pipeline: dict[TaskSequence, dict[int, Trial]] = {}
        for batch in self._execute_batches(list(self._create_batches(pending)), deadline):
            if batch.error_message:
                raise GarfError(batch.error_message)
            self._states_by_fold[batch.fold_index] |= batch.states
            if batch.fold_index == 0:
                self._step_seconds |= batch.step_seconds
            for pipeline, trial in batch.trials.items():
                fold_trials_by_pipeline.setdefault(pipeline, {})[batch.fold_index] = trial
        for pipeline, fold_trials in fold_trials_by_pipeline.items():
            if len(fold_trials) == len(self._folds):
                row_scores = np.concatenate([fold_trials[index].row_scores for index in sorted(fold_trials)])
                self._completed_trials[pipeline] = Trial(row_scores, fold_trials[0].quality_metrics)
        return {
            pipeline: self._completed_trials[pipeline]
            for pipeline in pipelines
            if pipeline in self._completed_trials
        }

    def _create_batches(self, pipelines: list[TaskSequence]) -> Iterator[_TrialBatch]:
        for parent, group in groupby(sorted(pipelines, key=_get_parent), key=_get_parent):
            siblings = list(group)
            for start in range(0, len(siblings), _MAX_PIPELINES_PER_BATCH):
                for fold_index, states in enumerate(self._states_by_fold):
                    prefix_states = {
                        prefix: states[prefix] for prefix in _list_prefixes(parent) if prefix in states
                    }
                    yield _TrialBatch(
                        fold_index, siblings[start : start + _MAX_PIPELINES_PER_BATCH], prefix_states
                    )

    def _broadcast_fold_data(self) -> Callable[[], list[dict[TaskSequence, FoldData]]]:
        fold_data = [fold.data_by_pipeline for fold in self._folds]
        return spark_compat.broadcast_value(self._spark, fold_data) if self._spark else lambda: fold_data

    def _execute_batches(self, batches: list[_TrialBatch], deadline: float) -> list[_TrialBatch]:
        # Spark serializes the closures below, so they must not capture `self`.
        empty_fold = replace(self._folds[0], data_by_pipeline={})
        get_fold_data = self._get_fold_data
        group_ids = self._group_ids

        def execute_batch(batch: _TrialBatch) -> _TrialBatch:
            steps = {
                pipeline: FittedStep(empty_fold.tasks[pipeline[-1]], state)
                for pipeline, state in batch.states.items()
            }
            data_by_pipeline = dict(get_fold_data()[batch.fold_index])
            fold = replace(empty_fold, data_by_pipeline=data_by_pipeline, steps=steps, step_seconds={})
            try:
                _score_batch(batch, fold, group_ids, deadline)
            except GarfError as error:
                # If it were raised, Spark would retry the task and wrap the message in a stack trace.
                batch.error_message = str(error)
            return batch

        def execute_partition(record_batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for record_batch in record_batches:
                indices = record_batch.column(0).to_pylist()
                results = [cloudpickle.dumps(execute_batch(batches[index])) for index in indices]
                yield pa.RecordBatch.from_pydict({"result": results})

        if not self._spark or not batches:
            return list(map(execute_batch, batches))
        batch_indices = self._spark.range(0, len(batches), 1, len(batches))
        rows = spark_compat.map_in_arrow(batch_indices, execute_partition, "result binary").collect()
        return [cloudpickle.loads(row.result) for row in rows]


def _score_batch(batch: _TrialBatch, fold: Fold, group_ids: np.ndarray, deadline: float) -> None:
    """Score the pipelines of `batch` on `fold` until `deadline`, and store the results in `batch`."""
    input_features = fold.data_by_pipeline[()].training.features
    for pipeline in batch.pipelines:
        if pipeline and time.time() > deadline:
            break
        row_scores = fold.compute_row_scores(pipeline)
        prepared_features = fold.compute_data(pipeline).training.features
        metrics = (
            compute_quality_metrics(input_features, prepared_features, group_ids)
            if batch.fold_index == 0
            else {}
        )
        batch.trials[pipeline] = Trial(row_scores, metrics)
    batch.step_seconds = fold.step_seconds
    batch.states = {pipeline: fold.steps[pipeline].state for pipeline in fold.step_seconds}


def _get_parent(pipeline: TaskSequence) -> TaskSequence:
    return pipeline[:-1]


def _list_prefixes(pipeline: TaskSequence) -> list[TaskSequence]:
    return [pipeline[:length] for length in range(1, len(pipeline) + 1)]
