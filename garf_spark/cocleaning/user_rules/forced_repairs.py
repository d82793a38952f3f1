"""Computes the changes that trusted rules, dependencies and value rules force on a batch of tuples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.cocleaning.user_rules.dependencies import find_local_indices, is_clear_majority
from garf_spark.cocleaning.user_rules.repair_filter import RepairFilter
from garf_spark.core.arrays import Array, concatenate_records, find_first_per_group, replace_rows, to_numpy
from garf_spark.rules.rule_table import find_row_indices
from garf_spark.value_rules.text import is_equal

# The candidate with the highest priority decides a cell. A trusted rule's priority is higher than both of
# these, and increases with the number of its left-hand columns.
_DEPENDENCY_PRIORITY = 0
_VALUE_RULE_PRIORITY = 1


@dataclass(frozen=True)
class _CandidateSet:
    """One trusted source's candidates for one column. A candidate equal to its cell confirms the cell.

    Attributes:
        candidates: The values that the source assigns.
        lhs: The local indices of the other columns that the source reads.
        priority: The source's priority.
    """

    candidates: RepairCandidates
    lhs: list[int]
    priority: int


class ForcedRepairs:
    """Resolves the columns in dependency order, so that one rule's result can match another's condition.

    All masks are [tuple, local column] matrices.

    Args:
        repair_filter: The user rules and the batch's evidence.
        dependency_candidates: The candidates of trusted dependencies.
        all_candidates: All scored candidates, from which those of trusted value rules are taken.
        is_repaired: The cells that the learned rules repair or contradict.
        is_repairable: The cells that may change.

    Attributes:
        changes: The forced changes.
        values: The values of each column after `changes`.
        is_changed: The cells of `changes`.
        is_locked: The cells that no learned rule may change.
        is_known_value: The cells that match the condition of a trusted rule, and so are not misspelled.
    """

    def __init__(
        self,
        repair_filter: RepairFilter,
        dependency_candidates: RepairCandidates,
        all_candidates: RepairCandidates,
        is_repaired: Array,
        is_repairable: Array,
    ) -> None:
        self._filter = repair_filter
        self._evidence = repair_filter.evidence
        self._user_rules = repair_filter.user_rules
        self._dependency_candidates = dependency_candidates
        self._is_repaired = is_repaired
        self._is_repairable = is_repairable
        is_trusted = repair_filter.is_proposed_by(self._user_rules.trusted_value_rules, all_candidates)
        has_new_value = to_numpy(pc.is_valid(all_candidates.new_value))
        self._value_rule_candidates = all_candidates.take_rows(np.flatnonzero(is_trusted & has_new_value))
        self._no_candidates = dependency_candidates.take_rows(np.zeros(0, np.intp))
        self.values = dict(self._evidence.values)
        self._local_indices = {column: local_index for local_index, column in enumerate(self.values)}
        self.is_changed = np.zeros_like(is_repairable)
        self.is_locked = np.zeros_like(is_repairable)
        self.is_known_value = np.zeros_like(is_repairable)

        # A cell that a trusted source would change must not be the condition for changing another cell.
        self._is_contradicted = np.zeros_like(is_repairable)
        ordered_columns = self._sort_columns()
        for column in ordered_columns:
            selected, _ = self._select_by_priority(list(self._generate_candidate_sets(column)))
            changed_tuples = selected.tuple_index[self._is_allowed_change(selected, column)]
            self._is_contradicted[changed_tuples, self._local_indices[column]] = True
        self.changes = concatenate_records([self._no_candidates, *map(self._resolve_column, ordered_columns)])

    def _sort_columns(self) -> list[int]:
        """Sort the right-hand columns topologically. A cycle starts at its column with the fewest inputs."""
        dependencies = [
            *self._user_rules.trusted_dependencies,
            *(table.dependency for table in self._user_rules.trusted_tables),
        ]
        pending_inputs: dict[int, set[int]] = {
            int(column): set() for column in np.unique(self._value_rule_candidates.column_index)
        }
        for dependency in dependencies:
            if dependency.rhs in self._local_indices and self._local_indices.keys() >= set(dependency.lhs):
                pending_inputs.setdefault(dependency.rhs, set()).update(
                    set(dependency.lhs) - {dependency.rhs}
                )
        ordered_columns = []
        while pending_inputs:
            ordered_columns.append(
                min(
                    pending_inputs,
                    key=lambda column: (len(pending_inputs[column] & pending_inputs.keys()), column),
                )
            )
            del pending_inputs[ordered_columns[-1]]
        return ordered_columns

    def _resolve_column(self, column: int) -> RepairCandidates:
        """Apply the trusted candidates for `column` to `values` and the masks, and return the changes."""
        local_index = self._local_indices[column]
        candidate_sets = []
        is_undecided = np.zeros(len(self._is_repairable), bool)
        for candidate_set in self._generate_candidate_sets(column):
            candidates = candidate_set.candidates
            is_unreliable = self._is_contradicted
            if candidate_set.priority == _DEPENDENCY_PRIORITY:
                # A dependency's counts belong to the tuple's group before any change to its left-hand side.
                is_unreliable = is_unreliable | self.is_changed | self._is_repaired
            has_unreliable_lhs = is_unreliable[candidates.tuple_index][:, candidate_set.lhs].any(axis=1)
            is_undecided[candidates.tuple_index[has_unreliable_lhs]] = True
            reliable_candidates = candidates.take_rows(np.flatnonzero(~has_unreliable_lhs))
            candidate_sets.append(
                _CandidateSet(reliable_candidates, candidate_set.lhs, candidate_set.priority)
            )

        selected, set_indices = self._select_by_priority(candidate_sets)
        is_change = self._is_allowed_change(selected, column)
        current_values = self.values[column].take(selected.tuple_index)
        original_values = self._filter.original_values[column].take(selected.tuple_index)
        is_satisfied = is_change | is_equal(selected.new_value, current_values)
        differs_from_input = is_change | ~is_equal(current_values, original_values)
        for set_index, candidate_set in enumerate(candidate_sets):
            is_from_set = is_satisfied & (set_indices == set_index)
            self.is_locked[
                np.ix_(selected.tuple_index[is_from_set & differs_from_input], candidate_set.lhs)
            ] = True
            condition_cells = np.ix_(selected.tuple_index[is_from_set], candidate_set.lhs)
            self.is_known_value[condition_cells] |= candidate_set.priority != _DEPENDENCY_PRIORITY
        self.is_locked[selected.tuple_index, local_index] = True
        is_undecided[selected.tuple_index] = False
        self._is_contradicted[:, local_index] &= is_undecided

        changes = selected.take_rows(np.flatnonzero(is_change))
        self.is_changed[changes.tuple_index, local_index] = True
        self.values[column] = replace_rows(self.values[column], changes.tuple_index, changes.new_value)
        return changes

    def _is_allowed_change(self, candidates: RepairCandidates, column: int) -> Array:
        """Whether each of `candidates` differs from its cell in `column`, and may be applied."""
        differs = ~is_equal(candidates.new_value, self.values[column].take(candidates.tuple_index))
        is_allowed = ~self._filter.is_forbidden(candidates) & ~self._filter.has_rejected_source(candidates)
        result: Array = (
            differs & is_allowed & self._is_repairable[candidates.tuple_index, self._local_indices[column]]
        )
        return result

    def _select_by_priority(self, candidate_sets: list[_CandidateSet]) -> tuple[RepairCandidates, Array]:
        """Return each tuple's highest-priority candidate, and the index of its set in `candidate_sets`.

        A tuple gets no candidate if several with that priority have different values.
        """
        candidate_batches = [candidate_set.candidates for candidate_set in candidate_sets]
        candidates = concatenate_records([self._no_candidates, *candidate_batches])
        tuple_indices = candidates.tuple_index
        set_indices = np.repeat(
            np.arange(len(candidate_sets)), [len(batch.tuple_index) for batch in candidate_batches]
        )
        priorities = np.array([candidate_set.priority for candidate_set in candidate_sets])[set_indices]
        best_indices = find_first_per_group(tuple_indices, -priorities, -candidates.support, set_indices)
        # For each candidate, the index of its tuple's best candidate.
        tuple_best_indices = best_indices[np.searchsorted(tuple_indices[best_indices], tuple_indices)]
        is_tied = priorities == priorities[tuple_best_indices]
        differs = ~is_equal(candidates.new_value, candidates.new_value.take(tuple_best_indices))
        best_indices = best_indices[~np.isin(tuple_indices[best_indices], tuple_indices[is_tied & differs])]
        return candidates.take_rows(best_indices), set_indices[best_indices]

    def _generate_candidate_sets(self, column: int) -> Iterator[_CandidateSet]:
        indices = np.flatnonzero(self._value_rule_candidates.column_index == column)
        yield _CandidateSet(self._value_rule_candidates.take_rows(indices), [], _VALUE_RULE_PRIORITY)
        if self._is_repairable[:, self._local_indices[column]].any():
            yield from self._generate_dependency_sets(column)
        yield from self._generate_rule_sets(column)

    def _generate_dependency_sets(self, column: int) -> Iterator[_CandidateSet]:
        """Yield the repairs and the confirmed majority values of each trusted dependency of `column`."""
        evidence = self._evidence
        values = evidence.values[column]
        dependencies = set(self._user_rules.trusted_dependencies) - {*self._user_rules.rejected_dependencies}
        for local_index in find_local_indices(evidence, dependencies):
            if evidence.dependencies[local_index].rhs != column:
                continue
            indices = np.flatnonzero(evidence.observed_count[:, local_index] > 1)
            observed_counts = evidence.observed_count[indices, local_index]
            indices = indices[
                is_clear_majority(evidence, observed_counts, indices, local_index, np.zeros(len(indices)))
            ]
            indices = indices[~self._filter.value_rules.is_invalid_replacement(column, values.take(indices))]
            confirmations = _create_candidates(
                indices,
                column,
                values.take(indices),
                np.full(len(indices), "given"),
                local_index,
                local_index,
            )
            repair_indices = np.flatnonzero(self._dependency_candidates.local_dependency_index == local_index)
            repairs = self._dependency_candidates.take_rows(repair_indices)
            lhs = [self._local_indices[lhs_column] for lhs_column in evidence.dependencies[local_index].lhs]
            yield _CandidateSet(concatenate_records([confirmations, repairs]), lhs, _DEPENDENCY_PRIORITY)

    def _generate_rule_sets(self, column: int) -> Iterator[_CandidateSet]:
        """Yield the matches of the trusted rules for `column`. A condition on `column` reads the input."""
        values = self._evidence.tenant_values | self.values | {column: self._filter.original_values[column]}
        for table in self._user_rules.trusted_tables:
            lhs = table.dependency.lhs
            if table.dependency.rhs != column or not values.keys() >= set(lhs):
                continue
            if lhs:
                table_rows = find_row_indices([values[lhs_column] for lhs_column in lhs], table.lhs_values)
            else:
                table_rows = np.zeros(len(self._is_repairable), np.intp)
            tuple_indices = np.flatnonzero(table_rows >= 0)
            kinds = np.where(self._evidence.is_missing[column][tuple_indices], "blank", "given")
            new_values = table.rhs_values.take(table_rows[tuple_indices])
            source_indices = -1 - table.rule_indices[table_rows[tuple_indices]]
            other_columns = [
                self._local_indices[lhs_column]
                for lhs_column in lhs
                if lhs_column != column and lhs_column in self._local_indices
            ]
            yield _CandidateSet(
                _create_candidates(tuple_indices, column, new_values, kinds, -1, source_indices),
                other_columns,
                _VALUE_RULE_PRIORITY + 1 + len(lhs),
            )


def _create_candidates(
    tuple_indices: Array,
    column: int,
    new_values: pa.Array,
    kinds: Array,
    local_dependency_index: int,
    source_index: Array | int,
) -> RepairCandidates:
    """Return candidates with probability 1 and support 0. The arguments are fields of `RepairCandidates`."""
    zeros = np.zeros(len(tuple_indices))
    ones = np.ones(len(tuple_indices), np.intp)
    is_plausible = kinds != "blank"
    return RepairCandidates(
        tuple_indices,
        column * ones,
        new_values,
        zeros,
        zeros,
        zeros,
        pa.array(kinds, pa.string()),
        is_plausible,
        local_dependency_index * ones,
        source_index * ones,
    )
