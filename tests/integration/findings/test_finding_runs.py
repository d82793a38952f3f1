"""Findings through the whole engine: the audit table, the Python API and the output directory."""

import json
from collections import Counter

import pandas as pd
import pytest

from garf_spark.cli import run_command
from tests.support.cleaning_runs import CollectedRun
from tests.support.execution import force_distributed_execution
from tests.support.explanations import run_repair_command, write_csv_records
from tests.support.tables.providers import LabelledTable
from tests.support.user_rules import write_rules_file

TIERS = ["gold", "silver", "bronze", "iron"]
ROW_COUNT = 800
# The only row of its customer, which no dependency reaches.
UNREACHED_ROW = ROW_COUNT


def build_customer_table():
    """Return orders in which `premium` is an alias of the tier `gold`, and some tiers are padded."""
    rows = [{"customer": f"C{index // 8:03}", "tier": TIERS[index // 8 % 4]} for index in range(ROW_COUNT)]
    table = LabelledTable([*rows, {"customer": "C999", "tier": "gold"}])
    for row_id in [*range(0, ROW_COUNT, 5), UNREACHED_ROW]:
        if table.rows[row_id]["tier"] == "gold":
            table.inject_error("alias", row_id, tier="premium")
        elif row_id % 25 == 0:
            table.inject_error("padding", row_id, tier=table.rows[row_id]["tier"] + " ")
    return table


TABLE = build_customer_table()


@pytest.fixture(scope="module")
def run(spark):
    return CollectedRun.from_clean_without_training(spark, TABLE)


@pytest.fixture(scope="module")
def alias_finding(run):
    (finding,) = (finding for finding in run.result.finding_list if "premium" in finding.description)
    return finding


def test_alias_finding_has_every_cell_with_its_value(run, alias_finding):
    run.assert_audit_is_complete()
    assert alias_finding.description == '"premium" in tier may be another name for "gold".'
    cells = {(int(row.row), row.column) for row in run.repairs if row.finding_id == alias_finding.finding_id}
    assert cells == TABLE.errors["alias"].keys()
    assert (UNREACHED_ROW, "tier") not in run.changes


def test_distributed_apply_has_the_same_findings_as_a_spark_dataframe(spark, run):
    with force_distributed_execution(spark):
        result = run.result.model.apply(TABLE.to_dataframe(spark))
    rows = result.findings.collect()
    assert {row.finding_id: row.cells for row in rows} == Counter(row.finding_id for row in run.repairs)
    assert "premium" in {row.examples[0].old_value for row in rows}


def test_pandas_input_gives_pandas_findings(run):
    findings = run.result.model.apply(pd.DataFrame(TABLE.rows)).findings
    assert set(findings["finding_id"]) == {row.finding_id for row in run.repairs}


def test_batch_without_defects_has_empty_findings(spark, run):
    result = run.result.model.apply(TABLE.to_dataframe(spark).where("tier = 'iron'"))
    assert result.findings.select("finding_id", "examples.old_value").collect() == []


def test_accepted_alias_changes_all_its_cells_in_a_later_run(run, alias_finding, tmp_path):
    run.result.model.save(tmp_path / "model")
    rules_path = write_rules_file(tmp_path, f"- accept: {alias_finding.finding_id}")
    input_path = write_csv_records(tmp_path / "orders.csv", TABLE.rows)
    output = tmp_path / "output"
    run_repair_command("apply", input_path, output, "--model", tmp_path / "model", "--rules", rules_path)
    assert "premium" not in (output / "cleaned.csv").read_text()
    (record,) = json.loads(run_command(["findings", str(output), "--json", "--search", "premium"]))
    assert (record["finding_id"], record["forced"]) == (alias_finding.finding_id, alias_finding.cells)
