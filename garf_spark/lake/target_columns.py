"""SQL expressions for the columns and the struct fields of the target table of a MERGE."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pyspark.sql.types import StructType

from garf_spark.core.field_paths import FieldPath, name_paths
from garf_spark.execution.struct_columns import build_unused_default, list_leaf_fields
from garf_spark.lake.sql import quote_identifier

TARGET_ALIAS = "garf_table"


def qualify_path(path: FieldPath) -> str:
    """Build the reference to the target's column or field at `path`."""
    return f"{TARGET_ALIAS}.{quote_identifier(*path)}"


def build_null_test(path: FieldPath) -> str:
    """Build the condition that the target's struct at `path` is null."""
    return f"isnull({qualify_path(path)})"


def build_assigned_values(schema: StructType, new_values: Mapping[FieldPath, str]) -> dict[str, str]:
    """Build the value of each top-level column of `schema` that has a leaf among `new_values`.

    A struct is assigned whole, from the row that the MERGE reads. An assignment to one of its fields would
    turn a null struct into a struct of nulls.
    """
    changed_columns = {path[0] for path in new_values}
    leaves = {path: field for path, field in list_leaf_fields(schema).items() if path[0] in changed_columns}

    def build_leaf(path: FieldPath) -> str:
        value = new_values.get(path) or qualify_path(path)
        if len(path) == 1 or leaves[path].nullable:
            return value
        default = build_unused_default(leaves[path].dataType)
        return f"coalesce({value}, {default})" if default else value

    def build_struct(path: FieldPath, members: str) -> str:
        return _keep_null(path, members) if _is_nullable(schema, path) else members

    return _build_fields(list(leaves), build_leaf, build_struct)


def build_typed_projection(schema: StructType, type_by_path: Mapping[FieldPath, str]) -> list[str]:
    """Build the select list that reads the leaves `type_by_path` from a target with `schema`, in those types.

    An Iceberg snapshot lacks the columns and fields that were added after it, which are then null.
    """
    existing_paths = set(name_paths(list_leaf_fields(schema)).values())

    def build_leaf(path: FieldPath) -> str:
        return f"CAST({qualify_path(path) if path in existing_paths else 'NULL'} AS {type_by_path[path]})"

    def build_struct(path: FieldPath, members: str) -> str:
        return _keep_null(path, members) if path in existing_paths else f"IF(true, NULL, {members})"

    values = _build_fields(list(type_by_path), build_leaf, build_struct)
    return [f"{value} AS {quote_identifier(name)}" for name, value in values.items()]


def _build_fields(
    leaf_paths: Sequence[FieldPath],
    build_leaf: Callable[[FieldPath], str],
    build_struct: Callable[[FieldPath, str], str],
    parent_path: FieldPath = (),
) -> dict[str, str]:
    """Build the SQL value of each field of `parent_path`, by name, from the leaves below it.

    Args:
        leaf_paths: The leaves, in the order of their fields.
        build_leaf: Builds the value of a leaf.
        build_struct: Builds the value of a struct, from the expression that assembles its members.
        parent_path: The struct, or the empty path for the table.
    """
    leaves_by_field: dict[str, list[FieldPath]] = {}
    for path in leaf_paths:
        leaves_by_field.setdefault(path[len(parent_path)], []).append(path)
    values = {}
    for name, paths in leaves_by_field.items():
        path = (*parent_path, name)
        if paths == [path]:
            values[name] = build_leaf(path)
        else:
            fields = _build_fields(paths, build_leaf, build_struct, path)
            members = ", ".join(f"{value} AS {quote_identifier(field)}" for field, value in fields.items())
            values[name] = build_struct(path, f"struct({members})")
    return values


def _keep_null(path: FieldPath, members: str) -> str:
    return f"IF({build_null_test(path)}, NULL, {members})"


def _is_nullable(schema: StructType, path: FieldPath) -> bool:
    struct_type: Any = schema
    for name in path[:-1]:
        struct_type = struct_type[name].dataType
    return bool(struct_type[path[-1]].nullable)
