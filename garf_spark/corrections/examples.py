"""Corrected rows as the examples from which rules are learned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, count_values, to_string_array
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.normalization.row_normalizer import RowNormalizer

# A rewrite is learned only if at least this fraction of the corrected cells that it concerns agree with it.
# It tolerates two wrong rows among ten.
MIN_AGREEMENT = 0.8
# The fraction of the corrected rows that is expected to be wrong.
WRONG_ROW_FRACTION = 0.1


@dataclass(frozen=True)
class CorrectedRows:
    """Rows as text, labeled by column index and aligned with each other. A blank is "".

    Attributes:
        observed: All cells of the rows, as the table has them.
        corrected: The cells of the columns that the user gave.
    """

    observed: pd.DataFrame
    corrected: pd.DataFrame

    def find_changed_cells(self, column: int) -> Array:
        """Return whether the user changed each cell of `column`."""
        values = self.observed[column].to_numpy(object)
        result: Array = values != self.corrected.get(column, self.observed[column]).to_numpy(object)
        return result

    def sample_rows(self, max_rows: int) -> CorrectedRows:
        """Return at most `max_rows` of the rows, whatever their order."""
        order = np.argsort(pd.util.hash_pandas_object(self.observed, index=False).to_numpy(), kind="stable")
        frames = (
            frame.iloc[order[:max_rows]].reset_index(drop=True) for frame in (self.observed, self.corrected)
        )
        return CorrectedRows(*frames)

    def normalize_rows(self, normalizer: RowNormalizer) -> CorrectedRows:
        """Return the rows in the form in which `normalizer` has them counted."""
        corrected = pd.DataFrame(
            {column: self.corrected.get(column, cells) for column, cells in self.observed.items()}
        )
        return CorrectedRows(
            normalizer.normalize_rows(self.observed),
            normalizer.normalize_rows(corrected)[self.corrected.columns],
        )


@dataclass(frozen=True)
class ColumnExamples:
    """The corrected cells of one column.

    Attributes:
        column: The index of the column.
        old_values: The observed values, after the rules that were learned so far.
        new_values: The corrected values.
        sampled_values: The column's cells in the uniform sample.
    """

    column: int
    old_values: pa.Array
    new_values: pa.Array
    sampled_values: pa.Array

    @cached_property
    def changes(self) -> list[tuple[str, str]]:
        """The distinct pairs of an observed value and another corrected value that is not blank."""
        pairs = zip(self.old_values.to_pylist(), self.new_values.to_pylist(), strict=True)
        return sorted({(old, new) for old, new in pairs if old and new and old != new})

    @cached_property
    def value_counts(self) -> tuple[pa.Array, Array]:
        """The distinct non-blank sampled and observed values, with their counts."""
        return count_values(pa.concat_arrays([self.sampled_values, self.old_values]))


class Candidate(NamedTuple):
    """A rewrite that some corrected cells suggest.

    Attributes:
        rule: The rewrite.
        min_example_count: The number of distinct corrected values that it must explain.
        partial_examples: Observed values that it explains together with other rewrites.
    """

    rule: NormalizationRule
    min_example_count: int
    partial_examples: frozenset[str] = frozenset()


def rewrite_cells(rule: NormalizationRule, cells: pa.Array) -> Array:
    """Return `cells` after `rule`, as Python strings. Blanks stay blank."""
    values = np.array(cells.to_pylist(), object)
    is_filled = values != ""
    values[is_filled] = rule.rewrite_values(to_string_array(values[is_filled])).to_pylist()
    return values
