"""The `check` entries of a rules file that are Spark SQL conditions."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class RowCheck:
    """A Spark SQL `condition` that a repaired row fails if it is false. It never changes a cell."""

    condition: str
