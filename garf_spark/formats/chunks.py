"""Reading a Spark table of any size in row order, one bounded chunk at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from garf_spark.formats.arrow_reader import open_parquet
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_spark_path

if TYPE_CHECKING:
    from garf_spark.execution.table import SparkTable


class OrderedRowReader:
    """Reads ranges of a table's rows by position, without a Spark session."""

    def __init__(
        self,
        table: SparkTable,
        row_count: int,
        size_bytes: int,
        directory: str,
        column_count: int,
        config: IoConfig = DEFAULT_IO_CONFIG,
    ) -> None:
        """Materialize a table, partitioned by position range, with one Spark action.

        Args:
            table: A table with a position column. Positions may repeat or be missing.
            row_count: The exclusive upper bound of the positions.
            size_bytes: An estimate of the uncompressed size of `table`.
            directory: A new scratch directory for the rows.
            column_count: The maximum number of cells at one position.
            config: The chunk size.
        """
        from pyspark.sql import functions as F

        from garf_spark.execution.expressions import to_column

        assert table.position_column
        self.rows_per_chunk = config.compute_rows_per_chunk(row_count, size_bytes, column_count)
        self._column_names = table.columns
        self._directory = directory
        self._is_partitioned = row_count > self.rows_per_chunk
        self._cached_index = -1
        self._cached_chunk: pa.Table | None = None
        columns = [to_column(name).alias(f"c{index}") for index, name in enumerate(table.columns)]
        dataframe = table.dataframe.select(to_column(table.position_column).alias("position"), *columns)
        if self._is_partitioned:
            chunked = dataframe.withColumn("chunk", F.floor(F.col("position") / self.rows_per_chunk))
            chunked.repartition("chunk").write.partitionBy("chunk").parquet(to_spark_path(directory))
        else:
            dataframe.write.parquet(to_spark_path(directory))

    def read_range(self, start: int, stop: int) -> tuple[np.ndarray, pa.Table | None]:
        """Return the offsets from `start`, and the rows or None, for the positions `start` to `stop` - 1."""
        slices = []
        for chunk_index in range(start // self.rows_per_chunk, (stop - 1) // self.rows_per_chunk + 1):
            chunk = self._load_chunk(chunk_index)
            if chunk is not None:
                slice_start, slice_stop = np.searchsorted(chunk["position"].to_numpy(), [start, stop])
                slices.append(chunk.slice(slice_start, slice_stop - slice_start))
        if not sum(map(len, slices)):
            return np.empty(0, np.int64), None
        rows = pa.concat_tables(slices)
        return rows["position"].to_numpy() - start, rows.remove_column(0).rename_columns(self._column_names)

    def _load_chunk(self, chunk_index: int) -> pa.Table | None:
        """Return a chunk sorted by position, or None if it has no file. The last one is cached."""
        if self._cached_index != chunk_index:
            directory = self._directory
            if self._is_partitioned:
                directory = join_path(directory, f"chunk={chunk_index}")
            names = files.list_directory(directory) if files.path_exists(directory) else []
            tables = [
                open_parquet(join_path(directory, name)).read() for name in names if name.endswith(".parquet")
            ]
            self._cached_chunk = (
                pa.concat_tables(tables).sort_by("position").combine_chunks() if tables else None
            )
            self._cached_index = chunk_index
        return self._cached_chunk
