"""Compute the audit table's `row` values: `create_key_text` and `create_row_hash` without Spark."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import factorize_values, to_string_array
from garf_spark.execution.columnar import ColumnTable

# The seed of Spark's xxhash64, which hashes each argument with the hash of the preceding ones as its seed.
_XXHASH_SEED = 42


def format_row_key(key_values: Sequence[str]) -> str:
    """Format `key_values` as the audit table does: one value as it is, several as a JSON list."""
    if len(key_values) == 1:
        return key_values[0]
    text = json.dumps(list(key_values), ensure_ascii=False, separators=(",", ":"))
    # Spark writes the escapes of control characters in upper case.
    return re.sub(r"\\(?:u(....)|.)", lambda match: f"\\u{match[1].upper()}" if match[1] else match[0], text)


def compute_row_hashes(texts: ColumnTable) -> pa.Array:
    """Return each row's 128-bit hash in hexadecimal. `texts` has all of the table's columns, cast to text."""
    from xxhash import xxh64_intdigest

    halves = np.zeros((len(next(iter(texts.values()))), 2), np.uint64)
    for name, column in texts.items():
        distinct_values, indices = factorize_values(column.view(pa.binary()).fill_null(b""))
        values = distinct_values.to_pylist()
        for half in (0, 1):
            seed = xxh64_intdigest(name.encode(), xxh64_intdigest(half.to_bytes(4, "little"), _XXHASH_SEED))
            hashes = np.fromiter((xxh64_intdigest(value, seed) for value in values), np.uint64)
            halves[:, half] ^= hashes[indices]
    hex_digits = halves.astype(">u8").tobytes().hex().upper().encode()
    return to_string_array(np.frombuffer(hex_digits, "S32"))
