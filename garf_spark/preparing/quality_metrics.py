"""The data quality metrics behind CLeanEX's explanatory features. They never affect a score."""

from __future__ import annotations

import numpy as np
import pandas as pd

from garf_spark.preparing.columns import get_categorical_columns
from garf_spark.preparing.tasks.feature_selection import MAX_CORRELATION
from garf_spark.preparing.tasks.numeric import (
    compute_correlations,
    compute_tukey_fences,
    fit_standardization,
    select_numeric_features,
    standardize_features,
)

_MAX_SCALE_RATIO = 10


def compute_quality_metrics(
    original: pd.DataFrame, prepared: pd.DataFrame, group_ids: np.ndarray
) -> dict[str, float]:
    """Measure the output of a pipeline.

    Args:
        original: The features before the pipeline.
        prepared: The features after it. Their index holds positions in `group_ids`.
        group_ids: The duplicate group of each sample row.

    Returns:
        `problem_count` (blanks, outliers, duplicates and singleton categories), `distortion`, and
        `satisfaction` (the fraction of five model requirements that are met).
    """
    numbers = select_numeric_features(prepared)
    fences = compute_tukey_fences(numbers)
    deviations = fit_standardization(numbers)["spread"]
    values = numbers.to_numpy(float)
    blank_count = int(prepared.isna().to_numpy().sum())
    outlier_count = int(((values < fences["low"]) | (values > fences["high"])).sum())
    duplicate_count = len(prepared) - len(np.unique(group_ids[prepared.index]))
    singleton_count = sum(
        int((prepared[name].value_counts() == 1).sum()) for name in get_categorical_columns(prepared)
    )
    requirements = [
        not blank_count,
        not outlier_count,
        not duplicate_count,
        not (compute_correlations(numbers) > MAX_CORRELATION).any(),
        not len(deviations) or deviations.max() <= _MAX_SCALE_RATIO * deviations.min(),
    ]
    return {
        "problem_count": blank_count + outlier_count + duplicate_count + singleton_count,
        "distortion": _compute_distortion(select_numeric_features(original), numbers),
        "satisfaction": float(np.mean(requirements)),
    }


def _compute_distortion(original: pd.DataFrame, prepared: pd.DataFrame) -> float:
    """Return the Mahalanobis distance between the means of `original` and `prepared` in shared columns."""
    scaling = fit_standardization(original[[name for name in original.columns if name in prepared]])
    if not scaling["columns"]:
        return 0.0
    standardized = np.nan_to_num(standardize_features(scaling, original))
    mean_shift = np.nanmean(standardize_features(scaling, prepared), axis=0)
    # The ridge term keeps the distance finite if columns are linearly dependent.
    covariance = standardized.T @ standardized / len(standardized) + 1e-3 * np.eye(len(mean_shift))
    return round(float(np.sqrt(mean_shift @ np.linalg.solve(covariance, mean_shift))), 6)
