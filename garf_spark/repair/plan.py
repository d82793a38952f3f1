"""The proposals of co-cleaning, matched with the rows of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.core.settings import Settings
from garf_spark.execution.block_types import (
    CELL_UPDATES,
    COLUMN_TOTALS,
    DECISION_TOTALS,
    ROW_CHANGES,
    ROW_UPDATES,
)
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.dataset import BlockDataset, DriverBlockDataset
from garf_spark.execution.struct_columns import restore_structs
from garf_spark.execution.table import SparkTable
from garf_spark.repair.audit import AuditBuilder, deduplicate_row_updates
from garf_spark.repair.column_totals import ColumnTotals, sum_column_totals
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.repair.match_revision import drop_confirmations, revise_matches
from garf_spark.repair.row_matching import match_rows
from garf_spark.repair.row_proposals import RowProposer, RowScope
from garf_spark.repair.update import join_row_updates
from garf_spark.rules.plan import DependencyPlan


@dataclass(frozen=True)
class RepairPlan:
    """The changes and suggestions for one table.

    Attributes:
        dependency_plan: The columns that the proposals refer to.
        audit_blocks: The materialized output of `AuditBuilder.aggregate_by_row`.
        partition_count: The number of partitions of its ROW_UPDATES.
        column_totals: The totals of each column that has proposals.
        decision_totals: The DECISION_TOTALS of all partitions.
        max_broadcast_bytes: The field of `ExecutionConfig`.
    """

    dependency_plan: DependencyPlan
    audit_blocks: BlockDataset
    partition_count: int
    column_totals: list[ColumnTotals]
    decision_totals: Sequence[ColumnTable] = ()
    max_broadcast_bytes: int | None = None

    @classmethod
    def create_empty(cls, spark: SparkSession, plan: DependencyPlan) -> RepairPlan:
        """Return a repair plan without proposals, for the session `spark` and the columns of `plan`."""
        return cls(plan, DriverBlockDataset(spark), 1, [])

    @classmethod
    def from_proposals(
        cls,
        table: SparkTable,
        classifier: FindingClassifier,
        context: ExecutionContext,
        loop: CocleaningLoop | None,
        proposers: Sequence[RowProposer],
        settings: Settings,
    ) -> RepairPlan:
        """Run the stages `match_rows`, `revise_matches` and `aggregate_by_row`.

        Args:
            table: The rows that may change.
            classifier: Its plan has the column groups of the proposals. With `proposers`, that is a result of
                `include_columns`.
            context: Decides whether the stages run on the driver.
            loop: A finished loop with at least one proposal, or None.
            proposers: Each revises the proposals of `loop` and of those before it.
            settings: The job's settings.
        """
        plan = classifier.plan
        threshold = settings.min_probability
        match_count = sum(proposer.estimated_row_count for proposer in proposers)
        context = context.resize_for_row_matches(match_count + (loop.totals.row_match_count if loop else 0))
        matches: BlockDataset = DriverBlockDataset(context.spark)
        if loop:
            matches = match_rows(
                table, plan, context, loop.get_proposals(), loop.totals, settings.key, threshold
            )
        if proposers:
            scope = RowScope(table, plan, context, settings)
            matches = matches.materialize(context.scratch)
            for index, proposer in enumerate(proposers):
                if index:
                    matches = context.run_stage(matches, partial(revise_matches, threshold))
                matches = proposer.propose_changes(scope, matches) + matches
        builder = AuditBuilder(matches.broadcast_value(classifier), threshold, context.task_count)

        def revise_and_aggregate(blocks: list[Block]) -> Iterable[Block]:
            changes = list(drop_confirmations(revise_matches(threshold, blocks)))
            return builder.aggregate_by_row(changes) if changes else ()

        audit_blocks = context.run_stage(matches, revise_and_aggregate)
        totals = audit_blocks.filter_by_type(COLUMN_TOTALS, DECISION_TOTALS).collect_blocks()
        return cls(
            plan,
            audit_blocks,
            context.task_count,
            sum_column_totals(totals),
            select_tables(totals, DECISION_TOTALS),
            context.config.max_broadcast_bytes,
        )

    @property
    def changed_cell_counts(self) -> dict[int, int]:
        """The number of changed cells, by the index of each column that has any."""
        return {
            totals.column_index: totals.counts["changed"]
            for totals in self.column_totals
            if totals.counts["changed"]
        }

    def get_row_changes(self) -> DataFrame:
        """Return the rows of ROW_CHANGES, for a MERGE."""
        return self.audit_blocks.extract_rows(ROW_CHANGES)

    def get_cell_updates(self) -> DataFrame:
        """Return the rows of CELL_UPDATES, for the writers that patch a copy of the input files."""
        return self.audit_blocks.extract_rows(CELL_UPDATES)

    def apply_repairs(self, table: SparkTable, where: str | None) -> DataFrame:
        """Return the repaired table, with its structs rebuilt.

        Args:
            table: The input, including the rows that `where` excludes.
            where: A SQL condition for the rows that may change, or None for all.
        """
        if not self.changed_cell_counts:
            return restore_structs(table, table.dataframe, {})
        row_updates = self.audit_blocks.filter_by_type(ROW_UPDATES).shuffle_and_apply(
            deduplicate_row_updates, [self.partition_count], self.partition_count
        )
        return join_row_updates(
            table,
            self.dependency_plan,
            row_updates,
            self.changed_cell_counts,
            table.parse_where_condition(where),
            self.max_broadcast_bytes,
        )
