"""Spark expressions that hash a table's rows, convert them to text, and collect them with a size limit."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.core.arrays import to_object_array
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.expressions import to_column, to_text_column
from garf_spark.execution.limits import MAX_CELL_BYTES
from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.column_selection import TEXT_TYPES, is_column_read

# In a larger row, each cell is limited to an equal fraction of this size.
MAX_ROW_BYTES = 16_384
# The lower bound of that limit, for very wide tables.
MIN_CELL_BYTES = 64


class TableProjection:
    """The columns that the engine reads, renamed to their indices so that no internal name collides.

    Args:
        table: The input.
        fields: Its columns, as `get_validated_fields` returns them.
        settings: Provides `seed`, `by` and `exclude`.
    """

    def __init__(self, table: SparkTable, fields: Sequence[T.StructField], settings: Settings) -> None:
        self.column_count = len(fields)
        self.seed = settings.seed
        self.tenant_columns = [index for index, field in enumerate(fields) if field.name in settings.by]
        self._field_by_column = {
            index: field for index, field in enumerate(fields) if is_column_read(field, settings)
        }
        self._string_columns = {
            index for index, field in self._field_by_column.items() if isinstance(field.dataType, TEXT_TYPES)
        }
        self.dataframe = table.dataframe.select(
            *(to_column(field.name).alias(str(index)) for index, field in self._field_by_column.items())
        )

    def to_text_array(self, blank_columns: Collection[int] = ()) -> Column:
        """Return the row as one array of strings, `cells`, with unread columns and `blank_columns` empty.

        Unlike one output column per input column, an array keeps the plan small at any width.
        """
        text_by_column = {
            index: to_text_column(str(index), field.dataType.simpleString())
            for index, field in self._field_by_column.items()
            if index not in blank_columns
        }
        elements = (
            text_by_column[index] if index in text_by_column else F.lit("")
            for index in range(self.column_count)
        )
        return F.array(*elements).alias("cells")

    def hash_columns(self, column_indices: Sequence[int], salt: int) -> Column:
        """Return a 64-bit hash of the seed, `salt` and the values in `column_indices`."""
        operands = [F.lit(self.seed), F.lit(salt)]
        for index in column_indices:
            name = str(index)
            if index in self._string_columns:
                operands.append(to_text_column(name))
            else:
                # xxhash64 skips nulls, so (null, 1) would otherwise hash like (1, null).
                operands += [to_column(name), to_column(name).isNull()]
        return F.xxhash64(*operands)

    def hash_row(self) -> Column:
        """Return a 64-bit hash of the seed and all columns that the engine reads."""
        return self.hash_columns(list(self._field_by_column), salt=-1)

    def has_oversized_cell(self) -> Column:
        """Return whether the row has a string of more than MAX_CELL_BYTES."""
        sizes = [F.octet_length(to_column(str(index))) for index in sorted(self._string_columns)]
        # `greatest` requires two operands.
        return F.greatest(F.lit(0), F.lit(0), *sizes) > MAX_CELL_BYTES

    def mask_oversized_cells(self, dataframe: DataFrame) -> DataFrame:
        """Return `dataframe` with null for each element of its array `cells` that is too large to collect."""
        row_bytes = F.aggregate(
            "cells", F.lit(0), lambda total, cell: total + F.coalesce(F.octet_length(cell), F.lit(0))
        )
        large_row_cells = _mask_cells(max(MIN_CELL_BYTES, MAX_ROW_BYTES // self.column_count))
        return dataframe.withColumn("cells", _mask_cells(MAX_CELL_BYTES)).withColumn(
            "cells", F.when(row_bytes <= MAX_ROW_BYTES, F.col("cells")).otherwise(large_row_cells)
        )

    def collect_rows(self, dataframe: DataFrame) -> pd.DataFrame:
        """Collect `dataframe`. Its array `cells` becomes columns labeled by index; others keep their name."""
        rows = collect_arrow(dataframe)
        try:
            values = to_object_array(pc.list_flatten(rows["cells"])) if len(rows) else np.empty(0, object)
        except pa.ArrowException as error:
            raise GarfError(
                f"A string column contains bytes that are not UTF-8 ({str(error)[:80]!r}). "
                "Decode the column with its actual encoding, or name it in --exclude."
            ) from error
        cells = pd.DataFrame(values.reshape(len(rows), self.column_count), dtype=object)
        return cells.assign(**{name: rows[name].to_numpy() for name in rows.column_names if name != "cells"})

    def find_oversized_columns(self, rows: pd.DataFrame) -> set[int]:
        """Return the indices of the columns with a masked cell in the collected `rows`."""
        return {index for index in range(self.column_count) if rows[index].isna().any()}

    def find_long_columns(self, rows: pd.DataFrame) -> set[int]:
        """Return the indices of the columns whose non-blank cells in `rows` are mostly masked."""
        columns = ((index, rows[index]) for index in range(self.column_count))
        return {index for index, cells in columns if 2 * cells.isna().sum() > (cells != "").sum()}


def _mask_cells(max_bytes: int) -> Column:
    return F.transform("cells", lambda cell: F.when(F.octet_length(cell) <= max_bytes, cell))


def combine_with_or(*conditions: Column) -> Column:
    """Return the disjunction of `conditions` as a flat expression. A chain is too deep for the planner."""
    # Spark derives constraints from a deterministic filter, and doubles them for each renamed column in it.
    nondeterministic_false = F.spark_partition_id() < 0
    return F.greatest(nondeterministic_false, *conditions)


def is_hash_sampled(hash_column: Column, fraction: float) -> Column:
    """Return whether `hash_column` is in the lowest `fraction` of the signed 64-bit range."""
    return hash_column <= min(int(fraction * 2**64) - 2**63, 2**63 - 1)
