"""The properties of a column that rules depend on."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class ColumnRole(StrEnum):
    """How rules may use a column. Models and summaries store these values."""

    KEY = "key"
    CATEGORY = "category"
    MEASURE = "measure"
    FREE_TEXT = "free text"
    PASSED_THROUGH = "passed through"


@dataclass(frozen=True)
class ColumnProfile:
    """The type, role and statistics of one column."""

    name: str
    # Spark's name of the type, as `DataType.simpleString` returns it.
    data_type: str
    role: ColumnRole
    is_repairable: bool
    # The number of distinct non-blank values; an estimate if the table is larger than the sample.
    distinct_count: int
    is_numeric: bool
    is_temporal: bool
    # For a temporal column of type string, its keys in `core.date_syntax.DATE_FORMATS`.
    date_formats: tuple[str, ...] = ()
    # Of the non-blank values, in characters.
    mean_length: int = 16
