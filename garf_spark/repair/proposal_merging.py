"""Combines the normalization of a cell with the repair that co-cleaning proposed for its normalized value."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.proposals import is_applied
from garf_spark.core.arrays import factorize_values, find_indices, replace_rows, to_numpy
from garf_spark.counting.distinct_tuples import contains_digest
from garf_spark.execution import columnar
from garf_spark.execution.columnar import ColumnTable


def drop_long_cells(proposals: ColumnTable) -> ColumnTable:
    """Drop the `proposals` with a digest: a long cell is never changed, and its digest is not a value."""
    is_long = contains_digest(proposals["old"]) | contains_digest(proposals["new"])
    return columnar.filter_rows(proposals, ~is_long)


def merge_proposal_tables(
    repairs: list[ColumnTable], normalizations: list[ColumnTable], threshold: float
) -> ColumnTable:
    """Apply `merge_proposals` with `threshold` to `repairs` and `normalizations`. One list may be empty."""
    if not repairs or not normalizations:
        return columnar.concat_tables(repairs or normalizations)
    return merge_proposals(columnar.concat_tables(repairs), columnar.concat_tables(normalizations), threshold)


def merge_proposals(repairs: ColumnTable, normalizations: ColumnTable, threshold: float) -> ColumnTable:
    """Return both tables as one, with at most one applied proposal for each cell of a tuple.

    A repair gets the input value as `old`. If it is applied, it supersedes the normalization. A suggestion is
    listed beside an applied normalization, since all cells of one form must change.

    Args:
        repairs: JOIN_PROPOSALS.
        normalizations: The JOIN_NORMALIZATIONS of the same partition.
        threshold: The minimum probability of a proposal that is applied.
    """
    repair_count = columnar.count_rows(repairs)
    proposals = columnar.concat_tables([repairs, normalizations])
    cell_codes = pa.array(
        columnar.combine_codes(
            factorize_values(proposals["hash_high"])[1], to_numpy(proposals["column_index"])
        )
    )
    matches = find_indices(cell_codes[:repair_count], cell_codes[repair_count:])
    repair_indices = np.flatnonzero(matches >= 0)
    normalization_indices = matches[repair_indices] + repair_count
    input_values = proposals["old"].take(normalization_indices)
    proposals["old"] = replace_rows(proposals["old"], repair_indices, input_values)
    # A repair may restore the input value.
    is_retained = ~to_numpy(pc.equal(proposals["old"], proposals["new"]).fill_null(False))
    is_change = is_applied(proposals, threshold)
    is_retained[normalization_indices[is_change[repair_indices] | ~is_change[normalization_indices]]] = False
    return columnar.filter_rows(proposals, is_retained)
