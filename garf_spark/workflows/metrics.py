"""Validates, writes and reads the metrics table of a job. PySpark is imported only if the table needs it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.history.location import PARQUET, locate_metrics_table
from garf_spark.history.parquet_metrics import ParquetMetrics
from garf_spark.history.records import build_run_record
from garf_spark.lake.identifiers import CATALOG
from garf_spark.launch.session import open_spark_session
from garf_spark.storage import files

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from garf_spark.history.spark_metrics import SparkMetrics

_MAX_CAUSE_LENGTH = 300


def prepare_metrics_table(spark: SparkSession, settings: Settings, is_session_temporary: bool = False) -> str:
    """Validate `settings.metrics_table` before a run, and create it if it is missing.

    Args:
        spark: The run's session.
        settings: The run's settings, which must have a metrics table.
        is_session_temporary: Whether `spark` stops after the run, and with it any in-memory catalog.

    Returns:
        The table's absolute path or qualified name, by which an undo finds it.
    """
    from garf_spark.history.spark_metrics import validate_persistent_catalog

    assert settings.metrics_table
    if is_session_temporary:
        validate_persistent_catalog(spark, locate_metrics_table(settings.metrics_table))
    table = _open_for_writing(spark, settings.metrics_table)
    if isinstance(table, ParquetMetrics):
        return table.directory
    table.validate_commit_safety(settings.single_writer)
    return table.metadata.identifier.path_or_name


def record_run(spark: SparkSession, summary: Mapping[str, Any]) -> None:
    """Write the rows of the run with `summary` through `spark`, if its settings have a metrics table."""
    if path_or_name := summary["settings"].get("metrics_table"):
        write_record(spark, path_or_name, build_run_record(summary))


def write_record(spark: SparkSession, path_or_name: str, record: pa.Table) -> None:
    """Write `record` to the metrics table `path_or_name` through `spark`. A failure raises GarfError."""
    try:
        with Progress().time_stage("record the metrics"):
            _open_for_writing(spark, path_or_name).write_record(record)
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:_MAX_CAUSE_LENGTH].rstrip(".")
        raise GarfError(
            f"The job has finished, but its metrics were not written to {path_or_name}: {cause}. "
            "Remove the cause, and repeat the job."
        ) from error


def read_metrics(path_or_name: str, spark_options: Sequence[str]) -> pa.Table:
    """Return the rows of the metrics table `path_or_name`. Spark starts with `spark_options` if needed."""
    identifier = locate_metrics_table(path_or_name)
    if identifier.kind != CATALOG and not files.path_exists(identifier.path_or_name):
        raise GarfError(f"{path_or_name} does not exist. Give the --metrics-table of an earlier run.")
    if identifier.kind == PARQUET:
        table = ParquetMetrics(identifier.path_or_name)
        table.validate_table()
        return table.read_records()
    from garf_spark.history.spark_metrics import SparkMetrics

    with open_spark_session(spark_options, 0, [identifier]) as spark:
        return SparkMetrics(spark, identifier).read_records()


def _open_for_writing(spark: SparkSession, path_or_name: str) -> ParquetMetrics | SparkMetrics:
    identifier = locate_metrics_table(path_or_name)
    if identifier.kind != PARQUET:
        from garf_spark.history.spark_metrics import SparkMetrics

        return SparkMetrics.create_if_missing(spark, identifier)
    table = ParquetMetrics(identifier.path_or_name)
    table.validate_table()
    try:
        files.create_directory(table.directory)
    except OSError as error:
        raise GarfError(
            f"Cannot create the metrics table {path_or_name}: {error}. Give another path."
        ) from None
    return table
