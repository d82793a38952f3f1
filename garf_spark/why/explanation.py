"""The result types of `garf why`. The values of the enums are published in its JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from garf_spark.findings.finding import Finding

# One row of the audit table, by column name.
AuditRow = dict[str, Any]


class Outcome(StrEnum):
    """What the run did with the cell. docs/why.md defines each value."""

    CHANGED = "changed"
    SUGGESTED = "suggested"
    DRIFT = "drift"
    FLAGGED = "flagged"
    VIOLATES_RULE = "doubted"
    MATCHES_RULES = "agrees"
    NO_RULE = "no rule"
    PROTECTED = "protected"
    PASSED_THROUGH = "passed through"
    OUTSIDE_WHERE = "outside where"
    USER_RULE = "your rule"
    UNLISTED = "unlisted"


class WriteStatus(StrEnum):
    """Whether an applied change is in the table."""

    WRITTEN = "written"
    DRY_RUN = "dry run"
    STOPPED = "stopped"
    SKIPPED = "skipped"
    UNDONE = "undone"


class InputSource(StrEnum):
    """The input of the user that gives an audit row its new value."""

    TRUST = "trust"
    ACCEPTANCE = "accept"
    EDIT = "edit"
    CORRECTION = "correction"
    REFERENCE = "reference"


class Relation(StrEnum):
    """How a rule relates to the input value of its right-hand cell."""

    SUPPORTS = "for"
    CONTRADICTS = "against"
    NEUTRAL = "silent"


@dataclass(frozen=True)
class ValueCount:
    value: str
    row_count: int


@dataclass
class RuleEvidence:
    """One rule's evidence about the input value of its right-hand cell.

    Attributes:
        rule: The rule's text, or the dependency's if the row's group has no rule.
        column: The right-hand column.
        relation: Whether the rule supports or contradicts the value.
        kind: "dependency", "refinement", or the name of a value rule or a normalization rule.
        value: The rule's right-hand value.
        support: The number of rows that match the rule.
        conditions: The left-hand values by column name, which identify the row's group.
        filled_count: The group's rows with a non-blank right-hand value.
        blank_count: The group's rows with a blank one.
        observed_count: The group's rows with the same value as this row.
        top_values: The group's most frequent non-blank values.
        status: The rule's status, as in the rule table.
        is_after_repair: Whether the row meets `conditions` only after a repair. It is then not in the counts.
        note: For a dependency, why it is neutral. For a value rule, the kind of error that it detects.
    """

    rule: str
    column: str
    relation: Relation
    kind: str
    value: str | None = None
    support: int = 0
    conditions: dict[str, str] = field(default_factory=dict)
    filled_count: int = 0
    blank_count: int = 0
    observed_count: int = 0
    top_values: list[ValueCount] = field(default_factory=list)
    status: str = "trusted"
    is_after_repair: bool = False
    note: str = ""

    @property
    def is_dependency_rule(self) -> bool:
        return self.kind in ("dependency", "refinement")

    @property
    def is_violated(self) -> bool:
        return self.relation == Relation.CONTRADICTS


@dataclass(frozen=True)
class UserRuleMatch:
    """An entry of the user's rules file that applies to the cell."""

    action: str
    subject: str
    # Whether it forbids every change, or the change that a violated rule proposes.
    forbids_change: bool = False


@dataclass(frozen=True)
class CellChange:
    old_value: str | None
    new_value: str


@dataclass(frozen=True)
class Override:
    """A rules-file snippet that reverses the run's decision. `purpose` completes "To ..."."""

    purpose: str
    snippet: str


@dataclass
class Explanation:
    """Why one cell was or was not changed.

    Attributes:
        row: The row's identifier, as `--row` accepts it.
        column: The column name.
        value: The input value. None is null, or unknown if `is_value_known` is false.
        is_value_known: Whether a stored table or the audit table contains the input value.
        outcome: What the run did with the cell.
        write_status: Set only for the outcome `changed`.
        audit: Selected columns of the cell's audit row, if it has one.
        finding: The finding of that audit row, if the output has findings.
        input_source: The origin of that audit row, unless it was learned.
        required_evidence: The condition for applying the audit row's `change_type`. None if it was forced.
        reasons: Sentences that explain `outcome`.
        rewrites: The normalization rules that rewrite the cell, in order, with their input as `conditions`.
        normalized_value: The result of `rewrites`, if that is the value that the other rules read.
        rules: Rules with the cell on their right-hand side.
        lhs_rules: Rules with the cell on their left-hand side.
        user_rule_matches: The entries of the rules file that apply to the cell.
        count_source: "input" if the counts are of the run's rows, "model" if of the model's training rows.
        round_count: The run's number of co-cleaning rounds.
        other_changes: The row's other applied changes, by column name.
        overrides: Snippets that reverse the decision.
        missing_evidence: Sentences about evidence that is unavailable.
    """

    row: str
    column: str
    value: str | None
    is_value_known: bool
    outcome: Outcome = Outcome.UNLISTED
    write_status: WriteStatus | None = None
    audit: AuditRow | None = None
    finding: Finding | None = None
    input_source: InputSource | None = None
    required_evidence: str | None = None
    reasons: list[str] = field(default_factory=list)
    rewrites: list[RuleEvidence] = field(default_factory=list)
    normalized_value: str | None = None
    rules: list[RuleEvidence] = field(default_factory=list)
    lhs_rules: list[RuleEvidence] = field(default_factory=list)
    user_rule_matches: list[UserRuleMatch] = field(default_factory=list)
    count_source: str = "input"
    round_count: int = 1
    other_changes: dict[str, CellChange] = field(default_factory=dict)
    overrides: list[Override] = field(default_factory=list)
    missing_evidence: list[str] = field(default_factory=list)
