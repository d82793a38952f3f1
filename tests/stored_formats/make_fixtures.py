"""Write one fixture of each stored format with the garf_spark on the path. See README.md."""

import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
from pyspark.ml import Pipeline

import garf_spark
from garf_spark.cli import main
from garf_spark.lake.identifiers import DELTA, TableIdentifier
from garf_spark.launch.session import open_spark_session

# Outputs and journals record absolute paths. The tests replace this prefix.
ROOT = Path("/tmp/garf-fixtures")
PROVIDERS = ROOT / "inputs/providers.csv"
STORES = ROOT / "inputs/stores.csv"
ACCOUNTS = ROOT / "inputs/accounts.csv"
HOUSES = ROOT / "inputs/houses.csv"
PROVIDER_SCHEMA = (
    "id int, provider string, hospital string, zip string, city string, state string, day string"
)
EVERY_TASK = (
    "garf spelling words exact_duplicates approximate_duplicates zscore iqr iqr_cap lof missing_ratio knn "
    "mice median most_frequent collinearity tree_importance scale_minmax scale_zscore"
)


def run_command(command):
    main(command.split())


def write_models(providers):
    garf_spark.Garf(key="id").fit(providers).save(ROOT / "model-2")
    run_command(f"learn --input {ACCOUNTS} --model {ROOT}/model-2-exceptions --key id")
    learn = f"learn --input {STORES} --model {ROOT}/model-2-tenants"
    run_command(
        f"{learn} --key id --by tenant --exclude batch --rules {ROOT}/inputs/rules.yaml --where batch=1"
    )
    run_command(f"{learn} --update --where batch=2")
    run_command(f"rules {ROOT}/model-2 --export dbt --table providers --to {ROOT}/dbt-export")


def write_outputs(providers):
    run_command(
        f"clean --input {STORES} --output {ROOT}/clean-output --key id --by tenant --exclude batch "
        f"--rules {ROOT}/inputs/rules.yaml"
    )
    # A directory without a key identifies its rows by hash.
    providers.coalesce(1).write.parquet(f"{ROOT}/inputs/providers.parquet")
    run_command(f"clean --input {ROOT}/inputs/providers.parquet --output {ROOT}/hash-output")
    run_command(
        f"apply --input {ROOT}/inputs/providers.parquet --model {ROOT}/model-2 --output {ROOT}/apply-output"
    )


def write_in_place_runs(providers):
    for name in ("in-place", "undone"):
        providers.coalesce(1).write.format("delta").save(f"{ROOT}/{name}/table")
        run_command(f"clean --input {ROOT}/{name}/table --output {ROOT}/{name}/output --key id --in-place")
    run_command(f"undo --output {ROOT}/undone/output")


def write_pipelines(providers):
    pipeline = Pipeline(stages=[garf_spark.Garf(key="id", min_probability=0.8)])
    pipeline.save(f"{ROOT}/ml-pipeline")
    pipeline.fit(providers).save(f"{ROOT}/ml-pipeline-model")
    prepare = f"prepare --input {HOUSES} --target price --key id"
    run_command(f"{prepare} --output {ROOT}/prepare-output --skip garf --trials 8")
    # No search selects all tasks, so the selection is fixed. Fitting and serialization are unmodified.
    with (
        mock.patch(
            "garf_spark.preparing.pipeline_selection.select_best_pipeline",
            return_value=tuple(EVERY_TASK.split()),
        ),
        mock.patch("garf_spark.preparing.pipeline_selection.is_significantly_better", return_value=False),
        mock.patch("garf_spark.preparing.summary.build_cleaning_tree"),
        mock.patch("garf_spark.preparing.summary.summarize_search"),
        mock.patch("garf_spark.preparing.search_runner.explain"),
    ):
        houses = pd.read_csv(HOUSES, dtype={"zip": str})
        result = garf_spark.prepare(houses, "price", key="id", trials=1)
    result.pipeline.save(ROOT / "pipeline-all-tasks")
    result.pipeline.transform(houses).to_csv(ROOT / "pipeline-all-tasks.expected.csv", index=False)


def write_fixtures():
    shutil.copytree(Path(__file__).parent / "fixtures/inputs", ROOT / "inputs")
    with open_spark_session([], 1 << 20, [TableIdentifier(DELTA, str(ROOT))]) as spark:
        providers = spark.read.csv(str(PROVIDERS), PROVIDER_SCHEMA, header=True)
        write_pipelines(providers)
        write_models(providers)
        write_outputs(providers)
        write_in_place_runs(providers)
    # Hadoop's checksums would not match once the tests replace the paths. No code reads a report.
    for path in [*ROOT.rglob(".*.crc"), *ROOT.rglob("report.html")]:
        path.unlink()


if __name__ == "__main__":
    write_fixtures()
