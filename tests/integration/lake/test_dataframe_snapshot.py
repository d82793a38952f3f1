"""The Python API on the DataFrame of a table that others write to."""

from garf_spark import GarfModel
from tests.support.connect import run_connect_client
from tests.support.lake import build_town_rows, delta_only

CLIENT_SCRIPT = """
import json, sys
from pyspark.sql import SparkSession, functions as F
from garf_spark.execution.snapshots.connect_plan import pin_plan

url, catalog, name, delta_path, parquet_path = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
spark.conf.set("spark.sql.catalog.spark_catalog", catalog)
spark.conf.set("spark.databricks.delta.snapshotPartitions", "1")
table = spark.table(name)
new_row = spark.createDataFrame([(999, "00501", "Dothan", "", 0)], table.schema)
new_row.write.partitionBy("day").parquet(parquet_path)
repeatable = [
    table.where("id IN (3, 999) AND upper(town) <> 'now()'").where(F.col("zip").isNotNull()),
    spark.read.format("delta").load(delta_path),
    spark.read.parquet(parquet_path).withColumn("id", F.col("id") + 1),
]
pinned = [pin_plan(dataframe) for dataframe in repeatable]
new_row.writeTo(name).append()
new_row.write.partitionBy("day").mode("append").parquet(parquet_path)
table.createTempView("towns_view")
spark.udf.register("identity", lambda value: value)
unrepeatable = [
    table.withColumn("loaded_at", F.current_timestamp()),
    table.selectExpr("identity(town)"),
    table.where("id > (SELECT 1)"),
    table.limit(3),
    spark.table("towns_view"),
]
row_counts = [dataframe.count() for dataframe in pinned]
print(json.dumps([row_counts, [pin_plan(dataframe) is None for dataframe in unrepeatable]]))
"""


def test_result_is_isolated_from_later_writes(lake, town_model):
    lake.create_town_table()
    model = GarfModel.load(town_model)
    dataframe = lake.spark.table(lake.name)
    with model.apply(dataframe) as result:
        # The values of row 3, which the result repairs.
        lake.execute_sql("INSERT INTO $table SELECT 999, zip, town, county, day FROM $table WHERE id = 3")
        assert sorted(map(tuple, result.cleaned.collect())) == build_town_rows({})
        assert result.cleaned.schema == dataframe.schema


@delta_only
def test_tables_and_directories_are_pinned_over_connect(lake, connect_address, lake_confs, tmp_path):
    lake.create_town_table()
    catalog = lake_confs["spark.sql.catalog.spark_catalog"]
    arguments = [connect_address, catalog, lake.name, lake.path, tmp_path / "plain 100% table"]
    assert run_connect_client(["-c", CLIENT_SCRIPT, *arguments], tmp_path) == [[1, 320, 1], [True] * 5]
