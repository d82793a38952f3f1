"""Build change sets, from the repaired rows or as the inverse of another. See `lake.change_schema`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.settings import Settings
from garf_spark.engine.unique_key import validate_unique_key
from garf_spark.execution.expressions import get_char_lengths, to_column
from garf_spark.execution.spark_compat import add_join_hint
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import cast_new_value, cast_text_column
from garf_spark.lake.change_schema import ChangeColumns, is_exact_type
from garf_spark.lake.merge import INTEGER_DIGITS, build_fingerprint, measure_changes, pad_char
from garf_spark.lake.sql import check_names
from garf_spark.repair.row_changes import list_guarded_columns

# The rows whose keys are checked before any learning, which exposes a column that is no key at all.
PRECHECKED_ROW_COUNT = 100_000
_NULL_AFTER_COLUMN = "CAST(NULL AS BIGINT) AS after"
# The type widenings of Delta and Iceberg, apart from those to a decimal.
_WIDER_TYPES = {
    "tinyint": ("smallint", "int", "bigint", "double"),
    "smallint": ("int", "bigint", "double"),
    "int": ("bigint", "double"),
    "float": ("double",),
    "date": ("timestamp_ntz",),
}


def check_merge_key(table: SparkTable, settings: Settings) -> None:
    """Raise `GarfError` unless SQL can name all columns of `table`, and `settings.key` fits its first rows.

    The engine verifies the keys of the other rows while it counts them.
    """
    settings.validate_in_place()
    check_names(*table.columns)
    types = dict(table.dataframe.dtypes)
    for name in settings.key:
        if name not in types:
            raise GarfError(
                f"--key names {name!r}, which is not a column. {suggest_name(name, table.columns)}"
            )
        if not is_exact_type(types[name]):
            raise GarfError(
                f"The key {name!r} is of type {types[name]}. "
                "Set --key to string, integer, decimal, date or timestamp columns."
            )
    validate_unique_key(table.dataframe.coalesce(1).limit(PRECHECKED_ROW_COUNT), settings.key)


def build_change_set(
    table: SparkTable, row_changes: DataFrame, key: Sequence[str], changed_columns: Sequence[str]
) -> tuple[ChangeColumns, DataFrame]:
    """Build the change set of a run, without reading the table.

    Args:
        table: The snapshot that the run read, with its structs flattened.
        row_changes: The rows of ROW_CHANGES.
        key: The columns on which the MERGE joins.
        changed_columns: The columns that have an applied repair.

    Returns:
        The names behind the change set's positional columns, and the change set.
    """
    if repaired_keys := [name for name in key if name in changed_columns]:
        raise GarfError(
            f"The key {repaired_keys[0]!r} would be repaired. Set another --key, or --exclude that column."
        )
    schema = table.dataframe.schema
    types = dict(table.dataframe.dtypes)
    guarded_columns = list_guarded_columns(table)
    columns = ChangeColumns(
        list(key),
        list(table.merge_partition_columns or ()),
        list(changed_columns),
        guarded_columns,
        {name: types[name] for name in guarded_columns},
        {name: table.field_paths[name] for name in guarded_columns if name in table.field_paths},
    )
    key_texts = F.from_json("row", "array<string>") if len(key) > 1 else F.array("row")
    partition_texts = F.from_json("partition_values", "array<string>")
    sources = [
        *((f"k{index}", name, key_texts[index]) for index, name in enumerate(key)),
        *((f"p{index}", name, partition_texts[index]) for index, name in enumerate(columns.partition)),
        *((f"old{index}", name, F.col("old_values")[name]) for index, name in enumerate(changed_columns)),
    ]
    values = [cast_text_column(text, schema[name].dataType).alias(alias) for alias, name, text in sources]
    for index, name in enumerate(changed_columns):
        new_value, is_written = cast_new_value(F.col("new_values")[name], schema[name].dataType)
        values += [new_value.alias(f"new{index}"), is_written.alias(f"is_written{index}")]
    char_lengths = get_char_lengths(schema)
    return columns, row_changes.select("row", "guard", *values).selectExpr(
        "row",
        *_create_aliases("k", key),
        *_create_aliases("p", columns.partition),
        *(
            _build_change_struct(
                index,
                f"is_written{index}",
                f"old{index}",
                pad_char(f"new{index}", char_lengths.get(name)),
            )
            for index, name in enumerate(changed_columns)
        ),
        "guard",
        _NULL_AFTER_COLUMN,
        "true AS allowed",
    )


def build_reverse_changes(
    applied_changes: DataFrame,
    columns: ChangeColumns,
    current_rows: DataFrame,
    partition_columns: Sequence[str],
) -> tuple[ChangeColumns, DataFrame]:
    """Build the change set that undoes another.

    Args:
        applied_changes: The rows of the original change set that its MERGE changed.
        columns: The names behind the positional columns of `applied_changes`.
        current_rows: The table as it is now, with the struct fields of `columns` as columns.
        partition_columns: The source columns of the table's current partitioning.

    Returns:
        The names behind the new change set's positional columns, and that change set.
    """
    current_types = dict(current_rows.dtypes)
    types = get_restorable_types(columns, current_types)
    if missing_keys := [name for name in columns.key if name not in types]:
        raise GarfError(
            f"The key {missing_keys[0]!r} was dropped or has another type. Restore that column first."
        )
    applied_changes = _widen_values(applied_changes, columns, types)
    partition_columns = [name for name in partition_columns if is_exact_type(current_types[name])]
    # A fingerprint is comparable only if all its inputs still have their types.
    guarded_columns = columns.guarded if types == columns.types else []
    key_aliases = _create_aliases("k", columns.key)
    partition_aliases = _create_aliases("p", partition_columns)
    value_aliases = _create_aliases("v", guarded_columns)
    aliased_columns = zip(
        [*columns.key, *partition_columns, *guarded_columns],
        key_aliases + partition_aliases + value_aliases,
        strict=True,
    )
    current_values = current_rows.select(*(to_column(name).alias(alias) for name, alias in aliased_columns))
    size_bytes = measure_changes(applied_changes, columns).size_bytes
    applied_changes = applied_changes.drop(*_create_aliases("p", columns.partition))
    # If another writer has added a row with the same key, only an unmodified row is known to be the run's.
    fingerprint = build_fingerprint(value_aliases)
    is_unmodified = (
        f"{fingerprint} = {_build_changed_fingerprint(columns, guarded_columns, 'new')} "
        f"AND guard = {_build_changed_fingerprint(columns, guarded_columns, 'old')}"
    )
    matches = current_values.join(add_join_hint(applied_changes, size_bytes), key_aliases).selectExpr(
        "row", *partition_aliases, f"{fingerprint} AS fingerprint", f"{is_unmodified} AS is_unmodified"
    )
    match_counts = matches.groupBy("row").agg(
        F.count("*").alias("match_count"),
        F.count_if("is_unmodified").alias("unmodified_count"),
        *(F.max_by(alias, "is_unmodified").alias(alias) for alias in ("fingerprint", *partition_aliases)),
    )
    changes = applied_changes.join(match_counts, "row", "left")
    required_columns = {*columns.key, *columns.changed, *guarded_columns}
    types = {name: type_name for name, type_name in types.items() if name in required_columns}
    types |= {name: current_types[name] for name in partition_columns}
    reverse_columns = replace(columns, partition=partition_columns, guarded=guarded_columns, types=types)
    return reverse_columns, changes.selectExpr(
        "row",
        *key_aliases,
        *partition_aliases,
        *(
            _build_change_struct(index, f"c{index} IS NOT NULL", f"c{index}.new", f"c{index}.old")
            for index in range(len(columns.changed))
        ),
        "IF(match_count > 1, fingerprint, NULL) AS guard",
        _NULL_AFTER_COLUMN,
        "coalesce(match_count = 1 OR unmodified_count = 1, false) AS allowed",
    )


def get_restorable_types(columns: ChangeColumns, current_types: Mapping[str, str]) -> dict[str, str]:
    """Return the `current_types` of those `columns` whose type is unchanged or has been widened."""
    return {
        name: current_types[name]
        for name, type_name in columns.types.items()
        if name in current_types and _is_lossless_cast(type_name, current_types[name])
    }


def select_cells(changes: DataFrame, columns: ChangeColumns, cells: DataFrame) -> DataFrame:
    """Restrict `changes`, which has `columns`, to the `cells` listed by row and column name."""
    selected = cells.groupBy("row").agg(F.collect_set("column").alias("selected"))
    remaining_changes = {
        f"c{index}": F.when(F.array_contains("selected", name), F.col(f"c{index}"))
        for index, name in enumerate(columns.changed)
    }
    return changes.join(selected, "row").withColumns(remaining_changes).drop("selected")


def _build_changed_fingerprint(columns: ChangeColumns, guarded_columns: Sequence[str], field: str) -> str:
    """Build the fingerprint of the values v0, ..., with `field` of the change in each changed cell."""
    changes = dict(zip(columns.changed, _create_aliases("c", columns.changed), strict=True))
    return build_fingerprint(
        f"IF({changes[name]} IS NULL, v{index}, {changes[name]}.{field})" if name in changes else f"v{index}"
        for index, name in enumerate(guarded_columns)
    )


def _is_lossless_cast(source_type: str, target_type: str) -> bool:
    if source_type == target_type or target_type in _WIDER_TYPES.get(source_type, ()):
        return True
    source_digits = _get_digit_counts(source_type)
    target_digits = _get_digit_counts(target_type)
    if not source_digits or not target_digits or not target_type.startswith("decimal"):
        return False
    return all(source <= target for source, target in zip(source_digits, target_digits, strict=True))


def _get_digit_counts(type_name: str) -> tuple[int, int] | None:
    """Return the digits of `type_name` before and after the decimal point, if it is exact numeric."""
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", type_name):
        return int(decimal[1]) - int(decimal[2]), int(decimal[2])
    return (INTEGER_DIGITS[type_name], 0) if type_name in INTEGER_DIGITS else None


def _widen_values(changes: DataFrame, columns: ChangeColumns, types: Mapping[str, str]) -> DataFrame:
    widened = {name: type_name for name, type_name in types.items() if type_name != columns.types[name]}
    casts = {f"k{index}": widened[name] for index, name in enumerate(columns.key) if name in widened}
    casts |= {
        f"c{index}": f"struct<old:{widened[name]},new:{widened[name]}>"
        for index, name in enumerate(columns.changed)
        if name in widened
    }
    return changes.select(
        *(F.col(name).cast(casts[name]).alias(name) if name in casts else name for name in changes.columns)
    )


def _build_change_struct(index: int, condition: str, old_value: str, new_value: str) -> str:
    return f"IF({condition}, named_struct('old', {old_value}, 'new', {new_value}), NULL) AS c{index}"


def _create_aliases(prefix: str, names: Sequence[str]) -> list[str]:
    return [f"{prefix}{index}" for index in range(len(names))]
