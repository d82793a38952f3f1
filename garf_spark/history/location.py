"""Decides whether a metrics table is a Parquet directory, a lake table or a catalog name, without Spark."""

from __future__ import annotations

from garf_spark.core.errors import GarfError
from garf_spark.lake.identifiers import DELTA, ICEBERG, TableIdentifier, find_table_identifier
from garf_spark.storage import files
from garf_spark.storage.paths import resolve_path

PARQUET = "parquet"


def locate_metrics_table(path_or_name: str) -> TableIdentifier:
    """Return the table `path_or_name`. A new path is Parquet, unless it ends in `.delta` or `.iceberg`."""
    path = resolve_path(path_or_name)
    extension = path.rpartition(".")[2]
    is_new = not files.path_exists(path) or (files.is_directory(path) and not files.list_directory(path))
    if is_new and extension in (DELTA, ICEBERG):
        return TableIdentifier(extension, path)
    return find_table_identifier(path_or_name) or TableIdentifier(PARQUET, path)


def list_spark_tables(path_or_name: str | None) -> list[TableIdentifier]:
    """Return the metrics table `path_or_name` if Spark must be started with jars or confs for it."""
    if path_or_name is None:
        return []
    try:
        identifier = locate_metrics_table(path_or_name)
    except (GarfError, OSError):
        # Some URIs can be read only once Spark runs. The table is validated then.
        extension = path_or_name.rstrip("/").rpartition(".")[2]
        return [TableIdentifier(extension, path_or_name)] if extension in (DELTA, ICEBERG) else []
    return [] if identifier.kind == PARQUET else [identifier]
