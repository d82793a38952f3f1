"""Selects, on the uniform sample, the columns and column pairs by which the grouped sample is drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from garf_spark.core.arrays import Array
from garf_spark.profiling.agreement import AgreementEstimator

# A key needs a table scan if a larger fraction of its sampled rows is in groups of one row.
MAX_SINGLETON_FRACTION = 0.2
# A value is skewed if at least this fraction and this number of the sampled rows has it.
MIN_SKEWED_FRACTION = 0.02
MIN_SKEWED_ROWS = 8
MAX_EVALUATED_PAIRS = 3_000
MAX_SELECTED_PAIRS = 24
# A column pair is selected if it raises the agreement in a third column by this much,
MIN_AGREEMENT_GAIN = 0.2
# or if it has fewer than this many row pairs in the sample, too few to evaluate it.
MIN_EVALUATED_ROW_PAIRS = 5
# Two columns are correlated if their agreement exceeds twice the chance agreement by this much.
MIN_EXCESS_AGREEMENT = 0.01
# The uniform sample underrepresents a column pair whose expected group size in it is below this.
MIN_SAMPLED_GROUP_SIZE = 8
# A column pair repeats in the table if a row has at least this expected number of other rows in its group.
MIN_EXPECTED_REPEATS = 0.5
# From this agreement one column determines the other, so the pair has the groups of that column.
MIN_DETERMINING_AGREEMENT = 0.8
# The quantile of the group size that counts as typical. It is low, so that no large group dominates.
TYPICAL_GROUP_SIZE_QUANTILE = 0.3


@dataclass(frozen=True)
class SamplingKey:
    """One or two columns whose groups the grouped sample must contain."""

    columns: tuple[int, ...]
    # Estimates for the whole table: the distinct keys, and the rows with no blank in `columns`.
    distinct_count: float
    row_count: float
    # In the uniform sample. It is an upper bound for the table's.
    distinct_ratio: float
    # Whether too few of the key's values repeat in the uniform sample.
    needs_scan: bool
    # For each skewed value, the index of one row of the uniform sample that has it.
    skewed_row_indices: tuple[int, ...]


def select_sampling_keys(
    agreement: AgreementEstimator, candidate_columns: Sequence[int], table_row_count: int
) -> list[SamplingKey]:
    """Return a key for each candidate column, followed by the keys of the selected column pairs.

    Args:
        agreement: The statistics of the uniform sample.
        candidate_columns: The indices of the columns that can be on a left-hand side.
        table_row_count: The number of rows in the table, which must exceed the sample's.
    """
    column_keys = [_create_key(agreement, (column,), table_row_count) for column in candidate_columns]
    pairs = _select_pairs(agreement, column_keys, table_row_count)
    return column_keys + [_create_key(agreement, pair, table_row_count) for pair in pairs]


def _create_key(agreement: AgreementEstimator, columns: tuple[int, ...], table_row_count: int) -> SamplingKey:
    row_indices, group_keys = agreement.sort_into_groups(columns)
    _, starts, counts = np.unique(group_keys, return_index=True, return_counts=True)
    singletons = int((counts == 1).sum())
    doubletons = int((counts == 2).sum())
    scale = table_row_count / len(agreement.codes)
    # Chao's estimator of the number of unsampled values, for sampling without replacement.
    unsampled_count = (
        singletons * (singletons - 1) / (2 * doubletons + singletons / (scale - 1)) if singletons else 0.0
    )
    is_skewed = counts >= max(MIN_SKEWED_FRACTION * len(agreement.codes), MIN_SKEWED_ROWS)
    return SamplingKey(
        columns=columns,
        distinct_count=len(counts) + unsampled_count,
        row_count=len(row_indices) * scale,
        distinct_ratio=len(counts) / max(len(row_indices), 1),
        needs_scan=singletons > MAX_SINGLETON_FRACTION * len(row_indices),
        skewed_row_indices=tuple(row_indices[starts[is_skewed]].tolist()),
    )


def _select_pairs(
    agreement: AgreementEstimator, column_keys: Sequence[SamplingKey], table_row_count: int
) -> list[tuple[int, ...]]:
    """Select the pairs that predict a third column better than either member, or cannot be evaluated."""
    agreement_by_column = {
        key.columns[0]: agreement.estimate_agreement(key.columns)[0] for key in column_keys
    }
    repeating_pairs = _find_repeating_pairs(agreement, column_keys, agreement_by_column, table_row_count)
    scored_pairs = []
    for left, right in repeating_pairs[:MAX_EVALUATED_PAIRS]:
        pair_agreement, row_pair_count = agreement.estimate_agreement((left, right))
        member_agreement = np.maximum(agreement_by_column[left], agreement_by_column[right])
        gains = pair_agreement - np.maximum(member_agreement, agreement.chance_agreement)
        gains[[left, right]] = 0
        # With few row pairs, one of many columns agrees by chance: subtract two standard errors.
        margin = 1 / np.sqrt(row_pair_count + 1)
        if gains.max() - margin >= MIN_AGREEMENT_GAIN or row_pair_count < MIN_EVALUATED_ROW_PAIRS:
            scored_pairs.append((margin - gains.max(), (left, right)))
    return [pair for _, pair in sorted(scored_pairs)[:MAX_SELECTED_PAIRS]]


def _find_repeating_pairs(
    agreement: AgreementEstimator,
    column_keys: Sequence[SamplingKey],
    agreement_by_column: Mapping[int, Array],
    table_row_count: int,
) -> list[tuple[int, int]]:
    """Find the column pairs that repeat in the table: first the correlated, then the underrepresented."""
    if len(column_keys) < 2:
        return []
    columns = np.array([key.columns[0] for key in column_keys])
    # [a, b]: the probability that two rows agree in b, given that they agree in a.
    conditional = np.array([agreement_by_column[key.columns[0]][columns] for key in column_keys])
    marginal = np.array([_estimate_typical_group_fraction(agreement, key) for key in column_keys])
    joint = marginal[:, None] * np.maximum(conditional, marginal[None, :])
    joint = np.minimum(joint, joint.T)
    excess_agreement = np.minimum(
        conditional - 2 * agreement.chance_agreement[columns], conditional.T - 2 * marginal[:, None]
    )
    is_correlated = excess_agreement > MIN_EXCESS_AGREEMENT
    is_underrepresented = joint * len(agreement.codes) < MIN_SAMPLED_GROUP_SIZE
    is_candidate = (
        (np.maximum(conditional, conditional.T) < MIN_DETERMINING_AGREEMENT)
        & (joint * table_row_count >= MIN_EXPECTED_REPEATS)
        & (is_correlated | is_underrepresented)
    )
    left, right = np.nonzero(np.triu(is_candidate, 1))
    order = np.lexsort((-joint[left, right], ~is_correlated[left, right]))
    return list(zip(columns[left[order]].tolist(), columns[right[order]].tolist(), strict=True))


def _estimate_typical_group_fraction(agreement: AgreementEstimator, key: SamplingKey) -> float:
    """Estimate the fraction of the rows that have a typical row's value in the column of `key`."""
    codes = agreement.codes[:, key.columns[0]]
    other_row_count = np.quantile(np.bincount(codes)[codes] - 1, TYPICAL_GROUP_SIZE_QUANTILE)
    return max(float(other_row_count) / len(codes), 1 / max(key.distinct_count, 1))
