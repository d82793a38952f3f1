"""Fits tasks and applies them to rows in memory: a fold in a trial, or an Arrow batch of the whole table."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from garf_spark.core.errors import GarfError
from garf_spark.preparing.columns import TARGET, TEXT, ColumnSchema
from garf_spark.preparing.row_similarity import compute_fingerprints
from garf_spark.preparing.task import (
    BaseTask,
    Deduplication,
    RowFilter,
    Selection,
    State,
    Task,
    TextTask,
    Training,
)


@dataclass(frozen=True)
class RowBatch:
    """Aligned views of the same rows."""

    features: pd.DataFrame  # the output of the steps so far
    table: pd.DataFrame  # all input columns
    target: np.ndarray | None = None

    def take_rows(self, indices: np.ndarray) -> RowBatch:
        """Return the rows at `indices`, which are positions or a boolean mask."""
        target = None if self.target is None else self.target[indices]
        return RowBatch(self.features.iloc[indices], self.table.iloc[indices], target)


@dataclass(frozen=True)
class LearningProblem:
    """The properties of a search that are the same in every fold."""

    schema: ColumnSchema
    goal: str
    seed: int
    table_row_count: int


@dataclass(frozen=True)
class FittedStep:
    """A task with its fitted state. Every call of the task's code is validated, and its errors name it."""

    task: BaseTask
    state: State

    @classmethod
    def fit(cls, task: BaseTask, rows: RowBatch, problem: LearningProblem) -> FittedStep:
        """Fit `task` to the training `rows` of `problem`. Only a Selection receives the target."""
        schema = problem.schema
        features = rows.table[schema.comparison_columns] if isinstance(task, Deduplication) else rows.features
        target = rows.target.copy() if isinstance(task, Selection) and rows.target is not None else None
        texts = rows.table[schema.get_columns(TEXT)] if isinstance(task, TextTask) else None
        training = Training(
            features.copy(), problem.goal, problem.seed, problem.table_row_count, target, texts
        )
        with wrap_errors(f"The task {task.name}"):
            json_state, arrays = split_state(task.fit(training))
        # Trials use the state after a round trip through JSON, as a loaded pipeline does.
        return cls(task, json_state | arrays)

    @property
    def drops_rows(self) -> bool:
        return isinstance(self.task, RowFilter | Deduplication)

    @property
    def text_columns(self) -> list[str]:
        """The columns that the step reads in addition to the features."""
        return list(self.state["texts"]) if isinstance(self.task, TextTask) else []

    def transform_features(self, features: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """Apply the step to `features` without dropping rows. `table` supplies the text columns."""
        with wrap_errors(f"The task {self.task.name}"):
            if isinstance(self.task, Selection):
                output = features.drop(columns=self.state["drop"])
            elif isinstance(self.task, Task):
                output = self.task.apply(self.state, features.copy())
            elif isinstance(self.task, TextTask):
                output = self.task.apply(self.state, features.copy(), table[self.text_columns])
            else:
                return features
            return _normalize_task_output(output, features)

    def compute_keep_mask(self, features: pd.DataFrame) -> np.ndarray:
        """Return, for each row of `features`, whether this RowFilter keeps it."""
        assert isinstance(self.task, RowFilter)
        with wrap_errors(f"The task {self.task.name}"):
            mask = np.asarray(self.task.keep(self.state, features.copy()))
            if mask.dtype != bool or mask.shape != (len(features),):
                raise ValueError("keep must return one boolean for each row")
        return mask

    def compute_duplicate_keys(self, table: pd.DataFrame, schema: ColumnSchema) -> list[np.ndarray]:
        """Return this Deduplication's keys for `table`, combined with the target that `schema` names."""
        assert isinstance(self.task, Deduplication)
        target_columns = [name for name in schema.get_columns(TARGET) if name in table]
        target_fingerprints = compute_fingerprints(table[target_columns])
        with wrap_errors(f"The task {self.task.name}"):
            return [keys + target_fingerprints for keys in self.task.compute_keys(self.state, table)]

    def transform_training_rows(self, rows: RowBatch, schema: ColumnSchema) -> RowBatch:
        """Apply the step to the training `rows`, whose columns `schema` describes. It may drop rows."""
        if isinstance(self.task, RowFilter):
            return rows.take_rows(self.compute_keep_mask(rows.features))
        if isinstance(self.task, Deduplication):
            duplicate_masks = [
                pd.DataFrame(keys).duplicated().to_numpy()
                for keys in self.compute_duplicate_keys(rows.table, schema)
            ]
            return rows.take_rows(~np.any(duplicate_masks, axis=0))
        return self.transform_held_out_rows(rows)

    def transform_held_out_rows(self, rows: RowBatch) -> RowBatch:
        """Apply the step to all held-out `rows`. Dropping those with large errors would inflate the score."""
        return replace(rows, features=self.transform_features(rows.features, rows.table))


def split_state(state: State) -> tuple[State, dict[str, np.ndarray]]:
    """Validate `state`, and return its JSON entries and its arrays."""
    if not isinstance(state, dict) or not all(isinstance(name, str) for name in state):
        raise TypeError("fit must return a dict with string keys")
    arrays = {
        name: np.array(value, order="C") for name, value in state.items() if isinstance(value, np.ndarray)
    }
    if any(array.dtype.kind not in "biuf" for array in arrays.values()):
        raise TypeError("every array in the state must be numeric")
    json_state = {name: value for name, value in state.items() if name not in arrays}
    return json.loads(json.dumps(json_state, default=_to_python_scalar)), arrays


def get_task_names(steps: Sequence[FittedStep]) -> list[str]:
    """Return the task name of each of `steps`."""
    return [step.task.name for step in steps]


@contextmanager
def wrap_errors(subject: str) -> Iterator[None]:
    """Convert any exception to a GarfError that names `subject`.

    Warnings are suppressed, because poor convergence already shows in the trial's score.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise GarfError(f"{subject} failed ({type(error).__name__}: {cause}). Fix it, or omit it.") from error


def _to_python_scalar(value: object) -> object:
    if not isinstance(value, np.generic):
        raise TypeError(
            f"the state contains a {type(value).__name__}, but only JSON data and arrays are saved"
        )
    return value.item()


def _normalize_task_output(output: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """Check that `output` has the rows of `features`, and cast its columns to float or object."""
    if not isinstance(output, pd.DataFrame) or not output.index.equals(features.index):
        raise ValueError("apply must return a DataFrame of the same rows; only a RowFilter drops rows")
    if not len(output.columns) or output.columns.inferred_type != "string" or not output.columns.is_unique:
        raise ValueError("the result must have at least one column, and unique strings as column names")
    dtypes = dict(zip(output.columns, output.dtypes, strict=True))
    cast_columns = {
        name: _to_feature_dtype(output[name])
        for name, dtype in dtypes.items()
        if dtype not in (float, object)
    }
    if not cast_columns:
        return output
    return pd.DataFrame({name: cast_columns.get(name, output[name]) for name in dtypes})


def _to_feature_dtype(cells: pd.Series) -> pd.Series:
    """Convert `cells` to what the next task expects: floats with NaN, or strings with None."""
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    return pd.Series(cells.to_numpy(object, na_value=None), cells.index, object)
