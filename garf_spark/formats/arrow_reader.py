"""Reading Parquet and ORC files with pyarrow: bounded batches, and errors that name a damaged file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from garf_spark.core.errors import GarfError
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.storage import files


def create_damaged_file_error(path: str, cause: object) -> GarfError:
    """Return the error for the undecodable file `path`, with the start of the message of `cause`."""
    summary = " ".join(str(cause).split())[:200].rstrip(".")
    return GarfError(f"Cannot read {path} ({summary}). If the file is damaged, replace or remove it.")


@contextmanager
def report_damaged_file(path: str) -> Iterator[None]:
    """Raise a GarfError that names `path` if pyarrow fails to decode it in the `with` block."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise create_damaged_file_error(path, error) from error


def open_parquet(path: str) -> pq.ParquetFile:
    """Open the Parquet file `path` for streaming."""
    # Spark's INT96 timestamps reach the year 9999, which overflows 64-bit nanoseconds.
    return pq.ParquetFile(
        files.open_input_file(path), coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 20
    )


def read_parquet_batches(
    file: pq.ParquetFile, concurrent_files: int = 1, config: IoConfig = DEFAULT_IO_CONFIG
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `file` in batches. The chunk size of `config` is divided among `concurrent_files`."""
    rows_per_chunk = config.compute_rows_per_chunk(
        file.metadata.num_rows, get_uncompressed_size(file), file.metadata.num_columns
    )
    return iter(file.iter_batches(max(rows_per_chunk // concurrent_files, 1)))


def get_uncompressed_size(file: pq.ParquetFile) -> int:
    """Return the uncompressed size in bytes of all row groups of `file`."""
    return sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))


def has_nanoseconds(values: pa.Array) -> bool:
    """Return whether a nanosecond timestamp in `values`, at any depth, has a fraction of a microsecond."""
    if pa.types.is_timestamp(values.type):
        # Whole microseconds are divisible by 8 even after a date such as 9999-12-31 has overflowed.
        return bool(pc.max(pc.bit_wise_and(values.cast(pa.int64()), 7)).as_py())
    if pa.types.is_struct(values.type):
        return any(map(has_nanoseconds, values.flatten()))
    return pa.types.is_nested(values.type) and has_nanoseconds(values.values)
