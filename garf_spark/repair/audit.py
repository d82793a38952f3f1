"""Aggregates the proposals by row, into the audit table and the updates of the table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.cocleaning.proposals import is_applied
from garf_spark.cocleaning.user_rules.decisions import apply_decisions
from garf_spark.core.arrays import Array, factorize_values, to_numpy, to_string_array
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import (
    AUDIT_ROWS,
    CELL_UPDATES,
    COLUMN_TOTALS,
    DECISION_TOTALS,
    ROW_CHANGES,
    ROW_MATCHES,
    ROW_UPDATES,
)
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset, format_spark_schema
from garf_spark.repair.column_totals import aggregate_by_column
from garf_spark.repair.finding_counts import map_finding_counts
from garf_spark.repair.finding_ids import FORCED_PROBABILITY, FindingClassifier
from garf_spark.repair.row_changes import create_row_changes
from garf_spark.repair.row_identity import HASH_HALVES, format_hash

REPAIRS_SCHEMA = (
    "row string, column string, old_value string, new_value string, probability double, applied boolean, "
    "kind string, rule string, support bigint, position bigint, row_after string, copies bigint, "
    "change_type string, changed_over_time boolean, finding_id string"
)
CELL_UPDATES_SCHEMA = format_spark_schema(CELL_UPDATES)


@dataclass(frozen=True)
class AuditBuilder:
    """The parameters of the `aggregate_by_row` stage.

    Attributes:
        get_classifier: Returns the classifier, whose plan has the columns and the decisions.
        threshold: The minimum probability of a proposal that is applied.
        partition_count: The number of partitions of ROW_UPDATES.
    """

    get_classifier: Callable[[], FindingClassifier]
    threshold: float
    partition_count: int

    def aggregate_by_row(self, blocks: list[Block]) -> Iterator[Block]:
        """Process one row partition.

        Args:
            blocks: ROW_MATCHES.

        Yields:
            AUDIT_ROWS, ROW_UPDATES, COLUMN_TOTALS, FINDING_COUNTS and any DECISION_TOTALS. If the rows have
            indices in input files, also CELL_UPDATES; if they have a guard, ROW_CHANGES.
        """
        partition_key = blocks[0].partition_key
        matches = columnar.concat_tables(select_tables(blocks, ROW_MATCHES))
        classifier = self.get_classifier()
        matches |= classifier.classify_proposals(matches)
        if decisions := classifier.plan.user_rules.decisions:
            matches, totals = apply_decisions(matches, _encode_content(matches), decisions, self.threshold)
            yield Block(DECISION_TOTALS, *partition_key, totals)
        if not columnar.count_rows(matches):
            return
        is_change = is_applied(matches, self.threshold)
        column_indices = to_numpy(matches["column_index"])
        column_names = to_string_array(classifier.column_names).take(column_indices)
        content_codes = _encode_content(matches)
        # Rows with equal content have the same changes, so each is listed once.
        change_indices = np.flatnonzero(is_change)
        cell_codes = columnar.combine_codes(content_codes[change_indices], column_indices[change_indices])
        change_indices = change_indices[columnar.select_representatives(cell_codes)]
        changes_by_content = columnar.collect_lists(
            content_codes[change_indices], pa.array(change_indices), content_codes.max() + 1
        )

        audit_columns = matches | columnar.create_table(
            column=column_names,
            old_value=pc.if_else(matches["was_null"], pa.scalar(None, pa.string()), matches["old"]),
            new_value=matches["new"],
            applied=is_change,
            other_changes=_list_other_changes(
                matches, column_names, is_change, changes_by_content.take(content_codes)
            ),
        )
        audit_rows = columnar.select_columns(audit_columns, *(field.name for field in AUDIT_ROWS.fields))
        yield Block(AUDIT_ROWS, *partition_key, audit_rows)
        if "row_indices" in matches:
            yield Block(CELL_UPDATES, *partition_key, _create_cell_updates(matches, column_names, is_change))
        if "guard" in matches and is_change.any():
            yield Block(ROW_CHANGES, *partition_key, create_row_changes(matches, column_names, is_change))
        if len(change_indices):
            updates = _create_row_updates(matches, changes_by_content)
            content_hashes = to_numpy(updates["content_high"])
            for partition_id, table in partitioning.partition_table(
                updates, content_hashes, self.partition_count
            ):
                yield Block(ROW_UPDATES, 0, partition_id, table)
        is_forced = is_change & (to_numpy(matches["probability"]) == FORCED_PROBABILITY)
        yield Block(COLUMN_TOTALS, *partition_key, aggregate_by_column(matches, is_change, is_forced))
        yield from map_finding_counts(matches, is_change, self.partition_count)


def deduplicate_row_updates(blocks: list[Block]) -> Iterator[Block]:
    """Keep one of the ROW_UPDATES in `blocks` for each content hash.

    Rows in several partitions can have equal content, and a second update would duplicate them in the join.
    """
    updates = columnar.concat_tables(select_tables(blocks, ROW_UPDATES))
    representatives = columnar.select_representatives(_encode_content(updates))
    yield Block(ROW_UPDATES, *blocks[0].partition_key, columnar.take_rows(updates, representatives))


def create_audit_table(audit_blocks: BlockDataset) -> DataFrame:
    """Return the AUDIT_ROWS of `audit_blocks` with REPAIRS_SCHEMA: one row per proposal, applied or not."""
    row_hashes = {
        "row": F.coalesce("row", format_hash([F.col(f"row_hash_{half}") for half in HASH_HALVES])),
        "row_after": format_hash([_compute_repaired_row_hash(half) for half in HASH_HALVES]),
    }
    names = [field.split()[0] for field in REPAIRS_SCHEMA.split(", ")]
    projection = (row_hashes.get(name, F.col(name)).alias(name) for name in names)
    return audit_blocks.extract_rows(AUDIT_ROWS).select(*projection)


def _compute_repaired_row_hash(half: int) -> Column:
    """Derive `create_row_hash` of the repaired row from the hash of the input row and its changes."""

    def hash_change(name: Column, old_value: Column, new_value: Column) -> Column:
        return F.xxhash64(F.lit(half), name, old_value).bitwiseXOR(F.xxhash64(F.lit(half), name, new_value))

    own_change = hash_change(F.col("column"), F.coalesce("old_value", F.lit("")), F.col("new_value"))
    initial_hash = F.col(f"row_hash_{half}").bitwiseXOR(F.when(F.col("applied"), own_change).otherwise(0))
    return F.aggregate(
        "other_changes",
        initial_hash,
        lambda row_hash, change: row_hash.bitwiseXOR(hash_change(change.column, change.old, change.new)),
    )


def _encode_content(table: ColumnTable) -> Array:
    """Return codes for the distinct content hashes of `table`."""
    return columnar.combine_codes(
        factorize_values(table["content_high"])[1], factorize_values(table["content_low"])[1]
    )


def _list_other_changes(
    matches: ColumnTable, column_names: pa.Array, is_change: Array, row_changes: pa.ListArray
) -> pa.ListArray:
    """For each match, list the other changes of its row. Only a row hash needs them.

    `row_changes` lists for each match the indices of the matches that change its row.
    """
    match_indices = to_numpy(pc.list_parent_indices(row_changes))
    change_indices = to_numpy(row_changes.flatten())
    column_indices = to_numpy(matches["column_index"])
    has_row_hash = not matches["row_hash_0"].null_count
    # The cell of a suggestion may also have been normalized.
    is_own_change = is_change[match_indices] & (
        column_indices[match_indices] == column_indices[change_indices]
    )
    is_listed = ~is_own_change & has_row_hash
    changes = pa.StructArray.from_arrays(
        [column_names, matches["old"], matches["new"]], ["column", "old", "new"]
    )
    return columnar.collect_lists(
        match_indices[is_listed], changes.take(change_indices[is_listed]), len(row_changes)
    )


def _create_cell_updates(matches: ColumnTable, column_names: pa.Array, is_change: Array) -> ColumnTable:
    row_indices = pc.filter(matches["row_indices"], is_change)
    match_indices = np.flatnonzero(is_change)[to_numpy(pc.list_parent_indices(row_indices))]
    cells = columnar.take_rows({"column": column_names, "new": matches["new"]}, match_indices)
    return {"row_index": row_indices.flatten(), **cells}


def _create_row_updates(matches: ColumnTable, changes_by_content: pa.ListArray) -> ColumnTable:
    """`changes_by_content` lists for each content code the indices of the matches that change it."""
    offsets = to_numpy(changes_by_content.offsets)
    change_indices = to_numpy(changes_by_content.flatten())
    list_sizes = np.diff(offsets)
    starts = offsets[:-1][list_sizes > 0]
    further_counts = list_sizes[list_sizes > 0] - 1
    further_indices = np.delete(change_indices, starts)
    map_offsets = np.concatenate([[0], np.cumsum(further_counts)]).astype(np.int32)
    # A null offset gives a null map, which takes no memory in a broadcast.
    further_changes = pa.MapArray.from_arrays(
        pa.array(map_offsets, mask=np.append(further_counts == 0, False)),
        matches["column_index"].take(further_indices),
        matches["new"].take(further_indices),
    )
    first_columns = columnar.select_columns(matches, "content_high", "content_low", "column_index", "new")
    return columnar.take_rows(first_columns, change_indices[starts]) | {"further_changes": further_changes}
