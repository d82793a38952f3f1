"""The base class of file inputs. Opening one needs no Spark, so that errors surface before it starts."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.limits import validate_column_count
from garf_spark.formats.file_tasks import map_file_pairs
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.listing import FileListing
from garf_spark.formats.patches import RepairedTable
from garf_spark.storage import files
from garf_spark.storage.paths import is_local_path, join_path, to_spark_path
from garf_spark.storage.shared_access import validate_shared_directory

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructField

    from garf_spark.execution.table import SparkTable

_SUCCESS_MARKER = "_SUCCESS"


class FileSource(ABC):
    """Reads a file or directory into Spark, and writes the cleaned table in the same format.

    Attributes:
        listing: The files of the input.
        data_columns: The names of the columns that are stored in the files.
        columns: `data_columns`, followed by the partition columns.
        leaf_paths: The paths of `columns`, with each struct replaced by its fields.
        extension: The extension of the output, including any compression suffix.
        config: The sizes with which files are read and written.
        notes: Messages for the user about how the input was read or written.
        position_column: The name of the row index column that `read_table` adds, or None.
    """

    def __init__(
        self, listing: FileListing, data_columns: list[str], extension: str, config: IoConfig
    ) -> None:
        validate_column_count(len(data_columns) + len(listing.partition_columns), listing.path)
        self.listing = listing
        self.data_columns = data_columns
        self.columns = [*data_columns, *listing.partition_columns]
        self.leaf_paths: list[FieldPath] = [(name,) for name in self.columns]
        self.extension = extension
        self.config = config
        self.notes: list[str] = []
        self.position_column = (
            None if listing.relative_paths else self.get_unused_column_name("_garf_position")
        )
        # Whether the files that Spark reads differ from those of `listing`.
        self._has_unlisted_files = False

    def get_unused_column_name(self, name: str) -> str:
        """Prefix the lowercase `name` with underscores until no column has it, ignoring case."""
        used_names = {column.lower() for column in self.columns}
        while name in used_names:
            name = "_" + name
        return name

    def read_table(self, spark: SparkSession, scratch: str) -> SparkTable:
        """Read the input with `spark`. The table is valid while the directory `scratch` exists."""
        from garf_spark.execution.table import SparkTable

        validate_shared_directory(spark, scratch)
        dataframe = self._read_dataframe(spark, scratch)
        return SparkTable(dataframe, self.position_column, self.listing.partition_columns)

    def write_table(self, repaired: RepairedTable, output_directory: str, scratch: str) -> str:
        """Write the cleaned table in the format of the input.

        Args:
            repaired: The result of `read_table`, with its repairs.
            output_directory: The directory in which the file or directory is created.
            scratch: A directory for intermediate files.

        Returns:
            The name of the cleaned table in `output_directory`.
        """
        spark = repaired.dataframe.sparkSession
        name = f"cleaned.{self.extension}"
        validate_shared_directory(spark, output_directory)
        target = join_path(output_directory, name)
        if repaired.changed_columns or self._has_unlisted_files:
            self._write_repaired(repaired, target, join_path(scratch, "cleaned"))
        else:
            self._copy_files(spark, files.copy_file, target)
        # Jobs that consume the input may wait for its marker.
        if self.listing.relative_paths and files.path_exists(join_path(self.listing.path, _SUCCESS_MARKER)):
            files.write_bytes(join_path(target, _SUCCESS_MARKER), b"")
        return name

    @abstractmethod
    def _read_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        """Return `columns`, followed by the position column if there is one."""

    @abstractmethod
    def _write_repaired(self, repaired: RepairedTable, target: str, scratch: str) -> None:
        """Write `repaired` to the new file or directory `target`."""

    def _get_partition_fields(self) -> list[StructField]:
        """Partition values are read as strings, because type inference would turn 00501 into 501."""
        from pyspark.sql.types import StringType, StructField

        return [StructField(name, StringType()) for name in self.listing.partition_columns]

    def _note_renamed_columns(self, original_names: Sequence[str]) -> None:
        for number, (original, name) in enumerate(
            zip(original_names, self.data_columns, strict=True), start=1
        ):
            if original.strip() != name:
                self.notes.append(
                    f"Column {number}, named {original!r} in the input, is referred to as {name!r}."
                )

    def _map_file_pairs(
        self, spark: SparkSession, function: Callable[[str, str], Any], pairs: list[tuple[str, str]]
    ) -> list[Any]:
        return map_file_pairs(spark, function, pairs, self.listing.size_bytes, self.config)

    def _copy_files(self, spark: SparkSession, copy_file: Callable[[str, str], None], target: str) -> None:
        """Call `copy_file` with each input file and the same relative path under `target`."""

        def copy_atomically(source_path: str, target_path: str) -> None:
            # Spark may run two attempts of a task, and kill the slower one. The suffix selects the codec.
            temporary_path = str(PurePath(target_path).with_stem(f".{uuid.uuid4().hex}"))
            copy_file(source_path, temporary_path)
            files.move_path(temporary_path, target_path)

        target_paths = [join_path(target, path) for path in self.listing.relative_paths] or [target]
        pairs = list(zip(self.listing.file_paths, target_paths, strict=True))
        # On an object store a file is invisible until it is complete, and cannot be renamed.
        self._map_file_pairs(spark, copy_atomically if is_local_path(target) else copy_file, pairs)

    def _write_through_parquet(
        self, cleaned: DataFrame, target: str, scratch: str, convert_file: Callable[[str, str], None]
    ) -> None:
        """Write partitioned Parquet to `scratch` with Spark, and convert each file to one under `target`."""
        cleaned.write.partitionBy(*self.listing.partition_columns).parquet(to_spark_path(scratch))
        relative_paths = [path for path in files.list_file_sizes(scratch) if path.endswith(".parquet")]
        pairs = [
            (
                join_path(scratch, path),
                join_path(target, *path.split("/")[:-1], f"part-{index:05}.{self.extension}"),
            )
            for index, path in enumerate(relative_paths)
        ]
        self._map_file_pairs(cleaned.sparkSession, convert_file, pairs)
