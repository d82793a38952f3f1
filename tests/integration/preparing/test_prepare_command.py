"""`garf prepare`: its output directory, saved pipelines, input formats and argument validation."""

import json
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark import GarfError
from garf_spark.cleanex import CleaningTree
from garf_spark.cli import run_command
from garf_spark.formats.detection import open_source
from garf_spark.formats.io_config import IoConfig
from garf_spark.workflows import session
from tests.support.tables.regression import build_regression_table

SPECIAL_COLUMN_NAME = "<i>noise;"
TASKS_SOURCE = """
import numpy as np
from garf_spark.preparing.task import RowFilter

class DropFlagged(RowFilter):
    name = "drop_flagged"

    def keep(self, state, features):
        return np.asarray(features["flag"] != "invalid")

TASKS = [DropFlagged()]
"""


@dataclass(frozen=True)
class SearchRun:
    """A completed search. `directory` contains `in.csv`, `tasks.py` and the output directory `out`."""

    directory: Path
    table: pd.DataFrame
    stdout: str

    @property
    def input_path(self):
        return self.directory / "in.csv"

    @property
    def output_directory(self):
        return self.directory / "out"

    def apply_pipeline(self, input_path, output_directory, *flags):
        pipeline_flags = ("--pipeline", self.output_directory, "--tasks", self.directory / "tasks.py")
        run_prepare(input_path, output_directory, *pipeline_flags, *flags)


def run_prepare(input_path, output_directory, *flags):
    return run_command(["prepare", *map(str, ("--input", input_path, "--output", output_directory, *flags))])


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def list_partitions(directory):
    return {path.relative_to(directory) for path in directory.glob("day=*/colour=*")}


def read_unchanged_cells(directory):
    """Return the rows of the partitioned table in `directory`, sorted by id, without numeric features."""
    rows = pq.read_table(directory, columns=["id", "y", "day", "colour"]).to_pylist()
    return sorted(rows, key=itemgetter("id"))


@pytest.fixture(scope="module")
def search_run(spark, tmp_path_factory):
    """A search on a table in which every tenth row has negated features, with a task that drops them."""
    directory = tmp_path_factory.mktemp("prepare")
    table = build_regression_table(outlier_fraction=0.04)
    table = table.assign(
        code=[f"{index:05}" for index in range(300)], flag="valid", **{SPECIAL_COLUMN_NAME: 1.5}
    )
    table.loc[::10, "flag"] = "invalid"
    table.loc[::10, ["a", "b", "c"]] *= -1
    table.to_csv(directory / "in.csv", sep=";", index=False)
    (directory / "tasks.py").write_text(TASKS_SOURCE)
    flags = ("--tasks", directory / "tasks.py", "--target", "y", "--only", "iqr,drop_flagged", "--folds", 2)
    return SearchRun(directory, table, run_prepare(directory / "in.csv", directory / "out", *flags))


def test_summary_reports_pipeline_scores_and_files(search_run):
    summary = read_json(search_run.output_directory / "summary.json")
    assert sorted(summary["pipeline"]) == ["drop_flagged", "iqr"]
    assert summary["dropped_rows"] == {"drop_flagged": 30}
    assert summary["test_score"] > summary["baseline_test_score"]
    assert "30 rows by drop_flagged" in search_run.stdout
    file_names = [path.name for path in search_run.output_directory.iterdir()]
    assert sorted(file_names) == sorted([*summary["files"], "summary.json"])


def test_output_tables_partition_the_input_rows(search_run):
    table = search_run.table
    prepared = pd.read_csv(search_run.output_directory / "prepared.csv", sep=";", dtype={"code": str})
    expected = table[table["flag"] == "valid"].reset_index(drop=True)
    pd.testing.assert_frame_equal(prepared.drop(columns=[*"abc"]), expected.drop(columns=[*"abc"]))
    dropped = pd.read_parquet(search_run.output_directory / "dropped_rows.parquet").sort_values("position")
    assert [row["code"] for row in dropped["row"]] == table["code"][dropped["position"]].tolist()


def test_tree_explanation_and_report_show_selected_pipeline(search_run):
    directory = search_run.output_directory
    tree = CleaningTree.load(directory / "tree.json")
    expected_tasks = read_json(directory / "summary.json")["pipeline"]
    assert tree.get_tasks(tree.chosen) == expected_tasks
    assert read_json(directory / "explanation.json")["pipeline"]["tasks"] == expected_tasks
    html = (directory / "report.html").read_text("utf-8")
    for fragment in ("<mark>chosen</mark>", ".garf-tree", "Pareto-optimal"):
        assert fragment in html


def test_explanation_states_that_baseline_imputes_blanks(search_run):
    arguments = ["explain", "--tree", str(search_run.output_directory)]
    baseline_text = run_command([*arguments, "--pipeline", "root"])
    assert "replacing blank or unparsable cells" in baseline_text
    assert "The baseline scores" in run_command(arguments)
    assert "unprocessed data" not in baseline_text + (search_run.output_directory / "report.html").read_text(
        "utf-8"
    )


def test_saved_pipeline_drops_rows_only_with_flag(search_run, tmp_path):
    new_rows = search_run.table.drop(columns="y")
    new_rows.to_parquet(tmp_path / "new.parquet")
    search_run.apply_pipeline(tmp_path / "new.parquet", tmp_path / "out")
    prepared = pd.read_parquet(tmp_path / "out/prepared.parquet")
    assert prepared["code"].tolist() == new_rows["code"].tolist()
    assert prepared["a"].abs().max() < 10

    (tmp_path / "partitioned/day=007").mkdir(parents=True)
    new_rows.to_csv(tmp_path / "partitioned/day=007/rows.csv", index=False)
    search_run.apply_pipeline(tmp_path / "partitioned", tmp_path / "out", "--drop-rows", "--overwrite")
    assert len(pd.read_csv(tmp_path / "out/prepared.csv/day=007/part-00000.csv")) == 270
    assert not (tmp_path / "out/prepared.parquet").exists()


def test_parquet_file_keeps_nanoseconds_and_durations(search_run, tmp_path, monkeypatch):
    table = search_run.table
    # Small chunks, so that the writer has to align several of them with the input.
    monkeypatch.setattr(session, "open_source", partial(open_source, config=IoConfig(chunk_cells=1_200)))
    instants = pa.array(range(10**18, 10**18 + len(table)), pa.timestamp("ns", "UTC"))
    time_columns = {
        "instant": instants,
        "nested": pa.StructArray.from_arrays([instants], ["at"]),
        "duration": pa.array(range(len(table)), pa.duration("ms")),
    }
    pq.write_table(
        pa.table({name: pa.array(table[name]) for name in table} | time_columns), tmp_path / "in.parquet"
    )
    search_run.apply_pipeline(tmp_path / "in.parquet", tmp_path / "out", "--drop-rows")
    prepared = pq.read_table(tmp_path / "out/prepared.parquet", columns=list(time_columns))
    assert prepared.equals(pa.table(time_columns).filter(pa.array(table["flag"] == "valid")))


def test_row_of_empty_cells_is_kept_and_empty_line_is_skipped(search_run, tmp_path):
    (tmp_path / "new.csv").write_text(
        f"a,b,c,colour,flag,{SPECIAL_COLUMN_NAME}\n1,1,1,red,valid,1\n,,,,,\n\n2,2,2,red,valid,1\n"
    )
    search_run.apply_pipeline(tmp_path / "new.csv", tmp_path / "out")
    prepared = pd.read_csv(tmp_path / "out/prepared.csv")
    assert prepared["a"].round().tolist() == [1, 0, 2]
    assert prepared["colour"].fillna("").tolist() == ["red", "", "red"]


def test_headerless_csv_input_gives_headerless_output(spark, tmp_path):
    table = build_regression_table(100, missing_fraction=0.05)
    table.to_csv(tmp_path / "in.csv", header=False, index=False)
    # Skipping the only task leaves just the baseline to score.
    flags = ("--no-header", "--target", "_c4", "--only", "iqr", "--skip", "iqr", "--folds", 2)
    run_prepare(tmp_path / "in.csv", tmp_path / "out", *flags)
    prepared = pd.read_csv(tmp_path / "out/prepared.csv", names=table.columns)
    assert prepared["y"].tolist() == table["y"].tolist()
    assert prepared["a"].notna().all()


def test_partitioning_is_preserved_and_date_partition_is_not_a_feature(spark, tmp_path):
    table = build_regression_table(outlier_fraction=0.04).assign(
        day=["2024-05-01", "2024-05-02"] * 150, id=range(300)
    )
    table.loc[:9, "colour"] = None
    input_directory = tmp_path / "in"
    prepared_directory = tmp_path / "out/prepared.parquet"
    spark.createDataFrame(table).coalesce(1).write.partitionBy("day", "colour").parquet(str(input_directory))
    run_prepare(input_directory, tmp_path / "out", "--target", "y", "--only", "iqr", "--folds", 2)
    summary = read_json(tmp_path / "out/summary.json")
    assert summary["pipeline"] == ["iqr"]
    assert (summary["columns"]["day"], summary["columns"]["colour"]) == ("text", "category")
    assert list_partitions(prepared_directory) == list_partitions(input_directory)
    assert len(list_partitions(prepared_directory)) == 8
    assert read_unchanged_cells(prepared_directory) == read_unchanged_cells(input_directory)


def test_failed_run_leaves_no_files(search_run, tmp_path):
    with pytest.raises(GarfError, match="Supply it with --tasks"):
        run_prepare(search_run.input_path, tmp_path / "out", "--pipeline", search_run.output_directory)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output_name", "flags", "message"),
    [
        ("new", ["--target", "Y"], "Did you mean 'y'"),
        ("new", ["--target", "y", "--exclude", "y"], "both target and exclude"),
        ("new", ["--target", "y", "--skip", "mise"], "Did you mean 'mice'"),
        ("new", ["--target", "y", "--tasks", "absent.py"], "absent.py failed"),
        ("new", ["--target", "y", "--pipeline", "saved"], "is for a search"),
        ("new", [], "No target is set"),
        ("out", ["--target", "y"], "--overwrite"),
        (".", ["--target", "y", "--overwrite"], "overlaps the input"),
    ],
)
def test_invalid_arguments_are_rejected(search_run, output_name, flags, message):
    with pytest.raises(GarfError, match=message):
        run_prepare(search_run.input_path, search_run.directory / output_name, *flags)
    assert not (search_run.directory / "new").exists()


@pytest.mark.parametrize(
    ("format_name", "message"), [("garf-prepared", "'user.txt'"), ("garf-output", "another garf")]
)
def test_overwrite_rejects_foreign_files_and_other_formats(search_run, tmp_path, format_name, message):
    (tmp_path / "summary.json").write_text(json.dumps({"format": format_name, "files": []}))
    (tmp_path / "user.txt").touch()
    with pytest.raises(GarfError, match=message):
        run_prepare(search_run.input_path, tmp_path, "--target", "y", "--overwrite")
