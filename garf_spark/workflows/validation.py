"""Validation of a job's paths and column names. Imports no Spark, so that errors precede its start-up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.names import split_comma_separated, suggest_name
from garf_spark.core.setting_fields import parse_names
from garf_spark.formats.listing import FileListing, list_input_files
from garf_spark.history.location import PARQUET, locate_metrics_table
from garf_spark.history.parquet_metrics import ParquetMetrics
from garf_spark.lake.identifiers import CATALOG, TableIdentifier, find_table_identifier
from garf_spark.storage.files import is_directory, path_exists
from garf_spark.storage.output_guard import validate_no_overlap
from garf_spark.storage.output_layout import MANIFEST_FILE, MODEL_DIRECTORY
from garf_spark.storage.paths import is_within_directory, join_path
from garf_spark.storage.publishing import validate_replaceable
from garf_spark.workflows.in_place.retry import is_retry
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.run_output import validate_run_output

InputLocation = TableIdentifier | FileListing

_COLUMN_LIST_SETTINGS = ("key", "columns", "exclude", "by")


def locate_input(path: str, allow_bare_names: bool = False) -> InputLocation:
    """Return the table or the files at `path`. With `allow_bare_names`, a table name needs no dot."""
    return find_table_identifier(path, allow_bare_names) or list_input_files(path)


def validate_common_paths(arguments: JobArguments, allow_bare_names: bool = False) -> InputLocation:
    """Locate the input of `arguments`, and reject any overlap of input, output and scratch directory.

    `allow_bare_names` is passed to `locate_input`.
    """
    settings = arguments.settings
    location = locate_input(arguments.input_path, allow_bare_names)
    if isinstance(location, FileListing):
        settings.validate_unversioned_input(arguments.input_path)
    if isinstance(location, FileListing) or location.kind != CATALOG:
        validate_outside_input(arguments, arguments.input_path)
    if settings.scratch and is_within_directory(settings.scratch, arguments.output_path):
        raise GarfError(f"The scratch directory {settings.scratch} is inside the output. Choose another one.")
    for path in arguments.side_table_paths:
        side_location = locate_input(path, allow_bare_names)
        if isinstance(side_location, FileListing) or side_location.kind != CATALOG:
            validate_no_overlap(arguments.output_path, path, "reference or corrections table")
    return location


def validate_outside_input(arguments: JobArguments, data_path: str) -> None:
    """Reject an output or scratch directory of `arguments` that overlaps the input's files in `data_path`."""
    validate_no_overlap(arguments.output_path, data_path, "input")
    if (scratch := arguments.settings.scratch) and is_within_directory(scratch, data_path):
        raise GarfError(f"The scratch directory {scratch} is inside the input. Choose another one.")


def validate_repair_paths(arguments: JobArguments, allow_bare_names: bool = False) -> InputLocation:
    """Validate the `arguments` of `clean` or `apply`, and return the input's location.

    `allow_bare_names` is passed to `locate_input`.
    """
    settings = arguments.settings
    location = validate_common_paths(arguments, allow_bare_names)
    if arguments.model_path is not None:
        validate_no_overlap(arguments.output_path, arguments.model_path, "model")
        _validate_model_directory(arguments.model_path)
    elif settings.in_place:
        # With a model, the key may come from the model's settings.
        settings.validate_in_place()
    if settings.update:
        command = "clean" if arguments.model_path is None else "apply"
        raise GarfError(f"garf {command} does not update a model. Use garf learn --update.")
    if settings.metrics_table:
        _validate_metrics_path(settings.metrics_table, arguments)
    if not is_retry(arguments):
        validate_run_output(arguments.output_path, settings.overwrite)
    return location


def validate_learning_paths(arguments: JobArguments) -> InputLocation:
    """Validate the `arguments` of `learn`, and return the input's location."""
    settings = arguments.settings
    location = validate_common_paths(arguments)
    validate_replaceable(arguments.output_path, settings.overwrite or settings.update, MANIFEST_FILE)
    return location


def resolve_column_settings(explicit_settings: Mapping[str, Any], columns: list[str]) -> dict[str, Any]:
    """Return `explicit_settings` with `a,b` split into two names, unless it is one of `columns`.

    Raises:
        GarfError: A name is not one of `columns`.
    """
    resolved_settings = dict(explicit_settings)
    for setting in _COLUMN_LIST_SETTINGS:
        if setting not in explicit_settings:
            continue
        resolved_settings[setting] = split_comma_separated(parse_names(explicit_settings[setting]), columns)
        for name in resolved_settings[setting]:
            if name not in columns:
                raise GarfError(
                    f"--{setting} names {name!r}, which is not a column. {suggest_name(name, columns)}"
                )
    return resolved_settings


def _validate_metrics_path(path_or_name: str, arguments: JobArguments) -> None:
    identifier = locate_metrics_table(path_or_name)
    if identifier.kind != CATALOG:
        validate_no_overlap(path_or_name, arguments.output_path, "output")
        validate_no_overlap(path_or_name, arguments.input_path, "input")
    if identifier.kind == PARQUET:
        ParquetMetrics(identifier.path_or_name).validate_table()


def _validate_model_directory(path: str) -> None:
    if not is_directory(path) or not path_exists(join_path(path, MANIFEST_FILE)):
        raise GarfError(
            f"{path} is not a model. Give the directory that garf learn wrote, "
            f"or the {MODEL_DIRECTORY} subdirectory of an output."
        )
