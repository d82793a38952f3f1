"""Gives each row rule one column group that contains its columns and owns those that it may change."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from garf_spark.row_rules.base import RowRule
from garf_spark.rules.column_groups import compute_closure, find_connected_groups
from garf_spark.rules.dependency import Dependency


def add_row_rule_groups(
    column_groups: Sequence[set[int]],
    rules: Sequence[RowRule],
    dependencies: Sequence[Dependency],
    strong_dependencies: Sequence[Dependency],
    required_sets: Sequence[set[int]],
    tenant_columns: Collection[int],
) -> tuple[list[set[int]], dict[int, set[int]]]:
    """Add groups for `rules` to the overlapping groups of a large table.

    A rule gets a group of its own unless one contains its columns. Merging the groups of its columns would
    multiply their numbers of distinct tuples.

    Args:
        column_groups: The groups of all other rules.
        rules: The row rules.
        dependencies: All dependencies. Those into a column are counted in the group that owns it.
        strong_dependencies: Those whose right-hand column adds few distinct tuples to a group.
        required_sets: The columns of each value rule, which must stay in the group that owns one of them.
        tenant_columns: The columns that every tuple has in any case.

    Returns:
        The groups, and the group that must own each column of a row rule.
    """
    groups = list(column_groups)
    required_by_targets = []
    row_rule_targets = [set(rule.target_columns) for rule in rules]
    for targets in find_connected_groups([*row_rule_targets, *required_sets]):
        columns = {
            column for rule in rules if targets.issuperset(rule.target_columns) for column in rule.columns
        }
        if not columns:
            continue
        columns = columns.difference(tenant_columns).union(
            targets, *(dependency.lhs for dependency in dependencies if dependency.rhs in targets)
        )
        required_by_targets.append((targets, columns))
        if not any(columns <= group for group in groups):
            closure = compute_closure(columns, strong_dependencies)
            groups = [*(group for group in groups if not group <= closure), closure]
    owners: dict[int, set[int]] = {}
    for targets, columns in required_by_targets:
        containing_groups = (group for group in groups if columns <= group)
        owners |= dict.fromkeys(
            targets, max(containing_groups, key=lambda group: (len(group), sorted(group)))
        )
    return groups, owners
