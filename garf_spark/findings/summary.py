"""The keys of a run's summary that come from its findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from garf_spark.findings.finding import Finding
from garf_spark.rules.change_types import ChangeType

# The number of findings with suggestions, and of other findings, that the summary has.
MAX_SUMMARY_FINDINGS = 8
MAX_EXAMPLES = 5
_BRIEF_FIELDS = (
    *("finding_id", "column", "description", "cells", "changed", "suggested"),
    *("probability", "suggestion_probability"),
)


def summarize_findings(findings: Sequence[Finding]) -> dict[str, Any]:
    """Return the summary's `findings` and `examples` for `findings`, which are in their stored order."""
    open_findings = [finding for finding in findings if finding.suggested]
    applied_findings = [finding for finding in findings if not finding.suggested]
    largest = open_findings[:MAX_SUMMARY_FINDINGS] + applied_findings[:MAX_SUMMARY_FINDINGS]
    return {
        "findings": {
            "count": len(findings),
            "with_suggestions": len(open_findings),
            "largest": [{name: getattr(finding, name) for name in _BRIEF_FIELDS} for finding in largest],
        },
        "examples": _select_examples(findings),
    }


def _select_examples(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    """Return one change for each of a few columns. Repairs precede normalizations."""
    example_by_column: dict[str, dict[str, Any]] = {}
    for finding in sorted(
        findings, key=lambda finding: (finding.change_type == ChangeType.NORMALIZE, -finding.changed)
    ):
        changes = [example for example in finding.examples if example.applied and finding.changed]
        if example := max(changes, key=lambda example: example.probability, default=None):
            example_by_column.setdefault(
                example.column,
                {
                    "column": example.column,
                    "old": example.old_value,
                    "new": example.new_value,
                    "rule": example.rule,
                    "change_type": finding.change_type,
                },
            )
    return list(example_by_column.values())[:MAX_EXAMPLES]
