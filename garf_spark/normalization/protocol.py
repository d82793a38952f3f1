"""The interface of a normalization rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import pyarrow as pa
import pyarrow.compute as pc


class NormalizationRule(Protocol):
    """One rewrite of a column's values to an equivalent form. It reads no other cell of the row."""

    # Identifies the rule type in a stored model, in the rules file and in the audit table's `kind`.
    name: ClassVar[str]

    @property
    def column(self) -> int:
        """The index of the column that the rule rewrites."""

    @property
    def support(self) -> int:
        """The number of sampled cells that the rule rewrites. It is 0 for a rule that every column gets."""

    def describe_rule(self, column_names: Sequence[str]) -> str:
        """Return the rule's text, `NAME in COLUMN: ...`. `column_names` is indexed by column index."""

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        """Return the non-blank strings `values`, rewritten or unchanged. Only corrections make one blank."""


@dataclass(frozen=True)
class ValueRewrite:
    """Base of the rules that replace a whole value. `Normalizer` applies consecutive ones together."""

    name: ClassVar[str]
    column: int
    old_value: str
    new_value: str
    support: int

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'{self.name} in {column_names[self.column]}: "{self.old_value}" -> "{self.new_value}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return pc.if_else(pc.equal(values, self.old_value), self.new_value, values)
