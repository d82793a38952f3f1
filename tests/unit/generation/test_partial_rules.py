"""The searches for wrong sources and for columns that were added later."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from garf_spark.generation.condition_search import add_conditions, include_condition_columns
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rule_set import ValueRuleSet
from tests.support.tables.partial_rules import OLD_ROW_COUNT, REGIONS, create_purchases, format_day
from tests.support.value_rules import TEXT_COLUMN

NAMES = ["ticket", "supplier", "supplier_id", "region", "feed"]
SOURCE_TEXT = 'source in region: [supplier] -> region holds except where feed = "legacy"'


def find_rules(rows, **ticket_profile):
    """Return the rules that the search adds for the dependencies from `supplier`, and their plan."""
    sample = pd.DataFrame([[row[name] for name in NAMES] for row in rows], dtype=object)
    columns = [replace(TEXT_COLUMN, name=name, distinct_count=len(rows)) for name in NAMES]
    columns[0] = replace(columns[0], **ticket_profile)
    profile = TableProfile(len(sample), tuple(columns))
    plan = DependencyPlan.from_dependencies(
        profile.columns, [{1, 2, 3}], [Dependency((1,), 2), Dependency((1,), 3)]
    )
    plan = replace(plan, time_columns=(0,) if columns[0].is_temporal else ())
    vocabularies = ValueRuleSet.from_sample(profile, TableSample(sample, sample), []).vocabularies
    rule_set = add_conditions(ValueRuleSet(vocabularies, []), plan, sample)
    assert add_conditions(rule_set, plan, sample) == rule_set
    return rule_set.rules, include_condition_columns(plan, rule_set)


def describe_rules(rows, name, **ticket_profile):
    return [rule.describe_rule(NAMES) for rule in find_rules(rows, **ticket_profile)[0] if rule.name == name]


def change_legacy_rows(change_row):
    return [row | change_row(row) if row["feed"] == "legacy" else row for row in create_purchases()]


def clear_old_rows(rows, column="supplier_id"):
    return [row | {column: ""} for row in rows[:OLD_ROW_COUNT]] + rows[OLD_ROW_COUNT:]


def test_clean_table_has_no_rule():
    assert find_rules(create_purchases())[0] == []


def test_default_value_is_systematic_and_adds_source_column_to_group():
    rules, plan = find_rules(change_legacy_rows(lambda _: {"region": REGIONS[0]}))
    (rule,) = [rule for rule in rules if rule.name == "source"]
    assert (rule.describe_rule(NAMES), rule.is_systematic) == (SOURCE_TEXT, True)
    assert plan.column_groups == ((1, 2, 3, 4),)


def test_random_values_in_some_rows_of_source_are_irregular():
    rng = random.Random(1)
    rows = change_legacy_rows(lambda _: {"region": rng.choice(REGIONS)} if rng.random() < 0.45 else {})
    assert [rule.is_systematic for rule in find_rules(rows)[0] if rule.name == "source"] == [False]


@pytest.mark.parametrize(
    "change_row",
    [
        lambda row: {"supplier_id": f"-{row['supplier_id']}"},
        lambda row: {"supplier_id": "0"},
        lambda row: {"region": f"Depot {row['ticket']}"},
        lambda row: (
            {"region": f"Depot {row['ticket']}", "supplier_id": row["ticket"]} if "1" in row["ticket"] else {}
        ),
    ],
    ids=["refund", "zero", "not_applicable", "gift"],
)
def test_explained_exceptions_have_no_source_rule(change_row):
    assert describe_rules(change_legacy_rows(change_row), "source") == []


def test_violations_in_all_feeds_have_no_source_rule():
    rows = create_purchases()
    for row in rows[::12]:
        row["region"] = REGIONS[0]
    assert describe_rules(rows, "source") == []


def test_second_entity_in_one_group_has_no_source_rule():
    rows = create_purchases()
    other_region = next(region for region in REGIONS if region != rows[0]["region"])
    rows += [rows[0] | {"feed": "branch", "region": other_region}] * 6
    assert describe_rules(rows, "source") == []


@pytest.mark.parametrize("seed", range(2))
def test_added_id_is_found_in_any_row_order(seed):
    rows = clear_old_rows(create_purchases())
    random.Random(seed).shuffle(rows)
    assert describe_rules(rows, "added") == [
        'added in supplier_id: blank before ticket = "T-251", and filled by [supplier]'
    ]


@pytest.mark.parametrize(
    ("pattern", "date_formats"),
    [("%Y-%m-%d", ()), ("%d.%m.%Y", ("day first",)), ("%b %d, %y", ("month name, day",))],
)
def test_cutoff_within_one_day_is_found_in_each_date_format(pattern, date_formats):
    rows = [row | {"ticket": format_day(index, pattern)} for index, row in enumerate(create_purchases())]
    (text,) = describe_rules(clear_old_rows(rows), "added", is_temporal=True, date_formats=date_formats)
    assert text.endswith(f'"{format_day(OLD_ROW_COUNT, pattern)}", and filled by [supplier]')


def test_amount_is_no_sequence():
    rows = [row | {"ticket": str(37 * index + 5)} for index, row in enumerate(create_purchases())]
    assert describe_rules(clear_old_rows(rows), "added", is_numeric=True) == []


def test_blanks_that_continue_after_cutoff_have_no_rule():
    rows = clear_old_rows(create_purchases())
    for row in rows[::3]:
        row["supplier_id"] = ""
    assert describe_rules(rows, "added") == []


def test_condition_is_learned_from_newer_rows():
    rows = clear_old_rows(change_legacy_rows(lambda _: {"supplier_id": ""}))
    assert len(describe_rules(rows, "added")) == 1
    assert describe_rules(rows, "condition") == ['[feed = "legacy"] explains blanks in supplier_id']


def test_key_with_homonyms_does_not_fill():
    rows = create_purchases()
    names = sorted({row["supplier"] for row in rows})
    rows = [row | {"supplier": names[0]} if row["supplier"] == names[1] else row for row in rows]
    (text,) = describe_rules(clear_old_rows(rows), "added")
    assert text.endswith("not filled")


def test_added_attribute_has_rule_only_if_it_changes():
    rows = clear_old_rows(create_purchases(), "region")
    assert describe_rules(rows, "added") == []
    for row in rows[-100:]:
        row["region"] = REGIONS[0]
    (text,) = describe_rules(rows, "added")
    assert text.endswith("not filled")
