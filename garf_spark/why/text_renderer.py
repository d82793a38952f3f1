"""Render an explanation as text for a terminal."""

from __future__ import annotations

from garf_spark.core.formatting import format_count, format_text
from garf_spark.core.terminal_text import escape_control_characters, format_section
from garf_spark.report.formatting import CHANGE_TYPE_DESCRIPTIONS, get_kind_label
from garf_spark.why.explanation import Explanation, InputSource, Outcome, Relation, RuleEvidence, WriteStatus
from garf_spark.why.input_row import is_forced
from garf_spark.why.overrides import NON_OVERRIDABLE_OUTCOMES

_MAX_RULES_PER_SECTION = 8
_MAX_VALUE_LENGTH = 120
# In both tables, {} is the audit row's new value.
_HEADLINE_BY_WRITE_STATUS = {
    WriteStatus.WRITTEN: "Changed to {}.",
    WriteStatus.DRY_RUN: "Would be changed to {}. This was a dry run.",
    WriteStatus.STOPPED: "Would be changed to {}, but the run stopped at --max-changes and wrote no table.",
    WriteStatus.SKIPPED: "The change to {} was skipped: a concurrent writer modified the row during the run.",
    WriteStatus.UNDONE: "Changed to {}, and later restored by garf undo.",
}
_HEADLINE_BY_OUTCOME = {
    Outcome.SUGGESTED: "Not changed. {} is only suggested.",
    Outcome.DRIFT: "Not changed. {} is only suggested, because of drift.",
    Outcome.FLAGGED: "Not changed, but flagged as probably wrong.",
    Outcome.VIOLATES_RULE: "Not changed, although it violates a rule.",
    Outcome.MATCHES_RULES: "Not changed: it matches its rules.",
    Outcome.NO_RULE: "Not changed: no rule covers it.",
    Outcome.PROTECTED: "Not changed: the column is protected.",
    Outcome.PASSED_THROUGH: "Not changed: the column is passed through.",
    Outcome.OUTSIDE_WHERE: "Not changed: the row does not satisfy --where.",
    Outcome.USER_RULE: "Not changed: the change is forbidden by your own rule.",
    Outcome.UNLISTED: "Not changed.",
}


def render_explanation(explanation: Explanation) -> str:
    """Render `explanation` with long values truncated and control characters escaped."""
    value = _quote_value(explanation.value) if explanation.is_value_known else "(unknown)"
    if explanation.write_status:
        headline = _HEADLINE_BY_WRITE_STATUS[explanation.write_status]
    else:
        headline = _HEADLINE_BY_OUTCOME[explanation.outcome]
    lines = [
        f"Row {format_text(explanation.row)}, column {format_text(explanation.column)}: {value}",
        headline.format(_quote_value(explanation.audit["new_value"]) if explanation.audit else ""),
        *format_section("Why", _describe_audit_row(explanation) + explanation.reasons),
    ]
    lines += format_section("Finding", _describe_finding(explanation))
    lines += format_section("Normalization", _describe_rewrites(explanation))
    if explanation.normalized_value:
        value = _quote_value(explanation.normalized_value)
    for title, relation in (
        (f"Rules that contradict {value}", Relation.CONTRADICTS),
        (f"Rules that support {value}", Relation.SUPPORTS),
        ("Neutral rules", Relation.NEUTRAL),
    ):
        rules = [rule for rule in explanation.rules if rule.relation == relation]
        lines += _format_rule_section(title, rules, explanation)
    lines += _format_rule_section(
        "Rules with this cell on the left-hand side", explanation.lhs_rules, explanation
    )
    user_rules = [f"{match.action}: {match.subject}" for match in explanation.user_rule_matches]
    lines += format_section("Your rules", user_rules)
    other_changes = [
        f"{name}: {_quote_value(change.old_value)} -> {_quote_value(change.new_value)}"
        for name, change in explanation.other_changes.items()
    ]
    lines += format_section("Other changes in this row", other_changes)
    lines += format_section("Notes", _describe_count_source(explanation) + explanation.missing_evidence)
    return "\n".join(lines + _format_overrides(explanation))


def _describe_audit_row(explanation: Explanation) -> list[str]:
    if not (audit := explanation.audit):
        return []
    lines = [f"Rule: {audit['rule']}"]
    if not is_forced(audit):
        event = "the cell is wrong" if audit["new_value"] is None else "the change is correct"
        kind_label = get_kind_label(audit["kind"])
        support = format_count(audit["support"], "row")
        lines.append(
            f"Probability {audit['probability']:g} that {event}. Kind: {kind_label}. Support: {support}."
        )
    if change_type := audit["change_type"]:
        old_value = CHANGE_TYPE_DESCRIPTIONS[change_type].old_value
        lines.append(f"Type: {change_type}, since the old value is {old_value}.")
    if explanation.required_evidence:
        lines.append(f"This type is applied only if {explanation.required_evidence}.")
    if audit["copies"] > 1:
        lines.append(f"The table has {audit['copies']:,} identical copies of this row.")
    return lines


def _describe_finding(explanation: Explanation) -> list[str]:
    if not (finding := explanation.finding):
        return []
    return [
        f"{finding.finding_id}, with {format_count(finding.cells, 'cell')}: {finding.description}",
        "garf review accepts, rejects or edits all of them.",
    ]


def _describe_rewrites(explanation: Explanation) -> list[str]:
    lines = []
    for rewrite in explanation.rewrites:
        change = f"{_quote_value(rewrite.conditions[rewrite.column])} -> {_quote_value(rewrite.value)}"
        lines += [rewrite.rule, f"    {change}"]
    return lines


def _format_rule_section(title: str, rules: list[RuleEvidence], explanation: Explanation) -> list[str]:
    lines = [line for rule in rules[:_MAX_RULES_PER_SECTION] for line in _describe_rule(rule, explanation)]
    if len(rules) > _MAX_RULES_PER_SECTION:
        lines.append(f"and {len(rules) - _MAX_RULES_PER_SECTION:,} more; see --json")
    return format_section(title, lines)


def _describe_rule(evidence: RuleEvidence, explanation: Explanation) -> list[str]:
    if not evidence.is_dependency_rule:
        if not evidence.is_violated:
            return [evidence.rule]
        proposal = "no replacement" if evidence.value is None else _quote_value(evidence.value)
        return [
            evidence.rule,
            f"    It proposes {proposal}. Support: {format_count(evidence.support, 'row')}.",
        ]
    if evidence.relation == Relation.NEUTRAL:
        return [f"{evidence.rule}: {evidence.note}."]
    sentences = _describe_group_counts(evidence, explanation)
    if evidence.is_after_repair:
        sentences.append("The rule applies to the row only after a repair.")
    if evidence.kind == "refinement":
        sentences.append("This is a refinement, and may have been counted after repairs.")
    if evidence.status != "trusted":
        sentences.append(f"The rule's status is {evidence.status}.")
    return [evidence.rule, "    " + " ".join(sentences)]


def _describe_group_counts(evidence: RuleEvidence, explanation: Explanation) -> list[str]:
    counts = [f"{_quote_value(count.value)} in {count.row_count:,}" for count in evidence.top_values]
    other_count = evidence.filled_count - sum(count.row_count for count in evidence.top_values)
    if other_count > 0:
        counts.append(f"others in {other_count:,}")
    if evidence.blank_count > 0:
        counts.append(f"blank in {evidence.blank_count:,}")
    sentences = [
        f"Of {format_count(evidence.filled_count + evidence.blank_count, 'row')}: {', '.join(counts)}."
    ]
    value = explanation.normalized_value or explanation.value
    if evidence.column != explanation.column:
        sentences.append(f"This row {'violates' if evidence.is_violated else 'matches'} the rule.")
    elif other_count > 0 and value and value not in (count.value for count in evidence.top_values):
        sentences.append(f"{_quote_value(value)} is in {evidence.observed_count:,}.")
    return sentences


def _describe_count_source(explanation: Explanation) -> list[str]:
    if not any(rule.top_values for rule in (*explanation.rules, *explanation.lhs_rules)):
        return []
    if explanation.count_source == "model":
        return ["The counts are from the model. The run's counts of its own rows are not stored."]
    suffix = " A later round may have counted again, after repairs." if explanation.round_count > 1 else ""
    return [f"The counts are from the input, before repairs.{suffix}"]


def _format_overrides(explanation: Explanation) -> list[str]:
    if explanation.input_source == InputSource.CORRECTION:
        return ["", "To override this, change the row in your corrections and run again."]
    if explanation.outcome == Outcome.USER_RULE or explanation.input_source == InputSource.TRUST:
        return ["", "To override this, remove the entry from your rules file and run again."]
    lines = []
    for override in explanation.overrides:
        lines += ["", f"To {format_text(override.purpose)}, add this to your --rules file and run again:"]
        snippet_lines = override.snippet.removesuffix("\n").split("\n")
        lines += [escape_control_characters(line, len(line)) for line in snippet_lines]
    if not lines and explanation.is_value_known and explanation.outcome not in NON_OVERRIDABLE_OUTCOMES:
        return ["", "If you know the correct value, add --should-be VALUE to get a rule that writes it."]
    return lines


def _quote_value(value: str | None) -> str:
    return f'"{format_text(value, _MAX_VALUE_LENGTH)}"' if value else "(blank)"
