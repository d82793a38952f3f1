"""The entries of a rules file select the repairs that they name, and leave the others intact."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from garf_spark.cocleaning.evidence import Evidence, StatisticsLookup
from garf_spark.cocleaning.probability.selection import RepairCandidates, select_repairs
from garf_spark.cocleaning.proposals import create_proposals
from garf_spark.cocleaning.user_rules.overriding import apply_user_rules
from garf_spark.cocleaning.user_rules.repair_filter import RepairFilter
from garf_spark.core.arrays import to_string_array
from garf_spark.execution.block_types import APPLIED_CHANGE
from garf_spark.row_rules.order import OrderedColumn, OrderRule
from garf_spark.rules.user_rules import ProtectedValue, UserRules, ValueRuleSelector
from garf_spark.user_rules.parsing import parse_rules_file
from garf_spark.user_rules.snippets import format_reject_entry, format_trust_entry
from tests.support.findings import COLUMN_NAMES, SOURCE, STREET, THRESHOLD, TOWN, create_parameters
from tests.support.user_rules import write_rules_file
from tests.support.value_rules import learn_rule_set

ROW = ("web", "Elm", "Kiel", "1")
PLAN = create_parameters().plan


def create_filter(user_rules, rules=()):
    """Return the filter of `user_rules` for a batch with the single tuple ROW, and the value `rules`."""
    value_rules = replace(learn_rule_set(*([value] for value in ROW)), rules=rules)
    tuples = {str(column): to_string_array([value]) for column, value in enumerate(ROW)}
    statistics = [StatisticsLookup([]).take_rows(np.array([-1]))] * len(PLAN.get_dependency_indices(0))
    evidence = Evidence.from_statistics(0, tuples | {"n": pa.array([1])}, statistics, PLAN, value_rules)
    no_changes = pa.array([[]], pa.list_(APPLIED_CHANGE))
    return RepairFilter(user_rules, value_rules, evidence, no_changes, COLUMN_NAMES)


def create_candidates(columns, kind, local_dependency_index):
    """Return a candidate of source 0 for each of `columns`. Its cell is wrong, and its value improbable."""
    count = len(columns)
    zeros = np.zeros(count, int)
    return RepairCandidates(
        tuple_index=zeros,
        column_index=np.array(columns),
        new_value=pa.repeat("Ulm", count),
        correct_odds=np.full(count, 0.01),
        wrong_replacement_odds=np.full(count, 100.0),
        support=zeros,
        kind=pa.repeat(kind, count),
        is_plausible=zeros > 0,
        local_dependency_index=np.full(count, local_dependency_index),
        source_index=zeros,
    )


def test_flagged_cell_keeps_its_rule_text():
    repair_filter = create_filter(UserRules(protected_values=(ProtectedValue(SOURCE),)))
    evidence = repair_filter.evidence
    local_index = next(index for index, dependency in enumerate(evidence.dependencies) if dependency.lhs)
    candidates = create_candidates([TOWN], "swap", local_index)
    repairs = select_repairs(candidates, np.ones(1, bool), evidence.dependencies)
    no_candidates = candidates.take_rows(np.zeros(0, int))
    is_repairable = np.ones((1, len(ROW)), bool)

    overridden = apply_user_rules(repairs, repair_filter, candidates, no_candidates, is_repairable, THRESHOLD)

    proposals = create_proposals(overridden.repairs, evidence, PLAN, repair_filter.value_rules)
    assert proposals["new"].to_pylist() == [None]
    assert proposals["rule"][0].as_py().endswith('-> [town = "Ulm"]')


@pytest.mark.parametrize("values", [(), ("Kiel", "Ulm")])
def test_entry_for_one_cell_of_a_row_rule_selects_no_other_cell(values):
    rule = OrderRule(lower=OrderedColumn(STREET), upper=OrderedColumn(TOWN), support=20)
    repair_filter = create_filter(UserRules(), [rule])
    candidates = create_candidates([STREET, TOWN], "order", -1)
    is_selected = repair_filter.is_proposed_by([ValueRuleSelector("order", TOWN, *values)], candidates)
    assert is_selected.tolist() == [False, True]


def test_entries_for_a_misspelled_word_are_valid(tmp_path):
    audit_row = {"column": "town", "old_value": "Bad Hombrug", "new_value": "Bad Homburg", "kind": "word"}
    audit_row["rule"] = "[town holds a rare word that is a typo away from a common one] -> that word"
    text = format_trust_entry(audit_row) + format_reject_entry(audit_row)
    trusted, rejected = parse_rules_file(write_rules_file(tmp_path, text), COLUMN_NAMES)
    assert trusted.entry == ValueRuleSelector("words", TOWN, "Bad Hombrug", "Bad Homburg")
    assert (rejected.entry.lhs_values, rejected.entry.rhs_value) == (("Bad Hombrug",), "Bad Homburg")
