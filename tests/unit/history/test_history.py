"""The Parquet metrics table and `garf history`, neither of which needs Spark."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark.cli import run_command
from garf_spark.core.errors import GarfError
from garf_spark.history.location import locate_metrics_table
from garf_spark.history.parquet_metrics import ParquetMetrics
from garf_spark.history.records import build_run_record, build_undo_record
from tests.support.metrics import build_summary
from tests.support.paths import REPOSITORY_ROOT


@pytest.fixture
def table(tmp_path):
    return ParquetMetrics(str(tmp_path / "metrics"))


def write_runs(table, *summaries):
    for summary in summaries:
        table.write_record(build_run_record(summary))


def read_histories(directory, *options):
    tables = json.loads(run_command(["history", str(directory), "--json", *options]))["tables"]
    return {entry["table"]: entry["runs"] for entry in tables}


def test_retry_replaces_rows_of_same_run_id_and_table(table):
    write_runs(table, build_summary(stopped=True), build_summary(changed=9))
    write_runs(table, build_summary(dry_run=True), build_summary(table_name="returns"))
    rows = pq.read_table(table.directory).to_pylist()
    assert sorted(
        (row["table_name"], row["status"], row["cells_changed"])
        for row in rows
        if row["column_name"] == "city"
    ) == [("orders", "dry_run", 4), ("orders", "repaired", 9), ("returns", "repaired", 4)]


def test_concurrent_writers_lose_no_record(table):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: write_runs(table, build_summary(index % 12 + 1)), range(24)))
    assert [run["run_id"] for run in read_histories(table.directory)["orders"]] == [
        f"run-{day}" for day in range(1, 13)
    ]


def test_undo_counts_restored_cells_as_defects(table):
    summary = build_summary()
    write_runs(table, summary)
    table.write_record(build_undo_record(summary, {"city": 3}, *["2025-01-02T00:00:00+00:00"] * 2))
    runs = read_histories(table.directory)["orders"]
    assert [(run["status"], run["cells_changed"], run["defects"]) for run in runs] == [
        ("repaired", 4, 2),
        ("undone", 3, 5),
    ]


def test_unnamed_inputs_with_same_columns_form_one_history(table):
    write_runs(table, *(build_summary(day, table_name=None) for day in (1, 2, 11)))
    write_runs(table, build_summary(table_name=None, input="main.sales", snapshot=3))
    histories = read_histories(table.directory)
    assert {name: len(runs) for name, runs in histories.items()} == {"/data/orders/*": 3, "main.sales": 1}


def test_options_select_table_columns_and_last_runs(table):
    write_runs(table, *map(build_summary, (1, 2, 3)), build_summary(table_name="orders_eu"))
    histories = read_histories(table.directory, "--table", "orders", "--column", "id", "--last", "2")
    assert [(run["run_id"], list(run["columns"])) for (run) in histories.pop("orders")] == [
        ("run-2", ["id"]),
        ("run-3", ["id"]),
    ]
    assert not histories
    with pytest.raises(GarfError, match="--column is 'cty'.*city"):
        read_histories(table.directory, "--column", "cty")


def test_terminal_and_page_draw_rates_and_escape_names(table, tmp_path):
    name = "<b>\x1b[2J"
    write_runs(table, *(build_summary(day, 0, 7 * (day - 1), name) for day in (1, 2, 3)))
    text = run_command(["history", table.directory, "--html", str(tmp_path / "history.html")])
    assert ["city", "▁▁▁", "0.00", "▁▅█", "7.00"] in [line.split() for line in text.splitlines()]
    page = (tmp_path / "history.html").read_text()
    assert 'points="50.0,102.0 150.0,57.0 250.0,12.0"' in page
    assert "\x1b" not in text + page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("name", "cause"),
    [("part-0.parquet", "lacks the column 'format_version'"), ("a.csv", "contains 'a.csv'")],
)
def test_foreign_table_is_rejected_before_spark_starts(tmp_path, name, cause):
    (tmp_path / "other").mkdir()
    pq.write_table(pa.table({"id": [1]}), tmp_path / "other" / name)
    arguments = ["--input", str(REPOSITORY_ROOT / "examples/stores.csv"), "--output", str(tmp_path / "out")]
    with pytest.raises(GarfError, match=cause):
        run_command(["clean", *arguments, "--metrics-table", str(tmp_path / "other")])
    with pytest.raises(GarfError, match="overlaps the output"):
        run_command(["clean", *arguments, "--metrics-table", str(tmp_path / "out/metrics")])
    assert not (tmp_path / "out").exists()


def test_missing_table_and_newer_format_are_rejected(table):
    with pytest.raises(GarfError, match="does not exist"):
        read_histories(table.directory)
    table.write_record(build_run_record(build_summary()).set_column(0, "format_version", [[2, 2]]))
    with pytest.raises(GarfError, match="Upgrade garf-spark"):
        read_histories(table.directory)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("metrics", "parquet"),
        ("metrics.parquet", "parquet"),
        ("metrics.delta", "delta"),
        ("lake/metrics.iceberg/", "iceberg"),
        ("ops.metrics", "catalog"),
    ],
)
def test_new_table_has_format_of_its_name(tmp_path, monkeypatch, text, kind):
    monkeypatch.chdir(tmp_path)
    assert locate_metrics_table(text).kind == kind


def test_stored_table_of_version_1_opens():
    runs = read_histories(REPOSITORY_ROOT / "tests/stored_formats/fixtures/metrics-1")["orders"]
    assert [(run["status"], run["columns"]["city"]["defects"]) for run in runs] == [
        ("repaired", 2),
        ("undone", 6),
    ]
