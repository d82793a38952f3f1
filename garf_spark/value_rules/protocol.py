"""The interface of a value rule, with its input and output types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array


@dataclass(frozen=True)
class ValueRuleCandidates:
    """The repairs that a rule proposes in one column. Each array is aligned with `row_indices`."""

    column: int
    row_indices: Array
    # Null where the cell is suspect but no replacement is known.
    new_values: pa.Array
    # The odds that the observed value is correct.
    correct_odds: Array
    # The odds, given that the observed value is wrong, that the new value is wrong too.
    wrong_replacement_odds: Array
    support: Array
    # The value for the audit table's column `kind`.
    error_type: str

    @classmethod
    def from_constant_odds(
        cls,
        column: int,
        row_indices: Array,
        new_values: pa.Array,
        *,
        correct_odds: float,
        support: int,
        error_type: str,
    ) -> ValueRuleCandidates:
        """Create candidates that all have the same `correct_odds` and `support`, and certain `new_values`."""
        count = len(row_indices)
        return cls(
            column=column,
            row_indices=row_indices,
            new_values=new_values,
            correct_odds=np.full(count, correct_odds, np.float64),
            wrong_replacement_odds=np.zeros(count),
            support=np.full(count, support, np.float64),
            error_type=error_type,
        )

    def take_rows(self, indices: Array) -> ValueRuleCandidates:
        """Return the candidates at `indices`."""
        return replace(
            self,
            row_indices=self.row_indices[indices],
            new_values=self.new_values.take(indices),
            correct_odds=self.correct_odds[indices],
            wrong_replacement_odds=self.wrong_replacement_odds[indices],
            support=self.support[indices],
        )


@dataclass(frozen=True)
class GroupPrediction:
    """The LHS group of each tuple under one dependency. The counts are rows, and include the tuple's own."""

    lhs: tuple[int, ...]
    non_blank_count: Array
    # The rows with the tuple's right-hand value. Like the next, 0 where the dependency does not apply.
    observed_count: Array
    # The rows with the most frequent other value, and that value or the empty string.
    alternative_count: Array
    alternative_values: pa.Array

    @property
    def is_confirmed(self) -> Array:
        """Whether each tuple has its group's most frequent value, and another row has it too."""
        result: Array = self.observed_count > np.maximum(self.alternative_count, 1)
        return result

    @property
    def has_alternative_majority(self) -> Array:
        """Whether most rows of each group, and at least two, have its entry in `alternative_values`."""
        result: Array = 2 * self.alternative_count > np.maximum(self.non_blank_count, 2)
        return result

    def take_rows(self, indices: Array) -> GroupPrediction:
        """Return the groups of the tuples at `indices`."""
        return GroupPrediction(
            self.lhs,
            self.non_blank_count[indices],
            self.observed_count[indices],
            self.alternative_count[indices],
            self.alternative_values.take(indices),
        )


@dataclass(frozen=True)
class TupleBatch:
    """A batch of distinct tuples, as the input of value rules. The mappings are keyed by column index."""

    values: Mapping[int, pa.Array]
    # Per cell: true unless a dependency has confirmed its value.
    is_unconfirmed: Mapping[int, Array]
    # The fraction of cells with a typo, as estimated from the table's dependencies.
    typo_rate: float
    # For each dependency into the column that has a left-hand side and that the user has not rejected.
    predictions: Mapping[int, Sequence[GroupPrediction]] = field(default_factory=dict)


class ValueRule(Protocol):
    """A rule on the text of a cell, as opposed to a dependency between columns."""

    # Identifies the rule type in a stored model and in the user's rules file.
    name: ClassVar[str]

    @property
    def columns(self) -> tuple[int, ...]:
        """The indices of the columns that the rule applies to."""

    @property
    def support(self) -> int:
        """The number of sample observations that support the rule."""

    def describe_rule(self, column_names: Sequence[str]) -> str:
        """Return the rule's text for the audit table. `column_names` is indexed by column index."""

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the rule's repair candidates for `batch`."""
