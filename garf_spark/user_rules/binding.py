"""Binds a rules file to a table: casts its values to the column types, and rejects conflicting entries."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import partial

from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import get_char_varchar_types, to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import try_cast_text_column
from garf_spark.profiling.column_selection import SCALAR_TYPES, get_validated_fields
from garf_spark.rules.decisions import Decision
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.row_checks import RowCheck
from garf_spark.rules.user_rules import (
    ANY_COLUMN,
    NO_USER_RULES,
    ProtectedValue,
    RuleEntry,
    UserRules,
    ValueRuleSelector,
)
from garf_spark.user_rules.check_conditions import find_condition_error
from garf_spark.user_rules.parsing import RuleStatement, parse_rules_file
from garf_spark.user_rules.yaml_file import RulesFile

_UNSUPPORTED_TYPE_PREFIXES = ("array", "map", "struct", "binary", "variant", "interval", "void")
# The line number of an entry that comes from a model and not from the file.
_NO_LINE = 0


def load_user_rules(table: SparkTable, settings: Settings) -> UserRules:
    """Read the file `settings.rules` for a job that learns from `table`.

    An entry that could only change an excluded column is dropped.

    Raises:
        GarfError: An entry is invalid, or reads a column that is excluded or not scalar.
    """
    if settings.rules is None:
        return NO_USER_RULES
    fields = get_validated_fields(table, settings)
    column_types = {field.name: field.dataType.simpleString() for field in fields}
    excluded_columns = {index for index, field in enumerate(fields) if field.name in settings.exclude}
    nested_columns = {
        index for index, field in enumerate(fields) if not isinstance(field.dataType, SCALAR_TYPES)
    }
    statements = []
    for statement in bind_rules_file(table.dataframe.sparkSession, settings.rules, column_types):
        dependency = get_dependency(statement.entry)
        rejects_dependency = statement.action == "reject" and isinstance(statement.entry, Dependency)
        if dependency and (
            dependency.rhs in excluded_columns
            or (rejects_dependency and excluded_columns.intersection(dependency.lhs))
        ):
            continue
        for column in (*dependency.lhs, dependency.rhs) if dependency else ():
            if column in excluded_columns or column in nested_columns:
                name = fields[column].name
                raise RulesFile(settings.rules).create_error(
                    statement.line_number,
                    f"--exclude hides {name!r} from every rule. To only protect it, use `- keep: {name}`."
                    if column in excluded_columns
                    else f"rules cannot read {name!r}, a {fields[column].dataType.typeName()} column. "
                    "Flatten it first.",
                )
        statements.append(statement)
    validate_statements(table, settings.rules, statements, list(column_types))
    user_rules = UserRules.from_entries((statement.action, statement.entry) for statement in statements)
    return user_rules.separate_cell_rules(
        {index for index, name in enumerate(column_types) if name in settings.key}
    )


def get_dependency(entry: RuleEntry) -> Dependency | None:
    """Return the dependency that `entry` is or belongs to. Value rules and protected values have none."""
    if isinstance(entry, Rule):
        return entry.dependency
    return entry if isinstance(entry, Dependency) else None


def bind_rules_file(
    spark: SparkSession, path: str, column_types: Mapping[str, str], model_rules: UserRules = NO_USER_RULES
) -> list[RuleStatement]:
    """Parse a rules file, and return its statements with each value in its column's canonical text form.

    Args:
        spark: Casts the values.
        path: The rules file.
        column_types: The Spark type name of each column, in the order of the column indices.
        model_rules: The user rules of the model that the file extends.

    Raises:
        GarfError: An entry is invalid, or contradicts another entry or `model_rules`.
    """
    rules_file = RulesFile(path)
    statements = _canonicalize_values(
        spark, parse_rules_file(path, list(column_types)), column_types, rules_file
    )
    _validate_consistency(statements, model_rules, rules_file)
    return statements


def validate_statements(
    table: SparkTable, path: str, statements: Sequence[RuleStatement], column_names: Sequence[str]
) -> None:
    """Raise GarfError if a row check does not fit `table`, or an edit exceeds its column's declared length.

    Args:
        table: The rows of the job.
        path: The rules file.
        statements: Its statements.
        column_names: The name of each column index.
    """
    declared_types = get_char_varchar_types(table.dataframe.schema)
    for statement in statements:
        entry = statement.entry
        if isinstance(entry, RowCheck) and (
            message := find_condition_error(table.dataframe, entry.condition)
        ):
            raise RulesFile(path).create_error(statement.line_number, message)
        if isinstance(entry, Decision) and entry.column is not None:
            name = column_names[entry.column]
            longest_value = max([entry.new_value or "", *dict(entry.new_by_old).values()], key=len)
            match = re.search(r"\((\d+)\)", declared_types.get(name, ""))
            if match and len(longest_value) > int(match[1]):
                raise RulesFile(path).create_error(
                    statement.line_number, _describe_type_mismatch(longest_value, name, declared_types[name])
                )


def _describe_type_mismatch(value: str, column_name: str, type_name: str) -> str:
    return f"{value!r} does not fit {column_name!r}, whose type is {type_name}. Give a value of that type."


def _canonicalize_values(
    spark: SparkSession,
    statements: Sequence[RuleStatement],
    column_types: Mapping[str, str],
    rules_file: RulesFile,
) -> list[RuleStatement]:
    """Rewrite each value as Spark prints it: `1.50` becomes `1.5` in a double column only."""
    column_names = list(column_types)
    type_names = list(column_types.values())
    cast_columns = [
        column
        for column, type_name in enumerate(type_names)
        if type_name != "string" and not type_name.startswith(_UNSUPPORTED_TYPE_PREFIXES)
    ]
    canonical_values = _cast_values(spark, _collect_values_by_type(statements, type_names, cast_columns))

    def canonicalize_statement(statement: RuleStatement) -> RuleStatement:
        def canonicalize_value(column: int, value: str) -> str:
            if column == ANY_COLUMN or not value or (type_names[column], value) not in canonical_values:
                return value
            if not canonical_values[type_names[column], value]:
                raise rules_file.create_error(
                    statement.line_number,
                    _describe_type_mismatch(value, column_names[column], type_names[column]),
                )
            return canonical_values[type_names[column], value]

        return replace(statement, entry=_map_values(statement.entry, canonicalize_value))

    # A value that is protected in every column is also protected in its canonical form for each column type.
    derived_statements = [
        replace(statement, entry=ProtectedValue(column, canonical_value))
        for statement in statements
        if isinstance(entry := statement.entry, ProtectedValue) and entry.column == ANY_COLUMN and entry.value
        for column in cast_columns
        if (canonical_value := canonical_values[type_names[column], entry.value])
    ]
    return [*map(canonicalize_statement, statements), *derived_statements]


def _collect_values_by_type(
    statements: Sequence[RuleStatement], type_names: Sequence[str], cast_columns: Sequence[int]
) -> dict[str, set[str]]:
    """Return the values in `statements` that must be cast to each of the types of `cast_columns`."""
    values_by_type: dict[str, set[str]] = defaultdict(set)

    def record_value(column: int, value: str) -> str:
        for target_column in cast_columns if column == ANY_COLUMN else [column]:
            values_by_type[type_names[target_column]].add(value)
        return value

    for statement in statements:
        _map_values(statement.entry, record_value)
    cast_types = {type_names[column] for column in cast_columns}
    return {type_name: values for type_name, values in values_by_type.items() if type_name in cast_types}


def _map_values(entry: RuleEntry, function: Callable[[int, str], str]) -> RuleEntry:
    """Return `entry` with each value replaced by `function(column, value)`."""
    if isinstance(entry, Rule):
        lhs_values = tuple(map(function, entry.dependency.lhs, entry.lhs_values))
        return Rule(entry.dependency, lhs_values, function(entry.dependency.rhs, entry.rhs_value))
    if isinstance(entry, ProtectedValue) and entry.value is not None:
        return ProtectedValue(entry.column, function(entry.column, entry.value))
    if isinstance(entry, Decision) and entry.column is not None:
        map_value = partial(function, entry.column)
        return replace(
            entry,
            new_value=entry.new_value and map_value(entry.new_value),
            new_by_old=tuple((map_value(old), map_value(new)) for old, new in entry.new_by_old),
            old_values=tuple(map(map_value, entry.old_values)),
            excluded_values=tuple(map(map_value, entry.excluded_values)),
        )
    return entry


def _cast_values(spark: SparkSession, values_by_type: Mapping[str, set[str]]) -> dict[tuple[str, str], str]:
    """Return Spark's text for each (type name, value), or "" if the cast fails or rounds a decimal."""
    canonical_values = {}
    for type_name, values in values_by_type.items():
        literals = spark_compat.create_literal_dataframe(
            spark, [(value,) for value in values], "original string"
        )
        casts = literals.withColumn("cast", try_cast_text_column("original", type_name))
        for value, canonical_value in casts.select("original", to_text_column("cast", type_name)).collect():
            is_rounded = type_name.startswith("decimal") and _is_rounded(value, canonical_value)
            canonical_values[type_name, value] = "" if is_rounded else canonical_value
    return canonical_values


def _is_rounded(value: str, canonical_value: str) -> bool:
    try:
        return Decimal(value) != Decimal(canonical_value)
    except InvalidOperation:
        return True


def _validate_consistency(
    statements: Sequence[RuleStatement], model_rules: UserRules, rules_file: RulesFile
) -> None:
    """Raise GarfError if two entries constrain one subject differently, except as `_can_override` allows."""
    # By subject, the first constraint and its line number.
    first_constraints: dict[Hashable, tuple[Hashable, int]] = {}
    model_statements = (
        RuleStatement(action, entry, _NO_LINE) for action, entry in model_rules.list_entries()
    )
    for statement in (*model_statements, *statements):
        for subject, constraint in _list_constraints(statement):
            first_constraint, first_line = first_constraints.setdefault(
                subject, (constraint, statement.line_number)
            )
            if first_constraint == constraint or statement.line_number == _NO_LINE:
                continue
            if first_line != _NO_LINE or not _can_override(first_constraint, constraint):
                raise _create_conflict_error(rules_file, statement.line_number, first_line)


def _can_override(model_constraint: Hashable, file_constraint: Hashable) -> bool:
    """A file may reject any entry of the model, and may trust a dependency that the model checks."""
    return file_constraint == "reject" or (model_constraint, file_constraint) == ("check", "trust")


def _list_constraints(statement: RuleStatement) -> list[tuple[Hashable, Hashable]]:
    """Return (subject, constraint) pairs: the entry's action, and the value that a trusted rule assigns."""
    action = statement.action
    entry = statement.entry
    if isinstance(entry, Dependency | ValueRuleSelector):
        return [(entry, action)]
    if not isinstance(entry, Rule):
        return []
    conditions = list(zip(entry.dependency.lhs, entry.lhs_values, strict=True))
    constraints: list[tuple[Hashable, Hashable]] = [
        ((*conditions, entry.dependency.rhs, entry.rhs_value), action)
    ]
    if action == "trust":
        constraints.append(((*conditions, entry.dependency.rhs), ("assigns", entry.rhs_value)))
    return constraints


def _create_conflict_error(rules_file: RulesFile, line_number: int, other_line_number: int) -> GarfError:
    if other_line_number != _NO_LINE:
        return rules_file.create_error(
            line_number, f"this contradicts line {other_line_number}. Remove one of the two."
        )
    return rules_file.create_error(
        line_number, "this contradicts the rules saved in the model. Learn it again with this file."
    )
