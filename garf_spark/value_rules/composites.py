"""The rule for a column whose values contain another column's, such as `ak_17` with the state `ak`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import is_equal

# The maximum number of sample rows on which a pair of columns is tested.
MAX_TESTED_ROWS = 500
# In a composite column, at most this fraction of the values has no separate first or last word,
MAX_WORDLESS_FRACTION = 0.3
# and in at least this fraction of the rows that word equals the component column's value.
MIN_MATCH_FRACTION = 0.7

# Models store the keys, and the rule's text contains them.
_WORD_PATTERN_BY_POSITION = {
    "begins": r"^(?P<word>[\pL\pN]+)[^\pL\pN]",
    "ends": r"[^\pL\pN](?P<word>[\pL\pN]+)$",
}
# Not the empty string, so that a value without a word does not match a blank component.
_NO_WORD = " "


@dataclass(frozen=True)
class CompositeRule:
    """`column` begins or ends with `component_column`. Proposes nothing, and blocks violating repairs."""

    name: ClassVar[str] = "composite"
    column: int
    component_column: int
    # "begins" or "ends".
    position: str
    support: int

    @classmethod
    def learn_rules(
        cls, sample: Mapping[int, pa.Array], candidate_columns: Sequence[int]
    ) -> Iterator[CompositeRule]:
        """Yield the rules for `candidate_columns` that hold in `sample`, the values by column index."""
        subsample = {
            column: values.take(np.arange(0, len(values), len(values) // MAX_TESTED_ROWS + 1))
            for column, values in sample.items()
        }
        # Compiling a pattern takes milliseconds, so columns of single words are excluded without one.
        columns = [
            column
            for column in candidate_columns
            if (pc.mean(pc.utf8_is_alnum(subsample[column])).as_py() or 0) <= MAX_WORDLESS_FRACTION
        ]
        for column, position in product(columns, _WORD_PATTERN_BY_POSITION):
            words = _extract_word(subsample[column], position)
            if not len(words) or is_equal(words, _NO_WORD).mean() > MAX_WORDLESS_FRACTION:
                continue
            for component_column in sample:
                if is_equal(words, subsample[component_column]).mean() >= MIN_MATCH_FRACTION:
                    is_match = is_equal(_extract_word(sample[column], position), sample[component_column])
                    yield cls(column, component_column, position, int(is_match.sum()))

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column, self.component_column)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        component_name = column_names[self.component_column]
        return f"{column_names[self.column]} {self.position} with the row's {component_name}"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        return iter(())

    def is_violated_by(
        self, values: Mapping[int, pa.Array], row_indices: Array, new_values: pa.Array
    ) -> Array:
        """Return whether writing `new_values` to `row_indices` violates the rule where `values` meet it."""
        components = values[self.component_column].take(row_indices)
        old_values = values[self.column].take(row_indices)
        is_met_before = is_equal(_extract_word(old_values, self.position), components)
        result: Array = is_met_before & ~is_equal(_extract_word(new_values, self.position), components)
        return result


def _extract_word(values: pa.Array, position: str) -> pa.Array:
    return pc.fill_null(pc.extract_regex(values, _WORD_PATTERN_BY_POSITION[position]).flatten()[0], _NO_WORD)
