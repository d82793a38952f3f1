"""Pools, over the groups of a determinant, the evidence that two related forms are equivalent."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.normalization.aliases.determinants import GroupCounts
from garf_spark.normalization.aliases.token_rewrites import TokenPair, find_endings, reduce_pair
from garf_spark.value_rules.text import extract_digits, get_lengths

# Longer values are free text, in which a token's context does not determine its meaning.
MAX_VALUE_LENGTH = 200
# The number of value pairs that are compared in Python for one column: those of the most groups.
MAX_VALUE_PAIRS = 5_000
# Of the groups that have the old form and another value, this fraction beyond chance has the new form.
MIN_CONFIRMED_FRACTION = 0.7
# The groups with both forms must reach this fraction of their expected number, were the form chosen at random
# for each row. Below it, the old form is correct for some entities.
MIN_MIXING_RATIO = 0.8

# The codes of a value with short tokens, and of the same value with full tokens.
ValuePair = tuple[int, int]


@dataclass(frozen=True)
class GroupEvidence:
    """The groups of one determinant that have the old form of a rewrite.

    Attributes:
        confirmed_count: The groups that have a value in both forms.
        contradicted_count: The other groups that have a value without the old form.
        unanimous_count: The groups that have only the old form.
        expected_mixed_fraction: The expected fraction of all these groups that is not unanimous.
        log_chance: The log probability that the confirmed groups have the new form by chance.
    """

    confirmed_count: int
    contradicted_count: int
    unanimous_count: int
    expected_mixed_fraction: float
    log_chance: float

    @property
    def is_confirmed(self) -> bool:
        """Whether `confirmed_count` exceeds its chance level by MIN_CONFIRMED_FRACTION."""
        chance = math.exp(min(self.log_chance, 0) / max(self.confirmed_count, 1))
        min_fraction = chance + MIN_CONFIRMED_FRACTION * (1 - chance)
        return self.confirmed_count >= max(min_fraction * self._mixed_count, 1)

    @property
    def has_excess_unanimity(self) -> bool:
        """Whether `unanimous_count` exceeds its expected value by more than MIN_MIXING_RATIO allows."""
        group_count = self._mixed_count + self.unanimous_count
        return self._mixed_count < MIN_MIXING_RATIO * self.expected_mixed_fraction * group_count

    @property
    def _mixed_count(self) -> int:
        return self.confirmed_count + self.contradicted_count


def find_related_pairs(
    values: pa.Array, determinants: Sequence[GroupCounts]
) -> dict[TokenPair, list[ValuePair]]:
    """Reduce the pairs of `values` that share a group of `determinants` to their related tokens."""
    keys, group_counts = np.unique(
        np.concatenate([encode_conflicts(counts, len(values))[1] for counts in determinants]),
        return_counts=True,
    )
    keys = keys[np.argsort(-group_counts, kind="stable")]
    codes = np.stack(np.divmod(keys, len(values)))
    left, right = (values.take(side) for side in codes)
    is_candidate = to_numpy(pc.equal(extract_digits(left), extract_digits(right))) & (
        np.maximum(get_lengths(left), get_lengths(right)) <= MAX_VALUE_LENGTH
    )
    indices = np.flatnonzero(is_candidate)[:MAX_VALUE_PAIRS]
    texts = zip(left.take(indices).to_pylist(), right.take(indices).to_pylist(), strict=True)
    tokens_by_pair: dict[ValuePair, list[TokenPair]] = {}
    for (left_code, right_code), (left_text, right_text) in zip(
        codes.T[indices].tolist(), texts, strict=True
    ):
        tokens_by_pair[left_code, right_code] = reduce_pair(left_text, right_text)
        tokens_by_pair[right_code, left_code] = reduce_pair(right_text, left_text)
    endings = find_endings(dict.fromkeys(token for tokens in tokens_by_pair.values() for token in tokens))
    pairs_by_token: dict[TokenPair, list[ValuePair]] = defaultdict(list)
    for value_pair, tokens in tokens_by_pair.items():
        reduced = dict.fromkeys(endings.get(token, token) for token in tokens)
        if all(token.relation for token in reduced):
            for token in reduced:
                pairs_by_token[token].append(value_pair)
    return pairs_by_token


def find_confirmed_groups(counts: GroupCounts, value_count: int, pairs: Sequence[ValuePair]) -> Array:
    """Return the indices of the conflicts in `counts` that are one of `pairs`, among `value_count` values."""
    conflicts, keys = encode_conflicts(counts, value_count)
    result: Array = conflicts[np.isin(keys, [min(pair) * value_count + max(pair) for pair in pairs])]
    return result


def pool_evidence(
    counts: GroupCounts, pairs: Sequence[ValuePair], has_old: Array, old_rate: float, cell_counts: Array
) -> GroupEvidence:
    """Count the groups for and against one rewrite.

    Args:
        counts: The groups of one determinant.
        pairs: The pairs of values that differ by the rewrite.
        has_old: For each value code, whether the value has the old form.
        old_rate: The fraction of the old form among the cells with either form.
        cell_counts: For each value code, its number of cells.
    """
    indices = np.flatnonzero(has_old[counts.codes])
    groups, starts, inverse = np.unique(counts.groups[indices], return_index=True, return_inverse=True)
    sizes = counts.group_sizes[indices[starts]]
    unanimous_count = int(np.count_nonzero(np.bincount(inverse, counts.counts[indices]) == sizes))
    conflicts = find_confirmed_groups(counts, len(has_old), pairs)
    conflicts = conflicts[np.unique(counts.groups[conflicts], return_index=True)[1]]
    minority_codes = counts.codes[conflicts]
    top_codes = counts.codes[counts.top_indices[conflicts]]
    new_codes = np.where(has_old[minority_codes], top_codes, minority_codes)
    # P(some row has the new form | some row has the old form), in a group of each size.
    mixed_probabilities = 1 - old_rate**sizes / (1 - (1 - old_rate) ** sizes)
    return GroupEvidence(
        confirmed_count=len(conflicts),
        contradicted_count=max(len(groups) - unanimous_count - len(conflicts), 0),
        unanimous_count=unanimous_count,
        expected_mixed_fraction=float(mixed_probabilities.sum()) / max(len(groups), 1),
        log_chance=float(np.log(cell_counts[new_codes] / max(cell_counts[~has_old].sum(), 1)).sum()),
    )


def encode_conflicts(counts: GroupCounts, value_count: int) -> tuple[Array, Array]:
    """Return the indices of the conflicts in `counts`, and a key for the unordered value pair of each."""
    conflicts = counts.conflicts
    codes = np.stack([counts.codes[conflicts], counts.codes[counts.top_indices[conflicts]]])
    return conflicts, codes.min(axis=0) * value_count + codes.max(axis=0)
