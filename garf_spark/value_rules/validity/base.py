"""The base class of the rules that test each value of one column for validity."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, factorize_values
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates

# The odds that an invalid value is intended, such as a test record or a private code.
INVALID_VALUE_ODDS = 0.02
# Added to those odds where a value may be real: its correction is then at most a suggestion.
SUGGESTION_ODDS = 1.0
# Added where it is probably real: it is then not listed.
UNLISTED_ODDS = 20.0


@dataclass(frozen=True)
class Corrections:
    """One entry for each distinct invalid value. The fields are those of `ValueRuleCandidates`."""

    new_values: pa.Array
    correct_odds: Array
    wrong_replacement_odds: Array


@dataclass(frozen=True)
class ValidityRule(ABC):
    """A rule that defines the valid values of `column`, which `support` sampled rows have."""

    name: ClassVar[str]
    # The audit table's `kind`.
    error_type: ClassVar[str] = "typo"
    # Whether a violation is an error even if a dependency confirms the value.
    is_conclusive: ClassVar[bool] = False
    column: int
    support: int

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @abstractmethod
    def describe_rule(self, column_names: Sequence[str]) -> str:
        """Return the rule's text for the audit table. `column_names` is indexed by column index."""

    @abstractmethod
    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` is invalid. Blanks and values of another type are not."""

    @abstractmethod
    def correct_values(self, values: pa.Array) -> Corrections:
        """Return the corrections of `values`, which are distinct violations."""

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the violations in `batch`, with a new value where one valid value is closest."""
        values = batch.values[self.column]
        row_indices = np.flatnonzero(batch.is_unconfirmed[self.column] | self.is_conclusive)
        row_indices = row_indices[self.is_violated_by(values.take(row_indices))]
        if not len(row_indices):
            return
        distinct_values, value_indices = factorize_values(values.take(row_indices))
        corrections = self.correct_values(distinct_values)
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices,
            new_values=corrections.new_values.take(value_indices),
            correct_odds=corrections.correct_odds[value_indices],
            wrong_replacement_odds=corrections.wrong_replacement_odds[value_indices],
            support=np.full(len(row_indices), self.support, np.float64),
            error_type=self.error_type,
        )
