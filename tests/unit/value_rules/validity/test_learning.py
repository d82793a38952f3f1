"""Invariants of all validity rules."""

import json
from dataclasses import replace

import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core.arrays import to_string_array
from garf_spark.model.lexicon_serialization import deserialize_lexicon, serialize_lexicon
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.validity.learning import learn_validity_rules
from tests.support.value_rules import TEXT_COLUMN
from tests.unit.value_rules.validity import test_codes, test_dates, test_hosts, test_spreadsheets

COLUMNS = [
    test_dates.generate_dates(count=60) * 2,
    test_codes.ARTICLES,
    [test_codes.generate_iban() for _ in range(20)] * 2,
    test_codes.CURRENCIES,
    test_hosts.ADDRESSES,
    [*test_spreadsheets.IDS, "1.5E+11"],
    [*test_spreadsheets.GENES, "1-Mar"],
]
EDITS = st.tuples(st.integers(0, 24), st.integers(0, 2), st.text("0Ol19aZ@.- \n\0é١名", max_size=2))


def learn_rules(column, values):
    profile = replace(TEXT_COLUMN, is_temporal=column == 0)
    return learn_validity_rules(column, profile, to_string_array(values), [], has_tenants=False)


@pytest.fixture(scope="module")
def rules():
    return [rule for column, values in enumerate(COLUMNS) for rule in learn_rules(column, values)]


def test_rules_are_stored_without_loss(rules):
    assert len({type(rule) for rule in rules}) == len(COLUMNS)
    stored = json.loads(json.dumps(serialize_lexicon(ValueRuleSet({}, rules), Normalizer(()))))
    assert deserialize_lexicon(stored).rules == rules


def test_rules_do_not_depend_on_the_row_order(rules):
    assert [
        rule for column, values in enumerate(COLUMNS) for rule in learn_rules(column, values[::-1])
    ] == rules


@settings(derandomize=True, deadline=None, database=None, max_examples=8)
@given(st.lists(EDITS, max_size=30))
def test_a_correction_is_no_violation(rules, edits):
    for rule in rules:
        value = COLUMNS[rule.column][0]
        values = to_string_array(
            [value[:start] + text + value[start + length :] for start, length, text in edits]
        )
        violations = pc.filter(values, rule.is_violated_by(values)).unique()
        if len(violations):
            assert not rule.is_violated_by(rule.correct_values(violations).new_values.drop_null()).any()
