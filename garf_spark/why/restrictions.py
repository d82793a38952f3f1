"""What restricts a change regardless of its probability: the run's settings, drift, and the user's rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from garf_spark.counting.drift import MAX_LISTED_RULES
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import ANY_COLUMN, ProtectedValue, ValueRuleSelector
from garf_spark.why.explanation import Outcome, RuleEvidence, UserRuleMatch
from garf_spark.why.run_output import RunOutput


def find_column_protection(run: RunOutput, column: str) -> tuple[Outcome, str] | None:
    """Return the outcome and its reason if `run` could not change any cell of `column`."""
    settings = run.settings
    profiles = run.model.parameters.plan.columns if run.model else ()
    profile = next((profile for profile in profiles if profile.name == column), None)
    if column in settings.exclude:
        return Outcome.PROTECTED, "The column is in --exclude, so no rule reads or changes it."
    if column in settings.by:
        return (
            Outcome.PROTECTED,
            "The column is in --by. It partitions the rule counts, and is never changed.",
        )
    if settings.columns and column not in settings.columns:
        return Outcome.PROTECTED, "The column is not in --columns. Add it there to have it repaired."
    if not settings.columns and column in settings.key:
        return Outcome.PROTECTED, "The column is in --key. Add it to --columns to have it repaired."
    if run.model and profile is None:
        return Outcome.PASSED_THROUGH, "The model was learned from a table without this column."
    if run.summary["columns"][column]["role"] == ColumnRole.PASSED_THROUGH.value:
        return Outcome.PASSED_THROUGH, "Rules cannot use the column: it is empty, nested, binary or too long."
    partition_columns = run.row_source.table.partition_columns if run.row_source else []
    is_read_only = profile is not None and not profile.is_repairable and not run.is_apply_run
    if not settings.columns and (column in partition_columns or is_read_only):
        return Outcome.PROTECTED, "The column is a partition column. Add it to --columns to have it repaired."
    return None


def describe_drift(run: RunOutput, rules: Sequence[RuleEvidence]) -> Iterator[str]:
    """Yield a sentence for each of the violated `rules`, or its dependency, that `run` reports as drifted."""
    drift = run.summary.get("drift") or {}
    for evidence in rules:
        if not evidence.is_violated or not evidence.conditions:
            continue
        lhs_names = [name for name in evidence.conditions if name not in run.settings.by]
        dependency_text = f"[{', '.join(lhs_names)}] -> {evidence.column}"
        for rule in drift.get("rules", ()):
            if rule["rule"] == evidence.rule:
                yield (
                    f"{evidence.rule} has drifted: "
                    f'{rule["rows"]:,} of the new rows have "{rule["new_value"]}".'
                )
        for dependency in drift.get("dependencies", ()):
            if dependency["dependency"] == dependency_text and dependency.get("stopped_holding"):
                yield (
                    f"{dependency_text} no longer holds: {dependency['violations_now']:.0%} of the new rows "
                    f"violate it, compared with {dependency['violations_before']:.0%} before."
                )


def describe_unlisted_drift(run: RunOutput, outcome: Outcome, column: str) -> list[str]:
    """Warn that drift of `column` may explain `outcome`, if the summary of `run` truncates its drift list."""
    drift = run.summary.get("drift") or {}
    if (
        outcome not in (Outcome.SUGGESTED, Outcome.VIOLATES_RULE)
        or len(drift.get("rules", ())) < MAX_LISTED_RULES
    ):
        return []
    return [
        f"{dependency['dependency']} has drifted in {dependency['drifted']:,} groups. "
        "The summary does not list all of them, and this row's group may be one."
        for dependency in drift["dependencies"]
        if dependency["dependency"].endswith(f"] -> {column}")
    ]


def match_user_rules(
    plan: DependencyPlan,
    column_index: int,
    row_states: Sequence[Mapping[int, str]],
    rules: Sequence[RuleEvidence],
) -> Iterator[UserRuleMatch]:
    """Yield the entries of the rules file that apply to a cell.

    Args:
        plan: Contains the entries.
        column_index: The cell's column.
        row_states: The row's values by column index: as input, then optionally as normalized and as repaired.
        rules: The evidence of the rules with the cell on their right-hand side, and of its rewrites.
    """
    name = plan.columns[column_index].name
    value = row_states[0].get(column_index)
    unrepaired_values = [cells.get(column_index) for cells in row_states[:2]]
    violated = [evidence for evidence in rules if evidence.is_violated]
    for action, entry in plan.user_rules.list_entries():
        is_reject = action == "reject"
        match entry:
            case ProtectedValue() if entry.column in (column_index, ANY_COLUMN) and entry.value in (
                None,
                *unrepaired_values,
            ):
                yield UserRuleMatch(
                    action, name if entry.value is None else f'"{entry.value}" in {name}', True
                )
            case Rule() if entry.dependency.rhs == column_index and _matches_lhs(entry, row_states):
                is_proposed = any(evidence.value == entry.rhs_value for evidence in violated)
                keeps_value = bool(violated) and entry.rhs_value == value
                yield UserRuleMatch(
                    action, plan.format_rule(entry), is_proposed if is_reject else keeps_value
                )
            case Dependency() if entry.rhs == column_index and entry in plan.dependencies:
                lhs_names = {plan.columns[index].name for index in (*plan.tenant_columns, *entry.lhs)}
                is_proposed = any(evidence.conditions.keys() == lhs_names for evidence in violated)
                subject = plan.format_dependency(plan.dependencies.index(entry))
                yield UserRuleMatch(action, subject, is_reject and is_proposed)
            case ValueRuleSelector() if entry.old_value in (None, *unrepaired_values):
                is_proposed = any(
                    entry.selects_rule(evidence.kind, column_index, evidence.rule)
                    and entry.new_value in (None, evidence.value)
                    for evidence in violated
                )
                if is_proposed or entry.column == column_index:
                    subject = entry.rule_text or f"{entry.rule_name} in {name}"
                    yield UserRuleMatch(action, subject, is_reject and is_proposed)


def _matches_lhs(rule: Rule, row_states: Sequence[Mapping[int, str]]) -> bool:
    conditions = list(zip(rule.dependency.lhs, rule.lhs_values, strict=True))
    return any(all(cells.get(index) == value for index, value in conditions) for cells in row_states)
