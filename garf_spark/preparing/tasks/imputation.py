"""Tasks that impute blank cells."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge

from garf_spark.preparing.columns import get_categorical_columns, get_numeric_columns
from garf_spark.preparing.task import State, Task, Training
from garf_spark.preparing.tasks.numeric import (
    fit_standardization,
    replace_columns,
    sample_rows,
    select_numeric_features,
    standardize_features,
)

try:
    from sklearn.impute import IterativeImputer
except ImportError:  # it is experimental before scikit-learn 1.10
    from sklearn.experimental.enable_iterative_imputer import IterativeImputer

_MAX_DONOR_ROWS = 1_000
_MAX_PREDICTORS = 50


class MeanImputation(Task):
    """The last step of every pipeline and the only step of the baseline, because most models reject NaN."""

    name = "mean"
    strategy = "mean"
    description = "fill blank numbers with the mean"

    def fit(self, training: Training) -> State:
        columns = get_numeric_columns(training.features)
        imputer = SimpleImputer(strategy=self.strategy, keep_empty_features=True)
        values = imputer.fit(training.features[columns].to_numpy()).statistics_ if columns else np.empty(0)
        return {"columns": columns, "values": np.nan_to_num(values)}

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        return _fill_blanks(features, state["columns"], state["values"])


class MedianImputation(MeanImputation):
    name = "median"
    strategy = "median"
    description = "fill blank numbers with the median"
    family = "imputation"


class ModeImputation(MeanImputation):
    name = "most_frequent"
    strategy = "most_frequent"
    description = "fill blank numbers and categories with the most frequent value"

    def fit(self, training: Training) -> State:
        modes = {
            name: candidates.iloc[0]
            for name in get_categorical_columns(training.features)
            if len(candidates := training.features[name].mode())
        }
        return {**super().fit(training), "modes": modes}

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        for name, mode in state["modes"].items():
            features[name] = features[name].mask(features[name].isna(), mode)
        return super().apply(state, features)


class KnnImputation(Task):
    name = "knn"
    description = "fill blank numbers from the 10 nearest neighbours"
    family = "imputation"

    def fit(self, training: Training) -> State:
        scaling = fit_standardization(select_numeric_features(training.features))
        donors = sample_rows(standardize_features(scaling, training.features), _MAX_DONOR_ROWS, training.seed)
        return {**scaling, "donors": donors}

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        if not state["columns"]:
            return features
        imputer = KNNImputer(n_neighbors=10, keep_empty_features=True).fit(state["donors"])
        z_scores = imputer.transform(standardize_features(state, features))
        return _fill_blanks(features, state["columns"], z_scores * state["spread"] + state["centre"])


class MiceImputation(Task):
    """Imputation by chained equations. The state has their coefficients, so that nothing is pickled."""

    name = "mice"
    description = "fill blank numbers by iteratively regressing each column on the others"
    family = "imputation"

    def fit(self, training: Training) -> State:
        scaling = fit_standardization(select_numeric_features(training.features))
        z_scores = standardize_features(scaling, training.features)
        column_count = len(scaling["columns"])
        equations = (
            fit_iterative_imputer(z_scores, training.seed).imputation_sequence_ if column_count > 1 else []
        )
        weights = np.zeros((len(equations), column_count))
        for coefficients, equation in zip(weights, equations, strict=True):
            coefficients[equation.neighbor_feat_idx] = equation.estimator.coef_
        return {
            **scaling,
            "low": np.nanmin(z_scores, axis=0),
            "high": np.nanmax(z_scores, axis=0),
            "order": [int(equation.feat_idx) for equation in equations],
            "weights": weights,
            "intercepts": [float(equation.estimator.intercept_) for equation in equations],
        }

    def apply(self, state: State, features: pd.DataFrame) -> pd.DataFrame:
        z_scores = standardize_features(state, features)
        is_blank = np.isnan(z_scores)
        z_scores = np.nan_to_num(z_scores)
        equations = zip(state["order"], state["weights"], state["intercepts"], strict=True)
        for column_index, coefficients, intercept in equations:
            blank_rows = is_blank[:, column_index]
            z_scores[blank_rows, column_index] = (z_scores[blank_rows] @ coefficients + intercept).clip(
                state["low"][column_index], state["high"][column_index]
            )
        return _fill_blanks(features, state["columns"], z_scores * state["spread"] + state["centre"])


def fit_iterative_imputer(z_scores: np.ndarray, seed: int) -> IterativeImputer:
    """Fit ridge regressions to the standardized matrix `z_scores`. `seed` selects the predictors."""
    return IterativeImputer(
        Ridge(alpha=10.0),
        max_iter=3,
        tol=0,
        n_nearest_features=_MAX_PREDICTORS,
        min_value=np.nanmin(z_scores, axis=0),
        max_value=np.nanmax(z_scores, axis=0) + 1e-9,  # IterativeImputer rejects equal bounds
        random_state=seed,
    ).fit(z_scores)


def _fill_blanks(features: pd.DataFrame, columns: list[str], imputed_values: np.ndarray) -> pd.DataFrame:
    values = features[columns].to_numpy(float)
    return replace_columns(features, columns, np.where(np.isnan(values), imputed_values, values))
