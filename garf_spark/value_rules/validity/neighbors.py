"""Enumerates the strings one typo away from an invalid value, and selects the one valid neighbor."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, to_string_array

# Longer values are not corrected: the number of neighbors grows with the length. An IBAN with spaces fits.
MAX_CORRECTED_LENGTH = 44
# A homoglyph in place of a digit is this many times as likely as one other substitution.
MAX_HOMOGLYPH_RATIO = 300.0
# Latin, Cyrillic and Greek letters that look like a digit. S, B and Z are common in real codes.
DIGIT_BY_HOMOGLYPH = dict.fromkeys("Oo\u041e\u043e\u039f\u03bf", "0") | dict.fromkeys("Il", "1")
HOMOGLYPHS = "".join(DIGIT_BY_HOMOGLYPH)
# The number of values whose neighbors are in memory together.
_VALUE_BATCH_SIZE = 200

_HOMOGLYPH_RUN = re.compile(rf"(?<=\d)[{HOMOGLYPHS}]+|[{HOMOGLYPHS}]+(?=\d)")
_HOMOGLYPH_TRANSLATION = str.maketrans(DIGIT_BY_HOMOGLYPH)
_HOMOGLYPH_REPLACEMENTS = DIGIT_BY_HOMOGLYPH | {"0": "O"}


def list_homoglyph_substitutions(value: str) -> set[str]:
    """Return `value` with each one homoglyph replaced, and with all those beside a digit replaced."""
    substitutions = {
        value[:index] + _HOMOGLYPH_REPLACEMENTS[character] + value[index + 1 :]
        for index, character in enumerate(value)
        if character in _HOMOGLYPH_REPLACEMENTS
    }
    substitutions.add(_HOMOGLYPH_RUN.sub(lambda match: match[0].translate(_HOMOGLYPH_TRANSLATION), value))
    return substitutions - {value}


def _list_single_edits(value: str, alphabet: str) -> set[str]:
    splits = [(value[:index], value[index:]) for index in range(len(value) + 1)]
    edits = {head + character + tail for head, tail in splits for character in alphabet}
    for head, tail in splits[:-1]:
        remainder = tail[1:]
        edits.add(head + remainder)
        edits.add(head + tail[1:2] + tail[0] + tail[2:])
        edits.update(head + character + remainder for character in alphabet)
    return edits - {value}


def select_neighbors(
    values: pa.Array,
    alphabet: str,
    compute_weights: Callable[[pa.Array], Array],
    no_match_weight: float,
    homoglyph_ratio: float = MAX_HOMOGLYPH_RATIO,
) -> tuple[pa.Array, Array]:
    """Select, for each of `values`, the neighbor that is more probable than all others together.

    Args:
        values: Distinct invalid values.
        alphabet: The characters that a typo can have removed or replaced.
        compute_weights: Returns the prior weight of each of its strings, which is 0 for an invalid one.
        no_match_weight: The weight of the hypothesis that no neighbor is the true value.
        homoglyph_ratio: The likelihood of a homoglyph, relative to any other edit.

    Returns:
        The neighbor, or null if there is none; and the odds that it is not the true value.
    """
    neighbors: list[str | None] = [None] * len(values)
    odds = np.zeros(len(values))
    entries = [entry for entry in enumerate(values.to_pylist()) if len(entry[1]) <= MAX_CORRECTED_LENGTH]
    for start in range(0, len(entries), _VALUE_BATCH_SIZE):
        candidates: list[str] = []
        spans = []
        for index, value in entries[start : start + _VALUE_BATCH_SIZE]:
            substitutions = list_homoglyph_substitutions(value)
            offset = len(candidates)
            # Sorted, so that the sum of the weights does not depend on the hash seed.
            candidates += sorted(substitutions) + sorted(_list_single_edits(value, alphabet) - substitutions)
            spans.append((index, offset, len(substitutions), len(candidates)))
        weights = np.array(compute_weights(to_string_array(candidates)), np.float64)
        for index, offset, substitution_count, stop in spans:
            weights[offset : offset + substitution_count] *= homoglyph_ratio
            best_weight = weights[offset:stop].max(initial=0)
            other_weight = weights[offset:stop].sum() - best_weight + no_match_weight
            if best_weight > other_weight:
                neighbors[index] = candidates[offset + weights[offset:stop].argmax()]
                odds[index] = max(other_weight / best_weight, 0)
    return to_string_array(neighbors), odds
