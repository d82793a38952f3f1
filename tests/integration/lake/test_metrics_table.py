"""A metrics table in Delta, in Iceberg and in a catalog."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import garf_spark
from garf_spark.core.settings import Settings
from garf_spark.history.records import build_run_record
from garf_spark.workflows import repair
from garf_spark.workflows.metrics import prepare_metrics_table, read_metrics, write_record
from tests.support.lake import delta_only, expect_crash
from tests.support.metrics import build_summary


def list_changed_counts(path_or_name, column_name):
    rows = read_metrics(str(path_or_name), []).to_pylist()
    return sorted(
        (row["run_id"], row["status"], row["cells_changed"])
        for row in rows
        if row["column_name"] == column_name
    )


def test_concurrent_runs_and_retry_leave_one_record_each(lake, tmp_path):
    path = str(tmp_path / f"metrics.{lake.format_name}")

    def write_run(summary):
        write_record(lake.spark, path, build_run_record(summary))

    prepare_metrics_table(lake.spark, Settings(metrics_table=path))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write_run, [build_summary(1), build_summary(2)]))
    write_run(build_summary(1, changed=9))
    assert list_changed_counts(path, "city") == [("run-1", "repaired", 9), ("run-2", "repaired", 4)]


def test_catalog_without_delta_gets_parquet_table(spark):
    name = prepare_metrics_table(spark, Settings(metrics_table="default.parquet_metrics"))
    for changed in (4, 9):
        write_record(spark, name, build_run_record(build_summary(changed=changed)))
    assert list_changed_counts(name, "city") == [("run-1", "repaired", 9)]
    spark.sql(f"DROP TABLE {name}")
    with pytest.raises(garf_spark.GarfError, match="no persistent catalog"):
        prepare_metrics_table(spark, Settings(metrics_table=name), is_session_temporary=True)
    with pytest.raises(garf_spark.GarfError, match="Check that its schema exists"):
        prepare_metrics_table(spark, Settings(metrics_table="missing_schema.metrics"))


@delta_only
def test_resumed_run_and_repeated_undo_are_recorded_once(lake, town_model, tmp_path):
    lake.create_town_table()
    settings = {"model": town_model, "metrics_table": tmp_path / "metrics", "quarantine": True}
    with pytest.raises(garf_spark.GarfError, match="not a metrics table"):
        garf_spark.clean_in_place(lake.name, tmp_path / "run", **settings | {"metrics_table": lake.name})
    with expect_crash(repair, "record_run"):
        garf_spark.clean_in_place(lake.name, tmp_path / "run", **settings)
    for _ in range(2):
        result = garf_spark.clean_in_place(lake.name, tmp_path / "run", **settings)
    assert (result.summary["rows_quarantined"], result.valid.count()) == (0, 320)
    garf_spark.undo(tmp_path / "run")
    records = read_metrics(str(tmp_path / "metrics"), [])
    garf_spark.undo(tmp_path / "run")
    assert read_metrics(str(tmp_path / "metrics"), []) == records
    run_id = result.summary["run_id"]
    assert list_changed_counts(tmp_path / "metrics", "town") == [
        (run_id, "repaired", 4),
        (run_id, "undone", 4),
    ]
