"""The sampled cells from which normalization rules are learned."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa

from garf_spark.core.arrays import Array, count_values, to_string_array
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole

Result = TypeVar("Result")


@dataclass
class NormalizationSample:
    """The samples of a table or of one tenant, with all rules that were learned so far applied.

    The dicts have an array of strings for each column that is not passed through. A blank is "".

    Attributes:
        columns: The profile of each column, before normalization.
        uniform: The uniform sample, which shows how frequent each form is. Its rows are sorted by value.
        grouped: A few rows from each of many groups, which show the forms that one entity has.
        is_whole_table: Whether both samples are the whole table. Otherwise rules also meet unseen values.
    """

    columns: Sequence[ColumnProfile]
    uniform: dict[int, pa.Array]
    grouped: dict[int, pa.Array]
    is_whole_table: bool
    _results: dict[int, dict[Callable[..., Any], Any]] = field(default_factory=dict)

    @classmethod
    def from_table_sample(cls, profile: TableProfile, sample: TableSample) -> NormalizationSample:
        """Return the cells of `sample` in the columns of `profile` that are not passed through."""
        columns = [
            index
            for index, column in enumerate(profile.columns)
            if column.role is not ColumnRole.PASSED_THROUGH
        ]
        is_whole_table = profile.row_count <= len(sample.uniform)
        uniform = {index: to_string_array(sample.uniform[index].to_numpy(object)) for index in columns}
        grouped = (
            dict(uniform)
            if is_whole_table
            else {index: to_string_array(sample.grouped[index].to_numpy(object)) for index in columns}
        )
        return cls(profile.columns, uniform, grouped, is_whole_table)

    def compute_once(self, function: Callable[[NormalizationSample, int], Result], column: int) -> Result:
        """Return `function(self, column)`, cached until rules rewrite `column`."""
        results = self._results.setdefault(column, {})
        if function not in results:
            results[function] = function(self, column)
        result: Result = results[function]
        return result

    def count_values(self, column: int) -> tuple[pa.Array, Array]:
        """Return the distinct non-blank values of `column` in the uniform sample, and their counts."""
        return self.compute_once(_count_uniform_values, column)

    def take_rows(self, uniform_rows: Array, grouped_rows: Array) -> NormalizationSample:
        """Return a sample with the rows at the indices `uniform_rows` and `grouped_rows`."""
        return NormalizationSample(
            self.columns,
            {column: cells.take(uniform_rows) for column, cells in self.uniform.items()},
            {column: cells.take(grouped_rows) for column, cells in self.grouped.items()},
            self.is_whole_table,
        )

    def apply_rules(self, column: int, rules: Sequence[NormalizationRule]) -> None:
        """Rewrite `column` in both samples by `rules`."""
        normalizer = Normalizer(rules)
        uniform = self.uniform[column]
        grouped = self.grouped[column]
        self.uniform[column] = normalizer.normalize_cells(column, uniform).write_into(uniform)
        if self.is_whole_table:
            self.grouped[column] = self.uniform[column]
        else:
            self.grouped[column] = normalizer.normalize_cells(column, grouped).write_into(grouped)
        self._results.pop(column, None)


def _count_uniform_values(sample: NormalizationSample, column: int) -> tuple[pa.Array, Array]:
    return count_values(sample.uniform[column])
