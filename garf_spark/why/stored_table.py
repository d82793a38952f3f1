"""Search the files of a table for a few rows, without Spark."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from garf_spark.core.arrays import Array, to_numpy, to_string_array
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.columnar import ColumnTable
from garf_spark.formats.csv_source import CsvSource
from garf_spark.formats.detection import open_source
from garf_spark.formats.json_source import JsonSource
from garf_spark.formats.listing import FileListing
from garf_spark.storage import files
from garf_spark.storage.paths import join_path
from garf_spark.why.casting import cast_to_spark_type, match_texts
from garf_spark.why.file_chunks import (
    FileChunk,
    JsonChunkReader,
    read_csv_chunks,
    read_orc_chunks,
    read_parquet_chunks,
)

# A conjunction of IN predicates: the accepted texts, by column name. "" accepts null.
ValueFilter = Mapping[str, Sequence[str]]
PartitionValues = Mapping[str, "str | None"]
_THREAD_COUNT = min(os.cpu_count() or 1, 4)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class LocatedChunk(NamedTuple):
    """A chunk, with the table position of its first row and its file's partition values."""

    chunk: FileChunk
    offset: int
    partition: PartitionValues


@dataclass(frozen=True)
class StoredTable:
    """A table on storage.

    Attributes:
        partition_by_path: The table's files in order, each with the values of its partition columns.
        read_chunks: Reads one of the files.
        has_positions: Whether the audit table has the positions of these rows.
        spark_types: The type that Spark read each column as, by name, where it is known.
    """

    partition_by_path: Mapping[str, PartitionValues]
    read_chunks: Callable[[str], Iterator[FileChunk]] = read_parquet_chunks
    has_positions: bool = False
    spark_types: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_parquet_directory(cls, directory: str) -> StoredTable:
        """Open an unpartitioned Parquet `directory` that a run wrote."""
        names = files.list_file_sizes(directory)
        return cls({join_path(directory, name): {} for name in names if name.endswith(".parquet")})

    @classmethod
    def from_listing(
        cls, listing: FileListing, settings: Settings, spark_types: Mapping[str, str]
    ) -> StoredTable:
        """Open the files in `listing` as a run with `settings` read them, with columns of `spark_types`."""
        source = open_source(listing, settings)
        read_chunks: Callable[[str], Iterator[FileChunk]]
        if isinstance(source, CsvSource):
            read_chunks = partial(
                read_csv_chunks, source.data_columns, settings, bool(listing.relative_paths)
            )
        elif isinstance(source, JsonSource):
            read_chunks = JsonChunkReader(settings.encoding, listing.partition_columns).read_chunks
        else:
            read_chunks = read_orc_chunks if source.extension == "orc" else read_parquet_chunks
        partitions = map(_parse_partition_values, listing.relative_paths or [""])
        partition_by_path = dict(zip(listing.file_paths, partitions, strict=True))
        return cls(partition_by_path, read_chunks, bool(source.position_column), spark_types)

    @property
    def partition_columns(self) -> list[str]:
        return list(next(iter(self.partition_by_path.values()), {}))

    def find_rows(
        self, value_filter: ValueFilter, position: int | None = None
    ) -> Iterator[tuple[Array, ColumnTable]]:
        """Yield the positions and values of the matching rows of each chunk. A chunk may lack a column.

        Args:
            value_filter: The values to match.
            position: If set, only the row at this position matches.
        """
        chunks = self._iterate_chunks(value_filter, position)
        try:
            with ThreadPoolExecutor(_THREAD_COUNT) as pool:
                while chunk_batch := list(islice(chunks, _THREAD_COUNT)):
                    matches = pool.map(partial(self._find_indices, value_filter, position), chunk_batch)
                    for located, indices in zip(chunk_batch, matches, strict=True):
                        if len(indices):
                            yield located.offset + indices, self._read_rows(located, indices)
        except (OSError, pa.ArrowException) as error:
            location = min(self.partition_by_path)
            if len(self.partition_by_path) > 1:
                location += " or another file of its table"
            raise GarfError(f"Cannot read {location}: {error}. Restore it from a copy.") from error

    def find_records(self, value_filter: ValueFilter) -> list[dict[str, Any]]:
        """Return the rows that match `value_filter` as dictionaries."""
        return [record for _, rows in self.find_rows(value_filter) for record in pa.table(rows).to_pylist()]

    def _iterate_chunks(self, value_filter: ValueFilter, position: int | None) -> Iterator[LocatedChunk]:
        offset = 0
        for path, partition in self.partition_by_path.items():
            is_partition_match = all(
                (value or "") in value_filter.get(name, [value or ""]) for name, value in partition.items()
            )
            # Later positions depend on the row counts of the files that do not match.
            for chunk in self.read_chunks(path) if is_partition_match or self.has_positions else ():
                if position is not None and position < offset + chunk.row_count:
                    yield LocatedChunk(chunk, offset, partition)
                    return
                if position is None and is_partition_match and chunk.row_count:
                    yield LocatedChunk(chunk, offset, partition)
                offset += chunk.row_count

    def _find_indices(self, value_filter: ValueFilter, position: int | None, located: LocatedChunk) -> Array:
        chunk, offset, partition = located
        if position is not None:
            return np.array([position - offset])
        value_filter = {name: texts for name, texts in value_filter.items() if name not in partition}
        if not all(
            chunk.may_contain(name, texts) if name in chunk.column_names else "" in texts
            for name, texts in value_filter.items()
        ):
            return np.zeros(0, np.intp)
        is_match = np.ones(chunk.row_count, bool)
        for name, texts in value_filter.items():
            if name in chunk.column_names and is_match.any():
                is_match &= self._match_column(chunk.read_column(name), name, texts)
        return np.flatnonzero(is_match)

    def _match_column(self, values: pa.Array, name: str, texts: Sequence[str]) -> Array:
        if pa.types.is_dictionary(values.type):
            is_entry_match = pa.array(self._match_column(values.dictionary, name, texts), pa.bool_())
            return to_numpy(is_entry_match.take(values.indices).fill_null("" in texts))
        return to_numpy(match_texts(cast_to_spark_type(values, self.spark_types.get(name)), texts))

    def _read_rows(self, located: LocatedChunk, indices: Array) -> ColumnTable:
        columns = {
            name: cast_to_spark_type(values, self.spark_types.get(name))
            for name, values in located.chunk.read_rows(indices).items()
        }
        constants = {
            name: to_string_array([value] * len(indices)) for name, value in located.partition.items()
        }
        return columns | constants


def _parse_partition_values(relative_path: str) -> PartitionValues:
    pairs = (directory.partition("=") for directory in relative_path.split("/")[:-1])
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, _, value in pairs}
