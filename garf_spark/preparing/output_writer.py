"""Applies a pipeline to the input table and fills the output directory of `garf prepare`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from pyspark.sql import functions as F

from garf_spark.core.progress import Progress
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.input_validation import validate_numeric_columns
from garf_spark.preparing.output_format import DROPPED_ROWS_FILE, EXPLANATION_FILE, write_json
from garf_spark.preparing.pipeline_format import PIPELINE_DIRECTORY, save_pipeline
from garf_spark.preparing.report import render_report
from garf_spark.preparing.search_runner import SearchResult
from garf_spark.preparing.summary import summarize_pipeline, summarize_written_rows
from garf_spark.preparing.table_writer import PreparedTableWriter
from garf_spark.preparing.transform import apply_pipeline
from garf_spark.storage import files
from garf_spark.storage.output_layout import REPORT_FILE, TREE_FILE
from garf_spark.storage.paths import join_path, to_spark_path


def write_search_output(
    table: SparkTable,
    search_result: SearchResult,
    writer: PreparedTableWriter,
    directory: str,
    progress: Progress,
    notes: list[str],
) -> dict[str, Any]:
    """Write the prepared table, the dropped rows, the pipeline, the tree, the explanation and the report.

    Args:
        table: The input.
        search_result: The result of the search on `table`.
        writer: Writes the prepared table in the input's format.
        directory: The output directory.
        progress: Times and logs the stage.
        notes: Notes from reading the input, which precede those of the search.

    Returns:
        The summary, for the caller to write.
    """
    pipeline = search_result.fitted_pipeline
    summary = {
        **search_result.summary,
        **_write_tables(table, pipeline, True, writer, directory, progress),
        "notes": [*notes, *search_result.summary["notes"]],
    }
    save_pipeline(pipeline, join_path(directory, PIPELINE_DIRECTORY))
    write_json(directory, TREE_FILE, search_result.tree.to_json())
    write_json(directory, EXPLANATION_FILE, search_result.explanation)
    html = render_report(summary, search_result.tree, search_result.explanation)
    files.write_bytes(join_path(directory, REPORT_FILE), html.encode())
    return summary


def write_pipeline_output(
    table: SparkTable,
    pipeline: FittedPipeline,
    drop_rows: bool,
    writer: PreparedTableWriter,
    directory: str,
    progress: Progress,
) -> dict[str, Any]:
    """Apply a saved pipeline, and write the prepared table and the dropped rows.

    Args:
        table: The input.
        pipeline: The saved pipeline.
        drop_rows: Whether to run the steps that drop rows.
        writer: Writes the prepared table in the input's format.
        directory: The output directory.
        progress: Times and logs the stage.

    Returns:
        The summary, for the caller to write.
    """
    validate_numeric_columns(table, pipeline)
    return summarize_pipeline(pipeline) | _write_tables(
        table, pipeline, drop_rows, writer, directory, progress
    )


def _write_tables(
    table: SparkTable,
    pipeline: FittedPipeline,
    drop_rows: bool,
    writer: PreparedTableWriter,
    directory: str,
    progress: Progress,
) -> dict[str, Any]:
    with progress.time_stage("apply and write"), ExitStack() as stack:
        row_count = table.dataframe.count()
        result = apply_pipeline(table, pipeline, drop_rows, writer.settings.scratch, stack)
        table_name = writer.write_table(result.prepared, row_count, directory, pipeline.output_kinds)
        dropped_rows_path = to_spark_path(join_path(directory, DROPPED_ROWS_FILE))
        result.dropped_rows.write.parquet(dropped_rows_path)
        dropped_rows = files.create_spark_reader(table.dataframe.sparkSession).parquet(dropped_rows_path)
        dropped_counts = dropped_rows.groupBy("task").agg(F.count("*")).collect()
    return summarize_written_rows(table_name, row_count, dict(sorted(map(tuple, dropped_counts))))
