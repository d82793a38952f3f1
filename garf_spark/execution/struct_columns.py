"""Reads the fields of Spark structs as columns, and rebuilds a struct from new values of its fields."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.core.field_paths import FieldPath, iterate_leaves, name_paths
from garf_spark.execution.expressions import generate_column_name, list_leaf_metadata, to_column
from garf_spark.execution.table import ABSENT_STRUCT_PATH, SparkTable

_DEFAULT_BY_TYPE: dict[type[T.DataType], str] = {
    T.BooleanType: "false",
    T.StringType: "''",
    T.BinaryType: "X''",
    T.ArrayType: "array()",
    T.MapType: "map()",
}


def list_leaf_fields(schema: T.StructType) -> dict[FieldPath, T.StructField]:
    """Return the columns of `schema` by path, with each struct replaced by its fields."""
    return dict(iterate_leaves(((field.name, field) for field in schema), _list_child_fields))


def name_struct_fields(schema: T.StructType) -> dict[str, FieldPath]:
    """Return the path of each leaf of `schema` that is in a struct, by its column name."""
    leaves = list_leaf_fields(schema)
    return {name: path for name, path in name_paths(leaves).items() if len(path) > 1 and path in leaves}


def to_field_column(path: FieldPath) -> Column:
    """Return the column or struct field at `path`. It is null where a struct on the path is."""
    return reduce(lambda struct, name: struct.getField(name), path[1:], to_column(path[0]))


def flatten_structs(table: SparkTable, field_paths: Mapping[str, FieldPath]) -> SparkTable:
    """Return `table` with a column for each of `field_paths`, by name, in place of their structs.

    The structs stay in the DataFrame as hidden columns, for the `where` condition and for the output. A path
    that `table` does not have is omitted.
    """
    schema = table.dataframe.schema
    leaves = list_leaf_fields(schema)
    name_by_path = {path: name for name, path in field_paths.items() if path in leaves}
    if not name_by_path:
        return table
    presence_columns = {path[:-1]: generate_column_name() for path in name_by_path}
    projection = []
    for field in schema:
        projection.append(to_column(field.name))
        field_leaves = list_leaf_fields(T.StructType([field]))
        leaf_metadata = list_leaf_metadata(field, list(field_leaves.values()))
        projection += [
            to_field_column(path).alias(name_by_path[path], metadata=metadata)
            for path, metadata in zip(field_leaves, leaf_metadata, strict=True)
            if path in name_by_path
        ]
    projection += [to_field_column(path).isNotNull().alias(name) for path, name in presence_columns.items()]
    return replace(
        table,
        dataframe=table.dataframe.select(*projection),
        field_paths={name: path for path, name in name_by_path.items()},
        presence_columns=presence_columns,
    )


def add_absent_fields(table: SparkTable, type_by_name: Mapping[str, str]) -> SparkTable:
    """Return `table` with hidden fields of an always null struct, with the SQL types `type_by_name`."""
    if not type_by_name:
        return table
    presence_column = generate_column_name()
    null_columns = (F.lit(None).cast(type_name).alias(name) for name, type_name in type_by_name.items())
    return replace(
        table,
        dataframe=table.dataframe.select("*", *null_columns, F.lit(False).alias(presence_column)),
        presence_columns={**table.presence_columns, ABSENT_STRUCT_PATH: presence_column},
        absent_fields=tuple(type_by_name),
    )


def restore_structs(table: SparkTable, rows: DataFrame, new_values: Mapping[str, Column]) -> DataFrame:
    """Return `rows` in the schema that `table` had before `flatten_structs`.

    Args:
        table: The flattened table.
        rows: Has all columns of its DataFrame.
        new_values: The expressions that replace some of its columns, by name. A null struct stays null.
    """
    if not new_values and not table.presence_columns:
        return rows
    value_by_path = {table.field_paths.get(name, (name,)): value for name, value in new_values.items()}
    changed_columns = {path[0] for path in value_by_path}
    added_names = {*table.field_paths, *table.absent_fields, *table.presence_columns.values()}

    def get_value(path: FieldPath, _field: T.StructField) -> Column:
        return value_by_path[path] if path in value_by_path else to_field_column(path)

    def restore_column(field: T.StructField) -> Column:
        if field.name not in changed_columns:
            return to_column(field.name)
        column = build_column(field, get_value, lambda path: to_field_column(path).isNotNull())
        return column.alias(field.name, metadata=field.metadata)

    return rows.select(
        *(restore_column(field) for field in table.dataframe.schema if field.name not in added_names)
    )


def build_column(
    field: T.StructField,
    get_value: Callable[[FieldPath, T.StructField], Column],
    is_present: Callable[[FieldPath], Column],
) -> Column:
    """Assemble the top-level column `field` from its leaves, with the nullability and metadata of its fields.

    Args:
        field: The column, which need not be a struct.
        get_value: Returns the value of the leaf with a path and a field.
        is_present: Returns whether the struct at a path is not null.
    """
    leaves = list_leaf_fields(T.StructType([field]))

    def build_field(path: FieldPath, child: T.StructField) -> Column:
        if path in leaves:
            value = get_value(path, child)
            return value if child.nullable or len(path) == 1 else _mark_not_null(value, child.dataType)
        struct = F.struct(
            *(
                build_field((*path, name), member).alias(name, metadata=member.metadata)
                for name, member in _list_child_fields(child)
            )
        )
        return F.when(is_present(path), struct) if child.nullable else struct

    return build_field((field.name,), field)


def build_unused_default(data_type: T.DataType) -> str | None:
    """Return a SQL constant of `data_type` that is not null, or None for a type that has no simple one.

    Spark infers that every field of a nullable struct is nullable. `coalesce` with this constant keeps a
    rebuilt field NOT NULL, and never returns it, because a null struct is not rebuilt.
    """
    match data_type:
        case T.DateType() | T.TimestampType() | T.TimestampNTZType():
            return f"{data_type.simpleString()} '1970-01-01'"
        case T.DecimalType():
            return f"CAST({0:.{data_type.scale}f}BD AS {data_type.simpleString()})"
        case T.NumericType():
            return f"CAST(0 AS {data_type.simpleString()})"
    return _DEFAULT_BY_TYPE.get(type(data_type))


def _list_child_fields(field: T.StructField) -> list[tuple[str, T.StructField]]:
    is_struct = isinstance(field.dataType, T.StructType)
    return [(child.name, child) for child in field.dataType] if is_struct else []  # type: ignore[attr-defined]


def _mark_not_null(value: Column, data_type: T.DataType) -> Column:
    default = build_unused_default(data_type)
    return F.coalesce(value, F.expr(default).cast(data_type)) if default else value
