"""Classifies how an observed value deviates from the value that a rule proposes, by their texts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values
from garf_spark.execution.columnar import combine_codes, select_representatives
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.edit_classification import (
    classify_digit_edits,
    classify_letter_edits,
    classify_variants,
    find_differences,
)
from garf_spark.value_rules.equivalence import is_degradation, is_equivalent
from garf_spark.value_rules.extensions import has_other_suffix, is_truncated
from garf_spark.value_rules.quantities import is_other_quantity
from garf_spark.value_rules.similarity import compute_typo_distance
from garf_spark.value_rules.text import (
    extract_digits,
    get_lengths,
    is_equal,
    is_placeholder,
    matches_pattern,
    split_words,
)
from garf_spark.value_rules.vocabulary import ColumnVocabulary

_SPREADSHEET_ERROR = r"^#([A-ZÀ-Ý/0]{3,12}[!?]|#{3,})$"
_IDEOGRAPH = r"[\x{3040}-\x{30ff}\x{3400}-\x{9fff}\x{ac00}-\x{d7af}]"
_CAMEL_CASE = "[a-z][A-Z]"
# An email address, or a code with letters and digits: their parts are no words.
_IDENTIFIER = r"@|^\S*\d\S*$"
# Shorter numbers are as likely counts, years or amounts.
_NUMERIC_CODE = r"^\d{5,}$"
# Shorter words are labels and abbreviations, whose neighbors are valid too.
MIN_MISTYPED_WORD_LENGTH = 4
# Gender and number are marked in this many final letters: Mario and Maria, Francis and Frances.
ENDING_LENGTH = 2


@dataclass(frozen=True)
class Deviations:
    """Arrays with one entry for each pair of an observed and a proposed value."""

    deviation_type: Array
    # The edit distance of a pair that is within a few edits, and otherwise 0.
    edit_count: Array
    has_other_digits: Array
    # The length of a proposed word that a dictionary has, where it lacks the observed one; otherwise 0.
    non_word_length: Array


def classify_deviations(
    observed: pa.Array,
    new: pa.Array,
    is_established: Array,
    column: ColumnProfile,
    vocabulary: ColumnVocabulary,
) -> Deviations:
    """Classify pairs of non-blank values. Unrelated texts are OTHER_VALUE if established, else NEW_VALUE.

    Args:
        observed: The values in the table.
        new: The proposed values.
        is_established: Whether each observed value is too frequent in the rest of its column to be a typo.
        column: The profile of that column.
        vocabulary: The repeated values of that column.
    """
    # Mirrored dependencies and repeated errors give the same pair many times.
    value_codes = combine_codes(factorize_values(observed)[1], factorize_values(new)[1])
    pair_codes = combine_codes(value_codes, is_established)
    indices = select_representatives(pair_codes)
    result = _classify_distinct_pairs(
        observed.take(indices), new.take(indices), is_established[indices], column, vocabulary
    )
    return Deviations(*(values[pair_codes] for values in vars(result).values()))


def _classify_distinct_pairs(
    observed: pa.Array,
    new: pa.Array,
    is_established: Array,
    column: ColumnProfile,
    vocabulary: ColumnVocabulary,
) -> Deviations:
    deviation_type = np.where(is_established, DeviationType.OTHER_VALUE, DeviationType.NEW_VALUE)
    edit_count = compute_typo_distance(observed, new)
    has_other_digits = ~is_equal(extract_digits(observed), extract_digits(new))
    non_word_length = np.zeros(len(deviation_type), np.intp)

    is_variant = is_equivalent(observed, new)
    indices = np.flatnonzero(is_variant)
    deviation_type[indices] = classify_variants(
        observed.take(indices), new.take(indices), is_established[indices], vocabulary
    )
    indices = np.flatnonzero(~is_variant & (edit_count > 0) & has_other_digits)
    deviation_type[indices] = classify_digit_edits(
        observed.take(indices), new.take(indices), is_established[indices], vocabulary
    )
    indices = np.flatnonzero(~is_variant & (edit_count > 0) & ~has_other_digits)
    deviation_type[indices], non_word_length[indices] = classify_letter_edits(
        observed.take(indices), new.take(indices), is_established[indices], vocabulary
    )

    is_shorter = get_lengths(observed) < get_lengths(new)
    indices = np.flatnonzero((deviation_type == DeviationType.NEW_VALUE) & is_shorter)
    indices = indices[is_truncated(observed.take(indices), new.take(indices), vocabulary)]
    deviation_type[indices] = DeviationType.TYPO

    # A placeholder that is not missing could be a value, and one ideograph is a word.
    could_be_value = is_placeholder(observed) | ((edit_count > 0) & matches_pattern(new, _IDEOGRAPH))
    deviation_type[~is_variant & could_be_value] = DeviationType.LOOKALIKE
    indices = np.flatnonzero((deviation_type == DeviationType.TYPO) & (edit_count > 0))
    indices = indices[has_other_suffix(observed.take(indices), new.take(indices), vocabulary)]
    deviation_type[indices] = DeviationType.LOOKALIKE

    is_quantity = is_other_quantity(observed, new, deviation_type, column)
    deviation_type[~is_variant & is_quantity] = DeviationType.QUANTITY
    deviation_type[matches_pattern(observed, _SPREADSHEET_ERROR)] = DeviationType.INVALID
    return Deviations(deviation_type, edit_count, has_other_digits, non_word_length)


def find_word_edits(observed: pa.Array, new: pa.Array) -> tuple[Array, Array]:
    """Find the pairs of lookalikes that a typo in a word could explain.

    Returns:
        Whether `observed` and `new` differ by one edit in one word that is no label; and whether that edit
        also leaves the word's ending unchanged.
    """
    pair_indices, observed_words, new_words = find_differences(
        *(split_words(pc.utf8_lower(side)) for side in (observed, new))
    )
    is_word_edit = np.zeros(len(new), bool)
    is_word_edit[pair_indices] = get_lengths(new_words) >= MIN_MISTYPED_WORD_LENGTH
    is_word_edit &= ~matches_pattern(new, f"{_IDENTIFIER}|{_IDEOGRAPH}") & ~is_placeholder(observed)
    indices = np.flatnonzero(is_word_edit)
    is_word_edit[indices] = compute_typo_distance(observed.take(indices), new.take(indices)) == 1
    # A letter that is inserted or dropped before the last one is no inflection.
    is_resized = get_lengths(observed_words) != get_lengths(new_words)
    reversed_words = [pc.utf8_reverse(side) for side in (observed_words, new_words)]
    keeps_ending = np.zeros(len(new), bool)
    keeps_ending[pair_indices] = np.where(
        is_resized,
        *(
            is_equal(*(pc.utf8_slice_codeunits(side, 0, length) for side in reversed_words))
            for length in (1, ENDING_LENGTH)
        ),
    )
    return is_word_edit, is_word_edit & keeps_ending


def is_adjacent_code(observed: pa.Array, new: pa.Array, column: ColumnProfile) -> Array:
    """Return whether `observed` and `new`, a pair of type QUANTITY in `column`, are codes of one width."""
    is_code_column = column.role is ColumnRole.CATEGORY and not column.is_temporal
    result: Array = (
        is_code_column
        & (get_lengths(observed) == get_lengths(new))
        & matches_pattern(observed, _NUMERIC_CODE)
        & matches_pattern(new, _NUMERIC_CODE)
    )
    return result


def is_worse_form(
    observed: pa.Array, new: pa.Array, deviation_type: Array, vocabulary: ColumnVocabulary
) -> Array:
    """Return whether `new` is a degraded form of `observed`, or joins its words, or is in a rarer case.

    Args:
        observed: The values in the table.
        new: The proposed values.
        deviation_type: The result of `classify_deviations` for these pairs.
        vocabulary: The repeated values of their column.
    """
    result = is_degradation(observed, new)
    indices = np.flatnonzero(deviation_type == DeviationType.VARIANT)
    observed_variants = observed.take(indices)
    new_variants = new.take(indices)
    joins_words = (
        matches_pattern(new_variants, _CAMEL_CASE)
        & ~matches_pattern(observed_variants, _CAMEL_CASE)
        & (get_lengths(new_variants) < get_lengths(observed_variants))
    )
    result[indices] |= vocabulary.has_rarer_case(new_variants, observed_variants) | joins_words
    return result
