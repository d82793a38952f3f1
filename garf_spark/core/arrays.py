"""Operations on numpy and Arrow arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Array = npt.NDArray[Any]
Record = TypeVar("Record")


def to_numpy(array: pa.Array) -> Array:
    """Convert `array` to numpy. The result is a read-only view where no copy is needed."""
    result: Array = array.to_numpy(zero_copy_only=False)
    return result


def to_string_array(values: Any) -> pa.Array:
    """Convert the sequence `values` to an Arrow array of type string."""
    return pa.array(values, pa.string())


def to_object_array(values: pa.Array | pa.ChunkedArray) -> Array:
    """Convert `values` to Python strings and None, with any pandas version. Equal values share an object."""
    distinct_values = pc.unique(values)
    indices = np.asarray(pc.index_in(values, distinct_values), dtype=np.intp)
    result: Array = np.array(distinct_values, dtype=object)[indices]
    return result


def find_indices(values: pa.Array, value_set: pa.Array) -> Array:
    """Return the index in `value_set` of each of `values`, or -1 if it is absent."""
    return to_numpy(pc.fill_null(pc.index_in(values, value_set=value_set), -1))


def is_in_sorted(values: Array, sorted_values: Array) -> Array:
    """Return whether each of `values` is among `sorted_values`, by binary search."""
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    result: Array = sorted_values.take(np.searchsorted(sorted_values, values), mode="clip") == values
    return result


def look_up_values(values: pa.Array, keys: pa.Array, mapped_values: Array, default: float) -> Array:
    """Map `values` through the table `keys` -> `mapped_values`. An absent key maps to `default`."""
    result: Array = np.append(mapped_values, default)[find_indices(values, keys)]
    return result


def factorize_values(values: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct `values`, and the index of each value among them."""
    encoded = pc.dictionary_encode(values)
    return encoded.dictionary, to_numpy(encoded.indices)


def count_values(values: pa.Array) -> tuple[pa.Array, Array]:
    """Return the distinct non-blank `values` and their counts, by descending count and then by value."""
    value_counts = pc.value_counts(values.filter(pc.not_equal(values, "")))
    table = pa.table({"value": value_counts.field("values"), "count": value_counts.field("counts")})
    order = pc.sort_indices(table, sort_keys=[("count", "descending"), ("value", "ascending")])
    return value_counts.field("values").take(order), to_numpy(value_counts.field("counts").take(order))


def compute_group_minima(groups: Array, values: Array, group_count: int, default: float = np.inf) -> Array:
    """Return, for each index below `group_count`, the minimum of `default` and its `values` in `groups`."""
    result = np.full(group_count, default, np.float64)
    np.minimum.at(result, groups, values)
    return result


def find_first_per_group(groups: Array, *sort_keys: Array) -> Array:
    """Return the index of the first row of each of `groups`, in ascending order of `sort_keys`."""
    order = np.lexsort((*reversed(sort_keys), groups))
    is_first = np.ones(len(order), bool)
    is_first[1:] = groups[order][1:] != groups[order][:-1]
    result: Array = order[is_first]
    return result


def replace_rows(values: pa.Array, row_indices: Array, new_values: pa.Array) -> pa.Array:
    """Return a copy of `values` with `new_values` at `row_indices`."""
    source_indices = np.arange(len(values))
    source_indices[row_indices] = len(values) + np.arange(len(row_indices))
    return pa.concat_arrays([values, new_values]).take(source_indices)


def concatenate_strings(*operands: pa.Array | str) -> pa.Array:
    """Concatenate `operands` element-wise."""
    return pc.binary_join_element_wise(*operands, "")


def concatenate_records(records: Sequence[Record]) -> Record:
    """Concatenate `records`, dataclasses of one type whose fields are all arrays, field by field."""
    arrays_by_field = zip(*(vars(record).values() for record in records), strict=True)
    fields = (
        pa.concat_arrays(arrays) if isinstance(arrays[0], pa.Array) else np.concatenate(arrays)
        for arrays in arrays_by_field
    )
    return type(records[0])(*fields)
