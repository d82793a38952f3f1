"""Pin a caller's DataFrame, so that the audit table and the cleaned table describe the same rows."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import DataFrame

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.execution import spark_compat
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.snapshots import classic_plan
from garf_spark.execution.table import SparkTable
from garf_spark.storage import spark_session

# Without scratch space the rows become part of the plan, which Spark Connect sends with every job.
MAX_EMBEDDED_ROWS = 50_000


def pin_snapshot(table: SparkTable, scratch: ScratchSpace) -> SparkTable:
    """Return `table` with the same rows on every read.

    The plan is pinned where that is possible, which reads no row. Other plans are materialized in `scratch`.
    """
    if table.is_pinned:
        return table
    frame = _pin_plan(table.dataframe)
    if frame is None:
        logger.info("The DataFrame's rows can differ between reads, so it is materialized once.")
        frame = _materialize_rows(table.dataframe, scratch)
    return replace(table, dataframe=frame, is_pinned=True)


def _pin_plan(frame: DataFrame) -> DataFrame | None:
    if not spark_session.is_spark_connect(frame.sparkSession):
        return classic_plan.pin_plan(frame)
    # It imports grpc, which a classic installation lacks.
    from garf_spark.execution.snapshots import connect_plan

    return connect_plan.pin_plan(frame)


def _materialize_rows(frame: DataFrame, scratch: ScratchSpace) -> DataFrame:
    try:
        scratch.validate_available()
    except GarfError:
        max_rows = min(ExecutionConfig.from_session(frame.sparkSession).max_driver_rows, MAX_EMBEDDED_ROWS)
        collected = None if scratch.location else spark_compat.collect_to_local_relation(frame, max_rows)
        if collected is None:
            raise
        return collected
    return scratch.materialize_input(frame)
