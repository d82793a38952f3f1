"""Format the findings for `findings.html`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from garf_spark.core.formatting import format_text
from garf_spark.findings.finding import MIN_LEADING_PROBABILITY, Finding, FindingExample
from garf_spark.report.formatting import DiffSegments, ReportFormatter, diff_values
from garf_spark.rules.finding_types import FindingType

# More findings exceed the size limit of the page, even without their examples.
MAX_FINDINGS = 10_000
MAX_DESCRIPTION_LENGTH = 400
# A decision on a value needs its complete text, which the page omits beyond this length.
MAX_EXACT_LENGTH = 5_000


@dataclass(frozen=True)
class ExampleItem:
    """An example of a finding, as the page shows it.

    Attributes:
        example: The counts. The template must not read its values, which are not redacted.
        diff: The old and the new value, or None without cell values.
        old_json: The exact old value as JSON, or "" if the page offers no decision on it.
        rule_text: The rule of one of its cells.
        row_label: The row of that cell, or "".
    """

    example: FindingExample
    diff: tuple[DiffSegments, DiffSegments] | None
    old_json: str
    rule_text: str
    row_label: str


@dataclass(frozen=True)
class FindingItem:
    """A finding, as the page shows it.

    Attributes:
        finding: The counts. The template must not read its text, which is not redacted.
        formatter: Redacts the cell values.
    """

    finding: Finding
    formatter: ReportFormatter

    @property
    def description(self) -> str:
        finding = self.finding
        text = finding.description if self.formatter.show_values else finding.redacted_description
        return format_text(text, MAX_DESCRIPTION_LENGTH)

    @property
    def min_change_probability(self) -> float | None:
        """The lowest probability of an applied example, or None unless some change is an estimate."""
        probabilities = [example.probability for example in self.finding.examples if example.applied]
        return min(probabilities, default=None) if self.finding.changed > self.finding.forced else None

    @property
    def is_improbable(self) -> bool:
        """Whether the finding lists cells that are probably correct."""
        probability = self.finding.suggestion_probability
        return probability is not None and probability < MIN_LEADING_PROBABILITY

    @property
    def script_data(self) -> dict[str, Any]:
        """What `review.js` needs to filter, sort and decide the finding. False and zero are omitted."""
        finding = self.finding
        targets = self._list_targets()
        is_rewrite = finding.finding_type is FindingType.REWRITE
        direction = finding.rewrite_direction
        has_applied_reverse = direction is not None and direction.has_applied_reverse
        data = {
            "column": finding.column,
            "changeType": finding.change_type,
            "changed": finding.changed,
            "suggested": finding.suggested,
            "flagged": finding.flagged,
            "forced": finding.forced,
            "overTime": finding.changed_over_time,
            "expectedWrong": round(finding.expected_wrong, 4),
            "minProbability": round(self.min_change_probability or 0, 6),
            "suggestionProbability": round(finding.suggestion_probability or 0, 4),
            "isImprobable": self.is_improbable,
            "targets": targets,
            "isMirrored": finding.is_mirrored,
            "acceptsOneDirection": has_applied_reverse,
            # Without its new value, an accepted rewrite would also force future proposals of the reverse.
            "isAcceptable": finding.flagged < finding.cells
            and (not is_rewrite or len(targets) == 1 or (bool(targets) and has_applied_reverse)),
            "isEditable": self.formatter.show_values and finding.kind != "misplaced",
        }
        return {name: value for name, value in data.items() if value}

    def format_examples(self, limit: int) -> list[ExampleItem]:
        """Format up to `limit` examples. The suggestions come first, since they await a decision."""
        examples = sorted(self.finding.examples, key=lambda example: example.applied)
        return [self._format_example(example) for example in examples[:limit]]

    def _list_targets(self) -> list[str]:
        """Return the one new value of a rewrite, or both values of a mirrored one."""
        direction = self.finding.rewrite_direction
        if direction is None or not direction.new_value:
            return []
        targets = [direction.new_value]
        if self.finding.is_mirrored:
            targets.append(direction.old_value)
        is_shown = self.formatter.show_values and all(len(value) <= MAX_EXACT_LENGTH for value in targets)
        return targets if is_shown else []

    def _format_example(self, example: FindingExample) -> ExampleItem:
        show_values = self.formatter.show_values
        is_decidable = (
            show_values
            and self.finding.finding_type is not FindingType.REWRITE
            and len(example.old_value) <= MAX_EXACT_LENGTH
        )
        return ExampleItem(
            example,
            diff_values(example.old_value, example.new_value or "") if show_values else None,
            json.dumps(example.old_value) if is_decidable else "",
            self.formatter.format_rule_text(example.rule, example.column),
            self.formatter.format_row_label(example.row, example.position),
        )


def build_findings_context(findings: Sequence[Finding], formatter: ReportFormatter) -> dict[str, Any]:
    """Return the template variables for `findings`, whose values `formatter` redacts."""
    items = [FindingItem(finding, formatter) for finding in findings]
    probabilities = [item.min_change_probability for item in items]
    return {
        "finding_items": items[:MAX_FINDINGS],
        "finding_count": len(items),
        "open_finding_count": sum(finding.suggested > 0 for finding in findings),
        "min_change_probability": min((value for value in probabilities if value is not None), default=None),
    }
