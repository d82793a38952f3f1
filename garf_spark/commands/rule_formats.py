"""The output formats of `garf rules`."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from garf_spark.core.spreadsheet_text import escape_formulas
from garf_spark.core.terminal_text import escape_control_characters

if TYPE_CHECKING:
    import pyarrow as pa


def _format_text(rules: pa.Table) -> str:
    lines = [f"{'Support':>10} {'Violations':>10} {'Confidence':>12}  {'Status':<11} Rule"]
    for rule in rules.to_pylist():
        violations = "" if rule["violations"] is None else f"{rule['violations']:,}"
        confidence = "" if rule["confidence"] is None else f"{rule['confidence']:,.1f}"
        statistics = f"{rule['support']:>10,} {violations:>10} {confidence:>12}"
        status = escape_control_characters(rule["status"])
        lines.append(f"{statistics}  {status:<11} {escape_control_characters(rule['rule'])}")
    return "\n".join(lines) if len(rules) else "No rule matches."


def _format_json(rules: pa.Table) -> str:
    return "[" + ",\n ".join(map(json.dumps, rules.to_pylist())) + "]"


def _format_csv(rules: pa.Table) -> str:
    buffer = io.StringIO()
    rows = (map(_escape_csv_value, rule.values()) for rule in rules.to_pylist())
    csv.writer(buffer, lineterminator="\n").writerows([rules.column_names, *rows])
    return buffer.getvalue().removesuffix("\n")


def _escape_csv_value(value: object) -> object:
    """Encode a list as JSON, and escape control characters and spreadsheet formulas."""
    if isinstance(value, list):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    return escape_formulas(escape_control_characters(value, len(value)))


def _format_reject_entries(rules: pa.Table) -> str:
    from garf_spark.user_rules.snippets import format_reject_entry

    return "".join(map(format_reject_entry, rules.to_pylist())).removesuffix("\n")


def _format_trust_entries(rules: pa.Table) -> str:
    from garf_spark.user_rules.snippets import format_trust_entry

    return "".join(map(format_trust_entry, rules.to_pylist())).removesuffix("\n")


FORMATTER_BY_NAME: dict[str, Callable[[pa.Table], str]] = {
    "text": _format_text,
    "json": _format_json,
    "csv": _format_csv,
    "reject": _format_reject_entries,
    "trust": _format_trust_entries,
}
