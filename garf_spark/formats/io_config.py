"""The sizes that bound the memory of readers and writers. They do not affect the result."""

from __future__ import annotations

from dataclasses import dataclass

from garf_spark.execution.limits import MAX_RECORD_BYTES


@dataclass(frozen=True)
class IoConfig:
    """Size limits for reading and writing files.

    Attributes:
        chunk_bytes: The uncompressed size of the rows that are in memory at one time.
        chunk_cells: The number of cells that are in memory at one time.
        block_bytes: The amount of CSV or JSON Lines text that is parsed at one time.
        json_sample_bytes: The amount of JSON Lines text that is searched for keys before Spark starts.
        max_record_bytes: The size of the longest CSV record or JSON line that is accepted.
        max_driver_bytes: The size up to which the driver processes an input's files itself, because it
            finishes before Python workers would have started.
    """

    chunk_bytes: int = 64 << 20
    chunk_cells: int = 5_000_000
    block_bytes: int = 8 << 20
    json_sample_bytes: int = 4 << 20
    max_record_bytes: int = MAX_RECORD_BYTES
    max_driver_bytes: int = 32 << 20

    def compute_rows_per_chunk(self, row_count: int, size_bytes: int, column_count: int) -> int:
        """Return the chunk length for `row_count` rows of `column_count` columns and `size_bytes` in all."""
        rows_by_size = self.chunk_bytes * row_count // max(size_bytes, 1)
        return max(min(rows_by_size, self.chunk_cells // column_count), 1)


DEFAULT_IO_CONFIG = IoConfig()
