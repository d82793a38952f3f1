"""Statistics of numeric columns that several tasks share."""

from __future__ import annotations

import numpy as np
import pandas as pd

from garf_spark.preparing.columns import get_numeric_columns
from garf_spark.preparing.task import State

_OUTER_FENCE_FACTOR = 3.0  # Tukey's outer fences lie this many interquartile ranges beyond the quartiles


def select_numeric_features(features: pd.DataFrame) -> pd.DataFrame:
    """Return the numeric columns of `features` that are not entirely blank."""
    numbers = features[get_numeric_columns(features)]
    return numbers.loc[:, numbers.notna().any()]


def fit_standardization(numbers: pd.DataFrame) -> State:
    """Return the `columns` of `numbers`, with their means as `centre` and standard deviations as `spread`."""
    values = numbers.to_numpy(float)
    deviations = np.nanstd(values, axis=0)
    return {
        "columns": list(numbers.columns),
        "centre": np.nanmean(values, axis=0),
        "spread": np.where(deviations > 0, deviations, 1.0),
    }


def standardize_features(state: State, features: pd.DataFrame) -> np.ndarray:
    """Centre and scale the columns of `features` that `state`, from `fit_standardization`, lists."""
    return np.asarray((features[state["columns"]].to_numpy(float) - state["centre"]) / state["spread"])


def replace_columns(features: pd.DataFrame, columns: list[str], values: np.ndarray) -> pd.DataFrame:
    """Return a copy of `features` in which `columns` hold the matrix `values`."""
    replacements = pd.DataFrame(values, index=features.index, columns=columns)
    return pd.concat([features.drop(columns=columns), replacements], axis=1)[list(features.columns)]


def compute_tukey_fences(numbers: pd.DataFrame) -> State:
    """Return the `columns` of `numbers`, with their `low` and `high` outer fences."""
    fences = np.array(
        [_compute_column_fences(column[~np.isnan(column)]) for column in numbers.to_numpy(float).T]
    )
    low, high = fences.reshape(-1, 2).T
    return {"columns": list(numbers.columns), "low": low, "high": high}


def compute_correlations(numbers: pd.DataFrame) -> np.ndarray:
    """Return the absolute correlation matrix of `numbers`, with a zero diagonal."""
    z_scores = np.nan_to_num(standardize_features(fit_standardization(numbers), numbers))
    norms = np.maximum(np.linalg.norm(z_scores, axis=0), 1e-12)
    correlations = np.abs(z_scores.T @ z_scores) / np.outer(norms, norms)
    np.fill_diagonal(correlations, 0)
    return np.asarray(correlations)


def sample_rows(values: np.ndarray, max_rows: int, seed: int) -> np.ndarray:
    """Return up to `max_rows` rows of `values`, in their original order. `seed` determines which."""
    return values[np.sort(np.random.default_rng(seed).permutation(len(values))[:max_rows])]


def _compute_column_fences(values: np.ndarray) -> tuple[float, float]:
    lower_quartile, median, upper_quartile = np.percentile(values, [25, 50, 75])
    if lower_quartile == upper_quartile and (values != median).any():
        # If one value, often 0, dominates the column, the quartiles of the other values are used.
        lower_quartile, upper_quartile = np.percentile(values[values != median], [25, 75])
        lower_quartile = min(lower_quartile, median)
        upper_quartile = max(upper_quartile, median)
    margin = _OUTER_FENCE_FACTOR * (upper_quartile - lower_quartile)
    return lower_quartile - margin, upper_quartile + margin
