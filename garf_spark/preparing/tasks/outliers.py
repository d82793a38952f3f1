"""Tasks that handle outliers. Those that change cells also protect the model from outliers in new rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.neighbors import LocalOutlierFactor

from garf_spark.preparing.task import RowFilter, State, Task, Training
from garf_spark.preparing.tasks.numeric import (
    compute_tukey_fences,
    fit_standardization,
    replace_columns,
    sample_rows,
    select_numeric_features,
    standardize_features,
)

_MAX_Z_SCORE = 3.0
_NEIGHBOUR_COUNT = 20
_MAX_REFERENCE_ROWS = 2_000
_MIN_OUTLIER_FACTOR = 1.5
_MAX_DROPPED_FRACTION = 0.05


class IqrMasking(Task):
    name = "iqr"
    description = "set numbers more than 3 interquartile ranges beyond a quartile to blank"
    family = "outlying cells"

    def fit(self, training: Training) -> State:
        return compute_tukey_fences(select_numeric_features(training.features))

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        values = features[state["columns"]].to_numpy(float)
        is_outlier = (values < state["low"]) | (values > state["high"])
        return replace_columns(features, state["columns"], np.where(is_outlier, np.nan, values))


class IqrCapping(IqrMasking):
    name = "iqr_cap"
    description = "clip numbers at 3 interquartile ranges beyond a quartile"

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        values = features[state["columns"]].to_numpy(float)
        return replace_columns(features, state["columns"], values.clip(state["low"], state["high"]))


class ZScoreMasking(IqrMasking):
    name = "zscore"
    description = "set numbers more than 3 standard deviations from the mean to blank"

    def fit(self, training: Training) -> State:
        scaling = fit_standardization(select_numeric_features(training.features))
        margin = _MAX_Z_SCORE * scaling["spread"]
        return {
            "columns": scaling["columns"],
            "low": scaling["centre"] - margin,
            "high": scaling["centre"] + margin,
        }


class LocalOutlierFilter(RowFilter):
    name = "lof"
    description = "drop the rows with the highest local outlier factor, up to about 5%"

    def fit(self, training: Training) -> State:
        state = fit_standardization(select_numeric_features(training.features))
        z_scores = np.nan_to_num(standardize_features(state, training.features))
        # Duplicate rows would give their neighbourhood an infinite density.
        distinct_rows = np.unique(z_scores, axis=0) if state["columns"] else z_scores[:0]
        state["references"] = sample_rows(distinct_rows, _MAX_REFERENCE_ROWS, training.seed)
        factors = _compute_outlier_factors(state, training.features)
        threshold = max(_MIN_OUTLIER_FACTOR, float(np.quantile(factors, 1 - _MAX_DROPPED_FRACTION)))
        return {**state, "limit": threshold}

    def keep(self, state: State, features: pd.DataFrame) -> np.ndarray:
        return np.asarray(_compute_outlier_factors(state, features) <= state["limit"] * (1 + 1e-9))


def _compute_outlier_factors(state: State, features: pd.DataFrame) -> np.ndarray:
    if len(state["references"]) <= _NEIGHBOUR_COUNT:
        return np.ones(len(features))
    detector = LocalOutlierFactor(_NEIGHBOUR_COUNT, novelty=True).fit(state["references"])
    return np.asarray(-detector.score_samples(np.nan_to_num(standardize_features(state, features))))
