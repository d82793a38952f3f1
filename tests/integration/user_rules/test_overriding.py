"""Entries of a rules file, including those formatted from audit rows, override the learned repairs."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from garf_spark import GarfError
from garf_spark.cocleaning import initial_counts
from garf_spark.model.fitted_model import FittedModel
from garf_spark.user_rules import snippets
from tests.support.tables.cities import build_city_rows, create_table
from tests.support.tables.words import generate_names
from tests.support.user_rules import (
    apply_with_rules,
    clean_with_rules,
    collect_audit_rows,
    get_applied_changes,
    write_rules_file,
)

FIRST_LOT_ROW = 480
SINGLETON_LOT_ROW = 489


def build_shop_rows():
    """Return rows in which Zip and Shop determine each other, nothing determines Brand, and Owner is null."""
    rows = build_city_rows(12)
    names = generate_names(random.Random(5), 48, 5)
    brands = generate_names(random.Random(6), 7, 5)
    for index, row in enumerate(rows):
        row.update(
            Shop=names[index // 10], Brand=brands[index % 7], Fee=index // 10 % 5 + 0.5, Lot=None, Owner=None
        )
    lots = [("a", 1.25)] * 2 + [("a", 2.25)] * 2 + [("b", 3.25)] * 3 + [("b", 4.25)] * 2 + [("c", 5.25)]
    rows += [{**rows[index], "Lot": lot, "Fee": fee} for index, (lot, fee) in enumerate(lots)]
    for index in (15, 55, 95, 135, 175):
        rows[index]["City"] = rows[index]["City"][:-1] + "x"
    for index in (25, 65):
        rows[index]["County"] = None
    for index in (35, 75, 115):
        rows[index]["Brand"] = rows[index]["Brand"][:-1] + "x"
    for index in (200, 300):
        rows[index]["State"] = "N/A" if index < 300 else None
    for index in (155, 235):
        rows[index]["Shop"] = "Corner Shop" if index == 155 else "Depot"
    for index in (10, 90, 170, 250):
        rows[index].update(Brand=f"{rows[index]['Brand']} {rows[index]['State']}", State=None)
    rows[400]["City"] = rows[440]["City"] = "Elsewhere"
    return rows


@pytest.fixture(scope="module")
def baseline_run(spark):
    rows = build_shop_rows()
    table = create_table(spark, rows, Fee="double")
    result = clean_with_rules(table)
    return SimpleNamespace(rows=rows, table=table, model=result.model, audit=collect_audit_rows(result))


@pytest.fixture(scope="module")
def run_with_rules(baseline_run, tmp_path_factory):
    rows = baseline_run.rows
    text = snippets.format_reject_entry(baseline_run.audit[15, "City"]) + snippets.format_reject_entry(
        baseline_run.audit[35, "Brand"]
    )
    text += f"""
- trust: '[Lot] -> Fee'
- trust: {{if: {{Lot: c}}, then: {{Owner: NO}}}}
- trust: {{if: {{Owner: NO}}, then: {{State: ZZ}}}}
- trust: {{if: {{Zip: "{rows[400]["Zip"]}", City: Elsewhere}}, then: {{City: Here}}}}
- trust: {{if: {{Zip: "{rows[60]["Zip"]}"}}, then: {{County: Mine}}}}
- keep: County
- keep: N/A
  column: State
"""
    text += "".join(
        f"- trust: {{if: {{Zip: z{index}}}, then: {{City: c{index}}}}}\n" for index in range(2000)
    )
    path = write_rules_file(tmp_path_factory.mktemp("rules"), text)
    result = clean_with_rules(baseline_run.table, path)
    Path(path).unlink()
    return SimpleNamespace(result=result, audit=collect_audit_rows(result))


def test_reject_entry_suppresses_only_its_change(baseline_run, run_with_rules):
    for rejected_cell, other_cell in (((15, "City"), (55, "City")), ((35, "Brand"), (75, "Brand"))):
        assert baseline_run.audit[rejected_cell]["applied"]
        assert not [cell for cell in run_with_rules.audit if cell[0] == rejected_cell[0]]
        assert (
            get_applied_changes(run_with_rules.audit)[other_cell]
            == baseline_run.audit[other_cell]["new_value"]
        )


def test_trusted_rule_overrides_majority(baseline_run, run_with_rules):
    assert run_with_rules.audit[SINGLETON_LOT_ROW, "Owner"]["rule"] == '[Lot = "c"] -> [Owner = "NO"]'
    assert run_with_rules.audit[SINGLETON_LOT_ROW, "State"]["rule"] == '[Owner = "NO"] -> [State = "ZZ"]'
    (row,) = run_with_rules.result.cleaned.where(f"id = {SINGLETON_LOT_ROW}").collect()
    assert row.asDict() == {
        "id": SINGLETON_LOT_ROW,
        **baseline_run.rows[SINGLETON_LOT_ROW],
        "Owner": "NO",
        "State": "ZZ",
    }
    assert get_applied_changes(run_with_rules.audit)[400, "City"] == "Here"
    assert [cell for cell in get_applied_changes(run_with_rules.audit) if 400 <= cell[0] < 410] == [
        (400, "City")
    ]


def test_trusted_dependency_enforces_majority_but_not_tie(run_with_rules):
    fees = {
        row: new_value
        for (row, column), new_value in get_applied_changes(run_with_rules.audit).items()
        if column == "Fee"
    }
    assert {row: new_value for row, new_value in fees.items() if row >= FIRST_LOT_ROW} == {
        487: "3.25",
        488: "3.25",
    }
    assert run_with_rules.audit[487, "Fee"]["rule"] == '[Lot = "b"] -> [Fee = "3.25"]'


def test_keep_entry_overrides_trusted_rule(baseline_run, run_with_rules):
    assert {(25, "County"), (200, "State")} <= get_applied_changes(baseline_run.audit).keys()
    assert not [cell for cell in run_with_rules.audit if cell[1] == "County" or cell == (200, "State")]
    assert (300, "State") in get_applied_changes(run_with_rules.audit)


def test_saved_model_lists_and_applies_user_rules_without_file(spark, baseline_run, run_with_rules, tmp_path):
    run_with_rules.result.model.save(str(tmp_path / "model"))
    listed_rules = spark.read.parquet(str(tmp_path / "model/rules.parquet")).collect()
    kind_and_status_by_rule = {row.rule: (row.kind, row.status) for row in listed_rules}
    assert kind_and_status_by_rule['[Lot = "c"] -> [Owner = "NO"]'] == ("given", "trusted")
    assert kind_and_status_by_rule[baseline_run.audit[15, "City"]["rule"]] == ("dependency", "rejected")
    assert run_with_rules.result.model.settings.rules is None

    model = FittedModel.load(spark, str(tmp_path / "model"))
    changes = get_applied_changes(
        collect_audit_rows(apply_with_rules(baseline_run.table, model, use_batch_evidence=False))
    )
    assert (changes[SINGLETON_LOT_ROW, "State"], changes[487, "Fee"]) == ("ZZ", "3.25")
    assert not {(15, "City"), (25, "County"), (200, "State")} & changes.keys()
    with pytest.raises(GarfError, match="line 1: this contradicts the rules saved in the model"):
        apply_with_rules(
            baseline_run.table,
            model,
            write_rules_file(tmp_path, "- trust: {if: {Lot: c}, then: {Owner: Other}}"),
        )


@pytest.fixture(scope="module")
def strict_audit(baseline_run, tmp_path_factory):
    """The audit of applying the baseline model with a rules file, at a threshold that leaves suggestions."""
    text = "".join(
        snippets.format_trust_entry(baseline_run.audit[cell])
        for cell in ((400, "City"), (35, "Brand"), (10, "Brand"))
    )
    text += snippets.format_reject_dependency_entry(["Zip"], "Shop") + snippets.format_reject_entry(
        baseline_run.audit[90, "Brand"]
    )
    text += (
        f"- keep: id\n- reject: {{if: {{County: {baseline_run.rows[170]['County']}}}, then: {{State: CA}}}}\n"
    )
    path = write_rules_file(tmp_path_factory.mktemp("rules"), text)
    return collect_audit_rows(
        apply_with_rules(baseline_run.table, baseline_run.model, rules_path=path, min_probability=0.99)
    )


def test_trusted_suggestion_is_applied_only_to_its_rows(baseline_run, strict_audit):
    for trusted_cell, other_cell in (((400, "City"), (440, "City")), ((35, "Brand"), (75, "Brand"))):
        assert (
            get_applied_changes(strict_audit)[trusted_cell] == baseline_run.audit[trusted_cell]["new_value"]
        )
        assert strict_audit[other_cell]["new_value"] and not strict_audit[other_cell]["applied"]


def test_rejected_dependency_is_not_replaced_by_its_reverse(baseline_run, strict_audit):
    assert baseline_run.audit[155, "Shop"]["rule"].startswith("[Zip = ")
    assert (155, "Shop") not in strict_audit
    assert (55, "City") in get_applied_changes(strict_audit)


def test_move_between_columns_is_atomic(baseline_run, strict_audit):
    moves = [baseline_run.audit[row, column] for row in (10, 90, 170) for column in ("Brand", "State")]
    assert {(move["kind"], move["finding_id"]) for move in moves} == {("misplaced", moves[0]["finding_id"])}
    assert strict_audit[10, "Brand"]["probability"] == strict_audit[10, "State"]["probability"] == 1
    assert not {(90, "Brand"), (170, "Brand"), (170, "State")} & strict_audit.keys()


@pytest.mark.parametrize("entry", ["check: '[Brand] -> City'", "reject: {if: {id: 1}, then: {City: A}}"])
def test_apply_rejects_entry_that_model_has_not_counted(baseline_run, tmp_path, entry):
    with pytest.raises(GarfError, match=r"line 1: .*Learn it again"):
        apply_with_rules(baseline_run.table, baseline_run.model, write_rules_file(tmp_path, f"- {entry}"))


def test_rules_on_the_key_leave_all_other_audit_rows_unchanged(baseline_run, tmp_path, monkeypatch):
    # On a large table, the error model is estimated from a sample of the distinct tuples.
    monkeypatch.setattr(initial_counts, "MAX_SAMPLED_COUNTS", 2000)
    expected_audit = collect_audit_rows(clean_with_rules(baseline_run.table))
    forced_cells = [(row, column) for row in range(0, 30, 2) for column in ("City", "Fee", "Shop")]
    text = "".join(f"- trust: {{if: {{id: {row}}}, then: {{{column}: 7}}}}\n" for row, column in forced_cells)

    result = clean_with_rules(baseline_run.table, write_rules_file(tmp_path, text))

    audit = collect_audit_rows(result)
    assert [audit.pop(cell)["new_value"] for cell in forced_cells] == ["7", "7.0", "7"] * 15
    assert audit == expected_audit
    assert result.cleaned.where("City = '7' AND Fee = 7").count() == 15


def test_rule_on_excluded_column_raises(baseline_run, tmp_path):
    with pytest.raises(GarfError, match="line 1: --exclude hides 'Zip'"):
        clean_with_rules(
            baseline_run.table, write_rules_file(tmp_path, "- trust: '[Zip] -> City'"), exclude="Zip"
        )
