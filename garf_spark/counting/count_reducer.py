"""The reduce side of counting: sums the partial counts of each LHS group, and returns its statistics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import to_numpy
from garf_spark.counting.drift import DriftBaseline, DriftDetector
from garf_spark.counting.value_counts import CountMergeMode, ValueCounts
from garf_spark.execution import columnar
from garf_spark.execution.block_types import (
    GROUP_STATISTICS,
    PARTIAL_COUNTS,
    RULE_COUNTS,
    SAMPLED_STATISTICS,
    VALUE_COUNTS,
)
from garf_spark.execution.blocks import Block, select_blocks, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.plan import DependencyPlan


@dataclass(frozen=True)
class CountReducer:
    """The parameters of the `reduce_counts` stage.

    Attributes:
        plan: The dependencies that are counted.
        merge_mode: How the partial counts combine with prior counts.
        is_learning: Whether the value counts are stored in a model. Otherwise VALUE_COUNTS holds only the
            rules that some row violates.
        drift_baseline: If given, the batch is compared with the model.
    """

    plan: DependencyPlan
    merge_mode: CountMergeMode
    is_learning: bool = True
    drift_baseline: DriftBaseline | None = None

    def reduce_counts(self, blocks: list[Block]) -> Iterator[Block]:
        """Aggregate one key partition, for each of its dependencies.

        Args:
            blocks: PARTIAL_COUNTS and prior RULE_COUNTS. Blocks of other types are passed through.

        Yields:
            GROUP_STATISTICS for each source partition with unresolved tuples, VALUE_COUNTS, and
            SAMPLED_STATISTICS. With a drift baseline also DRIFT_TOTALS and DRIFTED_RULES.
        """
        blocks_by_dependency: dict[int, list[Block]] = {}
        for block in blocks:
            if block.block_type in (PARTIAL_COUNTS, RULE_COUNTS):
                blocks_by_dependency.setdefault(block.dependency_index, []).append(block)
            else:
                yield block
        for dependency_index, dependency_blocks in blocks_by_dependency.items():
            partial_blocks = select_blocks(dependency_blocks, PARTIAL_COUNTS)
            if partial_blocks or self.merge_mode is CountMergeMode.SUM:
                prior_counts = select_tables(dependency_blocks, RULE_COUNTS)
                yield from self._reduce_dependency(
                    blocks[0].partition_key, dependency_index, partial_blocks, prior_counts
                )

    def _reduce_dependency(
        self,
        partition_key: tuple[int, int],
        dependency_index: int,
        partial_blocks: list[Block],
        prior_counts: list[ColumnTable],
    ) -> Iterator[Block]:
        dependency = self.plan.dependencies[dependency_index]
        counts = ValueCounts([block.table for block in partial_blocks], prior_counts, self.merge_mode)
        # A dependency that the user trusts also applies to groups that the model has not learned.
        counts.has_rule |= dependency in self.plan.user_rules.trusted_dependencies
        # So does a vote among weighted sources.
        counts.has_rule |= dependency_index in self.plan.source_weights
        statistics = counts.compute_statistics(
            [index for index, column in enumerate(self.plan.time_columns) if column != dependency.rhs]
        )
        if baseline := self.drift_baseline:
            statistics["novelty"] = pa.array(baseline.compute_novelty(counts)[counts.group_index])
            is_base = dependency_index < baseline.base_dependency_count
            if is_base and dependency_index in self.plan.get_active_dependency_indices():
                detector = DriftDetector(counts)
                statistics["has_drifted"] = pa.array(detector.has_group_drifted[counts.group_index])
                yield from detector.create_blocks(partition_key, dependency_index)

        yield from _split_by_source(
            columnar.take_rows(statistics, counts.index_by_partial_count), partial_blocks
        )
        retained_counts = self._select_retained_counts(counts, dependency_index)
        yield Block(VALUE_COUNTS, *partition_key, retained_counts, dependency_index)

        sample_flags = [to_numpy(block.table["sampled"]) for block in partial_blocks]
        sampled = np.unique(counts.index_by_partial_count[np.concatenate([np.zeros(0, bool), *sample_flags])])
        if len(sampled):
            pairs = {
                "key": counts.keys.take(counts.group_index[sampled]),
                "value": counts.values.take(sampled),
            }
            sampled_statistics = pairs | columnar.take_rows(statistics, sampled)
            yield Block(SAMPLED_STATISTICS, *partition_key, sampled_statistics, dependency_index)

    def _select_retained_counts(self, counts: ValueCounts, dependency_index: int) -> ColumnTable:
        table = counts.to_table()
        if self.merge_mode is CountMergeMode.SUM and dependency_index in self.plan.parent_by_refinement:
            # A refinement stays restricted to the groups for which it was learned.
            return columnar.filter_rows(table, counts.is_group_in_model[counts.group_index])
        if not self.is_learning and dependency_index < self.plan.base_dependency_count:
            has_other_values = (np.bincount(counts.group_index) > 1)[counts.group_index]
            return columnar.filter_rows(table, counts.is_majority & has_other_values)
        return table


def _split_by_source(statistics: ColumnTable, partial_blocks: list[Block]) -> Iterator[Block]:
    """Address `statistics`, which has a row for each row of `partial_blocks`, to those blocks' sources."""
    start = 0
    for block in partial_blocks:
        stop = start + columnar.count_rows(block.table)
        if block.source_partition_id >= 0:
            yield Block(
                GROUP_STATISTICS,
                block.column_group,
                block.source_partition_id,
                columnar.slice_rows(statistics, start, stop),
                block.dependency_index,
                source_partition_id=block.partition_id,
            )
        start = stop
