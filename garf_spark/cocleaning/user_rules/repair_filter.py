"""Tests repair candidates against the user's `reject` and `keep` entries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.cocleaning.user_rules.dependencies import find_local_indices
from garf_spark.core.arrays import Array, find_indices, replace_rows, to_numpy, to_string_array
from garf_spark.rules.rule_table import find_row_indices
from garf_spark.rules.user_rules import ANY_COLUMN, UserRules, ValueRuleSelector
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.text import is_equal


@dataclass(frozen=True)
class RepairFilter:
    """The user rules for one batch of tuples. Each predicate returns a mask with an entry for each candidate.

    Attributes:
        user_rules: The user's entries.
        value_rules: The value rules that a candidate's `source_index` refers to.
        evidence: The batch's current values.
        applied_changes: For each tuple, the changes of earlier rounds.
        column_names: The name of each column index, for the entries that quote a rule's text.
    """

    user_rules: UserRules
    value_rules: ValueRuleSet
    evidence: Evidence
    applied_changes: pa.ListArray
    column_names: Sequence[str]

    @cached_property
    def original_values(self) -> dict[int, pa.Array]:
        """The values of each column before `applied_changes`."""
        tuple_indices = to_numpy(pc.list_parent_indices(self.applied_changes))
        changes = self.applied_changes.flatten()
        changed_columns = to_numpy(changes.field("column_index"))
        old_values = changes.field("old").cast(pa.string())
        return {
            column: replace_rows(
                values,
                tuple_indices[changed_columns == column],
                pc.filter(old_values, changed_columns == column),
            )
            for column, values in self.evidence.values.items()
        }

    def is_forbidden(self, candidates: RepairCandidates) -> Array:
        """Whether each of `candidates` changes a protected value or matches a rejected rule."""
        result: Array = self._changes_protected_value(candidates) | self._matches_rejected_rule(candidates)
        return result

    def has_rejected_source(self, candidates: RepairCandidates) -> Array:
        """Whether each of `candidates` comes from a rejected dependency or a rejected value rule."""
        rejected_indices = find_local_indices(self.evidence, self.user_rules.rejected_dependencies)
        result: Array = np.isin(candidates.local_dependency_index, rejected_indices)
        result |= self.is_proposed_by(self.user_rules.rejected_value_rules, candidates)
        return result

    def is_proposed_by(self, selectors: Sequence[ValueRuleSelector], candidates: RepairCandidates) -> Array:
        """Whether `selectors` match each of `candidates`. A move between columns matches as a whole."""
        selectors_by_name: dict[str, list[ValueRuleSelector]] = defaultdict(list)
        for selector in selectors:
            selectors_by_name[selector.rule_name].append(selector)
        result = np.zeros(len(candidates.tuple_index), bool)
        is_move = is_equal(candidates.kind, "misplaced")
        for rule_index, rule in enumerate(self.value_rules.rules):
            type_selectors = selectors_by_name[rule.name]
            has_text = any(selector.rule_text for selector in type_selectors)
            text = rule.describe_rule(self.column_names) if has_text else ""
            for column in rule.columns:
                if rule_selectors := [
                    selector for selector in type_selectors if selector.selects_rule(rule.name, column, text)
                ]:
                    is_from_rule = (candidates.local_dependency_index < 0) & (
                        candidates.source_index == rule_index
                    )
                    subset = candidates.take_rows(
                        np.flatnonzero(is_from_rule & (candidates.column_index == column))
                    )
                    if len(subset.tuple_index):
                        selected_tuples = subset.tuple_index[self._matches_selector(rule_selectors, subset)]
                        is_selectable = is_from_rule & (is_move | (candidates.column_index == column))
                        result |= is_selectable & np.isin(candidates.tuple_index, selected_tuples)
        return result

    def _matches_selector(
        self, selectors: Sequence[ValueRuleSelector], candidates: RepairCandidates
    ) -> Array:
        if any(selector.old_value is None for selector in selectors):
            return np.ones(len(candidates.tuple_index), bool)
        selected_changes = [
            to_string_array([selector.old_value for selector in selectors]),
            to_string_array([selector.new_value for selector in selectors]),
        ]
        old_values = self.evidence.take_cells(candidates.tuple_index, candidates.column_index)
        return find_row_indices([old_values, candidates.new_value], selected_changes) >= 0

    def _changes_protected_value(self, candidates: RepairCandidates) -> Array:
        result: Array = np.isin(candidates.column_index, list(self.user_rules.protected_columns))
        if entries := [entry for entry in self.user_rules.protected_values if entry.value is not None]:
            old_values = self.evidence.take_cells(candidates.tuple_index, candidates.column_index)
            protected_values = to_string_array([entry.value for entry in entries])
            protected_columns = np.array([entry.column for entry in entries])
            result |= (
                find_indices(old_values, pc.filter(protected_values, protected_columns == ANY_COLUMN)) >= 0
            )
            cells = [_format_indices(candidates.column_index), old_values]
            result |= find_row_indices(cells, [_format_indices(protected_columns), protected_values]) >= 0
        return result

    def _matches_rejected_rule(self, candidates: RepairCandidates) -> Array:
        result = np.zeros(len(candidates.tuple_index), bool)
        for table in self.user_rules.rejected_tables:
            indices = np.flatnonzero(candidates.column_index == table.dependency.rhs)
            # A rule matches a tuple if it does so before or after a repair of its left-hand side.
            for values in (self.evidence.values, self.original_values) if len(indices) else ():
                values_by_column = self.evidence.tenant_values | values
                changes = [
                    *(
                        values_by_column[column].take(candidates.tuple_index[indices])
                        for column in table.dependency.lhs
                    ),
                    candidates.new_value.take(indices),
                ]
                result[indices] |= find_row_indices(changes, [*table.lhs_values, table.rhs_values]) >= 0
        return result


def _format_indices(indices: Array) -> pa.Array:
    return pa.array(indices, pa.int64()).cast(pa.string())
