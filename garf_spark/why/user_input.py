"""Explain what decisions, corrections and reference tables did to a cell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import pyarrow as pa

from garf_spark.cocleaning.tuple_scoring import score_tuples
from garf_spark.execution import columnar
from garf_spark.execution.block_types import APPLIED_CHANGE, PROPOSALS
from garf_spark.findings.finding import Finding
from garf_spark.findings.storage import has_findings, read_findings
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.decisions import EDIT_RULE_PREFIX, Decision
from garf_spark.rules.references import REFERENCE_KIND
from garf_spark.why.cell_evidence import CellEvidence
from garf_spark.why.explanation import AuditRow, Explanation, InputSource, UserRuleMatch
from garf_spark.why.input_row import is_forced
from garf_spark.why.rescoring import build_scoring_evidence
from garf_spark.why.run_output import RunOutput

# The `rule` of an audit row that a correction writes starts with this.
_CORRECTIONS_RULE_PREFIX = "corrections"


def find_finding(run: RunOutput, audit_row: AuditRow) -> Finding | None:
    """Return the finding of `audit_row`. The output of an earlier release has none."""
    findings = read_findings(run.directory) if has_findings(run.directory) else []
    return next((finding for finding in findings if finding.finding_id == audit_row["finding_id"]), None)


def find_input_source(run: RunOutput, audit_row: AuditRow) -> InputSource | None:
    """Return the input of the user that gives `audit_row` its value, or None if it was learned."""
    rule_text = audit_row["rule"] or ""
    if rule_text.startswith(EDIT_RULE_PREFIX):
        return InputSource.EDIT
    if is_forced(audit_row) and _get_actions(run).get(audit_row.get("finding_id", "")) == "accept":
        return InputSource.ACCEPTANCE
    if audit_row["kind"] == REFERENCE_KIND:
        return InputSource.REFERENCE
    if not is_forced(audit_row):
        return None
    is_correction = rule_text.startswith(_CORRECTIONS_RULE_PREFIX)
    return InputSource.CORRECTION if is_correction else InputSource.TRUST


def match_decisions(run: RunOutput, cell: CellEvidence, explanation: Explanation) -> list[UserRuleMatch]:
    """Return the decisions that discard a proposal for `cell`, which has no audit row, on rescoring it.

    They come from the summary, since `garf review` may have modified the rules file after the run.
    """
    if not (actions := _get_actions(run)):
        return []
    proposals: list[dict[str, Any]] = [
        {
            "rule": rewrite.rule,
            "new": explanation.rewrites[-1].value,
            "change_type": ChangeType.NORMALIZE.value,
        }
        for rewrite in explanation.rewrites
    ]
    no_changes = pa.array([[]], pa.list_(APPLIED_CHANGE))
    for is_after_repair in {False, bool(explanation.other_changes)} if cell.is_row_complete else ():
        evidence = build_scoring_evidence(cell, is_after_repair)
        scores = score_tuples(cell.parameters, evidence, no_changes, run.settings.min_probability)
        repairs = pa.table(scores.proposals).to_pylist()
        proposals += [repair for repair in repairs if repair["column_index"] == cell.column_index]
    suffix_by_action = {"accept": ", which excludes this value or has it as its new value", "reject": ""}
    return [
        UserRuleMatch(action, f"finding {finding_id}{suffix_by_action[action]}", forbids_change=True)
        for finding_id, action in _select_actions(actions, cell, explanation, proposals).items()
    ]


def describe_possible_rejections(run: RunOutput, cell: CellEvidence, explanation: Explanation) -> list[str]:
    """Name the rejected findings that a change by a violated rule of `explanation` could be in.

    Rescoring lacks the counts of a later round and of the rows of `garf apply`, so it can miss the change.
    """
    actions = _get_actions(run)
    change_types = list(ChangeType) if explanation.value else [ChangeType.FILL]
    proposals = [
        {"rule": rule.rule, "new": new_value, "change_type": change_type.value}
        for rule in explanation.rules
        if rule.is_violated
        for new_value, change_type in product((rule.value, None), change_types)
    ]
    return [
        f"Your rules file has reject: finding {finding_id}, which may have discarded this change."
        for finding_id, action in _select_actions(actions, cell, explanation, proposals).items()
        if action == "reject"
    ]


def _select_actions(
    actions: Mapping[str, str], cell: CellEvidence, explanation: Explanation, proposals: list[dict[str, Any]]
) -> dict[str, str]:
    """Return the `actions` on the findings of `proposals`, which are for the value in `explanation`."""
    if not actions or not proposals:
        return {}
    shared_fields = {"column_index": cell.column_index, "old": explanation.value or "", "probability": 0.0}
    schema = pa.schema({field.name: field.data_type for field in PROPOSALS.fields})
    batch = pa.RecordBatch.from_pylist([proposal | shared_fields for proposal in proposals], schema)
    decisions = tuple(Decision(finding_id, action == "accept") for finding_id, action in actions.items())
    plan = replace(cell.plan, user_rules=replace(cell.plan.user_rules, decisions=decisions))
    classifier = FindingClassifier.from_parameters(cell.parameters, plan)
    finding_ids = classifier.classify_proposals(columnar.from_record_batch(batch))["finding_id"].to_pylist()
    return {finding_id: action for finding_id, action in actions.items() if finding_id in finding_ids}


def describe_confirmations(run: RunOutput, column: str) -> list[str]:
    """Name the side tables that can confirm a cell of `column`. The audit table omits a confirmed cell."""
    sentences = [
        f"The reference table {reference['table']} covers this column, and a value that it confirms stays."
        for reference in run.summary.get("references", ())
        if column in (*reference["key"], *reference["columns"])
    ]
    if run.settings.corrections:
        sentences.append("The run had --corrections, and a value that they confirm stays.")
    return sentences


def _get_actions(run: RunOutput) -> dict[str, str]:
    """Return `accept` or `reject` for each finding whose decision covered a cell of `run`."""
    return {
        total["finding_id"]: total["action"] for total in run.summary.get("decisions", ()) if total["cells"]
    }
