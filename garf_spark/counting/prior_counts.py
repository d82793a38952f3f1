"""Filters and repartitions the RULE_COUNTS of a model or of an earlier round, for `reduce_counts`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.counting import time_ranges
from garf_spark.counting.lhs_keys import hash_lhs_keys
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import GROUP_HASHES, RULE_COUNTS
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset, SparkBlockDataset
from garf_spark.rules.plan import DependencyPlan

# The most hashes that the driver collects for a group filter. Beyond it, all groups are counted.
MAX_FILTER_HASHES = 10_000_000
# By dependency index, the key hashes of the LHS groups to count. A dependency without an entry is unfiltered.
GroupFilter = Mapping[int, partitioning.HashSet]


def can_build_group_filter(plan: DependencyPlan, tuple_count: int) -> bool:
    """Whether the driver can hold the hashes of the LHS groups of `tuple_count` tuples under `plan`."""
    max_dependencies_per_group = max(map(plan.group_by_dependency.count, set(plan.group_by_dependency)))
    return tuple_count * max_dependencies_per_group <= MAX_FILTER_HASHES


def build_group_filter(tuples: BlockDataset, plan: DependencyPlan, max_tuple_count: int) -> GroupFilter:
    """Return a filter for the LHS groups that contain the tuples.

    Args:
        tuples: UNRESOLVED_TUPLES blocks.
        plan: The dependencies. Refinements get no entry.
        max_tuple_count: An upper bound on the number of tuples. If it is too large, nothing is filtered.
    """
    if not can_build_group_filter(plan, max_tuple_count):
        return {}

    def hash_groups(blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            for dependency_index, hashes in hash_lhs_keys(block.table, plan, block.column_group).items():
                table = columnar.create_table(lhs_hash=hashes)
                yield Block(GROUP_HASHES, *block.partition_key, table, dependency_index)

    indices = [index for index in range(len(plan.dependencies)) if index not in plan.parent_by_refinement]
    return collect_group_filter(tuples.map_blocks(hash_groups), indices)


def collect_group_filter(group_hashes: BlockDataset, dependency_indices: list[int]) -> GroupFilter:
    """Collect `group_hashes`, blocks of GROUP_HASHES, into a filter for each of `dependency_indices`."""
    arrays: dict[int, list[Array]] = {index: [np.zeros(0, np.uint64)] for index in dependency_indices}
    for block in group_hashes.collect_blocks():
        if block.dependency_index in arrays:
            arrays[block.dependency_index].append(to_numpy(block.table["lhs_hash"]))
    return {index: partitioning.HashSet(np.concatenate(hashes)) for index, hashes in arrays.items()}


def partition_prior_counts(
    rule_counts: BlockDataset, context: ExecutionContext, group_filter: GroupFilter
) -> BlockDataset:
    """Return the `rule_counts` that pass `group_filter`, split by key into the partitions of `context`."""
    get_group_filter = rule_counts.broadcast_value(group_filter)
    partition_counts = context.partition_counts

    def filter_and_partition(blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            table = block.table
            hashes = partitioning.hash_strings(table["key"])
            if block.dependency_index in get_group_filter():
                is_selected = get_group_filter()[block.dependency_index].contains(hashes)
                table = columnar.filter_rows(table, is_selected)
                hashes = hashes[is_selected]
            partition_count = partition_counts[block.column_group]
            for partition_id, rows in partitioning.partition_table(table, hashes, partition_count):
                yield Block(RULE_COUNTS, block.column_group, partition_id, rows, block.dependency_index)

    blocks = rule_counts.map_blocks(filter_and_partition)
    return blocks.collect_to_driver() if context.is_on_driver else blocks


def replace_groups(
    rule_counts: BlockDataset, new_counts: BlockDataset, context: ExecutionContext, group_filter: GroupFilter
) -> BlockDataset:
    """Replace some LHS groups of a model, and copy the others without aggregating them again.

    Args:
        rule_counts: The model's RULE_COUNTS, in the partitions of `context`.
        new_counts: The RULE_COUNTS of the groups that pass `group_filter`, in any partitions.
        context: Runs the stage.
        group_filter: The groups to replace. A dependency without an entry is replaced in full.
    """
    blocks = rule_counts + partition_prior_counts(new_counts, context, {}).map_blocks(_mark_as_new)
    get_group_filter = blocks.broadcast_value(group_filter)

    def merge_partition(partition_blocks: list[Block]) -> Iterator[Block]:
        tables_by_dependency: dict[int, list[ColumnTable]] = {}
        for block in partition_blocks:
            table = block.table
            if block.source_partition_id < 0:
                if block.dependency_index not in get_group_filter():
                    continue
                hashes = partitioning.hash_strings(table["key"])
                table = columnar.filter_rows(
                    table, ~get_group_filter()[block.dependency_index].contains(hashes)
                )
            tables_by_dependency.setdefault(block.dependency_index, []).append(table)
        for dependency_index, tables in tables_by_dependency.items():
            partition_key = partition_blocks[0].partition_key
            yield Block(RULE_COUNTS, *partition_key, columnar.concat_tables(tables), dependency_index)

    return context.run_stage(blocks, merge_partition)


def _mark_as_new(blocks: Iterator[Block]) -> Iterator[Block]:
    """A stored block has no source partition."""
    return (replace(block, source_partition_id=0) for block in blocks)


def read_version_1_counts(read_table: Callable[[str, str], DataFrame], plan: DependencyPlan) -> BlockDataset:
    """Return the RULE_COUNTS of a model of format version 1, which has a Parquet row for each value count.

    Args:
        read_table: Reads a table of the model, given its name and its DDL schema.
        plan: The model's dependencies.
    """
    time_names = time_ranges.get_column_names(len(plan.time_columns))
    time_fields = "".join(f", {name} bigint" for name in time_names)
    counts = read_table(
        "counts.parquet",
        f"shape int, key string, value string, n bigint, total bigint, leads boolean{time_fields}",
    )
    confidences = read_table(
        "confidences.parquet", "shape int, key string, confidence double, objection float"
    )
    rows = counts.join(confidences, ["shape", "key"], "left").select(
        *("shape", "key", "value", "n", "total", "leads"),
        *(F.coalesce(name, F.lit(time_ranges.get_missing_time(name))).alias(name) for name in time_names),
        F.coalesce("confidence", F.lit(float("nan"))).alias("confidence"),
        F.coalesce("objection", F.lit(0).cast("float")).alias("objection"),
    )
    return SparkBlockDataset.from_rows(rows, partial(_split_by_dependency, plan))


def _split_by_dependency(plan: DependencyPlan, rows: ColumnTable) -> Iterator[Block]:
    for dependency_index in pc.unique(rows["shape"]).to_pylist():
        is_selected = to_numpy(rows["shape"]) == dependency_index
        table = columnar.filter_rows(columnar.drop_columns(rows, "shape"), is_selected)
        yield Block(RULE_COUNTS, plan.group_by_dependency[dependency_index], 0, table, dependency_index)
