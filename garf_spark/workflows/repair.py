"""The `clean` and `apply` jobs: repair a table into an output directory, or in place.

Modules that import PySpark are loaded only after the arguments have been validated.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError
from garf_spark.lake import journal
from garf_spark.storage.output_layout import SUMMARY_FILE
from garf_spark.storage.paths import join_path
from garf_spark.workflows.change_limit import raise_if_stopped
from garf_spark.workflows.in_place.retry import is_retry
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.metrics import record_run
from garf_spark.workflows.run_output import stage_run_output
from garf_spark.workflows.session import Job, open_cleaning_workspace, open_job
from garf_spark.workflows.validation import validate_repair_paths

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from garf_spark.engine.jobs import CleaningResult
    from garf_spark.model.fitted_model import FittedModel


def run_repair(arguments: JobArguments) -> dict[str, Any]:
    """Repair the input with the model in `arguments`, or with a newly learned one, and return the summary."""
    with open_job(arguments, validate_repair_paths) as job:
        return _repair_input(job)


def run_in_place_repair(arguments: JobArguments, spark: SparkSession) -> CleaningResult[FittedModel]:
    """Like `run_repair` for `arguments` with `in_place`, but in the session `spark` and with DataFrames."""
    from garf_spark.workflows.in_place.completion import load_result

    with open_job(arguments, partial(validate_repair_paths, allow_bare_names=True), spark) as job:
        assert job.lake_table
        return load_result(job.lake_table, arguments.output_path, _repair_input(job))


def _repair_input(job: Job) -> dict[str, Any]:
    if job.lake_table and job.arguments.settings.in_place:
        return _repair_in_place(job)
    return _publish_output(job)


def _repair_in_place(job: Job) -> dict[str, Any]:
    """Publish the audit table and the journal, then commit the MERGE. A retry resumes from the journal."""
    from garf_spark.workflows.in_place.completion import finish_run, resume_run

    assert job.lake_table
    summary = None
    if is_retry(job.arguments):
        summary = resume_run(job.arguments, job.lake_table, job.progress)
        summary_path = join_path(job.arguments.output_path, SUMMARY_FILE)
        if summary is None and (outdated_summary := journal.read_json(summary_path)):
            # That run may have been killed before it recorded its metrics.
            record_run(job.lake_table.spark, outdated_summary)
    if summary is None:
        summary = _publish_output(job)
        if job.arguments.settings.dry_run:
            return summary
        summary = finish_run(job.arguments.output_path, job.lake_table, job.progress)
    record_run(job.lake_table.spark, summary)
    return summary


def _publish_output(job: Job) -> dict[str, Any]:
    settings = job.arguments.settings
    output_path = job.arguments.output_path
    writes_copy = not (settings.in_place or settings.dry_run)
    unmovable_table_name = job.lake_table.immovable_copy_name if job.lake_table and writes_copy else None
    stage = stage_run_output(output_path, settings.overwrite, unmovable_table_name)
    metrics_error = None
    with open_cleaning_workspace(job, stage) as workspace:
        from garf_spark.workflows.repair_writer import repair_and_write

        table_directory = output_path if unmovable_table_name else workspace.stage_directory
        summary = repair_and_write(job, workspace, table_directory)
        # Spark may stop with this block. A failure here must not discard the output.
        if not settings.in_place or settings.dry_run or summary["stopped"]:
            try:
                record_run(workspace.table.dataframe.sparkSession, summary)
            except GarfError as error:
                metrics_error = error
    raise_if_stopped(summary, output_path)
    if metrics_error:
        raise metrics_error
    return summary
