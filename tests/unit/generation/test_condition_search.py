import random
from dataclasses import replace

import pandas as pd
import pytest

from garf_spark.generation.condition_search import add_conditions, include_condition_columns
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rule_set import ValueRuleSet
from tests.support.value_rules import TEXT_COLUMN

COLUMN_NAMES = ["entity", "value", "kind"]


def find_conditions(rows):
    """Return the descriptions of the conditions for `[entity] -> value`, and the resulting column groups."""
    sample = pd.DataFrame(rows, dtype=object)
    profile = TableProfile(len(sample), tuple(replace(TEXT_COLUMN, name=name) for name in COLUMN_NAMES))
    plan = DependencyPlan.from_dependencies(profile.columns, [{0, 1}], [Dependency((0,), 1)])
    rule_set = add_conditions(
        ValueRuleSet.from_sample(profile, TableSample(sample, sample), []), plan, sample
    )
    assert add_conditions(rule_set, plan, sample) == rule_set
    descriptions = [rule.describe_rule(COLUMN_NAMES) for rule in rule_set.condition_rules]
    return descriptions, include_condition_columns(plan, rule_set).column_groups


def create_rows(kind_count=4, entity_count=50):
    return [
        [f"E{entity}", f"{entity + 10}:30", f"kind {kind}"]
        for entity in range(entity_count)
        for kind in range(kind_count)
    ]


@pytest.mark.parametrize(("value", "effect"), [("", "blanks"), ("99:45", "exceptions")])
def test_two_rows_suffice_for_a_condition(value, effect):
    rows = [*create_rows(), ["E1", value, "void"], ["E2", value, "void"]]
    assert find_conditions(rows) == ([f'[kind = "void"] explains {effect} in value'], ((0, 1, 2),))


def test_condition_can_have_several_frequent_values():
    rows = [[entity, value if kind > "kind 1" else "", kind] for entity, value, kind in create_rows(5)]
    assert find_conditions(rows)[0] == ['[kind = "kind 0" or "kind 1"] explains blanks in value']


@pytest.mark.parametrize("seed", range(5))
def test_random_blanks_have_no_condition(seed):
    rng = random.Random(seed)
    rows = [[entity, value if rng.random() > 0.05 else "", kind] for entity, value, kind in create_rows(8)]
    assert find_conditions(rows) == ([], ((0, 1),))


def test_sources_with_malformed_values_explain_errors_instead_of_blanks():
    rows = create_rows(24)
    for index, row in enumerate(rows):
        if row[2] in ("kind 0", "kind 1", "kind 2"):
            row[1] = f"{row[1]} (late)" if index // 24 % 3 == 0 else ""
    assert find_conditions(rows)[0] == ['[kind = "kind 0" or "kind 1" or "kind 2"] explains errors in value']
