"""Selects the best pipeline with paired significance tests against the baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from garf_spark.preparing.folds import TaskSequence
from garf_spark.preparing.trials import Trial

_MIN_Z_SCORE = 2.0
_STEP_PENALTY = 0.05  # in standard errors of the score
_MIN_ROW_SCORE = -8.0  # the score of an error of three standard deviations of the target
_TOLERANCE = 1e-6


@dataclass(frozen=True)
class MeanEstimate:
    """A sample mean and its standard error."""

    value: float
    standard_error: float

    @classmethod
    def from_row_scores(cls, row_scores: np.ndarray, group_ids: np.ndarray) -> MeanEstimate:
        """Average `row_scores`. Duplicates have correlated errors, so each of `group_ids` counts once."""
        residuals = row_scores - row_scores.mean()
        group_sums = np.bincount(np.unique(group_ids, return_inverse=True)[1], residuals)
        variance = (group_sums**2).sum() * len(group_sums) / max(len(group_sums) - 1, 1)
        return cls(float(row_scores.mean()), float(np.sqrt(variance) / len(row_scores)))


def is_significantly_better(
    row_scores: np.ndarray,
    reference_scores: np.ndarray,
    group_ids: np.ndarray,
    min_z_score: float = _MIN_Z_SCORE,
) -> bool:
    """Run a one-sided paired test on clipped scores.

    Without clipping, one extreme prediction would make the standard error as large as the difference, so the
    pipeline that made it could never lose.

    Args:
        row_scores: The score of each row under the tested pipeline.
        reference_scores: The scores of the same rows under the other pipeline.
        group_ids: The duplicate group of each row.
        min_z_score: The required mean gain, in standard errors.
    """
    gains = row_scores.clip(_MIN_ROW_SCORE) - reference_scores.clip(_MIN_ROW_SCORE)
    gain = MeanEstimate.from_row_scores(gains, group_ids)
    has_higher_mean = bool(row_scores.mean() > reference_scores.mean())
    return has_higher_mean and gain.value > max(min_z_score * gain.standard_error, _TOLERANCE)


def select_best_pipeline(trials: Mapping[TaskSequence, Trial], group_ids: np.ndarray) -> TaskSequence:
    """Return the best pipeline that is significantly better than the baseline, or else the baseline.

    Among many trials, one that barely changes the model passes the test by chance. So a gain within one
    standard error of the baseline's score must pass a Bonferroni-corrected test.

    Args:
        trials: The trials by pipeline, including the baseline.
        group_ids: The duplicate group of each scored row.
    """
    baseline_scores = trials[()].row_scores
    baseline = MeanEstimate.from_row_scores(baseline_scores.clip(_MIN_ROW_SCORE), group_ids)
    normal = NormalDist()
    corrected_z_score = -normal.inv_cdf(normal.cdf(-_MIN_Z_SCORE) / max(len(trials) - 1, 1))

    def is_better_than_baseline(row_scores: np.ndarray) -> bool:
        is_small_gain = row_scores.clip(_MIN_ROW_SCORE).mean() <= baseline.value + baseline.standard_error
        min_z_score = corrected_z_score if is_small_gain else _MIN_Z_SCORE
        return is_significantly_better(row_scores, baseline_scores, group_ids, min_z_score)

    candidates = {
        pipeline: trial for pipeline, trial in trials.items() if is_better_than_baseline(trial.row_scores)
    }
    if not candidates:
        return ()
    best_trial = max(candidates.values(), key=lambda trial: trial.score)
    best_score = MeanEstimate.from_row_scores(best_trial.row_scores.clip(_MIN_ROW_SCORE), group_ids)
    step_penalty = max(_STEP_PENALTY * best_score.standard_error, _TOLERANCE)
    return max(
        candidates, key=lambda pipeline: round(candidates[pipeline].score - step_penalty * len(pipeline), 9)
    )
