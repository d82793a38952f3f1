"""Finds the column that explains the violations of a row rule, such as `type = refund` or a coupon code."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_string_array
from garf_spark.row_rules.sample import RowSample

# A value explains violations if at least this fraction of its rows violate the rule. Errors that
# concentrate in one source are rarer than that even there.
MIN_EXPLAINED_FRACTION = 0.3
# The probability that independent columns give a rule an exemption, after Bonferroni correction.
SIGNIFICANCE_LEVEL = 0.05
# The most frequent value is the column's default, such as a blank or zero, from this fraction of the rows.
MIN_DEFAULT_FRACTION = 0.5
# Each exemption adds a column to the distinct tuples.
MAX_EXEMPTIONS = 3


@dataclass(frozen=True)
class Exemption:
    """The rows in which `column` has one of `values`; or, if `is_negated`, any other value."""

    column: int
    values: tuple[str, ...]
    is_negated: bool

    def match_rows(self, values: Mapping[int, pa.Array]) -> Array:
        """Return whether each row of `values`, the cells by column index, is exempt."""
        result: Array = (
            find_indices(values[self.column], to_string_array(self.values)) >= 0
        ) != self.is_negated
        return result


def find_exemptions(
    sample: RowSample, is_tested: Array, is_violated: Array, rule_columns: Collection[int]
) -> tuple[Exemption, ...]:
    """Greedily select the exemptions that cover most violations.

    Args:
        sample: The rows.
        is_tested: For each row, whether the rule applies.
        is_violated: For each row, whether it violates the rule.
        rule_columns: The columns to skip, because a wrong value in them always coincides with a violation.
    """
    columns = [column for column in sample.column_indices if column not in rule_columns]
    exemptions: list[Exemption] = []
    while len(exemptions) < MAX_EXEMPTIONS and (is_violated & is_tested).sum() > 1:
        scored_entries = [
            entry
            for column in columns
            for entry in _score_exemptions(sample, column, is_tested, is_violated & is_tested, len(columns))
        ]
        if not scored_entries:
            break
        _, exemption = max(scored_entries, key=lambda entry: entry[0])
        exemptions.append(exemption)
        is_tested = is_tested & ~exemption.match_rows(sample.select_values([exemption.column]))
    return tuple(exemptions)


def _score_exemptions(
    sample: RowSample, column: int, is_tested: Array, is_violated: Array, column_count: int
) -> list[tuple[float, Exemption]]:
    """Return the significant exemptions of `column`, each scored by violation count times violation rate."""
    # Every Python worker imports this module, and only learning needs scipy.
    from scipy.special import bdtrc

    values, codes = sample.encode_column(column)
    row_counts = np.bincount(codes[is_tested], minlength=len(values))
    violation_counts = np.bincount(codes[is_violated], minlength=len(values))
    base_rate = violation_counts.sum() / row_counts.sum()

    def is_significant(violations: Array, rows: Array, test_count: int) -> Array:
        result: Array = violations >= np.maximum(MIN_EXPLAINED_FRACTION * rows, 2)
        p_values = bdtrc(violations[result] - 1, rows[result], base_rate)
        result[result] = p_values * test_count * column_count < SIGNIFICANCE_LEVEL
        return result

    def score_rows(is_selected: Array) -> float:
        return float(violation_counts[is_selected].sum() ** 2 / row_counts[is_selected].sum())

    scored_entries = []
    # Listed first to win ties: it also covers the values that were not sampled.
    is_non_default = np.arange(len(values)) != row_counts.argmax()
    non_default_counts = [
        counts[is_non_default].sum(keepdims=True) for counts in (violation_counts, row_counts)
    ]
    if (
        row_counts.max() >= MIN_DEFAULT_FRACTION * row_counts.sum()
        and is_significant(non_default_counts[0], non_default_counts[1], 1)[0]
    ):
        scored_entries.append(
            (
                score_rows(is_non_default),
                Exemption(column, tuple(pc.filter(values, ~is_non_default).to_pylist()), True),
            )
        )
    is_explaining = is_significant(violation_counts, row_counts, len(values))
    if is_explaining.any():
        exempt_values = tuple(sorted(pc.filter(values, is_explaining).to_pylist()))
        scored_entries.append((score_rows(is_explaining), Exemption(column, exempt_values, False)))
    return scored_entries
