"""Search the sample for the candidate dependencies that the SeqGAN trains on.

A uniformly random column order almost never puts a given LHS of several columns before a given RHS, so
training needs guidance. Left-hand sides are enumerated by size as far as the budget allows, and the order
generator spends the rest of it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations

import numpy as np

from garf_spark.profiling.encoding import NO_CODE
from garf_spark.rules.dependency import Dependency
from garf_spark.seqgan.agreement_counts import AgreementCounter, compute_gains, compute_rates
from garf_spark.seqgan.config import DEFAULT_TRAINING_CONFIG, TrainingConfig
from garf_spark.seqgan.lhs_search import LhsSearch
from garf_spark.seqgan.order_generator import BASE_LENGTH, search_with_generator
from garf_spark.seqgan.process_group import LOCAL_CPU_GROUP, ProcessGroup
from garf_spark.seqgan.search_budget import MAX_STEP_FRACTION, SearchBudget

# Single-column candidates share one budget, but each RHS column is allowed the minimum.
SINGLE_CANDIDATE_BUDGET = 6000
MIN_SINGLE_CANDIDATES_PER_RHS = 24
MAX_TRIPLE_COLUMNS = 64  # bounds the memory for the rates of all pairs
MIN_RARE_COMBINATION_RATE = 0.5  # screening would drop a weaker one
VERIFIED_CANDIDATES_PER_RHS = 3  # of each LHS size above one, in a wide table

Gains = dict[Dependency, float]


def find_candidate_dependencies(
    codes: np.ndarray,
    lhs_columns: Sequence[int],
    rhs_columns: Sequence[int],
    config: TrainingConfig = DEFAULT_TRAINING_CONFIG,
    budget: SearchBudget | None = None,
    seed: int = 0,
    process_group: ProcessGroup = LOCAL_CPU_GROUP,
    search_strategy: Callable[[LhsSearch, int], None] = search_with_generator,
) -> dict[Dependency, bool]:
    """Find the dependencies whose agreement rate is significantly raised.

    Args:
        codes: The encoded sample [rows, columns], with its rows in random order.
        lhs_columns: The columns allowed in an LHS.
        rhs_columns: The columns allowed as an RHS.
        config: Limits the numbers of row pairs and of candidates.
        budget: Limits the work. By default, LHS sizes up to three are enumerated.
        seed: The seed of `search_strategy`.
        process_group: Gives the device that compares the rows.
        search_strategy: Spends what the enumeration leaves of a bounded `budget`.

    Returns:
        The candidates, in the order of `select_best_per_rhs`, and whether counts have shown that each
        needs all its LHS columns.
    """
    budget = budget or SearchBudget()
    cardinalities = codes.max(axis=0, initial=NO_CODE) + 1
    lhs_columns = sorted(
        (column for column in lhs_columns if cardinalities[column] > 1),
        key=lambda column: cardinalities[column],
    )
    if not lhs_columns or not rhs_columns:
        return {}
    device = None if process_group.device == "cpu" else process_group.device
    counter = AgreementCounter(codes, lhs_columns, budget, device)
    enumeration = _Enumeration(counter, rhs_columns, config)
    singles = enumeration.find_singles()
    composite_levels = [enumeration.find_pairs(), enumeration.find_triples()]
    gains = singles | composite_levels[0] | composite_levels[1]
    # In a smaller sample, the enumeration has compared enough of the row pairs.
    has_rare_combinations = len(codes) > config.max_row_pairs
    search = LhsSearch(counter, rhs_columns, enumeration.single_rates)
    if has_rare_combinations or budget.is_bounded:
        for level in (singles, *composite_levels):
            for dependency in select_best_per_rhs(level, 1):
                search.verify_dependency(dependency)
    if has_rare_combinations:
        search.evaluate_rare_pairs(config.max_row_pairs)
    if budget.is_wide:
        # Among this many column sets, the enumeration's test passes several by chance for every RHS.
        best = (select_best_per_rhs(level, VERIFIED_CANDIDATES_PER_RHS) for level in composite_levels)
        significant = filter(search.is_significant, chain.from_iterable(best))
        gains = singles | {dependency: gains[dependency] for dependency in significant}
    if budget.is_bounded and len(lhs_columns) >= BASE_LENGTH and not search.is_finished:
        search.evaluated_bases |= enumeration.evaluated_bases
        search_strategy(search, seed)
    verified = {
        dependency: 1 + rate  # above every gain
        for dependency, rate in search.verified_rates.items()
        if budget.is_bounded or (dependency not in gains and rate >= MIN_RARE_COMBINATION_RATE)
    }
    ranked = select_best_per_rhs(gains | verified, len(gains) + len(verified))
    return {dependency: dependency in search.verified_rates for dependency in ranked}


def select_best_per_rhs(scores: Mapping[Dependency, float], limit: int) -> list[Dependency]:
    """Select the `limit` dependencies with the highest `scores` for each RHS column.

    The result is ordered by rank: the best of every column, then the second best of every column, and so on.
    """
    count_by_rhs: Counter[int] = Counter()
    ranked = []
    for dependency in sorted(scores, key=lambda dependency: (-scores[dependency], dependency)):
        count_by_rhs[dependency.rhs] += 1
        ranked.append((count_by_rhs[dependency.rhs], dependency))
    return [dependency for rank, dependency in sorted(ranked, key=lambda item: item[0]) if rank <= limit]


class _Enumeration:
    """A level-wise search: each LHS size is compared with the agreement rates of the size before it.

    An "LHS index" is an index into `lhs_columns`. The last axis of each array is the RHS column.
    """

    def __init__(self, counter: AgreementCounter, rhs_columns: Sequence[int], config: TrainingConfig) -> None:
        self.counter = counter
        self.budget = counter.budget
        self.lhs_columns = counter.lhs_columns
        self.rhs_columns = rhs_columns
        self.config = config
        self.evaluated_bases: set[tuple[int, ...]] = set()
        # [LHS indices, columns]
        self.single_rates = np.zeros((len(self.lhs_columns), counter.codes.shape[1]), np.float32)
        # Each is [LHS indices, columns], for the pairs with one LHS index.
        self.pair_rates: list[np.ndarray] = []

    def find_singles(self) -> Gains:
        gain_by_dependency: Gains = {}
        chance_rates = self.counter.chance_rates
        is_wide = self.budget.is_wide
        min_log_ratio = 2 + is_wide * math.log(self.single_rates.size)
        for lhs_index, column in enumerate(self.lhs_columns):
            row_pairs = self.counter.find_adjacent_pairs([column])
            row_pairs = row_pairs[:, : self.config.max_row_pairs if is_wide else None]
            counts = self.counter.count_extensions(row_pairs, [column])
            self.single_rates[lhs_index] = np.maximum(compute_rates(counts)[0], chance_rates)
            gains = compute_gains(counts, chance_rates, min_log_ratio)
            gain_by_dependency.update(self._select_extensions([], [lhs_index], gains))
        limit = max(MIN_SINGLE_CANDIDATES_PER_RHS, SINGLE_CANDIDATE_BUDGET // len(self.rhs_columns))
        return _select_best_gains(gain_by_dependency, limit)

    def find_pairs(self) -> Gains:
        gain_by_dependency: Gains = {}
        lhs_count = len(self.lhs_columns)
        for (lhs_index,), counts in self._count_bases(combinations(range(lhs_count), 1)):
            subset_rates = np.maximum(self.single_rates, self.single_rates[lhs_index])
            if lhs_count <= MAX_TRIPLE_COLUMNS:
                self.pair_rates.append(np.maximum(compute_rates(counts), subset_rates))
            gains = compute_gains(counts, subset_rates, min_log_ratio=2 + 2 * np.log(lhs_count))
            gain_by_dependency.update(self._select_extensions([lhs_index], range(lhs_count), gains))
        return _select_best_gains(gain_by_dependency, self.config.max_pair_candidates)

    def find_triples(self) -> Gains:
        """Enumerate the triples, if the pairs are complete and the budget suffices for all of them."""
        lhs_count = len(self.lhs_columns)
        pair_count = min(self.config.max_row_pairs, len(self.counter.codes))
        base_seconds = self.budget.estimate_comparison(pair_count, *self.single_rates.shape)
        is_within_budget = (
            lhs_count**2 / 4 * base_seconds <= MAX_STEP_FRACTION * self.budget.remaining_seconds
        )
        if len(self.pair_rates) < lhs_count or not is_within_budget:
            return {}
        gain_by_dependency: Gains = {}
        rates = np.array(self.pair_rates)
        rates = np.maximum(rates, rates.transpose(1, 0, 2))
        # Among any three indices, two have the same parity, so pairs of equal parity cover all triples.
        bases = (base for parity in (0, 1) for base in combinations(range(parity, lhs_count, 2), 2))
        for (first, second), counts in self._count_bases(bases):
            subset_rates = np.maximum(np.maximum(rates[first], rates[second]), rates[first, second])
            gains = compute_gains(counts, subset_rates, min_log_ratio=2 + 3 * np.log(lhs_count))
            gain_by_dependency.update(self._select_extensions([first, second], range(lhs_count), gains))
        return _select_best_gains(gain_by_dependency, self.config.max_triple_candidates)

    def _count_bases(self, bases: Iterable[Sequence[int]]) -> Iterator[tuple[Sequence[int], np.ndarray]]:
        """Yield each of `bases` (LHS indices) with the counts of its extensions, within one step's budget."""
        for base in self.budget.limit_step(bases):
            columns = [self.lhs_columns[index] for index in base]
            self.evaluated_bases.add(tuple(sorted(columns)))
            row_pairs = self.counter.find_row_pairs(columns, self.config.max_row_pairs)
            yield base, self.counter.count_extensions(row_pairs, self.lhs_columns)

    def _select_extensions(
        self, base_indices: list[int], added_indices: Sequence[int], gains: np.ndarray
    ) -> Iterator[tuple[Dependency, float]]:
        """For each RHS, yield the extensions of `base_indices` with the highest `gains` [added, columns]."""
        limit = self.config.max_pair_candidates + 1
        for rhs in np.intersect1d(np.flatnonzero(gains.any(axis=0)), self.rhs_columns).tolist():
            positions = np.flatnonzero(gains[:, rhs])
            for position in positions[np.argsort(-gains[positions, rhs], kind="stable")[:limit]]:
                lhs = {self.lhs_columns[index] for index in (*base_indices, added_indices[position])}
                if len(lhs) > len(base_indices) and rhs not in lhs:
                    yield Dependency(tuple(sorted(lhs)), rhs), float(gains[position, rhs])


def _select_best_gains(gains: Gains, limit: int) -> Gains:
    return {dependency: gains[dependency] for dependency in select_best_per_rhs(gains, limit)}
