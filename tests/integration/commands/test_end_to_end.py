"""The commands `clean`, `learn`, `apply` and `score`, with the real engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark.cli import main, run_command
from garf_spark.engine import jobs
from tests.support.paths import REPOSITORY_ROOT
from tests.support.subprocesses import build_user_environment
from tests.support.tables.zip_towns import build_town_rows

COLUMNS = ("id", "zip", "town", "county")
TRUTH_ROWS = [
    (str(row_id), zip_code, town, f"{town[::-1].title()} County")
    for row_id, zip_code, town in build_town_rows(range(320))
]
TRUTH_CSV = "".join(";".join(row) + "\n" for row in (COLUMNS, *TRUTH_ROWS))
DIRTY_CSV = TRUTH_CSV.replace("Huntsville", "Huntsvile", 1)


def write_input_files(directory):
    (directory / "dirty.csv").write_text(DIRTY_CSV)
    (directory / "truth.csv").write_text(TRUTH_CSV)


def run_python(*arguments, module_directory=None):
    """Run Python in a new process with its own Spark. Modules in `module_directory` shadow installed ones."""
    environment = build_user_environment()
    if module_directory:
        environment["PYTHONPATH"] = os.pathsep.join([str(module_directory), environment["PYTHONPATH"]])
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def run_model_update(condition, *flags):
    """Add the rows of dirty.csv that satisfy `condition` to model/, and return the command's output."""
    return run_command(
        ["learn", "--input", "dirty.csv", "--model", "model", "--update", "--where", condition, *flags]
    )


def read_model_row_count():
    return json.loads(Path("model/manifest.json").read_text())["rows"]


def list_entry_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.fixture(autouse=True)
def working_directory(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_input_files(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def initial_model(spark, tmp_path_factory):
    """The model of the first 200 rows, which `learn --update` creates if there is none."""
    directory = tmp_path_factory.mktemp("initial_model")
    write_input_files(directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        # On a cluster, the scratch tables are written inside the staged model directory.
        monkeypatch.setattr("garf_spark.workflows.session.has_local_master", lambda spark: False)
        run_model_update("int(id) < 200", "--seed", "5", "--max-rounds", "3")
    return directory / "model"


@pytest.fixture
def model_directory(initial_model, working_directory):
    """A copy of `initial_model` as model/."""
    return shutil.copytree(initial_model, working_directory / "model")


def test_clean_through_spark_submit_writes_only_a_scorable_output_and_logs_no_warning(capsys):
    arguments = ["--input", "dirty.csv", "--master", "local[1]", "--output", "out"]
    process = run_python(REPOSITORY_ROOT / "scripts/submit.py", *arguments)
    assert (process.returncode, process.stderr) == (0, ""), process.stdout
    assert "Changed 1 cell in 320 rows" in process.stdout
    assert "WARN" not in process.stdout
    assert list_entry_names(".") == ["dirty.csv", "out", "truth.csv"]
    expected_entries = [
        "cleaned.csv",
        "findings.parquet",
        "model",
        "repairs.parquet",
        "report.html",
        "summary.json",
        "tree.json",
    ]
    assert list_entry_names("out") == expected_entries
    assert Path("out/cleaned.csv").read_text() == TRUTH_CSV
    assert pq.read_table("out/repairs.parquet")["new_value"].to_pylist() == ["Huntsville"]
    assert json.loads(Path("out/summary.json").read_text())["format_version"] == 1

    main(["score", "--input", "dirty.csv", "--output", "out", "--truth", "truth.csv", "--json"])
    score = json.loads(capsys.readouterr().out)
    assert (score["precision"], score["recall"]) == (1, 1)


def test_learn_on_a_cluster_deletes_its_scratch_tables(initial_model):
    assert not list(initial_model.parent.rglob("*unfinished*"))


def test_apply_inherits_model_settings_and_does_not_import_torch(model_directory):
    # The shared model is learned without a key.
    manifest = json.loads(Path("model/manifest.json").read_text())
    manifest["settings"]["key"] = ["id"]
    Path("model/manifest.json").write_text(json.dumps(manifest))
    # Shadows torch for the driver and for the workers, in which maxDriverRows=0 runs every stage.
    module_directory = Path("modules").resolve()
    module_directory.mkdir()
    (module_directory / "torch.py").write_text("raise SystemExit('torch was imported')")
    command_line = "apply --input dirty.csv --model model --output out --min-probability 0.8"
    arguments = [*command_line.split(), "--conf", "spark.garf.maxDriverRows=0"]
    process = run_python(
        "-X", "importtime", "-m", "garf_spark", *arguments, module_directory=module_directory
    )
    assert process.returncode == 0, process.stderr[-2000:]
    assert "torch" not in {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert Path("out/cleaned.csv").read_text() == TRUTH_CSV
    settings = json.loads(Path("out/summary.json").read_text())["settings"]
    assert (settings["seed"], settings["max_rounds"], settings["min_probability"]) == (5, 3, 0.8)
    assert settings["key"] == ["id"]


def test_learn_update_adds_rows_and_ignores_a_retry(model_directory):
    assert read_model_row_count() == 200
    assert "Added 120 rows, for a total of 320" in run_model_update("int(id) >= 200")
    assert "Nothing was added" in run_model_update("int(id) >= 200")
    assert read_model_row_count() == 320
    run_command(["apply", "--input", "dirty.csv", "--model", "model", "--output", "out"])
    assert Path("out/cleaned.csv").read_text() == TRUTH_CSV


def test_concurrent_updates_are_both_applied(model_directory, working_directory, monkeypatch):
    original_update_model = jobs.update_model

    def update_with_concurrent_run(*arguments):
        monkeypatch.setattr(jobs, "update_model", original_update_model)
        model = original_update_model(*arguments)
        run_model_update("int(id) >= 300")
        return model

    monkeypatch.setattr(jobs, "update_model", update_with_concurrent_run)
    run_model_update("int(id) BETWEEN 200 AND 299")
    assert read_model_row_count() == 320
    assert not list(working_directory.rglob("*unfinished*"))


def test_duplicate_rows_are_repaired_in_each_parquet_file():
    truth = [dict(zip(COLUMNS[1:], row[1:], strict=True)) for row in TRUTH_ROWS]
    dirty_table = pa.Table.from_pylist([*truth[:11], truth[11] | {"town": None}, *truth[12:]])
    file_names = ["a.parquet", "b.parquet"]
    Path("in").mkdir()
    for name in file_names:
        pq.write_table(dirty_table, f"in/{name}")
    run_command(["clean", "--input", "in", "--output", "out"])
    for name in file_names:
        assert pq.read_table(f"out/cleaned.parquet/{name}").to_pylist() == truth
    assert pq.read_table("out/repairs.parquet")["copies"].to_pylist() == [2]
