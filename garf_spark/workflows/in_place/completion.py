"""The steps of an in-place run after the audit. After the journal, they read only stored files."""

from __future__ import annotations

import json
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.field_paths import parse_field_paths
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.struct_columns import flatten_structs
from garf_spark.execution.table import SparkTable
from garf_spark.findings.storage import has_findings, read_findings
from garf_spark.lake import journal
from garf_spark.lake.errors import ConstraintViolationError
from garf_spark.lake.table import LakeTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.report.writer import write_report
from garf_spark.storage.files import create_spark_reader, path_exists, read_bytes
from garf_spark.storage.output_layout import MODEL_DIRECTORY, REPAIRS_DIRECTORY, SUMMARY_FILE
from garf_spark.storage.paths import join_path, resolve_path, to_spark_path
from garf_spark.workflows import run_output
from garf_spark.workflows.in_place.changes import build_change_set
from garf_spark.workflows.in_place.retry import build_run_identity
from garf_spark.workflows.in_place.run_records import record_skipped_cells
from garf_spark.workflows.in_place.update import JournaledUpdate, plan_update
from garf_spark.workflows.job import JobArguments


def write_journal(
    arguments: JobArguments,
    lake_table: LakeTable,
    snapshot: SparkTable,
    row_changes: DataFrame | None,
    directory: str,
    summary: dict[str, Any],
) -> None:
    """Plan the MERGE, and add its journal to an output directory.

    Args:
        arguments: The job's arguments, by which a retry is recognized.
        lake_table: The table to update.
        snapshot: The version of the table that the run read.
        row_changes: The field of the run's `CleaningResult`.
        directory: The staged output directory, which already contains the audit table.
        summary: The run's summary so far.
    """
    changes = None
    if changed_columns := [name for name, counts in summary["columns"].items() if counts["changed"]]:
        assert row_changes is not None
        key = summary["settings"]["key"]
        flat_snapshot = flatten_structs(snapshot, parse_field_paths(summary.get("struct_fields", {})))
        changes = build_change_set(flat_snapshot, row_changes, key, changed_columns)
    journal_directory = join_path(directory, journal.UPDATE_DIRECTORY)
    plan_update(
        journal_directory,
        lake_table,
        changes,
        read_version=summary["snapshot"],
        request=build_run_identity(arguments),
        summary=summary,
    )


def resume_run(arguments: JobArguments, lake_table: LakeTable, progress: Progress) -> dict[str, Any] | None:
    """Finish the earlier run with the same `arguments` on `lake_table`, timing it in `progress`.

    Returns:
        That run's summary, or None if it is complete and out of date, so that a new run must start.
    """
    plan = journal.read_plan(join_path(arguments.output_path, journal.UPDATE_DIRECTORY))
    if plan["table"] != journal.serialize_identifier(lake_table.metadata.identifier):
        return None
    summary_path = join_path(arguments.output_path, SUMMARY_FILE)
    if not path_exists(summary_path):
        summary = finish_run(arguments.output_path, lake_table, progress)
        return _add_retry_note(
            summary, f"This finished an earlier attempt, which read version {summary['snapshot']}"
        )
    summary = json.loads(read_bytes(summary_path))
    if arguments.settings.overwrite and not summary["in_place"]["rows_changed"]:
        # The table is unchanged, but the model or the rules file may differ.
        return None
    is_latest = lake_table.get_version() == run_output.get_final_version(summary)
    if not is_latest or not lake_table.is_same_table(plan["table_identity"], plan["since"]):
        return None
    return _add_retry_note(summary, "This command had finished before, and these are that run's results")


def finish_run(output_directory: str, lake_table: LakeTable, progress: Progress) -> dict[str, Any]:
    """Commit the journal of `output_directory` to `lake_table`, write the report, and return the summary.

    The timings in `progress` are merged with those of the attempt that wrote the journal.
    """
    output_directory = resolve_path(output_directory)
    journal_directory = join_path(output_directory, journal.UPDATE_DIRECTORY)
    summary: dict[str, Any] = journal.read_plan(journal_directory)["summary"]
    progress.seconds_by_stage = summary["seconds"] | progress.seconds_by_stage
    summary["seconds"] = progress.seconds_by_stage
    with progress.time_stage("merge") as messages:
        try:
            summary["in_place"] = JournaledUpdate(journal_directory, lake_table).finish_update()
        except ConstraintViolationError as error:
            raise ConstraintViolationError(
                f"{error} Or --exclude the affected columns, and choose another --output."
            ) from error
        # Logged now: a failure in the report stage would otherwise suggest that the table is unchanged.
        messages.append(f"rows changed in the table: {summary['in_place']['rows_changed']:,}")
    with progress.time_stage("report"):
        record_skipped_cells(lake_table.spark, output_directory, summary)
        result = load_result(lake_table, output_directory, summary)
        write_report(output_directory, result, summary, Settings.from_keywords(**summary["settings"]))
    run_output.write_summary(output_directory, summary, None)
    return summary


def load_result(
    lake_table: LakeTable, output_directory: str, summary: dict[str, Any]
) -> CleaningResult[FittedModel]:
    """Load the result of the run with `summary` from `output_directory`.

    Its `cleaned` is the run's final version of `lake_table`, or the latest one if that has expired.
    """
    spark = lake_table.spark
    return CleaningResult(
        lake_table.read_version_or_latest(run_output.get_final_version(summary)),
        _read_audit_table(spark, output_directory),
        FittedModel.load(spark, summary.get("model") or join_path(output_directory, MODEL_DIRECTORY)),
        summary,
        ScratchSpace(spark, None),
        finding_list=read_findings(output_directory) if has_findings(output_directory) else (),
    )


def _add_retry_note(summary: dict[str, Any], cause: str) -> dict[str, Any]:
    """A scheduled command can look like a retry, and must not be mistaken for a run on the current rows."""
    note = f"{cause}. No row was scored now. For a new run, choose another --output."
    return {**summary, "notes": [note, *summary["notes"]]}


def _read_audit_table(spark: SparkSession, output_directory: str) -> DataFrame:
    return create_spark_reader(spark).parquet(to_spark_path(join_path(output_directory, REPAIRS_DIRECTORY)))
