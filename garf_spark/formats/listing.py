"""Listing the files of an input, and discovering its partition columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote

from garf_spark.core.errors import GarfError
from garf_spark.formats import stream_sink
from garf_spark.storage import files
from garf_spark.storage.paths import join_path, to_absolute_path

_UNSUPPORTED_EXTENSIONS = {"avro", "md", "ods", "xls", "xlsx", "xml", "xz", "zip"}
_FORMAT_REMEDY = "Specify a CSV, JSON Lines, Parquet or ORC file, or a directory of them."
_TABLE_REMEDY = "Specify the table's own directory, or its name."
# For each table format: the pattern of the files that identify it, and the remedy for the error message.
_TABLE_FORMATS = {
    "Delta Lake": (r"_delta_log/.*", _TABLE_REMEDY),
    "Iceberg": (r"metadata/[^/]*\.metadata\.json(\.gz)?", _TABLE_REMEDY),
    "Hudi": (r"\.hoodie/.*", "Load it with Spark and call garf_spark.clean(df)."),
}


@dataclass(frozen=True)
class FileListing:
    """The data files of an input.

    Attributes:
        path: The absolute path of the file or directory.
        relative_paths: The sorted data files of a directory. Empty for a single file.
        size_bytes: The total size of the data files.
        partition_columns: The names in the `column=value` directories, from the outermost.
        is_stream_sink: Whether the directory is a Structured Streaming file sink.
    """

    path: str
    relative_paths: tuple[str, ...]
    size_bytes: int
    partition_columns: tuple[str, ...] = ()
    is_stream_sink: bool = False

    @property
    def file_paths(self) -> list[str]:
        """The absolute path of every data file."""
        return [join_path(self.path, relative_path) for relative_path in self.relative_paths] or [self.path]


def list_input_files(path: str) -> FileListing:
    """List the file or directory `path`. Raise a GarfError unless it can be one table of plain files."""
    path = to_absolute_path(path)
    if not files.path_exists(path):
        raise GarfError(f"{path} does not exist. {_FORMAT_REMEDY}")
    if files.is_directory(path):
        listing = _list_data_files(path)
    elif files.get_file_info(path).is_file:
        listing = FileListing(path, (), files.get_file_info(path).size)
    else:
        raise GarfError(f"{path} is not a regular file. Save the table to a file first.")
    for file_path in listing.file_paths:
        suffixes = file_path.rpartition("/")[2].lower().removesuffix(".gz").split(".")[1:]
        if suffixes and suffixes[-1] in _UNSUPPORTED_EXTENSIONS:
            raise GarfError(
                f"{file_path} is not CSV, JSON Lines, Parquet or ORC. "
                "Convert it, or move it out of the input."
            )
    return listing


def is_hidden_name(name: str) -> bool:
    """Return whether Spark skips a file or directory with this `name`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _is_hidden_path(relative_path: str) -> bool:
    return any(map(is_hidden_name, relative_path.split("/")))


def _validate_no_lake_table(directory: str, relative_paths: Collection[str]) -> None:
    for format_name, (marker_pattern, remedy) in _TABLE_FORMATS.items():
        for match in filter(None, map(re.compile(f"(.*/)?{marker_pattern}").fullmatch, relative_paths)):
            table_prefix = match[1] or ""
            if not _is_hidden_path(table_prefix):
                problem = (
                    f"contains the {format_name} table {table_prefix[:-1]}"
                    if table_prefix
                    else f"is a table of {format_name}"
                )
                raise GarfError(f"{directory} {problem}, whose files can contain deleted rows. {remedy}")


def _list_data_files(directory: str) -> FileListing:
    size_by_path = files.list_file_sizes(directory)
    _validate_no_lake_table(directory, size_by_path)
    is_stream_sink = files.is_directory(join_path(directory, stream_sink.LOG_DIRECTORY))
    if is_stream_sink:
        committed_paths = stream_sink.list_committed_files(directory, size_by_path)
        size_by_path = {path: size for path, size in size_by_path.items() if path in committed_paths}
    size_by_path = {path: size for path, size in size_by_path.items() if size and not _is_hidden_path(path)}
    if not size_by_path:
        raise GarfError(f"{directory} contains no data files. {_FORMAT_REMEDY}")
    partition_columns = _parse_partition_columns(next(iter(size_by_path)))
    for path in size_by_path:
        is_partition_path = all("=" in name for name in path.split("/")[:-1])
        if _parse_partition_columns(path) != partition_columns or not is_partition_path:
            raise GarfError(
                f"{join_path(directory, path)} does not match the partitioning of the input. Put all "
                "files directly in the directory, or all under the same column=value directories."
            )
    size_bytes = sum(size_by_path.values())
    return FileListing(directory, tuple(size_by_path), size_bytes, partition_columns, is_stream_sink)


def _parse_partition_columns(relative_path: str) -> tuple[str, ...]:
    return tuple(unquote(name.partition("=")[0]) for name in relative_path.split("/")[:-1])
