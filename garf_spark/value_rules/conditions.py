"""The rule for a value in one column that explains blanks or exceptions in another: `type = refund`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, look_up_values, to_string_array
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates

BLANKS_EFFECT = "blanks"
# Plausible values that differ from their group's majority value.
EXCEPTIONS_EFFECT = "exceptions"
# Malformed values. The condition column then identifies the sources of the rows, some of them faulty.
ERRORS_EFFECT = "errors"
MAX_CONDITION_VALUES = 1_000
MAX_DESCRIBED_VALUES = 3


@dataclass(frozen=True)
class ConditionRule:
    """Evidence for scoring repairs of `column` in the rows that meet the condition. Proposes nothing."""

    name: ClassVar[str] = "condition"
    column: int
    condition_column: int
    # What the condition explains in `column`: BLANKS_EFFECT, EXCEPTIONS_EFFECT or ERRORS_EFFECT.
    effect: str
    # The values of `condition_column` that meet the condition.
    values: list[str]
    # For each of `values`, the fraction of its rows with the effect.
    rates: list[float]
    # That fraction in all other rows.
    base_rate: float
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.condition_column, self.column)

    @property
    def key(self) -> tuple[int, int, str]:
        """Rules with equal keys can be merged."""
        return self.column, self.condition_column, self.effect

    def merge_values(self, other: ConditionRule) -> ConditionRule:
        """Return a copy with the values added that only `other`, a rule with the same key, has."""
        rate_by_value = dict(zip(self.values, self.rates, strict=True))
        for value, rate in zip(other.values, other.rates, strict=True):
            if len(rate_by_value) < MAX_CONDITION_VALUES:
                rate_by_value.setdefault(value, rate)
        base_rate = min(self.base_rate, other.base_rate)
        return replace(
            self, values=list(rate_by_value), rates=list(rate_by_value.values()), base_rate=base_rate
        )

    def describe_rule(self, column_names: Sequence[str]) -> str:
        value_list = " or ".join(f'"{value}"' for value in self.values[:MAX_DESCRIBED_VALUES])
        omitted_count = len(self.values) - MAX_DESCRIBED_VALUES
        value_list += f" or {omitted_count:,} more" if omitted_count > 0 else ""
        condition = f"[{column_names[self.condition_column]} = {value_list}]"
        return f"{condition} explains {self.effect} in {column_names[self.column]}"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())

    def look_up_rates(self, condition_values: pa.Array) -> Array:
        """Return the rate for each of `condition_values`, or 0 where the condition is not met."""
        return look_up_values(condition_values, to_string_array(self.values), np.array(self.rates), 0)
