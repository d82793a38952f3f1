"""One version of a Delta table, read without Spark by the `deltalake` package."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.paths import join_path
from garf_spark.why.file_chunks import FileChunk, read_parquet_chunks
from garf_spark.why.stored_table import LocatedChunk, StoredTable, ValueFilter

_INTEGER_TYPES = ("byte", "short", "integer", "long")
_TYPE_WIDENING_FEATURES = {"typeWidening", "typeWidening-preview"}
# Reader features under which each data file contains exactly its rows, under the columns' logical names.
_PLAIN_FILE_FEATURES = {*_TYPE_WIDENING_FEATURES, "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}


class DeltaVersion(StoredTable):
    """The Delta table at `path` as of `version`, with columns of `spark_types`."""

    def __init__(self, path: str, version: int, spark_types: Mapping[str, str]) -> None:
        super().__init__({path: {}}, spark_types=spark_types)
        self._path = path
        self._description = f"version {version} of {path}"
        file_system, inner_path = files.resolve_file_system(path)
        uri = Path(inner_path).as_uri() if isinstance(file_system, fs.LocalFileSystem) else path
        with self._wrap_errors():
            from deltalake import DeltaTable

            self._table = DeltaTable(uri, version)
            # The package lists the files of a table with type widening, but does not scan it.
            features = set(self._table.protocol().reader_features or ())
            self._reads_files = bool(features & _TYPE_WIDENING_FEATURES) and features <= _PLAIN_FILE_FEATURES
            if not self._reads_files:
                # Fail early for a table feature that the package does not support.
                self._table.scan()
            data_files = self._table.file_uris()
        if not all(map(files.path_exists, data_files)):
            raise GarfError(f"{path} no longer has the files of version {version}")

    @property
    def partition_columns(self) -> list[str]:
        return self._table.metadata().partition_columns

    def _iterate_chunks(self, value_filter: ValueFilter, position: int | None) -> Iterator[LocatedChunk]:
        """A lake table has no row positions, so every chunk has the offset 0."""
        with self._wrap_errors():
            for chunk in self._read_files() if self._reads_files else self._scan_table(value_filter):
                yield LocatedChunk(chunk, 0, {})

    def _scan_table(self, value_filter: ValueFilter) -> Iterator[FileChunk]:
        delta_types = {field.name: field.type.type for field in self._table.schema().fields}
        conditions = (
            _build_condition(name, delta_types.get(name), values) for name, values in value_filter.items()
        )
        predicate = " AND ".join(filter(None, conditions)) or None
        schema = self._table.schema().to_arrow()
        for batch in self._table.scan(predicate=predicate):
            readers = {name: partial(_read_column, batch, schema.field(name)) for name in schema.names}
            yield FileChunk(batch.num_rows, readers)

    def _read_files(self) -> Iterator[FileChunk]:
        schema = pa.schema(self._table.schema().to_arrow())
        actions = pa.table(self._table.get_add_actions(flatten=True))
        partitions = {name: actions[f"partition.{name}"] for name in self.partition_columns}
        for index, relative_path in enumerate(actions["path"].to_pylist()):
            constants = {name: values[index] for name, values in partitions.items()}
            for chunk in read_parquet_chunks(join_path(self._path, unquote(relative_path))):
                readers = {
                    field.name: partial(_read_widened_column, chunk, field, constants.get(field.name))
                    for field in schema
                }
                yield FileChunk(chunk.row_count, readers)

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        try:
            yield
        # The package raises plain Exception for some errors of its query engine.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise GarfError(f"{self._description} cannot be read without Spark ({cause})") from error


def _read_column(batch: Any, field: Any) -> pa.Array:
    """The scan returns view types, which pyarrow supports only in part, so cast to the schema's type."""
    return pa.array(batch.column(field.name).cast(field.type))


def _read_widened_column(chunk: FileChunk, field: pa.Field, partition_value: pa.Scalar | None) -> pa.Array:
    """A file keeps the types that it was written with, and lacks partition columns and later columns."""
    if partition_value is not None:
        return pa.repeat(partition_value, chunk.row_count).cast(field.type)
    if field.name not in chunk.column_names:
        return pa.nulls(chunk.row_count, field.type)
    values = chunk.read_column(field.name)
    return values if pa.types.is_nested(field.type) else values.cast(field.type)


def _build_condition(name: str, delta_type: str | None, values: Sequence[str]) -> str | None:
    """Build SQL that lets the scan skip files and row groups. `find_rows` filters the remaining rows."""
    if delta_type == "string" and all(values):
        literals = ["'" + value.replace("'", "''") + "'" for value in values]
    elif delta_type in _INTEGER_TYPES and all(re.fullmatch(r"-?[0-9]{1,18}", value) for value in values):
        literals = list(values)
    else:
        return None
    quoted_name = name.replace('"', '""')
    return f'"{quoted_name}" IN ({", ".join(literals)})'
