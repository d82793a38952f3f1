"""The rule for one value that accounts for the violations of an otherwise exact dependency."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from garf_spark.rules.dependency import Dependency
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates


@dataclass(frozen=True)
class SourceRule:
    """Turns the violations of `dependency` in the rows with `source_value` into suggestions under one text.

    The dependency supplies the new values, so the rule itself proposes nothing.
    """

    name: ClassVar[str] = "source"
    column: int
    lhs_columns: tuple[int, ...]
    source_column: int
    source_value: str
    # The source maps each expected value to one other valid value, as a default or a wrong code table does.
    is_systematic: bool
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (*self.lhs_columns, self.source_column, self.column)

    @property
    def dependency(self) -> Dependency:
        return Dependency(self.lhs_columns, self.column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        column_name = column_names[self.column]
        lhs = ", ".join(column_names[column] for column in self.lhs_columns)
        condition = f'{column_names[self.source_column]} = "{self.source_value}"'
        return f"{self.name} in {column_name}: [{lhs}] -> {column_name} holds except where {condition}"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())
