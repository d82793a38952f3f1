"""Applying and updating a model: drift, the `where` condition, retried batches and tenants."""

import json
import random

import pytest

from garf_spark import GarfError, GarfModel
from garf_spark.cli import run_command
from garf_spark.user_rules import snippets
from tests.support.cleaning_runs import CollectedRun, clean_without_training
from tests.support.execution import force_distributed_execution
from tests.support.tables.providers import LabelledTable, build_provider_rows
from tests.support.tables.words import add_typo, generate_names

LEARNED_ROW_COUNT = 1200


def build_phone_rows(rows_per_provider, provider_count=30):
    """Return the rows of the first `provider_count` of 45 providers, with a phone number for each."""
    rows = build_provider_rows(45, rows_per_provider)[: provider_count * rows_per_provider]
    return [{**row, "phone": f"555-01{row['provider']}"} for row in rows]


def build_country_table(countries, load="run 1001"):
    return LabelledTable([{"country": country, "load": load} for country in countries])


def update_with_new_ids(spark, model, rows):
    dataframe = LabelledTable(rows).to_dataframe(spark)
    return model.update(dataframe.withColumn("id", dataframe["id"] + LEARNED_ROW_COUNT))


def collect_support_by_rule(model):
    return {row.rule: row.support for row in model.rules.where("kind = 'dependency'").collect()}


@pytest.fixture(scope="module")
def model(spark):
    return clean_without_training(LabelledTable(build_phone_rows(40)).to_dataframe(spark), key="id").model


def test_repeated_new_value_is_reported_as_drift_and_not_changed(spark, model):
    table = LabelledTable(build_phone_rows(4))
    old_phone = table.rows[8]["phone"]
    # One digit differs in two rows against forty, which resembles a repeated typo.
    new_phone = old_phone[:-1] + str((int(old_phone[-1]) + 1) % 10)
    for row in table.rows[8:10]:
        row["phone"] = new_phone
    table.rows[10]["phone"] = None
    table.inject_error("error", 50, phone=add_typo(table.rows[50]["phone"], 8))
    run = CollectedRun.from_apply(spark, table, model)
    assert run.changes == table.errors["error"]
    drift = run.result.summary["drift"]
    assert {(rule["column"], rule["new_value"], rule["rows"]) for rule in drift["rules"]} == {
        ("phone", new_phone, 2)
    }
    assert all(rule["rule"].endswith(f'[phone = "{old_phone}"]') for rule in drift["rules"])
    assert not any(dependency["stopped_holding"] for dependency in drift["dependencies"])


def test_column_wide_change_is_reported_as_drift_and_not_changed(spark, model):
    new_rows = [{**row, "phone": "+" + row["phone"]} for row in build_phone_rows(1)]
    # The learned rows are in the table too, and must not mask the drift.
    table = LabelledTable([*build_phone_rows(40), *new_rows])
    run = CollectedRun.from_apply(spark, table, model, where=f"id >= {LEARNED_ROW_COUNT}")
    assert run.changes == {}
    stale_entries = [
        entry for entry in run.result.summary["drift"]["dependencies"] if entry["stopped_holding"]
    ]
    assert stale_entries
    assert all(
        entry["dependency"].endswith("phone") and entry["violations_now"] == 1 for entry in stale_entries
    )


def test_repeated_new_value_is_not_respelled(spark):
    countries = ["Ireland", "Germany", "Portugal", "Denmark"] * 300
    typos = [add_typo(country, index) for country in countries[:4] for index in range(1, 6)]
    model = clean_without_training(
        build_country_table([*countries, *typos]).to_dataframe(spark), key="id"
    ).model
    batch = build_country_table([*countries[:120], *["Iceland"] * 80])
    batch.inject_error("typo", 2, country="Portugsl")
    assert CollectedRun.from_apply(spark, batch, model).changes == batch.errors["typo"]
    # `transform` scores each row alone and sees no repeats. The next number is still no typo of a constant.
    next_load = build_country_table(countries[:4], "run 1002").to_dataframe(spark)
    assert model.transform(next_load).where("load = 'run 1002'").count() == 4


def test_where_limits_changes_to_matching_rows(spark, model):
    table = LabelledTable(build_phone_rows(4))
    # These two rows differ only in their ids.
    table.inject_error("outside", 1, city=None)
    table.inject_error("inside", 2, city=None)
    run = CollectedRun.from_apply(spark, table, model, where="id >= 2")
    assert run.changes == table.errors["inside"]
    run.assert_audit_is_complete()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("nothing > 1", "'nothing > 1' does not fit the table"),
        ("city <> 'now()' AND CURRENT_DATE > '2020-01-01'", "uses CURRENT_DATE"),
    ],
)
def test_invalid_or_volatile_where_raises(spark, model, where, message):
    with pytest.raises(GarfError, match=message):
        model.apply(LabelledTable(build_phone_rows(1)).to_dataframe(spark), where=where)


def test_update_counts_each_row_once(spark, model, tmp_path):
    rows = build_phone_rows(5, provider_count=45)
    with force_distributed_execution(spark, max_partition_bytes=1 << 16):
        update_with_new_ids(spark, model, rows).save(tmp_path / "model")
    updated_model = GarfModel.load(tmp_path / "model")
    assert json.loads((tmp_path / "model/manifest.json").read_text())["rows"] == LEARNED_ROW_COUNT + len(rows)
    old_support = collect_support_by_rule(model)
    new_support = collect_support_by_rule(updated_model)
    assert new_support == collect_support_by_rule(update_with_new_ids(spark, model, rows))
    provider_rules = [rule for rule in new_support if rule.startswith("[provider = ") and "hospital" in rule]
    support_pairs = sorted((old_support.get(rule, 0), new_support[rule]) for rule in provider_rules)
    assert support_pairs == [(0, 5)] * 15 + [(40, 45)] * 30
    assert update_with_new_ids(spark, updated_model, rows[::-1]) is updated_model

    new_providers = LabelledTable(rows[200:])
    new_providers.inject_error("blank", 3, hospital=None)
    assert CollectedRun.from_apply(spark, new_providers, updated_model).find_missed_errors("blank") == {}


@pytest.fixture(scope="module")
def tenant_run(spark):
    """Four tenants that use the same customer numbers for different customers."""
    rng = random.Random(3)
    rows = []
    customers = iter(generate_names(rng, 200))
    towns = generate_names(rng, 12)
    for tenant, copy_count in (("large", 30), ("small", 4), (None, 4), ("single", 1)):
        for index in range(40):
            customer = {"number": f"C{index:03}", "customer": next(customers), "town": rng.choice(towns)}
            rows += [{"tenant": tenant, **customer}] * copy_count
    table = LabelledTable(rows)
    for row_id in (31, 1210, 1250, 1370):
        table.inject_error("error", row_id, customer=add_typo(rows[row_id]["customer"]))
        table.inject_error("error", row_id + 8, town=None)
    # Only other tenants have values for this customer number.
    table.rows[-1].update(customer=None, town=None)
    return CollectedRun.from_clean(spark, table, by="tenant")


def test_tenant_is_repaired_only_from_its_own_rows(tenant_run):
    assert tenant_run.changes == tenant_run.table.errors["error"]
    assert not [repair for repair in tenant_run.repairs if int(repair.row) >= 1520]
    assert tenant_run.find_audit_rows(1210, "customer")[0].rule.startswith(
        '[number = "C002", tenant = "small"]'
    )


def test_saved_model_keeps_its_tenant_columns(spark, tenant_run, tmp_path):
    table = tenant_run.table
    tenant_run.result.model.save(tmp_path / "model")
    sql = run_command(["rules", "--model", str(tmp_path / "model"), "--export", "sql", "--table", "t"])
    assert "GROUP BY `number`, `tenant`" in sql
    model = GarfModel.load(tmp_path / "model")
    assert CollectedRun.from_apply(spark, table, model).changes == tenant_run.changes

    rules_path = tmp_path / "rules.yaml"
    rules_path.write_text(
        snippets.format_reject_entry(tenant_run.find_audit_rows(1210, "customer")[0].asDict())
    )
    run_with_rules = CollectedRun.from_apply(spark, table, model, rules=rules_path)
    assert tenant_run.changes.keys() - run_with_rules.changes.keys() == {(1210, "customer")}
    with pytest.raises(GarfError, match="learned with by"):
        model.apply(table.to_dataframe(spark), by="town")
