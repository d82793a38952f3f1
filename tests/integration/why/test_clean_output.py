"""`garf why` on the output of `garf clean`."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark import GarfError
from garf_spark.execution.blocks import deserialize_blocks
from tests.support.explanations import explain_as_json, explain_as_text, run_repair_command
from tests.support.tables.shops import build_shops, build_typed_tenant_shops


def update_summary(output_directory, **entries):
    path = output_directory / "summary.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def convert_to_format_version_1(model_directory):
    """Rewrite the model in `model_directory` as the first release stored it."""
    blocks = deserialize_blocks(pq.read_table(model_directory / "classes.parquet").to_batches())
    counts = pa.concat_tables(
        pa.table(block.table | {"shape": pa.repeat(block.dependency_index, len(block.table["n"]))})
        for block in blocks
    )
    confidences = counts.filter(counts["leads"]).select(["shape", "key", "confidence", "objection"])
    pq.write_to_dataset(confidences, model_directory / "confidences.parquet")
    counts = counts.select(["shape", "key", "value", "n", "total", "leads"])
    pq.write_to_dataset(counts, model_directory / "counts.parquet")
    shutil.rmtree(model_directory / "classes.parquet")

    manifest_path = model_directory / "manifest.json"
    manifest = json.loads(manifest_path.read_text())
    del manifest["parts"], manifest["batches"], manifest["error_model"]
    column_count = len(manifest["layout"]["columns"])
    dependency_count = len(manifest["layout"]["shapes"])
    rates = {
        "errors": [[0.0] * 7] * column_count,
        "exceptions": [[0.0] * 7] * dependency_count,
        "natural": [[0.0] * 7] * dependency_count,
        "conflicts": [0.0] * dependency_count,
    }
    manifest_path.write_text(json.dumps(manifest | {"version": 1, "rates": rates}))


def test_explanation_matches_each_audit_row(shops_output):
    audit_rows = pq.read_table(shops_output / "repairs.parquet").to_pylist()
    assert len(audit_rows) >= 4
    for audit_row in audit_rows:
        explanation = explain_as_json(shops_output, audit_row["row"], audit_row["column"])
        assert explanation["outcome"] == ("changed" if audit_row["applied"] else "suggested")
        assert explanation["value"] == audit_row["old_value"]
        assert explanation["audit"]["probability"] == audit_row["probability"]
        (evidence,) = (rule for rule in explanation["rules"] if rule["rule"] == audit_row["rule"])
        assert evidence["stance"] == "against"
        assert evidence["support"] == audit_row["support"]


@pytest.mark.parametrize(("row_index", "column"), [(3, "town"), (10, "county"), (20, "town"), (11, "town")])
def test_group_counts_equal_the_counts_of_the_input(shops_output, row_index, column):
    shops = build_shops()
    explanation = explain_as_json(shops_output, row_index, column)
    rules = [rule for rule in explanation["rules"] + explanation["witnesses"] if rule["values"]]
    assert rules
    for rule in rules:
        expected = Counter(
            shop[rule["column"]] for shop in shops if rule["conditions"].items() <= shop.items()
        )
        assert rule["own"] == expected[shops[row_index][rule["column"]]]
        assert rule["blanks"] == expected.pop("", 0)
        assert {count["value"]: count["rows"] for count in rule["values"]} == expected


@pytest.mark.parametrize(
    ("row", "column", "outcome", "expected_text"),
    [
        (3, "town", "changed", 'Changed to "Huntsville".'),
        (33, "brand", "suggested", "The wrong cell may be owner instead"),
        (20, "town", "doubted", "The run attributed the violation to zip, and listed that cell."),
        (0, "town", "agrees", 'Of 40 rows: "Dothan" in 40.'),
        (0, "id", "no rule", "No dependency determines this column"),
        (0, "empty", "passed through", "Rules cannot use the column"),
    ],
)
def test_text_output_describes_each_outcome(shops_output, row, column, outcome, expected_text):
    assert explain_as_json(shops_output, row, column)["outcome"] == outcome
    assert expected_text in explain_as_text(shops_output, row, column)


@pytest.mark.parametrize("conditions", [["town=Huntsvile"], ["id=3", "town=Huntsville"], ["id=3"]])
def test_row_is_found_by_its_old_or_new_values(shops_output, conditions):
    assert explain_as_json(shops_output, conditions, "zip")["row"] == "3"


@pytest.mark.parametrize(
    ("row", "column", "message"),
    [
        (320, "town", "numbers its 320 rows from 0"),
        (-1, "town", "There is no row"),
        (3, "twon", "Did you mean 'town'"),
        ("twon=Mobile", "zip", "Did you mean 'town'"),
        ("town=Paris", "zip", "No row has town = 'Paris'"),
        ("town=Mobile", "zip", "Several rows .* one of 4, 12, 20"),
    ],
)
def test_invalid_row_or_column_raises_a_specific_error(shops_output, row, column, message):
    with pytest.raises(GarfError, match=message):
        explain_as_json(shops_output, row, column)


def test_directory_without_a_summary_raises(tmp_path):
    with pytest.raises(GarfError, match="is not the output"):
        explain_as_json(tmp_path, 0, "town")


def test_lookup_falls_back_to_the_input_and_then_to_the_audit_table(shops_output, tmp_path):
    output = shutil.copytree(shops_output, tmp_path / "out", ignore=shutil.ignore_patterns("cleaned.*"))
    assert explain_as_json(output, 3, "town") == explain_as_json(shops_output, 3, "town")
    update_summary(output, input=str(tmp_path / "deleted.csv"))
    explanation = explain_as_json(output, 3, "town")
    assert explanation["outcome"] == "changed"
    assert explanation["rules"][0]["support"] == 39
    assert "deleted.csv does not exist" in explanation["missing"][0]
    assert explain_as_json(output, 3, "owner")["outcome"] == "unlisted"
    with pytest.raises(GarfError, match="audit table has no row"):
        explain_as_json(output, 0, "town")


def test_model_format_version_1_gives_the_same_explanations(shops_output, tmp_path):
    output = shutil.copytree(shops_output, tmp_path / "out")
    convert_to_format_version_1(output / "model")
    for row, column in ((3, "town"), (33, "brand"), (0, "zip")):
        # The reasons depend on the error model, which this format does not store.
        expected = explain_as_json(shops_output, row, column) | {"reasons": None}
        assert explain_as_json(output, row, column) | {"reasons": None} == expected


def test_why_command_runs_without_java_or_torch(shops_output):
    script = (
        "import sys; from garf_spark.cli import main; main(sys.argv[1:]);"
        "assert not {'torch', 'deltalake', 'xxhash'} & set(sys.modules)"
    )
    arguments = ["why", "--output", shops_output, "--row", "33", "--column", "brand"]
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], env={"PATH": ""}, capture_output=True, text=True
    )
    assert process.stderr == ""
    assert process.returncode == 0
    assert "only suggested" in process.stdout


def test_typed_rows_of_a_partitioned_table_are_found_by_hash_or_values(spark, tmp_path):
    input_directory = tmp_path / "in"
    pq.write_to_dataset(
        pa.Table.from_pylist(build_typed_tenant_shops()), input_directory, partition_cols=["tenant"]
    )
    output = run_repair_command("clean", input_directory, tmp_path / "out", "--by", "tenant")
    audit_rows = pq.read_table(output / "repairs.parquet").to_pylist()
    assert [audit_row["new_value"] for audit_row in audit_rows] == ["Huntsville"] * 2
    explanations = [explain_as_json(output, audit_row["row"], "town") for audit_row in audit_rows]

    shutil.rmtree(input_directory)
    for audit_row, expected in zip(audit_rows, explanations, strict=True):
        assert explain_as_json(output, audit_row["row"].lower(), "town") == expected
        assert not expected["missing"]
        assert [rule["support"] for rule in expected["rules"] if rule["rule"] == audit_row["rule"]] == [39]
        # After the repair, the row has the same hash as 39 unchanged rows.
        assert explain_as_json(output, audit_row["row_after"], "town")["outcome"] == "agrees"

    assert explain_as_json(output, ["tenant=t/1", "town=Huntsvile"], "town")["outcome"] == "changed"
    explanation = explain_as_json(output, ["tenant=t/1", "rate=0.00011"], "town")
    assert explanation["outcome"] == "agrees"
    assert explanation["rules"][0]["own"] == 40
    assert explanation["rules"][0]["conditions"]["tenant"] == "t/1"
    assert explain_as_json(output, explanation["row"], "rate")["value"] == "1.1E-4"
    assert explain_as_json(output, explanation["row"], "tenant")["outcome"] == "protected"
    with pytest.raises(GarfError, match="Several rows"):
        explain_as_json(output, ["tenant=t/1", "town=Huntsville"], "town")


def test_write_status_follows_the_journal_of_an_in_place_run(shops_output, tmp_path):
    output = shutil.copytree(shops_output, tmp_path / "out")

    def read_write_statuses():
        return [explain_as_json(output, row, column)["fate"] for row, column in ((3, "town"), (10, "county"))]

    update_summary(output, cleaned=None, input="lake.db.shops", snapshot=7, in_place={"rows_skipped": 1})
    pq.write_to_dataset(pa.table({"row": ["3"], "column": ["town"]}), output / "update/skipped.parquet")
    assert read_write_statuses() == ["skipped", "written"]
    assert "only Spark can read lake.db.shops" in explain_as_text(output, 3, "town")
    (output / "undo").mkdir()
    (output / "undo/outcome.json").write_text('{"rows_changed": 2}')
    assert read_write_statuses() == ["skipped", "undone"]
