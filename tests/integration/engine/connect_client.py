"""The client process of test_connect.py. Takes a server address and a directory, and prints a JSON object."""

import gc
import json
import sys
from pathlib import Path
from unittest import mock

from pyspark.sql import SparkSession

import garf_spark
from garf_spark.core.settings import Settings
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.training.trainer_selection import select_trainer
from tests.support.connect import restrict_to_serverless
from tests.support.execution import force_distributed_execution


def collect_result(result):
    return [result.cleaned.collect(), result.repairs.collect()]


def get_error_message(function, *arguments):
    try:
        function(*arguments)
    except garf_spark.GarfError as error:
        return str(error)
    return None


def count_entries(directory):
    return len(list(directory.iterdir()))


def use_distributed_config():
    """Serverless compute hides the confs that `force_distributed_execution` sets, so bypass them."""
    config = ExecutionConfig(
        max_driver_rows=0, min_partition_bytes=1 << 10, max_partition_bytes=1 << 20, skewed_tuple_rows=1
    )
    return mock.patch.object(ExecutionConfig, "from_session", return_value=config)


def run_with_checkpoints(spark, table, model, directory):
    outputs = {}
    with force_distributed_execution(spark), model.apply(table) as result:
        outputs["applied_with_checkpoints"] = result.cleaned.collect()

    stream_output = str(directory / "streamed")

    def clean_batch(batch, batch_id):
        with model.apply(batch) as batch_result:
            batch_result.cleaned.write.parquet(stream_output)

    writer = spark.readStream.schema(table.schema).parquet(str(directory / "table")).writeStream
    writer = writer.foreachBatch(clean_batch).option("checkpointLocation", str(directory / "offsets"))
    writer.trigger(availableNow=True).start().awaitTermination()
    outputs["streamed"] = spark.read.parquet(stream_output).collect()
    return outputs


def run_serverless(spark, table, model, scratch):
    restrict_to_serverless()
    outputs = {}
    with use_distributed_config():
        outputs["errors"] = [
            get_error_message(function, table) for function in (garf_spark.clean, model.apply)
        ]
    outputs["pandas"] = model.transform(table.toPandas()).values.tolist()
    outputs["imported_torch"] = "torch" in sys.modules
    with garf_spark.clean(table, key="id") as result:
        outputs["on_driver"] = collect_result(result)
        outputs["html"] = result._repr_html_()
    outputs["worker_count"] = select_trainer(spark, Settings(trainer="torch", workers=2)).workers
    with use_distributed_config():
        with garf_spark.clean(table, key="id", scratch=scratch) as result:
            outputs["distributed"] = collect_result(result)
            outputs["scratch_modes"] = [oct(path.stat().st_mode & 0o777) for path in scratch.iterdir()]
        outputs["entries_after_result"] = count_entries(scratch)
        updated_model = model.update(table.limit(30).withColumn("id", table["id"] + 1000), scratch=scratch)
        outputs["entries_with_model"] = count_entries(scratch)
        del updated_model
        gc.collect()
        # Creating scratch space deletes that of unreferenced DataFrames.
        ScratchSpace(spark, None)
        outputs["entries_after_model"] = count_entries(scratch)
    return outputs


def main(address, directory):
    spark = SparkSession.builder.remote(address).getOrCreate()
    table = spark.read.parquet(str(directory / "table"))
    # Delta's extension sets confs of its own when the session runs its first query.
    table.count()
    initial_confs = spark.conf.getAll
    model = garf_spark.GarfModel.load(directory / "model")
    outputs = run_with_checkpoints(spark, table, model, directory)
    outputs |= run_serverless(spark, table, model, directory / "scratch")
    outputs["changed_confs"] = [name for name, _ in initial_confs.items() ^ spark.conf.getAll.items()]
    print(json.dumps(outputs))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
