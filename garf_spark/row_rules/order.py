"""The rule that one date or number of a row is never below another, such as `ship_date >= order_date`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.core.date_syntax import ISO_DATE_PATTERN
from garf_spark.row_rules.base import LISTED_ODDS, RowRule
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.row_rules.times import ISO_FORMAT, SECONDS_PER_DAY, parse_times
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import is_equal, matches_pattern

# The odds that a date with the other cell's year is not the true one, although it fits.
WRONG_YEAR_ODDS = 0.2
# Padded, and without a UTC offset.
_SORTABLE_PATTERN = rf"^{ISO_DATE_PATTERN}(?:T\d\d:\d\d:\d\d(?:\.\d+)?Z?)?$"
_YEAR_REGEX = re.compile("(?:19|20)[0-9]{2}")


@dataclass(frozen=True)
class OrderedColumn:
    """A column of an order.

    Attributes:
        column: Its index.
        date_formats: Its keys in DATE_FORMATS, if it holds dates.
        number_format: Its notation, if it holds numbers.
        usual_range: The bounds of nearly all its values in the sample rows that meet the order.
    """

    column: int
    date_formats: tuple[str, ...] = ()
    number_format: NumberFormat | None = None
    usual_range: tuple[float, float] = (0.0, 0.0)

    def parse_values(self, values: pa.Array) -> Array:
        """Return `values` as numbers or seconds. Zero often means "none", so it is NaN."""
        if self.number_format is None:
            return parse_times(values, self.date_formats)
        numbers = self.number_format.parse_values(values)
        return np.where(numbers == 0, np.nan, numbers)

    def measure_excess(self, numbers: Array) -> Array:
        """Return the distance of each of `numbers` from `usual_range`."""
        result: Array = np.abs(numbers - np.clip(numbers, *self.usual_range))
        return result


@dataclass(frozen=True, kw_only=True)
class OrderRule(RowRule):
    """Lists a cell of each row in which `upper` is below `lower`. It never changes a value.

    Attributes:
        lower: The earlier or smaller column.
        upper: The later or larger one.
        compares_days: Whether a column has no time of day, so that the other's is ignored.
        tolerance: The amount by which `upper` may be below `lower`.
        max_gap: The bound of nearly all differences in the sample.
    """

    name: ClassVar[str] = "order"
    lower: OrderedColumn
    upper: OrderedColumn
    compares_days: bool = False
    tolerance: float = 0.0
    max_gap: float = 0.0

    @property
    def target_columns(self) -> tuple[int, ...]:
        return (self.lower.column, self.upper.column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"{self.name}: {column_names[self.upper.column]} >= {column_names[self.lower.column]}"

    def compute_gaps(self, lower_numbers: Array, upper_numbers: Array) -> Array:
        """Return `upper_numbers` minus `lower_numbers`, at the rule's resolution."""
        if self.compares_days:
            lower_numbers = np.floor(lower_numbers / SECONDS_PER_DAY) * SECONDS_PER_DAY
            upper_numbers = np.floor(upper_numbers / SECONDS_PER_DAY) * SECONDS_PER_DAY
        result: Array = upper_numbers - lower_numbers
        return result

    def is_reversed(self, lower_numbers: Array, upper_numbers: Array) -> Array:
        """Return where `upper_numbers` is below `lower_numbers`, except for two negative amounts."""
        is_refund = (lower_numbers < 0) & (upper_numbers < 0) & (self.lower.number_format is not None)
        result: Array = (self.compute_gaps(lower_numbers, upper_numbers) < -self.tolerance) & ~is_refund
        return result

    def find_violations(self, values: Mapping[int, pa.Array]) -> tuple[Array, Array]:
        lower_values = values[self.lower.column]
        upper_values = values[self.upper.column]
        is_tested = ~is_equal(lower_values, "") & ~is_equal(upper_values, "")
        is_violated = is_tested.copy()
        if self.lower.date_formats == self.upper.date_formats == (ISO_FORMAT,):
            # Most of these sort as text, so few need to be parsed.
            lower_texts, upper_texts = (
                pc.replace_substring(side, " ", "T") for side in (lower_values, upper_values)
            )
            is_sortable = matches_pattern(lower_texts, _SORTABLE_PATTERN) & matches_pattern(
                upper_texts, _SORTABLE_PATTERN
            )
            is_violated &= ~is_sortable | to_numpy(pc.less(upper_texts, lower_texts))
        indices = np.flatnonzero(is_violated)
        is_violated[indices] = self.is_reversed(
            self.lower.parse_values(lower_values.take(indices)),
            self.upper.parse_values(upper_values.take(indices)),
        )
        return is_tested, is_violated

    def score_cells(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        row_indices = np.flatnonzero(self.find_violations(batch.values)[1])
        if not len(row_indices):
            return
        sides = (self.lower, self.upper)
        values = [batch.values[side.column].take(row_indices) for side in sides]
        lower_excess, upper_excess = (
            side.measure_excess(side.parse_values(cells)) for side, cells in zip(sides, values, strict=True)
        )
        is_lower_confirmed, is_upper_confirmed = (
            self.find_confirmed_cells(batch, side.column, row_indices) for side in sides
        )
        # Without other evidence, the later date is the one that was entered by hand or edited.
        is_lower_wrong = np.where(
            is_lower_confirmed == is_upper_confirmed, lower_excess > upper_excess, is_upper_confirmed
        )
        for position, is_wrong in enumerate((is_lower_wrong, ~is_lower_wrong)):
            indices = np.flatnonzero(is_wrong)
            new_values = self._correct_years(position, [cells.take(indices) for cells in values])
            odds = np.full(len(indices), LISTED_ODDS)
            yield self.create_candidates(
                sides[position].column, row_indices[indices], new_values, odds, WRONG_YEAR_ODDS
            )

    def _correct_years(self, position: int, values: Sequence[pa.Array]) -> pa.Array:
        """Return `values[position]` with a year that gives a usual gap to the other side's date, or null."""
        corrected = pa.nulls(len(values[0]), pa.string())
        if self.lower.number_format is not None:
            return corrected
        years = [_YEAR_REGEX.search(text) for text in values[1 - position].to_pylist()]
        # The other date's year takes precedence over the next one in the direction of the order.
        for offset in (1 if position else -1, 0):
            options = list(values)
            options[position] = to_string_array(
                [
                    _YEAR_REGEX.sub(str(int(year[0]) + offset), text, count=1) if year else text
                    for text, year in zip(values[position].to_pylist(), years, strict=True)
                ]
            )
            gaps = self.compute_gaps(self.lower.parse_values(options[0]), self.upper.parse_values(options[1]))
            corrected = pc.if_else((gaps >= 0) & (gaps <= self.max_gap), options[position], corrected)
        return corrected
