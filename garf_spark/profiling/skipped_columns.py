"""Messages about the columns that no rule reads, with the reason for each."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import types as T

from garf_spark.core.settings import Settings
from garf_spark.execution.limits import MAX_CELL_BYTES, MAX_COLUMNS
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.column_selection import SCALAR_TYPES
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole

MAX_LISTED_COLUMNS = 10


def describe_skipped_columns(
    table: SparkTable, profiles: Sequence[ColumnProfile], settings: Settings
) -> list[str]:
    """Return one message per reason for which `profiles` skip columns of `table`.

    The columns in `settings.exclude` are not reported.
    """
    profile_by_name = {profile.name: profile for profile in profiles}
    names_by_reason: dict[str, list[str]] = {}
    for field in table.fields:
        is_excluded = field.name in settings.exclude
        if not is_excluded and (reason := _find_skip_reason(field, profile_by_name.get(field.name))):
            names_by_reason.setdefault(reason, []).append(repr(field.name))
    return [f"Skipped {_format_column_list(names)}: {reason}." for reason, names in names_by_reason.items()]


def _find_skip_reason(field: T.StructField, profile: ColumnProfile | None) -> str | None:
    if profile and profile.role is not ColumnRole.PASSED_THROUGH:
        return None
    if isinstance(field.dataType, T.StructType):
        return (
            "a struct passes through if the model has not learned its fields, or if they are not scalar, are "
            f"ambiguous in Spark, or exceed the limit of {MAX_COLUMNS:,} columns"
        )
    if not isinstance(field.dataType, (*SCALAR_TYPES, T.NullType)):
        return "rules read text, numbers, booleans, dates and timestamps, and no nested, binary or other type"
    if profile is None:
        return "the model was learned without such a column"
    if profile.mean_length >= MAX_CELL_BYTES:
        return "most cells are too long for rules"
    return "the sample that the rules were learned from had no value there"


def _format_column_list(names: list[str]) -> str:
    omitted_count = len(names) - MAX_LISTED_COLUMNS
    name_list = ", ".join(names[:MAX_LISTED_COLUMNS])
    name_list += f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return f"column{'s' if len(names) > 1 else ''} {name_list}"
