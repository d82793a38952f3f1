"""The executor side of `transform`: all stages of `apply`, run in one process on one chunk of rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.proposals import is_applied
from garf_spark.cocleaning.user_rules.decisions import apply_decisions
from garf_spark.core.arrays import Array, factorize_values, find_indices, is_in_sorted, to_numpy
from garf_spark.core.progress import SilentProgress
from garf_spark.core.settings import Settings
from garf_spark.counting import distinct_tuples
from garf_spark.counting.count_index import CountIndex
from garf_spark.counting.tuple_normalization import TupleNormalizer
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.execution import columnar
from garf_spark.execution.block_types import NORMALIZATIONS
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.repair.proposal_merging import drop_long_cells, merge_proposal_tables

# The most pairs of row and dependency in a chunk. It bounds a worker's memory at a few hundred megabytes.
MAX_CHUNK_COUNTS = 4_000_000
# A worker caches the hashes of about this many tuples, in 32 MB.
MAX_CACHED_TUPLES = 4_000_000
# Blocks in the memory of a worker need neither a session nor scratch space.
_NOT_IN_WORKER: Any = None


@dataclass
class ChunkRepairer:
    """The state that `transform` broadcasts, and that a Python worker keeps from one task to the next.

    Attributes:
        parameters: The model's parameters.
        settings: The settings of the call.
        max_lengths: The n of each CHAR(n) or VARCHAR(n) column, by column index.
        output_columns: The indices of the columns that may change.
    """

    parameters: ModelParameters
    settings: Settings
    max_lengths: Mapping[int, int]
    output_columns: list[int]
    # Sorted. The repairs of a tuple depend only on the model, so one without any is not scored again.
    _unchanged_hashes: Array = field(default_factory=lambda: np.zeros(0, np.int64), init=False)

    def repair_batches(
        self, count_index: CountIndex, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        """For each row of `batches`, from `create_tuple_projection`, yield each new value or null.

        `count_index` has the model's counts.
        """
        max_row_count = max(MAX_CHUNK_COUNTS // len(self.parameters.plan.dependencies), 1)
        for rows in columnar.coalesce_batches(batches):
            row_count = columnar.count_rows(rows)
            # Equal sizes, since a small remainder would cost the same number of calls.
            chunk_size = math.ceil(row_count / math.ceil(row_count / max_row_count))
            for start in range(0, row_count, chunk_size):
                chunk = columnar.slice_rows(rows, start, start + chunk_size)
                yield pa.RecordBatch.from_pydict(self._find_new_values(count_index, chunk))

    @cached_property
    def _row_normalizer(self) -> RowNormalizer:
        return self.parameters.create_row_normalizer()

    @cached_property
    def _classifier(self) -> FindingClassifier:
        return FindingClassifier.from_parameters(self.parameters, self.parameters.plan)

    def _find_new_values(self, count_index: CountIndex, rows: ColumnTable) -> ColumnTable:
        no_values = pa.nulls(columnar.count_rows(rows), pa.string())
        new_values = {str(column): no_values for column in self.output_columns}
        tuple_blocks = list(self._select_uncached_tuples(rows))
        blocks = self._propose_repairs(count_index, tuple_blocks) if tuple_blocks else []
        for tuple_block in tuple_blocks:
            column_group = tuple_block.column_group
            hashes = to_numpy(tuple_block.table["hash_high"])
            if group_blocks := [block for block in blocks if block.column_group == column_group]:
                changes = self._select_changes(group_blocks)
                new_values |= _join_changes(rows, column_group, changes)
                hashes = hashes[find_indices(tuple_block.table["hash_high"], changes["hash_high"]) < 0]
            if len(self._unchanged_hashes) < MAX_CACHED_TUPLES:
                # A stable sort merges sorted runs in linear time.
                self._unchanged_hashes = np.sort(np.append(self._unchanged_hashes, hashes), kind="stable")
        return new_values

    def _select_uncached_tuples(self, rows: ColumnTable) -> Iterator[Block]:
        """Yield the distinct tuples of `rows` that may need a repair, in one block for each column group."""
        plan = self.parameters.plan
        # The model's counts alone are evidence, so the times of these rows are not read.
        no_times = pa.nulls(columnar.count_rows(rows), pa.int64())
        times = {f"time_{index}": no_times for index in range(len(plan.time_columns))}
        for block in distinct_tuples.aggregate_chunk(plan, (1,) * len(plan.column_groups), rows | times):
            is_uncached = ~is_in_sorted(to_numpy(block.table["hash_high"]), self._unchanged_hashes)
            if is_uncached.any():
                yield replace(block, table=columnar.filter_rows(block.table, is_uncached))

    def _propose_repairs(self, count_index: CountIndex, tuple_blocks: list[Block]) -> list[Block]:
        """Normalize and co-clean `tuple_blocks`, and return the blocks of `get_proposals`."""
        plan = self.parameters.plan
        config = ExecutionConfig()
        partition_counts = (1,) * len(plan.column_groups)
        context = ExecutionContext(_NOT_IN_WORKER, _NOT_IN_WORKER, config, True, partition_counts, 1)
        tuple_normalizer = TupleNormalizer(
            plan,
            lambda: self._row_normalizer,
            self.settings.normalize,
            self.max_lengths,
            distinct_tuples.contains_digest,
            config.skewed_tuple_rows,
        )
        tuples = context.run_stage(
            DriverBlockDataset(_NOT_IN_WORKER, tuple_blocks),
            partial(distinct_tuples.aggregate_partition, tuple_normalizer),
        )
        loop = CocleaningLoop(
            context, self.settings, SilentProgress(), count_index, CountMergeMode.MODEL_ONLY
        )
        row_count = self.parameters.table_row_count
        loop.run_rounds(self.parameters, loop.compute_initial_counts(plan, tuples, row_count))
        return [block for block in loop.get_proposals().collect_blocks() if columnar.count_rows(block.table)]

    def _select_changes(self, blocks: list[Block]) -> ColumnTable:
        """Return the applied proposals among `blocks`, at most one for each cell of a tuple."""
        threshold = self.settings.min_probability
        repairs = [block.table for block in blocks if block.block_type != NORMALIZATIONS]
        proposals = merge_proposal_tables(repairs, select_tables(blocks, NORMALIZATIONS), threshold)
        proposals = drop_long_cells(proposals)
        if (decisions := self.parameters.plan.user_rules.decisions) and columnar.count_rows(proposals):
            proposals |= self._classifier.classify_proposals(proposals)
            tuple_codes = factorize_values(proposals["hash_high"])[1]
            proposals, _ = apply_decisions(proposals, tuple_codes, decisions, threshold)
        return columnar.filter_rows(proposals, is_applied(proposals, threshold))


def _join_changes(rows: ColumnTable, column_group: int, changes: ColumnTable) -> ColumnTable:
    """Return, for each column in `changes` of `column_group`, the new value or null of each of `rows`."""
    new_values = {}
    column_indices = to_numpy(changes["column_index"])
    low_hashes = to_numpy(rows[f"hash_low_{column_group}"])
    for column in np.unique(column_indices):
        cells = columnar.filter_rows(changes, column_indices == column)
        indices = find_indices(rows[f"hash_high_{column_group}"], cells["hash_high"])
        is_unchanged = (indices < 0) | (to_numpy(cells["hash_low"])[indices] != low_hashes)
        new_values[str(column)] = cells["new"].take(pa.array(indices, mask=is_unchanged))
    return new_values
