"""CSV input: a file or a directory.

Spark cannot split a CSV file with multi-line cells, and would parse it again on every scan. So the text is
parsed once, into Parquet in the scratch directory.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.arrow_reader import open_parquet, read_parquet_batches
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.formats.csv_file import CsvFile
from garf_spark.formats.csv_header import read_csv_header
from garf_spark.formats.io_config import IoConfig
from garf_spark.formats.listing import FileListing
from garf_spark.formats.patches import PatchReader, RepairedTable
from garf_spark.formats.source import FileSource
from garf_spark.formats.text_io import get_extension
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_CSV_EXTENSIONS = ("csv", "tsv", "tab", "psv", "txt", "dat")


class CsvSource(FileSource):
    """A single file is copied with its repairs. A directory is rewritten in the dialect of its first file.

    Attributes:
        keep_blank_rows: Set by a caller that writes the file from the DataFrame, and so needs the rows of
            empty cells in it.
    """

    def __init__(self, listing: FileListing, settings: Settings, config: IoConfig) -> None:
        path = listing.file_paths[0]
        header = read_csv_header(path, settings)
        names = deduplicate_column_names(header.cells, listing.partition_columns)
        super().__init__(listing, names, get_extension(path, _CSV_EXTENSIONS), config)
        self.keep_blank_rows = False
        self._first_file = CsvFile(path, header, settings, config)
        self._row_count = 0
        self._text_bytes = 0
        if not settings.header:
            return
        if header.looks_like_data:
            self.notes.append(
                "The header looks like data, and was not cleaned. If the file has none, add --no-header."
            )
        if header.line_number > 1:
            self.notes.append(f"The header was read from line {header.line_number} (see --header-line).")
        if header.cells.count("") > 1 and not settings.header_line:
            self.notes.append(
                "Several column names are blank. If they are on a later line, set --header-line."
            )
        self._note_renamed_columns(header.cells)

    def _read_dataframe(self, spark: SparkSession, scratch: str) -> DataFrame:
        from pyspark.sql.types import LongType, StringType, StructField, StructType

        directory = join_path(scratch, "input")
        files.create_directory(directory)
        schema = StructType([StructField(name, StringType()) for name in self.columns])
        if self.position_column:
            schema.add(self.position_column, LongType())
            self._row_count, self._text_bytes = self._first_file.convert_to_parquet(
                join_path(directory, "rows"), self.data_columns, self.position_column, self.keep_blank_rows
            )
        else:
            prefixes = [
                join_path(directory, *path.split("/")[:-1], f"file{index}")
                for index, path in enumerate(self.listing.relative_paths)
            ]
            pairs = list(zip(self.listing.file_paths, prefixes, strict=True))
            self._map_file_pairs(spark, self._convert_to_parquet, pairs)
        return files.create_spark_reader(spark).schema(schema).parquet(to_spark_path(directory))

    def _convert_to_parquet(self, path: str, prefix: str) -> None:
        first_file = self._first_file
        header = read_csv_header(path, first_file.settings)
        if header.cells != first_file.header.cells:
            raise GarfError(
                f"{path} and {first_file.path} have different headers. "
                "Use the same column names in every file."
            )
        CsvFile(path, header, first_file.settings, self.config).convert_to_parquet(
            prefix, self.data_columns, None
        )

    def _write_repaired(self, repaired: RepairedTable, target: str, scratch: str) -> None:
        if self.position_column:
            patches = PatchReader(repaired, self._row_count, self._text_bytes, scratch, self.config)
            self._first_file.copy_with_patches(target, self.data_columns, patches)
        else:
            self._write_through_parquet(repaired.dataframe, target, scratch, self._convert_to_csv)

    def _convert_to_csv(self, parquet_path: str, target: str) -> None:
        batches = read_parquet_batches(open_parquet(parquet_path), config=self.config)
        self._first_file.write_in_same_dialect(target, batches)
