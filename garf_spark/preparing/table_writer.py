"""Writes the prepared table: as CSV in the input's dialect for a CSV input, and otherwise as Parquet."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import to_arrow_schema

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.formats.arrow_reader import open_parquet, read_parquet_batches
from garf_spark.formats.chunks import OrderedRowReader
from garf_spark.formats.csv_block import encode_csv_cells
from garf_spark.formats.csv_file import CsvFile
from garf_spark.formats.csv_header import read_csv_header
from garf_spark.formats.csv_source import CsvSource
from garf_spark.formats.file_tasks import map_file_pairs
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.formats.parquet_file import read_parquet_footer
from garf_spark.formats.parquet_source import OUTPUT_TIMESTAMP_TYPE, ParquetSource
from garf_spark.formats.source import FileSource
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

_MEMORY_EXPANSION_FACTOR = 5  # an estimate of the bytes in memory for each byte on storage
# Spark reads these Arrow types as microseconds or as plain integers.
_LOSSY_TIME_TYPES = re.compile(r"timestamp\[ns|duration\[")

_PositionedChunks = Iterator[tuple[np.ndarray, pa.Table]]  # the rows' positions in the input, and the rows


@dataclass(frozen=True)
class PreparedTableWriter:
    """Writes the prepared form of one input.

    Attributes:
        source: The reader of the input, whose class determines the output format.
        settings: Supplies the CSV dialect and `scratch`.
        input_bytes: The size of the input on storage.
        scratch_directory: A directory of this run for intermediate files.
    """

    source: object
    settings: Settings
    input_bytes: int
    scratch_directory: str

    def validate_input(self, table: SparkTable) -> None:
        """Reject a Parquet column of `table` that Spark would read as nulls or as different values."""
        if not isinstance(self.source, ParquetSource):
            return
        if not table.position_column:
            if "timestamp[ns" in str(read_parquet_footer(self.source.listing.file_paths[0]).schema.types):
                raise GarfError(
                    "The input directory has nanosecond timestamps. Convert them to microseconds."
                )
            return
        spark_types = dict(table.dataframe.dtypes)
        for field in read_parquet_footer(self.source.listing.path).schema:
            if (
                spark_types[field.name] == "binary"
                and "binary" not in str(field.type)
                and field.type != pa.null()
            ):
                raise GarfError(f"Spark cannot read column {field.name!r} of type {field.type}. Convert it.")

    def write_table(
        self, table: SparkTable, row_count: int, directory: str, feature_columns: Collection[str]
    ) -> str:
        """Write the prepared table. A single input file gives a single output file, in input order.

        Args:
            table: The prepared table.
            row_count: The row count of the input.
            directory: The output directory.
            feature_columns: The only columns that the pipeline may have changed.

        Returns:
            The name of the table in `directory`.
        """
        columns = [name for name in table.columns if name not in table.partition_columns]
        csv_file = None
        extension = "parquet"
        if isinstance(self.source, CsvSource):
            csv_file = _create_csv_file(self.source, columns, self.settings)
            extension = self.source.extension
        table_name = f"prepared.{extension}"
        output_path = join_path(directory, table_name)
        if table.position_column and csv_file:
            chunks = self._read_chunks(table, row_count)
            _write_csv(csv_file, output_path, (batch for _, chunk in chunks for batch in chunk.to_batches()))
        elif table.position_column:
            unchanged_columns = [name for name in columns if name not in feature_columns]
            chunks = self._read_chunks(table, row_count)
            _write_parquet(table, output_path, self._restore_time_columns(chunks, unchanged_columns))
        elif csv_file:
            self._write_csv_directory(table, csv_file, output_path, extension)
        else:
            _write_parquet_directory(table, output_path)
        return table_name

    @property
    def _io_config(self) -> IoConfig:
        return self.source.config if isinstance(self.source, FileSource) else DEFAULT_IO_CONFIG

    @property
    def _intermediate_path(self) -> str:
        return join_path(self.scratch_directory, "prepared")

    def _write_csv_directory(
        self, table: SparkTable, csv_file: CsvFile, output_path: str, extension: str
    ) -> None:
        """Write `table` as Parquet to the scratch directory, and convert each file to CSV."""
        _write_parquet_directory(table, self._intermediate_path)
        relative_paths = [
            path for path in files.list_file_sizes(self._intermediate_path) if path.endswith(".parquet")
        ]
        path_pairs = [
            (
                join_path(self._intermediate_path, path),
                join_path(output_path, *path.split("/")[:-1], f"part-{index:05}.{extension}"),
            )
            for index, path in enumerate(relative_paths)
        ]
        convert_file = partial(_convert_parquet_to_csv, csv_file)
        map_file_pairs(
            table.dataframe.sparkSession, convert_file, path_pairs, self.input_bytes, self._io_config
        )

    def _read_chunks(self, table: SparkTable, row_count: int) -> _PositionedChunks:
        """Yield the rows of `table` in input order."""
        if any("timestamp" in type_name for _, type_name in table.dataframe.dtypes):
            # Spark's default, INT96, would lose the time zone of a timestamp.
            table.dataframe.sparkSession.conf.set(OUTPUT_TIMESTAMP_TYPE, "TIMESTAMP_MICROS")
        memory_bytes = _MEMORY_EXPANSION_FACTOR * self.input_bytes
        reader = OrderedRowReader(
            table, row_count, memory_bytes, self._intermediate_path, len(table.columns), self._io_config
        )
        for start in range(0, row_count, reader.rows_per_chunk):
            offsets, chunk = reader.read_range(start, start + reader.rows_per_chunk)
            if chunk is not None:
                yield start + offsets, chunk.replace_schema_metadata(None)

    def _restore_time_columns(
        self, chunks: _PositionedChunks, unchanged_columns: list[str]
    ) -> Iterator[pa.Table]:
        """Copy from the input those `unchanged_columns` whose type matches `_LOSSY_TIME_TYPES`."""
        if isinstance(self.source, ParquetSource):
            input_file = open_parquet(self.source.listing.path)
            lossy_columns = [
                field.name
                for field in input_file.schema_arrow
                if _LOSSY_TIME_TYPES.search(str(field.type)) and field.name in unchanged_columns
            ]
            if lossy_columns:
                return _copy_columns(input_file, lossy_columns, chunks)
        return (chunk for _, chunk in chunks)


def _copy_columns(
    input_file: pq.ParquetFile, columns: list[str], chunks: _PositionedChunks
) -> Iterator[pa.Table]:
    """Replace `columns` in each chunk with the rows of `input_file` at its positions, which ascend."""
    input_batches = input_file.iter_batches(columns=columns)
    buffer = pa.Table.from_batches([next(input_batches)]) if input_file.metadata.num_rows else pa.table({})
    buffer_start = 0
    for positions, chunk in chunks:
        while buffer_start + len(buffer) <= positions[-1]:
            buffer = pa.concat_tables([buffer, pa.Table.from_batches([next(input_batches)])])
        for name in columns:
            chunk = chunk.set_column(
                chunk.column_names.index(name), name, buffer[name].take(positions - buffer_start)
            )
        yield chunk
        buffer = buffer.slice(positions[-1] - buffer_start)
        buffer_start = positions[-1]


def _create_csv_file(source: CsvSource, columns: list[str], settings: Settings) -> CsvFile:
    """Return a CsvFile with the dialect of `source`, and a header of `columns` if the input has a header."""
    path = source.listing.file_paths[0]
    header = read_csv_header(path, settings)
    if not settings.header:
        return CsvFile(path, header, settings, source.config)
    header_cell_by_column = dict(zip(source.data_columns, header.cells, strict=True))
    cells = pa.array([header_cell_by_column.get(name, name) for name in columns])
    line = header.delimiter.join(
        encode_csv_cells(cells, header.delimiter, settings.escape, header.is_all_quoted).to_pylist()
    )
    byte_order_mark = "\ufeff" * header.raw_text.startswith("\ufeff".encode())
    raw_text = f"{byte_order_mark}{line}{header.newline}".encode()
    return CsvFile(path, replace(header, raw_text=raw_text), settings, source.config)


def _write_csv(csv_file: CsvFile, output_path: str, batches: Iterable[pa.RecordBatch]) -> None:
    def cast_to_strings(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays(
            [cells.cast(pa.string()) for cells in batch.columns], batch.schema.names
        )

    csv_file.write_in_same_dialect(output_path, map(cast_to_strings, filter(len, batches)))


def _convert_parquet_to_csv(csv_file: CsvFile, parquet_path: str, output_path: str) -> None:
    _write_csv(
        csv_file, output_path, read_parquet_batches(open_parquet(parquet_path), config=csv_file.config)
    )


def _write_parquet_directory(table: SparkTable, output_path: str) -> None:
    table.dataframe.write.partitionBy(*table.partition_columns).parquet(to_spark_path(output_path))


def _write_parquet(table: SparkTable, output_path: str, chunks: Iterator[pa.Table]) -> None:
    first_chunk = next(chunks, None)
    if first_chunk is None:
        first_chunk = to_arrow_schema(table.dataframe.drop(table.position_column or "").schema).empty_table()
    with (
        files.open_output_file(output_path) as stream,
        pq.ParquetWriter(stream, first_chunk.schema) as writer,
    ):
        writer.write_table(first_chunk)
        for chunk in chunks:
            writer.write_table(chunk)
