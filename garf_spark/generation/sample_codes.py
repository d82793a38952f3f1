"""A sample as integer codes, with the group majorities that the searches for conditions share."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_string_array
from garf_spark.execution.columnar import combine_codes
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.deviations import classify_deviations
from garf_spark.value_rules.rule_set import ValueRuleSet


class SampleCodes:
    """The dictionary-encoded columns of a sample. Each dict is keyed by column index.

    Args:
        sample: Rows as text, labeled by column index.
        plan: The columns and dependencies.
        rule_set: Only the columns that have a vocabulary here are encoded.

    Attributes:
        values: The distinct values.
        codes: For each row, the index of its value in `values`.
        is_missing: For each row, whether it is blank or a placeholder.
    """

    def __init__(self, sample: pd.DataFrame, plan: DependencyPlan, rule_set: ValueRuleSet) -> None:
        self.plan = plan
        self.rule_set = rule_set
        self.row_count = len(sample)
        self.values: dict[int, pa.Array] = {}
        self.codes: dict[int, Array] = {}
        self.is_missing: dict[int, Array] = {}
        for column in (column for column in sample.columns if column in rule_set.vocabularies):
            cells = to_string_array(sample[column].to_numpy(object))
            self.values[column], self.codes[column] = factorize_values(cells)
            is_missing = rule_set.vocabularies[column].is_missing(self.values[column])
            self.is_missing[column] = is_missing[self.codes[column]]

    def find_complete_rows(self, columns: tuple[int, ...]) -> Array:
        """Return the indices of the rows that have a value in all of `columns`."""
        is_complete = np.ones(self.row_count, bool)
        for column in columns:
            is_complete &= ~self.is_missing[column]
        return np.flatnonzero(is_complete)

    def encode_groups(self, dependency: Dependency, row_indices: Array) -> Array:
        """Return the group of each of `row_indices` under `dependency`, numbered from 0 without gaps."""
        groups = np.zeros(len(row_indices), np.intp)
        for column in (*self.plan.tenant_columns, *dependency.lhs):
            groups = combine_codes(groups, self.codes[column][row_indices])
        return groups

    def find_majority_codes(self, dependency: Dependency, is_counted: Array | None = None) -> Array:
        """Return, for each row, the code of its group's repeated majority value; -1 if it has none.

        Args:
            dependency: Defines the groups. A row that lacks one of its columns or its condition gets -1.
            is_counted: The mask of the rows that form the majorities. By default, all do.
        """
        row_indices = self.find_complete_rows((*dependency.lhs, dependency.rhs))
        if condition := self.plan.lhs_conditions.get(dependency):
            is_met = find_indices(self.values[condition.column], to_string_array(condition.values)) >= 0
            row_indices = row_indices[is_met[self.codes[condition.column][row_indices]]]
        weights = np.ones(len(row_indices)) if is_counted is None else is_counted[row_indices]
        groups = self.encode_groups(dependency, row_indices)
        codes = self.codes[dependency.rhs][row_indices]
        pair_codes = combine_codes(groups, codes)
        value_counts = np.bincount(pair_codes, weights)[pair_codes]
        is_majority = 2 * value_counts > np.maximum(np.bincount(groups, weights)[groups], 2)
        majority_by_group = np.full(len(row_indices), -1)
        majority_by_group[groups[is_majority]] = codes[is_majority]
        result = np.full(self.row_count, -1)
        result[row_indices] = majority_by_group[groups]
        return result

    def classify_rows(self, column: int, row_indices: Array, expected_codes: Array) -> Array:
        """Return the deviation type of `column` in each of `row_indices`, from their `expected_codes`."""
        observed = self.values[column].take(self.codes[column][row_indices])
        vocabulary = self.rule_set.vocabularies[column]
        return classify_deviations(
            observed,
            self.values[column].take(expected_codes),
            vocabulary.is_dependency_supported(observed),
            self.plan.columns[column],
            vocabulary,
        ).deviation_type
