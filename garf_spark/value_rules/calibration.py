"""The rule that adjusts the probability of one class of proposals to the outcomes in corrected rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates


@dataclass(frozen=True)
class CalibrationRule:
    """Adds `log_odds_offset` to the proposals in `column` that have this `kind` and `change_type`.

    Attributes:
        confirmed_count: The corrected rows that have the proposed value.
        support: The corrected rows with such a proposal.
    """

    name: ClassVar[str] = "calibration"
    column: int
    kind: str
    change_type: str
    log_odds_offset: float
    confirmed_count: int
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return (
            f"{self.name} in {column_names[self.column]}: the odds of a {self.change_type} of kind "
            f"{self.kind} are multiplied by {math.exp(self.log_odds_offset):.2g}, "
            f"since {self.confirmed_count} of {self.support} corrected rows confirm one"
        )

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())
