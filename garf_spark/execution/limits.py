"""Limits on the width of an input. An input that exceeds one is rejected before Spark reads it."""

from __future__ import annotations

from garf_spark.core.errors import GarfError

MAX_COLUMNS = 1_000
MAX_RECORD_BYTES = 128 << 20
# A longer cell is not rejected: it is never changed, and never copied into another cell.
MAX_CELL_BYTES = 4_096


def validate_column_count(column_count: int, path: str) -> None:
    """Raise a GarfError that names the input `path` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise GarfError(
            f"{path} has {column_count:,} columns or more, and the limit is {MAX_COLUMNS:,}. "
            "Remove the columns that do not need cleaning from the input."
        )
