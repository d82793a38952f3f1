"""Compares pairs in which one value extends the other: a meaningful suffix, or a truncation."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, to_string_array
from garf_spark.value_rules.dictionary import classify_words
from garf_spark.value_rules.similarity import is_prefix
from garf_spark.value_rules.text import get_lengths, is_equal, matches_pattern, replace_pattern
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# A shorter value is too often a prefix of another by chance.
MIN_TRUNCATED_LENGTH = 4


def has_other_suffix(observed: pa.Array, new: pa.Array, vocabulary: ColumnVocabulary) -> Array:
    """Return whether `observed` and `new` differ by a revision, a subclass or a disambiguating number.

    A shortened value is excluded if it fits no code pattern of `vocabulary`.
    """
    extra_length = get_lengths(observed) - get_lengths(new)
    is_code = matches_pattern(observed, r"\d") | matches_pattern(new, r"\d")
    indices = np.flatnonzero((extra_length > 1) | (is_code & (extra_length < -1)))
    sides = [side.take(indices) for side in (observed, new)]
    is_extension = is_prefix(*sides) | is_prefix(*map(pc.utf8_reverse, sides))
    result: Array = get_lengths(new) == 1
    result[indices] |= is_extension & (
        (extra_length[indices] > 0) | ~vocabulary.has_invalid_pattern(sides[0])
    )
    indices = np.flatnonzero(is_code & (extra_length > 0))
    unnumbered = replace_pattern(observed.take(indices), r"([\pL])\d($|[\s@])", r"\1\2")
    result[indices] |= is_equal(unnumbered, new.take(indices))
    return result


def is_truncated(observed: pa.Array, new: pa.Array, vocabulary: ColumnVocabulary) -> Array:
    """Return whether `observed` is a prefix of `new` that ends in a word or code invalid in `vocabulary`."""
    indices = np.flatnonzero((get_lengths(observed) >= MIN_TRUNCATED_LENGTH) & is_prefix(observed, new))
    prefixes = observed.take(indices)
    pairs = zip(prefixes.to_pylist(), new.take(indices).to_pylist(), strict=True)
    remainders = to_string_array([value[len(prefix) :] for prefix, value in pairs])
    splits_number = matches_pattern(prefixes, r"\d$") & matches_pattern(remainders, r"^\d")
    fragments = replace_pattern(prefixes, r"(?s)^.*[^\pL]", "")
    endings = replace_pattern(remainders, r"(?s)[^\pL].*$", "")
    is_real = classify_words(fragments, concatenate_strings(fragments, endings), vocabulary.languages)[0]
    splits_word = (get_lengths(fragments) > 0) & (get_lengths(endings) > 0) & ~is_real
    result = np.zeros(len(new), bool)
    result[indices] = splits_word | (splits_number & vocabulary.has_invalid_pattern(prefixes))
    return result
