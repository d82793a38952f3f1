"""One pass that aggregates a table into distinct tuples, for all column groups at once.

For each column group this is `SELECT <columns>, count(*), min(<time>), max(<time>) GROUP BY <columns>`. All
later stages read the distinct tuples instead of the rows.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.counting import time_ranges
from garf_spark.counting.tuple_normalization import TupleNormalizer
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_schema import BlockType
from garf_spark.execution.block_types import (
    ID_CHECKSUMS,
    KEY_COUNTS,
    KEY_HASHES,
    UNRESOLVED_TUPLES,
    VALUE_CHECKSUMS,
)
from garf_spark.execution.blocks import Block, select_blocks, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import get_char_varchar_types, to_column, to_text_column
from garf_spark.execution.limits import MAX_CELL_BYTES
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.profiling.dates import to_timestamp_column
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.rules.plan import DependencyPlan

# The names of the optional input columns that identify the rows that a model learns.
ID_HASH = "id_hash"
KEY_HASH = "key_hash"
_DIGEST_PREFIX = "<long cell #"


def aggregate_distinct_tuples(
    frame: DataFrame,
    plan: DependencyPlan,
    normalizer: RowNormalizer,
    context: ExecutionContext,
    identity_columns: Mapping[str, Column] | None = None,
    can_propose_changes: bool = True,
) -> BlockDataset:
    """Aggregate the rows into distinct tuples: once within each chunk, and again after a shuffle.

    Args:
        frame: The rows.
        plan: The column groups, tenant columns and time columns.
        normalizer: Rewrites the values of the distinct tuples.
        context: Runs the stage.
        identity_columns: The expression for ID_HASH and, optionally, KEY_HASH, if a model learns the rows.
        can_propose_changes: If False, the rewrites of `normalizer` are only evidence.

    Returns:
        One UNRESOLVED_TUPLES and one VALUE_CHECKSUMS block for each non-empty partition. ID_HASH adds
        ID_CHECKSUMS, and KEY_HASH adds KEY_HASHES and KEY_COUNTS. A partition with rewritten values adds
        NORMALIZATIONS, ROUND_TOTALS and SKEWED_TUPLES.
    """
    projection = create_tuple_projection(plan)
    projection += [
        to_timestamp_column(plan.columns[column]).alias(f"time_{time_index}")
        for time_index, column in enumerate(plan.time_columns)
    ]
    projection += [expression.alias(name) for name, expression in (identity_columns or {}).items()]
    chunk_tuples = context.map_rows(
        frame.select(*projection), partial(aggregate_chunk, plan, context.partition_counts)
    )
    tuple_normalizer = TupleNormalizer(
        plan,
        chunk_tuples.broadcast_value(normalizer),
        can_propose_changes,
        get_max_lengths(frame, plan),
        contains_digest,
        context.config.skewed_tuple_rows,
    )
    return context.run_stage(chunk_tuples, partial(aggregate_partition, tuple_normalizer))


def create_tuple_projection(plan: DependencyPlan) -> list[Column]:
    """Return the text of each column that `plan` uses, and the tuple hash of each of its column groups."""
    text_by_column = create_used_texts(plan)
    projection = [text.alias(str(column)) for column, text in text_by_column.items()]
    for column_group in range(len(plan.column_groups)):
        hash_high, hash_low = create_tuple_hash(plan, column_group, text_by_column)
        projection += [
            hash_high.alias(f"hash_high_{column_group}"),
            hash_low.alias(f"hash_low_{column_group}"),
        ]
    return projection


def collect_fingerprints(tuples: BlockDataset) -> tuple[str, str]:
    """Return order-independent hashes of the values and of the identifiers of the rows behind `tuples`."""
    blocks = tuples.filter_by_type(VALUE_CHECKSUMS, ID_CHECKSUMS).collect_blocks()
    return f"{_add_sums(blocks, VALUE_CHECKSUMS):016x}", f"{_add_sums(blocks, ID_CHECKSUMS):016x}"


def count_keys(tuples: BlockDataset) -> int:
    """Return the number of distinct non-blank row keys among the rows behind `tuples`."""
    return _add_sums(tuples.filter_by_type(KEY_COUNTS).collect_blocks(), KEY_COUNTS)


def create_text_columns(plan: DependencyPlan, column_indices: Iterable[int]) -> list[Column]:
    """Return the columns of `plan` at `column_indices` as the text that rules read."""
    return [_create_bounded_text(plan.columns[column]) for column in column_indices]


def create_used_texts(plan: DependencyPlan) -> dict[int, Column]:
    """Return the text of each column that `plan` uses, by index. For a wide table this takes seconds."""
    return {column: _create_bounded_text(plan.columns[column]) for column in plan.get_used_columns()}


def contains_digest(values: pa.Array) -> Array:
    """Whether each of `values` is the digest of a long cell, or was derived from one."""
    return to_numpy(pc.match_substring(values, _DIGEST_PREFIX).fill_null(False))


def create_hash_columns(*values: Column) -> tuple[Column, Column]:
    """Return the two halves of a 128-bit hash of `values`."""
    return F.xxhash64(*values), F.xxhash64(F.lit(1), *values)


def create_tuple_hash(
    plan: DependencyPlan, column_group: int, text_by_column: Mapping[int, Column]
) -> tuple[Column, Column]:
    """Return `hash_high` and `hash_low` of an input row's distinct tuple in `column_group` of `plan`.

    `text_by_column` is a result of `create_used_texts`.
    """
    columns = (*plan.tenant_columns, *plan.column_groups[column_group])
    return create_hash_columns(F.lit(column_group), *(text_by_column[column] for column in columns))


def _create_bounded_text(profile: ColumnProfile) -> Column:
    """A digest replaces a long cell, which must neither count as a blank nor exhaust a worker's memory."""
    text = to_text_column(profile.name, profile.data_type)
    if not profile.data_type.startswith(("string", "char", "varchar")):
        return text
    digest = F.concat(F.lit(_DIGEST_PREFIX), F.hex(F.xxhash64(text)), F.lit(">"))
    return F.when(F.octet_length(to_column(profile.name)) > MAX_CELL_BYTES, digest).otherwise(text)


def get_max_lengths(frame: DataFrame, plan: DependencyPlan) -> dict[int, int]:
    """Return the n of each CHAR(n) or VARCHAR(n) column of `frame`, by its index in `plan`."""
    declared_types = get_char_varchar_types(frame.schema)
    return {
        index: int(match[1])
        for index, column in enumerate(plan.columns)
        if (match := re.match(r"(?:var)?char\((\d+)\)", declared_types.get(column.name, "")))
    }


def _add_sums(blocks: Iterable[Block], block_type: BlockType) -> int:
    return int(sum(table["sum"][0].as_py() for table in select_tables(blocks, block_type)) % 2**64)


def aggregate_chunk(
    plan: DependencyPlan, partition_counts: tuple[int, ...], rows: ColumnTable
) -> Iterator[Block]:
    """The map side of the aggregation: split `rows` into `partition_counts` for each group of `plan`."""
    measures = {"n": pa.array(np.ones(columnar.count_rows(rows), np.int64))}
    for name in time_ranges.get_column_names(len(plan.time_columns)):
        time_index = name.partition("_")[2]
        measures[name] = pc.fill_null(rows[f"time_{time_index}"], time_ranges.get_missing_time(name))
    for column_group, members in enumerate(plan.column_groups):
        values = {str(column): rows[str(column)] for column in (*plan.tenant_columns, *members)}
        hashes = {name: rows[f"{name}_{column_group}"] for name in ("hash_high", "hash_low")}
        for partition_id, tuples in group_by_hash(values | hashes | measures, partition_counts[column_group]):
            yield Block(UNRESOLVED_TUPLES, column_group, partition_id, tuples)
    if ID_HASH in rows:
        checksum = to_numpy(rows[ID_HASH]).view(np.uint64).sum(keepdims=True)
        yield Block(ID_CHECKSUMS, 0, 0, columnar.create_table(sum=checksum))
    if KEY_HASH in rows:
        key_hashes = rows[KEY_HASH].drop_null()
        partitions = partitioning.partition_table(
            {KEY_HASH: key_hashes}, to_numpy(key_hashes), partition_counts[0]
        )
        for partition_id, table in partitions:
            yield Block(KEY_HASHES, 0, partition_id, table)


def aggregate_partition(tuple_normalizer: TupleNormalizer, blocks: list[Block]) -> Iterator[Block]:
    """The reduce side of the aggregation: merge `blocks`, and apply `tuple_normalizer`."""
    partition_key = blocks[0].partition_key
    yield from select_blocks(blocks, ID_CHECKSUMS)
    if key_tables := select_tables(blocks, KEY_HASHES):
        key_hashes = pc.unique(columnar.concat_tables(key_tables)[KEY_HASH])
        yield Block(KEY_HASHES, *partition_key, {KEY_HASH: key_hashes})
        yield Block(KEY_COUNTS, *partition_key, {"sum": pa.array([len(key_hashes)])})
    tuple_tables = select_tables(blocks, UNRESOLVED_TUPLES)
    if not tuple_tables:
        return
    ((_, tuples),) = group_by_hash(columnar.concat_tables(tuple_tables), 1)
    # Spark does not check that strings are valid UTF-8.
    for column in tuples.values():
        column.validate(full=True)
    yield from tuple_normalizer.normalize_tuples(partition_key, tuples)
    checksums = to_numpy(tuples["hash_low"]).view(np.uint64) * to_numpy(tuples["n"]).view(np.uint64)
    # Equal values with other dates are different rows.
    for times in time_ranges.select_time_ranges(tuples).values():
        checksums += partitioning.mix_hash(to_numpy(times) ^ to_numpy(tuples["hash_high"]))
    yield Block(VALUE_CHECKSUMS, *partition_key, columnar.create_table(sum=checksums.sum(keepdims=True)))


def group_by_hash(table: ColumnTable, partition_count: int) -> Iterator[tuple[int, ColumnTable]]:
    """Merge the rows of `table` with equal `hash_high`, and split the result into `partition_count` ranges.

    If two distinct tuples collide, one is miscounted, and `hash_low` prevents changes to its rows.
    """
    hashes = to_numpy(table["hash_high"]).view(np.uint64)
    # Sorting is faster than a hash table here, and partitions are ranges of the sorted hashes.
    order = np.argsort(hashes)
    hashes = hashes[order]
    run_starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]]))
    functions: dict[str, np.ufunc] = {"n": np.add}
    functions |= {
        name: time_ranges.get_aggregate_function(name) for name in time_ranges.select_time_ranges(table)
    }
    measures = {
        name: function.reduceat(to_numpy(table[name])[order], run_starts)
        for name, function in functions.items()
    }
    tuples = columnar.take_rows(columnar.drop_columns(table, *measures), order[run_starts])
    partition_sizes = np.bincount(partitioning.compute_partition_ids(hashes[run_starts], partition_count))
    return partitioning.slice_partitions(
        tuples | columnar.create_table(**measures), np.cumsum(partition_sizes)
    )
