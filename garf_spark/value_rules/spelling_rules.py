"""Rules for misspelled values, case and spacing variants, and misspelled words inside longer values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    count_values,
    factorize_values,
    find_first_per_group,
    find_indices,
    replace_rows,
    to_numpy,
    to_string_array,
)
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.similarity import compute_typo_distance, has_other_morpheme
from garf_spark.value_rules.spell_checker import MIN_FREQUENCY_RATIO, NeighborPairs, SpellChecker
from garf_spark.value_rules.text import (
    UNIT_SYMBOL_PATTERN,
    extract_digits,
    get_lengths,
    is_equal,
    is_placeholder,
    matches_pattern,
    normalize_text,
    simplify_pattern,
)

# Rarity is evidence of a typo only if more than this fraction of the rows has a frequent value.
MIN_FREQUENT_ROW_FRACTION = 0.5
# The likelihood ratio against a correction that a dependent column contradicts.
CONTRADICTION_RATIO = 50.0

# The odds that a variant is correct, per ratio of its count to that of the most frequent form.
VARIANT_ODDS_PER_COUNT_RATIO = 0.5
# The odds that are added where case or spacing may be significant.
SIGNIFICANT_VARIANT_ODDS = 0.3
# Case may be significant in values up to this length.
MAX_SYMBOL_LENGTH = 3

# The words of longer values are not checked.
MAX_PHRASE_LENGTH = 2_000
# A column has a word rule if its most frequent word occurs in at least this many distinct values.
MIN_TOP_WORD_COUNT = 2 * MIN_FREQUENCY_RATIO
# `SpellChecker.name_weight` for words, which are names less often than whole values are.
WORD_NAME_WEIGHT = 0.1
# The factor on the odds that a word is correct if it is an inflection or a derivation of its target.
RELATED_WORD_FACTOR = 1000
# Below these odds that a word is correct, it is corrected in addition to the phrase's best correction.
MAX_ADDITIONAL_CORRECTION_ODDS = 0.1

# Shorter words have too many real neighbors.
_CHECKED_WORD = r"^[\pL]{4,}$"
_UNIT_WORD = rf"(?:^|[^A-Za-z])(?:{UNIT_SYMBOL_PATTERN})(?:$|[^A-Za-z])"
_INFLECTION_SUFFIX = r"(e[sdrn]?|[sdnyaoi])$"


@dataclass(frozen=True)
class _SpellCheckerRule:
    column: int
    spell_checker: SpellChecker

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def support(self) -> int:
        return sum(self.spell_checker.counts)


@dataclass(frozen=True)
class SpellingRule(_SpellCheckerRule):
    """A rare value that is one or two edits from a frequent value is a typo of it."""

    name: ClassVar[str] = "spelling"
    # For each column that `column` determines: its index, and its mode for each of the checker's tokens.
    dependent_values: list[tuple[int, list[str]]]

    @classmethod
    def from_sample(
        cls, column: int, sample: Mapping[int, pa.Array], dependent_columns: Sequence[int]
    ) -> SpellingRule | None:
        """Learn the rule, or return None if most values of the column are rare.

        Args:
            column: The index of the column to check.
            sample: The sampled values by column index.
            dependent_columns: The indices of columns that `column` determines.
        """
        values, counts = count_values(sample[column])
        if counts[counts >= MIN_FREQUENCY_RATIO].sum() <= MIN_FREQUENT_ROW_FRACTION * counts.sum():
            return None
        spell_checker = SpellChecker.from_counts(values, counts)
        token_indices = find_indices(sample[column], spell_checker.token_array)
        dependent_values = [
            (dependent_column, _find_mode_per_token(token_indices, sample[dependent_column]))
            for dependent_column in dependent_columns
        ]
        return cls(column, spell_checker, dependent_values)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"[{column_names[self.column]} is rare, and a typo away from a common value] -> that value"

    @cached_property
    def _dependent_arrays(self) -> list[tuple[int, pa.Array]]:
        return [(column, to_string_array(modes)) for column, modes in self.dependent_values]

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the most probable target for each unconfirmed value in `batch` that is near one."""
        row_indices = np.flatnonzero(batch.is_unconfirmed[self.column])
        row_indices = row_indices[~is_placeholder(batch.values[self.column].take(row_indices))]
        tokens, token_indices = factorize_values(batch.values[self.column].take(row_indices))
        neighbors = self.spell_checker.find_neighbors(tokens, batch.typo_rate)
        occurrence_indices, pair_indices = _join_occurrences(neighbors, token_indices)
        if not len(occurrence_indices):
            return
        likelihoods = np.ones(len(occurrence_indices))
        for column, modes in self._dependent_arrays:
            actual = batch.values[column].take(row_indices[occurrence_indices])
            expected = modes.take(neighbors.target_indices[pair_indices])
            is_contradicted = ~is_equal(actual, expected) & ~is_equal(actual, "")
            likelihoods = np.minimum(likelihoods, np.where(is_contradicted, 1 / CONTRADICTION_RATIO, 1.0))
        best_indices, other_target_odds = _select_best_pairs(
            occurrence_indices, neighbors.weights[pair_indices] * likelihoods
        )
        best_pairs = pair_indices[best_indices]
        target_indices = neighbors.target_indices[best_pairs]
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices[occurrence_indices[best_indices]],
            new_values=self.spell_checker.token_array.take(target_indices),
            correct_odds=neighbors.correct_odds[best_pairs] / likelihoods[best_indices] ** 2,
            wrong_replacement_odds=other_target_odds + neighbors.unknown_target_odds[best_pairs],
            support=self.spell_checker.count_array[target_indices],
            error_type="typo",
        )


@dataclass(frozen=True)
class VariantRule(_SpellCheckerRule):
    """A value that differs from a much more frequent one only in case or spacing is a variant of it."""

    name: ClassVar[str] = "variants"

    def describe_rule(self, column_names: Sequence[str]) -> str:
        name = column_names[self.column]
        return f"[{name} differs from a much commoner value in case or spacing] -> that value"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the most frequent form of each unconfirmed value in `batch` that is a rare variant."""
        row_indices = np.flatnonzero(batch.is_unconfirmed[self.column])
        values = batch.values[self.column].take(row_indices)
        # The tokens are sorted by descending count, so the first equivalent one is the most frequent.
        target_indices = find_indices(normalize_text(values), normalize_text(self.spell_checker.token_array))
        has_target = target_indices >= 0
        row_indices = row_indices[has_target]
        values = pc.filter(values, has_target)
        new_values = self.spell_checker.token_array.take(target_indices[has_target])
        target_counts = self.spell_checker.count_array[target_indices[has_target]]
        count_ratios = self.spell_checker.look_up_counts(values) / target_counts
        is_significant = _is_significant_variant(values, new_values)
        correct_odds = VARIANT_ODDS_PER_COUNT_RATIO * count_ratios + SIGNIFICANT_VARIANT_ODDS * is_significant
        indices = np.flatnonzero((count_ratios <= 1 / MIN_FREQUENCY_RATIO) & ~is_placeholder(new_values))
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices[indices],
            new_values=new_values.take(indices),
            correct_odds=correct_odds[indices],
            wrong_replacement_odds=np.zeros(len(indices)),
            support=target_counts[indices],
            error_type="variant",
        )


@dataclass(frozen=True)
class WordSpellingRule(_SpellCheckerRule):
    """In a value of several words, a rare word that is one or two edits from a frequent word is a typo."""

    name: ClassVar[str] = "words"

    @classmethod
    def from_sample(cls, column: int, values: pa.Array) -> WordSpellingRule | None:
        """Learn the rule for `column` from its sampled `values`. Return None if no word is frequent."""
        # Words are counted over distinct values: a repeated name is one occurrence of its words.
        distinct_values = pc.unique(values)
        words = pc.split_pattern(pc.filter(distinct_values, _is_phrase(distinct_values)), " ").flatten()
        tokens, counts = count_values(pc.filter(words, _is_checked_word(words)))
        if not len(counts) or counts[0] < MIN_TOP_WORD_COUNT:
            return None
        return cls(column, SpellChecker.from_counts(tokens, counts, name_weight=WORD_NAME_WEIGHT))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        name = column_names[self.column]
        return f"[{name} holds a rare word that is a typo away from a common one] -> that word"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the corrected form of each unconfirmed phrase in `batch` with a word near a target."""
        values = batch.values[self.column]
        row_indices = np.flatnonzero(batch.is_unconfirmed[self.column] & _is_phrase(values))
        phrases = pc.split_pattern(values.take(row_indices), " ")
        words = phrases.flatten()
        checked_indices = np.flatnonzero(_is_checked_word(words))
        tokens, token_indices = factorize_values(words.take(checked_indices))
        neighbors = self.spell_checker.find_neighbors(tokens, batch.typo_rate)
        occurrence_indices, pair_indices = _join_occurrences(neighbors, token_indices)
        if not len(occurrence_indices):
            return
        best_indices, other_target_odds = _select_best_pairs(
            occurrence_indices, neighbors.weights[pair_indices]
        )
        word_indices = checked_indices[occurrence_indices[best_indices]]
        best_pairs = pair_indices[best_indices]
        target_indices = neighbors.target_indices[best_pairs]
        corrections = self.spell_checker.token_array.take(target_indices)
        is_related = _is_related_word(words.take(word_indices), corrections)
        correct_odds = neighbors.correct_odds[best_pairs] * np.where(is_related, RELATED_WORD_FACTOR, 1)

        phrase_indices = to_numpy(pc.list_parent_indices(phrases))[word_indices]
        is_applied = correct_odds < MAX_ADDITIONAL_CORRECTION_ODDS
        is_applied[find_first_per_group(phrase_indices, correct_odds)] = True
        corrected_words = replace_rows(words, word_indices[is_applied], pc.filter(corrections, is_applied))
        corrected_phrases = pa.ListArray.from_arrays(phrases.offsets, corrected_words)
        phrase_indices = phrase_indices[is_applied]
        changed_indices, first_corrections = np.unique(phrase_indices, return_index=True)
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices[changed_indices],
            new_values=pc.binary_join(corrected_phrases.take(changed_indices), " "),
            correct_odds=np.bincount(phrase_indices, correct_odds[is_applied])[changed_indices],
            wrong_replacement_odds=np.bincount(phrase_indices, other_target_odds[is_applied])[
                changed_indices
            ],
            support=self.spell_checker.count_array[target_indices[is_applied][first_corrections]],
            error_type="word",
        )


def _join_occurrences(neighbors: NeighborPairs, token_indices: Array) -> tuple[Array, Array]:
    """Join the occurrences of tokens with `neighbors` on the token. Return the row indices of both sides."""
    starts = np.searchsorted(neighbors.token_indices, token_indices)
    pair_counts = np.searchsorted(neighbors.token_indices, token_indices, side="right") - starts
    occurrence_indices = np.repeat(np.arange(len(token_indices)), pair_counts)
    offsets = np.repeat(np.cumsum(pair_counts) - pair_counts - starts, pair_counts)
    return occurrence_indices, np.arange(len(occurrence_indices)) - offsets


def _select_best_pairs(occurrence_indices: Array, weights: Array) -> tuple[Array, Array]:
    """Return, per occurrence, the index of its largest weight, and the odds that another pair is correct."""
    best_indices = find_first_per_group(occurrence_indices, -weights)
    total_weights = np.bincount(occurrence_indices, weights)[occurrence_indices[best_indices]]
    return best_indices, total_weights / weights[best_indices] - 1


def _find_mode_per_token(token_indices: Array, values: pa.Array) -> list[str]:
    """Return the most frequent of `values` for each non-negative token index."""
    table = pa.table({"token": token_indices, "value": values}).filter(pa.array(token_indices >= 0))
    pair_counts = table.group_by(["token", "value"]).aggregate([([], "count_all")]).sort_by("value")
    indices = find_first_per_group(pair_counts["token"].to_numpy(), -pair_counts["count_all"].to_numpy())
    return list(pair_counts["value"].take(indices).to_pylist())


def _is_significant_variant(values: pa.Array, new_values: pa.Array) -> Array:
    """Case distinguishes symbols and units (Mb/s, MB/s), and inner spacing numbers (1 23, 12 3)."""
    trimmed_values = pc.utf8_trim_whitespace(values)
    is_only_padded = is_equal(trimmed_values, new_values)
    has_other_spacing = ~is_equal(pc.utf8_lower(trimmed_values), pc.utf8_lower(new_values))
    is_symbol = get_lengths(new_values) <= MAX_SYMBOL_LENGTH
    has_unit = matches_pattern(values, _UNIT_WORD) & matches_pattern(new_values, _UNIT_WORD)
    is_symbol |= has_unit & ~has_other_spacing
    has_several_digits = get_lengths(extract_digits(new_values)) > 1
    result: Array = ~is_only_padded & (is_symbol | (has_other_spacing & has_several_digits))
    return result


def _is_phrase(values: pa.Array) -> Array:
    result: Array = matches_pattern(values, r"\S \S") & (get_lengths(values) <= MAX_PHRASE_LENGTH)
    return result


def _is_checked_word(words: pa.Array) -> Array:
    return matches_pattern(words, simplify_pattern(_CHECKED_WORD, words))


def _is_related_word(left: pa.Array, right: pa.Array) -> Array:
    """Return whether two words differ only in case, in an inflection suffix, or in a morpheme."""
    left = pc.utf8_lower(left)
    right = pc.utf8_lower(right)
    left_stem = pc.replace_substring_regex(left, _INFLECTION_SUFFIX, "")
    right_stem = pc.replace_substring_regex(right, _INFLECTION_SUFFIX, "")
    result: Array = is_equal(left_stem, right_stem) | is_equal(left_stem, right) | is_equal(left, right_stem)
    # Other languages have other suffixes, often of two letters.
    prefixes = (pc.utf8_slice_codeunits(side, 0, -2) for side in (left, right))
    result |= is_equal(*prefixes) & (compute_typo_distance(left, right) == 2)
    result |= has_other_morpheme(left, right)
    return result
