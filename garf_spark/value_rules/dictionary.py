"""Distinguishes real words and names from non-words, with wordfreq's word lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.value_rules.text import get_lengths, split_words

# Its list has the most names and technical terms of any language, so it is always consulted.
BASE_LANGUAGE = "en"
# The maximum number of further languages for one column.
MAX_LANGUAGES = 2
# Language detection reads this many distinct values of a column, and this many characters of each.
MAX_SAMPLED_VALUES = 500
MAX_SAMPLED_LENGTH = 100
# Shorter strings occur in some word list by chance.
MIN_DETECTION_LENGTH = 5
# A further language must cover more than this additional fraction of a column's words.
MIN_COVERAGE_GAIN = 0.05
# It must also cover more than this many, since some language has any one typo.
MIN_WORD_GAIN = 1
# A listed word of this length is real even if the list lacks the word that it resembles.
MIN_UNAMBIGUOUS_LENGTH = 6
# By word length, the Zipf frequency (log10 of occurrences per billion words) from which a word is real.
# Word lists are drawn from real text, so they contain most short typos at a low frequency.
MIN_ZIPF_FREQUENCY = np.array([np.inf, np.inf, 4.3, 3.3, 2.5, 2.0, 1.5])
# They also contain the misspellings of common words: below both this ratio to the word and this frequency.
MAX_MISSPELLING_RATIO = 1 / 400
MAX_MISSPELLING_FREQUENCY = 3e-7


@cache
def _load_common_words() -> dict[str, pa.Array]:
    """Return, per language code, the words that occur at least once per million."""
    import wordfreq

    return {
        language: to_string_array([word for bucket in wordfreq.read_cBpack(path) for word in bucket])
        for language, path in sorted(wordfreq.available_languages("small").items())
    }


def detect_languages(values_by_column: Mapping[int, pa.Array]) -> dict[int, list[str]]:
    """Return, per column of `values_by_column`, the languages besides BASE_LANGUAGE that cover its words."""
    words_by_column = {column: _sample_words(values) for column, values in values_by_column.items()}
    all_words = pc.unique(pa.concat_arrays([to_string_array([]), *words_by_column.values()]))
    if not len(all_words):
        return {column: [] for column in values_by_column}
    word_lists = _load_common_words()
    is_listed = np.zeros((len(word_lists), len(all_words)), bool)
    for language_index, word_list in enumerate(word_lists.values()):
        indices = find_indices(word_list, all_words)
        is_listed[language_index, indices[indices >= 0]] = True
    languages = list(word_lists)
    return {
        column: _select_languages(is_listed[:, find_indices(words, all_words)], languages)
        for column, words in words_by_column.items()
    }


def _select_languages(is_listed: Array, languages: list[str]) -> list[str]:
    """Greedily select the languages that cover most further words. `is_listed` is [language, word]."""
    is_covered = is_listed[languages.index(BASE_LANGUAGE)]
    result: list[str] = []
    while len(result) < MAX_LANGUAGES:
        gains = (is_listed & ~is_covered).sum(axis=1)
        if gains.max() <= max(MIN_COVERAGE_GAIN * len(is_covered), MIN_WORD_GAIN):
            break
        result.append(languages[gains.argmax()])
        is_covered = is_covered | is_listed[gains.argmax()]
    return result


def _sample_words(values: pa.Array) -> pa.Array:
    distinct_values = pc.unique(values)
    step = len(distinct_values) // MAX_SAMPLED_VALUES + 1
    words = split_words(pc.utf8_slice_codeunits(distinct_values[::step], 0, MAX_SAMPLED_LENGTH)).flatten()
    return pc.unique(pc.utf8_lower(pc.filter(words, get_lengths(words) >= MIN_DETECTION_LENGTH)))


def classify_words(observed: pa.Array, intended: pa.Array, languages: Sequence[str]) -> tuple[Array, Array]:
    """Look up pairs of words in the word lists.

    Args:
        observed: The words in the table.
        intended: The words that they may be misspellings of.
        languages: The codes of the languages to consult besides BASE_LANGUAGE.

    Returns:
        Whether each observed word is real, and whether it is a non-word. The latter is false if no
        consulted language has the intended word.
    """
    is_real = np.zeros(len(observed), bool)
    is_covered = np.zeros(len(observed), bool)
    is_long = get_lengths(observed) >= MIN_UNAMBIGUOUS_LENGTH
    for language in (BASE_LANGUAGE, *languages) if len(observed) else ():
        intended_frequency = _look_up_frequencies(intended, language)
        has_intended = intended_frequency >= _get_min_frequencies(intended)
        misspelling_frequency = np.minimum(
            MAX_MISSPELLING_RATIO * intended_frequency, MAX_MISSPELLING_FREQUENCY
        )
        min_frequency = np.maximum(_get_min_frequencies(observed), misspelling_frequency)
        is_real |= (has_intended | is_long) & (_look_up_frequencies(observed, language) >= min_frequency)
        is_covered |= has_intended
    return is_real, is_covered & ~is_real


def is_unlisted_word(words: pa.Array, languages: Sequence[str]) -> Array:
    """Return whether each of `words` is too rare to be real at any length, in English and in `languages`."""
    result = np.ones(len(words), bool)
    for language in (BASE_LANGUAGE, *languages) if len(words) else ():
        result &= _look_up_frequencies(words, language) < 10 ** (MIN_ZIPF_FREQUENCY[-1] - 9)
    return result


def _get_min_frequencies(words: pa.Array) -> Array:
    zipf_frequencies = MIN_ZIPF_FREQUENCY[np.minimum(get_lengths(words), len(MIN_ZIPF_FREQUENCY) - 1)]
    result: Array = 10 ** (zipf_frequencies - 9)
    return result


def _look_up_frequencies(words: pa.Array, language: str) -> Array:
    import wordfreq

    frequencies = wordfreq.get_frequency_dict(language)
    encoded = pc.dictionary_encode(words)
    distinct_frequencies = [frequencies.get(word.casefold(), 0.0) for word in encoded.dictionary.to_pylist()]
    result: Array = np.array(distinct_frequencies)[to_numpy(encoded.indices)]
    return result
