"""Joins the rows that may differ from a reference table with their reference row, and compares them.

The stages add these columns to UNMATCHED_ROWS. The first four exist for each mapped column:
    _value: The cell after the proposals so far.
    _proposed: Whether the cell has such a proposal, applied or not.
    _reference: The reference's value, or the empty string.
    _relation: The `Relation` of the two.
    _known: Whether the reference has the row's key.
    _version: The index in the partition of the reference row that is valid at the row's time, or -1.
    _count, _first, _last: The number and the time range of the rows that equal that reference row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.proposals import is_applied
from garf_spark.core.arrays import Array, find_indices, to_numpy, to_string_array
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.reference import keys
from garf_spark.reference.comparison import ColumnComparator, Relation, is_agreement
from garf_spark.reference.hash_bitmap import HashBitmap
from garf_spark.reference.hash_join import ALL_COLUMNS, create_totals, partition_by_hash
from garf_spark.reference.history import CellHistory
from garf_spark.reference.key_search import KeySearch
from garf_spark.value_rules.text import is_equal


@dataclass(frozen=True)
class ReferenceLookup:
    """The stage functions of the lookup.

    Attributes:
        columns: The mapped columns: the key columns, then the attributes.
        search: Creates the queries for the rows whose key may be wrong.
        threshold: The minimum probability of a proposal that is applied.
    """

    columns: Sequence[ColumnComparator]
    search: KeySearch
    threshold: float

    @property
    def key_numbers(self) -> range:
        return range(self.search.scheme.key_count)

    def apply_matches(self, blocks: list[Block]) -> Iterator[Block]:
        """Join the UNMATCHED_ROWS and the ROW_MATCHES of one row partition.

        Args:
            blocks: The blocks of the partition.

        Yields:
            The rows by reference key, and the ROW_MATCHES in the mapped columns of all other rows.
        """
        row_tables = select_tables(blocks, types.UNMATCHED_ROWS)
        match_tables = select_tables(blocks, types.ROW_MATCHES)
        rows = columnar.concat_tables(row_tables) if row_tables else {}
        matches = columnar.concat_tables(match_tables) if match_tables else {}
        if matches:
            is_mapped = np.isin(to_numpy(matches["column_index"]), [column.index for column in self.columns])
            is_other = is_mapped.copy()
            if rows:
                is_other &= find_indices(matches["identity_hash"], rows["identity_hash"]) < 0
            yield Block(types.ROW_MATCHES, *blocks[0].partition_key, columnar.filter_rows(matches, is_other))
        if not rows:
            return
        for number, column in enumerate(self.columns):
            rows[f"_value{number}"], rows[f"_proposed{number}"] = self._apply_column(
                rows, matches, column.index
            )
        key_columns = keys.get_columns(rows, "_value", self.key_numbers)
        query_hashes = keys.hash_columns(keys.get_columns(rows, "_value", range(len(self.columns))))
        key_hashes = keys.hash_columns([keys.fold_keys(key_columns)])
        # Blank keys are frequent, and need no reference row.
        key_hashes = np.where(keys.has_blank(key_columns), query_hashes, key_hashes)
        rows |= columnar.create_table(_key_hash=key_hashes, _query_hash=query_hashes)
        yield from partition_by_hash(types.UNMATCHED_ROWS, rows, "_key_hash", self.search.partition_count)

    def _apply_column(
        self, rows: ColumnTable, matches: ColumnTable, column_index: int
    ) -> tuple[pa.Array, pa.Array]:
        """Return `_value` and `_proposed` for the column at `column_index`."""
        values = rows[str(column_index)]
        if not matches:
            return values, pa.array(np.zeros(len(values), bool))
        matches = columnar.select_columns(matches, "identity_hash", "column_index", "new", "probability")
        matches = columnar.filter_rows(matches, to_numpy(matches["column_index"]) == column_index)
        changes = columnar.filter_rows(matches, is_applied(matches, self.threshold))
        new_values = changes["new"].take(pc.index_in(rows["identity_hash"], changes["identity_hash"]))
        return pc.coalesce(new_values, values), pc.is_in(rows["identity_hash"], matches["identity_hash"])

    def partition_by_key(
        self, get_key_filter: Callable[[], HashBitmap], blocks: Iterator[Block]
    ) -> Iterator[Block]:
        """Repartition the rows of REFERENCE_ROWS or MATCHED_HASHES `blocks` that pass `get_key_filter`."""
        for block in blocks:
            is_requested = get_key_filter().may_contain(to_numpy(block.table["_key_hash"]))
            table = columnar.filter_rows(block.table, is_requested)
            yield from partition_by_hash(block.block_type, table, "_key_hash", self.search.partition_count)

    def compare_rows(self, blocks: list[Block]) -> Iterator[Block]:
        """Look up and compare the rows of one key partition.

        Args:
            blocks: UNMATCHED_ROWS, REFERENCE_ROWS and MATCHED_HASHES.

        Yields:
            REFERENCE_TOTALS, KEY_QUERIES, and the UNMATCHED_ROWS that may need a proposal, with all columns.
        """
        if not (row_tables := select_tables(blocks, types.UNMATCHED_ROWS)):
            return
        rows = columnar.concat_tables(row_tables)
        rows |= self._look_up_rows(rows, blocks)
        copies = to_numpy(rows["copies"])
        has_key = ~keys.has_blank(keys.get_columns(rows, "_value", self.key_numbers))
        totals: dict[tuple[str, int], float] = {
            ("unknown_key_rows", ALL_COLUMNS): copies[has_key & ~to_numpy(rows["_known"])].sum()
        }
        for number, column in enumerate(self.columns):
            relations = self._compare_column(rows, number, column)
            totals |= {(relation.name, number): copies[relations == relation].sum() for relation in Relation}
            if (relations == Relation.DIFFERENT).any():
                totals |= CellHistory.from_rows(rows, number).count_changes(relations, number)
        yield create_totals(totals)
        if (is_retained := self._has_conflict_under_key(rows)).any():
            rows = columnar.filter_rows(rows, is_retained)
            yield Block(types.UNMATCHED_ROWS, *blocks[0].partition_key, rows)
            yield from self.search.create_queries(rows)

    def _has_conflict_under_key(self, rows: ColumnTable) -> Array:
        """Return the mask of the `rows` whose key has a row with a difference or a proposal to withdraw.

        Co-cleaning has usually repaired most rows, and their keys need no further stage.
        """
        has_conflict = ~to_numpy(rows["_known"])
        for number, column in enumerate(self.columns):
            is_unchanged = is_equal(rows[f"_value{number}"], rows[str(column.index)])
            has_conflict |= to_numpy(rows[f"_proposed{number}"]) & is_unchanged
            has_conflict |= to_numpy(rows[f"_relation{number}"]) > Relation.EQUAL
        return to_numpy(pc.is_in(rows["_key_hash"], pc.filter(rows["_key_hash"], has_conflict)))

    def _compare_column(self, rows: ColumnTable, number: int, column: ColumnComparator) -> Array:
        """Add `_relation` to `rows`, and revert the changes to cells that agreed with the reference."""
        values = rows[f"_value{number}"]
        input_values = rows[str(column.index)]
        expected = rows[f"_reference{number}"]
        relations = column.compare_values(values, expected)
        is_changed = (relations > Relation.EQUIVALENT) & ~is_equal(values, input_values)
        input_relations = column.compare_values(input_values, pc.if_else(is_changed, expected, ""))
        is_reverted = is_agreement(input_relations)
        relations = np.where(is_reverted, input_relations, relations)
        rows[f"_value{number}"] = pc.if_else(is_reverted, input_values, values)
        rows[f"_relation{number}"] = pa.array(relations)
        return relations

    def _look_up_rows(self, rows: ColumnTable, blocks: list[Block]) -> ColumnTable:
        """Return `_known`, `_version`, each `_reference`, and the statistics of the equal rows."""

        def select_rows(tables: list[ColumnTable]) -> ColumnTable:
            table = columnar.concat_tables(tables)
            return columnar.filter_rows(table, to_numpy(pc.is_in(table["_key_hash"], rows["_key_hash"])))

        row_count = columnar.count_rows(rows)
        key_indices = np.full(row_count, -1)
        versions = key_indices
        reference = {f"_reference{number}": to_string_array([]) for number in range(len(self.columns))}
        if reference_tables := select_tables(blocks, types.REFERENCE_ROWS):
            reference = select_rows(reference_tables)
            key_columns = keys.get_columns(rows, "_value", self.key_numbers)
            key_indices, versions = keys.find_versions(key_columns, to_numpy(rows["_time"]), reference)
        result = columnar.create_table(_known=key_indices >= 0, _version=versions.astype(np.int64))
        for number in range(len(self.columns)):
            indices = key_indices if number in self.key_numbers else versions
            name = f"_reference{number}"
            result[name] = reference[name].take(pa.array(indices, mask=indices < 0)).fill_null("")
        defaults = {
            "_count": ("n", 0),
            "_first": ("first_0", keys.MAX_TIME),
            "_last": ("last_0", keys.MIN_TIME),
        }
        result |= {name: pa.array(np.full(row_count, default)) for name, (_, default) in defaults.items()}
        if matched_tables := select_tables(blocks, types.MATCHED_HASHES):
            matched = select_rows(matched_tables)
            hashes = reference["hash_high"].take(pa.array(versions, mask=versions < 0))
            matched = columnar.take_rows(matched, pc.index_in(hashes, matched["hash_high"]))
            result |= {
                name: matched[source].fill_null(default) for name, (source, default) in defaults.items()
            }
        return result
