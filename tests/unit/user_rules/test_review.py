"""Writing decisions into a rules file."""

from dataclasses import fields

import pytest
import yaml

from garf_spark import GarfError
from garf_spark.findings.finding import Finding, FindingExample
from garf_spark.rules.finding_types import FindingType
from garf_spark.user_rules.decision_file import read_rules_document
from garf_spark.workflows.review import ReviewedRun, ReviewRequest, write_decisions

PAIR_ID, APPLIED_PAIR_ID, FEE_ID, FLAGGED_ID, MOVE_ID, REJECTED_ID = (f"f{digit * 11}" for digit in "123456")


def create_finding(finding_id, column, changes, **attributes):
    """Return a finding with one cell for each of `changes`: an old value, a new value, and `applied`."""
    examples = tuple(
        FindingExample(column, *change, 1, 0.5, "rule", "swap", 3, None, None) for change in changes
    )
    defaults = dict.fromkeys((field.name for field in fields(Finding)), 0) | {
        "finding_id": finding_id,
        "column": column,
        "description": f"Holds {changes[0][0]}",
        "redacted_description": "Holds a value",
        "cells": len(changes),
        "distinct_values": len(changes),
        "finding_type": FindingType.RULE,
        "examples": examples,
    }
    return Finding(**defaults | attributes)


FINDINGS = [
    create_finding(
        PAIR_ID, "country", [("USA", "US", False), ("US", "USA", False)], finding_type=FindingType.REWRITE
    ),
    create_finding(
        APPLIED_PAIR_ID, "paid", [("no", "yes", False), ("yes", "no", True)], finding_type=FindingType.REWRITE
    ),
    create_finding(FEE_ID, "fee", [("10.00", "1.00", False), ("", "2.00", False), ("30.00", "3.00", True)]),
    create_finding(FLAGGED_ID, "day", [("1900-01-01", None, False)], flagged=1),
    create_finding(MOVE_ID, "city", [("Ely NV", "Ely", True)], kind="misplaced"),
]


def review_run(path, accept=(), reject=(), edit=None, exclude=None, report_values=True):
    summary = {"settings": {"report_values": report_values}, "decisions": [{"finding_id": REJECTED_ID}]}
    run = ReviewedRun(FINDINGS, summary, {"fee": "decimal(5,2)", "day": "date"})
    return write_decisions(run, ReviewRequest(accept, reject, edit or {}, exclude or {}), str(path))


def load_entries(path):
    return yaml.load(path.read_bytes(), yaml.BaseLoader)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"accept": [PAIR_ID]}, {"accept": PAIR_ID, "new": "US"}),
        ({"edit": {PAIR_ID: "USA"}}, {"accept": PAIR_ID, "new": "USA"}),
        ({"accept": [APPLIED_PAIR_ID]}, {"accept": APPLIED_PAIR_ID, "old": ["no"]}),
        ({"accept": [FEE_ID], "exclude": {FEE_ID: [""]}}, {"accept": FEE_ID, "except": [""]}),
        ({"exclude": {FEE_ID: ["30.00"]}}, {"reject": FEE_ID, "old": ["30.00"]}),
        ({"edit": {FEE_ID: {"": "4"}}}, {"accept": FEE_ID, "new": {"": "4"}, "old": [""]}),
        ({"accept": [FEE_ID], "edit": {FEE_ID: {"": "4"}}}, {"accept": FEE_ID, "new": {"": "4"}}),
        ({"edit": {FLAGGED_ID: ""}}, {"accept": FLAGGED_ID, "new": ""}),
        ({"edit": {FLAGGED_ID: "2024-05-01"}}, {"accept": FLAGGED_ID, "new": "2024-05-01"}),
    ],
)
def test_request_is_written_as_one_entry(tmp_path, arguments, expected):
    path = tmp_path / "rules.yaml"
    entries = review_run(path, **arguments)
    assert load_entries(path) == entries
    assert [{key: entry[key] for key in entry.keys() - {"note", "column"}} for entry in entries] == [expected]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no decision"),
        ({"accept": [FEE_ID, PAIR_ID[:-1]]}, f"Did you mean '{PAIR_ID}'"),
        ({"accept": [REJECTED_ID]}, "already covers it"),
        ({"accept": [FEE_ID], "reject": [FEE_ID]}, "both rejected and accepted"),
        ({"accept": [FLAGGED_ID]}, "proposes no new value"),
        ({"edit": {FLAGGED_ID: "soon"}}, "whose type is date"),
        ({"edit": {FEE_ID: {"": "1.005"}}}, "whose type is decimal"),
        ({"edit": {FEE_ID: {}}}, "empty mapping"),
        ({"edit": {MOVE_ID: "Ely"}}, "cannot be edited"),
        ({"exclude": {PAIR_ID: ["usa"]}}, "Did you mean 'USA'"),
        ({"exclude": {PAIR_ID: []}}, "No value to exclude"),
    ],
)
def test_invalid_request_raises_and_leaves_the_file(tmp_path, arguments, message):
    path = tmp_path / "rules.yaml"
    path.write_text("- keep: city")
    with pytest.raises(GarfError, match=message):
        review_run(path, **arguments)
    assert path.read_text() == "- keep: city"


@pytest.mark.parametrize(
    "content",
    [
        f"# first\n- keep: é😀\n- accept: {FEE_ID} # second\n  old:\n  - ''\n- keep: '#b' # third".encode(),
        f"\ufeff---\r\n  # first\r\n  - keep: é😀\r\n  -\r\n    accept: {FEE_ID} # second\r\n"
        "    note: |\r\n      # text\r\n  - keep: '#b'\r\n...\r\n# third\r\n".encode(),
        f'# first\n[{{"keep": "é😀"}}, # second\n {{accept: {FEE_ID}}}, {{keep: "#b"}}] # third'.encode(
            "utf-16"
        ),
    ],
    ids=["block", "indented with CRLF", "flow in UTF-16"],
)
def test_later_decision_replaces_earlier_and_keeps_entries_and_comments(tmp_path, content):
    path = tmp_path / "rules.yaml"
    path.write_bytes(content)

    entries = review_run(path, reject=[FEE_ID])

    assert load_entries(path) == [{"keep": "é😀"}, {"keep": "#b"}, *entries]
    assert all(comment in path.read_bytes() for comment in (b"# first", b"# second", b"# third"))
    document = read_rules_document(str(path))
    assert document.decisions == {FEE_ID: entries[0]}
    assert FEE_ID not in document.other_text


@pytest.mark.parametrize(("action", "key"), [("accept", "except"), (None, "old")])
def test_exclusions_accumulate_in_the_earlier_decision(tmp_path, action, key):
    path = tmp_path / "rules.yaml"
    review_run(path, accept=[FEE_ID] if action else [], exclude={FEE_ID: [""]})
    review_run(path, exclude={FEE_ID: ["10.00"]})
    assert [entry[key] for entry in load_entries(path)] == [["", "10.00"]]


def test_exclusion_preserves_the_note_of_the_earlier_decision(tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text(f"- accept: {FEE_ID}\n  note: Agreed with finance\n")
    review_run(path, exclude={FEE_ID: [""]})
    assert load_entries(path) == [{"accept": FEE_ID, "note": "Agreed with finance", "except": [""]}]


def test_symbolic_link_and_permissions_are_kept(tmp_path):
    target = tmp_path / "target.yaml"
    target.touch(0o600)
    link = tmp_path / "rules.yaml"
    link.symlink_to(target)

    review_run(link, reject=[PAIR_ID], report_values=False)

    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert load_entries(target)[0]["note"] == "Holds a value"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rules.yaml", "target.yaml"]


def test_file_that_is_not_a_rules_file_is_not_overwritten(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("key: id\n")
    with pytest.raises(GarfError, match="not a list"):
        review_run(path, reject=[PAIR_ID])
    assert path.read_text() == "key: id\n"
