"""Correct values that resemble errors, in tables that also have injected errors."""

import random
from datetime import date, timedelta

import pytest

from tests.support.cleaning_runs import CollectedRun
from tests.support.tables.providers import STATES, LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo, generate_names

AIRLINES = ["AMERICAN AIRLINES", "DELTA AIRLINES", "UNITED AIRLINES"]


@pytest.fixture(scope="module")
def lookalike_run(spark):
    rng = random.Random(3)
    shops = generate_names(rng, 61)
    owners = generate_names(rng, 61)
    counties = generate_names(rng, 30)
    finishes = generate_names(rng, 6)
    licences = rng.sample(range(100000, 999999), 61)
    rows = build_provider_rows(120, 10)
    for row in rows:
        item = rng.randrange(40)
        site = rng.randrange(60)
        street = rng.randrange(30)
        row.update(
            region=rng.choice(STATES),
            airline=rng.choice(AIRLINES),
            item=f"item-{item}",
            cost="0" if rng.random() < 0.9 else str(rng.randint(100, 90000)),
            quantity="3" if rng.random() < 0.85 else str(rng.randint(1, 9)),
            finish=finishes[item % 6] if rng.random() < 0.15 else None,
            street=f"street-{street}",
            county=counties[street] if rng.random() < 0.65 else rng.choice(counties),
            site=f"site-{site}",
            shop=shops[site],
            owner=owners[site],
            licence=str(licences[site]),
            country=rng.choice(["NA", "ZA", "BW", "DE"]),
        )
    rows[7].update(region="RI", site="site-0", shop=shops[60], owner=owners[60], licence=str(licences[60]))
    for row in rows[100:500:100]:
        row["airline"] = "ALASKA AIRLINES"
    table = LabelledTable(rows)
    for row_id in range(15, 1200, 60):
        table.inject_error("typo", row_id, city=add_typo(rows[row_id]["city"], row_id % 7))
    return CollectedRun.from_clean(spark, table)


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param(["region", "airline"], id="rare value similar to a frequent one"),
        pytest.param(["cost", "quantity", "item"], id="dominant value without a dependency"),
        pytest.param(["site", "shop", "owner", "licence"], id="second entity with the same key"),
        pytest.param(["finish"], id="sparse column"),
        pytest.param(["street", "county"], id="weak dependency"),
        pytest.param(["country"], id="NA as a country code"),
    ],
)
def test_correct_values_are_unchanged(lookalike_run, columns):
    assert lookalike_run.find_wrong_changes(*columns) == {}


def test_injected_errors_are_repaired(lookalike_run):
    assert lookalike_run.find_missed_errors("typo") == {}
    assert lookalike_run.find_wrong_changes("provider", "hospital", "zip", "city", "state") == {}


@pytest.fixture(scope="module")
def history_run(spark):
    rng = random.Random(4)
    streets = generate_names(rng, 62)
    people = generate_names(rng, 60)
    conditions = generate_names(rng, 8)
    rows = [
        {
            "customer": f"K{customer:03}",
            "person": people[customer],
            "address": f"{customer + 10} {streets[customer]} Road",
            "day": str(date(2020, 1, 1) + timedelta(30 * visit + rng.randrange(25))),
            "measure": f"M-{measure}",
            "condition": conditions[measure // 3],
        }
        for customer in range(60)
        for visit in range(12)
        for measure in [rng.randrange(24)]
    ]
    for row in rows[8:12]:
        row["address"] = f"5 {streets[60]} Road"
    rows[23]["address"] = f"7 {streets[61]} Road"
    rows[35]["address"] = rows[35]["address"].replace("12 ", "14 ")
    table = LabelledTable(rows)
    for row_id in range(65, 700, 72):
        table.inject_error("typo", row_id, address=add_typo(rows[row_id]["address"], 6))
    table.inject_error("ambiguous side", 400, measure=f"M-{(int(rows[400]['measure'][2:]) + 9) % 24}")
    return CollectedRun.from_clean(spark, table)


@pytest.mark.parametrize(
    "row_ids",
    [
        pytest.param(range(12), id="four last rows"),
        pytest.param(range(12, 24), id="a single last row"),
        pytest.param(range(24, 36), id="nearby house number"),
    ],
)
def test_value_that_changed_over_time_is_unchanged(history_run, row_ids):
    assert [cell for cell in history_run.changes if cell[0] in row_ids] == []


def test_typos_in_time_series_are_repaired(history_run):
    assert history_run.find_missed_errors("typo") == {}


def test_change_without_confirming_rule_is_only_suggested(history_run):
    assert history_run.find_wrong_changes("condition", "measure") == {}
    (suggestion,) = [
        *history_run.find_audit_rows(400, "condition"),
        *history_run.find_audit_rows(400, "measure"),
    ]
    assert suggestion.probability < 0.9 and not suggestion.applied
    history_run.assert_audit_is_complete()


def test_lower_min_probability_applies_suggestions(spark, history_run):
    model = history_run.result.model
    low_threshold_run = CollectedRun.from_apply(spark, history_run.table, model, min_probability=0.2)
    assert low_threshold_run.changes.keys() > history_run.changes.keys()
    assert all(
        repair.applied == (repair.new_value is not None and repair.probability >= 0.2)
        for repair in low_threshold_run.repairs
    )
