"""The type of a finding. Its fields are the columns of findings.parquet."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from garf_spark.rules.finding_types import FindingType

# Less probable suggestions follow the others, however many they are. The engine itself lists none below it.
MIN_LEADING_PROBABILITY = 0.1


@dataclass(frozen=True)
class FindingExample:
    """The cells of a finding that have the same column, old value, new value and `applied`.

    Attributes:
        column: Their column.
        old_value: The observed value; empty for a blank.
        new_value: The proposed value, or None if no replacement is known.
        applied: Whether the cells are changed.
        cells: Their number.
        probability: Their mean probability.
        rule: The audit table's `rule` for one of these cells, as are the remaining attributes.
        kind: Its error type.
        support: The rows that support its rule.
        row: Its row, or None if only a hash identifies rows.
        position: Its row's index in a single input file, or None.
    """

    column: str
    old_value: str
    new_value: str | None
    applied: bool
    cells: int
    probability: float
    rule: str
    kind: str
    support: int
    row: str | None
    position: int | None


class RewriteDirection(NamedTuple):
    """The more frequent direction of a rewrite, which accepting the finding applies.

    Attributes:
        old_value: The value that is replaced.
        new_value: Its replacement.
        has_applied_reverse: Whether the run applies repairs in the opposite direction. An acceptance then
            covers only `old_value`, because naming `new_value` as the target would withdraw them.
    """

    old_value: str
    new_value: str
    has_applied_reverse: bool


@dataclass(frozen=True)
class Finding:
    """The audit rows with one `finding_id`.

    Attributes:
        finding_id: The id, which is the same in every run.
        column: The column of the first example. Only a rule that moves values spans two columns.
        description: One sentence that says what is wrong and what would change.
        cells: The sum of `changed` and `suggested`.
        changed: The cells that are changed.
        suggested: The cells that are only listed.
        probability: The mean probability of all cells.
        suggestion_probability: The mean probability of the `suggested` cells, or None without any.
        min_probability: The lowest probability of a cell.
        finding_type: What the cells have in common.
        change_type: The audit table's `change_type` for the first example.
        kind: The audit table's `kind` for the first example.
        flagged: The suggested cells that have no new value.
        forced: The changed cells that the user's input forces.
        changed_over_time: The cells with the audit table's `changed_over_time`.
        mirrored: The suggested cells whose reverse, from the new to the old value, is also suggested.
        expected_wrong: The sum of 1 - probability over the changed cells.
        distinct_values: The number of examples before their truncation.
        redacted_description: `description` without any cell value.
        examples: The largest suggested and applied examples by descending `cells`, and the least probable.
    """

    finding_id: str
    column: str
    description: str
    cells: int
    changed: int
    suggested: int
    probability: float
    suggestion_probability: float | None
    min_probability: float
    finding_type: FindingType
    change_type: str
    kind: str
    flagged: int
    forced: int
    changed_over_time: int
    mirrored: int
    expected_wrong: float
    distinct_values: int
    redacted_description: str
    examples: tuple[FindingExample, ...]

    @property
    def rewrite_direction(self) -> RewriteDirection | None:
        """The direction of the largest example, or None unless the finding is a rewrite."""
        if self.finding_type is not FindingType.REWRITE:
            return None
        largest = self.examples[0]
        if largest.new_value is None:
            return None
        has_applied_reverse = any(
            example.applied and example.old_value == largest.new_value for example in self.examples
        )
        return RewriteDirection(largest.old_value, largest.new_value, has_applied_reverse)

    @property
    def is_mirrored(self) -> bool:
        """Whether the finding is one pair of values in both directions, so that accepting needs a target."""
        old_values = {example.old_value for example in self.examples}
        return self.finding_type is FindingType.REWRITE and any(
            example.new_value in old_values for example in self.examples
        )


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` by descending `suggested`, then `cells`, so that those awaiting a decision lead."""

    def get_sort_key(finding: Finding) -> tuple[bool, bool, int, int, str]:
        is_improbable = (finding.suggestion_probability or 0) < MIN_LEADING_PROBABILITY
        return not finding.suggested, is_improbable, -finding.suggested, -finding.cells, finding.finding_id

    return sorted(findings, key=get_sort_key)


def update_changed_counts(findings: Iterable[Finding], changed_by_id: Mapping[str, int]) -> list[Finding]:
    """Return `findings` with the counts of `changed_by_id`, after a MERGE has skipped some of their cells."""
    updated_findings = []
    for finding in findings:
        changed_count = changed_by_id.get(finding.finding_id, 0)
        if changed_count != finding.changed:
            finding = replace(
                finding,
                changed=changed_count,
                suggested=finding.cells - changed_count,
                forced=min(finding.forced, changed_count),
                suggestion_probability=finding.suggestion_probability or finding.probability,
            )
        updated_findings.append(finding)
    return sort_findings(updated_findings)
