"""Finds the reference row of a row whose key is wrong, from its attributes or from its spelling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    factorize_values,
    find_first_per_group,
    find_indices,
    to_numpy,
)
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference import keys
from garf_spark.reference.comparison import ColumnComparator, Relation, is_agreement, stack_relations
from garf_spark.reference.hash_bitmap import HashBitmap
from garf_spark.reference.hash_join import create_totals, partition_by_hash
from garf_spark.reference.signatures import (
    ALL_ATTRIBUTES,
    FIRST_ATTRIBUTE,
    SPELLING,
    SignatureScheme,
    compute_signatures,
)
from garf_spark.repair.row_matching import find_equal_pairs
from garf_spark.value_rules.similarity import MAX_COMPARED_LENGTH, count_edits
from garf_spark.value_rules.text import matches_pattern

# The odds that a non-word or a malformed code, one edit from a single reference key, is another entity.
MISSPELLING_ODDS = 0.02
# A well-formed key that resembles no other is this many times as often new as wrong.
NEW_KEY_PRIOR_ODDS = 20
# A typo seldom repeats, so a key in this many rows is new with at least these odds.
MIN_REPEATED_ROWS = 3
REPEATED_KEY_ODDS = 0.5
# One wrong key is more probable than this many wrong attributes. For fewer, the odds are AMBIGUOUS_ODDS.
MIN_EXPLAINED_ATTRIBUTES = 2
AMBIGUOUS_ODDS = 1.25


@dataclass(frozen=True)
class KeySearch:
    """The stage functions of the join of queries and reference rows on their signatures.

    Attributes:
        columns: The mapped columns: the key columns, then the attributes.
        scheme: The signatures of the reference table.
        partition_count: The number of partitions, both by signature and by reference key.
    """

    columns: Sequence[ColumnComparator]
    scheme: SignatureScheme
    partition_count: int

    def create_queries(self, rows: ColumnTable) -> Iterator[Block]:
        """Yield KEY_QUERIES for the compared `rows` that have an unknown key or a different attribute."""
        key_count = self.scheme.key_count
        is_known = to_numpy(rows["_known"])
        relations = stack_relations(rows, len(self.columns))
        queries = columnar.filter_rows(rows, ~is_known | (relations == Relation.DIFFERENT).any(axis=0))
        queries = columnar.take_rows(
            queries, columnar.select_representatives(factorize_values(queries["_query_hash"])[1])
        )
        values = keys.get_columns(queries, "_value", range(len(self.columns)))
        queries["key"] = keys.join_keys(values[:key_count])
        is_unknown = ~to_numpy(queries["_known"])
        is_misspelled = is_unknown & self.scheme.can_be_misspelled(queries["key"])
        queries = columnar.select_columns(queries, "key", "_query_hash", "_key_hash")
        signature_types = [SPELLING] * bool(is_misspelled.any()) + self.scheme.attribute_types
        for signature_type, indices, hashes in compute_signatures(values, key_count, signature_types):
            is_used = (is_misspelled if signature_type == SPELLING else is_unknown)[indices]
            is_used |= signature_type == ALL_ATTRIBUTES
            table = columnar.take_rows(queries, indices[is_used]) | {"signature": pa.array(hashes[is_used])}
            yield from partition_by_hash(types.KEY_QUERIES, table, "signature", self.partition_count)
            yield create_totals({("queries", signature_type): int(is_used.sum())})

    def sign_reference(
        self, signature_types: Sequence[int], get_bitmap: Callable[[], HashBitmap], blocks: Iterator[Block]
    ) -> Iterator[Block]:
        """Yield the REFERENCE_SIGNATURES that a query may have.

        Args:
            signature_types: The types of the queries.
            get_bitmap: Returns the filter of the queries' signatures.
            blocks: REFERENCE_ROWS.
        """
        bitmap = get_bitmap()
        names = [f"_reference{number}" for number in range(len(self.columns))]
        for block in blocks:
            rows = columnar.select_columns(block.table, *names)
            for signature_type, indices, hashes in compute_signatures(
                list(rows.values()), self.scheme.key_count, signature_types
            ):
                passed = np.flatnonzero(bitmap.may_contain(hashes))
                table = columnar.take_rows(rows, indices[passed]) | columnar.create_table(
                    signature=hashes[passed], signature_type=np.full(len(passed), signature_type)
                )
                yield from partition_by_hash(
                    types.REFERENCE_SIGNATURES, table, "signature", self.partition_count
                )

    def join_signatures(self, blocks: list[Block]) -> Iterator[Block]:
        """Join the KEY_QUERIES and the REFERENCE_SIGNATURES in `blocks`, and yield KEY_CANDIDATES."""
        query_tables = select_tables(blocks, types.KEY_QUERIES)
        reference_tables = select_tables(blocks, types.REFERENCE_SIGNATURES)
        if not query_tables or not reference_tables:
            return
        queries = columnar.concat_tables(query_tables)
        reference = columnar.concat_tables(reference_tables)
        # Attributes that several keys share identify none of them.
        signature_codes = factorize_values(reference["signature"])[1]
        pair_codes = columnar.combine_codes(signature_codes, factorize_values(self._join_keys(reference))[1])
        key_counts = np.bincount(signature_codes[columnar.select_representatives(pair_codes)])
        is_spelling = to_numpy(reference["signature_type"]) == SPELLING
        reference = columnar.filter_rows(reference, is_spelling | (key_counts[signature_codes] == 1))
        query_indices, reference_indices = find_equal_pairs(queries["signature"], reference["signature"])
        candidates = columnar.take_rows(reference, reference_indices) | columnar.take_rows(
            queries, query_indices
        )
        is_valid = to_numpy(candidates["signature_type"]) != SPELLING
        is_valid |= _is_one_edit(candidates["key"], self._join_keys(candidates))
        candidates = columnar.filter_rows(columnar.drop_columns(candidates, "key", "signature"), is_valid)
        yield from partition_by_hash(types.KEY_CANDIDATES, candidates, "_key_hash", self.partition_count)

    def select_candidates(
        self, rows: ColumnTable, candidates: ColumnTable, is_reliable: Array
    ) -> ColumnTable:
        """Return the candidate of each query that has exactly one which its attributes do not contradict.

        Args:
            rows: The compared rows of one key partition.
            candidates: Their KEY_CANDIDATES.
            is_reliable: Whether each mapped column agrees with the reference in most rows.

        Returns:
            The columns of `candidates`, each `_relation`, the `odds` that the candidate is wrong, and
            `is_identified`: whether its attributes are evidence.
        """
        key_count = self.scheme.key_count
        numbers = range(len(self.columns))
        query_codes = factorize_values(candidates["_query_hash"])[1]
        pair_codes = columnar.combine_codes(query_codes, factorize_values(self._join_keys(candidates))[1])
        attribute_odds = self._combine_chances(pair_codes, to_numpy(candidates["signature_type"]))
        row_indices = find_indices(candidates["_query_hash"], rows["_query_hash"])
        values = [column.take(row_indices) for column in keys.get_columns(rows, "_value", numbers)]
        relations = np.array(
            [
                column.compare_values(values[number], candidates[f"_reference{number}"])
                for number, column in enumerate(self.columns)
            ]
        )
        is_attribute = (is_reliable & (np.arange(len(numbers)) >= key_count))[:, None]
        difference_counts = (is_attribute & (relations == Relation.DIFFERENT)).sum(axis=0)
        agreement_counts = (is_attribute & is_agreement(relations)).sum(axis=0)

        observed_keys = keys.join_keys(values[:key_count])
        is_near = _is_one_edit(observed_keys, self._join_keys(candidates))
        is_misspelled = is_near & (relations[:key_count] == Relation.INVALID).any(axis=0)
        # A word that is no misspelling is another word. A code is a typo as far as the keys are sparse.
        code_odds = np.where(
            is_near & matches_pattern(observed_keys, r"\d"), min(self.scheme.chance_matches[SPELLING], 1), 1
        )
        odds = attribute_odds * np.where(is_misspelled, MISSPELLING_ODDS, code_odds)
        is_known = to_numpy(rows["_known"])[row_indices]
        may_be_new = ~is_known & ~(relations[:key_count] == Relation.BLANK).any(axis=0)
        odds *= np.where(
            may_be_new & ~is_near & self.scheme.is_well_formed(observed_keys), NEW_KEY_PRIOR_ODDS, 1
        )
        key_codes = factorize_values(keys.join_keys(keys.get_columns(rows, "_value", range(key_count))))[1]
        is_repeated = (
            np.bincount(key_codes, to_numpy(rows["copies"]))[key_codes[row_indices]] >= MIN_REPEATED_ROWS
        )
        odds = np.maximum(
            odds, REPEATED_KEY_ODDS * (may_be_new & is_repeated & ~(is_near & (attribute_odds < 1)))
        )
        own_relations = stack_relations(rows, len(numbers))[:, row_indices]
        explained_counts = (is_attribute & (own_relations == Relation.DIFFERENT)).sum(axis=0)
        is_ambiguous = is_known & (explained_counts < MIN_EXPLAINED_ATTRIBUTES)

        is_possible = (difference_counts == 0) | (is_misspelled & (agreement_counts > difference_counts))
        is_possible &= ~is_agreement(relations[:key_count]).all(axis=0) & (~is_known | (explained_counts > 0))
        indices = np.flatnonzero(is_possible)
        # Among the versions of one key, the one with the fewest differences.
        indices = indices[find_first_per_group(pair_codes[indices], difference_counts[indices])]
        is_unique = np.bincount(query_codes[indices])[query_codes[indices]] == 1
        candidates = candidates | {f"_relation{number}": pa.array(relations[number]) for number in numbers}
        candidates |= columnar.create_table(
            odds=np.where(is_ambiguous, AMBIGUOUS_ODDS, odds), is_identified=attribute_odds < 1
        )
        return columnar.take_rows(candidates, indices[is_unique & (odds[indices] < 1)])

    def _combine_chances(self, pair_codes: Array, signature_types: Array) -> Array:
        """Return the chance that a new entity shares the attribute signatures of each pair."""
        is_shared = np.zeros((pair_codes.max() + 1, len(self.scheme.chance_matches)), bool)
        is_shared[pair_codes, signature_types] = True
        chances = np.where(is_shared, self.scheme.chance_matches, 1)
        result: Array = np.minimum(chances[:, ALL_ATTRIBUTES], chances[:, FIRST_ATTRIBUTE:].prod(axis=1))
        return result[pair_codes]

    def _join_keys(self, reference: ColumnTable) -> pa.Array:
        return keys.join_keys(keys.get_columns(reference, "_reference", range(self.scheme.key_count)))


def _is_one_edit(observed: pa.Array, expected: pa.Array) -> Array:
    sides = (
        pc.utf8_lower(pc.utf8_slice_codeunits(side, 0, MAX_COMPARED_LENGTH)) for side in (observed, expected)
    )
    result: Array = count_edits(*sides) == 1
    return result
