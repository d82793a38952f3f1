"""Rules for a value that is in the wrong column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, count_values, find_indices, look_up_values, to_string_array
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.spell_checker import MAX_TOKENS
from garf_spark.value_rules.text import is_equal, is_placeholder, matches_pattern

# The minimum number of sample rows that show a merge.
MIN_MERGED_ROWS = 3
# Merges do not explain the blanks of a column with this fraction of blanks or more.
MAX_BLANK_FRACTION = 0.5
# The merged rows must exceed this multiple of the number expected by chance.
MIN_MERGE_LIFT = 10
# In at least this fraction of them, the value without its last word must occur in the column.
MIN_VALID_REMAINDER_FRACTION = 0.5
# The pseudo-count of correct rows that resemble a merge.
MERGE_PSEUDO_COUNT = 0.3

# The minimum number of sample rows that show a swap.
MIN_SWAPPED_ROWS = 2
# Of the rows with the other column's value in either column, at least this fraction has one in both.
MIN_MUTUAL_FRACTION = 0.5
# If a larger fraction of all rows is swapped, both orders are valid, as for return trips.
MAX_SWAPPED_FRACTION = 0.1
# A value is characteristic of a column if it is at least this many times as frequent as in the other.
MIN_CHARACTERISTIC_RATIO = 3
# The pseudo-count of correct rows that resemble a swap.
SWAP_PSEUDO_COUNT = 0.2

_LAST_WORD = r"(?s)^(?P<remainder>.*[^\s,;])[\s,;]+(?P<word>[^\s,;]+)$"
_SEVERAL_WORDS = r"\S[\s,;]+\S"
# Any value but a small number, which occurs in all types of columns.
_DISTINCTIVE_VALUE = r"\pL|.{4}"


class _RepeatedValues(NamedTuple):
    values: pa.Array
    counts: Array


@dataclass(frozen=True)
class MergedColumnsRule:
    """The value of `blank_column` was appended to `merged_column`, and its own cell is blank."""

    name: ClassVar[str] = "merged"
    merged_column: int
    blank_column: int
    # The repeated values of `blank_column`.
    blank_column_values: list[str]
    support: int
    correct_odds: float

    @classmethod
    def learn_rules(cls, sample: Mapping[int, pa.Array]) -> Iterator[MergedColumnsRule]:
        """Yield the rules that hold in `sample`, the values by column index."""
        blank_masks = {column: is_equal(values, "") for column, values in sample.items()}
        values_by_blank_column = {
            column: _count_repeated_values(sample[column]).values
            for column, is_blank in blank_masks.items()
            if MIN_MERGED_ROWS <= is_blank.sum() < MAX_BLANK_FRACTION * len(is_blank)
        }
        splits_by_column = {
            column: _split_last_word(values)
            for column, values in sample.items()
            if values_by_blank_column and matches_pattern(values, _SEVERAL_WORDS).any()
        }
        for merged_column, blank_column in product(splits_by_column, values_by_blank_column):
            remainders, last_words = splits_by_column[merged_column]
            known_values = values_by_blank_column[blank_column]
            blank_rows = np.flatnonzero(blank_masks[blank_column])
            merged_rows = blank_rows[_is_in(last_words.take(blank_rows), known_values)]
            if merged_column == blank_column or len(merged_rows) < MIN_MERGED_ROWS:
                continue
            # Such a last word must be rare in the rows where the other cell is not blank.
            background_rate = _is_in(last_words, known_values)[~blank_masks[blank_column]].mean()
            expected_count = background_rate * len(blank_rows)
            valid_fraction = _is_in(remainders.take(merged_rows), sample[merged_column]).mean()
            support = len(merged_rows)
            if support > MIN_MERGE_LIFT * expected_count and valid_fraction >= MIN_VALID_REMAINDER_FRACTION:
                correct_odds = float((expected_count + MERGE_PSEUDO_COUNT) / support)
                yield cls(merged_column, blank_column, known_values.to_pylist(), support, correct_odds)

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.merged_column, self.blank_column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        merged_name = column_names[self.merged_column]
        blank_name = column_names[self.blank_column]
        return f'[{merged_name} = "x y", {blank_name} is blank] -> [{merged_name} = "x", {blank_name} = "y"]'

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield, for both columns, the repairs that split the merged values in `batch`."""
        blank_rows = np.flatnonzero(is_equal(batch.values[self.blank_column], ""))
        remainders, last_words = _split_last_word(batch.values[self.merged_column].take(blank_rows))
        is_merged = _is_in(last_words, to_string_array(self.blank_column_values))
        for column, new_values in ((self.merged_column, remainders), (self.blank_column, last_words)):
            yield ValueRuleCandidates.from_constant_odds(
                column,
                blank_rows[is_merged],
                pc.filter(new_values, is_merged),
                correct_odds=self.correct_odds,
                support=self.support,
                error_type="misplaced",
            )


@dataclass(frozen=True)
class SwappedColumnsRule:
    """The values of two columns with separate vocabularies are swapped in a row."""

    name: ClassVar[str] = "exchanged"
    left_column: int
    right_column: int
    # The repeated values that are characteristic of each column.
    left_values: list[str]
    right_values: list[str]
    support: int

    @classmethod
    def learn_rules(cls, sample: Mapping[int, pa.Array]) -> Iterator[SwappedColumnsRule]:
        """Yield the rules that hold in `sample`, the values by column index."""
        repeated = {column: _count_repeated_values(values) for column, values in sample.items()}
        distinct_values = {
            column: pc.unique(values)
            for column, values in sample.items()
            if matches_pattern(repeated[column].values, _DISTINCTIVE_VALUE).any()
        }
        for left_column, right_column in _find_swap_candidates(distinct_values, repeated):
            left_values = _find_characteristic_values(repeated[left_column], repeated[right_column])
            right_values = _find_characteristic_values(repeated[right_column], repeated[left_column])
            is_left_misplaced = _is_in(sample[left_column], right_values)
            is_right_misplaced = _is_in(sample[right_column], left_values)
            support = int((is_left_misplaced & is_right_misplaced).sum())
            misplaced_count = (is_left_misplaced | is_right_misplaced).sum()
            min_support = max(MIN_SWAPPED_ROWS, MIN_MUTUAL_FRACTION * misplaced_count)
            if min_support <= support <= MAX_SWAPPED_FRACTION * len(is_left_misplaced):
                yield cls(
                    left_column, right_column, left_values.to_pylist(), right_values.to_pylist(), support
                )

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.left_column, self.right_column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        left = column_names[self.left_column]
        right = column_names[self.right_column]
        return f"[{left} holds a value of {right}, and {right} one of {left}] -> exchange them"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield, for both columns, the repairs that undo the swaps in `batch`."""
        left = batch.values[self.left_column]
        right = batch.values[self.right_column]
        is_left_misplaced = _is_in(left, to_string_array(self.right_values))
        row_indices = np.flatnonzero(is_left_misplaced & _is_in(right, to_string_array(self.left_values)))
        for column, new_values in ((self.left_column, right), (self.right_column, left)):
            yield ValueRuleCandidates.from_constant_odds(
                column,
                row_indices,
                new_values.take(row_indices),
                correct_odds=SWAP_PSEUDO_COUNT / self.support,
                support=self.support,
                error_type="misplaced",
            )


def _is_in(values: pa.Array, value_set: pa.Array) -> Array:
    return find_indices(values, value_set) >= 0


def _count_repeated_values(values: pa.Array) -> _RepeatedValues:
    distinct_values, counts = count_values(pc.filter(values, ~is_placeholder(values)))
    repeated_count = min(int((counts > 1).sum()), MAX_TOKENS)
    return _RepeatedValues(distinct_values[:repeated_count], counts[:repeated_count])


def _find_swap_candidates(
    distinct_values: Mapping[int, pa.Array], repeated: Mapping[int, _RepeatedValues]
) -> list[list[int]]:
    """Return the pairs of the columns of `distinct_values` in which each has a value of the other.

    The value must be characteristic by the counts in `repeated`. One lookup a column serves all its pairs.
    """
    columns = list(distinct_values)
    if len(columns) < 2:
        return []
    all_values = pa.concat_arrays(list(distinct_values.values()))
    owners = np.repeat(np.arange(len(columns)), [len(values) for values in distinct_values.values()])
    own_counts = np.concatenate(
        [look_up_values(distinct_values[column], *repeated[column], 0) for column in columns]
    )
    min_counts = np.maximum(MIN_CHARACTERISTIC_RATIO * own_counts, 1)
    has_value = np.zeros((len(columns), len(columns)), bool)
    for index, column in enumerate(columns):
        has_value[index, owners[look_up_values(all_values, *repeated[column], 0) >= min_counts]] = True
    pairs: list[list[int]] = np.array(columns)[np.argwhere(np.triu(has_value & has_value.T, 1))].tolist()
    return pairs


def _split_last_word(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each value without its last word, and that word. Both are empty for a single word."""
    remainders, last_words = pc.extract_regex(values, _LAST_WORD).flatten()
    return pc.fill_null(remainders, ""), pc.fill_null(last_words, "")


def _find_characteristic_values(column: _RepeatedValues, other_column: _RepeatedValues) -> pa.Array:
    other_counts = look_up_values(column.values, other_column.values, other_column.counts, 0)
    return pc.filter(column.values, column.counts >= MIN_CHARACTERISTIC_RATIO * other_counts)
