"""The part of `clean` and `apply` that runs on Spark: call the engine, and write its result."""

from __future__ import annotations

from typing import Any

from garf_spark.core.settings import Settings
from garf_spark.engine.flattening import flatten_input
from garf_spark.engine.jobs import CleaningResult, apply_model, clean_table
from garf_spark.findings.storage import write_findings
from garf_spark.formats.patches import RepairedTable
from garf_spark.launch.defaults import SMALL_INPUT_BYTES
from garf_spark.model.fitted_model import FittedModel
from garf_spark.quarantine.defects import RowDefects
from garf_spark.report.writer import write_report
from garf_spark.storage.files import create_spark_reader
from garf_spark.storage.output_layout import MODEL_DIRECTORY, QUARANTINE_DIRECTORY, REPAIRS_DIRECTORY
from garf_spark.storage.paths import join_path, resolve_path, to_spark_path
from garf_spark.workflows import run_output
from garf_spark.workflows.change_limit import compute_change_limit
from garf_spark.workflows.in_place.changes import check_merge_key
from garf_spark.workflows.in_place.completion import write_journal
from garf_spark.workflows.session import Job, Workspace


def repair_and_write(job: Job, workspace: Workspace, table_directory: str) -> dict[str, Any]:
    """Repair the table in `workspace`, fill its stage directory, and return the summary.

    An in-place run gets a journal instead of a cleaned table. Its report and summary file follow the MERGE.

    Args:
        job: The job, whose `model_path` selects between `apply` and `clean`.
        workspace: The input table and the directories to write.
        table_directory: The directory in which to write the cleaned table.
    """
    with _run_engine(job, workspace) as result:
        settings = Settings.from_keywords(**result.summary["settings"])
        summary = _build_summary(job, workspace, result, settings)
        writes_table = not (summary["stopped"] or settings.dry_run)
        cleaned_name = None
        with job.progress.time_stage("write"):
            _write_audit_and_model(job, result, workspace.stage_directory)
            if settings.quarantine:
                summary["rows_quarantined"] = _write_quarantine(job, result, workspace.stage_directory)
            if writes_table and not settings.in_place:
                changed_columns = [name for name, counts in summary["columns"].items() if counts["changed"]]
                repaired_table = RepairedTable(result.cleaned, changed_columns, result.cell_updates)
                cleaned_name = job.source.write_table(
                    repaired_table, table_directory, workspace.scratch_directory
                )
            # Writing the table can add notes to the source.
            summary["notes"] = [*job.source.notes, *summary["notes"]]
            if writes_table and settings.in_place:
                assert job.lake_table
                write_journal(
                    job.arguments,
                    job.lake_table,
                    workspace.table,
                    result.row_changes,
                    workspace.stage_directory,
                    summary,
                )
                return summary
        with job.progress.time_stage("report"):
            write_report(workspace.stage_directory, result, summary, settings)
    run_output.write_summary(workspace.stage_directory, summary, cleaned_name)
    return summary


def _run_engine(job: Job, workspace: Workspace) -> CleaningResult[FittedModel]:
    """Clean the table of `workspace` with the settings of `job`. The caller must close the result."""
    table = workspace.table
    model = None
    if job.arguments.model_path:
        model = FittedModel.load(table.dataframe.sparkSession, job.arguments.model_path)
        settings = model.settings.derive_run_settings(**workspace.explicit_settings)
    else:
        settings = Settings.from_keywords(**workspace.explicit_settings)
    if settings.in_place:
        with job.progress.time_stage("check the key"):
            check_merge_key(*flatten_input(table, settings, model))
    if model:
        return apply_model(table, model, settings, job.progress)
    return clean_table(table, settings, job.progress)


def _build_summary(
    job: Job, workspace: Workspace, result: CleaningResult[FittedModel], settings: Settings
) -> dict[str, Any]:
    change_limit = compute_change_limit(workspace.table, result.summary, settings)
    model_summary = {"model": resolve_path(job.arguments.model_path)} if job.arguments.model_path else {}
    return {
        **job.input_summary,
        **model_summary,
        **result.summary,
        "dry_run": settings.dry_run,
        "stopped": change_limit is not None and result.summary["cells_changed"] > change_limit,
        "max_changes": change_limit,
        # Not a copy, so that it includes the stages that follow.
        "seconds": job.progress.seconds_by_stage,
    }


def _write_audit_and_model(job: Job, result: CleaningResult[FittedModel], directory: str) -> None:
    repairs = result.repairs.coalesce(1) if job.input_bytes <= SMALL_INPUT_BYTES else result.repairs
    repairs.write.parquet(to_spark_path(join_path(directory, REPAIRS_DIRECTORY)))
    write_findings(directory, result.finding_list)
    if not job.arguments.model_path:
        result.model.save(join_path(directory, MODEL_DIRECTORY))


def _write_quarantine(job: Job, result: CleaningResult[FittedModel], directory: str) -> int:
    """Write the rows of `result` that have a defect into `directory`, and return their number."""
    rows = RowDefects(result.cleaned, result.repairs, result.summary).select_quarantined_rows()
    path = to_spark_path(join_path(directory, QUARANTINE_DIRECTORY))
    (rows.coalesce(1) if job.input_bytes <= SMALL_INPUT_BYTES else rows).write.parquet(path)
    return create_spark_reader(rows.sparkSession).schema(rows.schema).parquet(path).count()
