"""Argument parsing, help texts, and the errors that are reported before Spark starts."""

import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from garf_spark.cli import main
from garf_spark.commands.cleaning import build_job_arguments
from garf_spark.commands.parser import parse_arguments
from garf_spark.workflows.validation import resolve_column_settings

REPOSITORY_ROOT = Path(__file__).resolve().parents[3]
CONTENT_BY_PATH = {
    "data/t.csv": "zip,town\n1,a\n",
    "delta/_delta_log/0.json": "{}",
    "delta/day=1/part.parquet": "",
    "iceberg/metadata/00001-a.metadata.json": "{}",
    "foreign/summary.json": "{}",
    "result/summary.json": '{"format": "garf-output", "cleaned": "cleaned.csv"}',
    "result/notes.txt": "written by the user",
    "prepared/summary.json": '{"format": "garf-prepared", "files": []}',
}


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """The current directory, with the files of `CONTENT_BY_PATH` and a symbolic link to data/."""
    monkeypatch.chdir(tmp_path)
    for path, content in CONTENT_BY_PATH.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
    Path("link").symlink_to("data")
    return tmp_path


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("", "required: COMMAND"),
        ("clean --input data/t.csv", "required: --output"),
        ("clean --input= --output out", "--input is empty"),
        ("clean --input data/t.csv --output out --sede 1", "Unrecognized arguments: --sede"),
        ("clean --input data/t.csv --output out --min-probability 90", "from 0 to 1"),
        ("clean --input data/t.csv --output out --config no.yaml", "no.yaml"),
        ("clean --input data/t.csv --output out --key towm", "Did you mean 'town'"),
        ("clean --input data/t.csv --output out --conf spark.x", "--conf lacks a value"),
        ("clean --input data/t.csv --output out --update", "Use garf learn --update"),
        ("clean --input missing.csv --output out", "does not exist"),
        ("clean --input data --output data/out", "overlaps the input"),
        ("clean --input data --output link/out", "overlaps the input"),
        ("clean --input data/t.csv --output data --overwrite", "overlaps the input"),
        ("clean --input data/t.csv --output data/t.csv --overwrite", "overlaps the input"),
        ("clean --input data/t.csv --output foreign --overwrite", "not an earlier result"),
        ("clean --input data/t.csv --output result", "--overwrite"),
        ("clean --input data/t.csv --output result --overwrite", "'notes.txt', which garf did not write"),
        ("clean --input data/t.csv --output prepared --overwrite", "result of another garf command"),
        ("clean --input data --output out --scratch data/tmp", "is inside the input"),
        ("clean --input data --output out --scratch out/tmp", "is inside the output"),
        ("clean --input data/t.csv --output out --in-place --key zip", "needs a Delta or Iceberg table"),
        ("clean --input data/t.csv --output out --snapshot 3", "needs a Delta or Iceberg table"),
        ("clean --input data/t.csv --output out --max-changes many", "a percentage of the cells"),
        ("clean --input delta --output out --in-place", "--key"),
        ("clean --input delta --output delta/out", "overlaps the input"),
        ("clean --input delta/day=1 --output out", "part of the table"),
        ("clean --input iceberg --output out", "only in its catalog"),
        ("undo --output result", "no run that changed a table"),
        ("learn --input data/t.csv --model result --overwrite", "not an earlier result"),
        ("apply --input data/t.csv --model result --output out", "not a model"),
        ("apply --input data/t.csv --model result/model --output result --overwrite", "overlaps the model"),
        ("score --input data/t.csv --output data/t.csv --truth missing.csv", "does not exist"),
        ("prepare --input data/t.csv --output result --overwrite", "result of another garf command"),
        ("rules result --master local", "Unrecognized arguments: --master"),
    ],
)
def test_user_error_prints_one_line_and_changes_no_file(
    working_directory, monkeypatch, capsys, command_line, expected_message
):
    for module in ("session", "score_output", "undo"):
        monkeypatch.setattr(
            f"garf_spark.workflows.{module}.open_spark_session", lambda *_: pytest.fail("Spark was started")
        )
    initial_paths = sorted(working_directory.rglob("*"))
    with pytest.raises(SystemExit) as exit_info:
        main(command_line.split())
    (error_line,) = capsys.readouterr().err.splitlines()
    assert expected_message in error_line
    assert exit_info.value.code == 2
    assert sorted(working_directory.rglob("*")) == initial_paths


def test_explicit_settings_are_the_config_file_overridden_by_flags(tmp_path):
    config_file = tmp_path / "config.yaml"
    config_file.write_text("seed: 1\nmin-probability: 0.5\n")
    options = parse_arguments(["clean", "--input=i", "--output=o", "--seed=2", "--config", str(config_file)])
    assert build_job_arguments(options).explicit_settings == {"seed": 2, "min_probability": 0.5}


def test_comma_separates_columns_unless_a_column_name_contains_it():
    assert resolve_column_settings({"key": ["a,b", "c,d"]}, ["a", "b", "c,d"]) == {"key": ["a", "b", "c,d"]}


@pytest.mark.parametrize(
    ("command", "shown_flag", "omitted_flags"),
    [
        ("clean", "--in-place", {"--update", "--model", "--target"}),
        ("learn", "--update", {"--in-place", "--dry-run", "--output"}),
        ("apply", "--min-probability", {"--update", "--trainer", "--sample-rows"}),
        ("score", "--truth", {"--seed", "--overwrite"}),
        ("prepare", "--target", {"--min-probability", "--in-place"}),
    ],
)
def test_help_shows_only_the_options_of_its_command(capsys, command, shown_flag, omitted_flags):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert shown_flag in flags
    assert flags.isdisjoint(omitted_flags)


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "garf_spark", "clean", "--help"]
    process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "--min-probability" in process.stdout
    assert not imported_modules & {"pyspark", "pandas", "torch", "pyarrow", "numpy"}


@pytest.mark.parametrize(
    "script", sorted((REPOSITORY_ROOT / "jobs").glob("*.py")), ids=lambda path: path.stem
)
def test_successful_job_script_returns_without_system_exit_in_any_thread(script, monkeypatch, capsys):
    monkeypatch.setattr("garf_spark.cli.run_command", " ".join)
    monkeypatch.setattr(sys, "argv", [str(script), "--output", "out"])
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(runpy.run_path, str(script), run_name="__main__").exception() is None
    assert capsys.readouterr().out == f"{script.stem} --output out\n"
