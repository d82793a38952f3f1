"""Change types and forced changes in the audit table, summary, terminal, report and `garf why`."""

import json
from collections import Counter
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from garf_spark.commands.run_summary import format_run_summary
from garf_spark.report.formatting import CHANGE_TYPE_DESCRIPTIONS
from tests.support.explanations import explain_as_json, explain_as_text, run_repair_command, write_csv_records
from tests.support.report_pages import extract_text, read_report
from tests.support.tables.markup_shops import build_audit_table
from tests.support.tables.shops import RELOCATED_ROWS, build_relocated_stores


@pytest.fixture(scope="module")
def stores_output(spark, tmp_path_factory):
    """The output directory of a run that trusts [store] -> town, although one store has moved."""
    directory = tmp_path_factory.mktemp("stores")
    input_path = write_csv_records(directory / "stores.csv", build_relocated_stores())
    (directory / "rules.yaml").write_text("- trust: '[store] -> town'")
    return run_repair_command("clean", input_path, directory / "output", "--rules", directory / "rules.yaml")


def test_audit_table_ends_with_the_change_type_columns(stores_output):
    audit = pq.read_table(stores_output / "repairs.parquet")
    assert audit.column_names[-3:] == ["change_type", "changed_over_time", "finding_id"]
    changes = {row["position"]: row for row in audit.to_pylist() if row["applied"]}
    assert {position: row["change_type"] for position, row in changes.items()} == {
        96: "correct",
        105: "fill",
        150: "correct",
        **dict.fromkeys(RELOCATED_ROWS, "replace"),
    }
    assert {position for position, row in changes.items() if row["changed_over_time"]} == set(RELOCATED_ROWS)


def test_summary_counts_change_types_and_forced_changes(stores_output):
    summary = json.loads((stores_output / "summary.json").read_text("utf-8"))
    audit_rows = pq.read_table(stores_output / "repairs.parquet").to_pylist()
    counts = Counter((row["change_type"], row["applied"]) for row in audit_rows)
    assert summary["change_types"] == {
        name: {"changed": counts[name, True], "suggested": counts[name, False]}
        for name in CHANGE_TYPE_DESCRIPTIONS
    }
    assert summary["cells_forced"] == 4
    assert summary["cells_forced_over_time"] == 3
    expected_wrong = sum(1 - row["probability"] for row in audit_rows if row["applied"])
    assert summary["expected_wrong"] == pytest.approx(expected_wrong)
    text = " ".join(format_run_summary(summary, {}).split())
    assert "forces 4 changes" in text
    assert "reverts a change over time in 3 cells" in text
    assert "Type Changed Suggested replace 3 " in text


def test_report_excludes_forced_changes_from_its_estimates(stores_output):
    page = read_report(stores_output)
    assert "Your rules file reverts a change over time in 3 cells" in extract_text(page)
    assert "of the 2 not forced; your own input forces 4 more" in extract_text(page)
    assert "4 cells forced by your own input" in extract_text(page)
    assert "made 2 other changes" in extract_text(page, "thresholds")
    assert "3 forced 3 changed over time" in extract_text(page, "findings")


def test_why_shows_the_change_type_and_its_required_evidence(stores_output):
    text = explain_as_text(stores_output, 105, "county")
    assert "Type: fill, since the old value is blank or a placeholder." in text
    assert CHANGE_TYPE_DESCRIPTIONS["fill"].required_evidence in text
    forced = explain_as_json(stores_output, RELOCATED_ROWS[0], "town")
    assert forced["audit"]["change_type"] == "replace"
    assert forced["required_evidence"] is None
    assert "Each value may be correct for its period" in forced["reasons"][-1]


def test_report_counts_the_changes_of_each_type(replace_table, report_writer):
    replace_table("repairs.parquet", build_audit_table(2, change_type=["correct", "replace"]))
    page = report_writer({"cells_changed": 2})
    assert "Values replaced 1 " in extract_text(page)
    assert "replace 1 plausible" in extract_text(page, "types")


def test_report_accepts_an_audit_table_without_change_types(replace_table, report_writer, shops_result):
    replace_table("repairs.parquet", build_audit_table(2).drop_columns(["change_type", "changed_over_time"]))
    text = extract_text(report_writer({"cells_changed": 2}, replace(shops_result, finding_list=())))
    assert "An earlier release started this run" in text
    assert "2 cells with probability 95% to 99%" in text
    assert "Values replaced" not in text
