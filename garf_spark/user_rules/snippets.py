"""Formats entries that a user can paste into a rules file. Any concatenation of them is a valid file.

A `record` is a row of the audit table (column, old_value, new_value, kind, rule) or of a model's rules
(rule, kind, lhs, lhs_values, rhs, rhs_value). The result is "" if no entry applies.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES, find_rule_name

# By an audit row's `kind`: the value rule that reports it, a second value rule that does too, and the suffix
# of the second one's text.
_VALUE_RULES_BY_KIND = {
    "typo": ("spelling", "words", "that word"),
    "word": ("words", "", ""),
    "variant": ("variants", "", ""),
    "format": ("format", "", ""),
    "stray": ("stray", "escapes", "a plain apostrophe"),
    "misplaced": ("merged", "exchanged", "exchange them"),
}
_PLAIN_NAME = re.compile(r"\w+( \w+)*")


def format_reject_entry(record: Mapping[str, Any]) -> str:
    """Return the entry that suppresses the change or suggestion in `record`, or all changes of its rule."""
    if "old_value" not in record:
        return _format_listed_rule_entry("reject", record)
    column = record["column"]
    old_value = record["old_value"] or ""
    new_value = record["new_value"]
    if new_value is None:
        return format_entry({"keep": [old_value], "column": column})
    if not (rule_name := _get_value_rule_name(record)):
        return format_entry({"reject": record["rule"], "column": column})
    if record["kind"] in ("misplaced", *NORMALIZATION_RULE_NAMES):
        return format_entry({"reject": rule_name, "column": column, "old": old_value, "new": new_value})
    return format_entry({"reject": {"if": {column: old_value}, "then": {column: new_value}}})


def format_trust_entry(record: Mapping[str, Any]) -> str:
    """Return the entry that applies the suggestion in `record`, or that trusts its rule."""
    if "old_value" not in record:
        return _format_listed_rule_entry("trust", record)
    column = record["column"]
    old_value = record["old_value"] or ""
    new_value = record["new_value"]
    if not new_value:
        return ""
    if rule_name := _get_value_rule_name(record):
        return format_entry({"trust": rule_name, "column": column, "old": old_value, "new": new_value})
    return format_entry({"trust": record["rule"], "column": column, "old": old_value})


def format_reject_dependency_entry(lhs: Sequence[str], rhs: str) -> str:
    """Return the entry that rejects the dependency from the columns `lhs` to the column `rhs`."""
    if all(map(_PLAIN_NAME.fullmatch, (*lhs, rhs))):
        return format_entry({"reject": f"[{', '.join(lhs)}] -> {rhs}"})
    return format_entry({"reject": {"if": list(lhs), "then": rhs}})


def _format_listed_rule_entry(action: str, rule: Mapping[str, Any]) -> str:
    if rule["rhs_value"] is None:
        if find_rule_name(rule["rule"]) == rule["kind"]:
            return format_entry({action: rule["rule"]})
        return format_entry({action: rule["kind"], "column": rule["lhs"][0]})
    conditions = dict(zip(rule["lhs"], rule["lhs_values"], strict=True))
    return format_entry({action: {"if": conditions, "then": {rule["rhs"]: rule["rhs_value"]}}})


def _get_value_rule_name(audit_row: Mapping[str, Any]) -> str | None:
    """Return the name of the rule that proposed `audit_row`, or None if a dependency did."""
    kind = audit_row["kind"]
    if kind in NORMALIZATION_RULE_NAMES:
        return str(kind)
    if rule_name := find_rule_name(audit_row["rule"]):
        return rule_name
    has_arrow_notation = audit_row["rule"].endswith(
        f'] -> [{audit_row["column"]} = "{audit_row["new_value"]}"]'
    )
    if kind not in _VALUE_RULES_BY_KIND or (has_arrow_notation and kind not in ("stray", "misplaced")):
        return None
    first_name, second_name, second_suffix = _VALUE_RULES_BY_KIND[kind]
    return second_name if second_name and audit_row["rule"].endswith(second_suffix) else first_name


class _EscapingDumper(yaml.SafeDumper):
    """Escapes line breaks and non-printable characters, so that copying and pasting preserves them."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, None if value.isprintable() else '"')

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        # With allow_unicode, PyYAML writes bidirectional controls and zero-width characters unescaped.
        self.allow_unicode = text.isprintable()
        super().write_double_quoted(text, split)
        self.allow_unicode = True


def format_entry(fields: Mapping[str, Any]) -> str:
    """Return the entry with the keys and values `fields`."""
    has_nested_value = any(not isinstance(value, str) for value in fields.values())
    return yaml.dump(
        [dict(fields)],
        Dumper=_EscapingDumper,
        sort_keys=False,
        allow_unicode=True,
        width=2**30,
        default_flow_style=None if has_nested_value else False,
    )
