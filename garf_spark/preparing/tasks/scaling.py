"""Tasks that scale numeric columns."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from garf_spark.preparing.task import State, Task, Training
from garf_spark.preparing.tasks.numeric import replace_columns, select_numeric_features, standardize_features


class ZScoreScaling(Task):
    name = "scale_zscore"
    description = "scale numbers to mean 0 and standard deviation 1"
    family = "scaling"

    def fit(self, training: Training) -> State:
        numbers = select_numeric_features(training.features)
        offsets, scales = self._fit_scaler(numbers.to_numpy()) if numbers.shape[1] else np.empty((2, 0))
        return {"columns": list(numbers.columns), "centre": offsets, "spread": scales}

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        return replace_columns(features, state["columns"], standardize_features(state, features))

    def _fit_scaler(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the offset and the divisor of each column of `values`."""
        scaler = StandardScaler().fit(values)
        return scaler.mean_, scaler.scale_


class MinMaxScaling(ZScoreScaling):
    name = "scale_minmax"
    description = "scale numbers so that the training rows range from 0 to 1"

    def _fit_scaler(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaler = MinMaxScaler().fit(values)
        return scaler.data_min_, 1 / scaler.scale_
