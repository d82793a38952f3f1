"""A search and a saved pipeline through Spark Connect, under the restrictions of serverless compute."""

import pandas as pd

from garf_spark import PreparedPipeline
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from tests.support.connect import run_connect_client
from tests.support.pipeline_search import create_search
from tests.support.tables.regression import build_regression_table

CLIENT_SCRIPT = """
import json, os, sys
from pyspark.sql import SparkSession
import garf_spark
from tests.support.connect import restrict_to_serverless

address, directory = sys.argv[1:]
spark = SparkSession.builder.remote(address).getOrCreate()
restrict_to_serverless()
table = spark.read.parquet(f"{directory}/table.parquet")
scratch = f"{directory}/scratch"
output = {}
with garf_spark.prepare(table, "y", only=["iqr", "garf"], folds=2, seconds=1e6) as result:
    output["summary"] = result.summary
    output["max_value"] = max(row.a for row in result.prepared.collect())
with garf_spark.PreparedPipeline.load(f"{directory}/saved").apply(table, True, scratch) as result:
    output["kept_count"] = result.prepared.count()
    output["dropping_tasks"] = [row.task for row in result.dropped_rows.collect()]
output["scratch_entries"] = os.listdir(scratch)
print(json.dumps(output))
"""


def test_search_and_deduplication_run_over_connect(connect_address, tmp_path):
    rows = build_regression_table(200, outlier_fraction=0.04)
    table = pd.concat([rows, rows[:7]], ignore_index=True)
    table.to_parquet(tmp_path / "table.parquet")
    search = create_search(table)
    pipeline = FittedPipeline.from_fold(search.create_fold(search.test_split), ("exact_duplicates",))
    PreparedPipeline(pipeline).save(tmp_path / "saved")

    output = run_connect_client(["-c", CLIENT_SCRIPT, connect_address, tmp_path], tmp_path)

    summary = output["summary"]
    assert summary["pipeline"] == ["iqr"]
    assert summary["test_score"] > summary["baseline_test_score"]
    assert any("garf was not scored: it changes only" in note for note in summary["notes"])
    assert output["max_value"] < 10
    assert output["kept_count"] == 200
    assert output["dropping_tasks"] == ["exact_duplicates"] * 7
    assert output["scratch_entries"] == []
