"""Reads and replaces the fields of Arrow struct arrays."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from garf_spark.core.field_paths import FieldPath, iterate_leaves


def list_leaf_paths(schema: pa.Schema) -> list[FieldPath]:
    """Return the path of each column of `schema`, with each struct replaced by its fields."""
    fields = ((field.name, field.type) for field in schema)
    return [path for path, _ in iterate_leaves(fields, _list_children)]


def extract_field(values: pa.Array, field_names: FieldPath) -> pa.Array:
    """Return the field of `values` at the relative path `field_names`.

    It is null where a struct on the path is null, and in all rows if a struct lacks the field.
    """
    for name in field_names:
        index = _find_field_index(values.type, name)
        if index < 0:
            return pa.nulls(len(values), pa.string())
        values = values.flatten()[index]
    return values


def has_typed_field(data_type: pa.DataType, field_names: FieldPath) -> bool:
    """Return whether `data_type` has a type other than null at the relative path `field_names`."""
    for name in field_names:
        index = _find_field_index(data_type, name)
        if index < 0:
            return False
        data_type = data_type[index].type
    return not pa.types.is_null(data_type)


def is_field_nullable(schema: pa.Schema, path: FieldPath) -> bool:
    """Return whether the column or struct field of `schema` at `path` can be null."""
    field = schema.field(path[0])
    for name in path[1:]:
        field = field.type.field(name)
    return bool(field.nullable)


def replace_field(
    values: pa.Array, field_names: FieldPath, compute_field: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Return `values` with the result of `compute_field` for its field at the relative path `field_names`."""
    if not field_names:
        return compute_field(values)
    children = [
        replace_field(values.field(index), field_names[1:], compute_field)
        if field.name == field_names[0]
        else values.field(index)
        for index, field in enumerate(values.type)
    ]
    return pa.StructArray.from_arrays(children, fields=list(values.type), mask=values.is_null())


def add_missing_fields(values: pa.Array, data_type: pa.DataType) -> pa.Array:
    """Return `values` as `data_type`, whose structs may have more fields. Those are null."""
    if pa.types.is_null(values.type):
        return pa.nulls(len(values), data_type)
    if not pa.types.is_struct(data_type):
        return values.cast(data_type)
    children = [
        add_missing_fields(values.field(index), field.type)
        if (index := _find_field_index(values.type, field.name)) >= 0
        else pa.nulls(len(values), field.type)
        for field in data_type
    ]
    return pa.StructArray.from_arrays(children, fields=list(data_type), mask=values.is_null())


def _find_field_index(data_type: pa.DataType, name: str) -> int:
    return int(data_type.get_field_index(name)) if pa.types.is_struct(data_type) else -1


def _list_children(data_type: pa.DataType) -> list[tuple[str, pa.DataType]]:
    return [(field.name, field.type) for field in data_type] if pa.types.is_struct(data_type) else []
