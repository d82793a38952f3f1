"""Row comparison: fingerprints, normalization, and the information in a match between two rows."""

from __future__ import annotations

import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

_HASH_KEYS = ("garf-first-half.", "garf-other-half.")


def compute_fingerprints(rows: pd.DataFrame) -> np.ndarray:
    """Hash each of `rows` to two uint64. The fingerprints of disjoint columns sum to that of their union."""
    fingerprints = np.zeros((len(rows), 2), np.uint64)
    for name in rows.columns:
        values = rows[name].to_numpy()
        if values.dtype.kind == "f":
            # Zero and NaN each have several bit patterns, so they are canonicalized.
            halves = [np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)] * 2
        else:
            codes, distinct_values = pd.factorize(rows[name].fillna("").to_numpy(object))
            halves = [
                hash_array(distinct_values, hash_key=key, categorize=False)[codes] for key in _HASH_KEYS
            ]
        for half_index, half in enumerate(halves):
            salt = np.uint64(zlib.crc32(f"{half_index}{name}".encode()))
            fingerprints[:, half_index] += hash_array(hash_array(half) + salt)
    return fingerprints


def normalize_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Remove case, whitespace and punctuation from `rows`, and round non-integers to single precision."""
    return pd.DataFrame({name: _normalize_column(rows[name]) for name in rows.columns})


def encode_columns(rows: pd.DataFrame) -> np.ndarray:
    """Dictionary-encode each column of `rows`, with the code 0 for a blank."""
    return np.column_stack([pd.factorize(rows[name])[0] + 1 for name in rows.columns])


def compute_match_probabilities(codes: np.ndarray) -> np.ndarray:
    """Return, for each column of `codes`, the probability that two distinct rows are equal in it."""
    distinct_rows = np.unique(codes, axis=0)
    pair_count = max(len(distinct_rows) * (len(distinct_rows) - 1), 2)
    value_counts = [np.bincount(column).astype(float) for column in distinct_rows.T]
    return np.array([max((counts * (counts - 1)).sum(), 2) / pair_count for counts in value_counts])


def compute_identifying_bits(row_count: int) -> float:
    """Return the matching bits that no pair of `row_count` rows reaches by chance.

    The margin of 10 bits allows for correlated columns.
    """
    return float(2 * np.log2(max(row_count, 2)) + 10)


def _normalize_column(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "f":
        doubles = values.to_numpy(np.float64)
        return np.where(doubles == np.rint(doubles), doubles, values.to_numpy(np.float32))
    strings = pc.utf8_lower(pa.array(values, pa.string(), from_pandas=True)).fill_null("")
    # A decimal separator is significant, so it must survive the removal of punctuation.
    strings = pc.replace_substring_regex(strings, r"(\d)[.,](\d)", r"\1·\2")
    return np.asarray(pc.replace_substring_regex(strings, r"""[\s.,;:'"]+""", "").to_pandas(), object)
