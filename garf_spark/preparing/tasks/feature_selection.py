"""Tasks that drop columns."""

from __future__ import annotations

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from garf_spark.preparing.columns import get_categorical_columns
from garf_spark.preparing.options import CLASSIFICATION, CLUSTERING
from garf_spark.preparing.row_similarity import encode_columns
from garf_spark.preparing.task import Selection, State, Training
from garf_spark.preparing.tasks.numeric import compute_correlations, select_numeric_features

MAX_CORRELATION = 0.9
_MAX_BLANK_FRACTION = 0.5
_RETAINED_IMPORTANCE = 0.95
_MAX_ROWS_PER_TREE = 2_000


class MissingRatioSelection(Selection):
    name = "missing_ratio"
    description = "drop columns that are more than 50% blank"

    def fit(self, training: Training) -> State:
        blank_fractions = training.features.isna().mean()
        threshold = max(_MAX_BLANK_FRACTION, blank_fractions.min())  # keeps at least one column
        return {"drop": list(blank_fractions.index[blank_fractions > threshold])}


class CollinearitySelection(Selection):
    name = "collinearity"
    description = "drop columns whose correlation with an earlier column exceeds 0.9"

    def fit(self, training: Training) -> State:
        numbers = select_numeric_features(training.features)
        correlations = compute_correlations(numbers)
        is_kept = np.zeros(numbers.shape[1], bool)
        for column_index in range(len(is_kept)):
            is_kept[column_index] = not (correlations[column_index, is_kept] > MAX_CORRELATION).any()
        return {"drop": list(numbers.columns[~is_kept])}


class TreeImportanceSelection(Selection):
    name = "tree_importance"
    description = "drop the least important columns of a forest, up to 5% of the total importance"

    def supports_goal(self, goal: str) -> bool:
        return goal != CLUSTERING

    def fit(self, training: Training) -> State:
        features = training.features.copy()
        if categorical_columns := get_categorical_columns(features):
            features[categorical_columns] = encode_columns(features[categorical_columns]).astype(float)
        forest = (ExtraTreesClassifier if training.goal == CLASSIFICATION else ExtraTreesRegressor)(
            30,
            min_samples_leaf=3,
            max_features=0.3,
            bootstrap=True,
            max_samples=min(len(features), _MAX_ROWS_PER_TREE),
            random_state=training.seed,
        )
        # Random splits on ranks, unlike those on values, are robust to outliers.
        ranks = features.rank(pct=True).fillna(0.5).to_numpy()
        importances = forest.fit(ranks, training.target).feature_importances_
        order = np.argsort(-importances, kind="stable")
        preceding_importance = np.cumsum(importances[order]) - importances[order]
        return {"drop": list(features.columns[np.sort(order[preceding_importance >= _RETAINED_IMPORTANCE])])}
