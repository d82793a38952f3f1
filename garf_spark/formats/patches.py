"""Cell updates for a writer that streams its input and replaces only the changed cells.

All other cells then bypass Spark and every type conversion.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.field_paths import name_paths
from garf_spark.execution.text_cast import cast_new_value
from garf_spark.formats.chunks import OrderedRowReader
from garf_spark.formats.io_config import IoConfig

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class RepairedTable:
    """A cleaned table, both in full and as its difference from the input.

    Attributes:
        dataframe: The cleaned table.
        changed_columns: The names of the columns and struct fields in which it differs from the input.
        changed_cells: The row offset, column name and new text of each changed cell, in this order. None
            unless the input has a position column or a row locator.
    """

    dataframe: DataFrame
    changed_columns: Collection[str]
    changed_cells: DataFrame | None = None


class ColumnPatch(NamedTuple):
    """New values for some rows of one column. Null clears a cell."""

    column_name: str
    row_indices: np.ndarray
    values: pa.Array


class PatchReader:
    """Reads the changed cells of a table by row range, in their columns' types, without a Spark session."""

    def __init__(
        self, repaired: RepairedTable, row_count: int, size_bytes: int, directory: str, config: IoConfig
    ) -> None:
        """Materialize the changed cells with one Spark action.

        Args:
            repaired: A table with `changed_cells`.
            row_count: The number of rows of the input.
            size_bytes: The uncompressed size of the input.
            directory: A new scratch directory for the cells.
            config: The chunk size.
        """
        from pyspark.sql import functions as F

        from garf_spark.execution.struct_columns import list_leaf_fields
        from garf_spark.execution.table import SparkTable

        assert repaired.changed_cells is not None
        leaves = list_leaf_fields(repaired.dataframe.schema)
        path_by_name = name_paths(leaves)
        type_by_name = {name: leaves[path_by_name[name]].dataType for name in repaired.changed_columns}
        # One value column for each type, not for each name, so that the cells of a wide table stay narrow.
        alias_by_type = {
            data_type: str(index) for index, data_type in enumerate(dict.fromkeys(type_by_name.values()))
        }
        self._alias_by_name = {name: alias_by_type[data_type] for name, data_type in type_by_name.items()}
        value_columns = []
        write_flags = []
        for data_type, alias in alias_by_type.items():
            has_type = F.col("column").isin(
                [name for name in type_by_name if type_by_name[name] == data_type]
            )
            value, is_written = cast_new_value(F.when(has_type, F.col("new")), data_type)
            value_columns.append(value.alias(alias))
            write_flags.append(is_written)
        cells = repaired.changed_cells.toDF("row_index", "column", "new")
        cells = cells.where(F.greatest(F.lit(False), *write_flags))
        table = SparkTable(cells.select("row_index", "column", *value_columns), "row_index")
        self._cell_reader = OrderedRowReader(
            table, row_count, size_bytes, directory, len(type_by_name), config
        )

    def read_range(self, start: int, stop: int) -> Iterator[ColumnPatch]:
        """Yield the patches of the rows `start` to `stop` - 1, with row indices relative to `start`."""
        row_indices, cells = self._cell_reader.read_range(start, stop)
        if cells is None:
            return
        encoded_names = pc.dictionary_encode(cells["column"].combine_chunks())
        code_by_name = {name: code for code, name in enumerate(encoded_names.dictionary.to_pylist())}
        for name, alias in self._alias_by_name.items():
            if name in code_by_name:
                cell_indices = np.flatnonzero(encoded_names.indices.to_numpy() == code_by_name[name])
                values = cells[alias].take(cell_indices).combine_chunks()
                yield ColumnPatch(name, row_indices[cell_indices], values)

    def find_changed_columns(self, start: int, stop: int) -> set[str]:
        """Return the names of the columns that change in the rows `start` to `stop` - 1."""
        rows_per_chunk = self._cell_reader.rows_per_chunk
        return {
            patch.column_name
            for chunk_start in range(start, stop, rows_per_chunk)
            for patch in self.read_range(chunk_start, min(chunk_start + rows_per_chunk, stop))
        }
