"""Converts the differences from a reference table to changes, suggestions and confirmations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, replace_rows, to_numpy, to_string_array
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference import keys
from garf_spark.reference.comparison import ColumnComparator, Relation, is_agreement, stack_relations
from garf_spark.reference.key_search import KeySearch
from garf_spark.reference.reservations import ColumnTraits, Reservation, find_reservations
from garf_spark.repair.row_proposals import ProposalFactory
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.references import REFERENCE_KIND
from garf_spark.value_rules.equivalence import is_degradation
from garf_spark.value_rules.text import is_equal

# Below 1, which is reserved for the user's own statements about a cell.
REFERENCE_PROBABILITY = 0.999
# The probability that a key which the reference lacks is wrong, and not new.
UNKNOWN_KEY_PROBABILITY = 0.5
_RULE_PREFIX = "reference table: "
_CHANGE_TYPE_BY_RELATION = {
    Relation.BLANK: ChangeType.FILL,
    Relation.INVALID: ChangeType.CORRECT,
    Relation.DIFFERENT: ChangeType.REPLACE,
}
_CHANGE_TYPES = to_string_array(
    [_CHANGE_TYPE_BY_RELATION.get(relation, ChangeType.NORMALIZE).value for relation in Relation]
)


@dataclass(frozen=True)
class ReferenceProposals:
    """The stage functions that yield the ROW_PROPOSALS of one reference table.

    Attributes:
        search: Has the mapped columns, and selects among the KEY_CANDIDATES.
        traits: The traits of those columns.
        identities: The arithmetic rules that read an attribute.
        factory: Creates the blocks.
        listable_columns: The indices of the columns in which an unknown key is listed.
        can_normalize: The `normalize` setting.
        threshold: The minimum probability of a proposal that is applied.
    """

    search: KeySearch
    traits: ColumnTraits
    identities: Sequence[RowRule]
    factory: ProposalFactory
    listable_columns: set[int]
    can_normalize: bool
    threshold: float

    @property
    def columns(self) -> Sequence[ColumnComparator]:
        return self.search.columns

    @property
    def key_text(self) -> str:
        """The names of the key columns."""
        return " and ".join(column.profile.name for column in self.columns[: self.search.scheme.key_count])

    def confirm_matches(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Withdraw the ROW_MATCHES `blocks`, whose rows equal their reference row."""
        reformatted = [
            column.index
            for column, shares in zip(self.columns, self.traits.shares_format, strict=True)
            if not shares
        ]
        for block in blocks:
            matches = block.table
            is_retained = is_degradation(matches["new"].fill_null(""), matches["old"])
            is_retained |= np.isin(to_numpy(matches["column_index"]), reformatted)
            is_retained &= is_equal(matches["change_type"], ChangeType.NORMALIZE.value)
            is_retained |= is_equal(matches["old"], "") | self._may_replace_key(matches)
            matches = columnar.filter_rows(matches, ~is_retained)
            probability = pa.repeat(REFERENCE_PROBABILITY, columnar.count_rows(matches))
            yield Block(
                types.ROW_PROPOSALS,
                *block.partition_key,
                matches | {"new": matches["old"], "probability": probability},
            )

    def _may_replace_key(self, matches: ColumnTable) -> Array:
        """Whether each of `matches` replaces a key that the reference proves valid, but not right."""
        scheme = self.search.scheme
        key_indices = [column.index for column in self.columns[: scheme.key_count]]
        is_replacement = is_equal(matches["change_type"], ChangeType.REPLACE.value)
        is_key = np.isin(to_numpy(matches["column_index"]), key_indices)
        # Withdrawing only the change of an attribute would make its row contradict the reference.
        row_hashes = to_numpy(matches["identity_hash"])
        has_other_replacement = np.isin(row_hashes, row_hashes[is_replacement & ~is_key])
        result: Array = is_key & is_replacement & ~has_other_replacement & (not scheme.attribute_types)
        return result

    def propose_changes(self, blocks: list[Block]) -> Iterator[Block]:
        """Yield the proposals for one key partition, whose `blocks` are UNMATCHED_ROWS and KEY_CANDIDATES."""
        rows = columnar.concat_tables(select_tables(blocks, types.UNMATCHED_ROWS))
        is_known = to_numpy(rows["_known"]) & ~self._is_lookalike_key(rows)
        has_other_key = np.zeros(len(is_known), bool)
        has_proposal = has_other_key.copy()
        is_rekeyed = has_other_key.copy()
        if candidate_tables := select_tables(blocks, types.KEY_CANDIDATES):
            candidates = self.search.select_candidates(
                rows, columnar.concat_tables(candidate_tables), self.traits.is_reliable
            )
            indices = find_indices(rows["_query_hash"], candidates["_query_hash"])
            has_other_key = indices >= 0
            has_proposal[has_other_key] = self._can_change_key(candidates)[indices[has_other_key]]
            candidates = columnar.take_rows(candidates, indices[has_proposal])
            is_rekeyed[has_proposal] = _compute_probability(candidates) >= self.threshold
            yield from self._repair_keys(columnar.filter_rows(rows, has_proposal), candidates)
        yield from self._list_unknown_keys(columnar.filter_rows(rows, ~is_known & ~has_proposal))
        for number, column in enumerate(self.columns[: self.search.scheme.key_count]):
            # Another rule suggests that the key is wrong.
            is_unchanged = is_equal(rows[f"_value{number}"], rows[str(column.index)])
            has_other_key |= to_numpy(rows[f"_proposed{number}"]) & is_unchanged
        is_compared = is_known & ~is_rekeyed
        yield from self._repair_cells(
            columnar.filter_rows(rows, is_compared), has_other_key[is_compared], range(len(self.columns))
        )

    def _is_lookalike_key(self, rows: ColumnTable) -> Array:
        """Whether each key is known only in another case or form, and most of its attributes differ."""
        relations = stack_relations(rows, len(self.columns))
        key_count = self.search.scheme.key_count
        is_inexact = (relations != Relation.EQUAL) & self.traits.shares_format[:, None]
        attributes = relations[key_count:][self.traits.is_reliable[key_count:]]
        is_contradicted = (attributes == Relation.DIFFERENT).sum(axis=0) > is_agreement(attributes).sum(
            axis=0
        )
        result: Array = is_inexact[:key_count].any(axis=0) & is_contradicted
        return result

    def _can_change_key(self, candidates: ColumnTable) -> Array:
        """Whether each of `candidates` differs only in key columns that the settings allow to change."""
        key_columns = self.columns[: self.search.scheme.key_count]
        is_fixed = [column.index not in self.factory.repairable_columns for column in key_columns]
        result: Array = is_agreement(stack_relations(candidates, len(key_columns))[is_fixed]).all(axis=0)
        return result

    def _list_unknown_keys(self, rows: ColumnTable) -> Iterator[Block]:
        """List the last key column of each of `rows`, unless its key is blank."""
        key_count = self.search.scheme.key_count
        rows = columnar.filter_rows(rows, ~keys.has_blank(keys.get_columns(rows, "_value", range(key_count))))
        return replace(self.factory, repairable_columns=self.listable_columns).create_blocks(
            rows,
            self.columns[key_count - 1].index,
            pa.nulls(columnar.count_rows(rows), pa.string()),
            kind=REFERENCE_KIND,
            rule=f"{_RULE_PREFIX}it has no row with this {self.key_text}",
            probability=UNKNOWN_KEY_PROBABILITY,
            support=0,
        )

    def _repair_keys(self, rows: ColumnTable, candidates: ColumnTable) -> Iterator[Block]:
        """Propose the key of each of `candidates` for that row of `rows`, and then its attributes."""
        key_count = self.search.scheme.key_count
        probability = _compute_probability(candidates)
        for number, column in enumerate(self.columns[:key_count]):
            relations = to_numpy(candidates[f"_relation{number}"])
            indices = np.flatnonzero(~is_agreement(relations))
            prefix = f"{_RULE_PREFIX}the only {column.profile.name} with "
            new_values = candidates[f"_reference{number}"].take(indices)
            yield from self.factory.create_blocks(
                columnar.take_rows(rows, indices),
                column.index,
                new_values if self.traits.shares_format[number] else column.normalize_values(new_values),
                kind=REFERENCE_KIND,
                rule=pc.if_else(
                    candidates["is_identified"].take(indices),
                    prefix + "the row's other values",
                    prefix + "a similar spelling",
                ),
                probability=probability[indices],
                change_type=_CHANGE_TYPES.take(relations[indices]),
            )
        # The version of a repaired key and the other rows that have it are in another partition.
        is_repaired = (probability >= self.threshold) & (not self.traits.has_validity)
        no_history = {"_version": -1, "_count": 0, "_first": keys.MAX_TIME, "_last": keys.MIN_TIME}
        rows = rows | {name: pa.array(np.full(len(is_repaired), value)) for name, value in no_history.items()}
        rows |= {name: values for name, values in candidates.items() if name in rows}
        rows = columnar.filter_rows(rows, is_repaired)
        yield from self._repair_cells(
            rows, np.zeros(is_repaired.sum(), bool), range(key_count, len(self.columns))
        )

    def _repair_cells(self, rows: ColumnTable, has_other_key: Array, numbers: range) -> Iterator[Block]:
        """Propose the reference values of the columns `numbers`, in `rows` that may fit another key."""
        if not len(has_other_key):
            return
        reservations_by_number = find_reservations(
            rows, self.search, self.traits, self.identities, has_other_key
        )
        clauses, probabilities = zip(
            *(reservation.value for reservation in Reservation), ("", REFERENCE_PROBABILITY), strict=True
        )
        for number in numbers:
            column = self.columns[number]
            relations = to_numpy(rows[f"_relation{number}"])
            new_values, has_other_format = self._select_new_values(rows, number)
            reservations = reservations_by_number.get(number, {}) | {
                Reservation.OTHER_FORMAT: has_other_format
            }
            is_difference = relations > Relation.EQUIVALENT
            masks = [is_difference & reservations.get(reservation, False) for reservation in Reservation]
            reasons = np.select(masks, range(len(masks)), len(masks))
            input_values = rows[str(column.index)]
            is_proposed = ~is_equal(new_values, rows[f"_value{number}"])
            rule = f"{_RULE_PREFIX}its form of this {column.profile.name}"
            if number >= self.search.scheme.key_count:
                rule = f"{_RULE_PREFIX}the {column.profile.name} of this {self.key_text}"
                # A confirmation withdraws the cell's other proposals.
                is_proposed |= to_numpy(rows[f"_proposed{number}"]) & is_equal(new_values, input_values)
            indices = np.flatnonzero(is_proposed & (relations != Relation.UNKNOWN))
            relations = np.where(is_equal(input_values, ""), Relation.BLANK, relations)
            yield from self.factory.create_blocks(
                columnar.take_rows(rows, indices),
                column.index,
                new_values.take(indices),
                kind=REFERENCE_KIND,
                rule=to_string_array([rule + clause for clause in clauses]).take(reasons[indices]),
                probability=np.array(probabilities)[reasons[indices]],
                change_type=_CHANGE_TYPES.take(relations[indices]),
                changed_over_time=reasons[indices] == list(Reservation).index(Reservation.CHANGED_OVER_TIME),
            )

    def _select_new_values(self, rows: ColumnTable, number: int) -> tuple[pa.Array, Array]:
        """Return the right text of each cell of the column `number`, and whether it is in another format."""
        column = self.columns[number]
        values = rows[f"_value{number}"]
        expected = rows[f"_reference{number}"]
        relations = to_numpy(rows[f"_relation{number}"])
        is_retained = relations == Relation.EQUIVALENT
        if self.traits.shares_format[number]:
            if self.can_normalize:
                is_retained[is_retained] = ~column.is_improvement(
                    pc.filter(values, is_retained), pc.filter(expected, is_retained)
                )
            indices = np.flatnonzero(relations > Relation.EQUIVALENT)
            written = expected.take(indices)
            normalized = column.normalize_values(written)
            expected = replace_rows(
                expected, indices, pc.if_else(is_degradation(normalized, written), normalized, written)
            )
            return pc.if_else(is_retained, values, expected), np.zeros(len(values), bool)
        # The column's form is that of another row with the key, or else the result of its normalization.
        versions = rows["_version"]
        donors = np.flatnonzero(is_retained & (to_numpy(versions) >= 0))
        donors = donors[to_numpy(pc.sort_indices(values.take(donors)))]
        donated = values.take(donors).take(pc.index_in(versions, versions.take(donors)))
        normalized = column.normalize_values(expected)
        has_other_format = to_numpy(donated.is_null()) & is_equal(normalized, expected)
        return pc.if_else(is_agreement(relations), values, pc.coalesce(donated, normalized)), has_other_format


def _compute_probability(candidates: ColumnTable) -> Array:
    result: Array = np.minimum(np.round(1 / (1 + to_numpy(candidates["odds"])), 3), REFERENCE_PROBABILITY)
    return result
