"""Compare pairs of sampled rows: the counts behind every step of the candidate search.

The *agreement rate* of a dependency is the fraction of the pairs with equal LHS values that also have equal
RHS values. Agreement on the RHS column's most frequent value is not counted, because a skewed column would
otherwise hide what determines its minority values.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from garf_spark.profiling.encoding import NO_CODE
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.network import Array
from garf_spark.seqgan.row_groups import RowGroups
from garf_spark.seqgan.search_budget import SearchBudget

CPU_PAIRS_PER_CHUNK = 512  # small enough for the CPU cache
GPU_PAIRS_PER_CHUNK = 65_536
MAX_PAIR_DISTANCE = 8  # between the positions of two paired rows in their group
MIN_AGREEMENT_GAIN = 0.04  # over the agreement rate of every proper subset of the LHS
PRIOR_TRIALS = 30  # shrinks a gain that is estimated from few trials


class AgreementCounter:
    """Counts agreements, and charges the work to a budget. The counts are exact on every device.

    Args:
        codes: The encoded sample [rows, columns], with its rows in random order.
        lhs_columns: The columns that may extend an LHS. An "LHS index" is an index into this list.
        budget: Receives the cost of each call.
        device: The torch device that compares the rows, or None for numpy, which is faster on a CPU.
    """

    def __init__(
        self, codes: np.ndarray, lhs_columns: list[int], budget: SearchBudget, device: str | None = None
    ) -> None:
        self.codes = np.asfortranarray(codes, np.min_scalar_type(-int(codes.max()) - 1))
        self.lhs_columns = lhs_columns
        self.budget = budget
        self.chance_rates = np.array([_compute_chance_rate(column_codes) for column_codes in self.codes.T])
        self._device = device
        self._row_major_codes = self._to_device(np.ascontiguousarray(self.codes))
        self._count_cache: dict[Dependency, np.ndarray] = {}

    def find_row_pairs(self, columns: Sequence[int], max_pairs: int) -> np.ndarray:
        """Return [2, pairs] up to `max_pairs` pairs of rows that are equal in `columns`."""
        groups = self._group_rows(columns)
        row_pairs = groups.find_row_pairs()
        for distance in range(2, min(MAX_PAIR_DISTANCE + 1, int(groups.sizes.max(initial=0)))):
            if row_pairs.shape[1] < max_pairs:
                row_pairs = np.hstack([row_pairs, groups.find_row_pairs(distance)])
        return row_pairs[:, :max_pairs]

    def count_extensions(self, row_pairs: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Count agreements and trials in those of `row_pairs` that are equal in each of `columns`.

        An agreement is a pair with the same minority value. Each minority value in a pair is half a trial.

        Returns:
            Agreements and trials [2, len(columns), RHS columns].
        """
        pair_count = row_pairs.shape[1]
        column_count = self.codes.shape[1]
        self.budget.spent_seconds += self.budget.estimate_comparison(pair_count, len(columns), column_count)
        chunk_size = GPU_PAIRS_PER_CHUNK if self._device else CPU_PAIRS_PER_CHUNK
        to_float = torch.Tensor.float if self._device else partial(np.asarray, dtype=np.float32)
        int8 = torch.int8 if self._device else np.int8
        pairs = self._to_device(row_pairs)
        column_indices = self._to_device(np.array(columns))
        totals = self._to_device(np.zeros((2, len(columns), column_count), np.float32))
        for start in range(0, pair_count, chunk_size):
            first, second = self._row_major_codes[pairs[:, start : start + chunk_size]]
            is_complete = (first != NO_CODE) & (second != NO_CODE)
            is_equal = (first == second) & is_complete
            has_equal_lhs = to_float(is_equal[:, column_indices]).T
            minority_counts = ((first > 0).view(int8) + (second > 0).view(int8)) * is_complete.view(int8)
            totals[0] += has_equal_lhs @ to_float(is_equal & (first > 0))
            totals[1] += has_equal_lhs @ to_float(minority_counts) / 2
        result: np.ndarray = totals.cpu().numpy() if self._device else totals
        return result

    def find_adjacent_pairs(self, columns: Sequence[int]) -> np.ndarray:
        """Return [2, pairs] each row and the next one with its values in `columns`.

        These pairs form no cycle, so they are independent trials.
        """
        return self._group_rows(columns).find_row_pairs()

    def count_dependency(self, dependency: Dependency) -> np.ndarray:
        """Count agreements and trials [2] of `dependency` in all its adjacent pairs."""
        if dependency not in self._count_cache:
            first, second = self.codes[:, dependency.rhs][self.find_adjacent_pairs(dependency.lhs)]
            trials = ((first > 0) & (second != NO_CODE)).sum() + ((second > 0) & (first != NO_CODE)).sum()
            self._count_cache[dependency] = np.array([((first == second) & (first > 0)).sum(), trials / 2])
        return self._count_cache[dependency]

    def _group_rows(self, columns: Sequence[int]) -> RowGroups:
        self.budget.charge_grouping(len(self.codes))
        return RowGroups(self.codes, columns)

    def _to_device(self, array: np.ndarray) -> Array:
        return torch.tensor(array, device=self._device) if self._device else array


def compute_rates(counts: np.ndarray) -> np.ndarray:
    """Compute the agreement rates of `counts` [2, ...], which are agreements and trials."""
    rates: np.ndarray = counts[0] / np.maximum(counts[1], 1)
    return rates


def compute_gains(counts: np.ndarray, expected_rates: np.ndarray, min_log_ratio: float) -> np.ndarray:
    """Compute the excess of each agreement rate over `expected_rates`, or 0 where it is not significant.

    Args:
        counts: Agreements and trials [2, ...].
        expected_rates: The rates under the null hypothesis.
        min_log_ratio: By Chernoff's bound, chance passes with a probability of at most exp(-min_log_ratio).
    """
    trials = counts[1]
    rates = np.clip(compute_rates(counts), 1e-4, 1 - 1e-4)
    expected = np.clip(expected_rates, 1e-4, 1 - 1e-4)
    divergence = rates * np.log(rates / expected) + (1 - rates) * np.log((1 - rates) / (1 - expected))
    is_significant = (rates - expected >= MIN_AGREEMENT_GAIN) & (trials * divergence >= min_log_ratio)
    gains: np.ndarray = is_significant * (rates - expected) * trials / (trials + PRIOR_TRIALS)
    return gains


def _compute_chance_rate(column_codes: np.ndarray) -> float:
    """Compute the agreement rate of independent rows on one column."""
    counts = np.bincount(column_codes[column_codes != NO_CODE])
    minority = counts[1:]
    return float(minority @ (minority - 1) / (minority.sum() * (counts.sum() - 1))) if len(minority) else 1.0
