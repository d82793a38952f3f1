"""The counts that determine the rates of errors and of valid exceptions. They depend on no prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from garf_spark.cocleaning.probability import priors
from garf_spark.core.arrays import Array
from garf_spark.value_rules.deviation_types import DeviationType


@dataclass(frozen=True)
class _Counts:
    """Arrays whose first axis is a column or a dependency. Those named `*_by_kind` are also by type."""

    # The number of sampled rows, which is the denominator of the other counts.
    tested_rows: Array

    @classmethod
    def create_empty(cls, size: int) -> Self:
        return cls(
            *(
                np.zeros((size, len(DeviationType)) if field.name.endswith("_by_kind") else size)
                for field in fields(cls)
            )
        )

    def take(self, indices: Sequence[int] | Array) -> Self:
        return type(self)(*(counts[indices] for counts in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(counts + vars(other)[name] for name, counts in vars(self).items()))

    def compute_maximum(self, other: Self) -> Self:
        """Return the elementwise maximum with `other`, so that rows in both samples count once."""
        return type(self)(*(np.maximum(counts, vars(other)[name]) for name, counts in vars(self).items()))


@dataclass(frozen=True)
class ColumnCounts(_Counts):
    """Counts over the cells that a consistent group tests."""

    # The deviations that do not repeat, that no other rule confirms, and whose row belongs to the group.
    isolated_by_kind: Array
    # The isolated typos that altered a digit.
    digit_typos: Array
    # The isolated typos of well-formed numbers that keep their length, and are not numerically near.
    digit_substitutions: Array
    # The distinct values among the isolated typos of well-formed codes.
    distinct_code_typos: Array
    # The isolated other values of the column that two determinants contradict.
    proven_errors: Array
    # Rates over all cells, times `tested_rows`: of typos and malformed cells, isolated or not; of blanks.
    malformed_cells: Array
    blank_cells: Array
    # The blanks for which no explaining column was searched. Only a model of an earlier release has any.
    unexamined_blanks: Array


@dataclass(frozen=True)
class DependencyCounts(_Counts):
    """Counts over the rows whose group has a rule with two other rows."""

    violations_by_kind: Array
    # All further counts are over the consistent groups.
    consistent_rows: Array
    # Those of them that are blank or have a plausible value other than the rule's.
    deviating_rows: Array
    isolated_by_kind: Array
    # The repeated deviations, each weighted by what it shows about those of a single row.
    repeated_by_kind: Array
    # The sum of size ** (EXCEPTION_GROWTH - 1): the real exceptions to expect at an intensity of 1.
    exposure: Array
    # The blank cells beyond those that an even spread over the groups would give.
    clustered_blanks: Array


@dataclass(frozen=True)
class ErrorModel:
    """The counts of errors and exceptions, for each column and for each dependency."""

    columns: ColumnCounts
    dependencies: DependencyCounts

    @classmethod
    def create_empty(cls, column_count: int, dependency_count: int) -> ErrorModel:
        return cls(ColumnCounts.create_empty(column_count), DependencyCounts.create_empty(dependency_count))

    def select_dependencies(self, indices: Sequence[int]) -> ErrorModel:
        """Dependency `i` of the result has the counts of dependency `indices[i]`."""
        return ErrorModel(self.columns, self.dependencies.take(indices))

    def __add__(self, other: ErrorModel) -> ErrorModel:
        return ErrorModel(self.columns + other.columns, self.dependencies + other.dependencies)

    def adapt_to_batch(self, batch: ErrorModel) -> ErrorModel:
        """Return counts for applying the model to `batch`, which may have more errors and exceptions."""
        # A search for conditions has power only if the batch has both many blanks and many other rows.
        blank_count = batch.columns.blank_cells
        is_examined = blank_count >= np.minimum(self.columns.unexamined_blanks / 2, priors.EXAMINED_BLANKS)
        is_examined &= batch.columns.tested_rows >= priors.ROWS_PER_EXAMINED_BLANK * blank_count
        columns = self.columns.compute_maximum(batch.columns)
        # These two are used as rates, which the batch must show however small it is beside the model.
        scale = (columns.tested_rows + priors.PSEUDO_ROWS) / (batch.columns.tested_rows + priors.PSEUDO_ROWS)
        columns = replace(
            columns,
            malformed_cells=np.maximum(columns.malformed_cells, scale * batch.columns.malformed_cells),
            blank_cells=np.maximum(columns.blank_cells, scale * blank_count),
            unexamined_blanks=self.columns.unexamined_blanks * ~is_examined,
        )
        return ErrorModel(columns, self.dependencies.compute_maximum(batch.dependencies))

    @property
    def violation_rates(self) -> Array:
        """For each dependency, the fraction of rows that differ from their rule in more than spelling."""
        counts = self.dependencies
        conflict_counts = counts.violations_by_kind[:, DeviationType.MALFORMED :].sum(axis=1)
        result: Array = conflict_counts / (counts.tested_rows + 1)
        return result

    @property
    def typo_rate(self) -> float:
        """The fraction of tested cells with a typo, over all columns."""
        typo_count = self.columns.isolated_by_kind[:, DeviationType.TYPO : DeviationType.NEARBY_CODE].sum()
        return float(typo_count / (self.columns.tested_rows.sum() + priors.PSEUDO_ROWS))
