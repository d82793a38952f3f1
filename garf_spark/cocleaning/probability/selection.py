"""Combines all rules' candidates for a cell into one proposal with a probability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from garf_spark.cocleaning.probability import priors
from garf_spark.core.arrays import (
    Array,
    compute_group_minima,
    factorize_values,
    find_first_per_group,
    to_numpy,
)
from garf_spark.execution.columnar import combine_codes
from garf_spark.rules.dependency import Dependency
from garf_spark.value_rules.protocol import ValueRuleCandidates
from garf_spark.value_rules.text import is_equal

# A less probable proposal is omitted from the audit table.
MIN_LISTED_PROBABILITY = 0.1
# A cell without a replacement is listed if it is wrong with at least this probability.
MIN_FLAGGED_PROBABILITY = 0.8


@dataclass(frozen=True)
class RepairCandidates:
    """One entry for each value that a rule proposes for a cell of a batch."""

    tuple_index: Array
    column_index: Array
    # Null where the cell looks wrong but no better value is known.
    new_value: pa.Array
    # The odds that the cell is correct; and, if it is wrong, that `new_value` is not its true value.
    correct_odds: Array
    wrong_replacement_odds: Array
    support: Array
    kind: pa.Array
    # Whether the observed value is plausible, so that the change would be a `replace`.
    is_plausible: Array
    # The dependency's index in the evidence, or -1.
    local_dependency_index: Array
    # That index, a value rule's index, or -1 minus a trusted rule's index.
    source_index: Array

    @classmethod
    def from_value_rule(
        cls, candidates: ValueRuleCandidates, rule_index: int, is_plausible: Array | bool = False
    ) -> RepairCandidates:
        """Convert the `candidates` of the value rule at `rule_index`. `is_plausible` sets that field."""
        count = len(candidates.row_indices)
        return cls(
            tuple_index=candidates.row_indices,
            column_index=np.full(count, candidates.column),
            new_value=candidates.new_values,
            correct_odds=candidates.correct_odds,
            wrong_replacement_odds=candidates.wrong_replacement_odds + priors.TEXT_ONLY_ODDS,
            support=candidates.support,
            kind=pa.repeat(candidates.error_type, count),
            is_plausible=np.full(count, is_plausible),
            local_dependency_index=np.full(count, -1),
            source_index=np.full(count, rule_index),
        )

    def take_rows(self, indices: Array) -> RepairCandidates:
        """Return the candidates at `indices`."""
        return RepairCandidates(*(field.take(indices) for field in vars(self).values()))


@dataclass(frozen=True)
class SelectedRepairs:
    """One entry for each cell that is listed in the audit table, sorted by tuple."""

    candidates: RepairCandidates
    # Null for a cell that is clearly wrong; `probability` is then that of its being wrong.
    new_value: pa.Array
    probability: Array

    def is_applied(self, threshold: float) -> Array:
        """Whether each repair has a new value and a probability of at least `threshold`."""
        result: Array = to_numpy(pc.is_valid(self.new_value)) & (self.probability >= threshold)
        return result


def compute_probabilities(
    cell: Array, option: Array, correct_odds: Array, wrong_replacement_odds: Array
) -> tuple[Array, Array]:
    """Return, for each candidate, P(its cell is wrong) and P(its cell is wrong and its value is true).

    Args:
        cell: Each candidate's cell, numbered from 0 without gaps.
        option: Each candidate's pair of cell and new value, numbered likewise.
        correct_odds: The odds that the cell is correct.
        wrong_replacement_odds: The odds that the new value is not the true one; infinite if there is none.
    """
    cell_count = cell.max() + 1
    option_count = option.max() + 1
    # Rules may be redundant, so only the strongest counts.
    error_probability = 1 / (1 + compute_group_minima(cell, correct_odds, cell_count))[cell]
    # A rule with a low error probability for the cell is equally weak evidence about its true value.
    relative_error_probability = 1 / (1 + correct_odds) / np.maximum(error_probability, priors.MIN_LIKELIHOOD)
    weak_rule_odds = np.maximum(
        priors.MIN_FULL_WEIGHT_RATIO / np.maximum(relative_error_probability, priors.MIN_LIKELIHOOD) - 1, 0
    )
    odds_against = wrong_replacement_odds + weak_rule_odds + (1 - priors.MAX_PROBABILITY)
    option_odds = 1 / compute_group_minima(option, odds_against, option_count)
    cell_by_option = np.empty(option_count, np.intp)
    cell_by_option[option] = cell
    # A weak rule is often correlated with a strong one, so its odds are scaled by their ratio.
    max_option_odds = -compute_group_minima(cell_by_option, -option_odds, cell_count)[cell_by_option]
    total_odds = np.bincount(
        cell_by_option, option_odds**2 / np.maximum(max_option_odds, priors.MIN_LIKELIHOOD)
    )
    return error_probability, error_probability * option_odds[option] / (1 + total_odds[cell])


def shift_log_odds(probabilities: Array, offsets: Array) -> Array:
    """Add `offsets` to the log odds of `probabilities`."""
    return np.where(offsets == 0, probabilities, expit(logit(probabilities) + offsets))


def select_repairs(
    candidates: RepairCandidates,
    is_allowed: Array,
    dependencies: Sequence[Dependency],
    log_odds_offsets: Array | None = None,
    min_listed_probability: float = MIN_LISTED_PROBABILITY,
) -> SelectedRepairs:
    """Select the most probable candidate for each cell, if its probability is high enough to be listed.

    Args:
        candidates: The candidates of all rules.
        is_allowed: For each candidate, whether its cell may change.
        dependencies: The dependencies that `local_dependency_index` refers to.
        log_odds_offsets: For each candidate, the calibration that applies if it is selected.
        min_listed_probability: The probability below which a repair is omitted.
    """
    if not len(candidates.tuple_index):
        return SelectedRepairs(candidates, candidates.new_value, np.zeros(0))
    column_count = (
        max(column for dependency in dependencies for column in (*dependency.lhs, dependency.rhs)) + 1
    )
    cells, cell = np.unique(
        candidates.tuple_index * column_count + candidates.column_index, return_inverse=True
    )
    has_value = to_numpy(pc.is_valid(candidates.new_value))
    value_codes = factorize_values(pc.fill_null(candidates.new_value, ""))[1]
    option = np.unique(cell * (value_codes.max() + 1) + value_codes, return_inverse=True)[1]
    wrong_replacement_odds = np.where(has_value, candidates.wrong_replacement_odds, np.inf)
    error_probability, probability = compute_probabilities(
        cell, option, candidates.correct_odds, wrong_replacement_odds
    )

    # Ties go to the rule with the highest probability on its own.
    standalone_odds = (1 + candidates.correct_odds) * (1 + wrong_replacement_odds)
    best_indices = find_first_per_group(
        cell,
        -probability,
        ~has_value,
        standalone_odds,
        candidates.local_dependency_index,
        candidates.source_index,
    )
    error_probability = error_probability[best_indices]
    probability = probability[best_indices]
    if log_odds_offsets is not None:
        probability = shift_log_odds(probability, log_odds_offsets[best_indices])
        error_probability = shift_log_odds(error_probability, np.minimum(log_odds_offsets[best_indices], 0))
    is_likely = probability >= min_listed_probability
    is_flagged = ~is_likely & (error_probability >= MIN_FLAGGED_PROBABILITY)
    has_selected_value = is_likely[cell] & (option == option[best_indices][cell])
    best_indices = _credit_moves(candidates, cell, has_selected_value, best_indices)
    is_listed = is_likely & ~_depends_on_worse_cell(
        candidates, best_indices, probability, cells, column_count, dependencies
    )
    # A move is atomic: a threshold or a decision that applied only one of its cells would lose a value.
    is_listed &= is_allowed[best_indices]
    moves = np.flatnonzero(is_listed & is_equal(candidates.kind.take(best_indices), "misplaced"))
    move_codes = combine_codes(
        candidates.tuple_index[best_indices[moves]], candidates.source_index[best_indices[moves]]
    )
    probability[moves] = compute_group_minima(move_codes, probability[moves], len(moves))[move_codes]
    is_listed[moves] = np.bincount(move_codes)[move_codes] > 1
    listed_indices = np.flatnonzero(is_listed | (is_flagged & is_allowed[best_indices]))
    new_values = candidates.new_value.take(
        pa.array(best_indices[listed_indices], mask=is_flagged[listed_indices])
    )
    probability = np.minimum(np.where(is_flagged, error_probability, probability), priors.MAX_PROBABILITY)
    return SelectedRepairs(
        candidates.take_rows(best_indices[listed_indices]), new_values, probability[listed_indices]
    )


def _credit_moves(
    candidates: RepairCandidates, cell: Array, has_selected_value: Array, best_indices: Array
) -> Array:
    """Return `best_indices` with both candidates of each move whose two values are selected.

    If another rule were credited with one cell, rejecting its change would leave the other change applied,
    and lose the value.

    Args:
        candidates: The candidates of all rules.
        cell: Each candidate's index in `best_indices`.
        has_selected_value: Whether each candidate has the new value that is selected for its cell.
        best_indices: The index of each cell's best candidate.
    """
    indices = np.flatnonzero(has_selected_value & is_equal(candidates.kind, "misplaced"))
    move_codes = combine_codes(candidates.tuple_index[indices], candidates.source_index[indices])
    indices = indices[np.bincount(move_codes)[move_codes] > 1]
    credited_indices = best_indices.copy()
    credited_indices[cell[indices]] = indices
    return credited_indices


def _depends_on_worse_cell(
    candidates: RepairCandidates,
    best_indices: Array,
    probability: Array,
    cells: Array,
    column_count: int,
    dependencies: Sequence[Dependency],
) -> Array:
    """Whether the left-hand side of each of `best_indices` has a cell with a more probable repair."""
    result = np.zeros(len(best_indices), bool)
    for local_index in np.unique(candidates.local_dependency_index[best_indices]):
        indices = np.flatnonzero(candidates.local_dependency_index[best_indices] == local_index)
        for column in dependencies[local_index].lhs if local_index >= 0 else ():
            lhs_cell = candidates.tuple_index[best_indices[indices]] * column_count + column
            lhs_index = np.minimum(np.searchsorted(cells, lhs_cell), len(cells) - 1)
            lhs_probability = np.where(cells[lhs_index] == lhs_cell, probability[lhs_index], 0)
            is_tie = (lhs_probability == probability[indices]) & (lhs_index < indices)
            result[indices] |= (lhs_probability > probability[indices]) | is_tie
    return result
