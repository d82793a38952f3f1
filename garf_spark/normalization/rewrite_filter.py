"""Tests the rewrites of a `Normalizer` against the entries of the user's rules file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, find_indices, to_string_array
from garf_spark.normalization.normalizer import NormalizedCells, Normalizer
from garf_spark.rules.rule_names import VALUE_RULE_NAMES
from garf_spark.rules.rule_table import RuleTable, find_row_indices
from garf_spark.rules.user_rules import ANY_COLUMN, UserRules, ValueRuleSelector


@dataclass(frozen=True)
class RewriteFilter:
    """Each predicate takes a `column`, its input `values` and their changes, and has an entry per change.

    Attributes:
        normalizer: The rules that made the changes.
        user_rules: The user's entries.
        column_names: The name of each column index, for the entries that quote a rule's text.
    """

    normalizer: Normalizer
    user_rules: UserRules
    column_names: Sequence[str]

    def is_rejected(self, column: int, values: pa.Array, cells: NormalizedCells) -> Array:
        """Whether a `reject` entry selects a rule that contributes to each change."""
        return self._is_selected(self.user_rules.rejected_value_rules, column, values, cells)

    def is_trusted(self, column: int, values: pa.Array, cells: NormalizedCells) -> Array:
        """Whether a `trust` entry selects a rule that contributes to each change."""
        return self._is_selected(self.user_rules.trusted_value_rules, column, values, cells)

    def has_named_value(self, column: int, values: pa.Array, cells: NormalizedCells) -> Array:
        """Whether each change rewrites a value that is kept, or that a trusted rule writes."""
        named_values = [*self._named_values.get(column, ()), *self._named_values.get(ANY_COLUMN, ())]
        return find_indices(values.take(cells.row_indices), to_string_array(named_values)) >= 0

    @cached_property
    def _named_values(self) -> dict[int, list[str]]:
        values_by_column = defaultdict(list)
        for protected in self.user_rules.protected_values:
            if protected.value is not None:
                values_by_column[protected.column].append(protected.value)
        for rule in self.user_rules.trusted_rules:
            values_by_column[rule.dependency.rhs].append(rule.rhs_value)
        return values_by_column

    def _is_selected(
        self, selectors: Sequence[ValueRuleSelector], column: int, values: pa.Array, cells: NormalizedCells
    ) -> Array:
        """A selector's pair of values may be those of one step, or the input and the final value."""
        result = np.zeros(len(cells.row_indices), bool)
        steps = cells.steps
        for rule_indices, pairs in self._resolve_selectors(selectors, column, steps.rule_indices):
            is_rule_step = np.isin(steps.rule_indices, rule_indices)
            if (None, None) in pairs:
                result |= cells.has_step(is_rule_step)
                continue
            pair_columns = list(map(to_string_array, zip(*pairs, strict=True)))
            is_pair_step = find_row_indices([steps.old_values, steps.new_values], pair_columns) >= 0
            is_pair = find_row_indices([values.take(cells.row_indices), cells.new_values], pair_columns) >= 0
            result |= cells.has_step(is_rule_step & is_pair_step) | (cells.has_step(is_rule_step) & is_pair)
        return result

    def _resolve_selectors(
        self, selectors: Sequence[ValueRuleSelector], column: int, rule_indices: Array
    ) -> Iterator[tuple[list[int], list[tuple[str | None, str | None]]]]:
        """Yield the selected `rule_indices`, with the pairs of the `selectors` that differ only in those."""
        pairs_by_scope = defaultdict(list)
        for selector in selectors:
            scope = replace(selector, old_value=None, new_value=None)
            pairs_by_scope[scope].append((selector.old_value, selector.new_value))
        # The key None has all rules, since a selector without a text can select any.
        rules_by_text: dict[str | None, list[tuple[int, str]]] = defaultdict(list)
        for index in np.unique(rule_indices).tolist() if selectors else ():
            text = self.normalizer.describe_rule(index, self.column_names)
            rules_by_text[text].append((index, text))
            rules_by_text[None].append((index, text))
        for scope, pairs in pairs_by_scope.items():
            if selected_indices := [
                index
                for index, text in rules_by_text[scope.rule_text]
                if scope.selects_rule(self.normalizer.rules[index].name, column, text)
            ]:
                yield selected_indices, pairs


def match_conditions(
    table: RuleTable,
    input_values: Mapping[int, pa.Array],
    normalized_values: Mapping[int, pa.Array],
    rhs_values: pa.Array | None = None,
) -> Iterator[tuple[set[int], Array]]:
    """Find the rows that meet a rule's condition, in which each value may be in its input or normalized form.

    Args:
        table: The user's rules of one dependency.
        input_values: The cells of the rows, by column index. If a column of `table` is absent, none matches.
        normalized_values: The same after normalization, for the columns that have changes.
        rhs_values: If given, a row matches only a rule that has this right-hand value.

    Yields:
        A set of left-hand columns, and the mask of the rows that match with those in normalized form.
    """
    lhs = table.dependency.lhs
    if not input_values.keys() >= {*lhs, table.dependency.rhs}:
        return
    changed_columns = [column for column in lhs if column in normalized_values]
    for flags in product((False, True), repeat=len(changed_columns)):
        columns = {column for column, flag in zip(changed_columns, flags, strict=True) if flag}
        probe = [(normalized_values if column in columns else input_values)[column] for column in lhs]
        if rhs_values is not None:
            yield columns, find_row_indices([*probe, rhs_values], [*table.lhs_values, table.rhs_values]) >= 0
        elif lhs:
            yield columns, find_row_indices(probe, table.lhs_values) >= 0
        else:
            yield columns, np.ones(len(input_values[table.dependency.rhs]), bool)


def add_normalized_selectors(user_rules: UserRules, normalizer: Normalizer) -> UserRules:
    """Return `user_rules` with a copy of each value rule selector whose old value `normalizer` rewrites.

    The audit table shows the input value, and a value rule reads the normalized one.
    """
    entries_by_column = defaultdict(list)
    for action, entry in user_rules.list_entries():
        if isinstance(entry, ValueRuleSelector) and entry.old_value and entry.rule_name in VALUE_RULE_NAMES:
            entries_by_column[entry.column].append((action, entry))
    new_entries = []
    for column, entries in entries_by_column.items():
        cells = normalizer.normalize_cells(column, to_string_array([entry.old_value for _, entry in entries]))
        for index, value in zip(cells.row_indices, cells.new_values.to_pylist(), strict=True):
            action, entry = entries[index]
            new_entries.append((action, replace(entry, old_value=value)))
    return user_rules | UserRules.from_entries(new_entries)
