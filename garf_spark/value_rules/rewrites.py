"""The rule for a pair of values that repeatedly stand in for each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import is_equal

# Counts cannot distinguish an alias from a real alternation, such as part time and full time, so the odds are
# even. With the second odds, the probability is 0.42, and the rule never lifts that of another above 0.84.
ALIAS_CORRECT_ODDS = 1.0
WRONG_ALIAS_ODDS = 0.2


@dataclass(frozen=True)
class RewriteRule:
    """Makes the proposals between `old_value` and `new_value` one finding.

    Attributes:
        column: The index of the column.
        old_value: The rarer value.
        new_value: The commoner value.
        is_alias: Whether `old_value` behaves like another name for `new_value`. Then every cell with it is
            listed, also one that no dependency reaches. Otherwise the rule proposes nothing.
        support: The sampled groups with both values, or else the sampled cells with `old_value`.
    """

    name: ClassVar[str] = "rewrite"
    column: int
    old_value: str
    new_value: str
    is_alias: bool
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        relation = "may be another name for" if self.is_alias else "often conflicts with"
        return f'{self.name} in {column_names[self.column]}: "{self.old_value}" {relation} "{self.new_value}"'

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        if not self.is_alias:
            return
        row_indices = np.flatnonzero(is_equal(batch.values[self.column], self.old_value))
        count = len(row_indices)
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices,
            new_values=pa.repeat(self.new_value, count),
            correct_odds=np.full(count, ALIAS_CORRECT_ODDS),
            wrong_replacement_odds=np.full(count, WRONG_ALIAS_ODDS),
            support=np.full(count, self.support, np.float64),
            error_type="swap",
        )
