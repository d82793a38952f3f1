"""The base class of Parquet and ORC inputs, whose files declare a schema and are read directly by Spark."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.names import find_case_collision
from garf_spark.formats.arrow_structs import list_leaf_paths
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.listing import FileListing, is_hidden_name
from garf_spark.formats.source import FileSource
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, resolve_path, to_spark_path
from garf_spark.storage.shared_access import validate_shared_file

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader, SparkSession

_FOOTER_READER_THREADS = 16


class ColumnarSource(FileSource):
    """A source whose `extension` is also the name of its Spark data source."""

    def __init__(self, listing: FileListing, schema: pa.Schema, extension: str, config: IoConfig) -> None:
        if not listing.relative_paths and is_hidden_name(resolve_path(listing.path).rpartition("/")[2]):
            raise GarfError(
                f"Spark skips {listing.path}, because its name starts with '_' or '.'. Rename it."
            )
        super().__init__(listing, schema.names, extension, config)
        self.leaf_paths = [*list_leaf_paths(schema), *((name,) for name in listing.partition_columns)]

    def _read_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        validate_shared_file(spark, self.listing.file_paths[0])
        return self._load_dataframe(spark, scratch)

    @abstractmethod
    def _load_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        """Implement `_read_dataframe`, given that Spark can read the files."""

    def _load_files(self, reader: DataFrameReader) -> DataFrame:
        path = to_spark_path(self.listing.path)
        if not self.listing.is_stream_sink:
            return reader.load(path, self.extension)
        # The log may have grown since the listing or, if the sink was copied, name the original's files.
        file_paths = [join_path(path, relative_path) for relative_path in self.listing.relative_paths]
        return reader.load(file_paths, self.extension, basePath=path)

    def _write_single_file(self, cleaned: DataFrame, target: str, scratch: str, compression: str) -> None:
        """Write `cleaned` to the file `target` with one Spark task, sorted by position."""
        assert self.position_column
        sorted_rows = cleaned.repartition(1).sortWithinPartitions(self.position_column)
        writer = sorted_rows.drop(self.position_column).write.option("maxRecordsPerFile", 0)
        writer.save(to_spark_path(scratch), self.extension, compression=compression)
        (file_name,) = (name for name in files.list_directory(scratch) if name.endswith(f".{self.extension}"))
        files.copy_file(join_path(scratch, file_name), target)


def merge_file_schemas(listing: FileListing, read_schema: Callable[[str], pa.Schema]) -> pa.Schema:
    """Return the union of the files' columns, without partition columns. A schema may have evolved.

    Args:
        listing: The files.
        read_schema: Returns the schema of the file at a path. It is called from several threads.
    """
    distinct_schemas: list[pa.Schema] = []
    with ThreadPoolExecutor(_FOOTER_READER_THREADS) as pool:
        for schema in pool.map(read_schema, listing.file_paths):
            if schema not in distinct_schemas:
                _validate_column_names(schema.names, listing.path)
                distinct_schemas.append(schema)
    try:
        merged_schema = pa.unify_schemas(distinct_schemas)
    except pa.ArrowException as error:
        raise GarfError(
            f"The files of {listing.path} have incompatible schemas: {error}. Convert them to one schema."
        ) from error
    _validate_column_names(merged_schema.names, listing.path)
    # A column that only some files have is null in the others.
    name_sets = [set(schema.names) for schema in distinct_schemas]
    fields = [
        field if all(field.name in names for names in name_sets) else field.with_nullable(True)
        for field in merged_schema
        if field.name not in listing.partition_columns
    ]
    return pa.schema(fields, merged_schema.metadata)


def _validate_column_names(names: list[str], path: str) -> None:
    if collision := find_case_collision(names):
        raise GarfError(
            f"{path} has columns {collision[0]!r} and {collision[1]!r}, which Spark cannot distinguish. "
            "Rename one of them."
        )
