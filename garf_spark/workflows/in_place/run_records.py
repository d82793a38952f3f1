"""Make the audit table, the summary and the report of an in-place run agree with what its MERGEs did."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from garf_spark.findings.finding import update_changed_counts
from garf_spark.findings.storage import has_findings, read_findings, write_findings
from garf_spark.findings.summary import summarize_findings
from garf_spark.lake import journal
from garf_spark.quarantine.defects import build_defect_condition
from garf_spark.repair.audit import FORCED_PROBABILITY
from garf_spark.report.undo_notice import add_undo_notice
from garf_spark.storage import files, output_layout, paths
from garf_spark.storage.output_layout import REPORT_FILE

# In the journal: the audit table as it was before the MERGE, and a marker that this copy is complete.
_PLANNED_AUDIT = "planned.parquet"
_PLANNED_AUDIT_MARKER = "planned.json"


def record_skipped_cells(spark: SparkSession, output_directory: str, summary: dict[str, Any]) -> None:
    """Reclassify the changes that the MERGE skipped as suggestions.

    Args:
        spark: The session.
        output_directory: The run's output directory, whose audit table is rewritten.
        summary: The run's summary, which is updated in place.
    """
    if not _rewrite_audit(spark, output_directory):
        return
    full_audit = _read_parquet(spark, paths.join_path(output_directory, output_layout.REPAIRS_DIRECTORY))
    audit = full_audit.where("applied")
    skipped_count = _recount_changes(audit, "column", summary["columns"])
    summary["cells_changed"] -= skipped_count
    summary["suggestions"] += skipped_count
    # The journal of an older version has no change types, and none of these totals.
    if "change_types" in summary:
        _recount_changes(audit, "change_type", summary["change_types"])
        is_forced = F.col("probability") == FORCED_PROBABILITY
        totals = audit.agg(
            F.count_if(is_forced).alias("cells_forced"),
            F.count_if(is_forced & F.col("changed_over_time")).alias("cells_forced_over_time"),
            F.round(F.coalesce(F.sum(1 - F.col("probability")), F.lit(0.0)), 6).alias("expected_wrong"),
        )
        summary.update(totals.collect()[0].asDict())
    if "defects" in summary:
        defect_counts = _count_rows_by_value(full_audit.where(build_defect_condition()), "column")
        summary["defects"] = sum(defect_counts.values())
        for name, counts in summary["columns"].items():
            counts["defects"] = defect_counts.get(name, 0)
    if has_findings(output_directory):
        changed_by_id = _count_rows_by_value(audit, "finding_id")
        findings = update_changed_counts(read_findings(output_directory), changed_by_id)
        write_findings(output_directory, findings)
        summary.update(summarize_findings(findings))
    summary["examples"] = [example for example in summary["examples"] if _has_example(audit, example)]


def record_undo(spark: SparkSession, output_directory: str, outcome: dict[str, Any]) -> None:
    """Record an undo in the summary and the report. An unfinished run has only an audit table to update.

    Args:
        spark: The session.
        output_directory: The run's output directory.
        outcome: The outcome of the undo.
    """
    summary_path = paths.join_path(output_directory, output_layout.SUMMARY_FILE)
    summary = journal.read_json(summary_path)
    if summary is None:
        if files.path_exists(paths.join_path(output_directory, output_layout.REPAIRS_DIRECTORY)):
            _rewrite_audit(spark, output_directory)
        return
    report_path = paths.join_path(output_directory, REPORT_FILE)
    if files.path_exists(report_path):
        report = add_undo_notice(files.read_bytes(report_path).decode(), outcome)
        journal.write_atomically(report_path, report.encode())
    journal.write_json(
        summary_path, summary | {"undone": journal.is_undone(output_directory), "undo": outcome}
    )


def _recount_changes(applied: DataFrame, group_column: str, groups: dict[str, dict[str, Any]]) -> int:
    """Move each group's cells that `applied` lacks from "changed" to "suggested". Return their count."""
    applied_counts = _count_rows_by_value(applied, group_column)
    total = 0
    for name, counts in groups.items():
        skipped_count = counts["changed"] - applied_counts.get(name, 0)
        counts["changed"] -= skipped_count
        counts["suggested"] += skipped_count
        total += skipped_count
    return total


def _count_rows_by_value(rows: DataFrame, column: str) -> dict[str, int]:
    return {row[0]: row[1] for row in rows.groupBy(column).count().collect()}


def _rewrite_audit(spark: SparkSession, output_directory: str) -> bool:
    """Set `applied` to false for the skipped cells, idempotently. Return whether there are any."""
    journal_directory = paths.join_path(output_directory, journal.UPDATE_DIRECTORY)
    audit_path = paths.join_path(output_directory, output_layout.REPAIRS_DIRECTORY)
    planned_path = paths.join_path(journal_directory, _PLANNED_AUDIT)
    marker_path = paths.join_path(journal_directory, _PLANNED_AUDIT_MARKER)
    if not files.path_exists(marker_path):
        outcome = journal.read_outcome(journal_directory)
        if not outcome or not outcome["cells_skipped"]:
            return False
        _write_parquet(_read_parquet(spark, audit_path), planned_path)
        journal.sync_directory(journal_directory)
        journal.write_json(marker_path, {})
    planned = _read_parquet(spark, planned_path)
    skipped = _read_parquet(spark, paths.join_path(journal_directory, journal.SKIPPED_FILE))
    audit = planned.join(
        skipped.select("row", "column", F.lit(True).alias("skipped")), ["row", "column"], "left"
    )
    audit = audit.withColumn("applied", F.col("applied") & F.isnull("skipped"))
    _write_parquet(audit.select(*planned.columns), audit_path)
    return True


def _has_example(audit: DataFrame, example: dict[str, Any]) -> bool:
    return not audit.where(
        (F.col("column") == example["column"])
        & (F.coalesce("old_value", F.lit("")) == (example["old"] or ""))
        & (F.col("new_value") == example["new"])
    ).isEmpty()


def _read_parquet(spark: SparkSession, path: str) -> DataFrame:
    return files.create_spark_reader(spark).parquet(paths.to_spark_path(path))


def _write_parquet(rows: DataFrame, path: str) -> None:
    rows.write.mode("overwrite").parquet(paths.to_spark_path(path))
