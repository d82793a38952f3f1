"""Detect whether an input is a Delta table, an Iceberg table or a catalog name. Imports no Spark."""

from __future__ import annotations

import re
from dataclasses import dataclass

from garf_spark.core.errors import GarfError
from garf_spark.storage import files, paths

DELTA = "delta"
ICEBERG = "iceberg"
CATALOG = "catalog"
# The input size for which Spark is configured if the table's files are not local.
ASSUMED_SIZE_BYTES = 4 << 30

_NAME_PART_PATTERN = r"(?:[\w-]+|`(?:[^`]|``)+`)"
_FILE_EXTENSIONS = {
    "bz2",
    "csv",
    "gz",
    "json",
    "jsonl",
    "ndjson",
    "orc",
    "parquet",
    "tsv",
    "txt",
    "xlsx",
    "zst",
}


@dataclass(frozen=True)
class TableIdentifier:
    kind: str  # CATALOG for a name, whose format only Spark can resolve
    path_or_name: str  # an absolute path, or a name

    @property
    def size_bytes(self) -> int:
        """The size of the table's files, or `ASSUMED_SIZE_BYTES` if they are not local."""
        if self.kind == CATALOG or not paths.is_local_path(self.path_or_name):
            return ASSUMED_SIZE_BYTES
        return sum(files.list_file_sizes(self.path_or_name).values())


def find_table_identifier(text: str, allow_bare_names: bool = False) -> TableIdentifier | None:
    """Return the identifier of the table that `text` refers to, or None for plain files.

    Args:
        text: A path or a table name.
        allow_bare_names: Whether a name needs no dot. Otherwise `orders` is treated as a missing directory.

    Raises:
        GarfError: If `text` is a path inside a table, or an Iceberg table that needs its catalog.
    """
    if not files.path_exists(text):
        parts = split_qualified_name(text)
        is_name = len(parts) > 1 and text.rpartition(".")[2].lower() not in _FILE_EXTENSIONS
        return TableIdentifier(CATALOG, text) if is_name or (parts and allow_bare_names) else None
    path = paths.resolve_path(text)
    if kind := _detect_format(path):
        if kind == ICEBERG and not files.path_exists(paths.join_path(path, "metadata", "version-hint.text")):
            raise GarfError(
                f"{text} is an Iceberg table whose current version is stored only in its catalog. "
                "Pass its name, as in catalog.db.table."
            )
        return TableIdentifier(kind, path)
    root = re.sub(r"(/data)?(/[^/]*=[^/]*)*(/[^/]*\.parquet)?$", "", path, count=1)
    if root and root != path and _detect_format(root):
        raise GarfError(
            f"{text} is a part of the table {root}, and its files can hold deleted rows. "
            "Pass the table, and select rows with --where."
        )
    return None


def split_qualified_name(text: str) -> list[str]:
    """Split the dotted name `text` into unquoted parts. Return [] if `text` is not a valid name."""
    if not re.fullmatch(rf"{_NAME_PART_PATTERN}(?:\.{_NAME_PART_PATTERN})*", text):
        return []
    return [
        part[1:-1].replace("``", "`") if part[0] == "`" else part
        for part in re.findall(_NAME_PART_PATTERN, text)
    ]


def _detect_format(path: str) -> str | None:
    if not files.is_directory(path):
        return None
    if files.is_directory(paths.join_path(path, "_delta_log")):
        return DELTA
    metadata_directory = paths.join_path(path, "metadata")
    if files.is_directory(metadata_directory) and any(
        ".metadata.json" in name for name in files.list_directory(metadata_directory)
    ):
        return ICEBERG
    return None
