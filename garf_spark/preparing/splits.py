"""The test split and the cross-validation folds. No split separates a row from its duplicates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from garf_spark.core.errors import GarfError
from garf_spark.preparing.columns import IDENTIFIER, ColumnSchema
from garf_spark.preparing.row_similarity import compute_match_probabilities, encode_columns, normalize_rows

_TEST_STRIDE = 5  # every fifth group is in the test split
_MIN_GROUPS = 30
_SORT_PASS_COUNT = 24
# The similarity of near-duplicates, from 0 (chance agreement) to 1 (equality). The first threshold at which
# transitive matches form no oversized group is used.
_SIMILARITY_THRESHOLDS = (0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Split:
    """Row indices into the sample."""

    training: np.ndarray
    held_out: np.ndarray


def create_splits(
    group_ids: np.ndarray, class_labels: np.ndarray | None, fold_count: int, seed: int
) -> tuple[Split, list[Split]]:
    """Return the test split, and the folds of its training rows.

    Args:
        group_ids: The duplicate group of each row. A group is never divided.
        class_labels: The class of each row, to stratify by, or None.
        fold_count: The number of folds.
        seed: The seed of the shuffle.
    """
    first_rows = np.unique(group_ids, return_index=True)[1]
    if len(first_rows) < _MIN_GROUPS:
        raise GarfError(
            f"The sample has only {len(first_rows)} distinct usable rows. "
            f"Pass at least {_MIN_GROUPS} to score a model."
        )
    group_order = np.random.default_rng(seed).permutation(len(first_rows))
    if class_labels is not None:
        group_order = group_order[np.argsort(class_labels[first_rows][group_order], kind="stable")]
    training_groups = np.delete(group_order, np.s_[_TEST_STRIDE - 1 :: _TEST_STRIDE])
    fold_by_group = np.full(len(first_rows), -1)  # -1 marks the test split
    fold_by_group[training_groups] = np.arange(len(training_groups)) % fold_count
    fold_by_row = fold_by_group[group_ids]
    is_test = fold_by_row < 0
    test_split = Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))
    return test_split, [
        Split(
            np.flatnonzero(~is_test & (fold_by_row != fold_index)), np.flatnonzero(fold_by_row == fold_index)
        )
        for fold_index in range(fold_count)
    ]


def assign_duplicate_groups(
    table: pd.DataFrame, schema: ColumnSchema, key: Sequence[str], seed: int
) -> np.ndarray:
    """Return a group id, from 0, for each row. Rows with one identifier or nearly equal values share one.

    Args:
        table: The parsed sample.
        schema: The kind of each column.
        key: The columns of a composite identifier. If empty, each identifier column is used alone.
        seed: The seed of the near-duplicate search.
    """
    codes = encode_columns(normalize_rows(table[schema.comparison_columns]))
    match_probabilities = compute_match_probabilities(codes)
    column_bits = -np.log2(match_probabilities)
    edges = [np.empty((2, 0), int)]
    identifiers = [list(key)] if key else [[name] for name in schema.get_columns(IDENTIFIER)]
    for columns in identifiers:
        identified_rows = np.flatnonzero(table[columns].notna().all(axis=1))
        edges.append(identified_rows[_link_equal_rows(encode_columns(table[columns])[identified_rows])])
    equality_edges = _link_equal_rows(codes)
    distinct_rows = np.unique(equality_edges[1])
    identifying_bits = 2 * np.log2(len(distinct_rows)) + 4
    # If low-cardinality columns allow only a few distinct rows, equal rows are not duplicates.
    if column_bits.sum() >= identifying_bits or len(distinct_rows) >= max(2 * _MIN_GROUPS, len(table) / 10):
        edges.append(equality_edges)
    pairs, matching_bits = _find_sorted_neighbours(codes, column_bits, seed)
    chance_bits = column_bits @ match_probabilities
    for threshold in _SIMILARITY_THRESHOLDS:
        min_bits = max(chance_bits + threshold * (column_bits.sum() - chance_bits), identifying_bits)
        similarity_edges = pairs[:, matching_bits >= min_bits]
        group_ids = _label_components([similarity_edges], len(table))
        if np.bincount(group_ids[distinct_rows]).max() <= max(len(distinct_rows) / 20, 10):
            return _label_components([*edges, similarity_edges], len(table))
    return _label_components(edges, len(table))


def _link_equal_rows(codes: np.ndarray) -> np.ndarray:
    """Return edges, of shape (2, rows), from each row of `codes` to the first row that equals it."""
    _, first_rows, inverse = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(codes)), first_rows[inverse.ravel()]])


def _find_sorted_neighbours(
    codes: np.ndarray, column_bits: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row pairs that are adjacent under a random sort key, and the bits of their equal columns."""
    rng = np.random.default_rng(seed)
    orders = [np.lexsort(codes.T[rng.permutation(len(column_bits))]) for _ in range(_SORT_PASS_COUNT)]
    pairs = np.unique(np.hstack([np.stack([order[:-1], order[1:]]) for order in orders]), axis=1)
    matching_bits = sum(
        bits * (column[pairs[0]] == column[pairs[1]])
        for bits, column in zip(column_bits, codes.T, strict=True)
    )
    return pairs, np.asarray(matching_bits)


def _label_components(edges: list[np.ndarray], row_count: int) -> np.ndarray:
    sources, targets = np.hstack(edges)
    graph = coo_matrix((np.ones(len(sources)), (sources, targets)), shape=(row_count, row_count))
    return np.asarray(connected_components(graph, directed=False)[1])
