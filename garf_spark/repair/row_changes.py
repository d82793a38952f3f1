"""What a MERGE needs to know about each repaired row, from the pass that finds those rows."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F

from garf_spark.core.arrays import Array, factorize_values
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.expressions import to_column
from garf_spark.execution.table import SparkTable
from garf_spark.lake.merge import build_fingerprint
from garf_spark.lake.sql import quote_identifier
from garf_spark.profiling.column_selection import SCALAR_TYPES


def list_guarded_columns(table: SparkTable) -> list[str]:
    """Return all scalar columns of `table`, since any cell of a row may have been evidence for its repair."""
    return [field.name for field in table.fields if isinstance(field.dataType, SCALAR_TYPES)]


def create_guard_columns(table: SparkTable) -> dict[str, Column]:
    """Return the columns `guard` and `partition_values` of ROW_CHANGES, or none unless `table` is merged."""
    names = table.merge_partition_columns
    if names is None:
        return {}
    texts = [
        F.when(to_column(name).isNotNull(), text)
        for name, text in zip(names, table.to_text_columns(names), strict=True)
    ]
    return {
        "guard": F.expr(build_fingerprint(map(quote_identifier, list_guarded_columns(table)))),
        "partition_values": F.to_json(F.array(*texts)) if texts else F.lit(None).cast("string"),
    }


def create_row_changes(matches: ColumnTable, column_names: pa.Array, is_change: Array) -> ColumnTable:
    """Return the table of a ROW_CHANGES block.

    Args:
        matches: All ROW_MATCHES of some rows, with the columns of `create_guard_columns`.
        column_names: The column name of each match.
        is_change: Whether each match is applied.
    """
    change_indices = np.flatnonzero(is_change)
    row_keys, row_codes = factorize_values(matches["row"].take(change_indices))
    indices_by_row = columnar.collect_lists(row_codes, pa.array(change_indices), len(row_keys))
    indices = indices_by_row.flatten()
    old_values = pc.if_else(matches["was_null"], pa.scalar(None, pa.string()), matches["old"])
    return columnar.take_rows(
        columnar.select_columns(matches, "row", "guard", "partition_values"),
        change_indices[columnar.select_representatives(row_codes)],
    ) | {
        name: pa.MapArray.from_arrays(
            indices_by_row.offsets, column_names.take(indices), values.take(indices)
        )
        for name, values in (("old_values", old_values), ("new_values", matches["new"]))
    }
