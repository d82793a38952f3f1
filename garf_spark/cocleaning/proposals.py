"""Converts the selected repairs to proposals, with their change type and the text of their rule."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability.selection import RepairCandidates, SelectedRepairs
from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.change_types import DEFAULT_CHANGE_TYPES, ChangeType
from garf_spark.rules.plan import DependencyPlan, format_rules
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.text import is_equal


def create_proposals(
    repairs: SelectedRepairs, evidence: Evidence, plan: DependencyPlan, value_rules: ValueRuleSet
) -> ColumnTable:
    """Return a row for each repair.

    Args:
        repairs: The best candidate of each cell, sorted by tuple.
        evidence: The batch of tuples.
        plan: Supplies the column names and the user's rules.
        value_rules: Supplies the text of the value rules.

    Returns:
        The columns of PROPOSALS, with `tuple_index` relative to the batch, and `local_dependency_index`: the
        index of the proposing rule's dependency in `evidence`, or -1.
    """
    candidates = repairs.candidates
    change_types = find_change_types(candidates)
    is_fill_or_replace = is_equal(change_types, ChangeType.FILL.value) | candidates.is_plausible
    is_copied = (candidates.local_dependency_index >= 0) & is_fill_or_replace
    return {
        "column_index": pa.array(candidates.column_index, pa.int32()),
        "old": evidence.take_cells(candidates.tuple_index, candidates.column_index),
        "new": repairs.new_value,
        "probability": pa.array(np.round(repairs.probability, 6), pa.float64()),
        "kind": candidates.kind,
        "change_type": change_types,
        "changed_over_time": pa.array(_find_changes_over_time(repairs, evidence)),
        "rule": _format_rule_texts(candidates, evidence, plan, value_rules),
        "support": pa.array(candidates.support.astype(np.int64)),
        "donor_count": pa.array((candidates.support * is_copied).astype(np.int64)),
        "tuple_index": pa.array(candidates.tuple_index.astype(np.int64)),
        "local_dependency_index": pa.array(candidates.local_dependency_index, pa.int32()),
    }


def is_applied(proposals: ColumnTable, threshold: float) -> Array:
    """Whether each of `proposals` has a new value and a probability of at least `threshold`."""
    result: Array = to_numpy(proposals["new"].is_valid()) & (to_numpy(proposals["probability"]) >= threshold)
    return result


def find_change_types(candidates: RepairCandidates) -> pa.Array:
    """Return the value of `ChangeType` for each of `candidates`."""
    default_types = to_string_array([change_type.value for change_type in DEFAULT_CHANGE_TYPES.values()])
    change_types = default_types.take(
        find_indices(candidates.kind, to_string_array(list(DEFAULT_CHANGE_TYPES)))
    )
    return pc.if_else(pa.array(candidates.is_plausible, pa.bool_()), ChangeType.REPLACE.value, change_types)


def _find_changes_over_time(repairs: SelectedRepairs, evidence: Evidence) -> Array:
    """Whether, in some group, all rows with the observed value precede or follow all with the new value."""
    candidates = repairs.candidates
    rhs_columns = np.array([dependency.rhs for dependency in evidence.dependencies])
    is_rhs = candidates.column_index[:, None] == rhs_columns
    indices, local_indices = np.nonzero(evidence.is_time_disjoint[candidates.tuple_index] & is_rhs)
    tuple_indices = candidates.tuple_index[indices]
    alternatives = evidence.alternative_values.take(evidence.alternative_index[tuple_indices, local_indices])
    is_new_value = to_numpy(pc.fill_null(pc.equal(alternatives, repairs.new_value.take(indices)), False))
    is_blank = is_equal(evidence.take_cells(tuple_indices, candidates.column_index[indices]), "")
    return np.bincount(indices[is_new_value & ~is_blank], minlength=len(candidates.tuple_index)) > 0


def _format_rule_texts(
    candidates: RepairCandidates, evidence: Evidence, plan: DependencyPlan, value_rules: ValueRuleSet
) -> pa.Array:
    """Format the candidates by source: all trusted rules together, each value rule, and each dependency."""
    column_names = [column.name for column in plan.columns]
    source_codes = np.maximum(candidates.source_index, -1) * 2 + (candidates.local_dependency_index < 0)
    texts = [to_string_array([])]
    for source_code in np.unique(source_codes):
        selected = candidates.take_rows(np.flatnonzero(source_codes == source_code))
        if selected.source_index[0] < 0:
            rule_indices, codes = np.unique(-1 - selected.source_index, return_inverse=True)
            trusted_texts = [plan.format_rule(plan.user_rules.trusted_rules[index]) for index in rule_indices]
            texts.append(to_string_array(trusted_texts).take(codes))
        elif selected.local_dependency_index[0] < 0:
            text = value_rules.rules[selected.source_index[0]].describe_rule(column_names)
            texts.append(pa.repeat(text, len(selected.tuple_index)))
        else:
            dependency = evidence.dependencies[selected.local_dependency_index[0]]
            key_columns = evidence.tenant_values | {
                column: evidence.values[column] for column in dependency.lhs
            }
            lhs_values = {column: values.take(selected.tuple_index) for column, values in key_columns.items()}
            texts.append(format_rules(plan, lhs_values, dependency.rhs, selected.new_value))
    return pa.concat_arrays(texts).take(np.argsort(np.argsort(source_codes, kind="stable")))
