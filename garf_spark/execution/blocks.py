"""Blocks and their serialization. Spark moves a block as one row, at the cost of copying its bytes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from garf_spark.execution import columnar
from garf_spark.execution.block_schema import BlockType
from garf_spark.execution.block_types import BLOCK_TYPES_BY_NAME
from garf_spark.execution.columnar import ColumnTable

# A model's classes.parquet has these columns, so their names are a file format. In order, they store the
# type's name, `column_group`, `partition_id`, `dependency_index`, `source_partition_id` and the payload.
BLOCK_SCHEMA = "kind string, cluster int, part int, shape int, source int, data binary"
_HEADER_TYPES = {"kind": pa.string(), **dict.fromkeys(("cluster", "part", "shape", "source"), pa.int32())}
_MAX_BATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Block:
    """An Arrow table with a declared type and a partition key.

    Attributes:
        block_type: The schema of `table`, from `block_types`.
        column_group: The first part of the partition key: the index of a column group.
        partition_id: The second part: a hash range within the column group.
        table: The rows.
        dependency_index: The dependency that all rows belong to, or -1.
        source_partition_id: The partition that produced the block if a later stage replies to it, else -1.
    """

    block_type: BlockType
    column_group: int
    partition_id: int
    table: ColumnTable
    dependency_index: int = -1
    source_partition_id: int = -1

    def __post_init__(self) -> None:
        if missing_columns := self.block_type.required_columns.difference(self.table):
            raise TypeError(f"A {self.block_type.name!r} block lacks the columns {sorted(missing_columns)}")

    @property
    def partition_key(self) -> tuple[int, int]:
        return self.column_group, self.partition_id


def select_blocks(blocks: Iterable[Block], block_type: BlockType) -> list[Block]:
    """Return the `blocks` of `block_type`."""
    return [block for block in blocks if block.block_type == block_type]


def select_tables(blocks: Iterable[Block], block_type: BlockType) -> list[ColumnTable]:
    """Return the tables of the `blocks` of `block_type`."""
    return [block.table for block in blocks if block.block_type == block_type]


def serialize_blocks(blocks: Iterable[Block]) -> Iterator[pa.RecordBatch]:
    """Convert `blocks` to record batches of BLOCK_SCHEMA, with an Arrow IPC stream as each payload."""
    rows: list[tuple[Any, ...]] = []
    batch_bytes = 0
    for block in blocks:
        # Not a memoryview, which pyarrow would never release.
        payload = _write_ipc_stream(block.table).to_pybytes()
        indices = (*block.partition_key, block.dependency_index, block.source_partition_id)
        rows.append((block.block_type.name, *indices, payload))
        batch_bytes += len(payload)
        if batch_bytes >= _MAX_BATCH_BYTES:
            yield _create_batch(rows)
            rows = []
            batch_bytes = 0
    if rows:
        yield _create_batch(rows)


def deserialize_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """Convert `batches` of BLOCK_SCHEMA to blocks."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    for batch in batches:
        headers = zip(*(batch.column(name).to_pylist() for name in _HEADER_TYPES), strict=True)
        for header, payload in zip(headers, batch.column("data"), strict=True):
            type_name, column_group, partition_id, dependency_index, source_partition_id = header
            stream = pa.ipc.open_stream(payload.as_buffer(), options=options)
            table = columnar.from_record_batch(stream.read_next_batch())
            block_type = BLOCK_TYPES_BY_NAME[type_name]
            yield Block(block_type, column_group, partition_id, table, dependency_index, source_partition_id)


def _write_ipc_stream(table: ColumnTable) -> pa.Buffer:
    batch = pa.RecordBatch.from_pydict(table)
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def _create_batch(rows: list[tuple[Any, ...]]) -> pa.RecordBatch:
    types = {**_HEADER_TYPES, "data": pa.binary()}
    columns = zip(*rows, strict=True)
    arrays = [pa.array(values, data_type) for values, data_type in zip(columns, types.values(), strict=True)]
    return pa.RecordBatch.from_arrays(arrays, list(types))
