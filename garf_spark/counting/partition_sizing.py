"""Chooses between the driver and Spark for a table, and the number of partitions of each column group."""

from __future__ import annotations

from pyspark.sql import SparkSession

from garf_spark.counting.prior_counts import can_build_group_filter
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.context import ExecutionContext, compute_partition_count
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.rules.plan import DependencyPlan

# The worker memory for one partial count, excluding its values.
PARTIAL_COUNT_BYTES = 50
# If the model has learned over this many times the rows of a batch, only the batch's LHS groups are read.
MIN_FILTERED_MODEL_RATIO = 4


def create_execution_context(
    spark: SparkSession, scratch: ScratchSpace, plan: DependencyPlan, row_count: int, config: ExecutionConfig
) -> ExecutionContext:
    """Return a context whose partitions fit a worker's memory even if all rows are distinct.

    Args:
        spark: The session.
        scratch: Where stage results are materialized.
        plan: The dependencies to count.
        row_count: The number of rows whose counts the job will hold.
        config: The execution limits.
    """
    group_count = len(plan.column_groups)
    if config.fits_on_driver(row_count, len(plan.dependencies)):
        return ExecutionContext(
            spark, scratch, config, is_on_driver=True, partition_counts=(1,) * group_count, task_count=1
        )
    group_sizes = [_estimate_max_bytes(plan, column_group, row_count) for column_group in range(group_count)]
    return ExecutionContext(
        spark,
        scratch,
        config,
        is_on_driver=False,
        partition_counts=tuple(compute_partition_count(spark, size, config) for size in group_sizes),
        task_count=compute_partition_count(spark, sum(group_sizes), config),
    )


def is_small_batch(plan: DependencyPlan, row_count: int, model_row_count: int) -> bool:
    """Whether `row_count` rows should read only their own LHS groups of `plan`, of `model_row_count` rows."""
    is_small = MIN_FILTERED_MODEL_RATIO * row_count < model_row_count
    return is_small and can_build_group_filter(plan, row_count * len(plan.column_groups))


def _estimate_max_bytes(plan: DependencyPlan, column_group: int, row_count: int) -> float:
    members = plan.column_groups[column_group]
    tuple_count = row_count
    if len(members) == 1 and not plan.tenant_columns:
        # The distinct count comes from a sample, which misses most typos, so it gets a wide margin.
        tuple_count = min(row_count, 10 * plan.columns[members[0]].distinct_count + row_count // 8)
    dependencies = [plan.dependencies[index] for index in plan.get_dependency_indices(column_group)]
    return tuple_count * sum(
        PARTIAL_COUNT_BYTES
        + sum(plan.columns[column].mean_length for column in (*dependency.lhs, dependency.rhs))
        for dependency in dependencies
    )
