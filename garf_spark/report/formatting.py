"""Format values and rules for the templates, and redact their cell values if `report_values` is off."""

from __future__ import annotations

from dataclasses import dataclass

from rapidfuzz.distance import Postfix, Prefix

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.formatting import format_text
from garf_spark.model.rule_listing import ACTIVE_STATUSES, list_cell_rules
from garf_spark.report.audit_digest import Record
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.rule_text import RuleTextParser
from garf_spark.user_rules.snippets import format_reject_entry, format_trust_entry

MAX_RULE_LENGTH = 400
MAX_VALUE_LENGTH = 120
MAX_KEY_LENGTH = 60
DIFF_CONTEXT_LENGTH = 30
MAX_SNIPPET_LENGTH = 5_000
REDACTED = "…"
# A condition or a path can contain a cell value.
SENSITIVE_SETTINGS = ("where", "rules", "corrections", "reference", "metrics_table", "scratch", "checkpoints")
_LABEL_BY_KIND = {
    "blank": "blank",
    "variant": "case or spacing",
    "typo": "typo",
    "format": "format",
    "unknown": "unknown value",
    "swap": "another valid value",
    "word": "misspelled word",
    "stray": "stray characters",
    "misplaced": "misplaced value",
    "reference": "conflict with a reference table",
}
_RULE_FIELDS = ("kind", "status", "support", "violations", "confidence", "changed_count", "expected_wrong")


def get_kind_label(kind: str) -> str:
    """Return the display name of `kind`, the audit table's kind of error."""
    return _LABEL_BY_KIND.get(kind, kind)


@dataclass(frozen=True)
class ChangeTypeDescription:
    """Clauses that complete "The old value is" and "It is applied only if"."""

    old_value: str
    required_evidence: str


# In descending order of the information that a change can destroy.
CHANGE_TYPE_DESCRIPTIONS = {
    ChangeType.REPLACE.value: ChangeTypeDescription(
        "plausible",
        "nothing in the row explains the old value, and either two independent determinants agree on the "
        "new one or this column shows errors of this kind",
    ),
    ChangeType.FILL.value: ChangeTypeDescription(
        "blank or a placeholder",
        "the rows that supply the value are the same entity, and nothing in the row explains the blank",
    ),
    ChangeType.CORRECT.value: ChangeTypeDescription("not valid in its column", "the replacement is clear"),
    ChangeType.NORMALIZE.value: ChangeTypeDescription(
        "the same value in another form", "the two forms are equivalent, and the new form is the column's own"
    ),
}


@dataclass(frozen=True)
class DiffSegments:
    """A value, split around the substring in which it differs from another value."""

    prefix: str
    difference: str
    suffix: str


def diff_values(old_value: str, new_value: str) -> tuple[DiffSegments, DiffSegments]:
    """Split `old_value` and `new_value` at their common prefix and suffix, and truncate long segments."""
    prefix_length = Prefix.similarity(old_value, new_value)
    suffix_length = Postfix.similarity(old_value[prefix_length:], new_value[prefix_length:])
    if 3 * (prefix_length + suffix_length) < min(len(old_value), len(new_value)):
        # Unrelated values share a few characters by chance.
        prefix_length = suffix_length = 0
    prefix = old_value[:prefix_length]
    suffix = old_value[len(old_value) - suffix_length :]
    if max(len(old_value), len(new_value)) > MAX_VALUE_LENGTH:
        prefix = prefix if prefix_length <= DIFF_CONTEXT_LENGTH else "..." + prefix[-DIFF_CONTEXT_LENGTH:]
        suffix = suffix if suffix_length <= DIFF_CONTEXT_LENGTH else suffix[:DIFF_CONTEXT_LENGTH] + "..."

    def split_value(value: str) -> DiffSegments:
        difference = format_text(value[prefix_length : len(value) - suffix_length], MAX_VALUE_LENGTH)
        return DiffSegments(format_text(prefix), difference, format_text(suffix))

    return split_value(old_value), split_value(new_value)


class ReportFormatter:
    """Converts rules and row identifiers to the text that the templates display.

    Args:
        parameters: The model that produced them.
        show_values: If false, cell values, keys, row hashes and snippets are omitted.
        row_identity: What the audit table's `row` contains: "position", "key" or "hash".
    """

    def __init__(
        self, parameters: ModelParameters, show_values: bool, row_identity: str = "position"
    ) -> None:
        self.show_values = show_values
        self.rule_parser = RuleTextParser(parameters.plan)
        self._row_identity = row_identity
        self._value_rule_by_text = {
            rule.text: {"rule": rule.text, "kind": rule.name, "lhs": rule.lhs, "rhs_value": None}
            for rule in list_cell_rules(parameters)
        }

    def format_rule(self, rule: Record, include_snippet: bool = True) -> Record:
        """Format a `rule` of the rule table. With `include_snippet`, add one that reverses its status."""
        format_entry = format_reject_entry if rule["status"] in ACTIVE_STATUSES else format_trust_entry
        # The user reverses an entry of the rules file by deleting it.
        include_snippet = include_snippet and rule["status"] != "rejected" and rule["kind"] != "given"
        snippet = format_entry(rule) if include_snippet and self.show_values else ""
        return {name: rule[name] for name in _RULE_FIELDS} | {
            "text": format_text(rule["rule"], MAX_RULE_LENGTH) if self.show_values else _redact_rule(rule),
            "snippet": snippet if len(snippet) <= MAX_SNIPPET_LENGTH else "",
        }

    def format_rule_text(self, rule_text: str | None, column: str) -> str:
        """Truncate or redact `rule_text`, the rule of an audit row about `column`."""
        if self.show_values or not rule_text:
            return format_text(rule_text or "", MAX_RULE_LENGTH)
        if rule_text in self._value_rule_by_text:
            return _redact_rule(self._value_rule_by_text[rule_text])
        lhs_cells = self.rule_parser.parse_lhs(rule_text, column)
        if lhs_cells is None:
            return REDACTED
        return _redact_rule({"lhs": list(lhs_cells), "rhs": column, "rhs_value": ""})

    def format_row_label(self, row: str | None, position: int | None) -> str:
        """Name a table row by the audit table's `row` or `position`, or return "" if neither can be shown."""
        if self._row_identity == "position" or (not self.show_values and position is not None):
            return f"row {row if position is None else position}"
        # A key is a cell value, and a hash would confirm a guess of the row's values.
        if not self.show_values or row is None:
            return ""
        return f"{'key' if self._row_identity == 'key' else 'row'} {format_text(row, MAX_KEY_LENGTH)}"


def _redact_rule(rule: Record) -> str:
    """Describe `rule` by its columns only. Even the text of a value rule can quote substrings of cells."""
    if rule["rhs_value"] is None:
        return format_text(f"{rule['kind']} rule of {', '.join(rule['lhs'])}", MAX_RULE_LENGTH)
    conditions = ", ".join(f"{name} = {REDACTED}" for name in rule["lhs"])
    return format_text(f"[{conditions}] -> [{rule['rhs']} = {REDACTED}]", MAX_RULE_LENGTH)
