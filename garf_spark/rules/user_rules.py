"""The entries of a rules file, as a model stores them. Columns are indices, and values are strings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from garf_spark.rules.decisions import DECISION_ACTION, Decision
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.references import REFERENCE_ACTION, ReferenceMapping
from garf_spark.rules.row_checks import RowCheck
from garf_spark.rules.rule_names import IMPLIED_RULE_NAMES
from garf_spark.rules.rule_table import RuleTable, build_rule_tables

ANY_COLUMN = -1


@dataclass(frozen=True)
class ValueRuleSelector:
    """The changes of one type of value or normalization rule, such as `spelling`, in `column` or ANY_COLUMN.

    If `old_value` and `new_value` are set, only that change is selected. If `rule_text` is set, only the rule
    with that text is.
    """

    rule_name: str
    column: int
    old_value: str | None = None
    new_value: str | None = None
    rule_text: str | None = None

    def selects_rule(self, rule_name: str, column: int, rule_text: str) -> bool:
        """Whether it selects some change to `column` by the rule with this `rule_name` and `rule_text`."""
        return (
            rule_name in (self.rule_name, *IMPLIED_RULE_NAMES.get(self.rule_name, ()))
            and self.column in (column, ANY_COLUMN)
            and self.rule_text in (rule_text, None)
        )


@dataclass(frozen=True)
class ProtectedValue:
    """A value of `column`, which may be ANY_COLUMN, that never changes. None protects the whole column."""

    column: int
    value: str | None = None


RuleEntry = Rule | Dependency | ValueRuleSelector | ProtectedValue | Decision | RowCheck | ReferenceMapping


@dataclass(frozen=True)
class UserRules:
    """The user's entries, by action and type.

    A rule's left-hand side may include its right-hand column. It then applies only to that original value.

    Attributes:
        trusted_rules: Rules that are enforced whatever the counts.
        trusted_dependencies: Dependencies whose majority value is enforced in each group.
        trusted_value_rules: Value rule candidates that are applied whatever their probability.
        rejected_rules: Changes that are never made, whichever rule proposes them.
        rejected_dependencies: Dependencies whose proposals are discarded.
        rejected_value_rules: Value rule candidates that are discarded.
        protected_values: The values and columns of `keep` entries.
        checked_dependencies: Dependencies that are always counted, and may have exceptions.
        refinements: Pairs of a checked dependency and the longer one that separates its exceptions.
        cell_rules: Trusted rules that act on the rows after scoring, and so are never evidence.
        decisions: The last decision on each finding.
        row_checks: The SQL conditions that the repaired rows are tested against.
        references: The column mappings of the reference tables.
    """

    trusted_rules: tuple[Rule, ...] = ()
    trusted_dependencies: tuple[Dependency, ...] = ()
    trusted_value_rules: tuple[ValueRuleSelector, ...] = ()
    rejected_rules: tuple[Rule, ...] = ()
    rejected_dependencies: tuple[Dependency, ...] = ()
    rejected_value_rules: tuple[ValueRuleSelector, ...] = ()
    protected_values: tuple[ProtectedValue, ...] = ()
    checked_dependencies: tuple[Dependency, ...] = ()
    refinements: tuple[tuple[Dependency, Dependency], ...] = ()
    cell_rules: tuple[Rule, ...] = ()
    decisions: tuple[Decision, ...] = ()
    row_checks: tuple[RowCheck, ...] = ()
    references: tuple[ReferenceMapping, ...] = ()

    def __bool__(self) -> bool:
        """Whether any entry takes part in scoring. The other entries act on the final proposals."""
        return bool(
            self.required_dependencies
            or self.trusted_rules
            or self.trusted_value_rules
            or self.rejected_rules
            or self.rejected_dependencies
            or self.rejected_value_rules
            or self.protected_values
        )

    def __or__(self, other: UserRules) -> UserRules:
        """Return the entries of both, in order and without duplicates."""
        other_entries = other._get_entries_by_field()
        merged_entries: dict[str, Any] = {
            name: _deduplicate_entries((*entries, *other_entries[name]))
            for name, entries in self._get_entries_by_field().items()
        }
        return UserRules(**merged_entries)

    def _get_entries_by_field(self) -> dict[str, tuple[Any, ...]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_entries(cls, entries: Iterable[tuple[str, RuleEntry]]) -> UserRules:
        """Group `entries`, which are pairs of the action of a `RuleStatement` and its entry."""
        entries_by_field: dict[str, list[RuleEntry]] = defaultdict(list)
        for action, entry in entries:
            entries_by_field[_FIELD_NAMES[action, type(entry)]].append(entry)
        field_values: dict[str, Any] = {
            name: _deduplicate_entries(values) for name, values in entries_by_field.items()
        }
        return cls(**field_values)

    def list_entries(self) -> list[tuple[str, RuleEntry]]:
        """Return each entry with its action, as `from_entries` takes them."""
        return [
            *((action, entry) for (action, _), name in _FIELD_NAMES.items() for entry in getattr(self, name)),
            *(("trust", rule) for rule in self.cell_rules),
        ]

    def separate_cell_rules(self, key_columns: set[int]) -> UserRules:
        """Return a copy in which the trusted rules with a condition on all `key_columns` are cell rules.

        Scoring such a rule would add the key to a column group. That changes the sample of the error model,
        and so the probability of unrelated repairs. A rule whose result another entry reads is still scored.
        """
        conditions = {
            condition
            for rule in self.trusted_rules
            for condition in zip(rule.dependency.lhs, rule.lhs_values, strict=True)
            if condition[0] != rule.dependency.rhs
        }
        condition_columns = {column for dependency in self.trusted_dependencies for column in dependency.lhs}
        cell_rules = dict.fromkeys(
            rule
            for rule in self.trusted_rules
            if key_columns
            and key_columns.issubset(rule.dependency.lhs)
            and (rule.dependency.rhs, rule.rhs_value) not in conditions
            and rule.dependency.rhs not in condition_columns
        )
        scored_rules = tuple(rule for rule in self.trusted_rules if rule not in cell_rules)
        return replace(self, trusted_rules=scored_rules, cell_rules=(*self.cell_rules, *cell_rules))

    @property
    def required_dependencies(self) -> list[Dependency]:
        """The dependencies to count even if the generator does not propose them."""
        return [
            *self.trusted_dependencies,
            *self.checked_dependencies,
            *(child for _, child in self.refinements),
        ]

    @cached_property
    def required_columns_by_rhs(self) -> dict[int, set[int]]:
        """For each right-hand column, the columns that its owner group must contain, itself included."""
        columns_by_rhs: dict[int, set[int]] = defaultdict(set)
        for dependency in (
            *self.required_dependencies,
            *(rule.dependency for rule in (*self.trusted_rules, *self.rejected_rules)),
        ):
            columns_by_rhs[dependency.rhs] |= {*dependency.lhs, dependency.rhs}
        return dict(columns_by_rhs)

    @cached_property
    def protected_columns(self) -> set[int]:
        """The columns in which no value may change."""
        return {protected.column for protected in self.protected_values if protected.value is None}

    @cached_property
    def trusted_tables(self) -> Sequence[RuleTable]:
        return build_rule_tables(self.trusted_rules)

    @cached_property
    def rejected_tables(self) -> Sequence[RuleTable]:
        return build_rule_tables(self.rejected_rules)


def _deduplicate_entries(entries: Iterable[Any]) -> tuple[Any, ...]:
    """Return the distinct `entries` in order. A later decision on a finding replaces the earlier one."""
    entries_by_key = {entry.finding_id if isinstance(entry, Decision) else entry: entry for entry in entries}
    return tuple(entries_by_key.values())


NO_USER_RULES = UserRules()
# The field of `UserRules` for each action and entry type.
_FIELD_NAMES: dict[tuple[str, type], str] = {
    ("trust", Rule): "trusted_rules",
    ("trust", Dependency): "trusted_dependencies",
    ("trust", ValueRuleSelector): "trusted_value_rules",
    ("reject", Rule): "rejected_rules",
    ("reject", Dependency): "rejected_dependencies",
    ("reject", ValueRuleSelector): "rejected_value_rules",
    ("keep", ProtectedValue): "protected_values",
    ("check", Dependency): "checked_dependencies",
    ("check", RowCheck): "row_checks",
    (REFERENCE_ACTION, ReferenceMapping): "references",
    (DECISION_ACTION, Decision): "decisions",
}
