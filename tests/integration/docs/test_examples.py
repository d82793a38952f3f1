"""The examples of each page run in order, in one working directory."""

import re
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path

import pandas as pd
import pytest

from tests.support.documentation import PAGES, README, parse_examples, run_garf
from tests.support.paths import REPOSITORY_ROOT
from tests.support.tables.manual import write_houses_csv, write_orders_csv

SKIPPED_EXAMPLE = re.compile(
    r"--input [A-Z]+\b"  # a placeholder
    r"|://|/Volumes|/lake|prod\.sales|lake\.sales"  # the user's own storage
    r"|runs/"  # needs Delta: the lake tests run the README's commands
    r"|prepare\(df|--goal clustering|--pipeline out"  # further pipeline searches, which are slow
    r"|--target price --output out\b"
)
FAST_SEARCH_OPTIONS = ["--trials", "2", "--folds", "2", "--skip", "garf"]
# Columns that the pages name, and their equivalents in the example table.
COLUMN_SUBSTITUTIONS = {"town": "city"}


def is_runnable(example):
    is_code = example.garf_arguments or example.language == "python"
    return bool(is_code) and not SKIPPED_EXAMPLE.search(example.text)


@contextmanager
def change_working_directory(spark, directory):
    """Set Python's working directory, and Hadoop's, against which Spark resolves relative paths."""
    hadoop = spark._jvm.org.apache.hadoop.fs
    file_system = hadoop.FileSystem.getLocal(spark._jsc.hadoopConfiguration())
    previous_directory = file_system.getWorkingDirectory()
    file_system.setWorkingDirectory(hadoop.Path(str(directory)))
    try:
        with chdir(directory):
            yield
    finally:
        file_system.setWorkingDirectory(previous_directory)


def run_examples(spark, page, directory):
    """Run the examples of `page` in `directory`, and return the output of each command.

    A `yaml` block is written to rules.yaml. A `text` block must occur in the last command's output.
    """
    orders = spark.read.csv(str(directory / "orders"), header=True)
    namespace = {"spark": spark, "df": orders, "new_df": orders.limit(20)}
    outputs = []
    with change_working_directory(spark, directory):
        for example in parse_examples(page):
            if example.language == "yaml":
                Path("rules.yaml").write_text(example.text, "utf-8")
            elif example.language == "text" and outputs:
                assert set(example.text.splitlines()) <= {"", *outputs[-1].splitlines()}
            elif is_runnable(example) and example.language == "python":
                exec(compile(example.text, str(page), "exec"), namespace)
            elif is_runnable(example):
                arguments = [COLUMN_SUBSTITUTIONS.get(token, token) for token in example.garf_arguments]
                outputs.append(run_garf(arguments + FAST_SEARCH_OPTIONS * (arguments[0] == "prepare")))
    return outputs


@pytest.fixture(scope="module")
def readme_run(spark, tmp_path_factory):
    """The working directory after the README's examples, and their outputs."""
    directory = tmp_path_factory.mktemp("manual")
    shutil.copytree(REPOSITORY_ROOT / "examples", directory / "examples")
    write_orders_csv(directory / "orders")
    write_houses_csv(directory / "houses.csv")
    return directory, run_examples(spark, README, directory)


def test_readme_cleans_a_table_and_rejects_a_rule(readme_run):
    directory, (clean_output, why_output, rules_output, *_) = readme_run
    rules_text = (directory / "rules.yaml").read_text()
    rejected_rule = re.search("'(.*)'", rules_text)[1]
    assert "out/cleaned.csv" in clean_output and "out/report.html" in clean_output
    assert "Changed to" in why_output and rules_text in why_output + "\n"
    assert "store = " in rules_output
    repairs = pd.read_parquet(directory / "out/repairs.parquet")
    assert repairs["applied"].any() and rejected_rule not in set(repairs["rule"])
    dirty = pd.read_csv(directory / "examples/stores.csv")
    cleaned = pd.read_csv(directory / "out/cleaned.csv")
    assert cleaned["store"][97] == dirty["store"][97]
    assert (directory / "out/report.html").exists()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if any(map(is_runnable, parse_examples(page)))],
    ids=lambda page: page.name,
)
def test_page_examples_run(spark, readme_run, page, tmp_path):
    outputs = run_examples(spark, page, shutil.copytree(readme_run[0], tmp_path / "manual"))
    assert all(output.strip() for output in outputs)
