"""ORC input: a file or a directory. Spark reads and writes it, because pyarrow's timestamps end in 2262."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import orc

from garf_spark.core.errors import GarfError
from garf_spark.formats.arrow_reader import has_nanoseconds, report_damaged_file
from garf_spark.formats.columnar_source import ColumnarSource, merge_file_schemas
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.listing import FileListing
from garf_spark.formats.patches import RepairedTable
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


class OrcSource(ColumnarSource):
    """The output has the compression of the first input file."""

    def __init__(self, listing: FileListing, config: IoConfig) -> None:
        schema = merge_file_schemas(listing, _read_schema)
        name_counts = Counter(map(_to_spark_name, schema.names))
        for field in schema:
            has_unsupported_type = any(token in str(field.type) for token in ("tz=", "union<", "`"))
            if (
                has_unsupported_type
                or field.name.startswith("`")
                or name_counts[_to_spark_name(field.name)] > 1
            ):
                raise GarfError(
                    f"Spark cannot read column {field.name!r} of {listing.path}, of type {field.type}. "
                    "Convert or rename it, or save the table as Parquet."
                )
        self._has_timestamps = "timestamp[" in str(schema.types)
        self._compression = orc.ORCFile(files.open_input_file(listing.file_paths[0])).compression.lower()
        super().__init__(listing, schema, "orc", config)

    def _load_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        from pyspark.sql.types import StructType

        if self._has_timestamps:
            pairs = [(path, path) for path in self.listing.file_paths]
            self._map_file_pairs(spark, _validate_no_nanoseconds, pairs)
        merging_reader = files.create_spark_reader(spark).options(mergeSchema=True, recursiveFileLookup=True)
        inferred_schema = self._load_files(merging_reader).schema
        fields = [inferred_schema[_to_spark_name(name)] for name in self.data_columns]
        schema = StructType([*fields, *self._get_partition_fields()])
        dataframe = self._load_files(files.create_spark_reader(spark).schema(schema))
        if self.position_column:
            dataframe = self._add_position_column(dataframe, join_path(scratch, "input"))
        return dataframe.toDF(*self.data_columns, *dataframe.columns[len(self.data_columns) :])

    def _add_position_column(self, dataframe: DataFrame, directory: str) -> DataFrame:
        """Materialize consecutive ids in each split and offset them, as Spark has no ORC row index."""
        from pyspark.sql import functions as F

        position_column = self.position_column
        assert position_column
        split_column = self.get_unused_column_name("_garf_split")
        path = to_spark_path(directory)
        dataframe = dataframe.select(
            "*",
            F.col(self.get_unused_column_name("_metadata"))["file_block_start"].alias(split_column),
            F.monotonically_increasing_id().alias(position_column),
        )
        dataframe.write.orc(path)
        materialized = files.create_spark_reader(dataframe.sparkSession).schema(dataframe.schema).orc(path)
        splits = sorted(
            materialized.groupBy(split_column).agg(F.min(position_column), F.count("*")).collect()
        )
        row_offsets = accumulate((row_count for _, _, row_count in splits), initial=0)
        map_entries = [
            value
            for (split_start, first_id, _), row_offset in zip(splits, row_offsets, strict=False)
            for value in (split_start, row_offset - first_id)
        ]
        shift_by_split = F.create_map(*(F.lit(value).cast("long") for value in map_entries or (0, 0)))
        position = F.col(position_column) + shift_by_split[F.col(split_column)]
        return materialized.withColumn(position_column, position).drop(split_column)

    def _write_repaired(self, repaired: RepairedTable, target: str, scratch: str) -> None:
        from garf_spark.execution.expressions import get_char_varchar_types

        if declared_types := get_char_varchar_types(repaired.dataframe.schema):
            column_list = ", ".join(f"{name!r} ({type_name})" for name, type_name in declared_types.items())
            self.notes.append(
                f"Spark writes char and varchar as string, with any padding, in: {column_list}."
            )
        if self.position_column:
            self._write_single_file(repaired.dataframe, target, scratch, self._compression)
            return
        writer = repaired.dataframe.write.partitionBy(*self.listing.partition_columns)
        writer.orc(to_spark_path(target), compression=self._compression)


def _to_spark_name(name: str) -> str:
    """Spark's ORC reader truncates a column name at its first backtick."""
    return name.partition("`")[0]


def _read_schema(path: str) -> pa.Schema:
    try:
        with files.open_input_file(path) as stream:
            return orc.ORCFile(stream).schema
    except (pa.ArrowException, OSError) as error:
        raise GarfError(f"{path} is not a valid ORC file ({error}). Replace or remove it.") from error


def _validate_no_nanoseconds(path: str, _target: str) -> None:
    """Spark would truncate the timestamps of every row to microseconds."""
    with report_damaged_file(path), files.open_input_file(path) as stream:
        file = orc.ORCFile(stream)
        if b"org.apache.spark.version" in file.metadata:
            return
        for field in file.schema:
            for stripe_index in range(file.nstripes if "timestamp[" in str(field.type) else 0):
                if has_nanoseconds(file.read_stripe(stripe_index, [field.name]).column(0)):
                    raise GarfError(
                        f"Column {field.name!r} of {path} has nanoseconds, which Spark would drop. "
                        "Round them to microseconds, or save the table as Parquet."
                    )
