"""Classifies the dependencies of a column group by their relation to one of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from garf_spark.rules.dependency import Dependency


@dataclass(frozen=True)
class RelatedDependencies:
    """Indices of dependencies, relative to `X -> A`."""

    # X -> B, or a part of X -> B: they test whether the row belongs to the group.
    siblings: list[int]
    # Per column of X: the siblings that start from it, and the dependencies Y -> that column.
    siblings_by_lhs_column: list[list[int]]
    determinants_by_lhs_column: list[list[int]]
    # Y -> A, for any other Y.
    alternatives: list[int]
    # A -> B, or a left-hand side with A: the rules of the observed value.
    consequences: list[int]
    # Those of them without a column of X, which a wrong left-hand side would not violate.
    separate_consequences: list[int]


def find_related_dependencies(dependencies: Sequence[Dependency], index: int) -> RelatedDependencies:
    """Return the other `dependencies` that are related to `dependencies[index]`."""
    lhs = set(dependencies[index].lhs)
    rhs = dependencies[index].rhs
    other_dependencies = {
        other_index: other
        for other_index, other in enumerate(dependencies)
        if other.lhs and other.rhs not in other.lhs and other_index != index
    }
    without_rhs = {
        other_index: other
        for other_index, other in other_dependencies.items()
        if rhs != other.rhs and rhs not in other.lhs
    }
    return RelatedDependencies(
        siblings=[
            other_index
            for other_index, other in without_rhs.items()
            if lhs.issuperset(other.lhs) and other.rhs not in lhs
        ],
        siblings_by_lhs_column=[
            [
                other_index
                for other_index, other in without_rhs.items()
                if column in other.lhs and other.rhs not in lhs
            ]
            for column in sorted(lhs)
        ],
        determinants_by_lhs_column=[
            [other_index for other_index, other in without_rhs.items() if other.rhs == column]
            for column in sorted(lhs)
        ],
        alternatives=[other_index for other_index, other in other_dependencies.items() if other.rhs == rhs],
        consequences=[other_index for other_index, other in other_dependencies.items() if rhs in other.lhs],
        separate_consequences=[
            other_index
            for other_index, other in other_dependencies.items()
            if rhs in other.lhs and lhs.isdisjoint((*other.lhs, other.rhs))
        ],
    )
