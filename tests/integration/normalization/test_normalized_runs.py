"""Normalization through the whole engine: audit, saved models, tenants, user rules and explanations."""

import pytest

import garf_spark
from garf_spark.cli import run_command
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES
from tests.support.cleaning_runs import CollectedRun, clean_without_training, find_transform_changes
from tests.support.execution import force_distributed_execution
from tests.support.explanations import explain_as_json, explain_as_text, run_rules_command, write_csv_records
from tests.support.tables.mixed_forms import (
    PADDED_SWAP_ROW,
    PADDED_TYPO_ROW,
    build_delivery_table,
    build_tenant_table,
)
from tests.support.user_rules import write_rules_file

TABLE = build_delivery_table()
NORMALIZED_CELLS = TABLE.errors["padding"] | TABLE.errors["alias"] | TABLE.errors["date"]
ALL_CHANGES = NORMALIZED_CELLS | TABLE.errors["typo"] | {(PADDED_SWAP_ROW, "town"): "Toulouse"}


@pytest.fixture(scope="module")
def run(spark):
    return CollectedRun.from_clean_without_training(spark, TABLE)


@pytest.fixture(scope="module")
def model_directory(run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("normalization") / "model"
    run.result.model.save(directory)
    return directory


@pytest.fixture(scope="module")
def apply_output(model_directory):
    """The output directory of `garf apply` on the table, and what the command printed."""
    input_path = write_csv_records(model_directory.with_name("deliveries.csv"), TABLE.rows)
    output = model_directory.with_name("output")
    return output, run_command(
        f"apply --input {input_path} --model {model_directory} --output {output}".split()
    )


def test_normalization_and_repair_of_one_cell_are_audited_with_its_input_value(run):
    assert run.changes == ALL_CHANGES
    run.assert_audit_is_complete()
    assert [row.kind for row in run.find_audit_rows(PADDED_TYPO_ROW, "town")] == ["typo"]
    assert {
        (row.old_value, row.new_value, row.applied) for row in run.find_audit_rows(PADDED_SWAP_ROW, "town")
    } == {
        ("Toulouse ", "Toulouse", True),
        ("Toulouse ", "Bremen", False),
    }
    rule_texts = {row.rule for row in run.repairs if row.kind in NORMALIZATION_RULE_NAMES}
    assert rule_texts <= {rule.rule for rule in run.result.model.rules.collect()}


def test_distributed_run_equals_driver_run_and_hashes_the_cleaned_row(spark, run):
    with force_distributed_execution(spark):
        result = run.result.model.apply(TABLE.to_dataframe(spark), key=())
        distributed = CollectedRun(TABLE, result)
    assert distributed.changes == run.changes
    assert result.summary["change_types"] == run.result.summary["change_types"]
    (suggestion,) = (row for row in distributed.repairs if not row.applied)
    assert [row.row_after for row in distributed.repairs if row.row == suggestion.row] == [
        suggestion.row_after
    ] * 2


def test_second_clean_normalizes_nothing(run):
    result = clean_without_training(run.result.cleaned, key="id")
    assert result.summary["change_types"]["normalize"] == {"changed": 0, "suggested": 0}


def test_loaded_model_normalizes_before_and_after_an_update(spark, model_directory):
    model = garf_spark.GarfModel.load(model_directory, spark)
    batch = (
        TABLE.to_dataframe(spark).limit(120).selectExpr("id + 1000 AS id", "depot", "town", "country", "day")
    )
    updated = model.update(batch)
    assert find_transform_changes(spark, updated, TABLE) == ALL_CHANGES
    assert not updated.rules.where("rhs_value IN ('Germany', 'Bremen ')").count()


def test_no_normalize_makes_no_rewrite(spark, run):
    applied = CollectedRun.from_apply(spark, TABLE, run.result.model, normalize=False)
    assert applied.changes == {}
    learned = CollectedRun.from_clean_without_training(spark, TABLE, normalize=False)
    assert not any(row.kind in NORMALIZATION_RULE_NAMES for row in learned.repairs)


@pytest.mark.parametrize("is_learning", [True, False])
def test_rules_file_means_the_input_text(spark, run, tmp_path, is_learning):
    rules_path = write_rules_file(
        tmp_path,
        """
        - reject: date
        - reject: 'alias in country: "Germany" -> "DE"'
        - {keep: 'Bologna ', column: town}
        - trust: {if: {town: 'Utrecht '}, then: {town: Leiden}}
        - trust: {if: {country: Spain}, then: {depot: Madrid}}
        """,
    )
    if is_learning:
        changes = CollectedRun.from_clean_without_training(spark, TABLE, rules=rules_path).changes
    else:
        changes = CollectedRun.from_apply(spark, TABLE, run.result.model, rules=rules_path).changes
    expected = {
        (row_id, column): value
        for (row_id, column), value in ALL_CHANGES.items()
        if column != "day" and TABLE.rows[row_id][column] not in ("Germany", "Bologna ")
    }
    expected |= {(row["id"], "town"): "Leiden" for row in TABLE.rows if row["town"] == "Utrecht "}
    expected |= {(row["id"], "depot"): "Madrid" for row in TABLE.rows if row["country"] == "Spain"}
    assert changes == expected


def test_each_tenant_keeps_its_own_forms(spark):
    table = build_tenant_table()
    run = CollectedRun.from_clean_without_training(spark, table, by="tenant")
    assert run.changes == table.errors["date"] | table.errors["padding"]


def test_terminal_lists_normalizations_as_findings(apply_output):
    _, printed = apply_output
    assert "day has dates in another format (%d/%m/%Y)" in printed
    assert "town has leading or trailing whitespace" in printed


def test_why_explains_the_rewrite_and_the_suggestion_of_a_cell(apply_output):
    output, _ = apply_output
    explanation = explain_as_json(output, f"id={PADDED_SWAP_ROW}", "town")
    assert (explanation["value"], explanation["outcome"]) == ("Toulouse ", "changed")
    rewrite, *rules = explanation["rules"]
    assert (rewrite["kind"], rewrite["value"]) == ("padding", "Toulouse")
    assert any(rule["value"] == "Bremen" and rule["own"] == 1 for rule in rules)
    text = explain_as_text(output, f"id={PADDED_SWAP_ROW}", "town")
    assert 'has the suggestion "Bremen"' in text
    assert 'Rules that contradict "Toulouse"' in text


def test_printed_entries_reverse_their_decisions(spark, run, apply_output, model_directory, tmp_path):
    output, _ = apply_output
    alias_row = next(row for row in TABLE.rows if row["country"] == "France")
    entries = [
        explain_as_json(output, f"id={alias_row['id']}", "country")["overrule"][0]["lines"],
        explain_as_json(output, f"id={PADDED_SWAP_ROW}", "town")["overrule"][1]["lines"],
        run_rules_command(model_directory, "--kind", "date", "--format", "reject"),
    ]
    rules_path = write_rules_file(tmp_path, "".join(entries))
    expected = {cell: value for cell, value in ALL_CHANGES.items() if cell[1] != "day" and value != "FR"}
    changes = CollectedRun.from_apply(spark, TABLE, run.result.model, rules=rules_path).changes
    assert changes == expected | TABLE.errors["swap"]
