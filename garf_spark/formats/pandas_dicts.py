"""Reads and replaces the values of the dicts in a pandas column, which rules treat as a struct."""

from __future__ import annotations

from copy import copy
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.field_paths import FieldPath, is_sparse_map
from garf_spark.execution.limits import MAX_COLUMNS


def list_dict_keys(series: pd.Series) -> list[str]:
    """Return the keys in `series`, if its cells are missing or dicts with string keys, and are not maps."""
    arrow_type = getattr(series.dtype, "pyarrow_dtype", pa.null())
    if series.dtype != object and not pa.types.is_struct(arrow_type):
        return []
    cells = series.dropna()
    if not all(isinstance(cell, dict) for cell in cells):
        return []
    keys = list(dict.fromkeys(chain.from_iterable(cells)))
    is_map = len(keys) > MAX_COLUMNS or is_sparse_map(len(keys), len(cells), sum(map(len, cells)))
    return keys if not is_map and all(isinstance(key, str) for key in keys) else []


def read_dict_values(series: pd.Series, keys: FieldPath) -> pd.Series:
    """Return the values at the relative path `keys` in the dicts of `series`, or None where there is none."""
    for key in keys:
        values = (cell.get(key) if isinstance(cell, dict) else None for cell in series)
        series = pd.Series(np.fromiter(values, object, len(series)), dtype=object)
    return series


def replace_dict_values(
    series: pd.Series, keys: FieldPath, positions: np.ndarray, values: pd.Series
) -> pd.Series:
    """Return `series` with copies of the dicts at `positions`, in which the path `keys` has a new value.

    Args:
        series: A column of dicts, which are not modified.
        keys: The relative path of the values. The dicts on it exist at `positions`.
        positions: The rows to change.
        values: The values at `keys` for all rows.
    """
    cells = np.fromiter(series, object, len(series))
    for position, value in zip(positions, values.iloc[positions], strict=True):
        cells[position] = _copy_with_value(cells[position], keys, value)
    if series.dtype == object:
        return pd.Series(cells, index=series.index, dtype=object)
    structs = pa.array(cells, series.dtype.pyarrow_dtype, from_pandas=True)
    return pd.Series(pd.arrays.ArrowExtensionArray(structs), index=series.index)


def _copy_with_value(cell: dict[str, object], keys: FieldPath, value: object) -> dict[str, object]:
    copied_cell = copy(cell)
    child = cell.get(keys[0])
    copied_cell[keys[0]] = _copy_with_value(child, keys[1:], value) if isinstance(child, dict) else value
    return copied_cell
