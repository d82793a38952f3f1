"""Normalizes whole rows under the user's rules: decides which rewrites are evidence, and which are changes.

A value in the rules file means the user's text. So a cell keeps its input form as evidence wherever a `keep`,
`trust` or `reject` entry has to recognize that form.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, to_object_array, to_string_array
from garf_spark.normalization.normalizer import NormalizedCells, Normalizer
from garf_spark.normalization.rewrite_filter import RewriteFilter, match_conditions
from garf_spark.profiling.profiles import TableSample
from garf_spark.rules.user_rules import NO_USER_RULES, UserRules


@dataclass(frozen=True)
class ColumnRewrites:
    """The rewrites of one column. Each mask has an entry for each of `cells`.

    Attributes:
        cells: The cells that the rules would change.
        is_evidence: Whether the new value replaces the input value in the counts and for all other rules.
        is_forbidden: Whether the user's rules forbid the change.
        is_rejected: Whether no other rule may make the change instead.
        is_forced: Whether a `trust` entry selects the change.
    """

    cells: NormalizedCells
    is_evidence: Array
    is_forbidden: Array
    is_rejected: Array
    is_forced: Array

    def write_evidence(self, values: pa.Array) -> pa.Array:
        """Return the input column `values` in the form that is counted."""
        return self.cells.filter_cells(self.is_evidence).write_into(values)


@dataclass(frozen=True)
class RowNormalizer:
    """A model's normalization rules, with everything that decides where they apply.

    Attributes:
        normalizer: The rules.
        column_names: The name of each column index.
        tenant_columns: The indices of the `by` columns.
        user_rules: The entries that the model stores, and those of this run.
        counted_user_rules: The entries under which the model's rows were counted. A rewrite that these forbid
            is not evidence. One that only this run forbids still is, since the counts hold its result.
    """

    normalizer: Normalizer
    column_names: Sequence[str]
    tenant_columns: Sequence[int] = ()
    user_rules: UserRules = NO_USER_RULES
    counted_user_rules: UserRules = NO_USER_RULES

    def find_rewrites(self, values: Mapping[int, pa.Array]) -> dict[int, ColumnRewrites]:
        """Return the rewrites of each column of `values` that has any. Both are keyed by column index."""
        has_tenant = values.keys() >= set(self.tenant_columns)
        tenant_values = [values[column] for column in self.tenant_columns] if has_tenant else []
        rewrites = {}
        for column in sorted(values.keys() & self.normalizer.columns):
            cells = self.normalizer.normalize_cells(column, values[column], tenant_values)
            if len(cells.row_indices):
                rewrites[column] = self._filter_rewrites(column, values[column], cells)
        has_conditions = self.user_rules.trusted_rules or self.user_rules.rejected_rules
        return self._apply_conditions(values, rewrites) if rewrites and has_conditions else rewrites

    def normalize_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows`, which are labeled by column index, in the form that is counted."""
        columns = {*self.normalizer.columns, *self.tenant_columns}.union(
            *self.user_rules.required_columns_by_rhs.values()
        )
        values = {
            column: to_string_array(rows[column].to_numpy(object))
            for column in columns.intersection(rows.columns)
        }
        normalized = {
            column: pd.Series(to_object_array(rewrites.write_evidence(values[column])), rows.index, object)
            for column, rewrites in self.find_rewrites(values).items()
        }
        if not normalized:
            return rows
        return pd.DataFrame({column: normalized.get(column, rows[column]) for column in rows.columns})

    def normalize_sample(self, sample: TableSample) -> TableSample:
        """Return `sample` with `normalize_rows` applied to both of its tables."""
        uniform = self.normalize_rows(sample.uniform)
        grouped = uniform if sample.grouped is sample.uniform else self.normalize_rows(sample.grouped)
        return replace(sample, uniform=uniform, grouped=grouped)

    @cached_property
    def _filters(self) -> tuple[RewriteFilter, RewriteFilter]:
        return (
            RewriteFilter(self.normalizer, self.user_rules, self.column_names),
            RewriteFilter(self.normalizer, self.counted_user_rules, self.column_names),
        )

    def _filter_rewrites(self, column: int, values: pa.Array, cells: NormalizedCells) -> ColumnRewrites:
        """Apply the entries that read no other cell of the row."""
        run_filter, counted_filter = self._filters
        changes = (column, values, cells)
        is_rejected = run_filter.is_rejected(*changes)
        is_protected = column in self.user_rules.protected_columns
        return ColumnRewrites(
            cells,
            is_evidence=~(counted_filter.is_rejected(*changes) | counted_filter.has_named_value(*changes)),
            is_forbidden=is_rejected | run_filter.has_named_value(*changes) | is_protected,
            is_rejected=is_rejected,
            is_forced=run_filter.is_trusted(*changes),
        )

    def _apply_conditions(
        self, values: Mapping[int, pa.Array], rewrites: dict[int, ColumnRewrites]
    ) -> dict[int, ColumnRewrites]:
        """Update the masks of `rewrites`, in place, for the rows that meet a trusted or a rejected rule."""
        normalized = {column: rewrites[column].write_evidence(values[column]) for column in rewrites}

        def retain_input_form(columns: set[int], is_match: Array) -> None:
            for column in columns & rewrites.keys():
                rewrites[column].is_evidence[is_match[rewrites[column].cells.row_indices]] = False

        for table in self.user_rules.trusted_tables:
            rhs = table.dependency.rhs
            for normalized_columns, is_match in match_conditions(table, values, normalized):
                retain_input_form({*table.dependency.lhs, rhs} - normalized_columns, is_match)
                if rhs in rewrites:
                    rewrites[rhs].is_rejected[is_match[rewrites[rhs].cells.row_indices]] = False
        for table in self.user_rules.rejected_tables:
            rhs = table.dependency.rhs
            for normalized_columns, is_match in match_conditions(table, values, normalized):
                retain_input_form(set(table.dependency.lhs) - normalized_columns, is_match)
            if rhs in rewrites:
                cells = rewrites[rhs].cells
                for _, is_match in match_conditions(table, values, normalized, cells.write_into(values[rhs])):
                    rewrites[rhs].is_forbidden[is_match[cells.row_indices]] = True
        return rewrites
