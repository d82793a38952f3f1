"""Tracks the key hashes of a model's rows, so that an update counts each row exactly once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_numpy
from garf_spark.core.progress import logger
from garf_spark.core.settings import Settings
from garf_spark.counting import distinct_tuples
from garf_spark.counting.distinct_tuples import ID_HASH, KEY_HASH
from garf_spark.execution import block_types
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import generate_column_name
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.spark_compat import add_join_hint
from garf_spark.execution.table import SparkTable
from garf_spark.model.row_history import KEYS_SCHEMA, LearnedKeys
from garf_spark.profiling.column_selection import SCALAR_TYPES
from garf_spark.profiling.profiles import MIN_KEY_DISTINCT_RATIO
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.plan import DependencyPlan

# The memory of one key hash in a hash join.
KEY_HASH_BYTES = 48


def get_key_columns(settings: Settings) -> tuple[str, ...]:
    """Return `settings.key` with the tenant columns `settings.by`, because tenants may share a key."""
    return tuple(sorted({*settings.key, *settings.by})) if settings.key else ()


def create_identity_columns(table: SparkTable, plan: DependencyPlan, settings: Settings) -> dict[str, Column]:
    """Return the hashes with which `aggregate_distinct_tuples` distinguishes rows with equal values.

    Args:
        table: The rows.
        plan: Its columns with the role KEY are hashed as identifiers.
        settings: Names the key and the tenant columns.
    """
    identifier_names = {
        *settings.key,
        *(column.name for column in plan.columns if column.role is ColumnRole.KEY),
    }
    scalar_names = {
        field.name for field in table.dataframe.schema if isinstance(field.dataType, SCALAR_TYPES)
    }
    id_hash = F.xxhash64(F.lit(0), *table.to_text_columns(sorted(identifier_names & scalar_names)))
    return {ID_HASH: id_hash} | create_key_hash(table, settings)


def create_key_hash(table: SparkTable, settings: Settings) -> dict[str, Column]:
    """Return the column KEY_HASH for the rows of `table`, or no column if `settings` has no key."""
    key_columns = get_key_columns(settings)
    return {KEY_HASH: _hash_key(table, key_columns, settings)} if key_columns else {}


def drop_learned_rows(table: SparkTable, keys: LearnedKeys | None, settings: Settings) -> SparkTable:
    """Return `table` without the rows whose key is among `keys`, if `settings` names the same key columns."""
    if keys is None or keys.columns != get_key_columns(settings):
        return table
    learned_hash_name = generate_column_name()
    learned_hashes = keys.to_frame(table.dataframe.sparkSession).toDF(learned_hash_name)
    key_hash = _hash_key(table, keys.columns, settings)
    batch_hashes = table.dataframe.select(key_hash.alias(KEY_HASH)).dropna()
    keyed_count = batch_hashes.count()
    # The batch is the build side of each join, so that the model's keys are scanned and not shuffled.
    size_bytes = keyed_count * KEY_HASH_BYTES
    is_same_key = F.col(KEY_HASH) == F.col(learned_hash_name)
    matches = learned_hashes.join(add_join_hint(batch_hashes, size_bytes), is_same_key)
    learned_count = matches.count()
    if not learned_count:
        return table
    logger.info("Skipping %s rows whose key the model has learned.", f"{learned_count:,}")
    if learned_count == keyed_count:
        # The batch is a retry, so its rows with a blank key have been learned too.
        return replace(table, dataframe=table.dataframe.limit(0))
    matched_hashes = add_join_hint(matches.select(learned_hash_name), size_bytes)
    new_rows = table.dataframe.join(matched_hashes, key_hash == F.col(learned_hash_name), "left_anti")
    return replace(table, dataframe=new_rows)


def collect_first_keys(
    tuples: BlockDataset, row_count: int, settings: Settings, scratch: ScratchSpace
) -> LearnedKeys | None:
    """Return the keys of a new model's rows, or None if there is no key or it is not unique.

    Args:
        tuples: The output of `aggregate_distinct_tuples`.
        row_count: The number of rows behind `tuples`.
        settings: Names the key and the tenant columns.
        scratch: Where the hashes of a large table are materialized.
    """
    if not settings.key or distinct_tuples.count_keys(tuples) < MIN_KEY_DISTINCT_RATIO * row_count:
        return None
    return _merge_keys(LearnedKeys(get_key_columns(settings), np.empty(0, np.int64)), tuples, scratch)


def extend_keys(
    keys: LearnedKeys | None,
    tuples: BlockDataset,
    plan: DependencyPlan,
    settings: Settings,
    scratch: ScratchSpace,
) -> LearnedKeys | None:
    """Return the learned keys together with those of an update's rows.

    Args:
        keys: The model's keys, if it has any. They are returned unchanged if `settings` names another key.
        tuples: The output of `aggregate_distinct_tuples` for the new rows.
        plan: The model's column profiles.
        settings: Names the key and the tenant columns.
        scratch: Where the hashes of a large table are materialized.
    """
    key_columns = get_key_columns(settings)
    # One batch cannot show that a key is unique, but the profile of the learned rows can.
    is_unique = any(
        column.role is ColumnRole.KEY and column.name in set(settings.key) - set(settings.by)
        for column in plan.columns
    )
    if keys is None and is_unique:
        keys = LearnedKeys(key_columns, np.empty(0, np.int64))
    return _merge_keys(keys, tuples, scratch) if keys and keys.columns == key_columns else keys


def _merge_keys(keys: LearnedKeys, tuples: BlockDataset, scratch: ScratchSpace) -> LearnedKeys:
    blocks = tuples.filter_by_type(block_types.KEY_HASHES)
    if blocks.is_on_driver and isinstance(keys.hashes, np.ndarray):
        new_hashes = [to_numpy(block.table[KEY_HASH]) for block in blocks.collect_blocks()]
        return replace(keys, hashes=np.concatenate([keys.hashes, *new_hashes]))
    merged_hashes = blocks.to_dataframe(_extract_tables, KEYS_SCHEMA).union(keys.to_frame(blocks.spark))
    return replace(keys, hashes=scratch.materialize(merged_hashes))


def _extract_tables(blocks: Iterator[Block]) -> Iterator[ColumnTable]:
    return (block.table for block in blocks)


def _hash_key(table: SparkTable, key_columns: tuple[str, ...], settings: Settings) -> Column:
    """Hash the key as text, so that its type may change between batches. The hash of a blank key is null."""
    has_blank = F.array_contains(F.array(*table.to_text_columns(settings.key)), "")
    return F.when(~has_blank, F.xxhash64(*table.to_text_columns(key_columns)))
