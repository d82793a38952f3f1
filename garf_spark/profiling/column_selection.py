"""Decides which columns are read and repaired, and validates the settings that name columns."""

from __future__ import annotations

from collections.abc import Collection

from pyspark.sql import types as T

from garf_spark.core.errors import GarfError
from garf_spark.core.names import find_case_collision, suggest_name
from garf_spark.core.settings import Settings
from garf_spark.execution.limits import MAX_COLUMNS
from garf_spark.execution.table import SparkTable

TIME_TYPES = (T.DateType, T.TimestampType, T.TimestampNTZType)
TEXT_TYPES = (T.StringType, T.CharType, T.VarcharType)
SCALAR_TYPES = (*TEXT_TYPES, *TIME_TYPES, T.NumericType, T.BooleanType)


def get_validated_fields(table: SparkTable, settings: Settings) -> list[T.StructField]:
    """Return the user's columns of `table`, sorted by name so that results do not depend on their order.

    Raises:
        GarfError: The column names are unusable, or `settings` name a missing or unsuitable column.
    """
    fields = sorted(table.fields, key=lambda field: field.name)
    validate_column_names([field.name for field in fields])
    _validate_column_settings(fields, table.absent_fields, settings)
    return fields


def is_column_read(field: T.StructField, settings: Settings) -> bool:
    """Return whether the engine reads `field`: it has a scalar type and is not in `settings.exclude`."""
    return isinstance(field.dataType, SCALAR_TYPES) and field.name not in settings.exclude


def is_column_repairable(name: str, table: SparkTable, settings: Settings) -> bool:
    """Return whether `settings` allow changes to the column `name` of `table`."""
    if name in settings.by:
        return False
    if settings.columns:
        return name in settings.columns
    return name not in settings.key and name not in table.partition_columns


def validate_column_names(names: list[str]) -> None:
    """Raise GarfError if `names` is empty, exceeds MAX_COLUMNS, or has names that differ only in case."""
    if not names:
        raise GarfError("The table has no columns; check that the input has a header or a schema.")
    if len(names) > MAX_COLUMNS:
        raise GarfError(
            f"The table has {len(names):,} columns and the limit is {MAX_COLUMNS:,}; "
            "select the columns to clean first."
        )
    if collision := find_case_collision(names):
        raise GarfError(
            f"Spark cannot distinguish the columns {collision[0]!r} and {collision[1]!r}; rename one."
        )


def _validate_column_settings(
    fields: list[T.StructField], absent_fields: Collection[str], settings: Settings
) -> None:
    names = [field.name for field in fields]
    for setting_name in ("key", "by", "columns", "exclude"):
        for name in getattr(settings, setting_name):
            is_optional = setting_name in ("columns", "exclude") and name in absent_fields
            if name not in names and not is_optional:
                raise GarfError(
                    f"--{setting_name} names {name!r}, which is not a column. {suggest_name(name, names)}"
                )
    for field in fields:
        if field.name in settings.by and not is_column_read(field, settings):
            raise GarfError(
                f"--by names {field.name!r}, which is excluded or has no scalar type; choose another column."
            )
        if field.name in settings.columns and not isinstance(field.dataType, SCALAR_TYPES):
            raise GarfError(
                f"--columns names {field.name!r}, but {field.dataType.typeName()} columns cannot be "
                "repaired; remove it, or convert it to scalar columns first."
            )
