"""Check the column sets that the order generator samples, and keep the best LHS of each RHS column."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency
from garf_spark.seqgan.agreement_counts import (
    MIN_AGREEMENT_GAIN,
    AgreementCounter,
    compute_gains,
    compute_rates,
)

# An RHS column with this agreement rate needs no other LHS. The remainder is errors and exceptions.
MIN_RESOLVED_RATE = 0.8
# With a time budget the search goes further, since a column that depends on the true LHS can reach that rate.
MIN_RESOLVED_RATE_IF_BOUNDED = 1 - MIN_AGREEMENT_GAIN
# Added to the log of the number of tests, so that chance passes with a probability of at most exp(-4).
BASE_LOG_RATIO = 4
# Added to the trials of a verified rate, so that a few agreeing pairs resolve no column.
PRIOR_DISAGREEMENTS = 2
MAX_BASE_ROW_PAIRS = 4096  # leaves 40 trials for an added column with 100 values


class LhsSearch:
    """The state of a search over *bases*: column sets that one call extends by every other column.

    Args:
        counter: Counts the agreements.
        rhs_columns: The columns allowed as an RHS.
        single_rates: The agreement rates [LHS indices, columns] of the single columns.

    Attributes:
        evaluated_bases: The bases that have been counted, as sorted tuples.
        best_rates: For each column, the rate of its best verified LHS, or that of chance.
        best_lhs_by_rhs: That LHS.
        verified_rates: The rate of each dependency that was the best of its RHS when it was verified.
    """

    def __init__(
        self, counter: AgreementCounter, rhs_columns: Sequence[int], single_rates: np.ndarray
    ) -> None:
        self.counter = counter
        self.evaluated_bases: set[tuple[int, ...]] = set()
        self.best_rates = counter.chance_rates.copy()
        self.best_lhs_by_rhs: dict[int, tuple[int, ...]] = {}
        self.verified_rates: dict[Dependency, float] = {}
        self._rhs_columns = np.array(rhs_columns)
        self._single_rates = single_rates

    @property
    def unresolved_columns(self) -> np.ndarray:
        """The RHS columns for which a better LHS is still sought."""
        min_rate = MIN_RESOLVED_RATE_IF_BOUNDED if self.counter.budget.is_bounded else MIN_RESOLVED_RATE
        columns: np.ndarray = self._rhs_columns[self.best_rates[self._rhs_columns] < min_rate]
        return columns

    @property
    def is_finished(self) -> bool:
        return self.counter.budget.remaining_seconds <= 0 or not len(self.unresolved_columns)

    def evaluate_base(self, base: tuple[int, ...], max_row_pairs: int = MAX_BASE_ROW_PAIRS) -> np.ndarray:
        """Extend `base` by every column, and verify the best extension for each RHS.

        Args:
            base: Sorted LHS columns.
            max_row_pairs: The pairs of rows to compare.

        Returns:
            The agreements and trials [2, LHS indices, columns] of the extensions.
        """
        self.evaluated_bases.add(base)
        lhs_columns = self.counter.lhs_columns
        row_pairs = self.counter.find_row_pairs(base, max_row_pairs)
        counts = self.counter.count_extensions(row_pairs, lhs_columns)
        rhs_columns = np.setdiff1d(self.unresolved_columns, base)
        # An extension by a column of the base has the counts of the base itself.
        base_index = lhs_columns.index(base[0])
        expected_rates = np.maximum(self._single_rates, self.best_rates.astype(np.float32))[:, rhs_columns]
        expected_rates[base_index] = self.best_rates[rhs_columns]
        min_log_ratio = BASE_LOG_RATIO + math.log(len(lhs_columns))
        gains = compute_gains(counts[:, :, rhs_columns], expected_rates, min_log_ratio)
        for position in np.flatnonzero(gains.any(axis=0)):
            lhs = {*base, lhs_columns[gains[:, position].argmax()]}
            self.verify_dependency(Dependency(tuple(sorted(lhs)), int(rhs_columns[position])))
        return counts

    def evaluate_rare_pairs(self, max_row_pairs: int) -> None:
        """Evaluate the column pairs that at most `max_row_pairs` pairs of rows are expected to share.

        A subsample of the row pairs of one column has too few of those to show a dependency.
        """
        codes = self.counter.codes
        columns = np.sort(self.counter.lhs_columns)
        value_counts = (np.bincount(codes[:, column].astype(np.intp) + 1)[1:] for column in columns)
        pair_counts = np.array([counts @ (counts - 1) / 2 for counts in value_counts])
        expected_counts = np.triu(np.outer(pair_counts, pair_counts), 1) / math.comb(len(codes), 2)
        bases = columns[np.argwhere((expected_counts >= 1) & (expected_counts <= max_row_pairs))]
        for base in self.counter.budget.limit_step(bases.tolist()):
            if not self.is_finished:
                self.evaluate_base(tuple(base), max_row_pairs)

    def verify_dependency(self, dependency: Dependency) -> None:
        """Mask the redundant columns of `dependency`, and record the result if it is the best of its RHS."""
        rhs = dependency.rhs
        if (
            rhs in dependency.lhs
            or self._estimate_rate(dependency) < self.best_rates[rhs] + MIN_AGREEMENT_GAIN
        ):
            return
        if not self.is_significant(dependency):
            if subsets := _list_subsets(dependency):
                self.verify_dependency(max(subsets, key=self._estimate_rate))
            return
        self.best_rates[rhs] = self._estimate_rate(dependency)
        self.best_lhs_by_rhs[rhs] = dependency.lhs
        self.verified_rates[dependency] = float(self.best_rates[rhs])

    def substitute_determinants(self) -> None:
        """Also verify each best LHS with a determined column replaced by the columns that determine it.

        Such a column can give nearly the rate of the true LHS, which then is no improvement.
        """
        for rhs, lhs in self.best_lhs_by_rhs.items():
            for column in lhs:
                if self.best_rates[column] < MIN_RESOLVED_RATE:
                    continue
                columns = {*lhs, *self.best_lhs_by_rhs.get(column, ())} - {column}
                dependency = Dependency(tuple(sorted(columns)), rhs)
                if 0 < len(columns) <= MAX_LHS_COLUMNS and rhs not in columns:
                    rate = self._estimate_rate(dependency)
                    if rate > self.best_rates[rhs] - MIN_AGREEMENT_GAIN and self.is_significant(dependency):
                        self.verified_rates[dependency] = rate

    def is_significant(self, dependency: Dependency) -> bool:
        """Return whether `dependency` exceeds chance and each LHS with one column masked.

        The test has Bonferroni's correction for all dependencies of that size.
        """
        counter = self.counter
        subset_rates = [
            compute_rates(counter.count_dependency(subset)) for subset in _list_subsets(dependency)
        ]
        expected_rate = np.max([counter.chance_rates[dependency.rhs], *subset_rates])
        test_count = math.comb(len(counter.lhs_columns), len(dependency.lhs)) * len(self._rhs_columns)
        min_log_ratio = BASE_LOG_RATIO + math.log(test_count)
        return bool(compute_gains(counter.count_dependency(dependency), expected_rate, min_log_ratio))

    def _estimate_rate(self, dependency: Dependency) -> float:
        agreements, trials = self.counter.count_dependency(dependency)
        return float(agreements / (trials + PRIOR_DISAGREEMENTS))


def _list_subsets(dependency: Dependency) -> list[Dependency]:
    """Return `dependency` with each one of its LHS columns masked, unless that leaves none."""
    subsets = combinations(dependency.lhs, len(dependency.lhs) - 1)
    return [Dependency(subset, dependency.rhs) for subset in subsets if subset]
