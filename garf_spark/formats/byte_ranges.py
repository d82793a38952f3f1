"""Vectorized extraction and replacement of byte ranges in UTF-8 text."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

QUOTE = ord('"')


def extract_ranges(
    text: bytes, starts: np.ndarray, stops: np.ndarray, null_mask: np.ndarray | None = None
) -> pa.Array:
    """Return the ascending ranges `starts` to `stops` of `text` as strings, null where `null_mask` is set."""
    offsets = np.append(np.column_stack([starts, stops]), len(text)).astype(np.int32)
    ranges_and_gaps = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return ranges_and_gaps.take(pa.array(np.arange(0, len(offsets) - 1, 2), mask=null_mask))


def concatenate_strings(strings: pa.Array) -> bytes:
    """Return the UTF-8 bytes of all `strings`, without a separator."""
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(strings)], strings), "")[0].as_buffer())


def replace_ranges(text: bytes, starts: np.ndarray, stops: np.ndarray, replacements: pa.Array) -> bytes:
    """Return `text` with `replacements` substituted for the ascending ranges `starts` to `stops`."""
    unchanged_ranges = extract_ranges(text, np.append(0, stops), np.append(starts, len(text)))
    padded_replacements = pa.concat_arrays([replacements, pa.array([""])])
    return concatenate_strings(pc.binary_join_element_wise(unchanged_ranges, padded_replacements, ""))


def find_unescaped_quotes(data: np.ndarray, escape: str) -> np.ndarray:
    """Return a mask of the bytes of `data` that are quotes and are not escaped by the character `escape`."""
    is_quote = data == QUOTE
    if escape != '"':
        # In a run of escape characters the first, third, ... each escape the next byte.
        offsets = np.flatnonzero(data[:-1] == ord(escape))
        run_starts = np.maximum.accumulate(np.where(np.diff(offsets, prepend=-2) > 1, offsets, 0))
        is_quote[offsets[(offsets - run_starts) % 2 == 0] + 1] = False
    return is_quote
