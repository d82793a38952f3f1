"""Output directories as an earlier release wrote them, read by the commands that need no Spark."""

import json

import pyarrow.parquet as pq
import pytest

from garf_spark.cli import main


@pytest.fixture
def run_command(stored_fixtures, monkeypatch, capsys):
    monkeypatch.chdir(stored_fixtures)

    def run(command):
        main(command.split())
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("output", "write_status"),
    [
        ("clean-output", "written"),
        ("hash-output", "written"),
        ("apply-output", "written"),
        ("in-place/output", "written"),
        ("undone/output", "undone"),
    ],
)
def test_why_explains_the_changes_of_an_output(run_command, output, write_status):
    audit = pq.read_table(f"{output}/repairs.parquet").to_pylist()
    changes = {(row["column"], row["old_value"]): row for row in audit if row["applied"]}
    assert len(changes) >= 3
    for change in changes.values():
        command = f"why --output {output} --row {change['row']} --column {change['column']}"
        explanation = json.loads(run_command(f"{command} --json"))
        assert explanation["outcome"] == "changed"
        assert explanation["fate"] == write_status
        assert explanation["value"] == change["old_value"]
        assert explanation["audit"]["probability"] == change["probability"]
        assert explanation["audit"]["change_type"] is None
        assert explanation["rules"]
        assert explanation["missing"] == []
        assert change["rule"] in run_command(command)


@pytest.mark.parametrize("output", ["hash-output", "apply-output", "in-place/output"])
def test_why_explains_a_cell_without_an_audit_row(run_command, output):
    explanation = json.loads(run_command(f"why --output {output} --row id=20 --column city --json"))
    assert explanation["outcome"] == "agrees"
    assert explanation["value"] == "Gudifovo"


def test_why_names_the_stored_user_rule(run_command):
    assert "by your own rule" in run_command("why --output clean-output --row 12 --column town")


@pytest.mark.parametrize("model", ["model-1", "model-2", "model-2-tenants", "model-3", "clean-output/model"])
def test_rules_lists_and_exports_a_model(run_command, model):
    path = model.removesuffix("/model")
    expected = pq.read_table(f"{model}/rules.parquet")["rule"].to_pylist()
    rules = json.loads(run_command(f"rules {path} --format json"))
    assert sorted(rule["rule"] for rule in rules) == sorted(expected)
    assert "HAVING count(DISTINCT" in run_command(f"rules {path} --export sql --table t")


def test_dbt_export_is_replaced(run_command):
    assert "Wrote" in run_command("rules model-2 --export dbt --table t --to dbt-export --overwrite")


@pytest.mark.parametrize("output", ["clean-output", "prepare-output"])
def test_explain_opens_a_tree(run_command, stored_fixtures, output):
    tree = json.loads((stored_fixtures / output / "tree.json").read_text())
    explanation = json.loads(run_command(f"explain --tree {output} --json"))
    assert explanation["pipeline"]["node"] == tree["chosen"]
    assert explanation["summary"][0] in run_command(f"explain --tree {output}")
