"""The rule for an amount that differs from its group's value by a factor of exactly 100 or 1,000."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array
from garf_spark.execution.columnar import combine_codes
from garf_spark.row_rules.base import PROVEN_ERROR_ODDS, SUGGESTED_ODDS, RowRule
from garf_spark.row_rules.exemptions import find_exemptions
from garf_spark.row_rules.number_errors import SCALE_FACTORS
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.row_rules.sample import RowSample, find_modes
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates

# The group's value has at least this many rows, and this many times those of the error.
MIN_DONOR_ROWS = 3
MIN_DONOR_RATIO = 3
# A larger fraction of errors among the rows with such a group is a second unit.
MAX_SCALE_ERROR_RATE = 0.1
# This many errors in the sample show that the column has errors of the kind.
MIN_SAMPLE_ERRORS = 3
# The fraction of the values that lies outside each end of the usual range,
RANGE_TAIL = 0.005
# and the factor beyond it from which a value has left the range.
RANGE_MARGIN = 2
# Fewer distinct values are codes or pack sizes.
MIN_DISTINCT_AMOUNTS = 10


@dataclass(frozen=True, kw_only=True)
class ScaleRule(RowRule):
    """Replaces a scale error in a column that no identity covers.

    Attributes:
        column: The column.
        number_format: Its notation.
        usual_range: The bounds of nearly all magnitudes of the groups' values.
        error_count: The errors in the sample that no column explains.
    """

    name: ClassVar[str] = "scale"
    column: int
    number_format: NumberFormat
    usual_range: tuple[float, float]
    error_count: int

    @classmethod
    def from_sample(
        cls,
        uniform: RowSample,
        grouped: RowSample,
        column: int,
        number_format: NumberFormat,
        left_hand_sides: Sequence[Sequence[int]],
    ) -> ScaleRule | None:
        """Return the rule for `column`, or None unless it holds amounts that a dependency determines.

        Args:
            uniform: The sample on which the range is verified.
            grouped: The sample in which errors are counted.
            column: The column's index.
            number_format: Its notation.
            left_hand_sides: Those of the dependencies into it, with the tenant columns.
        """
        profile = grouped.columns[column]
        if profile.distinct_count < MIN_DISTINCT_AMOUNTS:
            return None
        numbers = number_format.parse_values(grouped.get_values(column))
        is_tested = np.zeros(len(grouped), bool)
        is_error = np.zeros(len(grouped), bool)
        magnitudes = []
        for lhs in left_hand_sides:
            majorities = _find_majorities(grouped, lhs, column, numbers)
            is_tested |= np.isfinite(majorities)
            is_error |= _is_scaled(numbers, majorities, number_format)
            magnitudes.append(np.abs(majorities[np.nan_to_num(majorities) != 0]))
        all_magnitudes = np.concatenate(magnitudes)
        if not len(all_magnitudes):
            return None
        lower, upper = np.quantile(all_magnitudes, (RANGE_TAIL, 1 - RANGE_TAIL)).tolist()
        exemptions = find_exemptions(grouped, is_tested, is_error, [column])
        rule = cls(
            column=column,
            number_format=number_format,
            usual_range=(lower, upper),
            error_count=0,
            exemptions=exemptions,
        )
        is_error &= ~rule.find_exempt_rows(grouped.select_values(rule.columns), len(grouped))
        # Other whole numbers are mostly identifiers, so only errors show that they are amounts.
        is_amount = profile.role is ColumnRole.MEASURE or number_format.scale > 0
        if (
            not (0 if is_amount else MIN_SAMPLE_ERRORS)
            <= is_error.sum()
            <= MAX_SCALE_ERROR_RATE * is_tested.sum()
        ):
            return None
        return replace(rule, error_count=int(is_error.sum())).measure_support(uniform)

    @property
    def target_columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return (
            f"{self.name} in {column_names[self.column]}: 100 or 1,000 times above or below its group's value"
        )

    def find_violations(self, values: Mapping[int, pa.Array]) -> tuple[Array, Array]:
        """Approximate the violations in `values`, which have no group counts, by the out-of-range numbers."""
        numbers = self.number_format.parse_values(values[self.column])
        return np.isfinite(numbers), self._is_out_of_range(numbers)

    def _is_out_of_range(self, numbers: Array) -> Array:
        lower, upper = self.usual_range
        magnitudes = np.abs(numbers)
        result: Array = (magnitudes > upper * RANGE_MARGIN) | (
            (magnitudes < lower / RANGE_MARGIN) & (numbers != 0)
        )
        return result

    def score_cells(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        for prediction in batch.predictions.get(self.column, ()):
            min_count = np.maximum(MIN_DONOR_RATIO * prediction.observed_count, MIN_DONOR_ROWS)
            row_indices = np.flatnonzero(
                (prediction.alternative_count >= min_count) & batch.is_unconfirmed[self.column]
            )
            observed = self.number_format.parse_values(batch.values[self.column].take(row_indices))
            alternatives = prediction.alternative_values.take(row_indices)
            expected = self.number_format.parse_values(alternatives)
            indices = np.flatnonzero(_is_scaled(observed, expected, self.number_format))
            # 5 beside 500 is often a coincidence, and 5.49 beside 549 is not.
            units = np.rint(np.abs(expected[indices]) / self.number_format.step)
            has_several_digits = units % 10 ** np.floor(np.log10(np.maximum(units, 1))) > 0
            is_out_of_range = self._is_out_of_range(observed[indices])
            is_error_prone = self.error_count >= MIN_SAMPLE_ERRORS
            is_proven = np.where(
                is_error_prone, has_several_digits | is_out_of_range, has_several_digits & is_out_of_range
            )
            odds = np.where(is_proven, PROVEN_ERROR_ODDS, SUGGESTED_ODDS)
            yield self.create_candidates(self.column, row_indices[indices], alternatives.take(indices), odds)


def _is_scaled(observed: Array, expected: Array, number_format: NumberFormat) -> Array:
    ratios = observed / np.where(expected == 0, np.nan, expected)
    factors = np.array([factor**power for factor in SCALE_FACTORS for power in (-1.0, 1.0)])
    result: Array = np.isclose(ratios[:, None], factors, rtol=number_format.precision, atol=0).any(axis=1)
    return result


def _find_majorities(sample: RowSample, lhs: Sequence[int], column: int, numbers: Array) -> Array:
    """Return the majority of `numbers` in each row's group of `lhs`; NaN without a repeated majority."""
    groups = np.zeros(len(sample), np.intp)
    for lhs_column in lhs:
        groups = combine_codes(groups, sample.encode_column(lhs_column)[1])
    mode_counts, mode_indices = find_modes(groups, sample.encode_column(column)[1])
    has_majority = 2 * mode_counts > np.maximum(np.bincount(groups), 2)
    majorities: Array = np.where(has_majority, numbers[mode_indices], np.nan)[groups]
    return majorities
