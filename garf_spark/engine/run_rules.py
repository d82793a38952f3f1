"""Adds the entries of a rules file to a fitted model's parameters, if the model has the counts they need."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.normalization.rewrite_filter import add_normalized_selectors
from garf_spark.profiling.column_selection import is_column_read
from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.user_rules import ANY_COLUMN, UserRules, ValueRuleSelector
from garf_spark.user_rules.binding import bind_rules_file, get_dependency, validate_statements
from garf_spark.user_rules.parsing import RuleStatement
from garf_spark.user_rules.yaml_file import RulesFile


def add_run_rules(parameters: ModelParameters, table: SparkTable, settings: Settings) -> ModelParameters:
    """Return `parameters` with the entries of the file `settings.rules`, bound to the columns of `table`.

    A trusted rule whose columns the model does not score together becomes a cell rule.

    Raises:
        GarfError: An entry is invalid, or needs counts or columns that the model or `table` lack.
    """
    if settings.rules is None:
        return parameters
    plan = parameters.plan
    # Columns that only `table` has get the highest indices. The model never changes them.
    table_types = {field.name: field.dataType.simpleString() for field in table.fields}
    column_types = {column.name: column.data_type for column in plan.columns} | table_types
    readable_names = {field.name for field in table.fields if is_column_read(field, settings)}
    readable_columns = {index for index, column in enumerate(plan.columns) if column.name in readable_names}
    new_entries = []
    cell_rules = dict.fromkeys(plan.user_rules.cell_rules)
    statements = bind_rules_file(table.dataframe.sparkSession, settings.rules, column_types, plan.user_rules)
    validate_statements(table, settings.rules, statements, list(column_types))
    for statement in statements:
        entry = statement.entry
        if isinstance(entry, Rule) and statement.action == "reject" and entry in cell_rules:
            del cell_rules[entry]
        elif _has_no_effect(statement, plan):
            continue
        elif _is_supported(statement, plan):
            new_entries.append((statement.action, entry))
        elif isinstance(entry, Rule) and statement.action == "trust" and _reads_only(entry, readable_columns):
            cell_rules[entry] = None
        else:
            raise RulesFile(settings.rules).create_error(
                statement.line_number,
                "the model has not counted these columns together, or this run does not read one of them, "
                "so it cannot follow this entry. Learn it again with this file as --rules.",
            )
    user_rules = replace(plan.user_rules, cell_rules=tuple(cell_rules)) | add_normalized_selectors(
        UserRules.from_entries(new_entries), parameters.normalizer
    )
    return replace(parameters, plan=replace(plan, user_rules=user_rules))


def _has_no_effect(statement: RuleStatement, plan: DependencyPlan) -> bool:
    """Whether `statement` is about a value rule, a dependency or a column that `plan` lacks."""
    entry = statement.entry
    if isinstance(entry, ValueRuleSelector):
        return entry.column != ANY_COLUMN and _get_owner_group(entry.column, plan) < 0
    if statement.action != "reject":
        return False
    if isinstance(entry, Rule):
        is_unowned = _get_owner_group(entry.dependency.rhs, plan) < 0
        return is_unowned and not _reads_only(entry, range(len(plan.columns)))
    return entry not in plan.dependencies


def _is_supported(statement: RuleStatement, plan: DependencyPlan) -> bool:
    """Whether the column group that owns the right-hand side has the columns and counts for `statement`."""
    dependency = get_dependency(statement.entry)
    is_rejection = statement.action == "reject"
    if dependency is None or (isinstance(statement.entry, Dependency) and is_rejection):
        return True
    owner_group = _get_owner_group(dependency.rhs, plan)
    if isinstance(statement.entry, Dependency):
        counted = [plan.dependencies[index] for index in plan.get_dependency_indices(owner_group)]
        return dependency in counted and dependency not in plan.lhs_conditions
    if owner_group < 0:
        # Only a source of row proposals can change the column, and each of those applies a rejected rule.
        return is_rejection
    return set(dependency.lhs) <= {*plan.tenant_columns, *plan.column_groups[owner_group]}


def _reads_only(rule: Rule, columns: Collection[int]) -> bool:
    return all(column in columns for column in (*rule.dependency.lhs, rule.dependency.rhs))


def _get_owner_group(column: int, plan: DependencyPlan) -> int:
    """Return the column group that may change `column`, or -1."""
    return plan.owner_group_by_column[column] if column < len(plan.owner_group_by_column) else -1
