"""The JSON of `garf why --json`. Its keys are a published format, independent of the field names."""

from __future__ import annotations

from typing import Any

from garf_spark.why.explanation import Explanation, RuleEvidence, UserRuleMatch

FORMAT_NAME = "garf-why"
FORMAT_VERSION = 1


def serialize_explanation(explanation: Explanation) -> dict[str, Any]:
    """Convert `explanation` to the JSON object that docs/why.md describes."""
    finding = explanation.finding
    return {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "row": explanation.row,
        "column": explanation.column,
        "value": explanation.value,
        "value_known": explanation.is_value_known,
        "outcome": explanation.outcome.value,
        "fate": explanation.write_status.value if explanation.write_status else None,
        "audit": explanation.audit,
        "required_evidence": explanation.required_evidence,
        "reasons": explanation.reasons,
        "rules": [
            _serialize_rule_evidence(evidence) for evidence in (*explanation.rewrites, *explanation.rules)
        ],
        "witnesses": [_serialize_rule_evidence(evidence) for evidence in explanation.lhs_rules],
        "your_rules": [_serialize_user_rule_match(match) for match in explanation.user_rule_matches],
        "counts_of": explanation.count_source,
        "rounds": explanation.round_count,
        "other_changes": {
            column: {"old": change.old_value, "new": change.new_value}
            for column, change in explanation.other_changes.items()
        },
        "overrule": [
            {"to": override.purpose, "lines": override.snippet} for override in explanation.overrides
        ],
        "missing": explanation.missing_evidence,
        "finding": {
            "finding_id": finding.finding_id,
            "description": finding.description,
            "cells": finding.cells,
        }
        if finding
        else None,
        "input_source": explanation.input_source.value if explanation.input_source else None,
    }


def _serialize_rule_evidence(evidence: RuleEvidence) -> dict[str, Any]:
    return {
        "rule": evidence.rule,
        "column": evidence.column,
        "stance": evidence.relation.value,
        "kind": evidence.kind,
        "value": evidence.value,
        "support": evidence.support,
        "conditions": evidence.conditions,
        "rows": evidence.filled_count,
        "blanks": evidence.blank_count,
        "own": evidence.observed_count,
        "values": [{"value": count.value, "rows": count.row_count} for count in evidence.top_values],
        "status": evidence.status,
        "after_repair": evidence.is_after_repair,
        "note": evidence.note,
    }


def _serialize_user_rule_match(match: UserRuleMatch) -> dict[str, Any]:
    return {"action": match.action, "subject": match.subject, "forbids": match.forbids_change}
