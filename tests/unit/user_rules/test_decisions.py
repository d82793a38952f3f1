"""The entries that decide a finding, and their effect on the final proposals."""

import json
import random

import numpy as np
import pyarrow as pa
import pytest

from garf_spark import GarfError
from garf_spark.cocleaning.user_rules.decision_totals import (
    describe_ineffective_decisions,
    list_decision_totals,
)
from garf_spark.cocleaning.user_rules.decisions import apply_decisions
from garf_spark.model.user_rule_serialization import deserialize_user_rules, serialize_user_rules
from garf_spark.rules.decisions import Decision
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.user_rules import UserRules
from garf_spark.user_rules.parsing import parse_rules_file
from tests.support.user_rules import write_rules_file

FIRST_ID = "f00000000001"
SECOND_ID = "f00000000002"
THRESHOLD = 0.9


def parse_user_rules(directory, text):
    statements = parse_rules_file(write_rules_file(directory, text), ["city", "zip"])
    return UserRules.from_entries((statement.action, statement.entry) for statement in statements)


def create_proposal(row, old, new, probability=0.5, finding_id=FIRST_ID, column_index=0, kind="swap"):
    return {
        "row": row,
        "old": old,
        "new": new,
        "probability": probability,
        "finding_id": finding_id,
        "column_index": column_index,
        "kind": kind,
        "rule": "rule",
        "support": 3,
        "change_type": "correct",
    }


def decide_proposals(proposals, *decisions):
    """Return the remaining `proposals` as dictionaries, and the summary's totals of `decisions`."""
    table = {name: pa.array([proposal[name] for proposal in proposals]) for name in proposals[0]}
    table["new"] = table["new"].cast(pa.string())
    remaining, totals = apply_decisions(table, np.array(table["row"]), decisions, THRESHOLD)
    return pa.table(remaining).to_pylist(), list_decision_totals(decisions, [totals])


def list_outcomes(proposals, *decisions):
    remaining, _ = decide_proposals(proposals, *decisions)
    return [(proposal["old"], proposal["new"], proposal["probability"]) for proposal in remaining]


def test_last_decision_on_a_finding_is_stored_with_literal_values(tmp_path):
    text = f"""
- accept: {FIRST_ID}
- reject: {FIRST_ID}
- accept: {FIRST_ID}
- {{accept: {SECOND_ID}, note: any, column: zip, new: {{501: 00501}}, except: ["", NO], old: 501}}
"""
    user_rules = parse_user_rules(tmp_path, text)

    assert user_rules.decisions == (
        Decision(FIRST_ID, True),
        Decision(SECOND_ID, True, 1, None, (("501", "00501"),), ("501",), ("", "NO")),
    )
    assert not user_rules
    assert deserialize_user_rules(json.loads(json.dumps(serialize_user_rules(user_rules)))) == user_rules
    merged = user_rules | parse_user_rules(tmp_path, f"- reject: {FIRST_ID}")
    assert [decision.action for decision in merged.decisions] == ["reject", "accept"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("accept: '[zip] -> city'", "is not a finding id"),
        ("reject: f0001", "or finding id"),
        (f"{{accept: {FIRST_ID}, reject: {FIRST_ID}}}", "cannot be combined"),
        (f"{{reject: {FIRST_ID}, column: city, new: a}}", "cannot be combined"),
        (f"{{accept: {FIRST_ID}, new: a}}", "new needs a column"),
        (f"{{accept: {FIRST_ID}, column: city, new: {{a: }}}}", "new value is missing"),
        (f"{{accept: {FIRST_ID}, column: citty}}", "Did you mean 'city'"),
        (f"{{accept: {FIRST_ID}, excep: a}}", "Did you mean 'except'"),
        (f"{{reject: {FIRST_ID}, old: []}}", "old is empty"),
    ],
)
def test_invalid_decision_raises_with_its_line(tmp_path, entry, message):
    with pytest.raises(GarfError, match=f"line 2: .*{message}"):
        parse_user_rules(tmp_path, f"- keep: zip\n- {entry}\n")


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (Decision(FIRST_ID, True), [("a", "b", 1), ("b", "a", 1), ("c", None, 0.5)]),
        (Decision(FIRST_ID, False), []),
        (Decision(FIRST_ID, True, 0, ""), [("a", "", 1), ("b", "", 1), ("c", "", 1)]),
        (Decision(FIRST_ID, True, 0, "b"), [("a", "b", 1), ("c", "b", 1)]),
        (
            Decision(FIRST_ID, True, 0, new_by_old=(("a", "x"), ("c", "y"))),
            [("a", "x", 1), ("b", "a", 1), ("c", "y", 1)],
        ),
        (Decision(FIRST_ID, True, excluded_values=("b", "c")), [("a", "b", 1)]),
        (Decision(FIRST_ID, False, excluded_values=("a",)), [("a", "b", 0.5)]),
        (Decision(FIRST_ID, False, old_values=("b",)), [("a", "b", 0.5), ("c", None, 0.5)]),
        (Decision(FIRST_ID, True, old_values=("a",)), [("a", "b", 1), ("b", "a", 0.95), ("c", None, 0.5)]),
    ],
)
def test_decision_selects_and_rewrites_proposals(decision, expected):
    proposals = [
        create_proposal(0, "a", "b"),
        create_proposal(1, "b", "a", 0.95),
        create_proposal(2, "c", None),
    ]
    assert list_outcomes(proposals, decision) == expected


def test_only_an_edited_value_is_attributed_to_the_decision():
    proposals = [create_proposal(0, "a", "b"), create_proposal(1, "", None)]
    remaining, _ = decide_proposals(proposals, Decision(FIRST_ID, True, 0, "b"))
    assert [(proposal["kind"], proposal["rule"], proposal["change_type"]) for proposal in remaining] == [
        ("swap", "rule", "correct"),
        ("given", f"edit of finding {FIRST_ID}", "fill"),
    ]


def test_excluded_value_stops_both_cells_of_a_move():
    proposals = [
        create_proposal(row, old, new, column_index=column_index, kind="misplaced")
        for row, text in enumerate(["Ely NV", "Bend OR"])
        for column_index, old, new in ((0, text, text[:-3]), (1, "", text[-2:]))
    ]
    outcomes = list_outcomes(proposals, Decision(FIRST_ID, True, excluded_values=("Ely NV",)))
    assert outcomes == [("Bend OR", "Bend", 1), ("", "OR", 1)]


def test_accepted_suggestion_supersedes_the_normalization_of_its_cell():
    proposals = [
        create_proposal(0, " a", "a", 0.99, SECOND_ID, kind="padding"),
        create_proposal(0, " a", "b"),
    ]
    acceptances = [Decision(FIRST_ID, True), Decision(SECOND_ID, True)]
    assert list_outcomes(proposals, *acceptances) == [(" a", "b", 1)]
    assert list_outcomes(proposals, Decision(FIRST_ID, False)) == [(" a", "a", 0.99)]
    assert list_outcomes(proposals, Decision(SECOND_ID, False)) == [(" a", "b", 0.5)]


def test_notes_name_unmatched_decisions_and_missing_values():
    decisions = [Decision(FIRST_ID, True), Decision(SECOND_ID, False)]
    _, totals = decide_proposals([create_proposal(0, "a", None) | {"copies": 4}], *decisions)
    assert totals[0] == {"finding_id": FIRST_ID, "action": "accept", "cells": 4, "valueless_cells": 4}
    unmatched_note, valueless_note = describe_ineffective_decisions(totals)
    assert f"matches the decision on finding {SECOND_ID}." in unmatched_note
    assert f"of finding {FIRST_ID} have no new value" in valueless_note


def generate_proposals(generator, finding_ids):
    """Return proposals for 20 rows of two columns. Some suggestions have a normalization beside them."""
    proposals = []
    for row in range(20):
        for column_index in range(2):
            old, new, normalized = generator.sample("abcd", 3)
            finding_id, normalization_id = generator.sample(finding_ids, 2)
            probability = generator.choice([0.5, 0.95])
            new = generator.choice([new, new, None])
            proposals.append(create_proposal(row, old, new, probability, finding_id, column_index))
            if probability < THRESHOLD and generator.random() < 0.3:
                proposals.append(
                    create_proposal(row, old, normalized, 0.99, normalization_id, column_index, "case")
                )
    return proposals


def generate_decision(generator, finding_id):
    def sample_values():
        return tuple(generator.sample("abcd", generator.choice([0, 0, 1, 2])))

    is_accepted = generator.random() < 0.7
    new_value = generator.choice([None, "a", "z"]) if is_accepted else None
    new_by_old = tuple((old, "y") for old in sample_values() if is_accepted)
    return Decision(finding_id, is_accepted, 0, new_value, new_by_old, sample_values(), sample_values())


@pytest.mark.parametrize("seed", range(40))
def test_decisions_change_no_cell_outside_their_findings(seed):
    generator = random.Random(seed)
    finding_ids = [f"f{index:011}" for index in range(6)]
    proposals = generate_proposals(generator, finding_ids)
    decided_ids = generator.sample(finding_ids, 2)
    decisions = [generate_decision(generator, finding_id) for finding_id in decided_ids]

    remaining, _ = decide_proposals(proposals, *decisions)

    def get_cell(proposal):
        return proposal["row"], proposal["column_index"]

    decided_cells = {get_cell(proposal) for proposal in proposals if proposal["finding_id"] in decided_ids}
    assert [proposal for proposal in remaining if get_cell(proposal) not in decided_cells] == [
        proposal for proposal in proposals if get_cell(proposal) not in decided_cells
    ]
    changes = [proposal for proposal in remaining if proposal["new"] and proposal["probability"] >= THRESHOLD]
    assert len(set(map(get_cell, changes))) == len(changes)
    assert all(change["old"] != change["new"] for change in changes)
    # The result does not depend on which rows share a partition.
    halves = [
        [proposal for proposal in proposals if (proposal["row"] < 10) == is_first]
        for is_first in (True, False)
    ]
    assert [proposal for half in halves for proposal in decide_proposals(half, *decisions)[0]] == remaining


def test_key_rule_is_a_cell_rule_unless_another_rule_reads_its_result():
    key, city, zip_code = range(3)
    city_rule = Rule(Dependency((key, city), city), ("7", "Elly"), "Ely")
    zip_rule = Rule(Dependency((key,), zip_code), ("8",), "00501")
    chained_rule = Rule(Dependency((zip_code,), city), ("00501",), "Holtsville")
    user_rules = UserRules(trusted_rules=(city_rule, zip_rule, chained_rule))

    separated = user_rules.separate_cell_rules({key})

    assert separated == UserRules(trusted_rules=(zip_rule, chained_rule), cell_rules=(city_rule,))
    assert deserialize_user_rules(json.loads(json.dumps(serialize_user_rules(separated)))) == separated
    assert user_rules.separate_cell_rules(set()) == user_rules
