"""The number of changes and suggestions in each column, for the summary."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.execution import columnar
from garf_spark.execution.block_types import COLUMN_TOTALS
from garf_spark.execution.blocks import Block, select_tables
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.defects import is_defect

# Probabilities are summed in fixed point, so that the partitioning cannot change a total.
PROBABILITY_SCALE = 1_000_000


@dataclass(frozen=True)
class ColumnTotals:
    """The totals of one column that has proposals.

    Attributes:
        column_index: The column.
        counts: The sum of each count of COLUMN_TOTALS.
    """

    column_index: int
    counts: Counter[str]


def aggregate_by_column(matches: ColumnTable, is_change: Array, is_forced: Array) -> ColumnTable:
    """Return the COLUMN_TOTALS of one row partition.

    Args:
        matches: The partition's ROW_MATCHES.
        is_change: Whether each match is applied.
        is_forced: Whether a user rule forced it.
    """
    error_probability = 1 - to_numpy(matches["probability"])
    weights = {
        "changed": is_change,
        "suggested": ~is_change,
        "defects": ~is_change & is_defect(matches),
        "forced": is_forced,
        "forced_over_time": is_forced & to_numpy(matches["changed_over_time"]),
        "scaled_expected_wrong": is_change * np.rint(error_probability * PROBABILITY_SCALE).astype(np.int64),
    }
    for change_type in ChangeType:
        has_type = to_numpy(pc.equal(matches["change_type"], change_type.value))
        weights[f"{change_type}_changed"] = has_type & is_change
        weights[f"{change_type}_suggested"] = has_type & ~is_change
    column_indices, codes = np.unique(to_numpy(matches["column_index"]), return_inverse=True)
    copies = to_numpy(matches["copies"])
    return columnar.create_table(
        column_index=column_indices,
        **{
            name: columnar.sum_by_code(codes, copies * weight, len(column_indices))
            for name, weight in weights.items()
        },
    )


def sum_column_totals(blocks: Sequence[Block]) -> list[ColumnTotals]:
    """Combine the COLUMN_TOTALS in `blocks`, which come from all partitions."""
    counts_by_column: dict[int, Counter[str]] = defaultdict(Counter)
    for table in select_tables(blocks, COLUMN_TOTALS):
        for row in pa.table(table).to_pylist():
            column_index = row.pop("column_index")
            counts_by_column[column_index].update(row)
    return [ColumnTotals(column_index, counts) for column_index, counts in counts_by_column.items()]
