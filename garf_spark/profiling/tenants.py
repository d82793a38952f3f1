"""Keeps the values of different tenants distinct. A tenant is a value of the columns in `Settings.by`."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import to_numpy, to_string_array


def prefix_with_tenant(tenant_values: Sequence[pa.Array], values: pa.Array) -> pa.Array:
    """Prefix each non-blank element of `values` with its row's `tenant_values`, one array per column."""
    return pc.if_else(pc.equal(values, ""), "", pc.binary_join_element_wise(*tenant_values, values, "\x1f"))


def prefix_rows_with_tenant(rows: pd.DataFrame, tenant_columns: Sequence[int]) -> pd.DataFrame:
    """Prefix each non-blank cell of `rows` with the row's values in `tenant_columns`."""
    if not tenant_columns:
        return rows
    tenant_values = [to_string_array(rows[column]) for column in tenant_columns]
    prefixed_columns = {
        column: to_numpy(prefix_with_tenant(tenant_values, to_string_array(rows[column])))
        for column in rows.columns
    }
    return pd.DataFrame(prefixed_columns, rows.index)


def estimate_tenant_fraction(rows: pd.DataFrame, tenant_columns: Sequence[int]) -> float:
    """Return the probability that two of the uniformly sampled `rows` are equal in `tenant_columns`."""
    if not tenant_columns or not len(rows):
        return 1.0
    return float(((rows.groupby(list(tenant_columns)).size() / len(rows)) ** 2).sum())
