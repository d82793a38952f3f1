"""One fold of a trial: fits a pipeline on the training rows, and scores it on the held-out rows."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from garf_spark.core.errors import GarfError
from garf_spark.preparing.scoring import ClusteringScorer, ScoringModel
from garf_spark.preparing.steps import FittedStep, LearningProblem, RowBatch
from garf_spark.preparing.task import BaseTask
from garf_spark.preparing.tasks.registry import FINAL_IMPUTATION_TASK

TaskSequence = tuple[str, ...]  # an unfitted pipeline, as task names; the empty one is the baseline
_MIN_TRAINING_ROWS = 5


@dataclass(frozen=True)
class FoldData:
    """The rows of a fold after some steps."""

    training: RowBatch
    held_out: RowBatch

    def apply_step(self, step: FittedStep, problem: LearningProblem) -> FoldData:
        """Return the rows after `step`. `problem` supplies the column kinds."""
        training = step.transform_training_rows(self.training, problem.schema)
        if len(training.features) < _MIN_TRAINING_ROWS:
            raise GarfError(
                f"The task {step.task.name} leaves fewer than {_MIN_TRAINING_ROWS} training rows. "
                "Exclude it with --skip."
            )
        return FoldData(training, step.transform_held_out_rows(self.held_out))


@dataclass
class Fold:
    """Memoizes by pipeline prefix, so that each step is fitted once for all pipelines that share it.

    Attributes:
        problem: The column kinds, goal and seed.
        model: The model that scores a pipeline.
        tasks: The candidate tasks by name.
        data_by_pipeline: The output of each pipeline. Starts with the input and any GARF-repaired rows.
        steps: The last step of each pipeline.
        step_seconds: The CPU time of the last step of each pipeline that was fitted by this object.
    """

    problem: LearningProblem
    model: ScoringModel
    tasks: Mapping[str, BaseTask]
    data_by_pipeline: dict[TaskSequence, FoldData]
    steps: dict[TaskSequence, FittedStep] = field(default_factory=dict)
    step_seconds: dict[TaskSequence, float] = field(default_factory=dict)

    def compute_data(self, pipeline: TaskSequence) -> FoldData:
        """Return the output of `pipeline`, and fit those of its steps that are not fitted yet."""
        if pipeline not in self.data_by_pipeline:
            input_data = self.compute_data(pipeline[:-1])
            start_time = time.process_time()
            needs_fit = pipeline not in self.steps
            is_final_imputation = pipeline[-1] == FINAL_IMPUTATION_TASK.name
            if needs_fit:
                task = FINAL_IMPUTATION_TASK if is_final_imputation else self.tasks[pipeline[-1]]
                self.steps[pipeline] = FittedStep.fit(task, input_data.training, self.problem)
            self.data_by_pipeline[pipeline] = input_data.apply_step(self.steps[pipeline], self.problem)
            if needs_fit and not is_final_imputation:
                self.step_seconds[pipeline] = time.process_time() - start_time
        return self.data_by_pipeline[pipeline]

    def compute_row_scores(self, pipeline: TaskSequence) -> np.ndarray:
        """Return the score of each held-out row after `pipeline` and the final imputation."""
        input_data = self.data_by_pipeline[()]
        output_data = self.compute_data((*pipeline, FINAL_IMPUTATION_TASK.name))
        clustering_scorer = None
        if input_data.training.target is None:
            clustering_scorer = ClusteringScorer(input_data.training.features, input_data.held_out.features)
        return self.model.compute_row_scores(output_data.training, output_data.held_out, clustering_scorer)
