"""Injects duplicates, blanks, typos and outliers into the features of a table of strings."""

from __future__ import annotations

import random

import numpy as np
import pandas as pd

from benchmarks.error_injection import ERROR_FUNCTIONS, CleanCell
from garf_spark.preparing.columns import NUMBER, ColumnSchema

TYPO_TYPES = ("substitution", "deletion", "duplication", "transposition")
# The range of an outlier's distance from its true value, in standard deviations.
OUTLIER_DISTANCE_RANGE = (5, 50)


def inject_feature_errors(
    clean: pd.DataFrame, schema: ColumnSchema, rate: float, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Corrupt cells with equally probable error types, and append duplicate rows.

    Args:
        clean: The table, as strings.
        schema: Its column kinds. Only feature columns are corrupted.
        rate: The fraction of cells to corrupt, and of rows to duplicate.
        seed: The random seed.

    Returns:
        The dirty table, and for each of its rows the index of the source row in `clean`.
    """
    rng = random.Random(seed)
    row_count = len(clean)
    error_count = round(rate * row_count)
    dirty = clean.copy()
    for name in schema.feature_columns:
        values = clean[name].tolist()
        numbers = pd.to_numeric(clean[name], errors="coerce")
        dirty_values = list(values)
        standard_deviation = numbers.std()
        for row_index in rng.sample(range(row_count), error_count):
            is_number = schema.kinds[name] == NUMBER and not np.isnan(numbers[row_index])
            error_type = rng.choice(["blank", "typo", "outlier"] if is_number else ["blank", "typo"])
            if error_type == "outlier":
                offset = rng.choice([-1, 1]) * rng.uniform(*OUTLIER_DISTANCE_RANGE) * standard_deviation
                dirty_values[row_index] = f"{numbers[row_index] + offset:.6g}"
            elif values[row_index]:
                corrupt_cell = ERROR_FUNCTIONS[rng.choice(TYPO_TYPES) if error_type == "typo" else error_type]
                dirty_values[row_index] = corrupt_cell(CleanCell(values[row_index], values, [], rng))
        dirty[name] = dirty_values
    source_indices = np.array([*range(row_count), *rng.choices(range(row_count), k=error_count)])
    return dirty.iloc[source_indices].reset_index(drop=True), source_indices
