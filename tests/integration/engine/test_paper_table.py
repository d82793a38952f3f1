"""An enlarged Table 1 of the paper."""

import pytest

from tests.support.cleaning_runs import CollectedRun, clean_without_training
from tests.support.tables.providers import LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo


@pytest.fixture(scope="module")
def run(spark):
    table = LabelledTable(build_provider_rows(90, 10))
    rows = table.rows
    # Three providers in Monticello, Georgia, and one in Monticello, Arkansas.
    for row in rows[60:90]:
        row.update(city="Monticello", state="GA")
    for row in rows[30:40]:
        row.update(city="Monticello", state="AR")
    table.inject_error("typo on the right", 61, state="GAA")
    for row_id in (105, 215, 325):
        table.inject_error("typo on the right", row_id, city=add_typo(rows[row_id]["city"]))
        table.inject_error("another state", row_id + 20, state=rows[row_id + 80]["state"])
        table.inject_error("another city", row_id + 40, city=rows[row_id + 200]["city"])
        table.inject_error("typo on the left", row_id + 60, provider=add_typo(rows[row_id + 60]["provider"]))
        table.inject_error("another provider", row_id + 400, provider=rows[row_id - 100]["provider"])
        table.inject_error(
            "several in a row", row_id + 420, hospital=add_typo(rows[row_id + 420]["hospital"]), state=""
        )
    for row_id, placeholder in zip(range(803, 900, 20), (None, "", "N/A", "?", "-"), strict=True):
        table.inject_error("placeholder", row_id, city=placeholder)
    return CollectedRun.from_clean(spark, table)


@pytest.mark.parametrize(
    "error_type",
    [
        "typo on the right",
        "another state",
        "another city",
        "typo on the left",
        "another provider",
        "several in a row",
        "placeholder",
    ],
)
def test_error_type_is_repaired(run, error_type):
    assert run.find_missed_errors(error_type) == {}


def test_city_in_two_states_and_other_correct_cells_are_unchanged(run):
    states = [row["state"] for row in run.cleaned if row["city"] == "Monticello"]
    assert (states.count("GA"), states.count("AR")) == (30, 10)
    assert run.find_wrong_changes() == {}


def test_rule_for_city_in_two_states_is_refined(run):
    rules = run.result.model.rules.where(
        "rhs = 'state' AND array_contains(lhs_values, 'Monticello')"
    ).collect()
    assert [rule.status for rule in rules if rule.lhs == ["city"]] == ["refined"]
    refinements = [rule for rule in rules if rule.kind == "refinement"]
    assert {(rule.rhs_value, rule.status) for rule in refinements} == {("GA", "trusted"), ("AR", "trusted")}


def test_audit_restores_input(run):
    run.assert_audit_is_complete()


def test_audit_row_names_its_rule(run):
    (repair,) = run.find_audit_rows(61, "state")
    assert repair.rule.endswith('-> [state = "GA"]')
    assert repair.support >= 9
    assert 0.9 <= repair.probability < 1


def test_clean_is_idempotent(run):
    assert clean_without_training(run.result.cleaned, key="id").summary["cells_changed"] == 0
