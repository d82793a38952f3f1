"""Models and pyspark.ml pipelines as earlier releases wrote them."""

import json

import pyarrow.parquet as pq
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.sql import functions as F

from garf_spark import GarfModel

PROVIDER_TYPOS = {(3, "city"): "Gudifovo", (41, "hospital"): "Fesizazanu"}
PROVIDER_REPAIRS = PROVIDER_TYPOS | {(75, "state"): "GA"}


@pytest.fixture
def providers(spark, stored_fixtures):
    return spark.read.parquet(str(stored_fixtures / "inputs/providers.parquet"))


@pytest.fixture
def stores(spark, stored_fixtures):
    return spark.read.csv(str(stored_fixtures / "inputs/stores.csv"), header=True)


def find_changes(original, cleaned):
    original_rows = {row.id: row for row in original.collect()}
    return {
        (int(row.id), column): value
        for row in cleaned.collect()
        for column, value in row.asDict().items()
        if value != original_rows[row.id][column]
    }


@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_model_repairs_typos_and_is_saved_again_without_loss(spark, stored_fixtures, providers, name):
    source = stored_fixtures / name
    target = stored_fixtures / "saved-again"
    GarfModel.load(source, spark).save(target)
    model = GarfModel.load(target, spark)
    expected_rules = pq.read_table(source / "rules.parquet").to_pylist()
    rules = [row.asDict() for row in model.rules.collect()]
    assert sorted(rules, key=repr) == sorted(expected_rules, key=repr)
    weights = "generator.safetensors"
    assert (target / weights).read_bytes() == (source / weights).read_bytes()

    with GarfModel.load(source, spark).apply(providers) as result:
        assert find_changes(providers, result.cleaned) == PROVIDER_REPAIRS
    assert find_changes(providers, model.transform(providers)).items() >= PROVIDER_TYPOS.items()


def test_model_keeps_its_user_rules_and_tenants(spark, stored_fixtures, stores):
    model = GarfModel.load(stored_fixtures / "model-2-tenants", spark)
    assert model.settings.by == ("tenant",)
    expected = {(6, "town"): "Huntsville", (163, "town"): "Prattville"}
    expected |= {(row_id, "county"): "Mobile County" for row_id in range(1, 240, 8)}
    # The blank county of row 10 has a `reject` entry, and the typo in row 12 has a `keep` entry.
    with model.apply(stores) as result:
        assert find_changes(stores, result.cleaned) == expected


def test_model_recognises_its_batches_and_accepts_a_new_one(spark, stored_fixtures, stores):
    model = GarfModel.load(stored_fixtures / "model-2-tenants", spark)
    assert model.update(stores.where("batch = 2")) is model
    new_rows = stores.where("id = 0").replace({"0": "240"}, subset="id")
    model.update(new_rows).save(stored_fixtures / "updated")
    assert json.loads((stored_fixtures / "updated/manifest.json").read_text())["rows"] == 241


def test_unfitted_pipeline_keeps_its_settings(spark, stored_fixtures):
    (estimator,) = Pipeline.load(str(stored_fixtures / "ml-pipeline")).getStages()
    assert estimator.settings.key == ("id",)
    assert estimator.settings.min_probability == 0.8


def test_fitted_pipeline_repairs_typos(stored_fixtures, providers):
    pipeline = PipelineModel.load(str(stored_fixtures / "ml-pipeline-model"))
    assert find_changes(providers, pipeline.transform(providers)).items() >= PROVIDER_TYPOS.items()


def test_earlier_model_overwrites_no_plausible_value(spark, stored_fixtures):
    model = GarfModel.load(stored_fixtures / "model-2-exceptions", spark)
    accounts = spark.read.csv(str(stored_fixtures / "inputs/accounts.csv"), header=True)
    typos = {(row_id, "label") for row_id in range(162, 240, 8)}
    with model.apply(accounts) as result:
        assert find_changes(accounts, result.cleaned).keys() == typos
    assert find_changes(accounts, model.transform(accounts)).keys() == typos

    new_row = accounts.where("id = 100").withColumn("phone", F.lit("415-202-7731"))
    assert find_changes(new_row, model.transform(new_row)) == {}


def test_version_4_model_applies_its_normalization_rules(spark, stored_fixtures):
    model = GarfModel.load(stored_fixtures / "model-4", spark)
    deliveries = spark.read.csv(str(stored_fixtures / "inputs/deliveries.csv"), header=True).where("id < 23")
    assert find_changes(deliveries, model.transform(deliveries)) == {
        (6, "town"): "Bremen",
        (12, "town"): "Toulouse",
        (20, "town"): "Valencia",
        (21, "country"): "IT",
        (22, "day"): "2024-02-01",
    }
