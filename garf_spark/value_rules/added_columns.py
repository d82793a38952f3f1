"""The rule for a column that is blank in all rows before some date or sequence number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates


@dataclass(frozen=True)
class AddedColumnRule:
    """Evidence for scoring the blanks of `column`: only a dependency from one of `keys` may fill them."""

    name: ClassVar[str] = "added"
    column: int
    # The left-hand sides that are one-to-one with `column` in the newer rows. Empty unless it is an id.
    keys: tuple[tuple[int, ...], ...]
    order_column: int
    # The value of `order_column` at which the newer rows begin.
    first_value: str
    # The older rows of the sample whose group has a value in the newer rows.
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        keys = " or ".join(f"[{', '.join(column_names[column] for column in key)}]" for key in self.keys)
        cutoff = f'{column_names[self.order_column]} = "{self.first_value}"'
        effect = f"filled by {keys}" if keys else "not filled"
        return f"{self.name} in {column_names[self.column]}: blank before {cutoff}, and {effect}"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())
