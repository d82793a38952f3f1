"""Formats findings for a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from garf_spark.core.formatting import format_count, format_percent, format_value_pair
from garf_spark.core.terminal_text import escape_control_characters

_INDENT = " " * 6
_MAX_ROW_LENGTH = 60


def format_finding_sections(
    findings: Sequence[Mapping[str, Any]], total_count: int, open_count: int, example_count: int = 0
) -> list[str]:
    """Return a section for the findings that have suggestions, and one for the others.

    Args:
        findings: The fields of each finding to show.
        total_count: The number of findings from which they were selected.
        open_count: The number of those that have suggestions.
        example_count: The maximum number of examples to show for each finding.
    """
    lines = []
    for title, is_open, count in (
        ("Findings to review", True, open_count),
        ("Applied findings", False, total_count - open_count),
    ):
        shown = [finding for finding in findings if bool(finding["suggested"]) == is_open]
        if count:
            lines += ["", f"{title} ({len(shown):,} of {count:,})" if len(shown) < count else title]
        for finding in shown:
            lines += _format_finding(finding, example_count)
    return lines


def _format_finding(finding: Mapping[str, Any], example_count: int) -> list[str]:
    counts = []
    if finding["suggested"]:
        probability = format_percent(finding["suggestion_probability"])
        counts.append(f"{format_count(finding['suggested'], 'cell')} listed, probability {probability}")
        counts += [f"{finding['changed']:,} changed"] if finding["changed"] else []
    else:
        probability = format_percent(finding["probability"])
        counts.append(f"{format_count(finding['changed'], 'cell')} changed, probability {probability}")
    lines = [
        f"  {finding['finding_id']}  {'; '.join(counts)}",
        _INDENT + escape_control_characters(finding["description"]),
    ]
    if example_count:
        # As in the description, the cells that need a decision come first.
        examples = sorted(finding["examples"], key=lambda example: example["applied"])[:example_count]
        width = max(len(f"{example['cells']:,}") for example in examples)
        lines += [
            f"{_INDENT}  {example['cells']:>{width},}  {_format_example(example)}" for example in examples
        ]
        if omitted_count := finding["distinct_values"] - len(examples):
            lines.append(f"{_INDENT}  and {format_count(omitted_count, 'more pair')} of values")
    return lines


def _format_example(example: Mapping[str, Any]) -> str:
    old_text, new_text = format_value_pair(example["old_value"], example["new_value"])
    change = old_text if example["new_value"] is None else f"{old_text} -> {new_text}"
    details = ["changed" if example["applied"] else "listed", format_percent(example["probability"])]
    if example["row"] is not None:
        details.append(f"row {escape_control_characters(example['row'], _MAX_ROW_LENGTH)}")
    return f"{change} ({', '.join(details)})"
