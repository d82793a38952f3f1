"""Evidence for typos in an enumeration: a column with few frequent values, such as a status or a unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.value_rules.dictionary import classify_words, is_unlisted_word
from garf_spark.value_rules.edit_classification import find_differences
from garf_spark.value_rules.similarity import is_prefix, is_transposed_or_doubled
from garf_spark.value_rules.spell_checker import SpellChecker
from garf_spark.value_rules.text import get_lengths, matches_pattern, split_words

# An enumeration has at most this many targets,
MAX_ENUMERATION_TARGETS = 50
# which cover this fraction of the occurrences.
MIN_TARGET_FRACTION = 0.75
# In a shorter word, only an exchanged or a doubled letter is evidence of a typo: png and dng are both real.
MIN_EDITED_WORD_LENGTH = 4
# A typo in a longer word hardly ever gives a real one, so abduction beside adduction is real.
MAX_REAL_WORD_TYPO_LENGTH = 6

_LOWERCASE_WORD = r"(^|\s)\p{Ll}"


def is_enumeration(spell_checker: SpellChecker) -> bool:
    """Return whether a few targets of `spell_checker` cover most occurrences of its tokens."""
    target_counts = spell_checker.count_array[spell_checker.target_indices]
    return bool(
        len(target_counts) <= MAX_ENUMERATION_TARGETS
        and target_counts.sum() >= MIN_TARGET_FRACTION * spell_checker.occurrence_count
    )


@dataclass(frozen=True)
class WordEdits:
    """Pairs of an observed and a new value, and the words in which those of one edit differ."""

    observed: pa.Array
    new: pa.Array
    is_single_edit: Array
    # For each differing word, the index of its pair.
    pair_indices: Array
    observed_words: pa.Array
    new_words: pa.Array

    @classmethod
    def from_pairs(cls, observed: pa.Array, new: pa.Array, edit_counts: Array) -> WordEdits:
        """Compare `observed` with `new`, whose edit distances are `edit_counts`."""
        indices = np.flatnonzero(edit_counts == 1)
        pair_indices, observed_words, new_words = find_differences(
            *(split_words(side.take(indices)) for side in (observed, new))
        )
        return cls(observed, new, edit_counts == 1, indices[pair_indices], observed_words, new_words)

    @property
    def has_lowercase_word(self) -> Array:
        """Whether each of `new` has a word in lower case, which excludes proper names."""
        return matches_pattern(self.new, _LOWERCASE_WORD)

    def find_non_words(self, languages: Sequence[str]) -> Array:
        """Return whether each pair has a non-word in place of a word of English or of `languages`."""
        is_non_word = classify_words(self.observed_words, self.new_words, languages)[1]
        words = (side.to_pylist() for side in (self.observed_words, self.new_words))
        has_typo_pattern = np.array(list(map(is_transposed_or_doubled, *words)), bool)
        is_long = get_lengths(self.new_words) >= MIN_EDITED_WORD_LENGTH
        has_typo_pattern |= is_long & is_unlisted_word(self.observed_words, languages)
        # A few capitals are a code, even if they spell a word.
        has_typo_pattern &= ~matches_pattern(self.new_words, "^[A-Z]{1,4}$")
        result = np.zeros(len(self.new), bool)
        result[self.pair_indices] = is_non_word & has_typo_pattern
        return result

    def find_real_word_typos(self) -> Array:
        """Return whether `observed` can be a typo of `new` although it has a real word or a label.

        The result is false for single words, names, replaced labels and affixes.
        """
        has_digit = matches_pattern(self.new, r"\d")
        is_phrase = self.has_lowercase_word & matches_pattern(self.new, r"\S \S")
        is_suffixed = is_prefix(self.observed, self.new)
        is_prefixed = is_prefix(pc.utf8_reverse(self.observed), pc.utf8_reverse(self.new))
        result: Array = self.is_single_edit & (is_phrase | has_digit) & ~is_suffixed & ~is_prefixed
        lengths = get_lengths(self.new_words)
        is_label = (lengths < MIN_EDITED_WORD_LENGTH) & (get_lengths(self.observed_words) <= lengths)
        is_label |= matches_pattern(self.observed_words, "^[IVX]+$")
        result[self.pair_indices[is_label | (lengths > MAX_REAL_WORD_TYPO_LENGTH)]] = False
        # 12a beside 12 is a real label.
        result &= ~matches_pattern(self.observed, r"^\d+\pL\s")
        return result
