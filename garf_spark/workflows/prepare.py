"""The `prepare` job: search for a cleaning pipeline, or apply a saved one.

Modules that import PySpark or scikit-learn are loaded only after the paths have been validated.
"""

from __future__ import annotations

import runpy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError
from garf_spark.core.names import split_comma_separated
from garf_spark.core.settings import Settings
from garf_spark.formats.csv_source import CsvSource
from garf_spark.formats.json_source import JsonSource
from garf_spark.preparing import output_format
from garf_spark.preparing.options import SHARED_SETTINGS, SearchOptions, split_keywords
from garf_spark.storage.output_guard import (
    OutputFormat,
    stage_output_directory,
    validate_no_overlap,
    validate_output_directory,
)
from garf_spark.storage.output_layout import SUMMARY_FILE
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.session import Job, Workspace, open_job, open_workspace
from garf_spark.workflows.validation import InputLocation, validate_common_paths

if TYPE_CHECKING:
    from garf_spark.preparing.table_writer import PreparedTableWriter
    from garf_spark.preparing.task import BaseTask

_PREPARE_OUTPUT_FORMAT = OutputFormat(output_format.FORMAT_NAME, SUMMARY_FILE)
_LIST_SETTINGS = ("key", "exclude", "numbers", "categories", "only", "skip")


def run_pipeline_search(
    arguments: JobArguments, search_keywords: Mapping[str, Any], tasks_file: str | None = None
) -> dict[str, Any]:
    """Search for the best pipeline, apply it to the input, and return the summary.

    Args:
        arguments: The paths and the `SHARED_SETTINGS`.
        search_keywords: The `SearchOptions` that the user gave.
        tasks_file: A Python file whose `TASKS` are tried in addition to the built-in tasks.
    """
    if arguments.has_only_local_paths:
        _validate_paths(arguments)
    from garf_spark.preparing.output_writer import write_search_output
    from garf_spark.preparing.search_runner import run_search
    from garf_spark.preparing.tasks.registry import build_task_registry, select_tasks

    keywords = {**arguments.explicit_settings, **search_keywords}
    tasks = build_task_registry(_load_user_tasks(tasks_file))
    select_tasks(tasks, _resolve_options(keywords, None)[0])
    with open_job(arguments, _validate_paths) as job:
        options, settings = _resolve_options(keywords, job.source.columns)
        with _open_writer(job) as (workspace, writer):
            settings = replace(settings, scratch=writer.settings.scratch)
            search_result = run_search(workspace.table, tasks, options, settings, job.progress)
            summary = write_search_output(
                workspace.table,
                search_result,
                writer,
                workspace.stage_directory,
                job.progress,
                job.source.notes,
            )
            _write_summary(job, workspace, summary)
    return summary


def run_saved_pipeline(
    arguments: JobArguments, drop_rows: bool, tasks_file: str | None = None
) -> dict[str, Any]:
    """Apply a saved pipeline to the input, and return the summary.

    Args:
        arguments: The paths and the `SHARED_SETTINGS`. Its `model_path` is the pipeline.
        drop_rows: Whether the pipeline may drop rows.
        tasks_file: A Python file whose `TASKS` include the user-defined tasks of the pipeline.
    """
    assert arguments.model_path
    if arguments.has_only_local_paths:
        _validate_paths(arguments)
    from garf_spark.preparing.output_writer import write_pipeline_output
    from garf_spark.preparing.pipeline_format import load_pipeline, read_pipeline_manifest
    from garf_spark.preparing.tasks.registry import build_task_registry

    tasks = build_task_registry(_load_user_tasks(tasks_file))
    if arguments.has_only_local_paths:
        # Reports an invalid pipeline before Spark starts.
        read_pipeline_manifest(arguments.model_path)
    with open_job(arguments, _validate_paths) as job, _open_writer(job) as (workspace, writer):
        pipeline = load_pipeline(arguments.model_path, tasks, workspace.table.dataframe.sparkSession)
        summary = write_pipeline_output(
            workspace.table, pipeline, drop_rows, writer, workspace.stage_directory, job.progress
        )
        summary["notes"] = job.source.notes
        _write_summary(job, workspace, summary)
    return summary


def _validate_paths(arguments: JobArguments) -> InputLocation:
    location = validate_common_paths(arguments)
    if arguments.model_path:
        validate_no_overlap(arguments.output_path, arguments.model_path, "pipeline")
    validate_output_directory(arguments.output_path, arguments.settings.overwrite, _PREPARE_OUTPUT_FORMAT)
    return location


@contextmanager
def _open_writer(job: Job) -> Iterator[tuple[Workspace, PreparedTableWriter]]:
    from garf_spark.preparing.table_writer import PreparedTableWriter

    if isinstance(job.source, CsvSource):
        job.source.keep_blank_rows = True
    if isinstance(job.source, JsonSource):
        job.source.reads_structs = False
    overwrite = job.arguments.settings.overwrite
    stage = stage_output_directory(job.arguments.output_path, overwrite, _PREPARE_OUTPUT_FORMAT)
    with open_workspace(job, stage) as workspace:
        settings = Settings.from_keywords(**workspace.explicit_settings)
        writer = PreparedTableWriter(job.source, settings, job.input_bytes, workspace.scratch_directory)
        writer.validate_input(workspace.table)
        yield workspace, writer


def _write_summary(job: Job, workspace: Workspace, summary: Mapping[str, Any]) -> None:
    timings = {"seconds": job.progress.seconds_by_stage}
    output_format.write_summary(workspace.stage_directory, {**summary, **timings})


def _resolve_options(keywords: dict[str, Any], columns: list[str] | None) -> tuple[SearchOptions, Settings]:
    """Parse `keywords` with `a,b` split into two names, and validate the names if `columns` are known."""
    options, settings = split_keywords(keywords)
    name_lists = {
        setting: split_comma_separated(values, columns or ())
        for setting in _LIST_SETTINGS
        if (values := getattr(settings if setting in SHARED_SETTINGS else options, setting))
    }
    options, settings = split_keywords(keywords | name_lists)
    if columns is not None:
        options.validate_columns(settings, columns)
    return options, settings


def _load_user_tasks(path: str | None) -> list[BaseTask]:
    """Run `path` rather than import it, so that its classes are pickled by value for the executors."""
    from garf_spark.preparing.steps import wrap_errors

    if not path:
        return []
    with wrap_errors(f"The file {path}"):
        namespace = runpy.run_path(path)
    if not isinstance(namespace.get("TASKS"), list | tuple):
        raise GarfError(f"{path} defines no list TASKS. End it with a line such as TASKS = [MyTask()].")
    return list(namespace["TASKS"])
