"""The results of profiling a table."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from garf_spark.rules.column_profile import ColumnProfile

# A column with at least this `Cardinality.distinct_ratio` is a key.
MIN_KEY_DISTINCT_RATIO = 0.95


@dataclass(frozen=True)
class Cardinality:
    """The number of distinct non-blank values of a column, and its ratio to the non-blank rows."""

    distinct_count: int
    distinct_ratio: float


@dataclass(frozen=True)
class TableProfile:
    """The row count of a table, and the profile of each column."""

    row_count: int
    # Sorted by name. Every column index refers to this order.
    columns: tuple[ColumnProfile, ...]


@dataclass(frozen=True)
class TableSample:
    """Sorted rows as text, labeled by column index. For a small table, both samples are the whole table."""

    # A few rows from each of many groups, so that dependencies are detectable at any table size.
    grouped: pd.DataFrame
    uniform: pd.DataFrame
    # The indices of the columns in `Settings.by`.
    tenant_columns: tuple[int, ...] = ()
