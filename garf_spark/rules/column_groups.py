"""Column groups: the sets of columns that are aggregated into distinct tuples and scored together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from garf_spark.rules.dependency import Dependency


def find_connected_groups(column_sets: Iterable[set[int]]) -> list[set[int]]:
    """Return the connected components of the overlapping `column_sets`.

    Every rule then has the evidence of every related rule, but a group may have one distinct tuple per row.
    """
    groups: list[set[int]] = []
    for columns in column_sets:
        overlapping = [group for group in groups if group & columns]
        groups = [group for group in groups if not group & columns] + [columns.union(*overlapping)]
    return groups


def find_closure_groups(
    column_sets: Iterable[set[int]], dependencies: Sequence[Dependency]
) -> list[set[int]]:
    """Return the maximal closures of `column_sets` under `dependencies`, which may overlap.

    A closure has no more distinct tuples than the columns from which it is derived.
    """
    closures = {frozenset(compute_closure(columns, dependencies)) for columns in column_sets}
    return [set(closure) for closure in closures if not any(closure < other for other in closures)]


def compute_closure(
    columns: set[int], dependencies: Sequence[Dependency], excluded_rhs: int = -1
) -> set[int]:
    """Return `columns` and all that they determine through the `dependencies` not into `excluded_rhs`."""
    extended = columns | {
        dependency.rhs
        for dependency in dependencies
        if columns.issuperset(dependency.lhs) and dependency.rhs != excluded_rhs
    }
    return columns if extended == columns else compute_closure(extended, dependencies, excluded_rhs)
