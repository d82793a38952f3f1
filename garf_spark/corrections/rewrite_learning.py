"""Learns normalization rules from corrected rows, and tests every rule against all of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import to_object_array, to_string_array
from garf_spark.corrections.alias_search import AliasSearch
from garf_spark.corrections.examples import (
    MIN_AGREEMENT,
    Candidate,
    ColumnExamples,
    CorrectedRows,
    rewrite_cells,
)
from garf_spark.corrections.format_search import list_format_candidates
from garf_spark.normalization.normalizer import Normalizer, Tenant
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.value_rules.rewrites import RewriteRule

# A rule that was learned without labels is dropped if it would rewrite at least this many corrected values,
# and more than it explains. Fewer may be wrong rows.
MIN_CONTRADICTIONS = 3


def learn_rewrites(
    rows: CorrectedRows, profile: TableProfile, sample: TableSample
) -> tuple[Normalizer, list[RewriteRule]]:
    """Learn the formats and aliases that `rows` show. With tenants, a rule holds for that of its examples.

    Args:
        rows: The corrected rows.
        profile: The profile of the table.
        sample: Its samples, before any normalization.

    Returns:
        The rules that rewrite cells, and those that only suggest an alias, for a table without tenants.
    """
    rules: list[NormalizationRule] = []
    suggestions = []
    tenant_by_rule = {}
    tenant_columns = sample.tenant_columns
    for tenant in sorted({tuple(values) for values in rows.observed[list(tenant_columns)].to_numpy(object)}):
        observed, uniform, grouped = (
            _select_tenant(frame, tenant_columns, tenant)
            for frame in (rows.observed, sample.uniform, sample.grouped)
        )
        for column in rows.corrected.columns:
            column_profile = profile.columns[column]
            if column_profile.role is ColumnRole.PASSED_THROUGH or not column_profile.is_repairable:
                continue
            frames = (observed, rows.corrected.loc[observed.index], uniform)
            examples = ColumnExamples(column, *(_get_values(frame, column) for frame in frames))
            for rule in _learn_column_rules(
                examples, column_profile.data_type == "string", observed, grouped
            ):
                if isinstance(rule, RewriteRule):
                    suggestions.append(rule)
                    continue
                if tenant:
                    tenant_by_rule[len(rules)] = tenant
                rules.append(rule)
    return Normalizer(tuple(rules), tenant_by_rule), [] if tenant_columns else suggestions


def merge_normalizers(rewrites: Normalizer, unlabeled: Normalizer, rows: CorrectedRows) -> Normalizer:
    """Return the rules of `rewrites`, followed by those of `unlabeled` that `rows` do not contradict."""
    rules = list(rewrites.rules)
    tenant_by_rule = dict(rewrites.tenant_by_rule)
    for index, rule in enumerate(unlabeled.rules):
        tenant = unlabeled.tenant_by_rule.get(index)
        if tenant:
            tenant_by_rule[len(rules)] = tenant
        elif rule.column in rows.corrected and _is_contradicted(rule, rewrites, rows):
            continue
        rules.append(rule)
    return Normalizer(tuple(rules), tenant_by_rule)


def _is_contradicted(rule: NormalizationRule, rewrites: Normalizer, rows: CorrectedRows) -> bool:
    old_values = _get_values(rows.observed, rule.column)
    new_values = _get_values(rows.corrected, rule.column)
    is_rewritten = rewrite_cells(rule, new_values) != to_object_array(new_values)
    is_explained = (rewrite_cells(rule, old_values) != to_object_array(old_values)) & ~is_rewritten
    rewritten_cells = rewrites.normalize_cells(rule.column, old_values)
    is_example = (
        to_object_array(rewritten_cells.new_values)
        == to_object_array(new_values)[rewritten_cells.row_indices]
    )
    reverts_rewrite = is_rewritten[rewritten_cells.row_indices[is_example]].any()
    return bool(reverts_rewrite or is_rewritten.sum() >= max(MIN_CONTRADICTIONS, int(is_explained.sum()) + 1))


def _learn_column_rules(
    examples: ColumnExamples, is_string: bool, observed_rows: pd.DataFrame, sample: pd.DataFrame
) -> Iterator[NormalizationRule | RewriteRule]:
    """Select the format rules greedily, by the cells that they explain, and then aliases for the others."""
    candidates = list(list_format_candidates(examples)) if is_string and examples.changes else []
    while candidates:
        scores = [_count_explained_cells(candidate, examples) for candidate in candidates]
        if not any(scores):
            break
        rule = candidates[int(np.argmax(scores))].rule
        candidates = [
            candidate
            for candidate, score in zip(candidates, scores, strict=True)
            if score and candidate.rule is not rule
        ]
        yield _add_support(rule, examples)
        examples = replace(
            examples,
            old_values=to_string_array(rewrite_cells(rule, examples.old_values)),
            sampled_values=to_string_array(rewrite_cells(rule, examples.sampled_values)),
        )
    for alias in AliasSearch(examples, observed_rows, sample).find_aliases():
        yield alias if isinstance(alias, RewriteRule) else _add_support(alias, examples)


def _count_explained_cells(candidate: Candidate, examples: ColumnExamples) -> int:
    """Return the number of `examples` that `candidate` explains, or 0 if they do not justify it."""
    old_values = to_object_array(examples.old_values)
    new_values = to_object_array(examples.new_values)
    results = rewrite_cells(candidate.rule, examples.old_values)
    is_rewritten = results != old_values
    is_partial = np.array([value in candidate.partial_examples for value in old_values], bool)
    is_explained = is_rewritten & ((results == new_values) | is_partial)
    explained_count = int(is_explained.sum())
    # A cell can have a wrong value besides a wrong format, but most cannot.
    if (
        len(set(old_values[is_explained])) < candidate.min_example_count
        or 2 * explained_count <= is_rewritten.sum()
    ):
        return 0
    # This also rejects a rule that would rewrite its own results, such as an exchange of day and month.
    contradiction_count = (rewrite_cells(candidate.rule, examples.new_values) != new_values).sum()
    return (
        explained_count if explained_count >= MIN_AGREEMENT * (explained_count + contradiction_count) else 0
    )


def _add_support(rule: NormalizationRule, examples: ColumnExamples) -> NormalizationRule:
    """Return `rule` with the number of sampled cells that it rewrites. The sample may lack its `examples`."""
    is_rewritten = rewrite_cells(rule, examples.sampled_values) != to_object_array(examples.sampled_values)
    return cast(NormalizationRule, replace(cast(Any, rule), support=max(int(is_rewritten.sum()), 1)))


def _select_tenant(rows: pd.DataFrame, tenant_columns: Sequence[int], tenant: Tenant) -> pd.DataFrame:
    return rows[(rows[list(tenant_columns)].to_numpy(object) == np.array(tenant, object)).all(axis=1)]


def _get_values(rows: pd.DataFrame, column: int) -> pa.Array:
    return to_string_array(rows[column].to_numpy(object))
