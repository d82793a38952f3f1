"""Searches a sample for one value that accounts for the violations of an otherwise exact dependency."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from garf_spark.core.arrays import Array, compute_group_minima
from garf_spark.execution.columnar import combine_codes
from garf_spark.generation.sample_codes import SampleCodes
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE, DeviationType
from garf_spark.value_rules.sources import SourceRule
from garf_spark.value_rules.text import matches_pattern

# A column with more values identifies entities, not sources.
MAX_SOURCE_VALUES = 200
# Fewer violations need no common rule text to be reviewed.
MIN_VIOLATIONS = 5
# The source has at least this fraction of the plausible violations, and at most this fraction of the rows.
MIN_VIOLATION_FRACTION = 0.5
MAX_ROW_FRACTION = 0.5
# A source is independent of a row's content, so it occurs in at least this fraction of the groups that a
# random choice of as many rows would.
MIN_GROUP_COVERAGE = 0.7
# Without a mapping, a value that violates a dependency more often marks the rows to which it does not apply.
MAX_IRREGULAR_RATE = 0.5
# Elsewhere the dependency is violated at most at this rate, and this many times as seldom as in the source.
MAX_OUTSIDE_RATE = 0.02
MIN_RATE_RATIO = 10
# The probability that independent columns give one dependency a source, after Bonferroni correction.
SIGNIFICANCE_LEVEL = 0.01
# Candidates come from this many violations, typos included: the values that have this fraction of them,
# and this many times their fraction of all rows.
MAX_SCREENED_VIOLATIONS = 200
MIN_SCREENED_FRACTION = 0.25
MIN_SCREENED_LIFT = 1.5
MAX_CANDIDATES = 3
# From this fraction, violations follow one mapping between valid values, or coincide with another column's.
MIN_PATTERN_FRACTION = 0.8

_ZERO = r"^0([.,]0+)?$"


class SourceSearch:
    """Finds the source rules of a sample.

    Args:
        sample: The encoded rows.
        exception_counts: For each row, the number of its cells with a plausible value that no rule confirms.
    """

    def __init__(self, sample: SampleCodes, exception_counts: Array) -> None:
        self._sample = sample
        self._exception_counts = exception_counts
        profiles = sample.plan.columns
        self._source_columns = [
            column
            for column, values in sample.values.items()
            if profiles[column].role is ColumnRole.CATEGORY
            and not profiles[column].is_temporal
            and column not in sample.plan.tenant_columns
            and 1 < len(values) <= MAX_SOURCE_VALUES
        ]

    def find_rule(self, violations_by_dependency: Mapping[Dependency, Array]) -> SourceRule | None:
        """Return the rule with the most violations, from the violating rows of one column's dependencies."""
        rules = (
            self._verify_source(dependency, source_column, source_code)
            for dependency, row_indices in violations_by_dependency.items()
            if dependency.lhs and len(row_indices) >= MIN_VIOLATIONS and self._source_columns
            for source_column, source_code in self._list_candidates(dependency, row_indices)
        )
        return max(filter(None, rules), key=lambda rule: rule.support, default=None)

    @cached_property
    def _global_codes(self) -> Array:
        """[row, source column]: the codes, offset so that one aggregation counts all columns."""
        codes = np.stack([self._sample.codes[column] for column in self._source_columns], axis=1)
        result: Array = codes + MAX_SOURCE_VALUES * np.arange(len(self._source_columns), dtype=np.int32)
        return result

    @cached_property
    def _row_fractions(self) -> Array:
        result: Array = np.bincount(self._global_codes.ravel()) / self._sample.row_count
        return result

    def _list_candidates(self, dependency: Dependency, row_indices: Array) -> Iterator[tuple[int, int]]:
        """Yield the column and the code of the values that are most overrepresented in `row_indices`."""
        screened = row_indices[:: len(row_indices) // MAX_SCREENED_VIOLATIONS + 1]
        counts = np.bincount(self._global_codes[screened].ravel(), minlength=len(self._row_fractions))
        fractions = counts / len(screened)
        codes = np.flatnonzero(
            fractions >= np.maximum(MIN_SCREENED_FRACTION, MIN_SCREENED_LIFT * self._row_fractions)
        )
        columns = np.array(self._source_columns)[codes // MAX_SOURCE_VALUES]
        order = np.argsort((self._row_fractions - fractions)[codes], kind="stable")
        order = order[~np.isin(columns[order], (*dependency.lhs, dependency.rhs))]
        for index in order[:MAX_CANDIDATES]:
            yield int(columns[index]), int(codes[index] % MAX_SOURCE_VALUES)

    def _verify_source(
        self, dependency: Dependency, source_column: int, source_code: int
    ) -> SourceRule | None:
        sample = self._sample
        column = dependency.rhs
        is_inside = sample.codes[source_column] == source_code
        # A large source could outnumber the other rows of a group, so it does not count towards majorities.
        expected_codes = sample.find_majority_codes(dependency, ~is_inside)
        is_tested = expected_codes >= 0
        row_indices = np.flatnonzero(is_tested & (expected_codes != sample.codes[column]))
        if is_inside[row_indices].sum() < MIN_VIOLATIONS or sample.is_missing[source_column][is_inside].any():
            return None
        deviation_types = sample.classify_rows(column, row_indices, expected_codes[row_indices])
        # Another amount or date under one value is a refund, a discount or a delay; zero means none applies.
        is_zero_value = matches_pattern(sample.values[column], _ZERO)
        is_zero = (
            is_zero_value[sample.codes[column][row_indices]] | is_zero_value[expected_codes[row_indices]]
        )
        is_explained = ((deviation_types == DeviationType.QUANTITY) | is_zero) & is_inside[row_indices]
        row_indices = row_indices[(deviation_types >= FIRST_PLAUSIBLE_TYPE) & ~is_explained]
        inside_indices = row_indices[is_inside[row_indices]]
        if not self._is_concentrated(len(inside_indices), len(row_indices), is_inside[is_tested]):
            return None
        if not _spans_groups(
            sample.encode_groups(dependency, np.flatnonzero(is_tested)), is_inside[is_tested]
        ):
            return None
        is_systematic = _is_mapping(sample.codes[column], expected_codes, inside_indices)
        tested_count = int((is_inside & is_tested).sum())
        if not is_systematic and self._is_exception(source_column, inside_indices, tested_count):
            return None
        return SourceRule(
            column=column,
            lhs_columns=dependency.lhs,
            source_column=source_column,
            source_value=sample.values[source_column][source_code].as_py(),
            is_systematic=is_systematic,
            support=len(inside_indices),
        )

    def _is_exception(self, source_column: int, row_indices: Array, tested_count: int) -> bool:
        """Whether the violating `row_indices`, among a value's `tested_count` rows, are valid exceptions."""
        # A column that another determines is an attribute of an entity.
        is_attribute = any(
            dependency.rhs == source_column and dependency.rhs not in dependency.lhs
            for dependency in self._sample.plan.dependencies
        )
        # Rows that differ in several columns at once describe something else, such as a gift's recipient.
        is_joint = (self._exception_counts[row_indices] > 1).mean() >= MIN_PATTERN_FRACTION
        return bool(is_attribute or is_joint or len(row_indices) > MAX_IRREGULAR_RATE * tested_count)

    def _is_concentrated(self, inside_count: int, violation_count: int, is_inside: Array) -> bool:
        """Whether `inside_count` of `violation_count` is significantly high for the row mask `is_inside`."""
        row_fraction = is_inside.mean()
        min_count = max(MIN_VIOLATIONS, MIN_VIOLATION_FRACTION * violation_count)
        if inside_count < min_count or row_fraction > MAX_ROW_FRACTION:
            return False
        max_outside_rate = min(MAX_OUTSIDE_RATE, inside_count / is_inside.sum() / MIN_RATE_RATIO)
        test_count = np.count_nonzero(self._row_fractions)
        return bool(
            violation_count - inside_count <= max_outside_rate * (~is_inside).sum()
            and bdtrc(inside_count - 1, violation_count, row_fraction) * test_count < SIGNIFICANCE_LEVEL
        )


def _spans_groups(groups: Array, is_inside: Array) -> bool:
    """Whether the rows marked `is_inside` occur in MIN_GROUP_COVERAGE of the expected `groups`."""
    expected_count = (1 - (1 - is_inside.mean()) ** np.bincount(groups)).sum()
    return bool(len(np.unique(groups[is_inside])) > max(1, MIN_GROUP_COVERAGE * expected_count))


def _is_mapping(codes: Array, expected_codes: Array, row_indices: Array) -> bool:
    """Whether, in `row_indices`, the `expected_codes` determine `codes` that other groups expect."""
    observed = codes[row_indices]
    expected = expected_codes[row_indices]
    pair_codes = combine_codes(expected, observed)
    pair_counts = np.bincount(pair_codes)[pair_codes]
    max_counts = -compute_group_minima(expected, -pair_counts, expected.max() + 1)[expected]
    is_repeated = (pair_counts == max_counts) & (pair_counts > 1)
    # A default value is one mapping too, though each expected value may occur once.
    is_default = np.bincount(observed)[observed] >= MIN_PATTERN_FRACTION * len(observed)
    is_mapped = (is_repeated | is_default) & np.isin(observed, expected_codes)
    return bool(is_mapped.mean() >= MIN_PATTERN_FRACTION)
