"""Applies the learned normalization rules to the cells of a column."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    concatenate_records,
    factorize_values,
    find_indices,
    replace_rows,
    to_numpy,
    to_string_array,
)
from garf_spark.normalization.protocol import NormalizationRule, ValueRewrite
from garf_spark.rules.rule_table import find_row_indices

# A later rule can produce input for an earlier one. A value that still changes in the last pass is left as it
# is, so that normalizing twice equals normalizing once.
MAX_PASSES = 4
# The values of the `by` columns, or () for all rows.
Tenant = tuple[str, ...]


@dataclass(frozen=True)
class RewriteSteps:
    """Each application of a rule to a distinct value, in order. The steps of one value share a `value_id`."""

    value_ids: Array
    rule_indices: Array
    old_values: pa.Array
    new_values: pa.Array


@dataclass(frozen=True)
class NormalizedCells:
    """The cells of a column that change. Each array has an entry for each such cell.

    Attributes:
        row_indices: The index of the cell in its column.
        new_values: Its value after all rules.
        rule_indices: The last rule that rewrote it.
        value_ids: The `value_id` of its steps.
        steps: The intermediate values.
    """

    row_indices: Array
    new_values: pa.Array
    rule_indices: Array
    value_ids: Array
    steps: RewriteSteps

    def write_into(self, values: pa.Array) -> pa.Array:
        """Return the column `values` with these cells replaced."""
        return replace_rows(values, self.row_indices, self.new_values) if len(self.row_indices) else values

    def filter_cells(self, mask: Array) -> NormalizedCells:
        """Return the cells for which `mask` is true."""
        return NormalizedCells(
            self.row_indices[mask],
            self.new_values.filter(pa.array(mask)),
            self.rule_indices[mask],
            self.value_ids[mask],
            self.steps,
        )

    def has_step(self, step_mask: Array) -> Array:
        """Whether each cell has a step for which `step_mask` is true."""
        return np.isin(self.value_ids, self.steps.value_ids[step_mask])


_NO_INDICES = np.zeros(0, np.intp)
_NO_STEPS = RewriteSteps(_NO_INDICES, _NO_INDICES, to_string_array([]), to_string_array([]))
_NO_CELLS = NormalizedCells(_NO_INDICES, to_string_array([]), _NO_INDICES, _NO_INDICES, _NO_STEPS)


@dataclass(frozen=True)
class Normalizer:
    """The normalization rules of a model, in their order of application.

    Attributes:
        rules: The rules of all columns.
        tenant_by_rule: For the index of each rule that holds for one tenant only, that tenant.
    """

    rules: Sequence[NormalizationRule] = ()
    tenant_by_rule: Mapping[int, Tenant] = field(default_factory=dict)

    @property
    def columns(self) -> list[int]:
        """The indices of the columns that have rules."""
        return list(self._rule_indices)

    def describe_rule(self, rule_index: int, column_names: Sequence[str]) -> str:
        """Return the text of the rule at `rule_index`, with its tenant. See `NormalizationRule`."""
        text = self.rules[rule_index].describe_rule(column_names)
        tenant_values = [f'"{value}"' for value in self.tenant_by_rule.get(rule_index, ())]
        return f"{text}, for tenant {', '.join(tenant_values)}" if tenant_values else text

    def select_columns(self, columns: Collection[int]) -> Normalizer:
        """Return a normalizer with only the rules of `columns`."""
        indices = [index for index, rule in enumerate(self.rules) if rule.column in columns]
        return Normalizer(
            tuple(self.rules[index] for index in indices),
            {
                new_index: self.tenant_by_rule[index]
                for new_index, index in enumerate(indices)
                if index in self.tenant_by_rule
            },
        )

    def normalize_cells(
        self, column: int, values: pa.Array, tenant_values: Sequence[pa.Array] = ()
    ) -> NormalizedCells:
        """Return the changes to the cells `values` of `column`.

        `tenant_values` has an array for each `by` column. Without it, only the rules of all tenants apply.
        """
        indices_by_tenant = self._rule_indices.get(column, {})
        common_indices = indices_by_tenant.get((), [])
        tenants = [tenant for tenant in indices_by_tenant if tenant]
        if not tenants or not tenant_values or not len(values):
            return self._apply_rules(common_indices, values)
        tenant_codes = find_row_indices(tenant_values, list(map(to_string_array, zip(*tenants, strict=True))))
        order = np.argsort(tenant_codes)
        codes, starts = np.unique(tenant_codes[order], return_index=True)
        parts = []
        for code, start, row_indices in zip(codes, starts, np.split(order, starts[1:]), strict=True):
            # All tenants that are absent from `tenant_by_rule` have the code -1.
            rule_indices = [*common_indices, *(indices_by_tenant[tenants[code]] if code >= 0 else ())]
            cells = self._apply_rules(rule_indices, values.take(row_indices))
            parts.append(
                replace(
                    cells,
                    row_indices=row_indices[cells.row_indices],
                    value_ids=cells.value_ids + start,
                    steps=replace(cells.steps, value_ids=cells.steps.value_ids + start),
                )
            )
        return NormalizedCells(
            np.concatenate([part.row_indices for part in parts]),
            pa.concat_arrays([part.new_values for part in parts]),
            np.concatenate([part.rule_indices for part in parts]),
            np.concatenate([part.value_ids for part in parts]),
            concatenate_records([part.steps for part in parts]),
        )

    @cached_property
    def _rule_indices(self) -> dict[int, dict[Tenant, list[int]]]:
        """The indices of the rules, by column and tenant."""
        indices: dict[int, dict[Tenant, list[int]]] = {}
        for index, rule in enumerate(self.rules):
            tenant = self.tenant_by_rule.get(index, ())
            indices.setdefault(rule.column, {}).setdefault(tenant, []).append(index)
        return indices

    def _apply_rules(self, rule_indices: Sequence[int], cells: pa.Array) -> NormalizedCells:
        """Apply the rules at `rule_indices` to the distinct values of `cells`, until none changes."""
        if not rule_indices or not len(cells):
            return _NO_CELLS
        old_values, codes = factorize_values(cells)
        new_values = old_values
        last_rules = np.full(len(old_values), -1)
        pending_ids = np.flatnonzero(to_numpy(pc.not_equal(old_values, "")))
        all_steps = [_NO_STEPS]
        for _ in range(MAX_PASSES):
            is_rewritten = np.zeros(len(old_values), bool)
            for steps in self._run_pass(rule_indices, pending_ids, new_values.take(pending_ids)):
                new_values = replace_rows(new_values, steps.value_ids, steps.new_values)
                last_rules[steps.value_ids] = steps.rule_indices
                is_rewritten[steps.value_ids] = True
                all_steps.append(steps)
            pending_ids = np.flatnonzero(is_rewritten & to_numpy(pc.not_equal(new_values, "")))
            if not len(pending_ids):
                break
        is_changed = to_numpy(pc.not_equal(old_values, new_values)).copy()
        is_changed[pending_ids] = False
        row_indices = np.flatnonzero(is_changed[codes])
        value_ids = codes[row_indices]
        return NormalizedCells(
            row_indices,
            new_values.take(value_ids),
            last_rules[value_ids],
            value_ids,
            concatenate_records(all_steps),
        )

    def _run_pass(
        self, rule_indices: Sequence[int], value_ids: Array, values: pa.Array
    ) -> Iterator[RewriteSteps]:
        """Apply each rule once to `values`, and yield the steps of those that change any."""
        for batch in self._batch_rules(rule_indices) if len(values) else ():
            rule = self.rules[batch[0]]
            if isinstance(rule, ValueRewrite):
                rewrites = cast("list[ValueRewrite]", [self.rules[index] for index in batch])
                matches = find_indices(values, to_string_array([rewrite.old_value for rewrite in rewrites]))
                changed = np.flatnonzero(matches >= 0)
                batch_indices = matches[changed]
                new_values = to_string_array([rewrite.new_value for rewrite in rewrites]).take(batch_indices)
            else:
                rewritten = rule.rewrite_values(values)
                changed = np.flatnonzero(to_numpy(pc.not_equal(values, rewritten)))
                batch_indices = np.zeros(len(changed), np.intp)
                new_values = rewritten.take(changed)
            if len(changed):
                step_rules = np.array(batch)[batch_indices]
                yield RewriteSteps(value_ids[changed], step_rules, values.take(changed), new_values)
                values = replace_rows(values, changed, new_values)
                # No rule applies to a blank.
                non_blank = np.flatnonzero(to_numpy(pc.not_equal(values, "")))
                if len(non_blank) < len(values):
                    value_ids = value_ids[non_blank]
                    values = values.take(non_blank)
                if not len(values):
                    return

    def _batch_rules(self, rule_indices: Sequence[int]) -> Iterator[list[int]]:
        """Yield each run of consecutive `ValueRewrite` rules as one batch, and each other rule alone."""
        runs = groupby(rule_indices, lambda index: isinstance(self.rules[index], ValueRewrite))
        for is_lookup, run in runs:
            yield from [list(run)] if is_lookup else ([index] for index in run)
