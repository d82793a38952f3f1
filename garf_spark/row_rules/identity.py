"""An equation between the numbers of one row, with its rounding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.row_rules.number_formats import DOUBLE_PRECISION

# Numbers by column index. NaN is a cell that is no number.
Numbers = Mapping[int, Array]


@dataclass(frozen=True)
class Identity:
    """`result = rate * factors * (1 + weight * percentage) + terms`. It is linear in each column.

    Attributes:
        result: The column on the left.
        factors: The columns that are multiplied. Without any, the right side is the sum of `terms`.
        terms: Each added column, with the sign 1 or -1.
        percentages: At most one column, with the weight 1 or -1 for a fraction and 0.01 or -0.01 for percent.
        rate: The constant factor.
        tolerance: The largest rounding error of `result`.
        margin: A difference up to this may be rounding, even if the sample has none.
        rounded_factors: Each factor that may have been rounded after the multiplication, with half its step.
        is_approximate: Whether most rows need `margin` and `rounded_factors`, and not only `tolerance`.
        precision: The relative error of the columns' types.
    """

    result: int
    factors: tuple[int, ...] = ()
    terms: tuple[tuple[int, int], ...] = ()
    percentages: tuple[tuple[int, float], ...] = ()
    rate: float = 1.0
    tolerance: float = 0.0
    margin: float = 0.0
    rounded_factors: tuple[tuple[int, float], ...] = ()
    is_approximate: bool = False
    precision: float = DOUBLE_PRECISION

    @property
    def optional_columns(self) -> tuple[int, ...]:
        """The columns in which a blank means zero."""
        return tuple(column for column, _ in (*self.percentages, *self.terms))

    @property
    def operands(self) -> tuple[int, ...]:
        return (*self.factors, *self.optional_columns)

    @property
    def columns(self) -> tuple[int, ...]:
        return (*self.operands, self.result)

    def format_equation(self, column_names: Sequence[str]) -> str:
        """Return the equation as text, such as `total = quantity * price - coupon`."""
        factors = [f"{self.rate:g}"] * (self.rate != 1) + [column_names[column] for column in self.factors]
        for column, weight in self.percentages:
            divisor = " / 100" * (abs(weight) != 1)
            factors.append(f"(1 {'+' if weight > 0 else '-'} {column_names[column]}{divisor})")
        terms = "".join(f" {'+' if sign > 0 else '-'} {column_names[column]}" for column, sign in self.terms)
        return f"{column_names[self.result]} = {(' * '.join(factors) + terms).removeprefix(' + ')}"

    def compute_result(self, numbers: Numbers) -> Array:
        """Return the right side for each row of `numbers`."""
        result = np.full(len(numbers[self.result]), self.rate if self.factors else 0.0)
        for column in self.factors:
            result *= numbers[column]
        for column, weight in self.percentages:
            result *= 1 + weight * self.get_numbers(numbers, column)
        for column, sign in self.terms:
            result += sign * self.get_numbers(numbers, column)
        return result

    def get_numbers(self, numbers: Numbers, column: int) -> Array:
        """Return `numbers[column]`, with zero for NaN in an optional column."""
        values = numbers[column]
        return (
            values
            if column == self.result or column in self.factors
            else np.where(np.isnan(values), 0, values)
        )

    def compute_residuals(self, numbers: Numbers) -> Array:
        """Return the left side minus the right side, or NaN where the identity does not apply."""
        result: Array = numbers[self.result] - self.compute_result(numbers)
        return result

    def compute_slack(self, numbers: Numbers) -> Array:
        """Return, for each row of `numbers`, the largest residual that any rounding explains."""
        slack = self.margin + self._compute_noise(numbers)
        for column, half_step in self.rounded_factors:
            slack += half_step * np.abs(self._compute_line(numbers, column)[0])
        return slack

    def is_met(self, numbers: Numbers) -> Array:
        """Return whether each row of `numbers` meets the identity with the sample's rounding."""
        limit = (
            self.compute_slack(numbers)
            if self.is_approximate
            else self.tolerance + self._compute_noise(numbers)
        )
        result: Array = np.abs(self.compute_residuals(numbers)) <= limit
        return result

    def is_violated(self, numbers: Numbers) -> Array:
        """Return whether each row of `numbers` deviates by more than any rounding."""
        result: Array = np.abs(self.compute_residuals(numbers)) > self.compute_slack(numbers)
        return result

    def solve_for_column(self, numbers: Numbers, column: int) -> Array:
        """Return the unrounded value of `column` that meets the identity, or NaN if none does."""
        if column == self.result:
            return self.compute_result(numbers)
        slope, intercept = self._compute_line(numbers, column)
        result: Array = (numbers[self.result] - intercept) / np.where(slope == 0, np.nan, slope)
        return result

    def _compute_line(self, numbers: Numbers, column: int) -> tuple[Array, Array]:
        """Return the slope and the intercept of the right side as a function of `column`."""
        zeros = np.zeros(len(numbers[column]))
        intercept = self.compute_result({**numbers, column: zeros})
        return self.compute_result({**numbers, column: zeros + 1}) - intercept, intercept

    def _compute_noise(self, numbers: Numbers) -> Array:
        magnitude = np.abs(numbers[self.result])
        for column, _ in self.terms:
            magnitude += np.abs(self.get_numbers(numbers, column))
        result: Array = self.precision * magnitude
        return result


def take_numbers(numbers: Numbers, row_indices: Array) -> dict[int, Array]:
    """Return the rows of `numbers` at `row_indices`."""
    return {column: values[row_indices] for column, values in numbers.items()}
