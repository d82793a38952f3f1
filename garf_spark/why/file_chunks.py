"""Read a file as a sequence of chunks, each of which loads only the requested columns and rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.core.arrays import Array
from garf_spark.core.field_paths import FieldPath
from garf_spark.core.settings import Settings
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.formats.arrow_reader import open_parquet
from garf_spark.formats.arrow_structs import extract_field
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.formats.csv_file import CsvFile
from garf_spark.formats.csv_header import read_csv_header
from garf_spark.formats.json_block import JsonBlock
from garf_spark.formats.json_file import JsonFile
from garf_spark.formats.json_objects import NestedBlock
from garf_spark.storage import files

_BATCH_ROWS = 65_536
# A Parquet column chunk with fewer bytes per cell is dictionary-encoded, and is searched faster undecoded.
_MAX_DICTIONARY_BYTES_PER_CELL = 4


class FieldValues(NamedTuple):
    """A field of a struct column, and for each row whether its struct is not null."""

    values: pa.Array
    has_struct: pa.Array


class FileChunk:
    """`row_count` consecutive rows. `reader_by_column` has a function that loads each column."""

    def __init__(self, row_count: int, reader_by_column: Mapping[str, Callable[[], pa.Array]]) -> None:
        self.row_count = row_count
        self.column_names = list(reader_by_column)
        self._reader_by_column = reader_by_column

    def may_contain(self, name: str, texts: Sequence[str]) -> bool:
        """Return False only if metadata shows that the column `name` contains none of `texts`."""
        return True

    def read_column(self, name: str) -> pa.Array:
        """Load the column `name`."""
        return self._reader_by_column[name]()

    def read_rows(self, indices: Array) -> ColumnTable:
        """Load all columns of the rows at `indices`, which must be ascending."""
        return {name: self.read_column(name).take(indices) for name in self.column_names}

    def read_fields(self, name: str, field_paths: Sequence[FieldPath]) -> Iterator[FieldValues]:
        """Load the fields at the relative `field_paths` of the struct column `name`."""
        structs = self.read_column(name)
        for path in field_paths:
            parents = extract_field(structs, path[:-1])
            yield FieldValues(extract_field(parents, path[-1:]), parents.is_valid())


class JsonChunk(FileChunk):
    """The lines of `block`. `key_by_column` has the JSON key of each column name."""

    def __init__(self, block: JsonBlock, key_by_column: Mapping[str, str]) -> None:
        super().__init__(
            len(block), {name: partial(block.read_column, key) for name, key in key_by_column.items()}
        )
        self._block = block
        self._key_by_column = key_by_column

    def read_fields(self, name: str, field_paths: Sequence[FieldPath]) -> Iterator[FieldValues]:
        objects = NestedBlock.from_rows(self._block).parse_child(self._key_by_column[name])
        parse_parents = cache(objects.parse_descendant)
        for path in field_paths:
            parents = parse_parents(path[:-1])
            yield FieldValues(parents.read_column(path[-1]), parents.line_indices.is_valid())


class ParquetChunk(FileChunk):
    """The row group at `group_index` of `file`. `leaf_index_by_column` indexes its column chunks."""

    def __init__(
        self, path: str, file: pq.ParquetFile, group_index: int, leaf_index_by_column: dict[str, int]
    ) -> None:
        self._path = path
        self._metadata = file.metadata
        self._group_index = group_index
        self._leaf_index_by_column = leaf_index_by_column
        self._row_group = file.metadata.row_group(group_index)
        self._schema = file.schema_arrow
        self.row_count = self._row_group.num_rows
        self.column_names = self._schema.names

    def may_contain(self, name: str, texts: Sequence[str]) -> bool:
        data_type = self._schema.field(name).type
        is_string = pa.types.is_string(data_type)
        if "" in texts or not (is_string or pa.types.is_signed_integer(data_type)):
            return True
        statistics = self._get_column_metadata(name).statistics
        with suppress(ValueError):
            if statistics and statistics.has_min_max:
                return any(
                    statistics.min_raw <= (text.encode() if is_string else int(text)) <= statistics.max_raw
                    for text in texts
                )
        return True

    def read_column(self, name: str) -> pa.Array:
        is_dictionary = pa.types.is_string(self._schema.field(name).type) and (
            self._get_column_metadata(name).total_uncompressed_size
            < _MAX_DICTIONARY_BYTES_PER_CELL * self.row_count
        )
        file = self._open_file([name] if is_dictionary else None)
        values = file.read_row_group(self._group_index, [name], use_threads=False)[name]
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()

    def read_rows(self, indices: Array) -> ColumnTable:
        tables = []
        offset = 0
        for batch in self._open_file(None).iter_batches(_BATCH_ROWS, [self._group_index]):
            if len(batch_indices := indices[(indices >= offset) & (indices < offset + len(batch))]):
                tables.append(columnar.take_rows(columnar.from_record_batch(batch), batch_indices - offset))
            offset += len(batch)
            if offset > indices[-1]:
                break
        return columnar.concat_tables(tables)

    def _get_column_metadata(self, name: str) -> pq.ColumnChunkMetaData:
        return self._row_group.column(self._leaf_index_by_column[name])

    def _open_file(self, dictionary_columns: list[str] | None) -> pq.ParquetFile:
        # A reader is not thread-safe, so each call opens its own.
        return pq.ParquetFile(
            files.open_input_file(self._path),
            metadata=self._metadata,
            read_dictionary=dictionary_columns,
            coerce_int96_timestamp_unit="us",
            pre_buffer=False,
            buffer_size=1 << 20,
        )


def read_parquet_chunks(path: str) -> Iterator[FileChunk]:
    """Yield a chunk for each row group of the file at `path`."""
    file = open_parquet(path)
    leaf_index_by_column = _index_top_level_leaves(file)
    return (ParquetChunk(path, file, index, leaf_index_by_column) for index in range(file.num_row_groups))


def _index_top_level_leaves(file: pq.ParquetFile) -> dict[str, int]:
    """Return the leaf index of each top-level column of `file`. A nested leaf can have the same path."""
    leaves = map(file.schema.column, range(len(file.schema)))
    return {leaf.name: index for index, leaf in enumerate(leaves) if leaf.name == leaf.path}


def read_orc_chunks(path: str) -> Iterator[FileChunk]:
    """Yield a chunk for each stripe of the file at `path`."""
    from pyarrow import orc

    def read_column(stripe_index: int, name: str) -> pa.Array:
        return orc.ORCFile(files.open_input_file(path)).read_stripe(stripe_index, [name]).column(0)

    file = orc.ORCFile(files.open_input_file(path))
    column_names = file.schema.names
    for stripe_index in range(file.nstripes):
        row_count = file.nrows if file.nstripes == 1 else len(read_column(stripe_index, column_names[0]))
        yield FileChunk(row_count, {name: partial(read_column, stripe_index, name) for name in column_names})


def read_csv_chunks(
    column_names: list[str], settings: Settings, keep_blank_rows: bool, path: str
) -> Iterator[FileChunk]:
    """Yield a chunk for each block of a CSV file.

    Args:
        column_names: The names of its columns, in order.
        settings: Its dialect and encoding.
        keep_blank_rows: Whether a record of only blanks is a row, as it is in a directory of CSV files.
        path: The file.
    """
    file = CsvFile(path, read_csv_header(path, settings), settings)
    for _, block, _ in file.read_blocks(keep_blank_rows=keep_blank_rows):
        readers = {name: partial(block.read_column, index) for index, name in enumerate(column_names)}
        yield FileChunk(len(block), readers)


class JsonChunkReader:
    """Reads the files of one JSON Lines table in order: a key's column name depends on all earlier keys."""

    def __init__(self, encoding: str, partition_columns: tuple[str, ...]) -> None:
        self._encoding = encoding
        self._partition_columns = partition_columns
        # An ordered set.
        self._keys: dict[str, None] = {}

    def read_chunks(self, path: str) -> Iterator[FileChunk]:
        """Yield a chunk for each block of the file at `path`."""
        for _, block, _ in JsonFile(path, self._encoding).read_blocks():
            self._keys |= dict.fromkeys(
                key for key in block.members_by_key if key not in self._partition_columns
            )
            column_names = deduplicate_column_names(list(self._keys), self._partition_columns)
            yield JsonChunk(block, dict(zip(column_names, self._keys, strict=True)))
