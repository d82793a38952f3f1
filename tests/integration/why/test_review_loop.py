"""The entries from `garf review` and `garf why --should-be`, applied to new rows without relearning."""

import json

import pyarrow.parquet as pq
import pytest

from garf_spark import GarfModel, review_findings
from garf_spark.cli import run_command
from tests.support.explanations import explain_as_json, explain_as_text, run_repair_command, write_csv_records
from tests.support.tables.shops import build_shops

UNKNOWN_ID = "f00000000000"


def read_audit(output_directory):
    """Return the audit rows of `output_directory` by (row id, column name)."""
    rows = pq.read_table(output_directory / "repairs.parquet").to_pylist()
    return {(int(row["row"]), row["column"]): row for row in rows}


def apply_rules(shops_output, directory, rows, rules_path):
    input_path = write_csv_records(directory / "new.csv", rows)
    flags = ["--model", shops_output / "model", "--key", "id", "--rules", rules_path]
    return run_repair_command("apply", input_path, directory / "out", *flags)


@pytest.fixture(scope="module")
def reviewed_output(shops_output, tmp_path_factory):
    """The output of `apply` with an edit of the typo, a rejection of the blank, and an accepted brand."""
    directory = tmp_path_factory.mktemp("review")
    audit = read_audit(shops_output)
    rules_path = directory / "rules.yaml"
    rules_path.write_text(f"- reject: {UNKNOWN_ID}\n")
    flags = ["--map", audit[3, "town"]["finding_id"], "Huntsvile", "Madison", "--rules", str(rules_path)]
    run_command(["review", str(shops_output), "--accept", audit[33, "brand"]["finding_id"], *flags])
    review_findings(shops_output, rules_path, reject=audit[10, "county"]["finding_id"])
    rows = build_shops()
    rows[43]["town"] = "Huntsvile"
    rows[51]["county"] = ""
    output = apply_rules(shops_output, directory, rows, rules_path)
    rules_path.unlink()
    return output


def test_decisions_cover_future_rows_and_no_other_cell(shops_output, reviewed_output):
    audit = read_audit(reviewed_output)
    assert {cell: row["new_value"] for cell, row in audit.items() if row["probability"] == 1} == {
        (3, "town"): "Madison",
        (43, "town"): "Madison",
        (33, "brand"): read_audit(shops_output)[33, "brand"]["new_value"],
    }
    assert audit.keys() == read_audit(shops_output).keys() - {(10, "county")} | {(43, "town")}
    summary = json.loads((reviewed_output / "summary.json").read_text())
    assert [total["cells"] for total in summary["decisions"]] == [0, 1, 2, 2]
    assert any(UNKNOWN_ID in note for note in summary["notes"])


def test_why_names_the_finding_and_its_decision(shops_output, reviewed_output):
    finding_id = read_audit(shops_output)[10, "county"]["finding_id"]
    assert f"{finding_id}, with 1 cell: " in explain_as_text(shops_output, 10, "county")
    rejected = explain_as_json(reviewed_output, 51, "county")
    assert rejected["outcome"] == "your rule"
    assert rejected["reasons"] == [f"Your rules file has reject: finding {finding_id}."]
    assert explain_as_json(reviewed_output, 43, "town")["input_source"] == "edit"
    assert "accepts its finding" in explain_as_text(reviewed_output, 33, "brand")


def test_why_names_the_decision_on_a_change_from_a_later_round(shops_output, tmp_path):
    finding_id = read_audit(shops_output)[10, "county"]["finding_id"]
    rules_path = tmp_path / "rules.yaml"
    rules_path.write_text(f"- reject: {finding_id}\n")
    rows = build_shops()
    # No rule reaches the county until the town is repaired.
    rows[51].update(zip="", town="Huntsvile", county="")

    output = apply_rules(shops_output, tmp_path, rows, rules_path)

    assert read_audit(output)[51, "town"]["applied"]
    reasons = explain_as_json(output, 51, "county")["reasons"]
    assert reasons[-1].startswith(f"Your rules file has reject: finding {finding_id}")


def test_result_is_reviewed_and_the_model_stores_the_decisions(spark, shops_output, tmp_path):
    rows = spark.createDataFrame(build_shops())
    model = GarfModel.load(str(shops_output / "model"))
    audit = read_audit(shops_output)
    rules_path = tmp_path / "rules.yaml"
    with model.apply(rows) as result:
        edits = {audit[3, "town"]["finding_id"]: None}
        review_findings(result, rules_path, edit=edits, reject=[audit[33, "brand"]["finding_id"]])
    with rules_path.open("a") as stream:
        stream.write("- trust: {if: {id: 0}, then: {town: Ely}}\n")

    model.update(rows.limit(0), rules=str(rules_path)).save(str(tmp_path / "model"))

    stored_model = GarfModel.load(str(tmp_path / "model"))
    for cleaned in (stored_model.apply(rows).cleaned, stored_model.transform(rows)):
        row_by_id = {int(row.id): row for row in cleaned.collect()}
        assert [row_by_id[0].town, row_by_id[3].town] == ["Ely", None]
        assert row_by_id[33].brand == audit[33, "brand"]["old_value"]
        assert row_by_id[10].county == audit[10, "county"]["new_value"]


def test_apply_follows_should_be_lines_and_withdraws_only_dependent_repairs(
    shops_output, reviewed_output, tmp_path
):
    rows = build_shops()
    # The run suggests another zip for row 20. With this town and county, its zip is correct.
    expected_values = {(20, column): rows[21][column] for column in ("town", "county")}
    expected_values[0, "owner"] = "Other: 'Ltd'"
    snippets = [
        explain_as_json(reviewed_output, *cell, "--should-be", value)["overrule"][0]["lines"]
        for cell, value in expected_values.items()
    ]
    # No column group has this column.
    snippets.append("- trust: {if: {id: 1}, then: {empty: x}}\n")
    expected_values[1, "empty"] = "x"
    rules_path = tmp_path / "rules.yaml"
    rules_path.write_text("".join(snippets))

    output = apply_rules(shops_output, tmp_path, rows, rules_path)

    audit = read_audit(output)
    assert {
        cell: row["new_value"] for cell, row in audit.items() if row["probability"] == 1
    } == expected_values
    assert audit.keys() == read_audit(shops_output).keys() - {(20, "zip")} | expected_values.keys()
    assert explain_as_json(output, 0, "owner")["input_source"] == "trust"
