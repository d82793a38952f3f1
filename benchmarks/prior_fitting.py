"""Fits the priors to labeled candidates by penalized maximum likelihood."""

from __future__ import annotations

from dataclasses import astuple, fields

import numpy as np
from scipy.optimize import least_squares

from benchmarks.prior_examples import LabeledCandidates
from garf_spark.cocleaning.probability.priors import Priors
from garf_spark.core.arrays import Array

INITIAL_PRIORS = Priors(*(field.metadata["initial"] for field in fields(Priors)))
# The standard deviation of the normal penalty on the logarithm of each prior, around its initial value.
LOG_STANDARD_DEVIATION = 0.5
# The maximum ratio between a prior and its initial value, in either direction.
MAX_FACTOR = 5
# A table with more errors is down-weighted to this many, so that no table dominates the fit.
MAX_TABLE_ERRORS = 2_000
# The truth corrects errors that the model ignores, such as aliases, and has wrong labels itself.
UNMODELED_ERROR_RATE = 0.05
LABEL_NOISE = 0.001


def compute_losses(examples: LabeledCandidates, priors: Priors) -> Array:
    """Return the log loss per row of each option of `examples`, under `priors`."""
    predicted = examples.predict_probabilities(priors)
    probability = UNMODELED_ERROR_RATE + (1 - UNMODELED_ERROR_RATE - LABEL_NOISE) * predicted
    labels = examples.correct_fraction
    result: Array = -labels * np.log(probability) - (1 - labels) * np.log1p(-probability)
    return result


def fit_priors(examples: LabeledCandidates, is_training: Array, start: Priors, max_steps: int) -> Priors:
    """Fit to the options of `examples` where `is_training`, in at most `max_steps` steps from `start`."""
    error_counts = np.bincount(examples.table_index, examples.weight * examples.correct_fraction)
    table_weight = MAX_TABLE_ERRORS / np.maximum(error_counts, MAX_TABLE_ERRORS)
    weight = is_training * examples.weight * table_weight[examples.table_index]
    initial_log_priors = np.log(astuple(INITIAL_PRIORS))

    def compute_residuals(log_priors: Array) -> Array:
        deviances = 2 * weight * compute_losses(examples, Priors(*np.exp(log_priors)))
        return np.concatenate(
            [np.sqrt(deviances), (log_priors - initial_log_priors) / LOG_STANDARD_DEVIATION]
        )

    solution = least_squares(
        compute_residuals,
        np.log(astuple(start)),
        bounds=(initial_log_priors - np.log(MAX_FACTOR), initial_log_priors + np.log(MAX_FACTOR)),
        max_nfev=max_steps,
        ftol=1e-4,
    )
    return Priors(*np.exp(solution.x).tolist())
