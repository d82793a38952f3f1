"""Reads a table that accompanies the input, such as a reference table or the user's corrections."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pandas as pd
from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.names import find_case_collision
from garf_spark.core.setting_fields import DataFrameLabel
from garf_spark.core.settings import Settings
from garf_spark.execution.spark_compat import can_combine_sessions, preserve_confs
from garf_spark.execution.struct_columns import flatten_structs, name_struct_fields
from garf_spark.execution.table import SparkTable
from garf_spark.formats.detection import open_source
from garf_spark.formats.listing import list_input_files
from garf_spark.formats.pandas_table import PandasTable
from garf_spark.formats.parquet_source import PARQUET_CONF_NAMES, ParquetSource
from garf_spark.lake.catalog import describe_table
from garf_spark.lake.identifiers import find_table_identifier
from garf_spark.storage.files import create_spark_reader
from garf_spark.storage.paths import to_spark_path
from garf_spark.storage.scratch_directory import create_scratch_directory
from garf_spark.storage.spark_session import has_local_master


@contextmanager
def open_side_table(spark: SparkSession, source: str, role: str, settings: Settings) -> Iterator[SparkTable]:
    """Yield a table with its struct fields as columns. It can be read until the block ends.

    Args:
        spark: The session of the input.
        source: An item of `settings.reference`, or `settings.corrections`.
        role: What an error calls the table, such as "reference".
        settings: Provides `scratch`, and the encoding of a CSV file that is not UTF-8.

    Raises:
        GarfError: The table cannot be read, or Spark cannot distinguish two of its columns.
    """
    with ExitStack() as stack:
        try:
            if isinstance(source, DataFrameLabel):
                table = _convert_dataframe(spark, source.dataframe)
            else:
                table = _read_table(spark, source, settings, stack)
            if collision := find_case_collision(table.dataframe.columns):
                raise GarfError(f"It has both columns {collision[0]!r} and {collision[1]!r}. Rename one.")
        except GarfError as error:
            raise GarfError(f"Cannot use the {role} table {source}. {error}") from error
        yield flatten_structs(table, name_struct_fields(table.dataframe.schema))


def _convert_dataframe(spark: SparkSession, dataframe: object) -> SparkTable:
    if isinstance(dataframe, pd.DataFrame):
        return PandasTable(dataframe).to_spark(spark)
    if not hasattr(type(dataframe), "isStreaming"):
        raise GarfError(f"It is a {type(dataframe).__name__}. Give a Spark or pandas DataFrame.")
    table = SparkTable(dataframe)  # type: ignore[arg-type]
    if table.dataframe.isStreaming:
        raise GarfError("It is a streaming DataFrame. Give a static one.")
    if not can_combine_sessions(table.dataframe.sparkSession, spark):
        raise GarfError("It belongs to another Spark session than the input. Give its path or name.")
    return table


def _read_table(spark: SparkSession, source: str, settings: Settings, stack: ExitStack) -> SparkTable:
    """Read the path or name `source`. Its temporary files last as long as `stack`."""
    if identifier := find_table_identifier(source, allow_bare_names=True):
        return SparkTable(spark.sql(f"SELECT * FROM {describe_table(spark, identifier).sql_name}"))
    listing = list_input_files(source)
    stack.enter_context(preserve_confs(spark, PARQUET_CONF_NAMES))

    def read_files(file_settings: Settings) -> SparkTable:
        file_source = open_source(listing, file_settings)
        if isinstance(file_source, ParquetSource) and not (settings.scratch or has_local_master(spark)):
            # Other formats are converted, which needs a directory that the executors can reach.
            return SparkTable(create_spark_reader(spark).parquet(to_spark_path(source)))
        directory = stack.enter_context(create_scratch_directory(settings.scratch or tempfile.gettempdir()))
        return file_source.read_table(spark, directory)

    # The CSV settings describe the input. Only its encoding is tried, since UTF-8 can be recognized.
    defaults = Settings()
    try:
        return read_files(defaults)
    except GarfError:
        if settings.encoding == defaults.encoding:
            raise
        return read_files(replace(defaults, encoding=settings.encoding))
