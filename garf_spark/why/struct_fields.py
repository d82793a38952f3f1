"""Presents the struct fields of a stored table as the columns that the run had."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from garf_spark.core.arrays import Array
from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.columnar import ColumnTable, drop_columns
from garf_spark.why.file_chunks import FileChunk
from garf_spark.why.stored_table import LocatedChunk, StoredTable, ValueFilter


def get_presence_name(name: str) -> str:
    """Return the name of the boolean column that is false where the struct of the field `name` is null."""
    return f"\0{name}"


class FlattenedTable(StoredTable):
    """`table`, with a column for each of `field_paths` in place of their structs."""

    def __init__(self, table: StoredTable, field_paths: Mapping[str, FieldPath]) -> None:
        super().__init__(table.partition_by_path, table.read_chunks, table.has_positions, table.spark_types)
        self._table = table
        self._field_paths = field_paths

    @property
    def partition_columns(self) -> list[str]:
        return self._table.partition_columns

    def _iterate_chunks(self, value_filter: ValueFilter, position: int | None) -> Iterator[LocatedChunk]:
        for located in self._table._iterate_chunks(value_filter, position):
            yield located._replace(chunk=_FlattenedChunk(located.chunk, self._field_paths))


class _FlattenedChunk(FileChunk):
    def __init__(self, chunk: FileChunk, field_paths: Mapping[str, FieldPath]) -> None:
        self._chunk = chunk
        self._field_paths = {
            name: path for name, path in field_paths.items() if path[0] in chunk.column_names
        }
        self._struct_names = sorted({path[0] for path in self._field_paths.values()})
        self.row_count = chunk.row_count
        self.column_names = [name for name in chunk.column_names if name not in self._struct_names]
        self.column_names += self._field_paths

    def may_contain(self, name: str, texts: Sequence[str]) -> bool:
        return name in self._field_paths or self._chunk.may_contain(name, texts)

    def read_column(self, name: str) -> pa.Array:
        if path := self._field_paths.get(name):
            return next(self._chunk.read_fields(path[0], [path[1:]])).values
        return self._chunk.read_column(name)

    def read_rows(self, indices: Array) -> ColumnTable:
        rows = drop_columns(self._chunk.read_rows(indices), *self._struct_names)
        for struct_name in self._struct_names:
            paths = {name: path[1:] for name, path in self._field_paths.items() if path[0] == struct_name}
            fields = self._chunk.read_fields(struct_name, list(paths.values()))
            for name, field in zip(paths, fields, strict=True):
                rows[name] = field.values.take(indices)
                rows[get_presence_name(name)] = field.has_struct.take(indices)
        return rows
