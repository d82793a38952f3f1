"""A fitted pipeline in memory. `pipeline_format` saves and loads it."""

from __future__ import annotations

from dataclasses import dataclass

from garf_spark.model.fitted_model import FittedModel
from garf_spark.preparing.columns import CATEGORY, NUMBER, ColumnSchema, get_numeric_columns
from garf_spark.preparing.folds import Fold, TaskSequence
from garf_spark.preparing.steps import FittedStep, get_task_names
from garf_spark.preparing.tasks.registry import FINAL_IMPUTATION_TASK, REPAIR_TASK


@dataclass(frozen=True)
class FittedPipeline:
    """Everything that is needed to prepare new rows.

    Attributes:
        schema: The kind of each input column.
        goal: The goal of the search.
        repair_model: The GARF model, if the pipeline starts with the repair task.
        steps: The steps after the repair. The last one imputes the remaining blank numbers.
        output_kinds: The kind of each output feature.
        dropped_columns: For each dropped input column, the task that drops it.
    """

    schema: ColumnSchema
    goal: str
    repair_model: FittedModel | None
    steps: list[FittedStep]
    output_kinds: dict[str, str]
    dropped_columns: dict[str, str]

    @classmethod
    def from_fold(
        cls, fold: Fold, pipeline: TaskSequence, repair_model: FittedModel | None = None
    ) -> FittedPipeline:
        """Fit `pipeline` on the training rows of `fold`. Pass `repair_model` if it starts with the repair."""
        all_tasks = (*pipeline, FINAL_IMPUTATION_TASK.name)
        schema = fold.problem.schema
        features = fold.compute_data(all_tasks).training.features
        steps = [
            fold.steps[all_tasks[:length]] for length in range(2 if repair_model else 1, len(all_tasks) + 1)
        ]
        output_kinds = dict.fromkeys(features.columns, CATEGORY) | dict.fromkeys(
            get_numeric_columns(features), NUMBER
        )
        # The last task whose input contains a column is the one that drops it.
        dropped_columns = {
            name: task_name
            for step_index, task_name in enumerate(pipeline)
            for name in fold.compute_data(pipeline[:step_index]).training.features
            if name not in output_kinds and name in schema.kinds
        }
        return cls(schema, fold.problem.goal, repair_model, steps, output_kinds, dropped_columns)

    @property
    def task_names(self) -> list[str]:
        """The tasks in order, without the final imputation that every pipeline has."""
        return [REPAIR_TASK.name] * (self.repair_model is not None) + get_task_names(self.steps[:-1])

    @property
    def input_columns(self) -> list[str]:
        """The columns from which the output features are computed."""
        return [*self.schema.feature_columns, *(name for step in self.steps for name in step.text_columns)]
