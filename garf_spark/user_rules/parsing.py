"""Parses the YAML entries of a rules file into statements about column indices. It does not import Spark."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from yaml import MappingNode, Node, ScalarNode

from garf_spark.core.field_paths import list_field_names
from garf_spark.core.names import suggest_name
from garf_spark.rules.decisions import DECISION_ACTION
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency, Rule
from garf_spark.rules.references import REFERENCE_ACTION
from garf_spark.rules.row_checks import RowCheck
from garf_spark.rules.rule_names import (
    ALL_NORMALIZATION_RULES,
    NORMALIZATION_RULE_NAMES,
    VALUE_RULE_NAMES,
    find_rule_name,
)
from garf_spark.rules.user_rules import ANY_COLUMN, ProtectedValue, RuleEntry, ValueRuleSelector
from garf_spark.user_rules import notation
from garf_spark.user_rules.decision_parsing import find_finding_id, parse_decision
from garf_spark.user_rules.reference_parsing import is_reference_entry, parse_reference
from garf_spark.user_rules.yaml_file import RulesFile, get_line_number

ACTIONS = ("trust", "check", "accept", "reject", "keep", REFERENCE_ACTION)
_RULE_NAMES = (*VALUE_RULE_NAMES, *NORMALIZATION_RULE_NAMES, ALL_NORMALIZATION_RULES)
# One `keep` entry expands to a statement for each pair of a column and a value.
MAX_STATEMENTS = 1_000_000
_OPTION_KEYS = ("column", "old", "new")
_IF_THEN_EXAMPLE = '{if: {Zip: "36301"}, then: {City: Dothan}}'


@dataclass(frozen=True)
class RuleStatement:
    """An entry with its action, which is one of ACTIONS or DECISION_ACTION, and its line in the file."""

    action: str
    entry: RuleEntry
    line_number: int


def parse_rules_file(path: str, column_names: Sequence[str]) -> list[RuleStatement]:
    """Return the statements of the file `path`, with each column as its index in `column_names`.

    Raises:
        GarfError: The file cannot be read, or has an invalid entry. The message names the line.
    """
    parser = _EntryParser(RulesFile(path), {name: index for index, name in enumerate(column_names)})
    statement_iterator = (
        statement
        for node in parser.rules_file.read_entry_nodes()
        for statement in parser.parse_statements(node)
    )
    statements = list(islice(statement_iterator, MAX_STATEMENTS))
    if excess_statement := next(statement_iterator, None):
        raise parser.rules_file.create_error(
            excess_statement.line_number,
            f"the entries expand to over {MAX_STATEMENTS:,} rules and kept values. "
            "To keep values in every column, leave out `columns`.",
        )
    return statements


@dataclass(frozen=True)
class _EntryParser:
    """In these methods, `operand` is the value of an entry's action key, and `options` has the rest."""

    rules_file: RulesFile
    column_indices: Mapping[str, int]

    def parse_statements(self, entry_node: Node) -> Iterator[RuleStatement]:
        """Yield the statements of `entry_node`. Only a `keep` entry can have more than one."""
        if is_reference_entry(entry_node):
            mapping = parse_reference(self.rules_file, entry_node, self._parse_column)
            yield RuleStatement(REFERENCE_ACTION, mapping, get_line_number(entry_node))
            return
        if find_finding_id(entry_node) is not None:
            decision = parse_decision(self.rules_file, entry_node, self._parse_column)
            yield RuleStatement(DECISION_ACTION, decision, get_line_number(entry_node))
            return
        options = self.rules_file.get_fields(entry_node, (*ACTIONS, *_OPTION_KEYS))
        actions = [key for key in options if key in ACTIONS]
        if len(actions) != 1:
            raise self.rules_file.create_error(
                options[actions[1]] if actions else entry_node,
                f"an entry needs exactly one of {', '.join(ACTIONS)}. Start each with a dash.",
            )
        (action,) = actions
        operand = options.pop(action)
        if action == "keep":
            yield from (
                RuleStatement(action, protected, get_line_number(node))
                for protected, node in self._parse_protected_values(operand, options)
            )
            return
        if (
            action == "check"
            and isinstance(operand, ScalarNode)
            and not operand.value.lstrip().startswith("[")
        ):
            self._validate_options(options, (), "a row check")
            yield RuleStatement(action, RowCheck(operand.value.strip()), get_line_number(operand))
            return
        entry = self._parse_entry(operand, options)
        if message := _find_action_error(action, entry):
            raise self.rules_file.create_error(operand, message)
        yield RuleStatement(action, entry, get_line_number(operand))

    def _parse_protected_values(
        self, operand: Node, options: Mapping[str, Node]
    ) -> Iterable[tuple[ProtectedValue, Node]]:
        """Return each value or column of a `keep` entry, with the node that names it."""
        if isinstance(operand, MappingNode):
            self._validate_options(options, (), "keep with a mapping")
            fields = self.rules_file.get_fields(operand, ("columns", "values"))
            column_nodes = self.rules_file.get_items(fields["columns"]) if "columns" in fields else []
            if "values" not in fields:
                return self._parse_protected_columns(column_nodes)
            value_nodes = self.rules_file.get_items(fields["values"])
        elif "column" in options:
            self._validate_options(options, ("column",), "keep")
            column_nodes = [options["column"]]
            value_nodes = self.rules_file.get_items(operand)
        else:
            self._validate_options(options, (), "keep")
            return self._parse_protected_columns(self.rules_file.get_items(operand))
        columns = [column for node in column_nodes for column in self._parse_columns(node)] or [ANY_COLUMN]
        return (
            (ProtectedValue(column, self.rules_file.get_scalar(node)), node)
            for column in columns
            for node in value_nodes
        )

    def _parse_entry(self, operand: Node, options: Mapping[str, Node]) -> RuleEntry:
        if not isinstance(operand, ScalarNode):
            return self._parse_if_then(operand, options)
        text = self.rules_file.get_scalar(operand)
        if text in _RULE_NAMES:
            return self._parse_value_rule_selector(text, None, operand, options)
        if rule_name := find_rule_name(text):
            return self._parse_value_rule_selector(rule_name, text, operand, options)
        if pairs := self._parse_rule_text(text, options):
            indexed_pairs = [(self._get_column_index(name, operand), value) for name, value in pairs]
            return self._create_rule(indexed_pairs, operand, options)
        if dependency_names := notation.parse_dependency(text):
            lhs_names, rhs_name = dependency_names
            columns = [self._get_column_index(name, operand) for name in (*lhs_names, rhs_name)]
            return self._create_dependency(columns, operand, options)
        remedy = (
            """Write '[Zip] -> City' or '[Zip = "36301"] -> [City = "Dothan"]', or use if and then."""
            if "[" in text or ">" in text
            else suggest_name(text, list(_RULE_NAMES))
        )
        raise self.rules_file.create_error(
            operand, f"{text[:80]!r} is no rule, dependency, value rule or finding id. {remedy}"
        )

    def _parse_value_rule_selector(
        self, rule_name: str, rule_text: str | None, operand: Node, options: Mapping[str, Node]
    ) -> ValueRuleSelector:
        if "column" not in options and rule_name in VALUE_RULE_NAMES and not rule_text:
            raise self.rules_file.create_error(
                operand, f"{rule_name} needs a column. Add the line `column: NAME`."
            )
        old_value = self.rules_file.get_scalar(options["old"]) if "old" in options else None
        new_value = self.rules_file.get_scalar(options["new"]) if "new" in options else None
        if (old_value is None) != (new_value is None):
            raise self.rules_file.create_error(operand, "old and new name one change together. Give both.")
        column = self._parse_column(options["column"]) if "column" in options else ANY_COLUMN
        return ValueRuleSelector(rule_name, column, old_value, new_value, rule_text)

    def _parse_rule_text(self, text: str, options: Mapping[str, Node]) -> notation.ColumnValuePairs | None:
        if "column" in options:
            column_names = list(self.column_indices)
            rhs_name = column_names[self._parse_column(options["column"])]
            if pairs := notation.parse_audit_rule(text, rhs_name, column_names):
                return pairs
        return notation.parse_rule(text)

    def _parse_if_then(self, operand: Node, options: Mapping[str, Node]) -> RuleEntry:
        """Return a rule if `then` maps a column to a value, and a dependency if it only names a column."""
        sides = self.rules_file.get_fields(
            operand, ("if", "then"), f"{_IF_THEN_EXAMPLE}, or a rule in quotes"
        )
        if len(sides) < 2:
            raise self.rules_file.create_error(
                operand, f"a rule needs both if and then, as in {_IF_THEN_EXAMPLE}"
            )
        if not isinstance(sides["then"], MappingNode):
            if isinstance(sides["if"], MappingNode):
                raise self.rules_file.create_error(
                    sides["then"], f"if has values, so then needs one, as in {_IF_THEN_EXAMPLE}"
                )
            column_nodes = [*self.rules_file.get_items(sides["if"]), sides["then"]]
            return self._create_dependency(
                [self._parse_column(node) for node in column_nodes], operand, options
            )
        lhs_nodes = self.rules_file.get_mapping(sides["if"], _IF_THEN_EXAMPLE).values()
        rhs_nodes = self.rules_file.get_mapping(sides["then"], _IF_THEN_EXAMPLE).values()
        if len(rhs_nodes) != 1:
            raise self.rules_file.create_error(
                sides["then"], "then takes one column. Write an entry for each."
            )
        pairs = [
            (self._parse_column(column_node), self.rules_file.get_scalar(value_node))
            for column_node, value_node in (*lhs_nodes, *rhs_nodes)
        ]
        return self._create_rule(pairs, operand, options)

    def _create_rule(self, pairs: list[tuple[int, str]], operand: Node, options: Mapping[str, Node]) -> Rule:
        """Validate (column, value) `pairs`, whose last is the right-hand side. `old` adds a condition."""
        self._validate_options(options, ("column", "old"), "a rule")
        *conditions, (rhs, rhs_value) = pairs
        if "column" in options and self._parse_column(options["column"]) != rhs:
            raise self.rules_file.create_error(
                options["column"], "the rule changes another column. Remove this line."
            )
        if (
            "old" in options
            and (old_condition := (rhs, self.rules_file.get_scalar(options["old"]))) not in conditions
        ):
            conditions.append(old_condition)
        lhs = [column for column, _ in sorted(conditions)]
        lhs_values = [value for _, value in sorted(conditions)]
        self._validate_lhs(lhs, rhs, operand)
        return Rule(Dependency(tuple(lhs), rhs), tuple(lhs_values), rhs_value)

    def _create_dependency(
        self, columns: list[int], operand: Node, options: Mapping[str, Node]
    ) -> Dependency:
        """Validate `columns`, whose last is the right-hand side."""
        self._validate_options(options, (), "a dependency")
        *lhs, rhs = columns
        if rhs in lhs:
            raise self.rules_file.create_error(
                operand, "a column cannot depend on itself. Remove it on the left."
            )
        self._validate_lhs(lhs, rhs, operand)
        return Dependency(tuple(sorted(lhs)), rhs)

    def _validate_lhs(self, lhs: list[int], rhs: int, operand: Node) -> None:
        if len(set(lhs)) < len(lhs):
            raise self.rules_file.create_error(operand, "a column occurs twice on the left. Name it once.")
        if (column_count := len(set(lhs) - {rhs})) > MAX_LHS_COLUMNS:
            raise self.rules_file.create_error(
                operand,
                f"the left-hand side has {column_count} columns, and the limit is {MAX_LHS_COLUMNS}. "
                "Remove some.",
            )

    def _validate_options(
        self, options: Mapping[str, Node], allowed_keys: Sequence[str], entry_type: str
    ) -> None:
        for key, node in options.items():
            if key not in allowed_keys:
                raise self.rules_file.create_error(
                    node, f"{key} is not allowed with {entry_type}. Remove it."
                )

    def _parse_protected_columns(self, nodes: Iterable[Node]) -> list[tuple[ProtectedValue, Node]]:
        return [(ProtectedValue(column), node) for node in nodes for column in self._parse_columns(node)]

    def _parse_columns(self, node: Node) -> list[int]:
        """Return the column that `node` names, or all fields of the struct that it names."""
        name = self.rules_file.get_scalar(node)
        field_names = [] if name in self.column_indices else list_field_names(name, self.column_indices)
        return [self._get_column_index(column_name, node) for column_name in field_names or [name]]

    def _parse_column(self, node: Node) -> int:
        return self._get_column_index(self.rules_file.get_scalar(node), node)

    def _get_column_index(self, name: str, node: Node) -> int:
        if name not in self.column_indices:
            raise self.rules_file.create_error(
                node, f"{name!r} is not a column. {suggest_name(name, list(self.column_indices))}"
            )
        return self.column_indices[name]


def _find_action_error(action: str, entry: RuleEntry) -> str | None:
    """Return an error message if `action` does not apply to `entry`."""
    if action == "check" and not isinstance(entry, Dependency):
        return (
            "check takes a dependency, such as '[City] -> State', or a SQL condition. Use trust for a rule."
        )
    if action != "reject" and isinstance(entry, Dependency) and not entry.lhs:
        return "the dependency has no left-hand side. Name a column there."
    if action == "trust" and isinstance(entry, Rule) and not entry.rhs_value:
        return "a rule cannot empty a cell. Give it a value."
    return None
