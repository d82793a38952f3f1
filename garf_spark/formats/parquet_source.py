"""Parquet input: a file or a directory."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import name_paths
from garf_spark.formats import parquet_annotations, parquet_file
from garf_spark.formats.arrow_reader import open_parquet
from garf_spark.formats.columnar_source import ColumnarSource, merge_file_schemas
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.listing import FileListing, list_input_files
from garf_spark.formats.patches import PatchReader, RepairedTable
from garf_spark.storage import files
from garf_spark.storage.paths import is_local_path, join_path, to_spark_path

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession
    from pyspark.sql.types import StructField

    from garf_spark.execution.table import SparkTable

_VERIFY_CHECKSUMS = "parquet.page.verify-checksum.enabled"
_NANOS_AS_LONG = "spark.sql.legacy.parquet.nanosAsLong"
_VECTORIZED_READER = "spark.sql.parquet.enableVectorizedReader"
OUTPUT_TIMESTAMP_TYPE = "spark.sql.parquet.outputTimestampType"
# Spark reads these from the session when a lazy plan runs, so the job restores them when it ends.
PARQUET_CONF_NAMES = (_NANOS_AS_LONG, _VECTORIZED_READER, OUTPUT_TIMESTAMP_TYPE)


class ParquetSource(ColumnarSource):
    """pyarrow copies each file with its repairs. If that is impossible or lossy, Spark writes the table."""

    def __init__(self, listing: FileListing, config: IoConfig) -> None:
        # The row count and the uncompressed size of each file.
        size_by_path: dict[str, tuple[int, int]] = {}
        path_by_schema: dict[str, str] = {}
        # pandas writes the null type for a column that is empty in one file.
        self._null_typed_columns: set[str] = set()
        self._needs_spark_writer = False
        # Files with INT96 timestamps that Spark did not write, and that may therefore have nanoseconds.
        self._foreign_int96_paths: list[str] = []

        def read_schema(path: str) -> pa.Schema:
            footer = parquet_file.read_parquet_footer(path)
            size_by_path[path] = footer.row_count, footer.uncompressed_bytes
            self._null_typed_columns.update(
                field.name for field in footer.schema if pa.types.is_null(field.type)
            )
            path_by_schema[footer.parquet_schema] = path
            if footer.has_int96_timestamps and not footer.is_written_by_spark:
                self._foreign_int96_paths.append(path)
            if footer.has_legacy_dates:
                self._needs_spark_writer = True
            return footer.schema

        schema = merge_file_schemas(listing, read_schema)
        # One file for each schema with a logical type that pyarrow cannot write.
        self._lossy_paths = [
            path
            for path in path_by_schema.values()
            if parquet_annotations.find_type_lost_by_pyarrow(open_parquet(path))
        ]
        self._needs_spark_writer |= bool(self._lossy_paths)
        row_counts, byte_counts = zip(*(size_by_path[path] for path in listing.file_paths), strict=True)
        # The number of rows before each file.
        self._offset_by_path = dict(zip(listing.file_paths, accumulate(row_counts, initial=0), strict=False))
        self._merged_footer = replace(
            parquet_file.read_parquet_footer(listing.file_paths[0]),
            schema=schema,
            row_count=sum(row_counts),
            uncompressed_bytes=sum(byte_counts),
        )
        super().__init__(listing, schema, "parquet", config)

    def read_table(self, spark: SparkSession, scratch: str) -> SparkTable:
        """Extend `FileSource.read_table` with a row locator, for a directory whose files can be patched."""
        from pyspark.sql import functions as F

        from garf_spark.execution.table import RowLocator

        table = super().read_table(spark, scratch)
        if self.position_column:
            return table
        offset_by_path = self._offset_by_path
        directory = self.listing.path
        depth = len(self.listing.partition_columns) + 1

        def to_listed_path(uri: str) -> str:
            return join_path(directory, unquote("/".join(uri.split("/")[-depth:])))

        # Files may have been added or deleted between our listing and Spark's.
        unlisted_paths = offset_by_path.keys() ^ set(map(to_listed_path, table.dataframe.inputFiles()))
        self._has_unlisted_files = any(files.get_file_info(path).size for path in unlisted_paths)
        if self._has_unlisted_files or self._needs_spark_writer:
            return table
        metadata = F.col(self.get_unused_column_name("_metadata"))
        row_locator = RowLocator(
            metadata["file_path"], metadata["row_index"], lambda uri: offset_by_path[to_listed_path(uri)]
        )
        return replace(table, row_locator=row_locator)

    def _load_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        from pyspark.sql import functions as F
        from pyspark.sql.types import StructType

        fields = self._get_readable_fields()
        if "timestamp[ns" in str(self._merged_footer.schema.types):
            spark.conf.set(_NANOS_AS_LONG, "true")
        if self._null_typed_columns & fields.keys():
            spark.conf.set(_VECTORIZED_READER, "false")
        schema = StructType([*fields.values(), *self._get_partition_fields()])
        reader = files.create_spark_reader(spark).schema(schema).option(_VERIFY_CHECKSUMS, "true")
        dataframe = self._load_files(reader)
        columns = [self._project_column(name, name in schema.names) for name in self.columns]
        if self.position_column:
            metadata = F.col(self.get_unused_column_name("_metadata"))
            columns.append(metadata["row_index"].alias(self.position_column))
        return dataframe.select(*columns)

    def _get_readable_fields(self) -> dict[str, StructField]:
        """Return the columns that have a Spark type. In a directory, any other column is an error."""
        from pyspark.sql.types import StructField

        from garf_spark.formats.spark_types import get_declared_fields, to_spark_type

        footer = self._merged_footer
        fields = {}
        declared_fields = get_declared_fields(footer.schema)
        for field in footer.schema:
            try:
                fields[field.name] = declared_fields.get(field.name) or StructField(
                    field.name, to_spark_type(field.type, footer.has_int96_timestamps)
                )
            except KeyError:
                if self.listing.relative_paths and not pa.types.is_null(field.type):
                    raise GarfError(
                        f"Spark cannot read column {field.name!r} of {self.listing.path}, of type "
                        f"{field.type}. Convert it, or clean the directory's files one at a time."
                    ) from None
        return fields

    def _project_column(self, name: str, is_readable: bool) -> Column:
        from pyspark.sql import functions as F

        from garf_spark.execution.expressions import to_column

        if not is_readable:
            # Rules ignore binary columns, and the writer copies the values from the input.
            return F.lit(None).cast("binary").alias(name)
        data_type = self._merged_footer.schema.field(name).type if self.position_column else None
        if data_type and pa.types.is_timestamp(data_type) and data_type.unit == "ns":
            return F.timestamp_micros(F.call_function("div", to_column(name), F.lit(1000))).alias(name)
        return to_column(name)

    def _write_repaired(self, repaired: RepairedTable, target: str, scratch: str) -> None:
        spark = repaired.dataframe.sparkSession
        pairs = [(path, path) for path in self._foreign_int96_paths]
        self._map_file_pairs(spark, parquet_file.validate_no_int96_nanoseconds, pairs)
        changes_partitions = set(repaired.changed_columns) & set(self.listing.partition_columns)
        # Spark may be able to open a URI that Python on an executor cannot.
        is_remote = not all(map(is_local_path, (self.listing.path, target, scratch)))
        cannot_patch_files = changes_partitions or is_remote or self._has_unlisted_files
        if self._needs_spark_writer or (self.listing.relative_paths and cannot_patch_files):
            self._write_with_spark(repaired.dataframe, target, scratch)
            return
        footer = self._merged_footer
        schema = footer.schema
        offset_by_path = self._offset_by_path
        path_by_column = name_paths(self.leaf_paths)
        config = self.config
        patches = PatchReader(repaired, footer.row_count, footer.uncompressed_bytes, scratch, config)

        def patch_file(path: str, target_path: str) -> None:
            parquet_file.copy_with_patches(
                path, target_path, schema, path_by_column, patches, offset_by_path[path], config
            )

        self._copy_files(spark, patch_file, target)

    def _write_with_spark(self, cleaned: DataFrame, target: str, scratch: str) -> None:
        from garf_spark.formats.spark_types import get_declared_fields

        footer = self._merged_footer
        if not get_declared_fields(footer.schema) and not self._needs_spark_writer:
            restore_types = partial(parquet_file.copy_with_schema, footer=footer, config=self.config)
            self._write_through_parquet(cleaned, target, scratch, restore_types)
            return
        if "timestamp[" in str(footer.schema.types):
            unit = "MILLIS" if "timestamp[ms" in str(footer.schema.types) else "MICROS"
            timestamp_type = "INT96" if footer.has_int96_timestamps else f"TIMESTAMP_{unit}"
            cleaned.sparkSession.conf.set(OUTPUT_TIMESTAMP_TYPE, timestamp_type)
        if self.position_column:
            self._write_single_file(cleaned, target, scratch, footer.compression)
        else:
            writer = cleaned.write.partitionBy(*self.listing.partition_columns)
            writer.parquet(to_spark_path(target), compression=footer.compression)
        self._validate_logical_types(target)

    def _validate_logical_types(self, target: str) -> None:
        """Raise a GarfError if the output that Spark wrote to `target` lacks a logical type of the input."""
        for path in self._lossy_paths:
            output_file = open_parquet(list_input_files(target).file_paths[0])
            if lost_type := parquet_annotations.find_lost_type(open_parquet(path), output_file):
                pyarrow_type = parquet_annotations.find_type_lost_by_pyarrow(open_parquet(path))
                raise GarfError(
                    f"No writer keeps the Parquet types of {path}: pyarrow loses {pyarrow_type}, and Spark "
                    f"loses {lost_type}. Convert that type, or add --dry-run to get only the repairs."
                )
