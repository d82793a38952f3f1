"""The evidence that the values of a column change over time, which a reference of current values hides."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.arrays import Array, factorize_values, find_indices, to_numpy
from garf_spark.counting import time_ranges
from garf_spark.execution import columnar
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference.comparison import Relation, is_agreement
from garf_spark.reference.hash_join import create_totals
from garf_spark.reference.keys import MAX_TIME, MIN_TIME
from garf_spark.row_rules.order import OrderRule
from garf_spark.rules.column_profile import ColumnProfile

# A column varies over time if this many standard deviations more values than by chance precede or follow
# all rows with the current value of their key.
MIN_STANDARD_DEVIATIONS = 3
# A single error in the first row of a key is too frequent to count as a change.
MIN_SINGLE_ROW_CHANGES = 2
# A reference is newer than the input if this many keys have one other value in all their rows, and they are
# this fraction of the keys with both values. Random errors seldom fill two rows with one value.
MIN_SUPERSEDED_KEYS = 2
MIN_SUPERSEDED_FRACTION = 0.2
# Two periods still follow each other if they overlap by this fraction of the shorter, as late rows cause.
MAX_OVERLAP_FRACTION = 0.25
# Up to this gap, the later of two ordered dates is a step of the same event.
MAX_LAG_SECONDS = 365 * 86_400
# Probabilities are summed in fixed point, so that the partitioning cannot change a total.
_SCALE = 1_000_000
# Beyond this many rows with a value, its chance to precede another is negligible.
_MAX_COMPARED_ROWS = 20


@dataclass(frozen=True)
class Occurrences:
    """For each entry, the number of rows with one value under one key, and their first and last time."""

    counts: Array
    first_times: Array
    last_times: Array

    @classmethod
    def from_rows(cls, rows: ColumnTable, codes: Array, is_included: Array) -> Occurrences:
        """For each of the UNMATCHED_ROWS `rows`, count those in `is_included` with its code in `codes`."""
        times = to_numpy(rows["_time"])
        has_time = is_included & (times != MIN_TIME)
        ranges = columnar.create_table(first_0=times[has_time], last_0=times[has_time])
        group_count = int(codes.max()) + 1
        ranges = time_ranges.aggregate_time_ranges(ranges, codes[has_time], group_count)
        counts = columnar.sum_by_code(codes, to_numpy(rows["copies"]) * is_included, group_count)
        return cls(counts, to_numpy(ranges["first_0"]), to_numpy(ranges["last_0"])).take(codes)

    def take(self, indices: Array) -> Occurrences:
        return Occurrences(self.counts[indices], self.first_times[indices], self.last_times[indices])

    @property
    def has_time(self) -> Array:
        result: Array = self.first_times != MAX_TIME
        return result

    @property
    def durations(self) -> Array:
        result: Array = np.where(self.has_time, self.last_times - self.first_times, 0)
        return result

    def precedes(self, other: Occurrences) -> Array:
        """Whether the period of each entry is earlier than that of the entry of `other`."""
        max_overlap = MAX_OVERLAP_FRACTION * np.minimum(self.durations, other.durations)
        result: Array = self.has_time & other.has_time & (self.last_times - other.first_times < max_overlap)
        return result

    def is_centered_in(self, other: Occurrences) -> Array:
        """Whether the middle of each entry's period is strictly within that of the entry of `other`."""
        middle_times = self.first_times + self.durations // 2
        result: Array = (other.first_times < middle_times) & (middle_times < other.last_times)
        return result


@dataclass(frozen=True)
class CellHistory:
    """For each cell of one column, the rows of its key with its own value, and those with the reference's."""

    value_codes: Array
    observed: Occurrences
    expected: Occurrences

    @classmethod
    def from_rows(cls, rows: ColumnTable, number: int) -> CellHistory:
        """Return the history of the column `number` in the looked-up UNMATCHED_ROWS `rows`."""
        versions = to_numpy(rows["_version"]) + 1
        value_codes = columnar.combine_codes(versions, factorize_values(rows[f"_value{number}"])[1])
        agreeing = Occurrences.from_rows(rows, versions, is_agreement(to_numpy(rows[f"_relation{number}"])))
        expected = Occurrences(
            agreeing.counts + to_numpy(rows["_count"]),
            np.minimum(agreeing.first_times, to_numpy(rows["_first"])),
            np.maximum(agreeing.last_times, to_numpy(rows["_last"])),
        )
        return cls(value_codes, Occurrences.from_rows(rows, value_codes, versions > 0), expected)

    @property
    def is_disjoint(self) -> Array:
        """Whether one of the two values replaced the other."""
        result: Array = self.observed.precedes(self.expected) | self.expected.precedes(self.observed)
        return result

    @property
    def is_interleaved(self) -> Array:
        """Whether the two values occur in the same period."""
        result: Array = self.observed.is_centered_in(self.expected) | self.expected.is_centered_in(
            self.observed
        )
        return result

    @property
    def is_superseded(self) -> Array:
        """Whether the observed value repeats, and no row has the reference's value yet."""
        result: Array = (self.observed.counts > 1) & (self.expected.counts == 0)
        return result

    def count_changes(self, relations: Array, number: int) -> dict[tuple[str, int], float]:
        """Return the statistics for `is_time_varying` of the column `number` with `relations`."""
        indices = columnar.select_representatives(self.value_codes)
        indices = indices[relations[indices] == Relation.DIFFERENT]
        return _count_changes(self.observed.take(indices), self.expected.take(indices), number) | {
            ("superseded", number): self.is_superseded[indices].sum(),
            ("mixed", number): (self.expected.counts[indices] > 0).sum(),
        }


def select_time_column(
    parameters: ModelParameters, mapped_names: Sequence[str], key_count: int
) -> ColumnProfile | None:
    """Return the column that best gives the time at which a row was written, if there is one.

    Args:
        parameters: The model's parameters.
        mapped_names: The columns that the reference has, which describe an entity and not a row.
        key_count: The number of key columns, which come first.
    """
    plan = parameters.plan
    names = [column.name for column in plan.columns]
    entity_columns = {
        dependency.rhs
        for dependency in plan.dependencies
        if {names[index] for index in dependency.lhs} == set(mapped_names[:key_count])
    }
    # A delivery lags the row that it belongs to, and a birth is long before it.
    secondary_columns = {
        rule.upper.column if rule.max_gap <= MAX_LAG_SECONDS else rule.lower.column
        for rule in parameters.value_rules.rules
        if isinstance(rule, OrderRule)
    }
    indices = [
        index
        for index in plan.time_columns
        if index not in entity_columns and names[index] not in mapped_names
    ]
    return plan.columns[min(indices, key=lambda index: index in secondary_columns)] if indices else None


def count_model_changes(
    number_by_dependency: Mapping[int, int], time_index: int, blocks: Iterator[Block]
) -> Iterator[Block]:
    """Yield the statistics for `is_time_varying`, with the majority value of each key as its current one.

    Args:
        number_by_dependency: The column number of the right-hand side of each dependency on the key.
        time_index: The index of a time column of the model.
        blocks: The RULE_COUNTS of those dependencies.
    """
    for block in blocks:
        table = block.table
        names = ("n", f"first_{time_index}", f"last_{time_index}")
        values = Occurrences(*(to_numpy(table[name]) for name in names))
        is_majority = to_numpy(table["leads"])
        majority_indices = find_indices(table["key"], table["key"].filter(pa.array(is_majority)))
        indices = np.flatnonzero(~is_majority & (majority_indices >= 0))
        majorities = values.take(np.flatnonzero(is_majority)[majority_indices[indices]])
        yield create_totals(
            _count_changes(values.take(indices), majorities, number_by_dependency[block.dependency_index])
        )


def is_time_varying(totals: Mapping[tuple[str, int], int], number: int) -> bool:
    """Whether the summed `totals` show changes over time in the column `number`."""

    def exceeds_chance(subset: str, min_count: int) -> bool:
        chance_count = totals[f"{subset}_chance", number] / _SCALE
        count = max(totals[f"{subset}_earlier", number], totals[f"{subset}_later", number])
        return count >= min_count and count > chance_count + MIN_STANDARD_DEVIATIONS * math.sqrt(chance_count)

    if totals["superseded", number] >= max(
        MIN_SUPERSEDED_KEYS, MIN_SUPERSEDED_FRACTION * totals["mixed", number]
    ):
        return True
    # Random errors can hide a few changes among all values, but they seldom repeat.
    return exceeds_chance("all", MIN_SINGLE_ROW_CHANGES) or exceeds_chance("repeated", 1)


def _count_changes(observed: Occurrences, expected: Occurrences, number: int) -> dict[tuple[str, int], float]:
    """Count the `observed` values that precede or follow `expected`, and those that would by chance."""
    rarer_counts = np.minimum(observed.counts, expected.counts)
    other_counts = np.maximum(observed.counts, expected.counts)
    # One over the binomial coefficient.
    chances = (observed.has_time & expected.has_time).astype(float)
    for count in range(1, min(int(rarer_counts.max(initial=0)), _MAX_COMPARED_ROWS) + 1):
        chances *= np.where(count <= rarer_counts, count / (other_counts + count), 1)
    statistics = {
        "earlier": observed.precedes(expected),
        "later": expected.precedes(observed),
        "chance": np.ceil(chances * _SCALE),
    }
    return {
        (f"{subset}_{name}", number): values[observed.counts >= min_rows].sum()
        for subset, min_rows in (("all", 1), ("repeated", 2))
        for name, values in statistics.items()
    }
