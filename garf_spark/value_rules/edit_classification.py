"""Assigns a deviation type to pairs of values that are equivalent or a few edits apart."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.core.number_syntax import QUANTITY_PATTERN, UNSIGNED_INTEGER_PATTERN, parse_numbers
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.dictionary import classify_words
from garf_spark.value_rules.similarity import count_edits, has_other_morpheme, is_prefix
from garf_spark.value_rules.text import (
    compute_signatures,
    extract_digits,
    get_lengths,
    is_equal,
    matches_pattern,
    replace_pattern,
    split_words,
)
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# Numbers this close are nearby: house numbers, telephone extensions.
MAX_NEARBY_DISTANCE = 100
# Numbers of at least MIN_SEQUENCE_DIGITS digits this close are consecutive in a sequence.
MAX_SEQUENCE_DISTANCE = 3
MIN_SEQUENCE_DIGITS = 3
# Inside a text, any two numbers with equally many digits, up to this many, count as nearby.
MAX_SHORT_NUMBER_DIGITS = 4
# A run of at most this many letters can be a code or a symbol instead of a word.
MAX_CODE_LETTERS = 3
# Ungrouped digits identify a number only if it is as long as a telephone number.
MIN_GROUPED_DIGITS = 7
# Longer runs of digits are truncated, so that they do not overflow a float64.
_MAX_PARSED_DIGITS = 300

_SHORT_TOKEN = r"^[^\s@]{1,16}$"
_INFLECTED_NAME = r"^[A-Z][^A-Z]{3,}[aeio]$"
_EMAIL_ADDRESS = r"^\S+@\S+$"
# A letter, a Roman numeral, a clothing size or a compass direction.
_LABEL = r"(?i:[a-z]|[ivx]{2,4}|x{1,3}[sl]|[ns][ew])"
_ALPHANUMERIC_CODE = r"^[\w-]*\d[\w-]*$"
_RANDOM_CASE = r"^\S*(\d\S*[a-z]\S*[A-Z]|[a-z][A-Z]\S*\d|[a-z][A-Z]\S*[a-z][A-Z]|[a-z]\S*\d\S*[A-Z])\S*$"


def classify_variants(
    observed: pa.Array, new: pa.Array, is_established: Array, vocabulary: ColumnVocabulary
) -> Array:
    """Return the deviation type of equivalent pairs. The parameters are those of `classify_deviations`."""
    has_other_case = ~is_equal(*(replace_pattern(side, r"[^A-Za-z]+", "") for side in (observed, new)))
    # Case can distinguish identifiers, and is significant in a short symbol (mW, MW).
    is_identifier = (
        matches_pattern(new, _ALPHANUMERIC_CODE)
        | matches_pattern(new, _RANDOM_CASE)
        | vocabulary.is_case_sensitive
    )
    is_short = get_lengths(new) <= MAX_CODE_LETTERS
    is_symbol = (is_established & is_short) | matches_pattern(new, QUANTITY_PATTERN)
    has_same_digits = is_equal(extract_digits(observed), extract_digits(new))
    return _select_first_type(
        (has_other_case & (is_identifier | is_symbol), DeviationType.LOOKALIKE),
        (_is_regrouped(observed, new) & has_same_digits, DeviationType.NEARBY_CODE),
        default=DeviationType.VARIANT,
    )


def classify_digit_edits(
    observed: pa.Array, new: pa.Array, is_established: Array, vocabulary: ColumnVocabulary
) -> Array:
    """Return the deviation type of near pairs with different digits. See `classify_deviations`."""
    is_nearby, is_consecutive = _compare_numbers(observed, new)
    has_other_signature = ~is_equal(compute_signatures(observed), compute_signatures(new))
    has_other_affix = has_other_signature.copy()
    unlabeled = [_remove_labels(pc.filter(side, has_other_signature)) for side in (observed, new)]
    has_same_length = np.equal(*map(get_lengths, unlabeled))
    has_other_affix[has_other_signature] = is_equal(*map(compute_signatures, unlabeled)) & has_same_length
    has_invalid_pattern = vocabulary.has_invalid_pattern(observed)
    has_other_affix &= ~(has_invalid_pattern & (get_lengths(observed) < get_lengths(new)))
    # The number of a credit note is often that of its invoice, with a letter as prefix.
    is_affixed_code = has_other_affix & ~matches_pattern(new, r"\s")
    return _select_first_type(
        (is_consecutive & ~has_other_signature, DeviationType.QUANTITY),
        (is_affixed_code, DeviationType.LOOKALIKE),
        (is_established, DeviationType.OTHER_VALUE),
        (has_other_affix, DeviationType.NEARBY_CODE),
        (has_other_signature | has_invalid_pattern, DeviationType.TYPO),
        (is_nearby, DeviationType.NEARBY_CODE),
        default=DeviationType.CODE_TYPO,
    )


def _compare_numbers(observed: pa.Array, new: pa.Array) -> tuple[Array, Array]:
    """Return, per pair, whether all its differing runs of digits are nearby, and whether consecutive."""
    pair_indices, observed_runs, new_runs = find_differences(
        *(pc.split_pattern_regex(side, r"\D+") for side in (observed, new))
    )
    distance = np.abs(_parse_digit_runs(observed_runs) - _parse_digit_runs(new_runs))
    digit_count = get_lengths(new_runs)
    has_same_length = digit_count == get_lengths(observed_runs)
    is_inside_text = matches_pattern(new, r"\D")[pair_indices]
    is_short = has_same_length & (digit_count <= MAX_SHORT_NUMBER_DIGITS) & is_inside_text
    # A run with a leading zero has a fixed width.
    keeps_width = has_same_length | ~matches_pattern(new_runs, "^0")
    is_nearby = ((distance <= MAX_NEARBY_DISTANCE) & keeps_width) | is_short
    is_consecutive = (
        (distance > 0) & (distance <= MAX_SEQUENCE_DISTANCE) & (digit_count >= MIN_SEQUENCE_DIGITS)
    )
    return (
        _is_true_for_all(pair_indices, is_nearby, len(new)),
        _is_true_for_all(pair_indices, is_consecutive, len(new)),
    )


def classify_letter_edits(
    observed: pa.Array, new: pa.Array, is_established: Array, vocabulary: ColumnVocabulary
) -> tuple[Array, Array]:
    """Return the deviation type and `non_word_length` of near pairs with equal digits.

    The parameters are those of `classify_deviations`.
    """
    pair_indices, observed_words, new_words = find_differences(split_words(observed), split_words(new))
    is_phrase = matches_pattern(new, r"\s")
    is_real, is_non_word = _classify_differing_words(
        observed_words, new_words, is_phrase[pair_indices], vocabulary
    )
    is_short = np.maximum(get_lengths(observed_words), get_lengths(new_words)) <= MAX_CODE_LETTERS
    has_short_edit = _is_true_for_all(pair_indices, is_short, len(new)) & matches_pattern(new, _SHORT_TOKEN)
    is_invalid = vocabulary.has_invalid_length(observed) & (get_lengths(new) > 1)
    is_code = (
        has_short_edit | matches_pattern(new, _RANDOM_CASE) | vocabulary.is_case_sensitive
    ) & ~is_invalid
    is_code[is_code] = is_equal(*(compute_signatures(pc.filter(side, is_code)) for side in (observed, new)))

    has_digits = matches_pattern(new, r"\d")
    has_other_label = is_equal(_remove_labels(observed), _remove_labels(new))
    is_affixed_code = ~is_phrase & (get_lengths(observed) != get_lengths(new))
    is_shortened = has_other_label & has_digits & (get_lengths(observed) < get_lengths(new))
    has_other_label = has_other_label & ~(is_shortened & vocabulary.has_invalid_pattern(observed))

    has_real_words = _is_true_for_all(pair_indices, is_real, len(new))
    has_real_words &= ~(has_short_edit & (has_digits | is_invalid))
    # The suffix of a code often denotes a variant of the article: -BLK, -BLU.
    indices = np.flatnonzero(is_code & has_digits)
    has_real_words[indices] |= is_equal(
        *(replace_pattern(side.take(indices), "[A-Za-z]+$", "") for side in (observed, new))
    )
    indices = np.flatnonzero(matches_pattern(new, _EMAIL_ADDRESS))
    has_real_words[indices] = _is_other_mailbox(
        observed.take(indices), new.take(indices), has_real_words[indices]
    )

    # In a long value, a few edits can replace a whole word.
    min_word_length = np.minimum(get_lengths(observed_words), get_lengths(new_words))
    is_unrelated = ~is_short & (2 * count_edits(observed_words, new_words) > min_word_length)
    has_unrelated_word = np.zeros(len(new), bool)
    has_unrelated_word[pair_indices[is_unrelated]] = True

    is_lookalike = is_established | has_real_words | (has_other_label & (~has_digits | is_affixed_code))
    deviation_type = _select_first_type(
        (is_established & (has_unrelated_word | is_code | has_digits), DeviationType.OTHER_VALUE),
        (is_lookalike, DeviationType.LOOKALIKE),
        (has_other_label | _is_regrouped(observed, new), DeviationType.NEARBY_CODE),
        (is_code, DeviationType.CODE_TYPO),
        (has_unrelated_word, DeviationType.NEW_VALUE),
        default=DeviationType.TYPO,
    )
    non_word_length = np.zeros(len(new), np.intp)
    np.maximum.at(non_word_length, pair_indices, get_lengths(new_words) * (is_non_word & ~is_short))
    return deviation_type, non_word_length * (deviation_type == DeviationType.TYPO)


def _classify_differing_words(
    observed_words: pa.Array, new_words: pa.Array, is_in_phrase: Array, vocabulary: ColumnVocabulary
) -> tuple[Array, Array]:
    """Extend `classify_words` to the abbreviations, derivations and names that a dictionary lacks."""
    is_real, is_non_word = classify_words(observed_words, new_words, vocabulary.languages)
    # Nearly any two letters with a capital abbreviate something: a state, a legal form, a model.
    is_real |= matches_pattern(observed_words, "^[A-Z].$") & (get_lengths(new_words) == 2) & is_in_phrase
    has_other_length = get_lengths(observed_words) != get_lengths(new_words)
    is_resized = has_other_length & ~is_prefix(observed_words, new_words)
    is_real |= has_other_morpheme(observed_words, new_words) & is_resized
    # Two capitals outside a phrase are a code, even if they spell a word.
    is_real &= is_in_phrase | ~matches_pattern(observed_words, "^[A-Z]{2}$")
    # A name's last vowel gives its gender in many languages: Kowalska, Kowalski.
    indices = np.flatnonzero(
        matches_pattern(new_words, _INFLECTED_NAME) & matches_pattern(observed_words, _INFLECTED_NAME)
    )
    is_real[indices] |= is_equal(
        *(pc.utf8_slice_codeunits(side.take(indices), 0, -1) for side in (observed_words, new_words))
    )
    return is_real, is_non_word


def _select_first_type(*cases: tuple[Array, DeviationType], default: DeviationType) -> Array:
    """Return, per pair, the type of the first of `cases` whose condition is true."""
    conditions, deviation_types = zip(*cases, strict=True)
    return np.select(conditions, deviation_types, default)


def _is_other_mailbox(observed: pa.Array, new: pa.Array, has_real_words: Array) -> Array:
    """Return whether two email addresses denote different people: by another name or another initial."""
    has_other_initial = is_equal(*(pc.utf8_slice_codeunits(side, 1) for side in (observed, new)))
    has_same_local_part = is_equal(*(replace_pattern(side, "@.*", "") for side in (observed, new)))
    result: Array = has_other_initial | (has_real_words & ~has_same_local_part)
    return result


def _is_regrouped(observed: pa.Array, new: pa.Array) -> Array:
    """Return whether equal digits form other numbers, as in 1/12 and 11/2."""
    digit_count = get_lengths(extract_digits(new))
    result: Array = (digit_count > 1) & (digit_count < MIN_GROUPED_DIGITS)
    digit_groups = (replace_pattern(pc.filter(side, result), r"\D+", " ") for side in (observed, new))
    result[result] = ~is_equal(*map(pc.utf8_trim_whitespace, digit_groups))
    # In a value with letters, a moved digit results in a malformed code.
    sides = [pc.filter(side, result) for side in (observed, new)]
    result[result] = is_equal(*map(compute_signatures, sides)) | ~matches_pattern(sides[1], r"\pL")
    return result


def _remove_labels(values: pa.Array) -> pa.Array:
    """Remove whitespace, and isolated letters or Roman numerals: type B, Henry VI, 12a, C5801."""
    values = replace_pattern(values, rf"(^|[^\pL\pN']){_LABEL}($|[^\pL])", r"\1\2")
    values = replace_pattern(values, rf"(\d){_LABEL}($|[^\pL\pN])", r"\1\2")
    return replace_pattern(values, r"\s+", "")


def find_differences(observed: pa.ListArray, new: pa.ListArray) -> tuple[Array, pa.Array, pa.Array]:
    """Return the pair index and both tokens, wherever two token lists of equal length differ."""
    indices = np.flatnonzero(is_equal(pc.list_value_length(observed), pc.list_value_length(new)))
    observed_lists = observed.take(indices)
    observed_tokens = observed_lists.flatten()
    new_tokens = new.take(indices).flatten()
    is_different = ~is_equal(observed_tokens, new_tokens)
    pair_indices = indices[to_numpy(pc.list_parent_indices(observed_lists))[is_different]]
    return pair_indices, pc.filter(observed_tokens, is_different), pc.filter(new_tokens, is_different)


def _is_true_for_all(pair_indices: Array, condition: Array, pair_count: int) -> Array:
    """Return, per pair, whether it has differing tokens and all of them meet `condition`."""
    result: Array = np.bincount(pair_indices, minlength=pair_count) > 0
    result[pair_indices[~condition]] = False
    return result


def _parse_digit_runs(runs: pa.Array) -> Array:
    """Parse runs of digits into floats. An empty run is NaN."""
    return parse_numbers(pc.utf8_slice_codeunits(runs, 0, _MAX_PARSED_DIGITS), UNSIGNED_INTEGER_PATTERN)
