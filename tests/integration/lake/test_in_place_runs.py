"""Complete runs on real tables, with the real engine."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import garf_spark
from garf_spark.cli import main
from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.formats.patches import RepairedTable
from garf_spark.lake import journal
from garf_spark.lake.catalog import open_table
from garf_spark.lake.identifiers import find_table_identifier
from garf_spark.lake.source import LakeSource
from garf_spark.workflows import run_output
from garf_spark.workflows.in_place import completion, update
from garf_spark.workflows.job import JobArguments
from tests.support.execution import override_execution_config
from tests.support.lake import (
    TYPOS,
    build_town_rows,
    create_town_dataframe,
    delta_only,
    expect_crash,
    iceberg_only,
    sort_rows,
)
from tests.support.paths import REPOSITORY_ROOT
from tests.support.subprocesses import build_user_environment

OUTPUT_FILES = ["findings.parquet", "repairs.parquet", "report.html", "summary.json", "tree.json"]


def build_expected_rows(typos, updated_rows=(), inserted_rows=()):
    row_by_id = {row[0]: row for row in [*build_town_rows(typos), *updated_rows]}
    return sort_rows([*row_by_id.values(), *inserted_rows])


def build_apply_command(table, model, output_directory, *options):
    return ["apply", "--input", table, "--model", model, "--output", str(output_directory), *options]


def run_failing_command(capsys, *arguments):
    """Return the exit status and the error message."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit_info:
        main(list(arguments))
    return exit_info.value.code, capsys.readouterr().err.splitlines()[-1]


def read_summary(output_directory):
    return json.loads((output_directory / "summary.json").read_text())


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def assert_row_3_is_recorded_as_skipped(output_directory):
    summary = read_summary(output_directory)
    assert (summary["in_place"]["rows_changed"], summary["in_place"]["rows_skipped"]) == (3, 1)
    assert pq.read_table(output_directory / "update/skipped.parquet").to_pylist() == [
        {"row": "3", "column": "town", "old_value": "Huntsvile", "new_value": "Huntsville"}
    ]
    assert (summary["cells_changed"], summary["suggestions"]) == (3, 1)
    assert summary["columns"]["town"]["changed"] == 3
    assert summary["defects"] == summary["columns"]["town"]["defects"] == 1
    audit = pq.read_table(output_directory / "repairs.parquet").to_pylist()
    applied_by_row = {repair["row"]: repair["applied"] for repair in audit}
    assert applied_by_row == {"3": False, "9": True, "21": True, "23": True}
    assert summary["change_types"]["correct"] == {"changed": 3, "suggested": 1}
    expected_wrong = sum(1 - repair["probability"] for repair in audit if repair["applied"])
    assert summary["expected_wrong"] == pytest.approx(expected_wrong, abs=1e-6)
    assert "Huntsvile" not in str(summary["examples"])
    assert "<h1>Changed 3 cells" in (output_directory / "report.html").read_text()


def test_crashes_at_each_stage_and_concurrent_writes_lose_no_data(
    lake, town_model, tmp_path, monkeypatch, capsys
):
    lake.create_town_table()
    output = tmp_path / "output"
    # Delta is addressed by path and Iceberg by name here, and vice versa in other tests.
    is_delta = lake.format_name == "delta"
    command = build_apply_command(lake.path if is_delta else lake.name, town_model, output, "--in-place")

    # Planning, the report and the summary are independent of the format, so they crash only with Iceberg.
    if not is_delta:
        with expect_crash(completion, "plan_update", after_call=True):
            main(command)
        assert not output.exists()
    with expect_crash(lake.table_class, "execute_merge"):
        main(command)
    assert lake.collect_rows() == build_expected_rows(TYPOS)
    assert pq.read_table(output / "repairs.parquet").num_rows == len(TYPOS)
    assert "unfinished in-place run" in run_failing_command(capsys, *command, "--seed", "1", "--overwrite")[1]

    # Between the read and the MERGE, a writer changes the evidence for one repair and inserts a typo.
    updated_row = (3, "99999", "Huntsvile", "Ellivstnuh County", 0)
    inserted_row = (900, "00612", "Huntsvile", "x", 0)
    lake.execute_sql(
        "UPDATE $table SET zip = '99999' WHERE id = 3", f"INSERT INTO $table VALUES {inserted_row}"
    )
    monkeypatch.setattr(
        "garf_spark.workflows.repair_writer.apply_model",
        lambda *_: pytest.fail("The model was applied again"),
    )
    with expect_crash(lake.table_class, "execute_merge", after_call=True):
        main(command)
    assert lake.collect_rows() == build_expected_rows({}, [updated_row], [inserted_row])

    # A second MERGE would repair row 9 again. Row 3 gets the value that the MERGE skipped.
    lake.execute_sql("UPDATE $table SET town = IF(id = 9, 'Florense', 'Huntsville') WHERE id IN (3, 9)")
    updated_row = (3, "99999", "Huntsville", "Ellivstnuh County", 0)
    version = lake.open_table().get_version()
    crash_points = [(journal, "write_outcome"), (completion, "write_report"), (run_output, "write_summary")]
    for module, function_name in crash_points[:1] if is_delta else crash_points:
        with expect_crash(module, function_name):
            main(command)
    main(command)
    stdout = capsys.readouterr().out
    assert "Skipped 1 row that a concurrent writer changed" in stdout
    assert "an earlier attempt" in stdout
    assert lake.open_table().get_version() == version
    assert_row_3_is_recorded_as_skipped(output)
    assert "not even --overwrite" in run_failing_command(capsys, *command, "--overwrite")[1]

    undo_command = ["undo", "--output", str(output)]
    execute_merge = lake.table_class.execute_merge

    def merge_after_concurrent_write(*arguments):
        # Between the undo's read and its MERGE, a writer changes another cell of a repaired row.
        lake.execute_sql("UPDATE $table SET county = 'Autauga' WHERE id = 21")
        execute_merge(*arguments)

    monkeypatch.setattr(lake.table_class, "execute_merge", merge_after_concurrent_write)
    with expect_crash(lake.table_class, "execute_merge", after_call=True):
        main(undo_command)
    main(undo_command)
    assert "Restored 2 cells in 2 rows" in capsys.readouterr().out
    assert pq.read_table(output / "undo/skipped.parquet")["row"].to_pylist() == ["9"]
    updated_rows = [updated_row, (21, "00686", "Pratville", "Autauga", 0)]
    assert lake.collect_rows() == build_expected_rows(TYPOS, updated_rows, [inserted_row])
    summary = read_summary(output)
    assert (summary["undone"], summary["undo"]["cells_changed"]) == (True, 2)
    main(undo_command)
    report = (output / "report.html").read_text()
    assert "<h1>Partly undone: restored 2 cells, and left 1" in report
    assert report.count("partly undone") == 1
    run_output.validate_run_output(str(output), overwrite=True)


@delta_only
def test_retry_finishes_run_that_was_killed_after_its_commit(lake, town_model, tmp_path, capsys):
    lake.create_town_table()
    commit_file = Path(lake.path, "_delta_log", f"{lake.open_table().get_version() + 1:020}.json")
    other_partition_files = set(lake.spark.table(lake.name).where("day = 1").inputFiles())
    output = tmp_path / "output"
    command = build_apply_command(lake.path, town_model, output, "--in-place")
    with subprocess.Popen(
        [sys.executable, REPOSITORY_ROOT / "scripts/submit.py", *command, "--master", "local[1]"],
        env={**build_user_environment(), "SPARK_LOCAL_DIRS": str(tmp_path)},
        cwd=tmp_path,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not commit_file.exists():
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL
    assert not (output / "summary.json").exists()

    # The first retry finishes the run, and the second finds it finished.
    assert main(command) == main(command) == 0
    assert "had finished before" in capsys.readouterr().out
    outcome = read_summary(output)["in_place"]
    assert (outcome["rows_changed"], outcome["version"]) == (4, lake.open_table().get_version())
    assert lake.collect_rows() == build_expected_rows({})
    assert outcome["run_id"] in commit_file.read_text()
    assert other_partition_files <= set(lake.spark.table(lake.name).inputFiles())
    commit = lake.spark.sql(f"DESCRIBE HISTORY {lake.name} LIMIT 1").first()
    assert "day" in commit.operationParameters["predicate"]
    assert commit.operationMetrics["numTargetFilesRemoved"] == "1"


@delta_only
def test_guards_and_partition_values_pass_through_spark_tasks(lake, town_model, tmp_path):
    lake.create_town_table()
    with override_execution_config(lake.spark, max_driver_rows=0):
        result = garf_spark.clean_in_place(lake.path, tmp_path / "output", model=town_model, spark=lake.spark)
    assert result.summary["in_place"]["rows_changed"] == len(TYPOS)
    assert lake.collect_rows() == build_expected_rows({})
    assert not (tmp_path / "output/update" / journal.UPDATABLE_CELLS_FILE).exists()


@iceberg_only
def test_in_place_run_honors_max_changes_restores_confs_and_can_be_scored(lake, tmp_path, town_model, capsys):
    lake.create_town_table()
    original_confs = lake.spark.sql("SET").collect()
    output = tmp_path / "output"
    # Four cells are 0.25% of the table, and 4% of the rows that may change.
    command = build_apply_command(lake.path, town_model, output, "--in-place")
    exit_status, message = run_failing_command(capsys, *command, "--where", "id < 24", "--max-changes", "3%")
    assert exit_status == 3
    assert "the limit is 3" in message
    assert lake.collect_rows() == build_expected_rows(TYPOS)
    assert list_file_names(output) == OUTPUT_FILES
    assert read_summary(output)["stopped"]

    result = garf_spark.clean_in_place(lake.path, output, key="id", overwrite=True, spark=lake.spark)
    assert sort_rows(result.cleaned.collect()) == lake.collect_rows() == build_expected_rows({})
    assert result.repairs.where("applied").count() == result.summary["in_place"]["rows_changed"] == 4
    assert isinstance(result.model, garf_spark.GarfModel)
    assert garf_spark.undo(output)["rows_changed"] == 4
    assert lake.collect_rows() == build_expected_rows(TYPOS)
    assert lake.spark.sql("SET").collect() == original_confs

    # The score compares the versions before and after the run, regardless of later writes.
    truth_path = str(tmp_path / "truth")
    create_town_dataframe(lake.spark, {}).write.parquet(truth_path)
    lake.execute_sql("DELETE FROM $table WHERE day = 1")
    capsys.readouterr()
    main(
        ["score", "--input", lake.path, "--output", str(output), "--truth", truth_path, "--key=id", "--json"]
    )
    score = json.loads(capsys.readouterr().out)
    assert (score["precision"], score["recall"]) == (1, 1)


@iceberg_only
def test_overwrite_starts_new_run_after_run_that_changed_nothing(lake, tmp_path):
    lake.create_table("id int")
    table = lake.open_table()
    output = str(tmp_path)
    update.plan_update(f"{output}/{journal.UPDATE_DIRECTORY}", table, None)
    outcome = update.JournaledUpdate(f"{output}/{journal.UPDATE_DIRECTORY}", table).finish_update()
    run_output.write_summary(
        output, {"snapshot": table.get_version(), "in_place": outcome, "notes": []}, None
    )
    retry, overwrite = (JobArguments(lake.name, output, settings) for settings in ({}, {"overwrite": True}))
    assert completion.resume_run(retry, table, Progress())["in_place"] == outcome
    assert completion.resume_run(overwrite, table, Progress()) is None


def assert_copy_matches(lake, path, expected_rows):
    copy = open_table(lake.spark, find_table_identifier(str(path)))
    rows = copy.pin_current_version()[1]
    assert (copy.format_name, copy.partition_columns) == (lake.format_name, ("day",))
    assert sort_rows(rows.collect()) == expected_rows
    assert rows.schema["town"].metadata["comment"] == "as posted"


@iceberg_only
def test_cleaned_copy_has_requested_snapshot_in_input_format(lake, town_model, tmp_path):
    lake.create_town_table()
    version = lake.open_table().get_version()
    output = tmp_path / "output"
    lake.execute_sql("DELETE FROM $table WHERE day = 1")
    main(build_apply_command(lake.name, town_model, output, f"--snapshot={version}"))
    assert_copy_matches(lake, output / "cleaned.iceberg", build_expected_rows({}))
    assert list_file_names(output) == ["cleaned.iceberg", *OUTPUT_FILES]


def test_source_stays_on_its_snapshot_and_replaces_previous_copy(lake, tmp_path):
    lake.create_town_table()
    source = LakeSource(lake.spark, find_table_identifier(lake.name), Settings())
    lake.execute_sql("DELETE FROM $table WHERE day = 1")
    rows = source.read_table(lake.spark, "").dataframe
    output = str(tmp_path / "output")
    immovable_name = source.lake_table.immovable_copy_name
    for dataframe in (rows.limit(1), rows):
        with run_output.stage_run_output(output, True, immovable_name) as staging_directory:
            copy_directory = output if immovable_name else staging_directory
            copy_name = source.write_table(RepairedTable(dataframe, []), copy_directory, "")
            run_output.write_summary(staging_directory, {}, copy_name)
    assert_copy_matches(lake, run_output.find_cleaned_table(output), build_expected_rows(TYPOS))
    with pytest.raises(GarfError, match="cannot read version 77"):
        LakeSource(lake.spark, find_table_identifier(lake.name), Settings(snapshot=77))


def test_parquet_catalog_table_supports_dry_run_but_not_in_place(lake_spark, town_model, tmp_path, capsys):
    create_town_dataframe(lake_spark, TYPOS).write.partitionBy("day").saveAsTable("plain_towns")
    command = build_apply_command("default.plain_towns", town_model, tmp_path)
    assert "needs a Delta or Iceberg table" in run_failing_command(capsys, *command, "--in-place")[1]
    main([*command, "--dry-run"])
    assert "Would change 4 cells" in capsys.readouterr().out
    summary = read_summary(tmp_path)
    assert (summary["dry_run"], summary["cleaned"], summary["model"]) == (True, None, town_model)
    assert list_file_names(tmp_path) == OUTPUT_FILES
    command = build_apply_command("default.missing", town_model, tmp_path, "--overwrite")
    assert "cannot open the table default.missing" in run_failing_command(capsys, *command)[1]
