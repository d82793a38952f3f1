"""The column groups of row rules on a large table, and their stored form."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from garf_spark.generation.planning import plan_rules
from garf_spark.model.lexicon_serialization import deserialize_lexicon, serialize_lexicon
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.profiling.profiles import TableSample
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.dependency import Dependency
from tests.support.row_rules import build_order_lines, format_cents, profile_table
from tests.unit.row_rules.test_order import build_dates
from tests.unit.row_rules.test_parts import build_tickets


@pytest.fixture(scope="module")
def large_table_plan():
    columns = (
        build_order_lines(300)
        | build_dates()
        | {name: cells[:300] for name, cells in build_tickets().items()}
    )
    del columns["clerk"]
    columns["weight"] = format_cents(int(float(price) * 100) ** 2 % 997 + 100 for price in columns["price"])
    columns["end"][0] = "2030-01-01"
    columns["site"][0] = "Tromsø"
    rows = pd.DataFrame(dict(enumerate(columns.values())), dtype=object)
    profile = replace(profile_table(columns), row_count=1_000_000)
    return plan_rules(profile, TableSample(rows, rows), [Dependency((0,), 2), Dependency((0,), 8)])


def test_each_rule_has_one_owner_and_unrelated_rules_do_not_share_it(large_table_plan):
    plan, rule_set = large_table_plan
    owners = {}
    for rule in (rule for rule in rule_set.rules if isinstance(rule, RowRule)):
        (owners[rule.name],) = {plan.owner_group_by_column[column] for column in rule.target_columns}
        assert set(rule.columns) <= set(plan.column_groups[owners[rule.name]])
    assert owners.keys() == {"arithmetic", "scale", "order", "part"}
    assert len({owners["arithmetic"], owners["order"], owners["part"]}) == 3
    assert plan.group_by_dependency[plan.dependencies.index(Dependency((0,), 2))] == owners["arithmetic"]


def test_rules_round_trip_through_json(large_table_plan):
    rule_set = large_table_plan[1]
    loaded = deserialize_lexicon(
        json.loads(json.dumps(serialize_lexicon(rule_set, Normalizer()), allow_nan=False))
    )
    assert loaded.rules[-4:] == rule_set.rules[-4:]
