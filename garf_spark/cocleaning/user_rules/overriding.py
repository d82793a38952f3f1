"""Overrides the selected repairs of a batch with the user rules.

This runs after selection. Removing a rejected candidate before it would only let the reverse dependency
repair the same cell, or attribute the error to the left-hand cell.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from garf_spark.cocleaning.probability.selection import RepairCandidates, SelectedRepairs
from garf_spark.cocleaning.user_rules.forced_repairs import ForcedRepairs
from garf_spark.cocleaning.user_rules.repair_filter import RepairFilter
from garf_spark.core.arrays import Array, concatenate_records
from garf_spark.value_rules.text import is_equal

# A change that only lacks the evidence required for its type has a probability just below one half.
MIN_CONTRADICTION_PROBABILITY = 0.4


class OverriddenRepairs(NamedTuple):
    """The result of `apply_user_rules`.

    Attributes:
        repairs: The permitted repairs and the forced ones, sorted by tuple and column.
        is_unresolved: For each tuple, whether a trusted rule may match it in the next round.
        is_final: For each tuple, whether later rounds must not score it.
    """

    repairs: SelectedRepairs
    is_unresolved: Array
    is_final: Array


def apply_user_rules(
    repairs: SelectedRepairs,
    repair_filter: RepairFilter,
    all_candidates: RepairCandidates,
    dependency_candidates: RepairCandidates,
    is_repairable: Array,
    threshold: float,
) -> OverriddenRepairs:
    """Drop the repairs that the user rules forbid, and add those that they force.

    Args:
        repairs: The best candidate for each cell, selected without the user rules.
        repair_filter: The user rules and the batch's evidence.
        all_candidates: The candidates from which `repairs` was selected.
        dependency_candidates: The candidates of trusted dependencies.
        is_repairable: A [tuple, local column] mask of the cells that may change.
        threshold: The minimum probability of a repair that is applied in this round.
    """
    evidence = repair_filter.evidence
    user_rules = repair_filter.user_rules
    proposals = replace(repairs.candidates, new_value=repairs.new_value)
    cells = proposals.tuple_index, evidence.get_local_column_indices(proposals.column_index)
    has_rejected_source = repair_filter.has_rejected_source(proposals)
    is_allowed = ~has_rejected_source & ~repair_filter.is_forbidden(proposals)
    is_repaired = np.zeros_like(is_repairable)
    is_repaired[cells] = is_allowed & repairs.is_applied(threshold)
    is_repaired |= _find_contradicted_cells(all_candidates, repair_filter) & is_repairable

    forced = ForcedRepairs(repair_filter, dependency_candidates, all_candidates, is_repaired, is_repairable)
    # A value that a trusted rule names is not a misspelling, although it may be in the wrong row.
    respells_known_value = (
        forced.is_known_value[cells] & ~is_equal(proposals.kind, "swap") & ~is_equal(proposals.kind, "blank")
    )
    is_allowed &= ~forced.is_locked[cells] & ~respells_known_value
    # A forced change to a left-hand cell invalidates the proposals of that dependency.
    group_columns = list(evidence.values)
    for local_index in np.unique(proposals.local_dependency_index[proposals.local_dependency_index >= 0]):
        indices = np.flatnonzero(proposals.local_dependency_index == local_index)
        lhs = np.flatnonzero(np.isin(group_columns, evidence.dependencies[local_index].lhs))
        is_allowed[indices] &= ~forced.is_changed[np.ix_(proposals.tuple_index[indices], lhs)].any(axis=1)

    allowed_indices = np.flatnonzero(is_allowed)
    candidates = concatenate_records([proposals.take_rows(allowed_indices), forced.changes])
    probability = np.concatenate(
        [repairs.probability[allowed_indices], np.ones(len(forced.changes.tuple_index))]
    )
    indices = np.flatnonzero(~_is_incomplete_move(candidates, repair_filter, all_candidates, forced))
    order = indices[np.lexsort((candidates.column_index[indices], candidates.tuple_index[indices]))]
    # A flagged cell has no new value, but the text of its rule needs the candidate's.
    original_candidates = concatenate_records([repairs.candidates.take_rows(allowed_indices), forced.changes])
    result = SelectedRepairs(
        original_candidates.take_rows(order), candidates.new_value.take(order), probability[order]
    )

    condition_columns = {column for table in user_rules.trusted_tables for column in table.dependency.lhs}
    condition_columns |= {
        column for dependency in user_rules.trusted_dependencies for column in dependency.lhs
    }
    changes_condition = result.is_applied(threshold) & np.isin(
        result.candidates.column_index, list(condition_columns)
    )
    is_unresolved: Array = forced.is_changed.sum(axis=1) > 0
    is_unresolved[result.candidates.tuple_index[changes_condition]] = True
    # With new counts, the reverse of a rejected dependency could repair the same cell.
    is_final = np.zeros(len(is_repairable), bool)
    is_final[proposals.tuple_index[has_rejected_source]] = True
    return OverriddenRepairs(result, is_unresolved, is_final)


def _find_contradicted_cells(candidates: RepairCandidates, repair_filter: RepairFilter) -> Array:
    """Return a [tuple, local column] mask of the cells that a learned dependency probably contradicts.

    A dependency counts only if no trusted dependency changes its left-hand side. Such a cell may lack the
    evidence to be replaced, but it must not be the condition for overwriting another.
    """
    evidence = repair_filter.evidence
    trusted_columns = {dependency.rhs for dependency in repair_filter.user_rules.trusted_dependencies}
    local_indices = [
        index
        for index, dependency in enumerate(evidence.dependencies)
        if trusted_columns.isdisjoint(dependency.lhs)
    ]
    probability = 1 / (1 + candidates.correct_odds) / (1 + candidates.wrong_replacement_odds)
    is_likely = np.isin(candidates.local_dependency_index, local_indices) & (
        probability >= MIN_CONTRADICTION_PROBABILITY
    )
    likely_repairs = candidates.take_rows(np.flatnonzero(is_likely))
    is_allowed = ~repair_filter.has_rejected_source(likely_repairs) & ~repair_filter.is_forbidden(
        likely_repairs
    )
    likely_repairs = likely_repairs.take_rows(np.flatnonzero(is_allowed))
    result = np.zeros((len(evidence.row_counts), len(evidence.values)), bool)
    result[likely_repairs.tuple_index, evidence.get_local_column_indices(likely_repairs.column_index)] = True
    return result


def _is_incomplete_move(
    candidates: RepairCandidates,
    repair_filter: RepairFilter,
    all_candidates: RepairCandidates,
    forced: ForcedRepairs,
) -> Array:
    """Whether each of `candidates` moves a value between two columns, of which one may not change.

    Applying only one of the two changes would lose the value.
    """
    evidence = repair_filter.evidence
    moves = all_candidates.take_rows(np.flatnonzero(is_equal(all_candidates.kind, "misplaced")))
    forced_values = replace(evidence, values=forced.values).take_cells(moves.tuple_index, moves.column_index)
    is_locked = forced.is_locked[moves.tuple_index, evidence.get_local_column_indices(moves.column_index)]
    is_locked &= ~is_equal(moves.new_value, forced_values)
    blocked_moves = moves.take_rows(np.flatnonzero(is_locked | repair_filter.is_forbidden(moves)))
    rule_count = len(repair_filter.value_rules.rules)
    result: Array = is_equal(candidates.kind, "misplaced") & np.isin(
        candidates.tuple_index * rule_count + candidates.source_index,
        blocked_moves.tuple_index * rule_count + blocked_moves.source_index,
    )
    return result
