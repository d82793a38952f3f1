"""Learns the value rules of a few string columns, and returns the repairs that they propose."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from garf_spark.cocleaning.probability.selection import RepairCandidates, select_repairs
from garf_spark.cocleaning.probability.spelling import score_spelling_candidates
from garf_spark.core.arrays import concatenate_records, to_string_array
from garf_spark.core.settings import Settings
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.value_rules.protocol import TupleBatch
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.validity.learning import learn_validity_rules

TEXT_COLUMN = ColumnProfile(
    name="",
    data_type="string",
    role=ColumnRole.CATEGORY,
    is_repairable=True,
    distinct_count=0,
    is_numeric=False,
    is_temporal=False,
)


class Proposal(NamedTuple):
    old_value: str
    new_value: str | None
    probability: float


def learn_rule_set(*columns, tenant_columns=(), **profile_fields):
    """Learn the value rules of a table whose `columns` are lists of strings with `profile_fields`."""
    sample = pd.DataFrame(dict(enumerate(columns)), dtype=object)
    profiles = tuple(replace(TEXT_COLUMN, name=str(index), **profile_fields) for index in sample)
    table_sample = TableSample(sample, sample, tenant_columns)
    return ValueRuleSet.from_sample(TableProfile(len(sample), profiles), table_sample, [])


def propose_repairs(rule_set, *columns, typo_rate=0.01):
    """Return a Proposal for each cell of `columns` for which `rule_set` has a candidate."""
    values = {index: to_string_array(column) for index, column in enumerate(columns)}
    row_count = len(columns[0])
    batch = TupleBatch(values, {index: np.ones(row_count, bool) for index in values}, typo_rate)
    novelty = np.zeros(row_count)
    records = []
    for rule_index, rule in enumerate(rule_set.rules):
        for proposed in rule.propose_candidates(batch):
            if isinstance(rule, SpellingRule | VariantRule | WordSpellingRule):
                vocabulary = rule_set.vocabularies[proposed.column]
                record = score_spelling_candidates(
                    proposed, rule, rule_index, values[proposed.column], novelty, TEXT_COLUMN, vocabulary
                )
            else:
                record = RepairCandidates.from_value_rule(proposed, rule_index)
            records.append(record)
    if not records:
        return []
    candidates = concatenate_records(records)
    dependencies = [Dependency((index,), index) for index in values]
    selected = select_repairs(candidates, np.ones(len(candidates.tuple_index), bool), dependencies)
    cells = zip(selected.candidates.tuple_index, selected.candidates.column_index, strict=True)
    old_values = [columns[column_index][row_index] for row_index, column_index in cells]
    return list(map(Proposal, old_values, selected.new_value.to_pylist(), selected.probability))


def compute_repairs(*columns, is_numeric=False, typo_rate=0.01):
    """Return the changes to `columns`, old value to new, that the default `min_probability` applies."""
    rule_set = learn_rule_set(*columns, is_numeric=is_numeric)
    return {
        proposal.old_value: proposal.new_value
        for proposal in propose_repairs(rule_set, *columns, typo_rate=typo_rate)
        if proposal.new_value is not None and proposal.probability >= Settings().min_probability
    }


def find_invalid_values(values, batch=None, has_tenants=False, **profile_fields):
    """Learn only the validity rules of the column `values`, and apply them to `batch` or to that column.

    Returns:
        The new value of each listed value, or None if the default `min_probability` applies none.
    """
    profile = replace(TEXT_COLUMN, **profile_fields)
    rules = learn_validity_rules(0, profile, to_string_array(values), [], has_tenants)
    return {
        proposal.old_value: proposal.new_value if proposal.probability >= Settings().min_probability else None
        for proposal in propose_repairs(ValueRuleSet({}, rules), values if batch is None else batch)
    }


def select_applied(new_value_by_value):
    """Return the entries of a result of `find_invalid_values` that are applied."""
    return {old: new for old, new in new_value_by_value.items() if new is not None}
