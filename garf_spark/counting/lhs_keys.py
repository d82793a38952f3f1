"""LHS keys: the tenant values and the left-hand side values of a tuple, encoded as one string."""

from __future__ import annotations

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.plan import DependencyPlan

# A value that contains the separator matches no rule with several key columns.
KEY_SEPARATOR = "\x1f"
_EMPTY_LHS_VALUE = "*"


def encode_lhs_keys(tuples: ColumnTable, lhs: tuple[int, ...], tenant_columns: tuple[int, ...]) -> pa.Array:
    """Return the key of each of `tuples` over `tenant_columns` and `lhs`, or "" if no rule can match it."""
    values = [tuples[str(column)] for column in (*tenant_columns, *lhs)]
    if not lhs:
        values.append(pa.repeat(_EMPTY_LHS_VALUE, columnar.count_rows(tuples)))
    if len(values) == 1:
        return values[0]
    invalid_masks = [
        *(pc.equal(column_values, "") for column_values in values[len(tenant_columns) :]),
        *(pc.match_substring(column_values, KEY_SEPARATOR) for column_values in values),
    ]
    return pc.if_else(reduce(pc.or_, invalid_masks), "", pc.binary_join_element_wise(*values, KEY_SEPARATOR))


def decode_lhs_keys(keys: pa.Array, plan: DependencyPlan, dependency_index: int) -> dict[int, pa.Array]:
    """Split the `keys` of the dependency of `plan` at `dependency_index`, by ascending column index."""
    lhs = plan.dependencies[dependency_index].lhs
    if len(lhs) == 1 and not plan.tenant_columns:
        return {lhs[0]: keys}
    segments = pc.split_pattern(keys, KEY_SEPARATOR)
    segment_by_column = {column: index for index, column in enumerate((*plan.tenant_columns, *lhs))}
    return {column: pc.list_element(segments, index) for column, index in sorted(segment_by_column.items())}


def hash_lhs_keys(tuples: ColumnTable, plan: DependencyPlan, column_group: int) -> dict[int, Array]:
    """Hash the distinct keys of `tuples` for each dependency of `column_group` but `plan`'s refinements."""
    return {
        index: partitioning.hash_strings(
            pc.unique(encode_lhs_keys(tuples, plan.dependencies[index].lhs, plan.tenant_columns))
        )
        for index in plan.get_dependency_indices(column_group)
        if index not in plan.parent_by_refinement
    }
