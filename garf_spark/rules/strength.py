"""A dependency with its strength on the sample."""

from __future__ import annotations

from dataclasses import dataclass

from garf_spark.core.arrays import Array
from garf_spark.rules.dependency import Dependency, LhsCondition

# From this strength, the left-hand side is considered to determine the right-hand side.
MIN_STRONG_STRENGTH = 0.6


@dataclass(frozen=True)
class MeasuredDependency:
    """The result of evaluating `dependency` on the grouped sample."""

    dependency: Dependency
    # From 0 to 1: how much better than chance a group predicts values other than the column's mode.
    strength: float
    # Per sample row: whether at least half of the other rows of its group have its right-hand value.
    is_explained: Array
    # If present, the other attributes describe only the rows that meet it.
    condition: LhsCondition | None = None
