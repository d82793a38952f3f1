"""Labels the repair candidates of the first co-cleaning round, as training examples for the priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.estimation import EvidenceSample
from garf_spark.cocleaning.probability.features import ViolationFeatures
from garf_spark.cocleaning.probability.hypotheses import compute_odds
from garf_spark.cocleaning.probability.priors import Priors
from garf_spark.cocleaning.probability.selection import compute_probabilities
from garf_spark.core.arrays import Array, concatenate_records, to_object_array
from garf_spark.value_rules.deviation_types import DeviationType

# A cell is easy if its probabilities are within this distance of the labels. Most are, under any priors.
MAX_EASY_CELL_ERROR = 0.01
# The maximum expected sample size of each stratum, per table.
MAX_EASY_CELLS = 300
MAX_HARD_CELLS = 1_500


@dataclass(frozen=True)
class LabeledCandidates:
    """Candidates, grouped into options. An option is a pair of a cell and a new value."""

    # Per candidate.
    features: ViolationFeatures
    cell_index: Array
    option_index: Array
    # Per option: the number of rows that it represents, and the fraction in which it is the correct repair.
    weight: Array
    correct_fraction: Array
    table_index: Array

    def predict_probabilities(self, priors: Priors) -> Array:
        """Return the probability of each option under `priors`."""
        odds = compute_odds(self.features, priors)
        result = np.zeros(len(self.weight))
        result[self.option_index] = compute_probabilities(
            self.cell_index, self.option_index, odds.correct, odds.wrong_replacement
        )[1]
        return result

    def select_cells(self, cell_weight: Array) -> LabeledCandidates:
        """Return the cells with a positive `cell_weight`, with their weights multiplied by it."""
        indices = np.flatnonzero(cell_weight[self.cell_index] > 0)
        options, first_candidates, option_index = np.unique(
            self.option_index[indices], return_index=True, return_inverse=True
        )
        return LabeledCandidates(
            features=_take_features(self.features, indices),
            cell_index=np.unique(self.cell_index[indices], return_inverse=True)[1],
            option_index=option_index,
            weight=self.weight[options] * cell_weight[self.cell_index[indices[first_candidates]]],
            correct_fraction=self.correct_fraction[options],
            table_index=self.table_index[options],
        )


def concatenate_examples(batches: Sequence[LabeledCandidates]) -> LabeledCandidates:
    """Concatenate `batches`, with offsets that keep their cells and options distinct."""
    cell_offsets = np.cumsum([0, *(batch.cell_index.max() + 1 for batch in batches[:-1])])
    option_offsets = np.cumsum([0, *(len(batch.weight) for batch in batches[:-1])])
    return LabeledCandidates(
        features=concatenate_records([batch.features for batch in batches]),
        cell_index=np.concatenate(
            [batch.cell_index + offset for batch, offset in zip(batches, cell_offsets, strict=True)]
        ),
        option_index=np.concatenate(
            [batch.option_index + offset for batch, offset in zip(batches, option_offsets, strict=True)]
        ),
        weight=np.concatenate([batch.weight for batch in batches]),
        correct_fraction=np.concatenate([batch.correct_fraction for batch in batches]),
        table_index=np.concatenate([batch.table_index for batch in batches]),
    )


def label_candidates(
    parameters: ModelParameters,
    sample: EvidenceSample,
    dirty: pd.DataFrame,
    truth: pd.DataFrame,
    table_index: int,
) -> LabeledCandidates | None:
    """Label the candidates of one column group. Return None if it has none.

    Args:
        parameters: The model that scores the violations.
        sample: The sampled tuples of the column group, with their evidence.
        dirty: All rows of the table as text, labeled by column index.
        truth: The correct rows, aligned with `dirty`.
        table_index: The value for the field of that name.
    """
    evidence = sample.evidence
    scored = parameters.score_violations(evidence)
    violations = scored.violations
    is_owned = (
        np.array(parameters.plan.owner_group_by_column)[violations.column_index] == evidence.column_group
    )
    indices = np.flatnonzero(is_owned & ~violations.is_invalid_replacement)
    candidates = pd.DataFrame(
        {
            "index": indices,
            "tuple": violations.tuple_index[indices],
            "column": violations.column_index[indices],
            "new": to_object_array(violations.new_value)[indices],
        }
    )
    tuples = pd.DataFrame({column: to_object_array(values) for column, values in evidence.values.items()})
    rows = tuples.reset_index(names="tuple").merge(dirty[list(evidence.values)].reset_index(names="row"))
    cells = candidates.merge(rows[["tuple", "row"]])
    true_values = truth.to_numpy()[cells["row"], cells["column"]]
    is_clean = dirty.to_numpy()[cells["row"], cells["column"]] == true_values
    cells["is_correct"] = cells["new"] == true_values
    # A change to the case or spacing of a clean cell counts as neither a correct repair nor harm.
    cells = cells[~(is_clean & (violations.kind[cells["index"]] == DeviationType.VARIANT))]
    if cells.empty:
        return None
    labeled = cells.groupby(["tuple", "column", "new", "index"])["is_correct"].mean().reset_index()
    options = labeled.groupby(["tuple", "column", "new"])
    return LabeledCandidates(
        features=_take_features(scored.features, labeled["index"].to_numpy()),
        cell_index=labeled.groupby(["tuple", "column"]).ngroup().to_numpy(),
        option_index=options.ngroup().to_numpy(),
        weight=sample.weight[options["tuple"].first().to_numpy()],
        correct_fraction=options["is_correct"].first().to_numpy(),
        table_index=np.full(options.ngroups, table_index),
    )


def subsample_cells(examples: LabeledCandidates, priors: Priors) -> LabeledCandidates:
    """Sample the cells of `examples`, stratified by their error under `priors`, with unbiased weights."""
    option_errors = np.abs(examples.predict_probabilities(priors) - examples.correct_fraction)
    cell_errors = np.zeros(examples.cell_index.max() + 1)
    np.maximum.at(cell_errors, examples.cell_index, option_errors[examples.option_index])
    is_easy = cell_errors < MAX_EASY_CELL_ERROR
    sampling_rate = np.where(
        is_easy,
        MAX_EASY_CELLS / max(is_easy.sum(), MAX_EASY_CELLS),
        MAX_HARD_CELLS / max((~is_easy).sum(), MAX_HARD_CELLS),
    )
    is_sampled = np.random.default_rng(0).random(len(cell_errors)) < sampling_rate
    return examples.select_cells(is_sampled / sampling_rate)


def _take_features(features: ViolationFeatures, indices: Array) -> ViolationFeatures:
    return ViolationFeatures(*(values[indices] for values in vars(features).values()))
