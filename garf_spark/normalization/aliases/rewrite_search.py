"""Finds the pairs of values that repeatedly stand in for each other, whether or not their texts are related.

Counts do not prove that two values are equivalent, so these pairs are listed and never applied.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_string_array
from garf_spark.execution.columnar import combine_codes
from garf_spark.normalization.aliases.category_aliases import MAX_CATEGORY_SIZE
from garf_spark.normalization.aliases.category_comparison import (
    BIN_COUNT,
    MAX_PAIR_FRACTION,
    MAX_RATE_RATIO,
    are_rows_distinct,
    compare_forms,
    encode_other_columns,
)
from garf_spark.normalization.aliases.determinants import GroupCounts, count_groups, encode_grouped_cells
from garf_spark.normalization.aliases.pooled_aliases import MAX_LOG_CHANCE
from garf_spark.normalization.aliases.pooled_evidence import encode_conflicts, pool_evidence
from garf_spark.normalization.aliases.rules import AliasRule
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rewrites import RewriteRule
from garf_spark.value_rules.text import is_placeholder

# A rarer pair is not worth a decision of its own.
MIN_REWRITE_CELLS = 10
MIN_REWRITE_GROUPS = 5
# In fewer groups, two real values such as `refused` and `withdrawn` look interchangeable by chance.
MIN_ALIAS_GROUPS = 15
# Without groups, the evidence is a ratio of counts, which needs more cells.
MIN_LABEL_CELLS = 30
# The minimum fraction of a dependency's conflicts that an alias has, which bounds the number of rules.
MIN_ALIAS_CONFLICT_FRACTION = 0.02
# The same for any other pair. Scattered errors among a few values repeat each pair less often.
MIN_PAIR_CONFLICT_FRACTION = 0.25
# Once its aliases are applied, at most this fraction of a dependency's rows may violate it. In a weaker one,
# the values that alternate within groups are real.
MAX_RESIDUAL_FRACTION = 0.04
# A value is absent from a part of the table if it has at most this fraction of its rate in the other part.
MAX_ABSENT_RATE_RATIO = 0.05
# A count matches a rate within this many standard deviations.
MAX_RATE_DEVIATIONS = 3


def learn_rewrite_rules(
    profile: TableProfile, table_sample: TableSample, plan: DependencyPlan, normalizer: Normalizer
) -> list[RewriteRule]:
    """Return the repeated rewrites of the text columns.

    Args:
        profile: The profile of the table.
        table_sample: Its normalized samples. With tenants there are no rules, since each has its own values.
        plan: The dependencies, and the columns that may change.
        normalizer: The rules that have normalized the samples.
    """
    if table_sample.tenant_columns:
        return []
    sample = NormalizationSample.from_table_sample(profile, table_sample)
    dependencies = [plan.dependencies[index] for index in plan.get_active_dependency_indices()]
    rule_by_pair: dict[tuple[int, frozenset[str]], RewriteRule] = {}
    for column in plan.get_used_columns():
        if not _has_labels(profile.columns[column]):
            continue
        rules = [*_find_source_rewrites(sample, column), *_find_notation_rewrites(sample, column, normalizer)]
        for dependency in dependencies:
            if dependency.rhs == column and dependency.lhs:
                rules += _find_group_rewrites(sample, dependency)
        for rule in sorted(rules, key=lambda rule: not rule.is_alias):
            values = (rule.old_value, rule.new_value)
            if not is_placeholder(to_string_array(values)).any():
                rule_by_pair.setdefault((column, frozenset(values)), rule)
    return list(rule_by_pair.values())


def _has_labels(profile: ColumnProfile) -> bool:
    """One number or date is not another name for another."""
    is_text = profile.data_type == "string" and not (profile.is_numeric or profile.is_temporal)
    return is_text and profile.role is ColumnRole.CATEGORY and profile.is_repairable


def _find_group_rewrites(sample: NormalizationSample, dependency: Dependency) -> list[RewriteRule]:
    """Return the pairs of values that conflict in many groups of `dependency`, if it is otherwise exact."""
    values, codes = sample.compute_once(encode_grouped_cells, dependency.rhs)
    lhs_codes = np.array([sample.compute_once(encode_grouped_cells, column)[1] for column in dependency.lhs])
    group_codes = np.where((lhs_codes >= 0).all(axis=0), reduce(combine_codes, lhs_codes + 1), -1)
    groups = count_groups(group_codes, codes)
    conflicts, conflict_keys = encode_conflicts(groups, len(values))
    keys, key_indices, group_counts = np.unique(conflict_keys, return_inverse=True, return_counts=True)
    minority_counts = np.bincount(key_indices, groups.counts[conflicts], len(keys))
    min_group_count = max(MIN_REWRITE_GROUPS, MIN_ALIAS_CONFLICT_FRACTION * len(conflicts))
    cell_counts = np.bincount(codes[codes >= 0], minlength=len(values))
    row_count = groups.counts.sum()
    residual_count = row_count - groups.counts[np.unique(groups.top_indices)].sum()
    rules = []
    for index in np.flatnonzero((group_counts >= min_group_count) & (minority_counts >= MIN_REWRITE_CELLS)):
        # The rarer value has the higher code.
        new_code, old_code = divmod(int(keys[index]), len(values))
        is_alias = bool(group_counts[index] >= MIN_ALIAS_GROUPS) and _are_interchangeable(
            groups, old_code, new_code, cell_counts
        )
        if is_alias or group_counts[index] >= MIN_PAIR_CONFLICT_FRACTION * len(conflicts):
            old_value, new_value = values.take([old_code, new_code]).to_pylist()
            rules.append(
                RewriteRule(dependency.rhs, old_value, new_value, is_alias, int(group_counts[index]))
            )
        residual_count -= minority_counts[index] * is_alias
    return rules if residual_count <= MAX_RESIDUAL_FRACTION * row_count else []


def _are_interchangeable(groups: GroupCounts, old_code: int, new_code: int, cell_counts: Array) -> bool:
    """Whether the two values share their `groups` as if each row chose one of them at random.

    If either has groups of its own, it is the correct value of some entities.
    """
    old_evidence, new_evidence = (
        pool_evidence(
            groups,
            [(old_code, new_code)],
            np.arange(len(cell_counts)) == code,
            cell_counts[code] / (cell_counts[old_code] + cell_counts[new_code]),
            cell_counts,
        )
        for code in (old_code, new_code)
    )
    is_confirmed = old_evidence.is_confirmed and old_evidence.log_chance <= MAX_LOG_CHANCE
    return bool(is_confirmed and not (old_evidence.has_excess_unanimity or new_evidence.has_excess_unanimity))


def _find_notation_rewrites(
    sample: NormalizationSample, column: int, normalizer: Normalizer
) -> Iterator[RewriteRule]:
    """Yield the remaining labels of a second notation, of which `normalizer` has the related ones.

    If some labels have an alias in the same fraction of their rows, another label probably has one too.
    """
    support_by_target: Counter[str] = Counter()
    for rule in normalizer.rules:
        if isinstance(rule, AliasRule) and rule.column == column and rule.support >= MIN_REWRITE_CELLS:
            support_by_target[rule.new_value] += rule.support
    labels, counts, codes = _encode_labels(sample, column)
    target_codes = find_indices(to_string_array(list(support_by_target)), labels)
    if len(target_codes) < 2 or (target_codes < 0).any():
        return
    alias_counts = np.array(list(support_by_target.values()))
    rate = alias_counts.sum() / counts[target_codes].sum()
    if not _matches_rate(alias_counts, counts[target_codes], rate).all():
        return
    other_codes = np.setdiff1d(np.arange(len(labels)), target_codes)
    features = encode_other_columns(sample, column)
    for old_code in other_codes:
        is_match = _matches_rate(counts[old_code], counts[old_code] + counts[other_codes], rate)
        new_codes = [
            code
            for code in other_codes[is_match & (other_codes < old_code)]
            if not are_rows_distinct(features, codes == old_code, codes == code)
        ]
        if len(new_codes) == 1:
            old_value, new_value = labels.take([old_code, new_codes[0]]).to_pylist()
            yield RewriteRule(column, old_value, new_value, True, int(counts[old_code]))


def _matches_rate(counts: Array, totals: Array, rate: float) -> Array:
    result: Array = np.abs(counts - rate * totals) <= MAX_RATE_DEVIATIONS * np.sqrt(rate * totals)
    return result


def _encode_labels(sample: NormalizationSample, column: int) -> tuple[pa.Array, Array, Array]:
    """Return the frequent values of a small category, their counts, and each row's index among them.

    Any other cell has the index `len(labels)`. A column with too many values has no labels.
    """
    values, counts = sample.count_values(column)
    label_count = np.count_nonzero(counts >= MIN_LABEL_CELLS)
    labels = values[: label_count if label_count <= MAX_CATEGORY_SIZE else 0]
    return labels, counts[: len(labels)], find_indices(sample.uniform[column], labels) % (len(labels) + 1)


def _find_source_rewrites(sample: NormalizationSample, column: int) -> Iterator[RewriteRule]:
    """Yield the labels that some sources write instead of another, in otherwise similar rows."""
    labels, counts, codes = _encode_labels(sample, column)
    for source_column in sorted(sample.uniform.keys() - {column}) if len(labels) > 1 else ():
        source_profile = sample.columns[source_column]
        # A label that changes over time was renamed, and the rarer one may be current.
        if source_profile.distinct_count > BIN_COUNT or source_profile.is_temporal:
            continue
        source_codes = sample.compute_once(_encode_cells, source_column)
        new_by_old = _match_exclusive_labels(codes, source_codes, len(labels))
        merged_codes = np.array([new_by_old.get(code, code) for code in range(len(labels) + 1)])
        for old_code, new_code in new_by_old.items():
            features = encode_other_columns(sample, column)
            comparison = compare_forms(features, codes == old_code, codes == new_code, merged_codes[codes])
            if comparison.is_complementary and not comparison.has_attribute_difference:
                old_value, new_value = labels.take([old_code, new_code]).to_pylist()
                yield RewriteRule(column, old_value, new_value, True, int(counts[old_code]))


def _encode_cells(sample: NormalizationSample, column: int) -> Array:
    return factorize_values(sample.uniform[column])[1]


def _match_exclusive_labels(codes: Array, source_codes: Array, label_count: int) -> dict[int, int]:
    """Map each label that only some sources have to the one commoner label that they lack at a similar rate.

    Args:
        codes: Each row's label, by descending frequency, or `label_count` for any other value.
        source_codes: Each row's source.
        label_count: The number of labels.
    """
    source_count = source_codes.max(initial=0) + 1
    flat_counts = np.bincount(codes * source_count + source_codes, minlength=(label_count + 1) * source_count)
    # [label, source]
    counts: Array = flat_counts.reshape(-1, source_count)
    totals = counts.sum(axis=1)
    new_by_old = {}
    for old_code in range(1, label_count):
        is_inside = counts[old_code] * len(codes) > totals[old_code] * counts.sum(axis=0)
        inside_counts = counts[:, is_inside].sum(axis=1)
        inside_rates = inside_counts / max(inside_counts.sum(), 1)
        outside_rates = (totals - inside_counts) / (len(codes) - inside_counts.sum())
        old_rate = inside_rates[old_code]
        is_match = (
            (inside_rates <= MAX_ABSENT_RATE_RATIO * outside_rates)
            & (outside_rates <= MAX_RATE_RATIO * old_rate)
            & (old_rate <= MAX_RATE_RATIO * outside_rates)
        )
        matches = np.flatnonzero(is_match[:label_count])
        is_exclusive = outside_rates[old_code] <= MAX_ABSENT_RATE_RATIO * old_rate
        # A source that has only one label says nothing about what the label means.
        if is_exclusive and old_rate <= MAX_PAIR_FRACTION and len(matches) == 1 and matches[0] < old_code:
            new_by_old[old_code] = int(matches[0])
    return new_by_old
