"""Operations that differ between classic Spark and Spark Connect, or between Spark versions."""

from __future__ import annotations

import gc
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar
from zipimport import zipimporter

import pandas as pd
import pyarrow as pa
import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from garf_spark.storage.paths import to_spark_path
from garf_spark.storage.spark_session import is_spark_connect

T = TypeVar("T")
BatchFunction = Callable[[Iterable[pa.RecordBatch]], Iterable[pa.RecordBatch]]

IS_SPARK_4 = not pyspark.__version__.startswith("3.")
# Spark Connect exposes neither the driver's heap size nor the number of cores.
_CONNECT_MAX_BROADCAST_BYTES = 256 << 20
_CONNECT_CORE_COUNT = 8
_MAX_BROADCAST_BYTES = 2 << 30


def can_combine_sessions(first: Any, second: Any) -> bool:
    """Whether DataFrames of the sessions `first` and `second` can be part of one plan."""
    if is_spark_connect(first) and is_spark_connect(second):
        return bool(first.client._session_id == second.client._session_id)
    if is_spark_connect(first) or is_spark_connect(second):
        return False
    return first.sparkContext is second.sparkContext


def get_max_broadcast_bytes(spark: SparkSession, configured_bytes: int | None = None) -> int:
    """Return `configured_bytes`, or else a limit for `spark`, whose driver holds several copies."""
    if configured_bytes is not None:
        return configured_bytes
    if is_spark_connect(spark):
        return _CONNECT_MAX_BROADCAST_BYTES
    jvm: Any = spark.sparkContext._jvm
    heap_limit = jvm.java.lang.Runtime.getRuntime().maxMemory() // 5
    # The rows reach the driver as a task result, compressed and without the hash table. Zero means no limit.
    result_bytes = spark.sparkContext._jsc.sc().getConf().getSizeAsBytes("spark.driver.maxResultSize", "1g")
    result_limit = 1.5 * result_bytes or _MAX_BROADCAST_BYTES
    return int(min(heap_limit, result_limit, _MAX_BROADCAST_BYTES))


def get_max_partition_bytes(spark: SparkSession) -> int:
    """Return the worker memory for a partition in `spark` if all rows are distinct. Most need far less."""
    # Serverless compute limits a UDF to 1 GB, including its libraries.
    return (400 if is_spark_connect(spark) else 1_400) << 20


def get_conf(spark: SparkSession, name: str) -> str | None:
    """Return the conf `name` of `spark`, or None if it is unset or, as on serverless compute, unreadable."""
    with suppress(PySparkException):
        return spark.conf.get(name, None)
    return None


@contextmanager
def preserve_confs(spark: SparkSession, names: Iterable[str]) -> Iterator[None]:
    """Restore those confs `names` of `spark` that the `with` block changes."""
    previous_values = {name: get_conf(spark, name) for name in names}
    try:
        yield
    finally:
        for name, previous_value in previous_values.items():
            if get_conf(spark, name) == previous_value:
                continue
            if previous_value is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, previous_value)


def add_join_hint(frame: DataFrame, size_bytes: float, max_broadcast_bytes: int | None = None) -> DataFrame:
    """Mark `frame` as the build side of a hash join, and broadcast it if it is small enough.

    Args:
        frame: The build side.
        size_bytes: Its estimated size.
        max_broadcast_bytes: The limit for a broadcast. None derives it from the session.
    """
    can_broadcast = size_bytes <= get_max_broadcast_bytes(frame.sparkSession, max_broadcast_bytes)
    return F.broadcast(frame) if can_broadcast else frame.hint("shuffle_hash")


def get_core_count(spark: SparkSession) -> int:
    """Return the number of tasks that `spark` runs concurrently."""
    if is_spark_connect(spark):
        return _CONNECT_CORE_COUNT
    return max(int(spark.sparkContext.defaultParallelism), 1)


def repartition_by_id(frame: DataFrame, task_count: int, partition_id: Column) -> DataFrame:
    """Shuffle `frame` by `partition_id` modulo `task_count`, so consecutive ids go to different tasks."""
    if hasattr(type(frame), "repartitionById"):
        return frame.repartitionById(task_count, (partition_id % task_count).cast("int"))
    # Before Spark 4.1 the id is hashed. Extra tasks make collisions rare.
    return frame.repartition(3 * task_count - 2, partition_id % task_count)


def get_ml_context(spark: SparkSession) -> Any:
    """Return what pyspark.ml's writers accept for `spark`: before Spark 4, only a SparkContext."""
    return spark if is_spark_connect(spark) else spark.sparkContext


def map_in_arrow(frame: DataFrame, function: BatchFunction, schema: str) -> DataFrame:
    """Return `frame.mapInArrow(function, schema)`, with less overhead for each task."""
    return frame.mapInArrow(partial(_run_task, function), schema)


def call_batch_udf(function: BatchFunction, arguments: Sequence[Column], schema: StructType) -> Column:
    """Return a struct of `schema` that `function` computes from `arguments`, with one row for each row."""

    def map_arrow(structs: Iterator[pa.Array]) -> Iterator[pa.Array]:
        batches = _run_task(function, map(pa.RecordBatch.from_struct_array, structs))
        return (batch.to_struct_array() for batch in batches)

    def map_pandas(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        batches = _run_task(function, map(pa.RecordBatch.from_pandas, frames))
        return (batch.to_pandas() for batch in batches)

    # Arrow UDFs exist from Spark 4.1.
    has_arrow_udf = hasattr(F, "arrow_udf")
    create_udf: Any = F.arrow_udf if has_arrow_udf else F.pandas_udf
    result: Column = create_udf(map_arrow if has_arrow_udf else map_pandas, schema)(F.struct(*arguments))
    return result


def _run_task(function: BatchFunction, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    yield from function(batches)
    _freeze_module_objects(len(sys.modules))
    # Before each task, PySpark makes every cached zip importer reload its index, which takes longer than
    # most of these tasks. Python creates a new importer on demand.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _freeze_module_objects(module_count: int) -> None:
    """Exempt modules from PySpark's garbage collection after each task, whenever `module_count` grows."""
    gc.collect()
    gc.freeze()


def broadcast_value(spark: SparkSession, value: T) -> Callable[[], T]:
    """Return a getter of `value` for UDFs: a broadcast variable if `spark` has them, else a closure."""
    if is_spark_connect(spark):
        return lambda: value
    broadcast = spark.sparkContext.broadcast(value)
    return lambda: broadcast.value


def collect_arrow(frame: DataFrame) -> pa.Table:
    """Collect a bounded `frame` as an Arrow table, regardless of the session's Arrow conf."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    # PySpark 3.5 has no toArrow.
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    return pa.Table.from_pylist(rows, schema=to_arrow_schema(frame.schema))


def create_dataframe_from_arrow(
    spark: SparkSession, batches: Sequence[pa.RecordBatch], schema: str
) -> DataFrame:
    """Return bounded `batches` as a single-partition DataFrame of `spark` with the DDL `schema`."""
    # Spark treats an empty batch as the end of the data.
    batches = [batch for batch in batches if len(batch)]
    if not batches:
        return create_literal_dataframe(spark, [], schema)
    table = pa.Table.from_batches(batches)
    if IS_SPARK_4:
        return spark.createDataFrame(table, schema).coalesce(1)
    # PySpark 3.5 accepts neither an Arrow table nor a map as a list of pairs.
    map_columns = [field.name for field in table.schema if pa.types.is_map(field.type)]
    rows = [row | {name: row[name] and dict(row[name]) for name in map_columns} for row in table.to_pylist()]
    return spark.createDataFrame([tuple(row.values()) for row in rows], schema).coalesce(1)


def collect_to_local_relation(frame: DataFrame, max_rows: int) -> DataFrame | None:
    """Collect `frame` and embed its rows in a new plan. Return None if it has more than `max_rows`."""
    head = frame.limit(max_rows + 1)
    rows: Any = collect_arrow(head) if IS_SPARK_4 else head.collect()
    if len(rows) > max_rows:
        return None
    return frame.sparkSession.createDataFrame(rows, frame.schema) if len(rows) else frame.limit(0)


def write_block_frame(frame: DataFrame, path: str) -> None:
    """Write a `frame` of serialized blocks to `path` as Parquet.

    Each row holds megabytes of compressed data, and by default Parquet buffers at least 100 rows.
    """
    options = {
        "parquet.enable.dictionary": "false",
        "parquet.page.size.row.check.min": "1",
        "parquet.page.size.row.check.max": "1",
        "parquet.block.size": str(16 << 20),
        "parquet.column.statistics.enabled#data": "false",
    }
    frame.write.options(**options).parquet(to_spark_path(path), compression="none")


def create_literal_dataframe(spark: SparkSession, rows: Sequence[Sequence[object]], schema: str) -> DataFrame:
    """Return a few `rows` as a DataFrame of `spark` with the DDL `schema`.

    Unlike `createDataFrame` on classic Spark, this needs no Python worker.
    """
    names = [field.split()[0] for field in schema.split(", ")]
    json_rows = json.dumps([dict(zip(names, row, strict=True)) for row in rows])
    return spark.range(1, numPartitions=1).select(
        F.inline(F.from_json(F.lit(json_rows), f"array<struct<{schema}>>"))
    )


def has_checkpoints(spark: SparkSession) -> bool:
    """Whether `spark` has local checkpoints, which serverless compute and Connect 3.5 lack. Runs no job."""
    try:
        spark.range(1).localCheckpoint(eager=False)
    except (NotImplementedError, PySparkException, Py4JError):
        return False
    return True
