"""Joins the proposals, which are about distinct tuples, with the table rows that have those tuples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.cocleaning.totals import RepairTotals
from garf_spark.core.arrays import Array, factorize_values, find_indices, to_numpy
from garf_spark.counting.distinct_tuples import create_tuple_hash, create_used_texts
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import (
    CANDIDATE_ROWS,
    JOIN_NORMALIZATIONS,
    JOIN_PROPOSALS,
    NORMALIZATIONS,
    ROW_MATCHES,
)
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import generate_column_name, get_char_lengths, to_column
from garf_spark.execution.table import SparkTable
from garf_spark.repair.bloom_filter import BloomFilter
from garf_spark.repair.proposal_merging import drop_long_cells, merge_proposal_tables
from garf_spark.repair.row_changes import create_guard_columns
from garf_spark.repair.row_identity import (
    HASH_HALVES,
    create_content_hash,
    create_key_text,
    create_row_hash,
    get_row_identity_mode,
)
from garf_spark.rules.plan import DependencyPlan

# The characters of `null_flags`. A field of a null struct has no cell that could be changed or listed.
_VALUE_FLAG = "0"
NULL_FLAG = "1"
NULL_STRUCT_FLAG = "2"


def match_rows(
    table: SparkTable,
    plan: DependencyPlan,
    context: ExecutionContext,
    proposals: BlockDataset,
    totals: RepairTotals,
    key: Sequence[str],
    threshold: float,
) -> BlockDataset:
    """Scan the table through a Bloom filter, and hash-join the remaining rows with the proposals.

    Args:
        table: The rows that may change.
        plan: The column groups.
        context: A context from `resize_for_row_matches`.
        proposals: NORMALIZATIONS, FINAL_PROPOSALS and PENDING_PROPOSALS.
        totals: The size of `proposals`, and its skewed tuples.
        key: The columns that identify a row in the audit table.
        threshold: The minimum probability of a proposal that is applied.

    Returns:
        ROW_MATCHES, partitioned so that all proposals for one row are together.
    """
    lengths_by_name = get_char_lengths(table.dataframe.schema)
    join = ProposalJoin(
        used_columns=plan.get_used_columns(),
        partition_count=context.partition_counts[0],
        skewed_hashes=np.array(sorted(totals.skewed_hashes), np.int64),
        get_file_offset=table.row_locator.get_file_offset if table.row_locator else None,
        threshold=threshold,
        char_lengths={
            index: lengths_by_name[column.name]
            for index, column in enumerate(plan.columns)
            if column.name in lengths_by_name
        },
    )
    bloom_filter = BloomFilter.from_blocks(proposals, totals.proposal_count)
    candidate_rows = _select_candidate_rows(table, plan, key, sorted(totals.column_groups), bloom_filter)
    row_blocks = context.map_rows(candidate_rows, join.partition_rows)
    proposal_blocks = proposals.map_blocks(join.partition_proposals)
    return context.shuffle_and_apply(row_blocks + proposal_blocks, join.join_partition)


def _select_candidate_rows(
    table: SparkTable,
    plan: DependencyPlan,
    key: Sequence[str],
    column_groups: list[int],
    bloom_filter: BloomFilter,
) -> DataFrame:
    """Return each row once for each of its tuples in `column_groups` that passes `bloom_filter`."""
    group_name, hash_name, struct_name, file_name, row_index_name = (generate_column_name() for _ in range(5))
    texts = create_used_texts(plan)
    tuple_hashes = (create_tuple_hash(plan, group, texts) for group in column_groups)
    high_hashes, low_hashes = zip(*tuple_hashes, strict=True)
    # Nondeterministic expressions, or Spark would recompute each hash wherever the filter reads it.
    hash_columns = {
        generate_column_name(): F.when(F.spark_partition_id() >= 0, hash_high).otherwise(0)
        for hash_high in high_hashes
    }
    locator = table.row_locator
    locator_columns = {file_name: locator.file_uri, row_index_name: locator.row_index} if locator else {}
    input_names = select_input_columns(table, plan, key)
    added_columns = (expression.alias(name) for name, expression in (hash_columns | locator_columns).items())
    rows = table.dataframe.select(*map(to_column, input_names), *added_columns)
    rows = bloom_filter.filter_rows(rows, [F.col(name) for name in hash_columns])

    # Spark copies a row for each column group, which is fast only if the row is a single struct.
    # Each field must be read later: Spark drops the wrong column if it prunes a struct below `posexplode`.
    guard_columns = create_guard_columns(table)
    guard_names = {name: generate_column_name() for name in guard_columns}
    unguarded_table = replace(table, merge_partition_columns=None)
    row_struct = F.struct(
        *map(to_column, [*select_input_columns(unguarded_table, plan, key), *locator_columns]),
        *(expression.alias(guard_names[name]) for name, expression in guard_columns.items()),
    ).alias(struct_name)
    rows = rows.select(row_struct, F.array(*hash_columns).alias(hash_name))
    rows = rows.select(struct_name, F.posexplode(hash_name).alias(group_name, hash_name))
    rows = bloom_filter.filter_rows(rows, [F.col(hash_name)]).select(
        f"{struct_name}.*", group_name, hash_name
    )

    projection = create_row_columns(unguarded_table, plan, key)
    projection |= {name: F.col(field_name) for name, field_name in guard_names.items()}
    projection |= {"hash_low": F.array(*low_hashes)[F.col(group_name)], "hash_high": F.col(hash_name)}
    if locator:
        projection |= {"file_uri": F.col(file_name), "row_index": F.col(row_index_name)}
    elif table.position_column:
        projection["row_index"] = projection["position"]
    rows = rows.select(*(expression.alias(name) for name, expression in projection.items()))
    return add_identity_hash(rows)


def add_identity_hash(rows: DataFrame) -> DataFrame:
    """Add `identity_hash` to `rows`, which have the columns of `create_row_columns`."""
    return rows.withColumn(
        "identity_hash", F.xxhash64("row", "position", "row_hash_0", "content_low", "null_flags")
    )


def select_input_columns(table: SparkTable, plan: DependencyPlan, key: Sequence[str]) -> list[str]:
    """Return the names of the columns to read. A row hash and a guard need all of them."""
    reads_all = get_row_identity_mode(table, key) == "hash" or table.merge_partition_columns is not None
    used_names = [plan.columns[column].name for column in plan.get_used_columns()]
    required_names = {
        *(table.columns if reads_all else key),
        table.position_column,
        *used_names,
        *table.get_presence_columns(used_names).values(),
    }
    return [name for name in table.dataframe.columns if name in required_names]


def create_row_columns(table: SparkTable, plan: DependencyPlan, key: Sequence[str]) -> dict[str, Column]:
    """Return the columns of CANDIDATE_ROWS that do not depend on the column group."""
    null_long = F.lit(None).cast("long")
    position = F.col(table.position_column) if table.position_column else null_long
    has_row_hash = get_row_identity_mode(table, key) == "hash"
    content_high, content_low = create_content_hash(table, plan)
    null_flags = [_create_null_flag(table, plan.columns[column].name) for column in plan.get_used_columns()]
    return {
        "row": create_key_text(table, key) if key else position.cast("string"),
        "position": position,
        **{
            f"row_hash_{half}": create_row_hash(table, half) if has_row_hash else null_long
            for half in HASH_HALVES
        },
        "content_high": content_high,
        "content_low": content_low,
        "null_flags": F.concat(*null_flags),
        **create_guard_columns(table),
    }


def _create_null_flag(table: SparkTable, name: str) -> Column:
    """Return the character of `null_flags` for the column `name`. Rules read null as the empty string."""
    flag = F.when(to_column(name).isNotNull(), _VALUE_FLAG)
    if presence_column := table.get_presence_columns([name]).get(name):
        flag = flag.when(~F.col(presence_column), NULL_STRUCT_FLAG)
    return flag.otherwise(NULL_FLAG)


@dataclass(frozen=True)
class ProposalJoin:
    """A shuffled hash join of rows and proposals on the 128-bit tuple hash.

    Attributes:
        used_columns: The column index of each character of `null_flags`.
        partition_count: The number of partitions of the join and of its output.
        skewed_hashes: The tuples whose rows are spread over all partitions, with replicated proposals.
        get_file_offset: For a directory of files, returns the index of the first row of a file.
        char_lengths: The length of each CHAR(n) column, by column index.
        threshold: The minimum probability of a proposal that is applied.
    """

    used_columns: list[int]
    partition_count: int
    skewed_hashes: Array
    get_file_offset: Callable[[str], int] | None
    char_lengths: Mapping[int, int]
    threshold: float

    def partition_proposals(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Convert `blocks` to JOIN_NORMALIZATIONS if they are normalizations, and else to JOIN_PROPOSALS."""
        for block in blocks:
            proposals = drop_long_cells(block.table)
            hashes = to_numpy(proposals["hash_high"])
            is_skewed = np.isin(hashes, self.skewed_hashes)
            unskewed = columnar.filter_rows(proposals, ~is_skewed)
            partitions = list(
                partitioning.partition_table(unskewed, hashes[~is_skewed], self.partition_count)
            )
            if is_skewed.any():
                partitions += enumerate([columnar.filter_rows(proposals, is_skewed)] * self.partition_count)
            block_type = JOIN_NORMALIZATIONS if block.block_type == NORMALIZATIONS else JOIN_PROPOSALS
            for partition_id, table in partitions:
                yield Block(block_type, 0, partition_id, table)

    def partition_rows(self, rows: ColumnTable) -> Iterator[Block]:
        """Convert a chunk of `rows` from `_select_candidate_rows` to CANDIDATE_ROWS."""
        rows = merge_duplicates(add_copy_columns(rows, self.get_file_offset), "hash_high")
        tuple_hashes = to_numpy(rows["hash_high"])
        is_skewed = np.isin(tuple_hashes, self.skewed_hashes)
        hashes = np.where(is_skewed, to_numpy(rows["identity_hash"]), tuple_hashes)
        for partition_id, table in partitioning.partition_table(rows, hashes, self.partition_count):
            yield Block(CANDIDATE_ROWS, 0, partition_id, table)

    def join_partition(self, blocks: list[Block]) -> Iterator[Block]:
        """Join the CANDIDATE_ROWS and the JOIN_PROPOSALS in `blocks`, and yield ROW_MATCHES by row."""
        row_tables = select_tables(blocks, CANDIDATE_ROWS)
        repairs = select_tables(blocks, JOIN_PROPOSALS)
        normalizations = select_tables(blocks, JOIN_NORMALIZATIONS)
        if not row_tables or not (repairs or normalizations):
            return
        rows = merge_duplicates(columnar.concat_tables(row_tables), "hash_high")
        proposals = merge_proposal_tables(repairs, normalizations, self.threshold)
        proposals = pad_char_values(proposals, self.char_lengths)
        row_indices, proposal_indices = find_equal_pairs(rows["hash_high"], proposals["hash_high"])
        is_match = (
            to_numpy(rows["hash_low"])[row_indices] == to_numpy(proposals["hash_low"])[proposal_indices]
        )
        flag_indices = np.searchsorted(self.used_columns, to_numpy(proposals["column_index"]))
        null_flags = read_flags(rows["null_flags"], row_indices, flag_indices[proposal_indices])
        is_match &= null_flags != ord(NULL_STRUCT_FLAG)
        identity_hashes = to_numpy(rows["identity_hash"])[row_indices[is_match]]
        partition_ids = partitioning.compute_partition_ids(identity_hashes, self.partition_count)
        order, end_offsets = partitioning.sort_by_partition(partition_ids)
        row_indices = row_indices[is_match][order]
        proposal_indices = proposal_indices[is_match][order]

        row_columns = columnar.drop_columns(rows, "hash_high", "hash_low", "null_flags")
        matches = columnar.take_rows(row_columns, row_indices)
        matches |= columnar.take_rows(
            columnar.drop_columns(proposals, "hash_high", "hash_low"), proposal_indices
        )
        matches["was_null"] = pa.array(null_flags[is_match][order] == ord(NULL_FLAG))
        for partition_id, table in partitioning.slice_partitions(matches, end_offsets):
            yield Block(ROW_MATCHES, 0, partition_id, table)


def pad_char_values(proposals: ColumnTable, char_lengths: Mapping[int, int]) -> ColumnTable:
    """Pad each new value to its column's entry in `char_lengths`, and drop what then changes nothing."""
    for column_index, length in char_lengths.items():
        # The empty string clears the cell.
        is_text = pc.not_equal(proposals["new"], "").fill_null(False)
        is_in_column = pc.and_(pc.equal(proposals["column_index"], column_index), is_text)
        new_values = pc.if_else(is_in_column, pc.utf8_rpad(proposals["new"], length), proposals["new"])
        is_unchanged = pc.and_(is_in_column, pc.equal(new_values, proposals["old"])).fill_null(False)
        proposals = columnar.filter_rows(proposals | {"new": new_values}, ~to_numpy(is_unchanged))
    return proposals


def add_copy_columns(rows: ColumnTable, get_file_offset: Callable[[str], int] | None) -> ColumnTable:
    """Add `copies` to a chunk of `rows`, and convert its `row_index` and `file_uri` to `row_indices`.

    `get_file_offset` is that of the table's `RowLocator`, if it has one.
    """
    rows = rows | columnar.create_table(copies=np.ones(columnar.count_rows(rows), np.int64))
    if "row_index" not in rows:
        return rows
    row_indices = to_numpy(rows["row_index"])
    if get_file_offset:
        file_uris, file_codes = factorize_values(rows["file_uri"])
        row_indices = row_indices + np.array(list(map(get_file_offset, file_uris.to_pylist())))[file_codes]
    index_lists = pa.ListArray.from_arrays(np.arange(len(row_indices) + 1, dtype=np.int32), row_indices)
    return columnar.drop_columns(rows, "file_uri", "row_index") | {"row_indices": index_lists}


def merge_duplicates(rows: ColumnTable, column_name: str) -> ColumnTable:
    """Merge the `rows` with equal `identity_hash` and `column_name`, with their `copies` and indices."""
    codes = columnar.combine_codes(
        factorize_values(rows["identity_hash"])[1], factorize_values(rows[column_name])[1]
    )
    representatives = columnar.select_representatives(codes)
    distinct_count = len(representatives)
    if distinct_count == len(codes):
        return rows
    merged = columnar.create_table(
        copies=columnar.sum_by_code(codes, to_numpy(rows["copies"]), distinct_count)
    )
    if "row_indices" in rows:
        item_codes = codes[to_numpy(pc.list_parent_indices(rows["row_indices"]))]
        merged["row_indices"] = columnar.collect_lists(
            item_codes, rows["row_indices"].flatten(), distinct_count
        )
    return columnar.take_rows(columnar.drop_columns(rows, *merged), representatives) | merged


def find_equal_pairs(left: pa.Array, right: pa.Array) -> tuple[Array, Array]:
    """Return the indices in `left` and in `right` of all pairs of equal values."""
    distinct_values, right_codes = factorize_values(right)
    left_codes = find_indices(left, distinct_values)
    matched = np.flatnonzero(left_codes >= 0)
    indices_by_code = columnar.collect_lists(
        right_codes, pa.array(np.arange(len(right))), len(distinct_values)
    )
    right_indices = indices_by_code.take(left_codes[matched])
    return matched[to_numpy(pc.list_parent_indices(right_indices))], to_numpy(right_indices.flatten())


def read_flags(flag_strings: pa.Array, string_indices: Array, flag_indices: Array) -> Array:
    """Return the byte at each pair of `string_indices` and `flag_indices`."""
    _, offset_buffer, character_buffer = flag_strings.buffers()
    starts = np.frombuffer(offset_buffer, np.int32, len(flag_strings), 4 * flag_strings.offset)
    flags: Array = np.frombuffer(character_buffer, np.uint8)[starts[string_indices] + flag_indices]
    return flags
