"""Revert an in-place run cell by cell, and keep what other writers have written since."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress, format_current_time
from garf_spark.execution import spark_compat
from garf_spark.history.records import build_undo_record
from garf_spark.lake import journal, sql
from garf_spark.lake.catalog import open_table
from garf_spark.lake.commit_safety import check_commit_safety
from garf_spark.lake.errors import ConstraintViolationError
from garf_spark.lake.table import LakeTable
from garf_spark.storage import files, paths
from garf_spark.storage.output_layout import REPAIRS_DIRECTORY
from garf_spark.workflows.in_place import changes, run_records, update
from garf_spark.workflows.metrics import write_record

# In the undo's journal: the outcome that the metrics table has. A repeated undo must not change its times.
_RECORDED_OUTCOME_FILE = "recorded.json"


def undo_run(spark: SparkSession, output_directory: str, single_writer: bool = False) -> dict[str, Any]:
    """Revert an in-place run. A repeated call finishes an incomplete undo, or returns its outcome again.

    Args:
        spark: The session.
        output_directory: The run's output directory.
        single_writer: Whether to commit even on storage that does not exclude concurrent writers.

    Returns:
        The outcome of the undo, as stored in `undo/outcome.json`.

    Raises:
        GarfError: If a repaired column is missing, after the other columns have been restored.
    """
    started_at = format_current_time()
    output_directory = paths.resolve_path(output_directory)
    undo_directory = paths.join_path(output_directory, journal.UNDO_DIRECTORY)
    table = open_table(spark, journal.read_table_identifier(output_directory))
    if not journal.is_undone(output_directory):
        undo = _Undo(output_directory, table, single_writer)
        if pending_columns := journal.get_pending_columns(undo_directory):
            undo.restore_pending_columns(pending_columns)
        else:
            undo.restore_all_columns()
    outcome = journal.read_outcome(undo_directory)
    assert outcome
    run_records.record_undo(spark, output_directory, outcome)
    _record_metrics(spark, output_directory, outcome, started_at)
    if pending_columns := journal.get_pending_columns(undo_directory):
        raise GarfError(
            f"The undo is incomplete: {outcome['table']} lacks the repaired column "
            f"{', '.join(map(repr, pending_columns))}, or its type has changed. Cells restored so far: "
            f"{outcome['cells_changed']:,}. Restore the column's name and type, and run the undo again."
        )
    return outcome


def _record_metrics(
    spark: SparkSession, output_directory: str, outcome: dict[str, Any], started_at: str
) -> None:
    """Add the undo with `outcome` to the run's metrics table, unless an earlier call has."""
    undo_directory = paths.join_path(output_directory, journal.UNDO_DIRECTORY)
    marker_path = paths.join_path(undo_directory, _RECORDED_OUTCOME_FILE)
    summary = journal.read_plan(paths.join_path(output_directory, journal.UPDATE_DIRECTORY)).get(
        "summary", {}
    )
    metrics_table = summary.get("settings", {}).get("metrics_table")
    if not metrics_table or journal.read_json(marker_path) == outcome:
        return
    restored_counts = {}
    if outcome["cells_changed"]:
        reader = files.create_spark_reader(spark)
        audit = reader.parquet(paths.to_spark_path(paths.join_path(output_directory, REPAIRS_DIRECTORY)))
        cells = audit.where("applied")
        if outcome["cells_skipped"]:
            skipped = reader.parquet(
                paths.to_spark_path(paths.join_path(undo_directory, journal.SKIPPED_FILE))
            )
            cells = cells.join(skipped, ["row", "column"], "left_anti")
        restored_counts = {row["column"]: row["count"] for row in cells.groupBy("column").count().collect()}
    record = build_undo_record(summary, restored_counts, started_at, format_current_time())
    write_record(spark, metrics_table, record)
    journal.write_json(marker_path, outcome)


class _Undo:
    """The first pass has its journal in `undo/`, and each later one in a directory below it."""

    def __init__(self, output_directory: str, table: LakeTable, single_writer: bool) -> None:
        self._run_directory = paths.join_path(output_directory, journal.UPDATE_DIRECTORY)
        self._undo_directory = paths.join_path(output_directory, journal.UNDO_DIRECTORY)
        self._table = table
        self._original_update = update.JournaledUpdate(self._run_directory, table)
        run_settings = journal.read_plan(self._run_directory).get("summary", {}).get("settings", {})
        self._single_writer = single_writer or run_settings.get("single_writer", False)

    def restore_all_columns(self) -> None:
        self._run_pass(self._undo_directory, None)

    def restore_pending_columns(self, pending_columns: list[str]) -> None:
        """Run another pass over the skipped cells, and add its result to that of the first pass."""
        first_pass = update.JournaledUpdate(self._undo_directory, self._table)
        previous_outcome = first_pass.finish_update()
        pass_count = previous_outcome.get("passes", 1) + 1
        directory = paths.join_path(self._undo_directory, f"pass-{pass_count}")
        outcome = journal.read_outcome(directory)
        if outcome is None:
            restorable_types = changes.get_restorable_types(
                self._original_update.columns, self._original_update.read_column_types()
            )
            if restorable_types.keys().isdisjoint(pending_columns) and not journal.has_plan(directory):
                return
            outcome = self._run_pass(directory, first_pass.read_skipped_cells())
        current_pass = update.JournaledUpdate(directory, self._table)
        first_pass.replace_skipped_cells(
            current_pass.read_skipped_cells(),
            version=previous_outcome["version"] if outcome["version"] is None else outcome["version"],
            passes=pass_count,
            pending_columns=[name for name in pending_columns if name not in current_pass.columns.types],
        )

    def _run_pass(self, directory: str, cells: DataFrame | None) -> dict[str, Any]:
        """Restore `cells`, or all changed cells if it is None, with the journal in `directory`."""
        progress = Progress()
        if not (
            journal.has_plan(directory) and update.JournaledUpdate(directory, self._table).has_committed()
        ):
            with progress.time_stage("read"):
                self._prepare_pass(directory, cells)
        with progress.time_stage("merge"):
            return self._finish_pass(update.JournaledUpdate(directory, self._table))

    def _prepare_pass(self, directory: str, cells: DataFrame | None) -> None:
        # An earlier plan is out of date: rows may have changed partition, or their key may be duplicated.
        for name in (journal.OUTCOME_FILE, journal.PLAN_FILE, journal.ATTEMPT_FILE):
            files.delete_path(paths.join_path(directory, name))
        reverse_changes = None
        if self._original_update.abandon_update()["rows_changed"]:
            check_commit_safety(self._table, self._single_writer)
            applied_changes = self._original_update.read_applied_changes()
            if cells is not None:
                applied_changes = changes.select_cells(applied_changes, self._original_update.columns, cells)
            rows = self._table.read_flattened(self._original_update.columns.field_paths)
            reverse_changes = changes.build_reverse_changes(
                applied_changes, self._original_update.columns, rows, self._table.partition_source_columns
            )
        update.plan_update(directory, self._table, reverse_changes)

    def _finish_pass(self, undo_update: update.JournaledUpdate) -> dict[str, Any]:
        try:
            return undo_update.finish_update()
        except ConstraintViolationError:
            # Generated columns and constraints held for these rows in the time zone of the run.
            attempt = journal.read_json(paths.join_path(self._run_directory, journal.ATTEMPT_FILE)) or {}
            session_time_zone = spark_compat.get_conf(self._table.spark, update.TIME_ZONE_CONF)
            if attempt.get("time_zone") in (None, session_time_zone):
                raise
        with sql.override_confs(self._table.spark, {update.TIME_ZONE_CONF: attempt["time_zone"]}):
            return undo_update.finish_update()
