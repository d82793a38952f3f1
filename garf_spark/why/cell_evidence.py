"""Evaluate a model's rules on one row, with the counts that the model stores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from garf_spark.cocleaning.confidence import is_tuple_more_confident
from garf_spark.cocleaning.tuple_scoring import MAX_UNRESOLVED_ODDS
from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.counting.lhs_keys import encode_lhs_keys
from garf_spark.execution.columnar import ColumnTable, filter_rows, select_top_rows
from garf_spark.model.rule_listing import mark_unconfirmed
from garf_spark.normalization.row_normalizer import ColumnRewrites
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.plan import format_rules
from garf_spark.value_rules.protocol import GroupPrediction, TupleBatch
from garf_spark.why.explanation import Relation, RuleEvidence, ValueCount
from garf_spark.why.input_row import InputRow
from garf_spark.why.run_output import SavedModel
from garf_spark.why.value_counts import GroupKey, read_value_counts

_MAX_TOP_VALUES = 5


class CellEvidence:
    """The stored counts that apply to one cell.

    Args:
        model: The model whose rules are evaluated.
        row: The cell's row.
        column_index: The cell's column in the model. A column group must own it.

    Attributes:
        input_cells: The row's normalized values by column index, in the dialect that best matches the model.
        original_cells: `input_cells` before normalization.
        rewrites: The normalization of the cell, or None if no rule rewrites it.
        repaired_cells: `input_cells` after the run's changes.
        counts_by_group: The value counts of the groups that the row is in, before or after the changes.
        is_row_complete: Whether all cells of the column group are known.
    """

    def __init__(self, model: SavedModel, row: InputRow, column_index: int) -> None:
        self.parameters = model.parameters
        self.plan = model.parameters.plan
        self.column_index = column_index
        self.column_names = [profile.name for profile in self.plan.columns]
        self.column_group = self.plan.owner_group_by_column[column_index]
        self.row_normalizer = model.parameters.create_row_normalizer()
        original_variants = [self._key_by_column_index(cells) for cells in row.cell_variants]
        input_variants = list(map(self._normalize_row, original_variants))
        changes = self._key_by_column_index(row.applied_changes)
        all_variants = [*input_variants, *(cells | changes for cells in input_variants)]
        group_keys = {group_key for cells in all_variants for group_key in self.iterate_group_keys(cells)}
        self.counts_by_group = read_value_counts(model, group_keys)
        self.input_cells = max(input_variants, key=self._count_groups_with_row)
        self.original_cells = original_variants[input_variants.index(self.input_cells)]
        self.rewrites = self._find_rewrites(self.original_cells).get(column_index)
        self.repaired_cells = self.input_cells | changes
        required_columns = {*self.plan.tenant_columns, *self.plan.column_groups[self.column_group]}
        self.is_row_complete = self.input_cells.keys() >= required_columns

    def _key_by_column_index(self, cells: Mapping[str, str | None]) -> dict[int, str]:
        return {index: cells[name] or "" for index, name in enumerate(self.column_names) if name in cells}

    def _find_rewrites(self, cells: Mapping[int, str]) -> dict[int, ColumnRewrites]:
        columns = cells.keys() & {*self.plan.tenant_columns, *self.plan.column_groups[self.column_group]}
        return self.row_normalizer.find_rewrites(
            {index: to_string_array([cells[index]]) for index in columns}
        )

    def _normalize_row(self, cells: dict[int, str]) -> dict[int, str]:
        return cells | {
            index: rewrites.cells.new_values[0].as_py()
            for index, rewrites in self._find_rewrites(cells).items()
            if rewrites.is_evidence[0]
        }

    def iterate_group_keys(self, cells: Mapping[int, str]) -> Iterator[GroupKey]:
        """Yield the row's group for each dependency of the column group whose columns are all in `cells`."""
        table = {str(index): to_string_array([value]) for index, value in cells.items()}
        tenant_columns = self.plan.tenant_columns
        for dependency_index in self.plan.get_dependency_indices(self.column_group):
            dependency = self.plan.dependencies[dependency_index]
            if cells.keys() >= {*tenant_columns, *dependency.lhs, dependency.rhs}:
                yield dependency_index, encode_lhs_keys(table, dependency.lhs, tenant_columns)[0].as_py()

    def _count_groups_with_row(self, cells: Mapping[int, str]) -> int:
        """Count the groups of `cells` whose stored counts include their right-hand value."""
        group_count = 0
        for dependency_index, lhs_key in self.iterate_group_keys(cells):
            counts = self.counts_by_group.get((dependency_index, lhs_key))
            if counts and _count_rows_with_value(counts, cells[self.plan.dependencies[dependency_index].rhs]):
                group_count += 1
        return group_count

    def evaluate_dependencies(self) -> Iterator[RuleEvidence]:
        """Yield the evidence of each dependency with the cell on either side."""
        input_keys = list(self.iterate_group_keys(self.input_cells))
        repaired_keys = [key for key in self.iterate_group_keys(self.repaired_cells) if key not in input_keys]
        for group_key in (*input_keys, *repaired_keys):
            dependency_index = group_key[0]
            dependency = self.plan.dependencies[dependency_index]
            if dependency.rhs in dependency.lhs or self.column_index not in (*dependency.lhs, dependency.rhs):
                continue
            is_after_repair = group_key in repaired_keys
            # A refinement is counted only for the groups that needed one, so its absence is not reported.
            is_optional = is_after_repair or dependency_index in self.plan.parent_by_refinement
            if group_key in self.counts_by_group or not is_optional:
                yield self._evaluate_group(group_key, is_after_repair)

    def _evaluate_group(self, group_key: GroupKey, is_after_repair: bool) -> RuleEvidence:
        plan = self.plan
        cells = self.repaired_cells if is_after_repair else self.input_cells
        dependency_index = group_key[0]
        dependency = plan.dependencies[dependency_index]
        lhs_columns = (*plan.tenant_columns, *dependency.lhs)
        evidence = RuleEvidence(
            rule=plan.format_dependency(dependency_index),
            column=self.column_names[dependency.rhs],
            relation=Relation.NEUTRAL,
            kind="refinement" if dependency_index in plan.refinements.values() else "dependency",
            conditions={self.column_names[index]: cells[index] for index in sorted(lhs_columns)},
            is_after_repair=is_after_repair,
        )
        counts = self.counts_by_group.get(group_key)
        if missing_columns := [index for index in dependency.lhs if self._is_missing(index, cells[index])]:
            evidence.note = f"{self.column_names[missing_columns[0]]} is blank or a placeholder in this row"
            return evidence
        condition = plan.lhs_conditions.get(dependency)
        if condition and cells[condition.column] not in condition.values:
            evidence.note = (
                f"the dependency holds only for other values of {self.column_names[condition.column]}"
            )
            return evidence
        if counts is None:
            evidence.note = "the model has no row with these left-hand values"
            return evidence
        self._compare_with_group(evidence, counts, dependency.rhs)
        if evidence.relation != Relation.NEUTRAL:
            lhs_values = {index: to_string_array([cells[index]]) for index in lhs_columns}
            rhs_values = to_string_array([evidence.value])
            evidence.rule = format_rules(plan, lhs_values, dependency.rhs, rhs_values)[0].as_py()
            evidence.status = self._compute_rule_status(dependency_index, counts)
        return evidence

    def _compare_with_group(self, evidence: RuleEvidence, counts: ColumnTable, rhs_index: int) -> None:
        """Set the counts, the relation and the rule's value in `evidence` from the group's `counts`."""
        observed_value = self.input_cells[rhs_index]
        filled_counts = filter_rows(counts, to_numpy(counts["value"]) != "")
        top_counts = select_top_rows(filled_counts, "n", ["value"], _MAX_TOP_VALUES)
        evidence.top_values = list(
            map(ValueCount, top_counts["value"].to_pylist(), top_counts["n"].to_pylist())
        )
        evidence.filled_count = int(to_numpy(filled_counts["n"]).sum())
        evidence.blank_count = _count_rows_with_value(counts, "")
        evidence.observed_count = _count_rows_with_value(counts, observed_value)
        is_missing = self._is_missing(rhs_index, observed_value)
        alternative = next((count for count in evidence.top_values if count.value != observed_value), None)
        if alternative and (alternative.row_count >= evidence.observed_count or is_missing):
            evidence.relation = Relation.CONTRADICTS
            evidence.value = alternative.value
            evidence.support = alternative.row_count
        elif evidence.observed_count > 1 and not is_missing:
            evidence.relation = Relation.SUPPORTS
            evidence.value = observed_value
            evidence.support = evidence.observed_count
        else:
            evidence.note = "a rule needs two rows with a value, and this group has fewer"

    def _compute_rule_status(self, dependency_index: int, counts: ColumnTable) -> str:
        if self.plan.dependencies[dependency_index] in self.plan.user_rules.rejected_dependencies:
            return "rejected"
        # The stored column `objection` is the confidence of a violating tuple.
        if is_tuple_more_confident(to_numpy(counts["objection"]), to_numpy(counts["confidence"])).any():
            return "refined" if dependency_index in self.plan.refinements else "dropped"
        return mark_unconfirmed(to_string_array(["trusted"]), counts["confidence"][:1])[0].as_py()

    def _is_missing(self, column_index: int, value: str) -> bool:
        vocabulary = self.parameters.value_rules.vocabularies[column_index]
        return bool(vocabulary.is_missing(to_string_array([value]))[0])

    def evaluate_value_rules(
        self, predictions: Mapping[int, Sequence[GroupPrediction]]
    ) -> Iterator[RuleEvidence]:
        """Yield the evidence of each value rule of the cell's column. `predictions` is for `TupleBatch`."""
        values = {index: to_string_array([value]) for index, value in self.input_cells.items()}
        batch = TupleBatch(
            values,
            dict.fromkeys(values, np.ones(1, bool)),
            self.parameters.error_model.typo_rate,
            predictions=predictions,
        )
        for rule in self.parameters.value_rules.rules:
            target_columns = rule.target_columns if isinstance(rule, RowRule) else rule.columns
            if self.column_index not in target_columns or not values.keys() >= set(rule.columns):
                continue
            evidence = RuleEvidence(
                rule=rule.describe_rule(self.column_names),
                column=self.column_names[self.column_index],
                relation=Relation.NEUTRAL,
                kind=rule.name,
                support=rule.support,
            )
            for candidates in rule.propose_candidates(batch):
                if (
                    candidates.column == self.column_index
                    and len(candidates.row_indices)
                    and candidates.correct_odds[0] < MAX_UNRESOLVED_ODDS
                ):
                    evidence.relation = Relation.CONTRADICTS
                    evidence.value = candidates.new_values[0].as_py()
                    evidence.note = candidates.error_type
                    evidence.support = int(candidates.support[0])
            yield evidence


def _count_rows_with_value(counts: ColumnTable, value: str) -> int:
    return int(to_numpy(counts["n"])[to_numpy(counts["value"]) == value].sum())
