"""Compares the order generator with exhaustive and greedy counting on planted rules.

python -m benchmarks.search [--columns 100] [--rows 20000] [--determinants 20] [--seeds 0 1] [--repairs]

Only --repairs uses Spark.
"""

from __future__ import annotations

import argparse
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import combinations, count
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.planted_table import PlantedTable, generate_planted_table
from garf_spark.profiling.encoding import EncodedSample
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency
from garf_spark.seqgan.agreement_counts import compute_rates
from garf_spark.seqgan.candidate_search import find_candidate_dependencies
from garf_spark.seqgan.lhs_search import LhsSearch
from garf_spark.seqgan.order_generator import (
    ORDERS_PER_ROUND,
    OrderGenerator,
    compute_associations,
    search_with_generator,
)
from garf_spark.seqgan.process_group import create_local_group
from garf_spark.seqgan.search_budget import SEARCH_FRACTION, SearchBudget


def search_exhaustively(search: LhsSearch, seed: int) -> None:
    """Enumerate the left-hand sides by size until `search` is finished. `seed` is not used."""
    columns = search.counter.lhs_columns
    for size in range(1, MAX_LHS_COLUMNS):
        for indices in combinations(range(len(columns)), size):
            # Among any three indices, two have the same parity, so such pairs cover all triples.
            base = tuple(sorted(columns[index] for index in indices))
            parities = [index % 2 for index in indices]
            if search.is_finished:
                return
            if base not in search.evaluated_bases and (size != 2 or parities[0] == parities[1]):
                search.evaluate_base(base)


def search_greedily(search: LhsSearch, seed: int) -> None:
    """Run forward selection for each RHS, restarting from its next most associated column. Ignores `seed`."""
    columns = search.counter.lhs_columns
    associations = compute_associations(search.counter)[:, columns]
    scores_by_base: dict[tuple[int, ...], np.ndarray] = {}
    for starts in np.argsort(-associations, axis=1, kind="stable").T:
        for rhs in search.unresolved_columns:
            base = (columns[starts[rhs]],)
            for length in count(1):
                if search.is_finished:
                    return
                if base not in scores_by_base:
                    counts = search.evaluate_base(base)
                    rates = compute_rates(counts)
                    scores_by_base[base] = (rates - rates[columns.index(base[0])]) * np.sqrt(counts[1])
                if length == MAX_LHS_COLUMNS - 1:
                    break
                scores = np.where(np.isin(columns, [*base, rhs]), -np.inf, scores_by_base[base][:, rhs])
                base = tuple(sorted((*base, columns[scores.argmax()])))


def search_without_network(search: LhsSearch, seed: int) -> None:
    """Evaluate the orders on which the generator would train in `search`, drawn with `seed`."""

    def draw_orders(generator: OrderGenerator) -> np.ndarray:
        sequences, is_known = generator.draw_training_orders(ORDERS_PER_ROUND)
        is_needed = ~np.isin(
            sequences[:, 0], np.setdiff1d(list(search.best_lhs_by_rhs), search.unresolved_columns)
        )
        orders = np.where(is_known, sequences[:, 1:], rng.choice(search.counter.lhs_columns, is_known.shape))
        return rng.permutation(orders[is_needed])

    rng = np.random.default_rng(seed)
    with mock.patch.multiple(OrderGenerator, train_on_rewards=lambda *_: None, sample_orders=draw_orders):
        search_with_generator(search, seed)


STRATEGIES: dict[str, Callable[[LhsSearch, int], None]] = {
    "generator": search_with_generator,
    "without its network": search_without_network,
    "greedy": search_greedily,
    "exhaustive": search_exhaustively,
}
# These need no training, so their search gets the whole budget.
COUNTING_STRATEGIES = ("greedy", "exhaustive")


def run_search(table: pd.DataFrame, strategy: str, seconds: float | None) -> Collection[Dependency]:
    """Return the candidates that `strategy` finds in `table` with a budget of `seconds`, or the default."""
    codes = EncodedSample.from_frame(table).codes
    process_group = create_local_group()
    budget = SearchBudget.from_sample(*codes.shape, seconds, process_group.device != "cpu")
    if strategy in COUNTING_STRATEGIES:
        budget = replace(budget, total_seconds=budget.total_seconds / SEARCH_FRACTION)
    columns = range(codes.shape[1])
    return find_candidate_dependencies(
        codes,
        columns,
        columns,
        budget=budget,
        process_group=process_group,
        search_strategy=STRATEGIES[strategy],
    )


def format_recall(table: PlantedTable, found: Collection[Dependency]) -> str:
    """Return how many of the planted rules of `table` are in `found`, and the kinds of the others."""
    missed = Counter(kind for dependency, kind in table.kind_by_dependency.items() if dependency not in found)
    rule_count = len(table.kind_by_dependency)
    return f"{rule_count - missed.total()} of {rule_count}, missed {dict(sorted(missed.items()))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--rules", type=int, default=30)
    parser.add_argument("--determinants", type=int, default=20, help="columns from which each LHS is drawn")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="one table for each")
    parser.add_argument("--seconds", type=float, help="as --training-seconds")
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    parser.add_argument("--repairs", action="store_true", help="also clean each table, and score the result")
    options = parser.parse_args()
    for seed in options.seeds:
        table = generate_planted_table(
            options.rows, options.columns, options.rules, options.determinants, seed
        )
        found_by_strategy = {}
        for strategy in options.strategies:
            start_time = time.process_time()
            found = run_search(table.dirty, strategy, options.seconds)
            seconds = time.process_time() - start_time
            found_by_strategy[strategy] = found
            print(
                f"seed {seed}, {strategy:20} {seconds:5.1f} CPU s: {format_recall(table, found)}", flush=True
            )
        if options.repairs:
            from benchmarks.search_repairs import print_repair_scores

            print_repair_scores(
                table,
                {name: found_by_strategy[name] for name in COUNTING_STRATEGIES if name in found_by_strategy},
            )


if __name__ == "__main__":
    main()
