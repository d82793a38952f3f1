"""The `max_changes` setting, which stops a run after the audit and before any table is written."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import TooManyChangesError
from garf_spark.core.settings import Settings

if TYPE_CHECKING:
    from garf_spark.execution.table import SparkTable

DEFAULT_IN_PLACE_LIMIT = "5%"


def compute_change_limit(table: SparkTable, summary: Mapping[str, Any], settings: Settings) -> int | None:
    """Return the maximum number of cells of `table` that the run of `summary` may change, if there is one.

    A percentage refers to the rows that match `settings.where`. Otherwise a large table would mask a
    corrupted partition.
    """
    limit = settings.max_changes
    if limit is None and settings.in_place:
        limit = DEFAULT_IN_PLACE_LIMIT
    if not isinstance(limit, str):
        return limit
    row_count = summary["rows"]
    if settings.where:
        row_count = table.dataframe.where(table.parse_where_condition(settings.where)).count()
    return int(float(limit.removesuffix("%")) * row_count * len(summary["columns"]) / 100)


def raise_if_stopped(summary: Mapping[str, Any], output_directory: str) -> None:
    """Raise TooManyChangesError if the `summary` of the run in `output_directory` exceeds the limit."""
    if summary["stopped"]:
        raise TooManyChangesError(
            f"The run would change {summary['cells_changed']:,} of the cells and the limit is "
            f"{summary['max_changes']:,}, so no table was written. Read the report in {output_directory}, "
            "then run it again with a higher --max-changes and --overwrite."
        )
