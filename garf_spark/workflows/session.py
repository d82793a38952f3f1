"""The set-up that all jobs share: start Spark as late as possible, open the input, and stage the output.

Local files are validated and opened before Spark starts, so that a user error is reported at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import name_paths
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.formats.detection import open_source
from garf_spark.formats.listing import FileListing
from garf_spark.formats.parquet_source import PARQUET_CONF_NAMES
from garf_spark.history.location import list_spark_tables
from garf_spark.lake import journal
from garf_spark.lake.identifiers import ASSUMED_SIZE_BYTES, TableIdentifier
from garf_spark.launch.session import open_spark_session
from garf_spark.storage.paths import is_local_path, join_path, resolve_path
from garf_spark.storage.scratch_directory import create_scratch_directory
from garf_spark.storage.spark_session import get_active_session, has_local_master
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.metrics import prepare_metrics_table
from garf_spark.workflows.validation import (
    InputLocation,
    locate_input,
    resolve_column_settings,
    validate_outside_input,
)

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from garf_spark.execution.table import SparkTable
    from garf_spark.formats.source import FileSource
    from garf_spark.lake.source import LakeSource
    from garf_spark.lake.table import LakeTable


class SparkRequirements(NamedTuple):
    """The input size that Spark is configured for, and the tables whose jars it needs."""

    input_bytes: int = 0
    tables: Sequence[TableIdentifier] = ()


@dataclass(frozen=True)
class Job:
    """A job whose paths are validated and whose input is open.

    Attributes:
        spark: None if the input could be opened without Spark. `open_workspace` then starts it.
        lake_table: The input, if it is a Delta or Iceberg table.
        input_summary: The entries of the run's summary with the paths of the input and the output.
        is_session_temporary: Whether the job starts Spark, and stops it at its end.
    """

    arguments: JobArguments
    source: FileSource | LakeSource
    input_bytes: int
    progress: Progress
    spark: SparkSession | None
    lake_table: LakeTable | None
    input_summary: dict[str, Any]
    is_session_temporary: bool = False


@dataclass(frozen=True)
class Workspace:
    """The input table of a running job, and the directories that the job writes.

    Attributes:
        explicit_settings: The user's settings. If stages are materialized as files, their `scratch` is
            `scratch_directory`.
        stage_directory: Becomes the output directory when the job succeeds.
        scratch_directory: Is deleted when the job ends.
    """

    table: SparkTable
    explicit_settings: dict[str, Any]
    stage_directory: str
    scratch_directory: str


def estimate_spark_requirements(input_paths: Iterable[str]) -> SparkRequirements:
    """Inspect `input_paths` without Spark. A URI that cannot be read yet is assumed to be large."""
    input_bytes = 0
    tables = []
    for path in input_paths:
        try:
            location = locate_input(path)
            input_bytes = max(input_bytes, location.size_bytes)
            if isinstance(location, TableIdentifier):
                tables.append(location)
        except (GarfError, OSError):
            if is_local_path(path):
                raise
            input_bytes = ASSUMED_SIZE_BYTES
    return SparkRequirements(input_bytes, tables)


def estimate_job_requirements(arguments: JobArguments) -> SparkRequirements:
    """Like `estimate_spark_requirements`, for all tables of the job with `arguments`."""
    input_bytes, tables = estimate_spark_requirements([arguments.input_path, *arguments.side_table_paths])
    return SparkRequirements(input_bytes, [*tables, *list_spark_tables(arguments.settings.metrics_table)])


def estimate_undo_requirements(output_directory: str) -> SparkRequirements:
    """Like `estimate_spark_requirements`, for the table that the run in `output_directory` updated."""
    try:
        table = journal.read_table_identifier(output_directory)
        plan = journal.read_plan(join_path(output_directory, journal.UPDATE_DIRECTORY))
    except (GarfError, OSError):
        if is_local_path(output_directory):
            raise
        return SparkRequirements(ASSUMED_SIZE_BYTES)
    metrics_table = plan.get("summary", {}).get("settings", {}).get("metrics_table")
    return SparkRequirements(table.size_bytes, [table, *list_spark_tables(metrics_table)])


@contextmanager
def open_job(
    arguments: JobArguments,
    validate_paths: Callable[[JobArguments], InputLocation],
    spark: SparkSession | None = None,
) -> Iterator[Job]:
    """Validate the paths and open the input. Spark starts now unless the input is local files.

    Args:
        arguments: The job's arguments.
        validate_paths: The job's own validation, which returns the input's location.
        spark: The caller's session, if it has one.
    """
    progress = Progress()
    is_session_temporary = spark is None and get_active_session() is None
    location = validate_paths(arguments) if arguments.has_only_local_paths else None
    with ExitStack() as stack:
        if spark is None and not isinstance(location, FileListing):
            with progress.time_stage("start Spark"):
                requirements = estimate_job_requirements(arguments)
                spark = stack.enter_context(open_spark_session(arguments.spark_options, *requirements))
        job = _open_input(arguments, location or validate_paths(arguments), spark, progress)
        yield replace(job, is_session_temporary=is_session_temporary)


@contextmanager
def open_workspace(job: Job, stage: AbstractContextManager[str]) -> Iterator[Workspace]:
    """Enter the output's `stage`, create the scratch directory, start Spark, and read the input of `job`."""
    explicit_settings = dict(job.arguments.explicit_settings)
    scratch_parent = job.arguments.settings.scratch
    # The stack unwinds in reverse, so Spark stops writing before the directories are deleted or published.
    with ExitStack() as stack:
        stage_directory = stack.enter_context(stage)
        scratch_directory = stack.enter_context(create_scratch_directory(scratch_parent or stage_directory))
        spark = job.spark
        if spark is None:
            with job.progress.time_stage("start Spark"):
                requirements = estimate_job_requirements(job.arguments)
                spark = stack.enter_context(open_spark_session(job.arguments.spark_options, *requirements))
        if job.arguments.settings.metrics_table:
            explicit_settings["metrics_table"] = prepare_metrics_table(
                spark, job.arguments.settings, job.is_session_temporary
            )
        if scratch_parent or not has_local_master(spark):
            explicit_settings["scratch"] = scratch_directory
        from garf_spark.execution.spark_compat import preserve_confs

        stack.enter_context(preserve_confs(spark, PARQUET_CONF_NAMES))
        with job.progress.time_stage("read") as messages:
            table = job.source.read_table(spark, scratch_directory)
            messages.append(f"{len(job.source.columns)} columns")
        yield Workspace(table, explicit_settings, stage_directory, scratch_directory)


@contextmanager
def open_cleaning_workspace(job: Job, stage: AbstractContextManager[str]) -> Iterator[Workspace]:
    """Like `open_workspace`, but first validate the column names and the rules file of `job`."""
    column_names = list(name_paths(job.source.leaf_paths))
    explicit_settings = resolve_column_settings(job.arguments.explicit_settings, column_names)
    settings = Settings.from_keywords(**explicit_settings)
    if settings.rules:
        from garf_spark.user_rules.parsing import parse_rules_file

        # Most errors in the rules file can be detected without Spark.
        parse_rules_file(settings.rules, column_names)
        # The summary stores an absolute path, so that `garf why` finds the file from any directory.
        explicit_settings["rules"] = resolve_path(settings.rules)
    resolved_job = replace(job, arguments=replace(job.arguments, explicit_settings=explicit_settings))
    with open_workspace(resolved_job, stage) as workspace:
        from garf_spark.formats.read_errors import explain_read_errors

        with explain_read_errors(workspace.table.dataframe, settings.exclude):
            yield workspace


def _open_input(
    arguments: JobArguments, location: InputLocation, spark: SparkSession | None, progress: Progress
) -> Job:
    output_summary = {"output": resolve_path(arguments.output_path)}
    if isinstance(location, FileListing):
        file_source = open_source(location, arguments.settings)
        input_summary: dict[str, Any] = {"input": resolve_path(arguments.input_path), **output_summary}
        return Job(arguments, file_source, location.size_bytes, progress, spark, None, input_summary)
    from garf_spark.lake.source import LakeSource

    assert spark
    source = LakeSource(spark, location, arguments.settings)
    if source.metadata.location:
        validate_outside_input(arguments, source.metadata.location)
    input_summary = {**source.input_summary, **output_summary}
    return Job(arguments, source, location.size_bytes, progress, spark, source.lake_table, input_summary)
