"""Decides, from counts on the sample, which dependencies and value rules the whole table is checked for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from garf_spark.generation.condition_search import add_conditions, include_condition_columns
from garf_spark.generation.conditional_screening import select_conditional_dependencies
from garf_spark.generation.row_rule_groups import add_row_rule_groups
from garf_spark.generation.screening import CandidateFilter
from garf_spark.generation.splitting import find_refinements
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.profiling.tenants import estimate_tenant_fraction
from garf_spark.row_rules.learning import learn_row_rules
from garf_spark.rules.column_groups import find_closure_groups, find_connected_groups
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.strength import MIN_STRONG_STRENGTH, MeasuredDependency
from garf_spark.rules.user_rules import NO_USER_RULES, UserRules
from garf_spark.value_rules.composites import CompositeRule
from garf_spark.value_rules.rule_set import ValueRuleSet

# The maximum number of temporal columns whose ranges are tracked, to detect values that change over time.
MAX_TIME_COLUMNS = 3


def find_columns_with_role(profile: TableProfile, *roles: ColumnRole) -> list[int]:
    """Return the indices of the columns of `profile` that have one of `roles`."""
    return [index for index, column in enumerate(profile.columns) if column.role in roles]


def plan_rules(
    profile: TableProfile,
    sample: TableSample,
    proposed: Sequence[Dependency],
    user_rules: UserRules = NO_USER_RULES,
    normalized_columns: Collection[int] = (),
) -> tuple[DependencyPlan, ValueRuleSet]:
    """Select the dependencies to count, learn the value rules, and assign both to column groups.

    Args:
        profile: The profile of the table.
        sample: Its samples.
        proposed: The generator's dependencies. Only those that hold on the sample are kept.
        user_rules: The user's rules. Their dependencies are counted regardless of the sample.
        normalized_columns: The columns in which the sample has values to normalize.
    """
    is_large_table = profile.row_count > len(sample.uniform)
    category_columns = find_columns_with_role(profile, ColumnRole.CATEGORY)
    candidate_filter = CandidateFilter(sample.grouped, profile.columns, sample.tenant_columns)
    measurements = candidate_filter.select_dependencies(proposed, is_large_table)
    # A dependency that the user's rules name is counted in all rows.
    learned_dependencies = set(proposed).difference(user_rules.required_dependencies)
    measurements += select_conditional_dependencies(candidate_filter, learned_dependencies, measurements)
    refinements = find_refinements(
        candidate_filter, user_rules.checked_dependencies, category_columns, is_large_table
    )
    user_rules = replace(user_rules, refinements=tuple(refinements))
    dependencies = [measured.dependency for measured in measurements]
    unselected = sorted(set(user_rules.required_dependencies) - set(dependencies))
    dependencies += unselected
    measurements += map(candidate_filter.measure_dependency, unselected)

    rule_set = ValueRuleSet.from_sample(profile, sample, measurements)
    dependencies += [
        Dependency((), column) for column in category_columns if rule_set.vocabularies[column].is_constant()
    ]
    column_sets = _list_required_column_sets(dependencies, rule_set, user_rules, is_large_table)
    column_sets += [{column} for column in sorted(normalized_columns)]
    row_rules = learn_row_rules(profile, sample, measurements)
    pinned_groups: dict[int, set[int]] = {}
    if is_large_table:
        strong_dependencies = _list_strong_dependencies(measurements, rule_set)
        column_groups, pinned_groups = add_row_rule_groups(
            find_closure_groups(column_sets, strong_dependencies),
            row_rules,
            dependencies,
            strong_dependencies,
            [set(rule.columns) for rule in rule_set.rules],
            sample.tenant_columns,
        )
    else:
        column_sets += [set(rule.columns).difference(sample.tenant_columns) for rule in row_rules]
        column_groups = find_connected_groups(column_sets)
    rule_set = replace(rule_set, rules=[*rule_set.rules, *row_rules])
    plan = DependencyPlan.from_dependencies(
        profile.columns, column_groups, dependencies, _select_time_columns(profile), user_rules, pinned_groups
    )
    tenant_fraction = estimate_tenant_fraction(sample.uniform, sample.tenant_columns)
    conditions = {measured.dependency: measured.condition for measured in measurements if measured.condition}
    plan = replace(
        plan, tenant_columns=sample.tenant_columns, tenant_fraction=tenant_fraction, lhs_conditions=conditions
    )
    rule_set = add_conditions(rule_set, plan, sample.grouped)
    return include_condition_columns(plan, rule_set), rule_set


def _list_required_column_sets(
    dependencies: Sequence[Dependency], rule_set: ValueRuleSet, user_rules: UserRules, is_large_table: bool
) -> list[set[int]]:
    """Return the sets of columns that must each be contained in a column group."""
    column_sets = [{*dependency.lhs, dependency.rhs} for dependency in dependencies]
    column_sets += [set(rule.columns) for rule in rule_set.rules]
    covered_columns = set().union(*column_sets)
    return column_sets + [
        required_columns
        for rhs, required_columns in user_rules.required_columns_by_rhs.items()
        if not is_large_table or rhs not in covered_columns
    ]


def _list_strong_dependencies(
    measurements: Sequence[MeasuredDependency], rule_set: ValueRuleSet
) -> list[Dependency]:
    strong_dependencies = [
        measured.dependency for measured in measurements if measured.strength >= MIN_STRONG_STRENGTH
    ]
    # A composite value determines its component, and must be scored in the same column group.
    return strong_dependencies + [
        Dependency((rule.column,), rule.component_column)
        for rule in rule_set.rules
        if isinstance(rule, CompositeRule)
    ]


def _select_time_columns(profile: TableProfile) -> list[int]:
    """Return the indices of the temporal columns with the most distinct values."""
    indices = [index for index, column in enumerate(profile.columns) if column.is_temporal]
    return sorted(indices, key=lambda index: -profile.columns[index].distinct_count)[:MAX_TIME_COLUMNS]
