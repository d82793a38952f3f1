"""Extract candidate rules from the generator: lines 11 to 32 of Algorithm 1, as a pandas UDF."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from garf_spark.execution.spark_compat import broadcast_value
from garf_spark.profiling.encoding import UNKNOWN_TOKEN
from garf_spark.rules.dependency import MAX_LHS_COLUMNS, Dependency
from garf_spark.seqgan.corpus import Corpus
from garf_spark.seqgan.network import RecurrentNetwork

MIN_MATCHES = 2  # line 28
# The probability that a prediction needs. It rises from the first to the second with the value's frequency.
MIN_RARE_VALUE_PROBABILITY = 0.4
MIN_COMMON_VALUE_PROBABILITY = 0.8
SUPPORT_TOLERANCE = 0.03  # a column that changes a rule's support by less is redundant
ROWS_PER_SINGLE_COLUMN = 32  # tested for each single-column LHS, whether or not it is a candidate
# For each column order, extraction sorts the sample and runs a forward pass that costs this many more rows.
ROWS_PER_FORWARD_PASS = 20_000
ROWS_PER_TASK = 50_000_000  # about two seconds, to amortize the start of a Python worker
PADDING = -1  # fills an LHS up to MAX_LHS_COLUMNS
RESULT_SCHEMA = "lhs array<int>, rhs int, rule_count int, total_gain double"


@dataclass(frozen=True)
class RuleExtractor:
    """Extracts the rules for one RHS column at a time, vectorized over all its tuples.

    Here a "tuple" is a row of the sample together with its LHS columns, padded to `MAX_LHS_COLUMNS`.
    """

    generator: RecurrentNetwork
    corpus: Corpus
    has_code: np.ndarray  # [rows, columns]: the value is neither blank nor unique, so it can violate a rule
    lhs_columns: Sequence[int]

    def summarize_dependencies(self, rhs: int) -> pd.DataFrame:
        """Aggregate the rules for the column `rhs` by their LHS columns, in `RESULT_SCHEMA`."""
        rules = self.extract_rules(rhs)
        totals = rules.groupby("lhs", as_index=False).agg(
            rule_count=("gain", "size"), total_gain=("gain", "sum")
        )
        return totals.assign(rhs=rhs, lhs=totals["lhs"].map(list))[["lhs", "rhs", "rule_count", "total_gain"]]

    def extract_rules(self, rhs: int) -> pd.DataFrame:
        """Extract the distinct minimal rules for the column `rhs`.

        Returns:
            One row per rule, with `lhs` (its columns), `tokens` (the LHS tokens, then the RHS token) and
            `gain` (its support minus the relative frequency of its RHS value).
        """
        rows, column_orders, min_lengths = self._select_tuples(rhs)
        lhs = np.full_like(column_orders, PADDING)  # [tuples, MAX_LHS_COLUMNS]
        support = np.zeros(len(rows))

        def update_lhs(tuples: np.ndarray, columns: np.ndarray, min_increase: float) -> None:
            if not len(tuples):
                return
            new_support = self.compute_support(rows[tuples], columns, rhs)
            is_accepted = (new_support > 0) & (new_support >= support[tuples] + min_increase)
            tuples = tuples[is_accepted]
            lhs[tuples] = PADDING
            lhs[tuples, : columns.shape[1]] = columns[is_accepted]
            support[tuples] = new_support[is_accepted]

        # Lines 15 to 23: extend the LHS until the prediction holds for nearly the whole group.
        for length in range(1, MAX_LHS_COLUMNS + 1):
            has_next_column = (column_orders[:, length - 1] != PADDING) & (length >= min_lengths)
            tuples = np.flatnonzero((support <= 1 - SUPPORT_TOLERANCE) & has_next_column)
            update_lhs(tuples, column_orders[tuples, :length], SUPPORT_TOLERANCE)
        # Lines 29 to 31: make the rule minimal by masking each column, the last one first.
        for length in range(MAX_LHS_COLUMNS, 1, -1):
            for masked_index in reversed(range(length)):
                tuples = np.flatnonzero(((lhs != PADDING).sum(axis=1) == length) & (length > min_lengths))
                update_lhs(tuples, np.delete(lhs[tuples, :length], masked_index, axis=1), -SUPPORT_TOLERANCE)

        has_rule = support > 0
        lhs = lhs[has_rule]
        rows = rows[has_rule]
        support = support[has_rule]
        columns = np.column_stack([lhs, np.full(len(rows), rhs)])
        tokens = np.where(columns == PADDING, PADDING, self.corpus.tokens[rows[:, None], columns])
        _, distinct_indices = np.unique(np.hstack([lhs, tokens]), axis=0, return_index=True)
        return pd.DataFrame(
            {
                "lhs": pd.Series(_strip_padding(lhs[distinct_indices]), dtype=object),
                "tokens": pd.Series(_strip_padding(tokens[distinct_indices]), dtype=object),
                "gain": (support - self._compute_frequencies(rows, rhs))[distinct_indices].clip(min=0),
            }
        )

    def compute_support(self, rows: np.ndarray, columns: np.ndarray, rhs: int) -> np.ndarray:
        """Compute the fraction of each tuple's LHS group that matches the tuple's rule.

        Args:
            rows: Indices [tuples] into the sample.
            columns: The LHS columns [tuples, length].
            rhs: The RHS column.

        Returns:
            The support [tuples]. It is 0 unless the generator predicts the real value (lines 16 and 17) and
            the sample has enough matches (lines 27 and 28).
        """
        tokens = self.corpus.tokens
        vocabulary_size = self.generator.vocabulary_size
        counted_rows = np.flatnonzero(self.has_code[:, rhs])
        lhs_tokens = tokens[rows[:, None], columns]  # [tuples, length]
        rhs_tokens = tokens[rows, rhs]  # [tuples]
        thresholds = np.minimum(
            MIN_RARE_VALUE_PROBABILITY
            + (1 - MIN_RARE_VALUE_PROBABILITY) * self._compute_frequencies(rows, rhs),
            MIN_COMMON_VALUE_PROBABILITY,
        )
        distributions = self.generator.predict_rhs(columns.T, lhs_tokens.T, rhs)  # [tuples, tokens]
        probabilities = distributions[np.arange(len(rows)), rhs_tokens]
        predicted = np.flatnonzero((probabilities >= thresholds) & (lhs_tokens != UNKNOWN_TOKEN).all(axis=1))

        support = np.zeros(len(rows))
        distinct_lhs, lhs_indices = np.unique(columns[predicted], axis=0, return_inverse=True)
        for lhs_index, lhs in enumerate(distinct_lhs):
            tuples = predicted[lhs_indices.ravel() == lhs_index]
            # The RHS token is the last digit of a key, so an LHS group is a contiguous range of keys.
            keys = np.zeros(len(tokens), np.int64)
            for column in (*lhs, rhs):
                keys = keys * vocabulary_size + tokens[:, column]
            rule_keys = keys[rows[tuples]]
            sorted_keys = np.sort(keys[counted_rows])
            match_counts = _count_in_ranges(sorted_keys, rule_keys, 1)
            group_sizes = _count_in_ranges(sorted_keys, rule_keys - rhs_tokens[tuples], vocabulary_size)
            is_supported = (match_counts >= MIN_MATCHES) & (match_counts >= thresholds[tuples] * group_sizes)
            support[tuples] = is_supported * match_counts / group_sizes
        return support

    def _compute_frequencies(self, rows: np.ndarray, rhs: int) -> np.ndarray:
        """Compute the relative frequency in the sample of each row's value in the column `rhs`."""
        rhs_tokens = self.corpus.tokens[:, rhs]
        return np.bincount(rhs_tokens)[rhs_tokens[rows]] / max(self.has_code[:, rhs].sum(), 1)

    def _select_tuples(self, rhs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return rows, their orders of LHS columns (each candidate, each single column) and minimum lengths.

        A minimal candidate keeps all its columns: where values seldom repeat, a group of a subset has no
        other rows, so masking cannot tell that the subset fails.
        """
        tokens = self.corpus.tokens
        has_known_rhs = tokens[:, rhs] != UNKNOWN_TOKEN
        orders_and_rows = [
            (candidate.lhs, candidate.rows.ravel(), len(candidate.lhs) if candidate.is_minimal else 1)
            for candidate in self.corpus.candidates
            if candidate.rhs == rhs
        ]
        for column in self.lhs_columns:
            if column != rhs:
                known_rows = np.flatnonzero(has_known_rhs & (tokens[:, column] != UNKNOWN_TOKEN))
                orders_and_rows.append(((column,), known_rows[:ROWS_PER_SINGLE_COLUMN], 1))
        tuples = [np.empty((0, 2 + MAX_LHS_COLUMNS), np.int64)]
        for order, rows, min_length in orders_and_rows:
            rows = np.unique(rows[has_known_rhs[rows]])
            padded_order = [*order, *[PADDING] * (MAX_LHS_COLUMNS - len(order))]
            tuples.append(np.column_stack([rows, np.tile([*padded_order, min_length], (len(rows), 1))]))
        stacked = np.vstack(tuples)
        return stacked[:, 0], stacked[:, 1:-1], stacked[:, -1]


def extract_dependencies(
    spark: SparkSession,
    extractor: RuleExtractor,
    rhs_columns: Sequence[int],
    rows_per_task: int = ROWS_PER_TASK,
) -> dict[Dependency, tuple[int, float]]:
    """Run the extraction in Spark tasks.

    Args:
        spark: The session.
        extractor: The generator and the corpus. It is broadcast.
        rhs_columns: The columns for which to extract rules.
        rows_per_task: The work of a task. A column is never split, so the result does not depend on it.

    Returns:
        The rule count and the total gain of each dependency that has a rule.
    """
    get_extractor = broadcast_value(spark, extractor)
    tasks = assign_columns_to_tasks(extractor, rhs_columns, rows_per_task)

    def summarize_batches(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for rhs in (rhs for task_index in batch["id"] for rhs in tasks[task_index]):
                summary = get_extractor().summarize_dependencies(rhs)
                if len(summary):
                    yield summary

    rows = spark.range(0, len(tasks), 1, len(tasks)).mapInPandas(summarize_batches, RESULT_SCHEMA).collect()
    return {Dependency(tuple(lhs), rhs): (rule_count, gain) for lhs, rhs, rule_count, gain in rows}


def assign_columns_to_tasks(
    extractor: RuleExtractor, rhs_columns: Sequence[int], rows_per_task: int
) -> list[list[int]]:
    """Split `rhs_columns` into tasks of about `rows_per_task` each, by their orders in `extractor`."""
    order_counts = Counter(dict.fromkeys(rhs_columns, len(extractor.lhs_columns)))
    for candidate in extractor.corpus.candidates:
        order_counts[candidate.rhs] += len(candidate.lhs)
    total_rows = order_counts.total() * (ROWS_PER_FORWARD_PASS + len(extractor.corpus.tokens))
    task_count = max(min(total_rows // rows_per_task, len(rhs_columns)), 1)
    by_work = sorted(rhs_columns, key=order_counts.__getitem__)
    return [by_work[task_index::task_count] for task_index in range(task_count)]


def _count_in_ranges(sorted_keys: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Count the `sorted_keys` in [start, start + length) for each of `starts`."""
    return np.searchsorted(sorted_keys, starts + length) - np.searchsorted(sorted_keys, starts)


def _strip_padding(padded: np.ndarray) -> list[tuple[int, ...]]:
    return [tuple(value for value in values if value != PADDING) for values in padded.tolist()]
