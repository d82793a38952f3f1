"""Build the rules-file snippets that reverse the run's decision about a cell."""

from __future__ import annotations

from collections.abc import Sequence

from garf_spark.core.errors import GarfError
from garf_spark.rules.dependency import MAX_LHS_COLUMNS
from garf_spark.user_rules.snippets import format_reject_entry, format_trust_entry
from garf_spark.why.explanation import AuditRow, Explanation, InputSource, Outcome, Override
from garf_spark.why.input_row import InputRow, is_normalization
from garf_spark.why.run_output import RunOutput

# A rules file cannot affect these cells, or one of its entries already decides them.
NON_OVERRIDABLE_OUTCOMES = (
    Outcome.PROTECTED,
    Outcome.PASSED_THROUGH,
    Outcome.OUTSIDE_WHERE,
    Outcome.USER_RULE,
)
# A further trusted rule would contradict these inputs, or yield to them.
_DECISIVE_SOURCES = (InputSource.TRUST, InputSource.CORRECTION)


def build_overrides(
    run: RunOutput,
    row: InputRow,
    audit_rows: Sequence[AuditRow],
    explanation: Explanation,
    expected_value: str | None,
) -> list[Override]:
    """List the ways to override a decision.

    Args:
        run: The run that made it.
        row: The cell's row.
        audit_rows: The cell's audit rows.
        explanation: The cell's outcome and rules.
        expected_value: The value of `--should-be`, or None.
    """
    if explanation.outcome in NON_OVERRIDABLE_OUTCOMES or explanation.input_source in _DECISIVE_SOURCES:
        return []
    overrides = []
    if expected_value is not None and expected_value != (explanation.value or ""):
        snippet = _format_expected_value_entry(run, row, explanation, expected_value)
        overrides.append(Override(f'write "{expected_value}" in every row that has these values', snippet))
    elif audit_rows and not explanation.input_source:
        for audit_row in audit_rows:
            overrides += _build_audit_overrides(audit_row, can_accept=expected_value is None)
    elif explanation.outcome == Outcome.VIOLATES_RULE and expected_value is None:
        overrides += _build_violated_rule_overrides(row, explanation)
    return [override for override in overrides if override.snippet]


def _build_audit_overrides(audit_row: AuditRow, can_accept: bool) -> list[Override]:
    if audit_row["applied"]:
        return [Override("stop this change here and in rows like it", format_reject_entry(audit_row))]
    acceptance = Override("make the change here and in rows like it", format_trust_entry(audit_row))
    rejection = Override("no longer list it", format_reject_entry(audit_row))
    return [acceptance, rejection] if can_accept else [rejection]


def _build_violated_rule_overrides(row: InputRow, explanation: Explanation) -> list[Override]:
    """Offer to trust the first violated rule that has a right-hand value."""
    evidence = next((rule for rule in explanation.rules if rule.is_violated and rule.value), None)
    repaired_columns = {
        name for name in row.applied_changes if not is_normalization(row.audit_by_column[name])
    }
    # After a repair of one of its left-hand cells, the row no longer matches the rule's conditions.
    if not evidence or (not evidence.is_after_repair and evidence.conditions.keys() & repaired_columns):
        return []
    change = {
        "column": explanation.column,
        "old_value": explanation.value,
        "new_value": evidence.value,
        "kind": evidence.note,
        "rule": evidence.rule,
    }
    return [Override(f'write "{evidence.value}" here and in rows like it', format_trust_entry(change))]


def _format_expected_value_entry(
    run: RunOutput, row: InputRow, explanation: Explanation, expected_value: str
) -> str:
    """Format a rule that matches the old value and the row's key, or else the LHS of its strongest rule."""
    if not expected_value or not explanation.is_value_known:
        raise GarfError("--should-be needs a non-empty value, and a cell whose old value is known. Omit it.")
    key = run.settings.key
    conditions = next((evidence.conditions for evidence in explanation.rules if evidence.conditions), {})
    if 0 < len(key) <= MAX_LHS_COLUMNS and row.cells.keys() >= set(key):
        conditions = {name: row.cells[name] or "" for name in key}
    conditions = conditions | {explanation.column: explanation.value or ""}
    return format_trust_entry(
        {
            "lhs": list(conditions),
            "lhs_values": list(conditions.values()),
            "rhs": explanation.column,
            "rhs_value": expected_value,
        }
    )
