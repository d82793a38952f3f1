"""Edit distances and other string similarities, on Arrow arrays."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming, Postfix, Prefix

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.value_rules.text import get_lengths

# Longer strings are compared by this prefix, so that no comparison is quadratic in a cell's length.
MAX_COMPARED_LENGTH = 400
# The maximum edit distance of a near pair.
MAX_NEAR_EDITS = 2
# A target of this length has near tokens at MAX_NEAR_EDITS; a shorter one only at one edit.
MIN_LONG_TARGET_LENGTH = 8
# The minimum lengths of a string with a typo of one edit, and of two edits.
MIN_ONE_EDIT_LENGTH = 2
MIN_TWO_EDIT_LENGTH = 6
# Strings of equal length may differ by one edit for each this many characters.
CHARACTERS_PER_EDIT = 4
# The number of tokens in one distance matrix, which bounds its memory.
_TOKEN_BATCH_SIZE = 4096


def count_edits(left: pa.Array, right: pa.Array) -> Array:
    """Count the insertions, deletions, substitutions and transpositions between short `left` and `right`."""
    if not len(left):
        return np.zeros(0, np.intp)
    return process.cpdist(to_numpy(left), to_numpy(right), scorer=OSA.distance).astype(np.intp)


def compute_typo_distance(observed: pa.Array, intended: pa.Array) -> Array:
    """Return the edit distance between `observed` and `intended`, or 0 if it is too large for a typo."""
    if not len(observed):
        return np.zeros(0, np.intp)
    left, right = (pc.utf8_slice_codeunits(side, 0, MAX_COMPARED_LENGTH) for side in (observed, intended))
    edit_counts = count_edits(left, right)
    lengths = np.maximum(get_lengths(left), get_lengths(right))
    # Many edits that also change the length indicate a rewording.
    max_edits = np.where(
        lengths < MIN_TWO_EDIT_LENGTH,
        lengths >= MIN_ONE_EDIT_LENGTH,
        np.maximum(2, lengths // CHARACTERS_PER_EDIT * (get_lengths(left) == get_lengths(right))),
    )
    is_near = edit_counts <= max_edits
    can_be_substitution = (
        ~is_near
        & (get_lengths(left) == get_lengths(right))
        & (lengths >= MIN_TWO_EDIT_LENGTH)
        & (2 * edit_counts < lengths)
    )
    indices = np.flatnonzero(can_be_substitution)
    is_near[indices] = list(
        map(_has_one_substitution, *(side.take(indices).to_pylist() for side in (left, right)))
    )
    return np.where(is_near, edit_counts, 0)


def _has_one_substitution(observed: str, intended: str) -> bool:
    """Whether `observed` replaces one character of `intended` throughout, as a faulty decoder or OCR does.

    A digit in place of another digit gives a valid number, so it does not count.
    """
    old, new = next(pair for pair in zip(intended, observed, strict=True) if pair[0] != pair[1])
    return not (old.isdigit() and new.isdigit()) and intended.replace(old, new) == observed


def count_mismatches(left: pa.Array, right: pa.Array) -> Array:
    """Return the Hamming distance between short `left` and `right`."""
    result: Array = process.cpdist(to_numpy(left), to_numpy(right), scorer=Hamming.distance)
    return result


def has_other_morpheme(left: pa.Array, right: pa.Array) -> Array:
    """Return whether the words `left` and `right` differ by two adjacent edits, as hypo- and hyper- do.

    Two independent typos are seldom adjacent.
    """
    if not len(left):
        return np.zeros(0, bool)
    sides = to_numpy(left), to_numpy(right)
    shared_length = sum(process.cpdist(*sides, scorer=metric.similarity) for metric in (Prefix, Postfix))
    result: Array = (count_edits(left, right) == 2) & (
        shared_length + 2 >= np.maximum(get_lengths(left), get_lengths(right))
    )
    return result


def is_transposed_or_doubled(observed: str, intended: str) -> bool:
    """Return whether `observed`, one edit from `intended`, exchanges two characters or doubles one."""
    is_doubled = any(observed == intended[: index + 1] + intended[index:] for index in range(len(intended)))
    return is_doubled or sorted(observed) == sorted(intended)


def is_prefix(left: pa.Array, right: pa.Array) -> Array:
    """Return whether the shorter of `left` and `right` is a prefix of the longer."""
    if not len(left):
        return np.zeros(0, bool)
    shared_length = process.cpdist(to_numpy(left), to_numpy(right), scorer=Prefix.similarity)
    result: Array = shared_length == np.minimum(get_lengths(left), get_lengths(right))
    return result


def find_near_pairs(tokens: pa.Array, targets: pa.Array) -> tuple[Array, Array, Array]:
    """Find the pairs of a token and a target that are one edit apart, or two if the target is long.

    Args:
        tokens: The strings to search for.
        targets: The strings to search in. The caller bounds their number, so the cost is linear in `tokens`.

    Returns:
        The token index, the target index and the edit distance of each pair, ordered by token index.
    """
    batches = [(np.zeros(0, np.intp),) * 3]
    max_edits = np.where(get_lengths(targets) >= MIN_LONG_TARGET_LENGTH, MAX_NEAR_EDITS, 1).astype(np.uint8)
    queries = to_numpy(pc.utf8_slice_codeunits(tokens, 0, MAX_COMPARED_LENGTH + MAX_NEAR_EDITS + 1))
    choices = to_numpy(targets)
    for start in range(0, len(queries) if len(choices) else 0, _TOKEN_BATCH_SIZE):
        distances = process.cdist(
            queries[start : start + _TOKEN_BATCH_SIZE],
            choices,
            scorer=OSA.distance,
            score_cutoff=MAX_NEAR_EDITS,
            dtype=np.uint8,
        )
        token_indices, target_indices = np.nonzero((distances <= max_edits) & (distances > 0))
        edit_counts = distances[token_indices, target_indices].astype(np.intp)
        batches.append((token_indices + start, target_indices, edit_counts))
    token_indices, target_indices, edit_counts = map(np.concatenate, zip(*batches, strict=True))
    return token_indices, target_indices, edit_counts
