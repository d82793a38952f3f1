"""Tasks that drop duplicate rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from garf_spark.preparing.row_similarity import (
    compute_fingerprints,
    compute_identifying_bits,
    compute_match_probabilities,
    encode_columns,
    normalize_rows,
)
from garf_spark.preparing.task import Deduplication, State, Training

_MAX_COLUMN_BLOCKS = 8
_MAX_ROWS_PER_KEY = 5
_MAX_DIFFERING_FRACTION = 1 / 3  # of a row's information, in bits


class ExactDuplicates(Deduplication):
    name = "exact_duplicates"
    description = "drop rows that equal an earlier row in every column"
    family = "duplicates"

    def compute_keys(self, state: State, rows: pd.DataFrame) -> list[np.ndarray]:
        return [compute_fingerprints(rows)]


class ApproximateDuplicates(Deduplication):
    """Two rows match if they differ in at most one block of columns, and the other blocks identify them.

    The state lists the column `blocks`, and the indices of those that `may_differ`. Without blocks, only
    exact duplicates match.
    """

    name = "approximate_duplicates"
    description = "drop rows that equal an earlier row except for identifiers, formatting or a few cells"
    family = "duplicates"

    def fit(self, training: Training) -> State:
        """Assign the columns of `training` to blocks round-robin, in descending order of information."""
        exact_match_state: State = {"blocks": [], "may_differ": []}
        columns = training.features.columns
        column_bits = -np.log2(compute_match_probabilities(encode_columns(normalize_rows(training.features))))
        identifying_bits = compute_identifying_bits(training.table_rows)
        if column_bits.sum() < identifying_bits:
            return exact_match_state
        order = np.argsort(-column_bits, kind="stable")
        blocks = [order[start::_MAX_COLUMN_BLOCKS] for start in range(min(_MAX_COLUMN_BLOCKS, len(order)))]
        max_differing_bits = min(
            column_bits.sum() - identifying_bits, _MAX_DIFFERING_FRACTION * column_bits.sum()
        )
        state = {
            "blocks": [list(columns[block]) for block in blocks],
            "may_differ": [
                index for index, block in enumerate(blocks) if column_bits[block].sum() <= max_differing_bits
            ],
        }
        # Many rows with one key are a frequent valid case, such as all zeros or one entity over time.
        max_key_frequency = max(
            pd.DataFrame(keys).value_counts().iloc[0] for keys in self.compute_keys(state, training.features)
        )
        return state if max_key_frequency <= _MAX_ROWS_PER_KEY else exact_match_state

    def compute_keys(self, state: State, rows: pd.DataFrame) -> list[np.ndarray]:
        if not state["blocks"]:
            return [compute_fingerprints(rows)]
        block_fingerprints = [
            compute_fingerprints(normalize_rows(rows[columns])) for columns in state["blocks"]
        ]
        row_fingerprints = np.sum(block_fingerprints, axis=0, dtype=np.uint64)
        return [row_fingerprints - block_fingerprints[index] for index in state["may_differ"]] or [
            row_fingerprints
        ]
