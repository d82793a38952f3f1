"""Determine the outcome of one cell in a finished run, and the reasons for it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import filterfalse

from garf_spark.cocleaning.predictions import list_predictions
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.report.formatting import CHANGE_TYPE_DESCRIPTIONS
from garf_spark.rules.references import REFERENCE_KIND
from garf_spark.why.cell_evidence import CellEvidence
from garf_spark.why.explanation import (
    AuditRow,
    CellChange,
    Explanation,
    InputSource,
    Outcome,
    Relation,
    WriteStatus,
)
from garf_spark.why.input_row import InputRow, is_forced, is_normalization
from garf_spark.why.overrides import build_overrides
from garf_spark.why.rescoring import (
    build_scoring_evidence,
    describe_composite_violations,
    list_rejection_reasons,
)
from garf_spark.why.restrictions import (
    describe_drift,
    describe_unlisted_drift,
    find_column_protection,
    match_user_rules,
)
from garf_spark.why.rewrites import NORMALIZATION_REASON, explain_omitted_rewrite, list_rewrites
from garf_spark.why.row_lookup import find_row
from garf_spark.why.run_output import RunOutput
from garf_spark.why.user_input import (
    describe_confirmations,
    describe_possible_rejections,
    find_finding,
    find_input_source,
    match_decisions,
)
from garf_spark.why.where_clause import evaluate_where_clause

_AUDIT_COLUMNS = ("new_value", "probability", "applied", "kind", "rule", "support", "copies")
# The audit table of an earlier release lacks these columns, which are then None.
_OPTIONAL_AUDIT_COLUMNS = ("change_type", "changed_over_time")
_CHANGED_OVER_TIME_REASON = (
    "All rows with this value are earlier, or all are later, than the rows with the new value. "
    "Each value may be correct for its period."
)
_REASON_BY_INPUT_SOURCE = {
    InputSource.TRUST: "A trust entry in your rules file forces this change, so it was not scored.",
    InputSource.ACCEPTANCE: "Your rules file accepts its finding, so it is applied whatever its probability.",
    InputSource.EDIT: "Your rules file edits its finding, and gives the new value.",
    InputSource.CORRECTION: "Your corrections give this value for the row, so it was not scored.",
    InputSource.REFERENCE: "It comes from a reference table, which takes precedence over the learned rules.",
}
# An outcome with its reasons.
_ExplainedOutcome = tuple[Outcome, list[str]]


def explain_cell(
    run: RunOutput, row_arguments: Sequence[str], column: str, expected_value: str | None = None
) -> Explanation:
    """Explain why a cell was or was not changed.

    Args:
        run: The output of the run.
        row_arguments: The values of `--row`, which select the cell's row.
        column: The cell's column name.
        expected_value: The value of `--should-be`, for which the result then has an override.
    """
    if column not in run.column_names:
        raise GarfError(f"The table has no column {column!r}. {suggest_name(column, run.column_names)}")
    row = find_row(run, row_arguments)
    explanation = Explanation(
        row=row.row_id,
        column=column,
        value=row.cells.get(column),
        is_value_known=column in row.cells,
        count_source="model" if run.is_apply_run else "input",
        round_count=run.summary.get("rounds", 1),
        other_changes={
            name: CellChange(row.audit_by_column[name]["old_value"], new_value)
            for name, new_value in row.applied_changes.items()
            if name != column
        },
    )
    cell = _add_rule_evidence(run, row, explanation)
    audit_rows = _get_audit_rows(row, column)
    if audit_rows:
        _add_audit_outcome(run, audit_rows[0], explanation, cell)
        for suggestion in audit_rows[1:]:
            explanation.reasons += _explain_further_suggestion(run, suggestion, explanation, cell)
    else:
        explanation.user_rule_matches += match_decisions(run, cell, explanation) if cell else []
        explanation.outcome, explanation.reasons = _explain_unaudited_cell(run, row, explanation, cell)
    explanation.overrides = build_overrides(run, row, audit_rows, explanation, expected_value)
    unlisted_drift = describe_unlisted_drift(run, explanation.outcome, column)
    explanation.missing_evidence = run.missing_evidence + unlisted_drift
    return explanation


def _get_audit_rows(row: InputRow, column: str) -> list[AuditRow]:
    """Return the audit row of the cell, or its normalization and then the suggestion for its new value."""
    audit_rows = [audit_row for audit_row in row.audit_rows if audit_row["column"] == column]
    normalizations = list(filter(is_normalization, audit_rows))
    repairs = list(filterfalse(is_normalization, audit_rows))
    return [*normalizations[-1:], *repairs[-1:]]


def _add_rule_evidence(run: RunOutput, row: InputRow, explanation: Explanation) -> CellEvidence | None:
    """Add the rules and user rules to `explanation`. Returns None if no rule can be evaluated on the cell."""
    if not run.model or not explanation.is_value_known:
        return None
    plan = run.model.parameters.plan
    column_names = [profile.name for profile in plan.columns]
    column = explanation.column
    if column not in column_names:
        return None
    column_index = column_names.index(column)
    if plan.owner_group_by_column[column_index] < 0:
        cells = {index: row.cells.get(name) or "" for index, name in enumerate(column_names)}
        explanation.user_rule_matches = list(match_user_rules(plan, column_index, [cells], []))
        return None
    cell = CellEvidence(run.model, row, column_index)
    rules = sorted(cell.evaluate_dependencies(), key=lambda rule: (rule.is_after_repair, -rule.support))
    explanation.rules = [rule for rule in rules if rule.column == column]
    if cell.is_row_complete:
        predictions = list_predictions(cell.parameters, build_scoring_evidence(cell))
        explanation.rules += cell.evaluate_value_rules(predictions)
    explanation.lhs_rules = [rule for rule in rules if rule.column != column and rule.value is not None]
    if cell.rewrites:
        explanation.rewrites = list_rewrites(cell.row_normalizer, cell.rewrites)
        explanation.normalized_value = (
            cell.input_cells[column_index] if cell.rewrites.is_evidence[0] else None
        )
    row_states = [cell.original_cells, cell.input_cells, cell.repaired_cells]
    cell_rules = [*explanation.rewrites, *explanation.rules]
    explanation.user_rule_matches = list(match_user_rules(plan, column_index, row_states, cell_rules))
    # Use the text in the run's dialect, and keep null as None.
    explanation.value = explanation.value and cell.original_cells[column_index]
    return cell


def _add_audit_outcome(
    run: RunOutput, audit_row: AuditRow, explanation: Explanation, cell: CellEvidence | None
) -> None:
    """Add the outcome and the reasons of a cell that has an `audit_row` to `explanation`."""
    explanation.audit = {name: audit_row[name] for name in _AUDIT_COLUMNS}
    explanation.audit |= {name: audit_row.get(name) for name in _OPTIONAL_AUDIT_COLUMNS}
    explanation.finding = find_finding(run, audit_row)
    explanation.input_source = find_input_source(run, audit_row)
    if (change_type := audit_row.get("change_type")) and not explanation.input_source:
        explanation.required_evidence = CHANGE_TYPE_DESCRIPTIONS[change_type].required_evidence
    write_status = run.read_write_status(audit_row["row"], explanation.column)
    # The audit table records a change that the MERGE skipped as not applied.
    if audit_row["applied"] or write_status == WriteStatus.SKIPPED:
        explanation.outcome = Outcome.CHANGED
        explanation.write_status = write_status
        explanation.reasons = _explain_change(run, audit_row, explanation)
    else:
        explanation.outcome, explanation.reasons = _explain_suggestion(run, audit_row, explanation, cell)
    if is_normalization(audit_row):
        explanation.reasons += [] if is_forced(audit_row) else [NORMALIZATION_REASON]
    else:
        explanation.reasons += _explain_support_mismatch(run, audit_row, explanation)
    if audit_row.get("changed_over_time"):
        explanation.reasons.append(_CHANGED_OVER_TIME_REASON)


def _explain_change(run: RunOutput, audit_row: AuditRow, explanation: Explanation) -> list[str]:
    if explanation.input_source:
        return [_REASON_BY_INPUT_SOURCE[explanation.input_source]]
    reasons = [f"Its probability is at least --min-probability, which was {run.settings.min_probability:g}."]
    if any(rule.rule == audit_row["rule"] and rule.is_after_repair for rule in explanation.rules):
        reasons.append("The rule applied to the row only after an earlier round had repaired another cell.")
    return reasons


def _explain_support_mismatch(run: RunOutput, audit_row: AuditRow, explanation: Explanation) -> list[str]:
    """Give the cause if the stored counts do not have the rule and the support of `audit_row`."""
    has_same_support = any(
        rule.rule == audit_row["rule"] and rule.support == audit_row["support"] for rule in explanation.rules
    )
    if not explanation.rules or explanation.input_source or has_same_support:
        return []
    if run.is_apply_run:
        return ["Its support includes this run's rows, so it differs from the model's counts."]
    if explanation.round_count > 1:
        return ["Its support was counted in a later round, after repairs."]
    return []


def _explain_suggestion(
    run: RunOutput, audit_row: AuditRow, explanation: Explanation, cell: CellEvidence | None
) -> _ExplainedOutcome:
    if audit_row["new_value"] is None:
        return Outcome.FLAGGED, ["No replacement value is probable enough, so the cell is only flagged."]
    reasons = [f"Its probability is below --min-probability, which was {run.settings.min_probability:g}."]
    if audit_row["kind"] == REFERENCE_KIND:
        return Outcome.SUGGESTED, [
            *reasons,
            "A reference table proposes it, on the basis that its rule names.",
        ]
    if drift_reasons := list(describe_drift(run, explanation.rules)):
        return Outcome.DRIFT, [*reasons, *drift_reasons, "A drifted rule's repairs are only suggested."]
    if any(
        rule.rule == audit_row["rule"] and not rule.conditions and rule.note for rule in explanation.rules
    ):
        reasons.append("The only evidence is the value's text, and a rare or unusual value may be valid.")
    elif cell and cell.is_row_complete and not is_normalization(audit_row):
        reasons += list_rejection_reasons(cell, audit_row["new_value"]) or [
            "The stored counts do not show what lowered the probability."
        ]
    return Outcome.SUGGESTED, reasons


def _explain_further_suggestion(
    run: RunOutput, audit_row: AuditRow, explanation: Explanation, cell: CellEvidence | None
) -> list[str]:
    """Describe the suggestion `audit_row`, which is listed beside the normalization of its cell."""
    subject = (
        "is flagged" if audit_row["new_value"] is None else f'has the suggestion "{audit_row["new_value"]}"'
    )
    _, reasons = _explain_suggestion(run, audit_row, explanation, cell)
    return [
        f"The normalized value {subject}, with probability {audit_row['probability']:g}. "
        f"Rule: {audit_row['rule']}",
        *([f"That is finding {audit_row['finding_id']}."] if "finding_id" in audit_row else []),
        *reasons,
    ]


def _explain_unaudited_cell(
    run: RunOutput, row: InputRow, explanation: Explanation, cell: CellEvidence | None
) -> _ExplainedOutcome:
    if restriction := _find_restriction(run, row, explanation):
        return restriction
    if cell and cell.rewrites:
        outcome, reasons = explain_omitted_rewrite(cell.rewrites, run.settings.normalize)
        return outcome, reasons + describe_confirmations(run, explanation.column)
    if not run.model or not explanation.is_value_known or (cell and not cell.is_row_complete):
        return Outcome.UNLISTED, ["The audit table lists neither a change nor a suggestion for it."]
    relations = {rule.relation for rule in explanation.rules}
    if cell and Relation.CONTRADICTS in relations:
        return Outcome.VIOLATES_RULE, _explain_unrepaired_violation(run, row, explanation, cell)
    if Relation.SUPPORTS in relations:
        return Outcome.MATCHES_RULES, ["It has the value that its rules predict."]
    if any(rule.is_dependency_rule for rule in explanation.rules):
        return Outcome.NO_RULE, ["The column has dependencies, but none of them has a rule for this row."]
    role = run.summary["columns"][explanation.column]["role"]
    suffix = ", and its text violates no value rule" if explanation.rules else ""
    return Outcome.NO_RULE, [f"No dependency determines this column, whose role is {role}{suffix}."]


def _find_restriction(run: RunOutput, row: InputRow, explanation: Explanation) -> _ExplainedOutcome | None:
    """Return the outcome if a setting or the rules file forbids changing the cell."""
    if protection := find_column_protection(run, explanation.column):
        outcome, reason = protection
        return outcome, [reason]
    if explanation.column in row.null_struct_fields:
        return Outcome.NO_RULE, ["The field's struct is null in this row, and a null struct is never filled."]
    # A row with any audit row satisfied --where.
    if (where := run.settings.where) and not row.audit_by_column:
        is_satisfied = evaluate_where_clause(where, row.cells, run.spark_types)
        if is_satisfied is False:
            return Outcome.OUTSIDE_WHERE, [
                f"The row does not satisfy --where {where}, so it was used only as evidence."
            ]
        if is_satisfied is None:
            run.missing_evidence.append(
                f"Only Spark can evaluate --where {where}. If the row does not satisfy it, that alone "
                "prevented a change."
            )
    if matches := [match for match in explanation.user_rule_matches if match.forbids_change]:
        return Outcome.USER_RULE, [
            f"Your rules file has {match.action}: {match.subject}." for match in matches
        ]
    return None


def _explain_unrepaired_violation(
    run: RunOutput, row: InputRow, explanation: Explanation, cell: CellEvidence
) -> list[str]:
    violated = [rule for rule in explanation.rules if rule.is_violated]
    input_conditions = [rule.conditions for rule in violated if not rule.is_after_repair]
    audited_lhs_columns = {
        audit_row["column"]: audit_row["applied"]
        for audit_row in filterfalse(is_normalization, row.audit_rows)
        if any(audit_row["column"] in conditions for conditions in input_conditions)
    }
    reasons = [
        f"The run attributed the violation to {name}, and "
        + ("changed that cell." if is_changed else "listed that cell.")
        for name, is_changed in audited_lhs_columns.items()
    ]
    reasons += describe_possible_rejections(run, cell, explanation)
    reasons += describe_confirmations(run, explanation.column)
    reasons += describe_drift(run, explanation.rules)
    if cell.plan.columns[cell.column_index].data_type in ("float", "double") and explanation.value == "NaN":
        reasons.append("NaN is never changed.")
    if any(rule.status in ("refined", "dropped") for rule in violated):
        reasons.append("The rule was withdrawn, because a row that violates it has a higher confidence.")
    if not audited_lhs_columns or any(
        conditions and conditions.keys().isdisjoint(audited_lhs_columns) for conditions in input_conditions
    ):
        reasons += list_rejection_reasons(cell, None)
    reasons += describe_composite_violations(cell, [rule.value for rule in violated if rule.value])
    if any(rule.note for rule in violated):
        is_supported = any(rule.relation == Relation.SUPPORTS for rule in explanation.rules)
        reasons.append(
            "The value matches a dependency, which takes precedence over a value rule."
            if is_supported
            else "The value's text alone is too weak as evidence: a rare or unusual value may be valid."
        )
    return reasons or ["When the run scored the row, no change was probable enough to be listed."]
