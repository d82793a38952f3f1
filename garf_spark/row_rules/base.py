"""The base class of row rules, with exemptions, support and suspension."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array
from garf_spark.row_rules.exemptions import Exemption, find_exemptions
from garf_spark.row_rules.sample import RowSample
from garf_spark.value_rules.protocol import GroupPrediction, TupleBatch, ValueRuleCandidates

# The odds that a cell is correct, if evidence beyond the violation shows that it is wrong;
PROVEN_ERROR_ODDS = 0.01
# if only the violation does, so that it is listed even without a new value but never applied;
LISTED_ODDS = 0.2
# and if the deviation may be real, so that it is a suggestion.
SUGGESTED_ODDS = 1.0
# A rule is suspended if rows violate it this many times as often as its sample did,
MAX_VIOLATION_RATE_RATIO = 3
# at more than this rate, which is too frequent for errors,
MAX_ERROR_RATE = 0.05
# and in at least this many rows, so that a few errors in a small batch are still repaired.
MIN_SUSPENDING_VIOLATIONS = 5


@dataclass(frozen=True, kw_only=True)
class RowRule(ABC):
    """A `ValueRule` that compares cells of one row.

    Attributes:
        support: The sample rows that meet the rule.
        violation_rate: The fraction of the tested sample rows that violate it, without the exempt ones.
        exemptions: The rows in which another column explains a violation.
        is_suspended: Whether the table has far more violations than the sample. The rule then only suggests.
    """

    name: ClassVar[str]
    support: int = 0
    violation_rate: float = 0.0
    exemptions: tuple[Exemption, ...] = ()
    is_suspended: bool = False

    @property
    @abstractmethod
    def target_columns(self) -> tuple[int, ...]:
        """The columns whose cells the rule may change or list."""

    @property
    def evidence_columns(self) -> tuple[int, ...]:
        """The further columns that the rule reads."""
        return tuple(exemption.column for exemption in self.exemptions)

    @property
    def columns(self) -> tuple[int, ...]:
        other_columns = set(self.evidence_columns).difference(self.target_columns)
        return (*sorted(other_columns), *self.target_columns)

    @abstractmethod
    def describe_rule(self, column_names: Sequence[str]) -> str:
        """Return the rule's text. `column_names` is indexed by column index."""

    @abstractmethod
    def find_violations(self, values: Mapping[int, pa.Array]) -> tuple[Array, Array]:
        """Return, for each row of `values`, whether the rule applies and whether the row violates it."""

    @abstractmethod
    def score_cells(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the candidates for `batch`, regardless of exemptions and suspension."""

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the candidates for `batch`. An exempt row keeps only a proven error, as a suggestion."""
        for candidates in self.score_cells(batch):
            exemption_values = {
                exemption.column: batch.values[exemption.column].take(candidates.row_indices)
                for exemption in self.exemptions
            }
            is_exempt = self.find_exempt_rows(exemption_values, len(candidates.row_indices))
            odds = candidates.correct_odds
            min_odds = np.where(is_exempt, SUGGESTED_ODDS, LISTED_ODDS * self.is_suspended)
            limited_candidates = replace(candidates, correct_odds=np.maximum(odds, min_odds))
            kept_indices = np.flatnonzero(np.isfinite(odds) & (~is_exempt | (odds < LISTED_ODDS)))
            if len(kept_indices):
                yield limited_candidates.take_rows(kept_indices)

    def find_exempt_rows(self, values: Mapping[int, pa.Array], row_count: int) -> Array:
        """Return whether each of the `row_count` rows of `values` is exempt."""
        is_exempt = np.zeros(row_count, bool)
        for exemption in self.exemptions:
            is_exempt |= exemption.match_rows(values)
        return is_exempt

    def count_violations(self, values: Mapping[int, pa.Array], row_counts: Array) -> tuple[int, int]:
        """Return the tested and the violating rows that are not exempt, given each tuple's `row_counts`."""
        is_tested, is_violated = self.find_violations(values)
        is_counted = ~self.find_exempt_rows(values, len(row_counts))
        return int(row_counts[is_tested & is_counted].sum()), int(row_counts[is_violated & is_counted].sum())

    def add_exemptions(self, sample: RowSample) -> Self:
        """Return a copy with the exemptions that explain violations in `sample`."""
        is_tested, is_violated = self.find_violations(sample.select_values(self.columns))
        return replace(self, exemptions=find_exemptions(sample, is_tested, is_violated, self.target_columns))

    def measure_support(self, sample: RowSample) -> Self:
        """Return a copy with the `support` and the `violation_rate` in `sample`."""
        values = sample.select_values(self.columns)
        tested_count, violation_count = self.count_violations(values, np.ones(len(sample), np.int64))
        return replace(
            self,
            support=tested_count - violation_count,
            violation_rate=violation_count / max(tested_count, 1),
        )

    def verify_counts(self, tested_count: int, violation_count: int) -> Self:
        """Return a copy that is suspended if the result of `count_violations` on a table contradicts it."""
        max_rate = max(MAX_VIOLATION_RATE_RATIO * self.violation_rate, MAX_ERROR_RATE)
        is_contradicted = (
            violation_count >= MIN_SUSPENDING_VIOLATIONS and violation_count > max_rate * tested_count
        )
        return replace(self, is_suspended=self.is_suspended or is_contradicted)

    def select_predictions(self, batch: TupleBatch, column: int, row_indices: Array) -> list[GroupPrediction]:
        """Return the predictions for `column` at `row_indices` that use none of `target_columns`."""
        return [
            prediction.take_rows(row_indices)
            for prediction in batch.predictions.get(column, ())
            if set(prediction.lhs).isdisjoint(self.target_columns)
        ]

    def find_confirmed_cells(self, batch: TupleBatch, column: int, row_indices: Array) -> Array:
        """Return whether one of `select_predictions` confirms each cell of `column` at `row_indices`."""
        is_confirmed = np.zeros(len(row_indices), bool)
        for prediction in self.select_predictions(batch, column, row_indices):
            is_confirmed |= prediction.is_confirmed
        return is_confirmed

    def create_candidates(
        self,
        column: int,
        row_indices: Array,
        new_values: pa.Array,
        correct_odds: Array,
        wrong_replacement_odds: Array | float = 0.0,
    ) -> ValueRuleCandidates:
        """Return candidates with the rule's support and name. The arguments are their other fields."""
        return ValueRuleCandidates(
            column=column,
            row_indices=row_indices,
            new_values=new_values,
            correct_odds=correct_odds,
            wrong_replacement_odds=np.zeros(len(row_indices)) + wrong_replacement_odds,
            support=np.full(len(row_indices), self.support, np.float64),
            error_type=self.name,
        )
