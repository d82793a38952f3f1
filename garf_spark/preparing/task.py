"""The interface of a cleaning task. To add a task, subclass Task, Selection or RowFilter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

# The fitted parameters of a task. Each value is JSON data or a numeric NumPy array.
State = dict[str, Any]


@dataclass(frozen=True)
class Training:
    """The input of `fit`.

    Attributes:
        features: The training rows. Numeric columns hold floats and NaN, categorical ones strings and None.
        goal: "classification", "regression" or "clustering".
        seed: The seed for any random choice.
        table_rows: The row count of the whole table, to which the task will be applied.
        target: The target of each row. Only a Selection receives it.
        texts: The free-text columns. Only a TextTask receives them.
    """

    features: pd.DataFrame
    goal: str
    seed: int
    table_rows: int
    target: np.ndarray | None = None
    texts: pd.DataFrame | None = None


class BaseTask:
    """The members that all types of task share."""

    name = ""
    description = ""
    family = ""  # a pipeline contains at most one task of a family

    def supports_goal(self, goal: str) -> bool:
        """Return whether a search for `goal` should try this task."""
        return True

    def fit(self, training: Training) -> State:
        """Return the parameters that the task learns from `training`."""
        return {}


class Task(BaseTask):
    """Changes cells or adds columns. It runs on one batch at a time, so rows must be independent."""

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        """Transform a batch, and return the same rows in the same order.

        Args:
            state: The result of `fit`.
            features: A copy of the batch, which may be modified and returned.
        """
        raise NotImplementedError("a Task must implement apply")


class TextTask(BaseTask):
    """Like Task, but also reads the free-text columns that its state lists under "texts"."""

    def apply(self, state: State, features: pd.DataFrame, texts: pd.DataFrame) -> pd.DataFrame:
        """Transform `features` with `state`, as in `Task.apply`. `texts` has the same rows."""
        raise NotImplementedError("a TextTask must implement apply")


class Selection(BaseTask):
    """Drops columns. It may read the target, because it cannot leak it into a cell."""

    def fit(self, training: Training) -> State:
        """Return `{"drop": names}`, with the columns of `training.features` to drop."""
        raise NotImplementedError("a Selection must implement fit")


class RowFilter(BaseTask):
    """Drops training rows."""

    def keep(self, state: State, features: pd.DataFrame) -> np.ndarray:
        """Return a boolean mask of the rows of `features` to keep. `state` is the result of `fit`."""
        raise NotImplementedError("a RowFilter must implement keep")


class Deduplication(BaseTask):
    """Drops each training row that shares a key and its target with an earlier row, in any partition.

    It compares the input rows, because imputation and column selection make different rows equal.
    """

    def compute_keys(self, state: State, rows: pd.DataFrame) -> list[np.ndarray]:
        """Return one or more fingerprint arrays of shape (len(`rows`), 2). `state` is the result of `fit`."""
        raise NotImplementedError("a Deduplication must implement compute_keys")
