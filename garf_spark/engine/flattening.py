"""Decides which structs of a job's input become columns, and expands the settings that name a struct."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath, expand_struct_names, list_field_names, name_paths
from garf_spark.core.settings import Settings
from garf_spark.execution.limits import MAX_COLUMNS
from garf_spark.execution.struct_columns import add_absent_fields, flatten_structs, list_leaf_fields
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.profiling.column_selection import SCALAR_TYPES
from garf_spark.rules.column_profile import ColumnRole


def flatten_input(
    table: SparkTable, settings: Settings, model: FittedModel | None = None
) -> tuple[SparkTable, Settings]:
    """Return `table` with the fields of its structs as columns, and `settings` with the names of those.

    A struct stays one passed-through column if it has no scalar field or does not fit MAX_COLUMNS. Unless a
    setting names one of its fields, so does a struct that is excluded or that `model` has as one column.

    Args:
        table: The job's input.
        settings: The job's settings.
        model: The model that the job applies or updates, if any.
    """
    leaves = list_leaf_fields(table.dataframe.schema)
    path_by_name = name_paths(leaves)
    scalar_paths = {path for path, field in leaves.items() if isinstance(field.dataType, SCALAR_TYPES)}
    named_paths = [
        path_by_name[name]
        for name in (*settings.key, *settings.by, *settings.columns, *settings.exclude)
        if name in path_by_name
    ]
    required_structs = {path[0] for path in named_paths if len(path) > 1}
    model_columns = [column.name for column in model.parameters.plan.columns] if model else []
    candidates = {path[0] for path in scalar_paths if len(path) > 1} - {*settings.exclude, *model_columns}
    structs = _select_structs(leaves, candidates, required_structs, MAX_COLUMNS - len(table.columns))
    if oversized_structs := sorted(required_structs - structs):
        raise GarfError(
            f"With the fields of {oversized_structs[0]!r}, the table exceeds the limit of {MAX_COLUMNS:,} "
            "columns. Name none of its fields in the settings, or select the fields to clean first."
        )
    field_paths = {name: path for name, path in path_by_name.items() if path[0] in structs and path in leaves}
    scalar_fields = {name: path for name, path in field_paths.items() if path in scalar_paths}
    flat_table = flatten_structs(table, field_paths)
    if model:
        flat_table = add_absent_fields(flat_table, _find_absent_fields(table, path_by_name, model))
    return flat_table, replace(
        settings,
        key=expand_struct_names(settings.key, path_by_name, field_paths),
        by=expand_struct_names(settings.by, path_by_name, scalar_fields),
        columns=expand_struct_names(settings.columns, path_by_name, scalar_fields),
        exclude=expand_struct_names(settings.exclude, path_by_name, field_paths),
    )


def _find_absent_fields(table: SparkTable, names: Collection[str], model: FittedModel) -> dict[str, str]:
    """Return the types of the fields that `model` has for a column of `table`, and that `names` lack.

    JSON objects and dicts have no schema, so a batch has only the fields that occur in it.
    """
    plan = model.parameters.plan
    model_columns = {column.name for column in plan.columns}
    lowercase_names = {name.lower() for name in names}
    missing_types = {
        column.name: "string" if column.role is ColumnRole.PASSED_THROUGH else column.data_type
        for column in plan.columns
        if column.name.lower() not in lowercase_names
    }
    return {
        field_name: missing_types[field_name]
        for struct_name in table.columns
        if struct_name not in model_columns
        for field_name in list_field_names(struct_name, missing_types)
    }


def _select_structs(
    leaf_paths: Collection[FieldPath],
    candidates: set[str],
    required_structs: set[str],
    remaining_column_count: int,
) -> set[str]:
    """Select up to `remaining_column_count` added columns: `required_structs`, then narrow `candidates`."""
    field_counts = Counter(path[0] for path in leaf_paths)
    structs = set()
    for name in sorted(
        candidates | required_structs,
        key=lambda name: (name not in required_structs, field_counts[name], name),
    ):
        if field_counts[name] - 1 <= remaining_column_count:
            structs.add(name)
            remaining_column_count -= field_counts[name] - 1
    return structs
