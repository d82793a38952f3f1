"""The published keys of `garf why --json`."""

import json

from garf_spark.why.explanation import (
    CellChange,
    Explanation,
    Outcome,
    Override,
    Relation,
    RuleEvidence,
    UserRuleMatch,
    ValueCount,
    WriteStatus,
)
from garf_spark.why.serialization import serialize_explanation


def test_serialize_explanation_writes_the_published_keys_in_order():
    evidence = RuleEvidence(
        rule='[zip = "1"] -> [town = "Mobile"]',
        column="town",
        relation=Relation.CONTRADICTS,
        kind="dependency",
        value="Mobile",
        support=37,
        conditions={"zip": "1"},
        filled_count=38,
        blank_count=2,
        observed_count=1,
        top_values=[ValueCount("Mobile", 37)],
        status="unconfirmed",
        is_after_repair=True,
        note="typo",
    )
    explanation = Explanation(
        row="3",
        column="town",
        value="Mobil",
        is_value_known=True,
        outcome=Outcome.CHANGED,
        write_status=WriteStatus.WRITTEN,
        audit={"new_value": "Mobile"},
        required_evidence="evidence",
        reasons=["reason"],
        rules=[evidence],
        lhs_rules=[evidence, evidence],
        user_rule_matches=[UserRuleMatch("keep", "town", True)],
        count_source="model",
        round_count=2,
        other_changes={"zip": CellChange("2", "1")},
        overrides=[Override("purpose", "- keep: town\n")],
        missing_evidence=["missing"],
    )
    expected_evidence = {
        "rule": '[zip = "1"] -> [town = "Mobile"]',
        "column": "town",
        "stance": "against",
        "kind": "dependency",
        "value": "Mobile",
        "support": 37,
        "conditions": {"zip": "1"},
        "rows": 38,
        "blanks": 2,
        "own": 1,
        "values": [{"value": "Mobile", "rows": 37}],
        "status": "unconfirmed",
        "after_repair": True,
        "note": "typo",
    }
    expected = {
        "format": "garf-why",
        "format_version": 1,
        "row": "3",
        "column": "town",
        "value": "Mobil",
        "value_known": True,
        "outcome": "changed",
        "fate": "written",
        "audit": {"new_value": "Mobile"},
        "required_evidence": "evidence",
        "reasons": ["reason"],
        "rules": [expected_evidence],
        "witnesses": [expected_evidence, expected_evidence],
        "your_rules": [{"action": "keep", "subject": "town", "forbids": True}],
        "counts_of": "model",
        "rounds": 2,
        "other_changes": {"zip": {"old": "2", "new": "1"}},
        "overrule": [{"to": "purpose", "lines": "- keep: town\n"}],
        "missing": ["missing"],
        "finding": None,
        "input_source": None,
    }
    assert json.dumps(serialize_explanation(explanation)) == json.dumps(expected)
