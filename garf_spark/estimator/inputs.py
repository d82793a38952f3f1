"""Conversion of the caller's DataFrame to the engine's input table."""

from __future__ import annotations

from contextlib import ExitStack

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import name_paths
from garf_spark.execution.struct_columns import list_leaf_fields
from garf_spark.execution.table import SparkTable
from garf_spark.formats.pandas_table import PandasTable
from garf_spark.launch.session import open_spark_session
from garf_spark.storage.spark_session import get_active_session

# Never closed: models read from a session that garf started until the process exits.
_owned_sessions = ExitStack()


def get_or_start_session(input_bytes: int = 0) -> SparkSession:
    """Return the active session, or start one that is configured for an input of `input_bytes`."""
    return get_active_session() or _owned_sessions.enter_context(open_spark_session([], input_bytes))


def list_column_names(df: DataFrame | PandasTable) -> list[str]:
    """Return the names that a setting can use for the columns, structs and struct fields of `df`."""
    if isinstance(df, PandasTable):
        return list(name_paths(df.leaf_paths))
    return list(name_paths(list_leaf_fields(df.schema)))


def to_table(df: DataFrame | pd.DataFrame | PandasTable) -> SparkTable:
    """Return the Spark or pandas DataFrame `df` as a table. A stream or another type raises GarfError."""
    df = PandasTable(df) if isinstance(df, pd.DataFrame) else df
    if isinstance(df, PandasTable):
        return df.to_spark(get_or_start_session(df.size_bytes))
    validate_spark_dataframe(df)
    if df.isStreaming:
        raise GarfError(
            "A streaming DataFrame cannot be counted. Call a model's transform, or apply in foreachBatch."
        )
    return SparkTable(df, is_pinned=False)


def validate_spark_dataframe(df: object) -> None:
    """Raise GarfError unless `df` is a DataFrame of classic Spark or of Spark Connect."""
    if not hasattr(type(df), "sparkSession") and not hasattr(df, "_jdf"):
        raise GarfError(
            f"Expected a Spark DataFrame or a pandas DataFrame, not {type(df).__name__}. Convert it first."
        )


def can_analyze(df: DataFrame) -> bool:
    """Whether the schema of `df` is available. It is not in the query function of a declarative pipeline."""
    try:
        _ = df.schema
    except AnalysisException as error:
        if "ATTEMPT_ANALYSIS_IN_PIPELINE_QUERY_FUNCTION" not in str(error):
            raise
        return False
    return True
