"""The MERGE and its undo on real tables, from given audit rows."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.lake import iceberg, merge
from garf_spark.lake.sql import override_confs
from garf_spark.workflows import run_output
from garf_spark.workflows.in_place import changes, update
from garf_spark.workflows.in_place.undo import undo_run
from tests.support.lake import delta_only, expect_crash, iceberg_only

SQL_METACHARACTERS = 'it\'s \\ "%" ${x} --'


def create_three_row_table(lake):
    lake.create_table("id int, v string, w string")
    lake.execute_sql("INSERT INTO $table VALUES (1, 'a', 'x'), (2, 'b', 'x'), (3, 'c', 'x')")


def build_repairs(*row_ids):
    return [(str(row_id), "v", "fixed") for row_id in row_ids]


def test_update_and_undo_preserve_types_special_names_nulls_and_partitions(lake, tmp_path):
    lake.create_table(
        "`k.1` string, row timestamp, `a``b 名` string, guard decimal(5,2), c0 date, f double, "
        "`p $` string, l array<int>",
        "`p $`" if lake.format_name == "delta" else "`p $`, days(c0)",
    )
    timestamp = "TIMESTAMP '2020-11-01 01:30:00.5Z'"
    rows = lake.spark.sql(
        f"""SELECT * FROM VALUES ('a', {timestamp}, NULL, 1.5, DATE '2020-01-01', 0.1D, 'typo', array(1)),
        ('b', {timestamp}, '', NULL, NULL, double('NaN'), NULL, NULL),
        ('c', {timestamp}, 'same', 2, NULL, 1D, 'other', array(2))"""
    )
    rows.withColumn("col7", F.replace("col7", F.lit("typo"), F.lit(SQL_METACHARACTERS))).write.insertInto(
        lake.name
    )
    original_rows = lake.collect_rows()
    first_key, second_key = (
        json.dumps([key, "2020-11-01 01:30:00.5Z"], separators=(",", ":")) for key in "ab"
    )
    repairs = [
        (first_key, "a`b 名", SQL_METACHARACTERS),
        (first_key, "p $", "other"),
        (first_key, "c0", "2021-02-03"),
        (second_key, "a`b 名", "x"),
        (second_key, "guard", "7.25"),
        (second_key, "f", "2.5"),
    ]
    with override_confs(lake.spark, {update.TIME_ZONE_CONF: "America/Chicago"}):
        outcome = lake.plan_update(tmp_path, ["k.1", "row"], repairs).finish_update()
    assert (outcome["cells_changed"], outcome["cells_skipped"]) == (6, 0)
    assert [row[2:] for row in lake.collect_rows()] == [
        (SQL_METACHARACTERS, Decimal("1.50"), date(2021, 2, 3), 0.1, "other", [1]),
        ("x", Decimal("7.25"), None, 2.5, None, None),
        original_rows[2][2:],
    ]
    assert undo_run(lake.spark, str(tmp_path))["cells_changed"] == 6
    assert repr(lake.collect_rows()) == repr(original_rows)


def test_merge_is_retried_after_write_conflict(lake, tmp_path, monkeypatch):
    create_three_row_table(lake)
    planned_update = lake.plan_update(tmp_path, ["id"], build_repairs(1, 2))
    execute_merge = lake.table_class.execute_merge
    attempt_tags = []
    merge_started = tmp_path / "merge-started"
    writer_committed = tmp_path / "writer-committed"

    def block_until_writer_commits(value):
        # Only one task blocks, so that the other writer gets a task slot.
        try:
            merge_started.touch(exist_ok=False)
        except FileExistsError:
            return value
        deadline = time.monotonic() + 120
        while not writer_committed.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return value

    def merge_with_conflict(table, statement, tag):
        """Block the first MERGE, after it has pinned its version, until another writer has committed."""
        attempt_tags.append(tag)
        if len(attempt_tags) > 1:
            return execute_merge(table, statement, tag)
        lake.spark.udf.register("block", block_until_writer_commits, "string")
        blocking_statement = statement.replace("garf_changes.c0.new", "block(garf_changes.c0.new)")
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(execute_merge, table, blocking_statement, tag)
            while not merge_started.exists() and not future.done():
                time.sleep(0.02)
            lake.execute_sql("UPDATE $table SET w = 'concurrent' WHERE id = 2")
            writer_committed.touch()
            return future.result()

    monkeypatch.setattr(lake.table_class, "execute_merge", merge_with_conflict)
    outcome = planned_update.finish_update()
    assert (len(attempt_tags), outcome["rows_changed"], outcome["rows_skipped"]) == (2, 1, 1)
    assert lake.collect_rows() == [(1, "fixed", "x"), (2, "b", "concurrent"), (3, "c", "x")]


@delta_only
def test_unchanged_table_is_read_only_by_its_merge(lake, tmp_path, monkeypatch):
    create_three_row_table(lake)
    planned_update = lake.plan_update(tmp_path, ["id"], [("1", "v", "fixed"), ("1", "w", ""), ("2", "v", "")])
    with monkeypatch.context() as patch:
        patch.delattr(merge.GuardedMerge, "_find_cells")
        outcome = planned_update.finish_update()
    assert (outcome["rows_changed"], outcome["cells_changed"], outcome["cells_skipped"]) == (2, 3, 0)
    assert lake.collect_rows() == [(1, "fixed", None), (2, None, "x"), (3, "c", "x")]
    lake.execute_sql("INSERT INTO $table VALUES (1, 'fixed', 'duplicate')")
    assert undo_run(lake.spark, str(tmp_path))["cells_changed"] == 3
    assert lake.collect_rows() == [(1, "a", "x"), (1, "fixed", "duplicate"), (2, "b", "x"), (3, "c", "x")]


@iceberg_only
def test_undo_handles_duplicate_deleted_and_moved_rows_and_added_column(lake, tmp_path, monkeypatch):
    # Forces the range predicate that replaces a long IN list.
    monkeypatch.setattr(merge, "MAX_LISTED_PARTITIONS", 0)
    lake.create_table("id int, v string, w string", "w")
    lake.execute_sql("INSERT INTO $table VALUES (1, 'a', 'x'), (2, 'b', 'y'), (3, 'c', NULL)")
    assert lake.plan_update(tmp_path, ["id"], build_repairs(1, 2, 3)).finish_update()["rows_changed"] == 3
    # The plan of this attempt is stale by the next one.
    with expect_crash(update.JournaledUpdate, "finish_update"):
        undo_run(lake.spark, str(tmp_path))
    lake.execute_sql(
        "INSERT INTO $table VALUES (1, 'fixed', 'duplicate')",
        "DELETE FROM $table WHERE id = 2",
        "UPDATE $table SET w = 'moved' WHERE id = 3",
        "ALTER TABLE $table ADD COLUMN n int",
    )
    outcome = undo_run(lake.spark, str(tmp_path))
    assert lake.collect_rows() == [
        (1, "a", "x", None),
        (1, "fixed", "duplicate", None),
        (3, "c", "moved", None),
    ]
    assert pq.read_table(tmp_path / "undo/skipped.parquet")["row"].to_pylist() == ["2"]
    lake.execute_sql("UPDATE $table SET v = 'fixed' WHERE id = 3")
    assert undo_run(lake.spark, str(tmp_path)) == outcome
    assert lake.collect_rows()[2][1] == "fixed"


@iceberg_only
def test_untagged_commit_is_identified_by_its_effect(lake, tmp_path, monkeypatch):
    # Simulates Spark 3.5, where Iceberg cannot tag a snapshot.
    monkeypatch.setattr(iceberg, "_supports_tagging", lambda summary: False)
    monkeypatch.setattr(
        lake.table_class, "execute_merge", lambda table, statement, _: table.spark.sql(statement)
    )
    create_three_row_table(lake)
    planned_update = lake.plan_update(tmp_path, ["id"], build_repairs(1, 2))
    lake.execute_sql("UPDATE $table SET v = 'fixed' WHERE id = 1")
    with expect_crash(lake.table_class, "execute_merge", after_call=True):
        planned_update.finish_update()
    lake.execute_sql("UPDATE $table SET v = 'b' WHERE id = 2")
    outcome = planned_update.finish_update()
    assert (outcome["rows_changed"], outcome["rows_skipped"]) == (1, 1)
    assert lake.collect_rows()[1][1] == "b"


@iceberg_only
def test_undo_abandons_uncommitted_run(lake, tmp_path):
    create_three_row_table(lake)
    planned_update = lake.plan_update(tmp_path, ["id"], build_repairs(1))
    original_rows = lake.collect_rows()
    lake.execute_sql("ALTER TABLE $table ALTER COLUMN id TYPE bigint")
    with pytest.raises(GarfError, match="'id' .* dropped or altered"):
        planned_update.finish_update()
    assert undo_run(lake.spark, str(tmp_path))["rows_changed"] == 0
    assert planned_update.finish_update()["rows_changed"] == 0
    assert lake.collect_rows() == original_rows


@iceberg_only
def test_undo_before_commit_does_not_mark_run_as_undone(lake, tmp_path, monkeypatch):
    create_three_row_table(lake)
    planned_update = lake.plan_update(tmp_path, ["id"], build_repairs(1))
    original_rows = lake.collect_rows()
    execute_merge = lake.table_class.execute_merge

    def merge_after_undo(*arguments):
        assert undo_run(lake.spark, str(tmp_path))["rows_changed"] == 0
        execute_merge(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(lake.table_class, "execute_merge", merge_after_undo)
        assert planned_update.finish_update()["rows_changed"] == 1
    with pytest.raises(GarfError, match="garf undo needs"):
        run_output.validate_run_output(str(tmp_path), overwrite=True)
    assert undo_run(lake.spark, str(tmp_path))["rows_changed"] == 1
    assert lake.collect_rows() == original_rows


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        ("(1, 'a'), (1, 'b')", {"key": "id"}, "has the value 1 in several rows"),
        ("(1, 'a'), (2, NULL)", {"key": ["id", "v"]}, "is null in some row"),
        ("(1D, 'a')", {"key": "id"}, "of type double"),
        ("(1, 'a')", {"key": "id", "columns": "id"}, "cannot repair its key"),
        ("(1, 'a')", {}, "--key"),
    ],
)
def test_check_merge_key_rejects_invalid_key(spark, values, settings, message):
    table = SparkTable(spark.sql(f"SELECT * FROM VALUES {values} AS t(id, v)"))
    with pytest.raises(GarfError, match=message):
        changes.check_merge_key(table, Settings.from_keywords(**settings))
