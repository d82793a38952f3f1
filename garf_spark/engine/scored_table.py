"""The result of co-cleaning a table, which learning and applying both pass to the repair stage."""

from __future__ import annotations

from dataclasses import dataclass

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.rules.plan import DependencyPlan


@dataclass(frozen=True)
class ScoredTable:
    """A table whose distinct tuples have been scored.

    Attributes:
        row_count: The number of rows that were scored.
        plan: The column groups that the proposals refer to, including the columns that conditions read.
        loop: The finished rounds, or None if there were no rows or no rules.
    """

    row_count: int
    plan: DependencyPlan
    loop: CocleaningLoop | None
