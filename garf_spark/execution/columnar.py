"""Relational operations on a table that is held as a dict of Arrow arrays.

`codes` always means an integer array that assigns each row to a group, with groups numbered from 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, to_numpy

ColumnTable = dict[str, pa.Array]
# Large enough for map-side aggregation to find duplicates, small enough for hash tables to stay in cache.
MAX_CHUNK_ROWS = 1_000_000
MAX_CHUNK_BYTES = 128 << 20


def from_record_batch(batch: pa.RecordBatch) -> ColumnTable:
    """Return the columns of `batch` by name."""
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def create_table(**columns: pa.Array | Array) -> ColumnTable:
    """Return a table of `columns`, with numpy arrays converted to Arrow."""
    return {
        name: column if isinstance(column, pa.Array) else pa.array(column) for name, column in columns.items()
    }


def count_rows(table: ColumnTable) -> int:
    """Return the number of rows of `table`."""
    return len(next(iter(table.values())))


def take_rows(table: ColumnTable, indices: Array) -> ColumnTable:
    """Return the rows of `table` at `indices`."""
    arrow_indices = pa.array(indices)
    return {name: column.take(arrow_indices) for name, column in table.items()}


def filter_rows(table: ColumnTable, mask: Array) -> ColumnTable:
    """Return the rows of `table` where `mask` is true."""
    return table if mask.all() else take_rows(table, np.flatnonzero(mask))


def slice_rows(table: ColumnTable, start: int, stop: int) -> ColumnTable:
    """Return the rows of `table` from `start` up to `stop`, without copying."""
    return {name: column[start:stop] for name, column in table.items()}


def select_columns(table: ColumnTable, *names: str) -> ColumnTable:
    """Return the columns `names` of `table`, in that order."""
    return {name: table[name] for name in names}


def drop_columns(table: ColumnTable, *names: str) -> ColumnTable:
    """Return `table` without the columns `names`, which need not exist."""
    return {name: column for name, column in table.items() if name not in names}


def concat_tables(tables: Sequence[Mapping[str, pa.Array]]) -> ColumnTable:
    """Return the rows of all `tables`, with the columns of the first."""
    if len(tables) == 1:
        return dict(tables[0])
    return {name: pa.concat_arrays([table[name] for table in tables]) for name in tables[0]}


def coalesce_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[ColumnTable]:
    """Concatenate Spark's small `batches` into chunks of about MAX_CHUNK_ROWS or MAX_CHUNK_BYTES."""
    pending: list[ColumnTable] = []
    row_count = 0
    byte_count = 0
    for batch in batches:
        pending.append(
            {name: _cast_large_string(column) for name, column in from_record_batch(batch).items()}
        )
        row_count += len(batch)
        byte_count += batch.get_total_buffer_size()
        if row_count >= MAX_CHUNK_ROWS or byte_count >= MAX_CHUNK_BYTES:
            chunk = concat_tables(pending)
            pending = []
            row_count = 0
            byte_count = 0
            yield chunk
    if row_count:
        yield concat_tables(pending)


def _cast_large_string(column: pa.Array) -> pa.Array:
    return column.cast(pa.string()) if column.type == pa.large_string() else column


def combine_codes(first_codes: Array, second_codes: Array) -> Array:
    """Return codes for the distinct pairs of `first_codes` and `second_codes`."""
    pairs = first_codes.astype(np.int64) * (int(second_codes.max(initial=0)) + 1) + second_codes
    return factorize_values(pa.array(pairs))[1]


def select_representatives(codes: Array) -> Array:
    """Return the index of one row of each group. Every code up to the maximum must occur in `codes`."""
    indices = np.empty(int(codes.max(initial=-1)) + 1, np.intp)
    indices[codes] = np.arange(len(codes))
    return indices


def sum_by_code(codes: Array, values: Array, group_count: int) -> Array:
    """Sum `values` for each of the `group_count` groups of `codes`. The sums are exact below 2 ** 53."""
    return np.bincount(codes, values, group_count).astype(np.int64)


def reduce_by_code(
    function: np.ufunc, codes: Array, values: Array, group_count: int, initial_value: float
) -> Array:
    """Reduce `values` with `function`, from `initial_value`, for each of `group_count` groups of `codes`."""
    result = np.full(group_count, initial_value, values.dtype)
    function.at(result, codes, values)
    return result


def collect_lists(codes: Array, items: pa.Array, group_count: int) -> pa.ListArray:
    """Return a list of `items`, in input order, for each of the `group_count` groups of `codes`."""
    offsets = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=group_count))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, items.take(np.argsort(codes, kind="stable")))


def select_top_rows(
    table: ColumnTable, score_column: str, tie_breakers: Sequence[str], limit: int
) -> ColumnTable:
    """Return the top `limit` rows of `table` by descending `score_column`, then by `tie_breakers`."""
    scores = to_numpy(table[score_column])
    if len(scores) > limit > 0:
        table = filter_rows(table, scores >= np.partition(scores, -limit)[-limit])
    sort_keys = [(score_column, "descending"), *((name, "ascending") for name in tie_breakers)]
    return take_rows(table, to_numpy(pc.sort_indices(pa.table(table), sort_keys))[:limit])
