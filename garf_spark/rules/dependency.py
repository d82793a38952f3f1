"""Dependencies and rules (paper, section 2.1). A column is identified by its index in the table profile."""

from __future__ import annotations

from dataclasses import dataclass

MAX_LHS_COLUMNS = 4


@dataclass(frozen=True, order=True)
class Dependency:
    """A functional dependency, such as [Zip] -> County: the columns of a family of rules. `lhs` is sorted."""

    lhs: tuple[int, ...]
    rhs: int


@dataclass(frozen=True)
class LhsCondition:
    """Restricts a dependency to the tuples that have one of `values` in its left-hand `column`."""

    column: int
    values: tuple[str, ...]


@dataclass(frozen=True, order=True)
class Rule:
    """A dependency with values, such as [Zip = "36301"] -> [County = "Houston"]."""

    dependency: Dependency
    lhs_values: tuple[str, ...]
    rhs_value: str
