"""Validation that a path refers to the same storage in Spark and in this process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.paths import is_local_path, join_path, to_spark_path
from garf_spark.storage.spark_session import get_active_session, has_local_master, is_spark_connect

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MAX_PROBE_READ_BYTES = 1 << 20


def validate_shared_file(spark: SparkSession, path: str) -> None:
    """Raise a GarfError unless `spark` finds a file at `path` with the size that this process finds."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    if _is_shared_by_construction(spark, path):
        return
    try:
        # The driver reads `length` from the file status, and an executor reads `content`.
        dataframe = files.create_spark_reader(spark).format("binaryFile").load(to_spark_path(path))
        size_bytes = files.get_file_info(path).size
        size_expression = "length(content)" if size_bytes < _MAX_PROBE_READ_BYTES else "length"
        is_shared = dataframe.selectExpr(size_expression).collect() == [(size_bytes,)]
    except (PySparkException, Py4JJavaError):
        is_shared = False
    if not is_shared:
        raise GarfError(
            f"Spark and this process do not see the same files in {path.rpartition('/')[0]}. "
            "Set every path, including --scratch, to storage that both can access, "
            "such as a shared mount or a volume."
        )


def validate_shared_directory(spark: SparkSession | None, directory: str) -> None:
    """Raise a GarfError unless `spark`, if any, can read a probe file written to `directory`."""
    if spark is None or _is_shared_by_construction(spark, directory):
        return
    probe_path = join_path(directory, "garf-probe")
    files.write_bytes(probe_path, b"garf")
    try:
        validate_shared_file(spark, probe_path)
    finally:
        files.delete_path(probe_path)


def create_shared_private_directory(path: str) -> None:
    """Create `path` with mode 700. Delete it and raise a GarfError if the active session cannot read it."""
    files.create_private_directory(path)
    try:
        validate_shared_directory(get_active_session(), path)
    except GarfError:
        files.delete_path(path)
        raise


def _is_shared_by_construction(spark: SparkSession, path: str) -> bool:
    """A local master runs on this host, and a classic driver resolves a URI through Spark's own Hadoop."""
    return has_local_master(spark) or not (is_spark_connect(spark) or is_local_path(path))
