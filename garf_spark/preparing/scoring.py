"""The model that scores a pipeline. Each held-out row gets a score, and their mean is the pipeline's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from garf_spark.preparing.columns import get_categorical_columns, get_numeric_columns
from garf_spark.preparing.options import CLASSIFICATION, CLUSTERING, REGRESSION
from garf_spark.preparing.steps import RowBatch, wrap_errors
from garf_spark.preparing.tasks.numeric import (
    compute_tukey_fences,
    fit_standardization,
    select_numeric_features,
)

METRIC_NAMES = {CLASSIFICATION: "1 - Brier score", REGRESSION: "R²", CLUSTERING: "explained variance"}
_MIN_CATEGORY_FREQUENCY = 3
_MAX_CATEGORIES_PER_COLUMN = 50
_MAX_ONE_HOT_COLUMNS = 1_000
_CLUSTER_COUNT_CANDIDATES = range(2, 9)
_MAX_SILHOUETTE_ROWS = 2_000


@dataclass(frozen=True)
class ScoringModel:
    """The specification of the downstream model, which is refitted for each pipeline and fold."""

    goal: str
    estimator: Any  # the name of a built-in model, or the user's scikit-learn estimator
    seed: int
    cluster_count: int | None = None

    @property
    def name(self) -> str:
        return self.estimator if isinstance(self.estimator, str) else type(self.estimator).__name__

    def compute_row_scores(
        self, training: RowBatch, held_out: RowBatch, clustering_scorer: ClusteringScorer | None
    ) -> np.ndarray:
        """Fit on `training` and score each row of `held_out`. Clustering needs a `clustering_scorer`."""
        with wrap_errors(f"The model {self.name}"):
            training_matrix, held_out_matrix = _encode_features(
                training.features, held_out.features, standardize=self.name == "linear"
            )
            training_count = len(training_matrix)
            estimator = self._create_estimator(training_count)
            if clustering_scorer:
                labels = estimator.fit(training_matrix).predict(np.vstack([training_matrix, held_out_matrix]))
                return clustering_scorer.compute_row_scores(
                    training.features.index, labels[:training_count], labels[training_count:]
                )
            assert training.target is not None and held_out.target is not None
            if self.goal == REGRESSION:
                predictions = estimator.fit(training_matrix, training.target).predict(held_out_matrix).ravel()
                variance = held_out.target.var() or training.target.var() or 1.0
                return np.asarray(1 - (predictions - held_out.target) ** 2 / variance)
            if len(np.unique(training.target)) == 1:
                estimator = DummyClassifier()
            classifier = estimator.fit(training_matrix, training.target)
            return _compute_brier_row_scores(classifier, held_out_matrix, held_out.target)

    def _create_estimator(self, row_count: int) -> Any:
        if not isinstance(self.estimator, str):
            estimator = clone(self.estimator)
            unset_seeds = [
                name
                for name, value in estimator.get_params().items()
                if name.endswith("random_state") and value is None
            ]
            return estimator.set_params(**dict.fromkeys(unset_seeds, self.seed))
        is_classifier = self.goal == CLASSIFICATION
        if self.estimator == "k-means":
            return KMeans(self.cluster_count, n_init=4, random_state=self.seed)
        if self.estimator == "neighbours":
            return (KNeighborsClassifier if is_classifier else KNeighborsRegressor)(min(15, row_count))
        if self.estimator == "forest":
            forest_class = RandomForestClassifier if is_classifier else RandomForestRegressor
            return forest_class(50, min_samples_leaf=3, max_features=0.3, random_state=self.seed)
        return LogisticRegression(max_iter=300) if is_classifier else RidgeCV(np.logspace(-2, 4, 7))


class ClusteringScorer:
    """Scores clusterings in a fixed space: the standardized input features of `training` and `held_out`.

    If scored in its own output space, a pipeline would gain by dropping or shrinking noisy columns.
    """

    def __init__(self, training: pd.DataFrame, held_out: pd.DataFrame) -> None:
        numbers = select_numeric_features(training)
        fences = compute_tukey_fences(numbers)
        scaling = fit_standardization(
            numbers.clip(fences["low"], fences["high"], axis=1) if numbers.shape[1] else numbers
        )

        def embed_rows(rows: pd.DataFrame, one_hot: np.ndarray) -> pd.DataFrame:
            values = rows[fences["columns"]].to_numpy(float).clip(fences["low"], fences["high"])
            standardized = (values - scaling["centre"]) / scaling["spread"]
            return pd.DataFrame(np.hstack([standardized, one_hot]), rows.index)

        training_one_hot, held_out_one_hot = _encode_categories(training, held_out)
        self._training = embed_rows(training, training_one_hot)
        self._held_out = embed_rows(held_out, held_out_one_hot)

    def compute_row_scores(
        self, training_index: pd.Index, training_labels: np.ndarray, held_out_labels: np.ndarray
    ) -> np.ndarray:
        """Return row scores whose mean is the fraction of held-out variance that the centroids explain.

        Args:
            training_index: The training rows that the pipeline kept.
            training_labels: The cluster of each of those rows.
            held_out_labels: The cluster of each held-out row.
        """
        mean = self._training.mean()
        centroids = self._training.loc[training_index].groupby(training_labels).mean()
        row_centroids = centroids.reindex(held_out_labels).fillna(mean)
        squared_errors = np.nansum((self._held_out.to_numpy() - row_centroids.to_numpy()) ** 2, axis=1)
        total_variance = np.nansum((self._held_out - mean).to_numpy() ** 2, axis=1).mean()
        return np.asarray(1 - squared_errors / (total_variance or 1.0))

    def select_cluster_count(self, seed: int) -> int:
        """Return the cluster count with the best silhouette on the training rows. `seed` seeds k-means."""
        rows = self._training.fillna(0.0).to_numpy()[:_MAX_SILHOUETTE_ROWS]

        def compute_silhouette(cluster_count: int) -> float:
            labels = KMeans(cluster_count, n_init=4, random_state=seed).fit_predict(rows)
            return float(silhouette_score(rows, labels)) if len(set(labels)) > 1 else -1.0

        with wrap_errors("The model k-means"):
            return max(_CLUSTER_COUNT_CANDIDATES, key=compute_silhouette)


def _compute_brier_row_scores(classifier: Any, matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return 1 minus the Brier score of each row, in [0, 1]. Without probabilities, this is the accuracy."""
    if not hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict(matrix) == labels, float)
    probabilities = classifier.predict_proba(matrix)
    label_probabilities = (probabilities * (classifier.classes_ == labels[:, None])).sum(axis=1)
    return np.asarray(0.5 + label_probabilities - (probabilities**2).sum(axis=1) / 2)


def _encode_features(training: pd.DataFrame, held_out: pd.DataFrame, standardize: bool) -> list[np.ndarray]:
    """Return the design matrices of `training` and `held_out`: numeric columns, then one-hot columns."""
    columns = get_numeric_columns(training)
    numbers = [rows[columns].to_numpy(float) for rows in (training, held_out)]
    if standardize and columns:
        numbers = list(map(StandardScaler().fit(numbers[0]).transform, numbers))
    return [np.hstack(blocks) for blocks in zip(numbers, _encode_categories(training, held_out), strict=True)]


def _encode_categories(training: pd.DataFrame, held_out: pd.DataFrame) -> list[np.ndarray]:
    """One-hot encode the frequent categories. A blank is a category; rare and unseen ones share a column.

    OneHotEncoder gives the same result, but on a wide table it is slower than fitting the model.
    """
    columns = get_categorical_columns(training)
    max_categories = min(_MAX_CATEGORIES_PER_COLUMN, max(2, _MAX_ONE_HOT_COLUMNS // max(len(columns), 1)))
    cells = np.vstack([rows[columns].to_numpy(object) for rows in (training, held_out)])
    blocks = [np.empty((len(cells), 0))]
    for values in cells.T:
        codes = pd.factorize(values)[0] + 1
        counts = np.bincount(codes[: len(training)])
        category_count = min(max_categories, (counts >= _MIN_CATEGORY_FREQUENCY).sum())
        frequent_codes = np.argsort(-counts, kind="stable")[:category_count]
        one_hot = codes[:, None] == frequent_codes
        is_rare = ~one_hot.any(axis=1, keepdims=True)
        blocks += [one_hot, is_rare] if is_rare[: len(training)].any() else [one_hot]
    return np.split(np.hstack(blocks), [len(training)])
