"""`garf rules` on a saved model."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from garf_spark import GarfError
from garf_spark.core.progress import logger
from garf_spark.model.fitted_model import MAX_LISTED_RULES
from tests.support.explanations import run_rules_command
from tests.support.tables.markup_shops import AMBIGUOUS_TOWN, OWNER_COLUMN, TEMPLATE_VALUE


@pytest.fixture
def logged_warnings(monkeypatch):
    messages = []
    monkeypatch.setattr(logger, "warning", messages.append)
    return messages


@pytest.mark.parametrize(
    ("flags", "predicate"),
    [
        ([], lambda rule: True),
        (
            ["--column", OWNER_COLUMN, "town"],
            lambda rule: {OWNER_COLUMN, "town"} & {*rule["lhs"], rule["rhs"]},
        ),
        (
            ["--value", AMBIGUOUS_TOWN],
            lambda rule: AMBIGUOUS_TOWN in [*(rule["lhs_values"] or []), rule["rhs_value"]],
        ),
        (["--kind", "refinement", "spelling"], lambda rule: rule["kind"] in ("refinement", "spelling")),
        (
            ["--status", "refined", "--column", "region"],
            lambda rule: rule["status"] == "refined" and rule["rhs"] == "region",
        ),
        (["--min-support", 16], lambda rule: rule["support"] >= 16),
        (["--search", "<SCRIPT>"], lambda rule: "<script>" in rule["rule"]),
    ],
)
def test_filters_list_the_matching_rules_by_descending_support(shops_output, flags, predicate):
    rules = pq.read_table(shops_output / "model" / "rules.parquet").to_pylist()
    expected = sorted(filter(predicate, rules), key=lambda rule: (-rule["support"], rule["rule"]))
    assert expected
    assert json.loads(run_rules_command(shops_output, *flags, "--format", "json")) == expected


def test_limit_warns_that_the_listing_is_truncated(shops_output, logged_warnings):
    assert len(run_rules_command(shops_output / "model", "--limit", 3).splitlines()) == 4
    (warning,) = logged_warnings
    assert "the 3 best supported of" in warning and "--limit" in warning


def test_truncated_rule_table_warns_only_if_an_omitted_rule_could_match(
    output_copy, replace_table, logged_warnings
):
    rules = pq.read_table(output_copy / "model" / "rules.parquet")
    one_rule = rules.filter(pa.array(kind == "dependency" for kind in rules["kind"].to_pylist())).slice(0, 1)
    replace_table("model/rules.parquet", one_rule.take([0] * MAX_LISTED_RULES))
    assert run_rules_command(output_copy, "--min-support", 10**6) == "No rule matches."
    assert not logged_warnings
    assert run_rules_command(output_copy, "--value", "absent") == "No rule matches."
    assert "may be missing" in logged_warnings[0]


def test_csv_format_escapes_formulas_and_terminal_codes(output_copy, replace_table):
    values = ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", "\x1b[2J"]
    rules = pq.read_table(output_copy / "model" / "rules.parquet").slice(0, len(values))
    replace_table("model/rules.parquet", rules.drop(["rhs_value"]).append_column("rhs_value", [values]))
    listed_rules = csv.DictReader(io.StringIO(run_rules_command(output_copy, "--format", "csv")))
    expected = {"'=1+1", "'+1", "'-1", "'@A1", "' =1", "\\t=1", "a;'=1", "\\x1b[2J"}
    assert {rule["rhs_value"] for rule in listed_rules} == expected


def test_reject_format_prints_entries_for_the_matching_rules(shops_output):
    entries = yaml.safe_load(
        run_rules_command(shops_output, "--search", TEMPLATE_VALUE, "--format", "reject")
    )
    assert entries
    for entry in entries:
        assert TEMPLATE_VALUE in (entry["reject"]["if"] | entry["reject"]["then"])[OWNER_COLUMN]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--column", "Town"], "Did you mean 'town'"),
        (["--kind", "speling"], "Did you mean 'spelling'"),
        (["--limit", "0"], "positive integer"),
        (["--model", "other"], "one model"),
        (["--export", "sql"], "needs --table"),
        (["--export", "sql", "--table", "t", "--value", "a"], "--value cannot be combined"),
        (["--export", "sql", "--table", "a..b"], "table name"),
        (["--export", "dbt", "--table", "t') }}", "--to", "unused"], "dbt model"),
    ],
)
def test_invalid_arguments_raise_a_specific_error(shops_output, flags, message):
    with pytest.raises(GarfError, match=message):
        run_rules_command(shops_output, *flags)


def test_missing_or_damaged_model_raises(output_copy):
    shutil.rmtree(output_copy / "model" / "rules.parquet")
    with pytest.raises(GarfError, match="damaged"):
        run_rules_command(output_copy)
    shutil.rmtree(output_copy / "model")
    with pytest.raises(GarfError, match="saved no model"):
        run_rules_command(output_copy)


def test_dbt_export_overwrites_only_an_earlier_export(shops_output, tmp_path):
    directory = tmp_path / "garf"
    flags = ["--export", "dbt", "--table", "shops", "--to", directory]
    run_rules_command(shops_output, *flags)
    unfiltered_count = len(list(directory.glob("*.sql")))
    with pytest.raises(GarfError, match="--overwrite"):
        run_rules_command(shops_output, *flags)
    run_rules_command(shops_output, *flags, "--overwrite", "--column", "region")
    assert 0 < len(list(directory.glob("*.sql"))) < unfiltered_count
    (directory / "custom.sql").write_text("select 1")
    with pytest.raises(GarfError, match="custom.sql"):
        run_rules_command(shops_output, *flags, "--overwrite")


def test_rules_command_runs_without_java(shops_output):
    command = [sys.executable, "-m", "garf_spark", "rules", "--model", shops_output, "--format", "json"]
    process = subprocess.run(command, capture_output=True, check=True, env={"JAVA_HOME": "/nonexistent"})
    assert json.loads(process.stdout)
