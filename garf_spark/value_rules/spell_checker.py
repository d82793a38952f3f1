"""Distinguishes a misspelling of a frequent token from a real rare token that resembles one.

A *token* is a whole value or a word. A *target* is a frequent token to which others may be corrected,
and a *neighbor* is a rare token within one or two edits of a target.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, look_up_values, to_string_array
from garf_spark.value_rules.similarity import MAX_COMPARED_LENGTH, count_mismatches, find_near_pairs
from garf_spark.value_rules.text import (
    compute_signatures,
    extract_digits,
    get_lengths,
    is_equal,
    matches_pattern,
    replace_pattern,
)

# The maximum numbers of stored tokens and of targets.
MAX_TOKENS = 5_000
MAX_TARGETS = 2_000
# A token is corrected only to one that is at least this many times as frequent.
MIN_FREQUENCY_RATIO = 5

# Estimating the number of real neighbors. A collision is a real token that is near a target by chance.
# The number of targets on which the collision rate is measured.
MAX_MEASURED_TARGETS = 300
# The prior collision rate with one target of the reference length, and how it decreases with length.
PRIOR_COLLISION_RATE = 0.0005
COLLISION_REFERENCE_LENGTH = 5
COLLISION_LENGTH_EXPONENT = 4
# The maximum of that prior, summed over all targets.
MAX_PRIOR_COLLISION_RATE = 0.02
# The pseudo-count of real neighbors.
NEIGHBOR_PSEUDO_COUNT = 0.02
# The number of iterations that alternate between classifying the neighbors and updating the estimate.
ESTIMATION_ITERATIONS = 3
# The first iteration assumes that neighbors up to this count are typos.
MAX_INITIAL_TYPO_COUNT = 2
# Each real neighbor up to this count implies this many real neighbors that occur once.
MAX_RARE_NEIGHBOR_COUNT = 3
SINGLETONS_PER_REPEATED_NEIGHBOR = 2

# Scoring a neighbor. A factor multiplies the odds that it is a real token.
# The pseudo-count of typos.
TYPO_PSEUDO_COUNT = 0.5
# The column's typo rate is at least this fraction of the table's.
MIN_RELATIVE_TYPO_RATE = 0.5
# The typo occurrences raise the number of distinct typos to at most this multiple of the observed number.
MAX_TYPO_COUNT_RATIO = 2
# The factor for a token with punctuation that no target has, if its target has at least this length.
UNKNOWN_PUNCTUATION_FACTOR = 0.02
MIN_PUNCTUATED_TARGET_LENGTH = 4
# The factors by the maximum length of the target, since short codes collide often; and for longer targets.
FACTOR_BY_MAX_LENGTH = {2: 30.0, 4: 4.0, 7: 1.0}
LONG_TARGET_FACTOR = 0.3
# The additional factor for a token whose digits differ from its target's.
OTHER_DIGITS_FACTOR = 10.0
# Instead of those two, the factor for a code with a signature that no target has.
MALFORMED_CODE_FACTOR = 0.2
# The effective number of different typos of a token, for each of its characters.
TYPOS_PER_CHARACTER = 2
# With n distinct typos, one of them recurs with a probability of at least n / (n ** 2 + this).
RECURRENCE_SMOOTHING = 50
# The maximum logarithm of the factor for a repeated token, which prevents overflow.
MAX_LOG_REPETITION_FACTOR = 50
# The pseudo-counts of real names that differ from a target by substitution, and by a syllable.
SUBSTITUTED_NAME_PSEUDO_COUNT = 0.5
SYLLABLE_NAME_PSEUDO_COUNT = 3.0
# Above this length of the target, they decrease with this power of the length.
NAME_REFERENCE_LENGTH = 7
NAME_LENGTH_EXPONENT = 3
# Above this ratio of typo occurrences to target occurrences, the neighbors are increasingly real.
MAX_TYPO_FRACTION = 0.15
# Per fraction of rare tokens, the odds that one of them was intended; and the same for other digits.
UNKNOWN_TARGET_ODDS = 0.2
UNKNOWN_NUMBER_TARGET_ODDS = 3
# Each further edit divides the likelihood of a typo by this.
EDIT_LIKELIHOOD_DIVISOR = 20.0

# One or two letters or a Roman numeral, as a word.
_LABEL = r"(^|[\s(-])([\pL]{1,2}|[IVX]+)($|[\s)-])"
_ORDINARY_CHARACTERS = r"[\pL\pN\pM\s.,'-]+"


@dataclass(frozen=True)
class NeighborPairs:
    """Pairs of a neighbor and a target, ordered by token index. Each array has one entry for each pair."""

    # Indices into the tokens that were searched.
    token_indices: Array
    # Indices into `SpellChecker.tokens`.
    target_indices: Array
    # Proportional to the probability that a typo of the target gives the token.
    weights: Array
    # The odds that the token is real, and not a typo of this target.
    correct_odds: Array
    # The odds that it is a typo of a token that is not a target.
    unknown_target_odds: Array


@dataclass(frozen=True)
class SpellChecker:
    """The token frequencies and typo statistics of one column's sample."""

    # The repeated tokens, by descending count.
    tokens: list[str]
    counts: list[int]
    # Indices into `tokens`.
    target_indices: list[int]
    # The occurrences of all tokens, including those that occur once.
    occurrence_count: int
    # The expected number of neighbors that are real tokens.
    expected_neighbor_count: float
    # The number of distinct tokens that are classified as typos, and of their occurrences.
    typo_count: float
    typo_occurrence_count: float
    # The weight of the hypothesis that tokens are names, which may differ by a letter: 1 for whole values.
    name_weight: float

    @classmethod
    def from_counts(cls, tokens: pa.Array, counts: Array, name_weight: float = 1.0) -> SpellChecker:
        """Select the targets and estimate the typo statistics.

        Args:
            tokens: The distinct tokens, by descending count.
            counts: Their counts.
            name_weight: The value of the field of that name.
        """
        is_storable = (counts > 1) & (get_lengths(tokens) <= MAX_COMPARED_LENGTH)
        stored_indices = np.flatnonzero(is_storable)[:MAX_TOKENS]
        frequent_indices = np.flatnonzero(counts[stored_indices] >= MIN_FREQUENCY_RATIO)[:MAX_TARGETS]
        checker = cls(
            tokens=tokens.take(stored_indices).to_pylist(),
            counts=counts[stored_indices].tolist(),
            target_indices=frequent_indices.tolist(),
            occurrence_count=int(counts.sum()),
            expected_neighbor_count=1.0,
            typo_count=0.0,
            typo_occurrence_count=0.0,
            name_weight=name_weight,
        )
        is_neighbor = np.zeros(len(tokens), bool)
        is_neighbor[checker._find_pairs(tokens)[0]] = True
        # A neighbor of a much more frequent token is not a target itself.
        target_indices = frequent_indices[~is_neighbor[stored_indices][frequent_indices]]
        checker = replace(checker, target_indices=target_indices.tolist())
        return checker._estimate_typo_counts(tokens, counts, is_neighbor)

    def _estimate_typo_counts(self, tokens: pa.Array, counts: Array, is_neighbor: Array) -> SpellChecker:
        """Return a copy with `expected_neighbor_count`, `typo_count` and `typo_occurrence_count` fitted."""
        collision_rate = self._estimate_collision_rate()
        isolated_count = (~is_neighbor & (counts < MIN_FREQUENCY_RATIO)).sum()
        collision_count = (isolated_count + 1) * collision_rate / (1 - collision_rate) + NEIGHBOR_PSEUDO_COUNT

        pairs = self._find_pairs(tokens)
        is_typo = is_neighbor & (counts <= MAX_INITIAL_TYPO_COUNT)
        expected_neighbor_count = collision_count
        checker = self
        for _ in range(ESTIMATION_ITERATIONS):
            checker = replace(
                checker,
                expected_neighbor_count=float(expected_neighbor_count),
                typo_count=float(is_typo.sum()),
                typo_occurrence_count=float(counts[is_typo].sum()),
            )
            neighbors = checker._score_pairs(tokens, *pairs, typo_rate=0.0)
            is_typo = is_neighbor & (counts == 1)
            is_typo[neighbors.token_indices[neighbors.correct_odds < 1]] = True
            # Typos seldom repeat, so a neighbor that repeats too often is evidence of real neighbors.
            repeated_count = (is_neighbor & ~is_typo & (counts <= MAX_RARE_NEIGHBOR_COUNT)).sum()
            expected_neighbor_count = collision_count + SINGLETONS_PER_REPEATED_NEIGHBOR * repeated_count
        return checker

    def _estimate_collision_rate(self) -> float:
        """Where targets are near each other, as short codes are, real rare tokens are near them too."""
        measured_targets = self._targets[:MAX_MEASURED_TARGETS]
        collision_count = len(np.unique(find_near_pairs(measured_targets, self._targets)[0]))
        relative_shortness = COLLISION_REFERENCE_LENGTH / get_lengths(self._targets)
        prior_rate = (PRIOR_COLLISION_RATE * relative_shortness**COLLISION_LENGTH_EXPONENT).sum()
        # The added 2 keeps the measured rate below 1.
        measured_rate = collision_count / (len(measured_targets) + 2)
        return float(max(min(prior_rate, MAX_PRIOR_COLLISION_RATE), measured_rate))

    @cached_property
    def token_array(self) -> pa.Array:
        return to_string_array(self.tokens)

    @cached_property
    def count_array(self) -> Array:
        return np.array(self.counts, np.float64)

    @cached_property
    def _targets(self) -> pa.Array:
        return self.token_array.take(np.array(self.target_indices, np.intp))

    @cached_property
    def _target_punctuation(self) -> pa.Array:
        return pc.unique(replace_pattern(self._targets, _ORDINARY_CHARACTERS, ""))

    @cached_property
    def _target_signatures(self) -> pa.Array:
        return pc.unique(compute_signatures(self._targets))

    def look_up_counts(self, tokens: pa.Array) -> Array:
        """Return the sample count of each of `tokens`, or 1 if it is not stored."""
        return look_up_values(tokens, self.token_array, self.count_array, 1)

    def find_neighbors(self, tokens: pa.Array, typo_rate: float) -> NeighborPairs:
        """Find and score the neighbors among the distinct `tokens`, given the table's `typo_rate`."""
        return self._score_pairs(tokens, *self._find_pairs(tokens), typo_rate)

    def _find_pairs(self, tokens: pa.Array) -> tuple[Array, Array, Array]:
        """Return the token index, target index and edit distance of each possible typo among `tokens`."""
        counts = self.look_up_counts(tokens)
        rare_indices = np.flatnonzero(counts * MIN_FREQUENCY_RATIO <= self.count_array.max(initial=0))
        token_indices, target_indices, edit_counts = find_near_pairs(tokens.take(rare_indices), self._targets)
        token_indices = rare_indices[token_indices]
        target_indices = np.array(self.target_indices, np.intp)[target_indices]
        is_candidate = self.count_array[target_indices] >= MIN_FREQUENCY_RATIO * counts[token_indices]
        observed = tokens.take(token_indices)
        intended = self.token_array.take(target_indices)
        # Another number in the same format is not a misspelling.
        has_other_digits = ~is_equal(extract_digits(observed), extract_digits(intended))
        is_candidate[has_other_digits] &= ~is_equal(
            *(compute_signatures(pc.filter(side, has_other_digits)) for side in (observed, intended))
        )
        # Nor is another label: type B, Henry VI.
        is_phrase = matches_pattern(intended, r"\S \S")
        is_candidate[is_phrase] &= ~is_equal(
            *(_mask_labels(pc.filter(side, is_phrase)) for side in (observed, intended))
        )
        return token_indices[is_candidate], target_indices[is_candidate], edit_counts[is_candidate]

    def _score_pairs(
        self,
        tokens: pa.Array,
        token_indices: Array,
        target_indices: Array,
        edit_counts: Array,
        typo_rate: float,
    ) -> NeighborPairs:
        if not len(token_indices):
            return NeighborPairs(token_indices, target_indices, *[np.zeros(0)] * 3)
        observed = tokens.take(token_indices)
        intended = self.token_array.take(target_indices)
        intended_counts = self.count_array[target_indices]
        target_counts = self.count_array[self.target_indices]
        target_total = target_counts.sum()
        typo_count, typo_occurrence_count = self._estimate_other_typos(typo_rate, target_total)

        # The number of typos is proportional to the target's count; that of real neighbors to its root.
        relative_rarity = np.sqrt(target_counts.mean() / intended_counts)
        correct_odds = self.expected_neighbor_count / typo_count * relative_rarity * edit_counts
        has_other_digits = ~is_equal(extract_digits(observed), extract_digits(intended))
        has_other_digits &= matches_pattern(intended, r"\d")
        has_unknown_punctuation = self._has_unknown_punctuation(observed, intended)
        code_factors = self._compute_code_factors(observed, intended, has_other_digits)
        correct_odds *= np.where(has_unknown_punctuation, UNKNOWN_PUNCTUATION_FACTOR, code_factors)

        # Many occurrences of few distinct typos show that the same typo recurs.
        recurrence_probability = np.maximum(
            1 / (TYPOS_PER_CHARACTER * get_lengths(intended)),
            typo_count / (typo_count**2 + RECURRENCE_SMOOTHING),
        )
        expected_recurrences = intended_counts / target_total * typo_occurrence_count * recurrence_probability
        log_repetition_factors = (self.look_up_counts(observed) - 1) * np.log1p(1 / expected_recurrences)
        correct_odds *= np.exp(np.minimum(log_repetition_factors, MAX_LOG_REPETITION_FACTOR))

        # Real names also differ by a letter or a syllable. Only other typos make a typo more probable.
        name_counts = _compute_name_pseudo_counts(observed, intended, edit_counts)
        correct_odds += self.name_weight * name_counts * ~has_unknown_punctuation / (2 * typo_count)
        correct_odds += max(self.typo_occurrence_count / target_total / MAX_TYPO_FRACTION - 1, 0)

        # The intended token may be too rare to be a target.
        rare_fraction = max(1 - (target_total + self.typo_occurrence_count) / self.occurrence_count, 0)
        unknown_target_odds = np.where(has_other_digits, UNKNOWN_NUMBER_TARGET_ODDS, UNKNOWN_TARGET_ODDS)
        return NeighborPairs(
            token_indices=token_indices,
            target_indices=target_indices,
            weights=intended_counts / EDIT_LIKELIHOOD_DIVISOR ** (edit_counts - 1),
            correct_odds=correct_odds,
            unknown_target_odds=rare_fraction * unknown_target_odds,
        )

    def _estimate_other_typos(self, typo_rate: float, target_total: float) -> tuple[float, float]:
        """Estimate the number of distinct typos and of their occurrences, without the scored token."""
        # The expected real neighbors are subtracted with one standard deviation.
        excess = self.typo_count - 1 - self.expected_neighbor_count - np.sqrt(self.expected_neighbor_count)
        typo_count = max(excess, 0) + TYPO_PSEUDO_COUNT
        occurrence_count = max(
            typo_count * self.typo_occurrence_count / max(self.typo_count, 1),
            MIN_RELATIVE_TYPO_RATE * typo_rate * target_total,
            TYPO_PSEUDO_COUNT,
        )
        typo_count = max(typo_count, min(occurrence_count, MAX_TYPO_COUNT_RATIO * self.typo_count))
        return typo_count, occurrence_count

    def _compute_code_factors(self, observed: pa.Array, intended: pa.Array, has_other_digits: Array) -> Array:
        """Return the factor on the odds that two tokens this similar are both real."""
        lengths = get_lengths(intended)
        length_factors = np.select(
            [lengths <= max_length for max_length in FACTOR_BY_MAX_LENGTH],
            list(FACTOR_BY_MAX_LENGTH.values()),
            LONG_TARGET_FACTOR,
        )
        factors = length_factors * np.where(has_other_digits, OTHER_DIGITS_FACTOR, 1.0)
        has_unknown_signature = find_indices(compute_signatures(observed), self._target_signatures) < 0
        is_malformed_code = has_unknown_signature & matches_pattern(intended, r"\d")
        result: Array = np.where(is_malformed_code, MALFORMED_CODE_FACTOR, factors)
        return result

    def _has_unknown_punctuation(self, observed: pa.Array, intended: pa.Array) -> Array:
        punctuation = replace_pattern(observed, _ORDINARY_CHARACTERS, "")
        result: Array = (
            ~is_equal(punctuation, "")
            & (find_indices(punctuation, self._target_punctuation) < 0)
            & (get_lengths(intended) >= MIN_PUNCTUATED_TARGET_LENGTH)
        )
        return result


def _compute_name_pseudo_counts(observed: pa.Array, intended: pa.Array, edit_counts: Array) -> Array:
    """Return the pseudo-count of real names that differ from `intended` as `observed` does."""
    has_same_length = get_lengths(observed) == get_lengths(intended)
    is_transposition = has_same_length & (edit_counts == 1) & (count_mismatches(observed, intended) == 2)
    pseudo_counts = np.where(
        has_same_length,
        SUBSTITUTED_NAME_PSEUDO_COUNT * ~is_transposition,
        SYLLABLE_NAME_PSEUDO_COUNT * (edit_counts > 1),
    )
    relative_shortness = np.minimum(NAME_REFERENCE_LENGTH / get_lengths(intended), 1)
    result: Array = pseudo_counts * relative_shortness**NAME_LENGTH_EXPONENT
    return result


def _mask_labels(tokens: pa.Array) -> pa.Array:
    # Twice, because adjacent labels share the space between them.
    for _ in range(2):
        tokens = replace_pattern(tokens, _LABEL, r"\1#\3")
    return tokens
