"""An in-place run and its undo through the shared Spark Connect server."""

import json

from tests.support.connect import run_connect_client
from tests.support.lake import LOW_OVERHEAD_CONFS, TYPOS, build_town_rows, sort_rows

CLIENT_SCRIPT = """
import json, sys
from pyspark.sql import SparkSession
from pyspark.sql.connect.dataframe import DataFrame
import garf_spark
from tests.support.connect import list_changed_confs

url, confs, model, table, output_directory = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
for name, value in json.loads(confs).items():
    spark.conf.set(name, value)
# Serverless compute does not support these methods.
DataFrame.cache = DataFrame.persist = DataFrame.checkpoint = DataFrame.localCheckpoint = None
original_confs = spark.conf.getAll

result = garf_spark.clean_in_place(table, output_directory, model=model)
town_count = result.cleaned.select("town").distinct().count()
restored_row_count = garf_spark.undo(output_directory)["rows_changed"]
changed_confs = list_changed_confs(spark, original_confs)
print(json.dumps([town_count, restored_row_count, changed_confs]))
"""


def test_table_is_updated_and_restored_over_connect(lake, connect_address, lake_confs, town_model, tmp_path):
    lake.create_town_table()
    confs = {name: value for name, value in lake_confs.items() if name != "spark.sql.extensions"}
    table = lake.name.removeprefix("default.") if lake.format_name == "delta" else lake.path
    arguments = [connect_address, json.dumps(confs | LOW_OVERHEAD_CONFS), town_model, table, tmp_path / "run"]
    assert run_connect_client(["-c", CLIENT_SCRIPT, *arguments], tmp_path) == [8, 4, []]
    assert lake.collect_rows() == sort_rows(build_town_rows(TYPOS))
