"""Signatures: the hashes by which a row with a wrong key finds its reference row."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_string_array
from garf_spark.execution import columnar, partitioning
from garf_spark.reference.keys import combine_hashes, join_keys
from garf_spark.value_rules.text import compute_code_patterns, get_lengths, matches_pattern

# The types of signature. That of a single attribute is FIRST_ATTRIBUTE plus its index among the attributes.
SPELLING = 0
ALL_ATTRIBUTES = 1
FIRST_ATTRIBUTE = 2
# A type identifies a row if a new entity shares it with fewer reference rows than this, on average.
MAX_CHANCE_MATCHES = 1.0
# Added to the equal pairs in the sample, so that a handful of rows does not prove a column unique.
PRIOR_EQUAL_PAIRS = 0.1
# One edit turns a shorter key into any other. A longer one is no key that people type.
MIN_SPELLED_LENGTH = 4
MAX_SPELLED_LENGTH = 64
# The base of the polynomial hash. It is odd, so it has an inverse modulo 2 ** 64.
_BASE = 0x9E3779B97F4A7C15
_POWERS = np.array([pow(_BASE, exponent, 2**64) for exponent in range(MAX_SPELLED_LENGTH)], np.uint64)
_INVERSE_BASE = np.uint64(pow(_BASE, -1, 2**64))


@dataclass(frozen=True)
class SignatureScheme:
    """The signatures of one reference table.

    Attributes:
        key_count: The number of key columns, which precede the attributes.
        chance_matches: For each type, the reference rows with which a new entity shares it, on average.
        key_patterns: The code patterns of the sampled keys.
    """

    key_count: int
    chance_matches: Array
    key_patterns: list[str]

    @classmethod
    def from_sample(cls, sample: Sequence[pa.Array], key_count: int, row_count: int) -> SignatureScheme:
        """Estimate the scheme from the columns `sample` of a reference with `row_count` rows."""
        keys, codes = factorize_values(join_keys(sample[:key_count]))
        columns = [values.take(columnar.select_representatives(codes)) for values in sample]
        type_count = FIRST_ATTRIBUTE + len(sample) - key_count
        equal_pairs = np.full(type_count, PRIOR_EQUAL_PAIRS)
        for signature_type, row_indices, hashes in compute_signatures(columns, key_count, range(type_count)):
            # A key with a doubled character has one signature twice.
            distinct_pairs = np.unique(np.stack([hashes, row_indices.astype(np.uint64)]), axis=1)
            counts = np.unique(distinct_pairs[0], return_counts=True)[1]
            equal_pairs[signature_type] += (counts * (counts - 1) // 2).sum()
        pair_count = len(keys) * (len(keys) - 1) / 2
        key_total = row_count * len(keys) / max(len(codes), 1)
        chance_matches = equal_pairs * key_total / pair_count if pair_count else np.full(type_count, np.inf)
        if len(sample) == key_count:
            chance_matches[ALL_ATTRIBUTES] = np.inf
        return cls(key_count, chance_matches, pc.unique(compute_code_patterns(keys)).to_pylist())

    @property
    def attribute_types(self) -> list[int]:
        """The types of the attribute signatures that identify a row."""
        types = np.flatnonzero(self.chance_matches < MAX_CHANCE_MATCHES)
        return [signature_type for signature_type in types.tolist() if signature_type != SPELLING]

    def compute_chance_agreements(self, row_count: int) -> Array:
        """Return for each mapped column the probability that two of the `row_count` rows share its value."""
        chances = np.nan_to_num(self.chance_matches[FIRST_ATTRIBUTE:], posinf=0) / row_count
        return np.append(np.zeros(self.key_count), np.minimum(chances, 1))

    def is_well_formed(self, keys: pa.Array) -> Array:
        """Whether each of `keys` has the pattern of letters and digits of a reference key."""
        return find_indices(compute_code_patterns(keys), to_string_array(self.key_patterns)) >= 0

    def can_be_misspelled(self, keys: pa.Array) -> Array:
        """Whether each of the unknown `keys` is worth a search by spelling. The next serial number is not."""
        is_dense = self.chance_matches[SPELLING] >= MAX_CHANCE_MATCHES
        result: Array = ~(is_dense & self.is_well_formed(keys) & matches_pattern(keys, r"\d"))
        return result


def compute_signatures(
    columns: Sequence[pa.Array], key_count: int, signature_types: Collection[int]
) -> Iterator[tuple[int, Array, Array]]:
    """Yield a type, row indices and their signatures, for each type. A blank has no signature.

    Args:
        columns: The key columns, then the attributes.
        key_count: The number of key columns.
        signature_types: The types to compute.
    """
    if SPELLING in signature_types:
        yield SPELLING, *_hash_deletions(pc.utf8_lower(join_keys(columns[:key_count])))
    attributes = columns[key_count:] if set(signature_types) - {SPELLING} else []
    hashes = [partitioning.hash_strings(pc.utf8_lower(values)) for values in attributes]
    has_value = [get_lengths(values) > 0 for values in attributes]
    for signature_type in sorted(set(signature_types) - {SPELLING}) if attributes else ():
        indices = (
            range(len(attributes)) if signature_type == ALL_ATTRIBUTES else [signature_type - FIRST_ATTRIBUTE]
        )
        row_indices = np.flatnonzero(np.any([has_value[index] for index in indices], axis=0))
        yield (
            signature_type,
            row_indices,
            combine_hashes([hashes[index] for index in indices], signature_type)[row_indices],
        )


def _hash_deletions(keys: pa.Array) -> tuple[Array, Array]:
    """Hash each key, and each key without one character. Keys that are one edit apart share such a hash."""
    lengths = get_lengths(keys)
    all_indices = [np.zeros(0, np.intp)]
    all_hashes = [np.zeros(0, np.uint64)]
    for length in np.flatnonzero(np.bincount(lengths)[: MAX_SPELLED_LENGTH + 1]).tolist():
        if length < MIN_SPELLED_LENGTH:
            continue
        indices = np.flatnonzero(lengths == length)
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(indices)], keys.take(indices)), "")[0].as_py()
        code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32).reshape(-1, length)
        terms = code_points.T * _POWERS[:length, None]
        prefix = np.zeros(len(indices), np.uint64)
        suffix = terms.sum(axis=0)
        for term in terms:
            suffix -= term
            all_hashes.append(prefix + suffix * _INVERSE_BASE)
            prefix += term
        all_hashes.append(prefix)
        all_indices += [indices] * (length + 1)
    return np.concatenate(all_indices), partitioning.mix_hash(np.concatenate(all_hashes))
