"""Inspection of the Spark session of this process. Importing this module does not import Spark."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def get_active_session() -> SparkSession | None:
    """Return the active session, or None if there is none or PySpark has not been imported."""
    if "pyspark.sql" not in sys.modules:
        return None
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        return None


def is_spark_connect(spark: SparkSession | None) -> bool:
    """Return whether `spark` is a Spark Connect session."""
    return type(spark).__module__.startswith("pyspark.sql.connect")


def has_local_master(spark: SparkSession) -> bool:
    """Return whether `spark` is a classic session whose executors run on this host."""
    return not is_spark_connect(spark) and str(spark.sparkContext.master).startswith("local")
