"""The rule for a code with a part that equals or determines another column, as `DE-1042` does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_string_array
from garf_spark.row_rules.base import LISTED_ODDS, PROVEN_ERROR_ODDS, SUGGESTED_ODDS, RowRule
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import is_equal

# A rule with more violations has real exceptions, such as customers who moved, and only suggests.
MAX_REPAIRING_VIOLATION_RATE = 0.02


@dataclass(frozen=True, kw_only=True)
class PartRule(RowRule):
    """Checks `column` against a part of `code_column`. A code may be a key, so it is never changed.

    Attributes:
        code_column: The column of codes.
        column: The column that the part predicts.
        pattern: A regular expression whose only group is the part.
        part_name: The part in words, such as `segment 2`.
        parts: The parts for which the rule is known to hold.
        values: The value of `column` for each.
        fills_blanks: Whether the sample's blanks in `column` are rare, and no column explains them.
    """

    name: ClassVar[str] = "part"
    code_column: int
    column: int
    pattern: str
    part_name: str
    parts: tuple[str, ...]
    values: tuple[str, ...]
    fills_blanks: bool = False

    @property
    def target_columns(self) -> tuple[int, ...]:
        return (self.code_column, self.column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        relation = "equals" if self.parts == self.values else "determines"
        part = f"{self.part_name} of {column_names[self.code_column]}"
        return f"{self.name}: {part} {relation} {column_names[self.column]}"

    def predict_values(self, codes: pa.Array) -> pa.Array:
        """Return the value of `column` for each of `codes`, or the empty string if its part is unknown."""
        indices = find_indices(extract_parts(codes, self.pattern), to_string_array(self.parts))
        return to_string_array(["", *self.values]).take(indices + 1)

    def find_violations(self, values: Mapping[int, pa.Array]) -> tuple[Array, Array]:
        expected = self.predict_values(values[self.code_column])
        is_tested = ~is_equal(expected, "") & ~is_equal(values[self.column], "")
        return is_tested, is_tested & ~is_equal(expected, values[self.column])

    def score_cells(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        expected = self.predict_values(batch.values[self.code_column])
        is_blank = is_equal(batch.values[self.column], "")
        is_different = ~is_equal(expected, "") & ~is_equal(expected, batch.values[self.column])
        is_exact = self.violation_rate <= MAX_REPAIRING_VIOLATION_RATE

        row_indices = np.flatnonzero(is_different & ~is_blank)
        is_confirmed = self.find_confirmed_cells(batch, self.column, row_indices)
        code_indices = row_indices[is_confirmed]
        no_values = pa.nulls(len(code_indices), pa.string())
        yield self.create_candidates(
            self.code_column, code_indices, no_values, np.full(len(code_indices), LISTED_ODDS)
        )

        row_indices = row_indices[~is_confirmed]
        is_agreed, is_contradicted = self._compare_with_groups(batch, row_indices, expected)
        is_proven = is_agreed & ~is_contradicted & is_exact
        odds = np.where(is_proven, PROVEN_ERROR_ODDS, SUGGESTED_ODDS)
        yield self.create_candidates(self.column, row_indices, expected.take(row_indices), odds)

        if self.fills_blanks:
            row_indices = np.flatnonzero(is_different & is_blank)
            is_proven = ~self._compare_with_groups(batch, row_indices, expected)[1] & is_exact
            odds = np.where(is_proven, PROVEN_ERROR_ODDS, SUGGESTED_ODDS)
            candidates = self.create_candidates(self.column, row_indices, expected.take(row_indices), odds)
            yield replace(candidates, error_type="blank")

    def _compare_with_groups(
        self, batch: TupleBatch, row_indices: Array, expected: pa.Array
    ) -> tuple[Array, Array]:
        """Return, for `row_indices`, whether a majority equals `expected`, and whether one differs."""
        is_agreed = np.zeros(len(row_indices), bool)
        is_contradicted = np.zeros(len(row_indices), bool)
        for prediction in self.select_predictions(batch, self.column, row_indices):
            is_expected = is_equal(prediction.alternative_values, expected.take(row_indices))
            is_agreed |= prediction.has_alternative_majority & is_expected
            is_contradicted |= prediction.has_alternative_majority & ~is_expected
        return is_agreed, is_contradicted

    def count_violations(self, values: Mapping[int, pa.Array], row_counts: Array) -> tuple[int, int]:
        """Extend the counts by the blanks in `values`, so that frequent blanks suspend the rule."""
        tested_count, violation_count = super().count_violations(values, row_counts)
        blank_count = int(row_counts[is_equal(values[self.column], "")].sum()) * self.fills_blanks
        return tested_count + blank_count, violation_count + blank_count


def extract_parts(codes: pa.Array, pattern: str) -> pa.Array:
    """Return the group of `pattern` in each of `codes`, or the empty string."""
    return pc.fill_null(pc.extract_regex(codes, pattern).flatten()[0], "")
