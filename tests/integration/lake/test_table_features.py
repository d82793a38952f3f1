"""Updates and undo on tables with expired versions, generated columns, constraints and schema changes."""

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from garf_spark import GarfModel
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.lake import journal
from garf_spark.lake.identifiers import find_table_identifier
from garf_spark.lake.source import LakeSource
from garf_spark.lake.sql import override_confs
from garf_spark.workflows import run_output
from garf_spark.workflows.in_place import update
from garf_spark.workflows.in_place.undo import undo_run
from tests.support.lake import (
    TOWN_COLUMNS,
    create_town_dataframe,
    delta_only,
    expect_crash,
    iceberg_only,
)

DELETION_VECTORS = "'delta.enableDeletionVectors' = 'true'"


def create_delta_table(lake, columns, properties, clauses=""):
    options = f"{clauses} LOCATION '{lake.path}' TBLPROPERTIES ({properties})"
    lake.spark.sql(f"CREATE TABLE {lake.name} ({columns}) USING delta {options}")


def expire_old_versions(lake):
    """Expire all but the latest version. Delta rejects time travel to a backdated log entry."""
    if lake.format_name == "iceberg":
        table = lake.spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(
            lake.spark._jsparkSession, lake.name
        )
        table.refresh()
        table.expireSnapshots().expireOlderThan(int(time.time() * 1_000) + 1).commit()
        return
    timestamp = time.time() - 10 * 86_400
    for index, path in enumerate(sorted(Path(lake.path, "_delta_log").glob("*.json"))):
        os.utime(path, (timestamp + index, timestamp + index))
    lake.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()


def test_update_and_undo_work_after_previous_versions_expire(lake, tmp_path):
    lake.create_table("id int, v string")
    lake.execute_sql("INSERT INTO $table VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    planned_update = lake.plan_update(tmp_path / "run", ["id"], [(row, "v", "fixed") for row in "123"])
    lake.execute_sql("UPDATE $table SET v = 'fixed' WHERE id = 3")
    with expect_crash(lake.table_class, "execute_merge", after_call=True):
        planned_update.finish_update()
    expire_old_versions(lake)

    # Without the recorded updatable cells, the outcome is inferred from the values in the table.
    shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=shutil.ignore_patterns("attempt.json"))
    copied_update = update.JournaledUpdate(f"{tmp_path}/copy/update", lake.open_table())
    assert copied_update.abandon_update()["rows_changed"] == 3
    outcome = planned_update.finish_update()
    assert (outcome["rows_changed"], outcome["rows_skipped"]) == (2, 1)
    assert undo_run(lake.spark, str(tmp_path / "run"))["rows_changed"] == 2
    assert lake.collect_rows() == [(1, "a"), (2, "b"), (3, "fixed")]
    assert lake.open_table().read_version_or_latest(outcome["version"]).count() == 3
    if lake.format_name == "delta":
        condition = lake.spark.sql(f"DESCRIBE HISTORY {lake.name}").first().operationParameters["predicate"]
        assert "> 0" in condition
        assert "< 1000" in condition


@delta_only
def test_generated_column_never_changes_without_audit_row(lake, tmp_path):
    create_delta_table(
        lake,
        "id bigint GENERATED ALWAYS AS IDENTITY, v string, s struct<a: int>, ts timestamp, "
        "day date GENERATED ALWAYS AS (CAST(ts AS DATE))",
        DELETION_VECTORS,
    )
    with override_confs(lake.spark, {"spark.sql.session.timeZone": "America/Los_Angeles"}):
        lake.execute_sql("INSERT INTO $table (v, s, ts) VALUES ('a', NULL, '2020-01-01 20:00:00')")
    (original_row,) = lake.collect_rows()
    planned_update = lake.plan_update(tmp_path, ["id"], [("1", "v", "fixed")])
    with pytest.raises(GarfError, match=r"Nothing was written .* generated column \(day .*timeZone"):
        planned_update.finish_update()
    with override_confs(lake.spark, {"spark.sql.session.timeZone": "America/Los_Angeles"}):
        planned_update.finish_update()
    assert lake.collect_rows() == [(1, "fixed", *original_row[2:])]
    undo_run(lake.spark, str(tmp_path))
    assert lake.collect_rows() == [original_row]
    assert lake.spark.conf.get("spark.sql.session.timeZone") == "UTC"


@delta_only
def test_update_and_undo_preserve_table_features_and_log_no_key(lake, tmp_path):
    create_delta_table(
        lake,
        "email varchar(20), code char(5), state char(3), n int, note string DEFAULT 'none'",
        f"{DELETION_VECTORS}, 'delta.enableChangeDataFeed' = 'true', 'delta.enableTypeWidening' = 'true', "
        "'delta.feature.allowColumnDefaults' = 'supported', 'delta.columnMapping.mode' = 'name'",
        "CLUSTER BY (n)",
    )
    lake.execute_sql(
        "INSERT INTO $table VALUES ('ann@example.org', 'ab', 'x', 1, NULL), ('bo', 'cd', 'y', 2, 'own')"
    )
    original_rows = lake.collect_rows()
    repairs = [("ann@example.org", "code", "abc"), ("ann@example.org", "n", "7")]
    assert lake.plan_update(tmp_path, ["email"], repairs).finish_update()["cells_changed"] == 2
    assert lake.collect_rows() == [("ann@example.org", "abc  ", "x  ", 7, None), original_rows[1]]

    lake.execute_sql(
        "ALTER TABLE $table ALTER COLUMN n TYPE bigint", "ALTER TABLE $table ADD CONSTRAINT big CHECK (n > 1)"
    )
    with pytest.raises(GarfError, match=r"Nothing was written .* CHECK constraint big \(n > 1\)"):
        undo_run(lake.spark, str(tmp_path))
    lake.execute_sql("ALTER TABLE $table DROP CONSTRAINT big")
    assert undo_run(lake.spark, str(tmp_path))["cells_changed"] == 2
    assert lake.collect_rows() == original_rows
    history = str(lake.spark.sql(f"DESCRIBE HISTORY {lake.name}").collect()).lower()
    assert "ann@" not in history
    assert b"ann@".hex() not in history


@delta_only
def test_audit_of_char_column_has_padded_values_and_no_trimming(lake, town_model):
    lake.create_table(TOWN_COLUMNS.replace("town string", "town char(12)"))
    create_town_dataframe(lake.spark, {3: "Huntsvile"}).writeTo(lake.name).append()
    # The model has each town without padding, so it proposes to trim every cell.
    with GarfModel.load(town_model).apply(lake.spark.table(lake.name).where("id < 8")) as result:
        repairs = result.repairs.select("row", "old_value", "new_value").collect()
    assert repairs == [("3", "Huntsvile   ", "Huntsville  ")]


@iceberg_only
def test_undo_completes_after_renamed_column_is_restored(lake, tmp_path):
    lake.create_table("id int, v string, w string")
    lake.execute_sql("INSERT INTO $table VALUES (123456, 'a', 'x'), (123457, 'b', 'y')")
    original_rows = lake.collect_rows()
    repairs = [("123456", "v", "fixed"), ("123456", "w", "fixed"), ("123457", "w", "fixed")]
    lake.plan_update(tmp_path, ["id"], repairs).finish_update()
    lake.execute_sql("ALTER TABLE $table RENAME COLUMN w TO renamed")
    for _ in range(2):
        with pytest.raises(GarfError, match="undo is incomplete.* column 'w'.* so far: 1"):
            undo_run(lake.spark, str(tmp_path))
    with pytest.raises(GarfError, match="garf undo needs"):
        run_output.validate_run_output(str(tmp_path), overwrite=True)

    lake.execute_sql("ALTER TABLE $table RENAME COLUMN renamed TO w")
    outcome = undo_run(lake.spark, str(tmp_path))
    assert (outcome["cells_changed"], outcome["rows_changed"], outcome["cells_skipped"]) == (3, 2, 0)
    assert lake.collect_rows() == original_rows
    assert journal.is_undone(str(tmp_path))
    assert pq.read_table(tmp_path / "undo/skipped.parquet").num_rows == 0


@iceberg_only
def test_undo_rejects_recreated_table(lake, tmp_path):
    lake.create_table("id int, v string")
    lake.execute_sql("INSERT INTO $table VALUES (1, 'a')")
    lake.plan_update(tmp_path, ["id"], [("1", "v", "fixed")]).finish_update()
    lake.execute_sql("DROP TABLE $table")
    lake.create_table("id int, v string")
    lake.execute_sql("INSERT INTO $table VALUES (1, 'fixed')")
    plan_path = tmp_path / "update/plan.json"
    plan = json.loads(plan_path.read_text())
    assert plan["table_identity"]
    # The second journal has no UUID, so the snapshot history identifies the table.
    for identity in (plan["table_identity"], ""):
        plan_path.write_text(json.dumps(plan | {"table_identity": identity}))
        with pytest.raises(GarfError, match="replaced by another table"):
            undo_run(lake.spark, str(tmp_path))
    assert lake.collect_rows() == [(1, "fixed")]


def test_store_without_atomic_commits_requires_single_writer(lake, tmp_path, monkeypatch):
    lake.create_table("id int, v string")
    if lake.format_name == "iceberg":
        lake.execute_sql("INSERT INTO $table VALUES (1, 'a')")
        lake.plan_update(tmp_path, ["id"], [("1", "v", "fixed")]).finish_update()
    table_class = lake.table_class
    initialize = table_class.__init__

    def initialize_on_object_store(table, spark, metadata):
        """Only the reported location changes. The files stay on the local disk."""
        initialize(table, spark, replace(metadata, location="s3a://bucket/table"))

    monkeypatch.setattr(table_class, "__init__", initialize_on_object_store)
    identifier = find_table_identifier(lake.name)
    log_store_conf = "spark.delta.logStore.s3a.impl"
    with override_confs(lake.spark, {log_store_conf: "io.delta.storage.S3SingleDriverLogStore"}):
        with pytest.raises(GarfError, match="could overwrite another writer's.*--single-writer"):
            LakeSource(lake.spark, identifier, Settings(in_place=True))
        for settings in ({"single_writer": True}, {"dry_run": True}):
            assert LakeSource(lake.spark, identifier, Settings(in_place=True, **settings)).lake_table
    if lake.format_name == "iceberg":
        with pytest.raises(GarfError, match="--single-writer"):
            undo_run(lake.spark, str(tmp_path))
        assert undo_run(lake.spark, str(tmp_path), single_writer=True)["rows_changed"] == 1
    else:
        assert (lake.open_table().describe_commit_risk() is None) == (lake.spark.version >= "4.3")
        with override_confs(lake.spark, {log_store_conf: "io.delta.storage.S3DynamoDBLogStore"}):
            assert lake.open_table().describe_commit_risk() is None


@delta_only
def test_table_with_access_policy_is_read_without_time_travel(lake, tmp_path, monkeypatch):
    lake.create_table("id int")
    lake.execute_sql("INSERT INTO $table VALUES (1)")

    def reject_time_travel(table, version):
        raise RuntimeError("[COLUMN_MASKS_FEATURE_NOT_SUPPORTED.TIME_TRAVEL] as on Databricks")

    monkeypatch.setattr(lake.table_class, "read_version", reject_time_travel)
    identifier = find_table_identifier(lake.name)
    rows = LakeSource(lake.spark, identifier, Settings()).read_table(lake.spark, str(tmp_path)).dataframe
    lake.execute_sql("INSERT INTO $table VALUES (2)")
    assert rows.collect() == [(1,)]
    with pytest.raises(GarfError, match="column mask.* without --in-place"):
        LakeSource(lake.spark, identifier, Settings(in_place=True))
