"""File operations on local paths and URIs. A local path does not import Spark."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from garf_spark.core.errors import GarfError
from garf_spark.storage import hadoop
from garf_spark.storage.paths import is_local_path, resolve_path, split_uri

if TYPE_CHECKING:
    from pyspark.sql import DataFrameReader, SparkSession

DBFS_MOUNT = "/dbfs"
# Starts the name of every temporary file and directory. A killed run can leave these behind.
UNFINISHED_PREFIX = "garf-unfinished-"
_ARROW_SCHEMES = {"s3": "s3", "s3a": "s3", "gs": "gs", "abfs": "abfs", "abfss": "abfss", "hdfs": "hdfs"}
_COPY_BUFFER_BYTES = 8 << 20


def resolve_file_system(path: str) -> tuple[fs.FileSystem, str]:
    """Return the file system of `path`, and the path within it. On a Spark driver, a URI uses Hadoop's."""
    path = resolve_path(path)
    if is_local_path(path):
        return fs.LocalFileSystem(), path
    scheme, authority, inner_path = split_uri(path)
    if (jvm := hadoop.get_driver_jvm()) is not None:
        return hadoop.open_file_system(jvm, scheme, authority), inner_path
    if scheme == "dbfs" and Path(DBFS_MOUNT).is_dir():
        return fs.LocalFileSystem(), DBFS_MOUNT + inner_path
    if scheme not in _ARROW_SCHEMES:
        raise GarfError(
            f"Only a Spark driver can open {path}, and this process is not one. "
            "Run it with spark-submit, or use a local path, a volume or a URI that pyarrow supports."
        )
    try:
        return fs.FileSystem.from_uri(f"{_ARROW_SCHEMES[scheme]}://{authority}{quote(inner_path)}")
    except (pa.ArrowException, OSError) as error:
        raise GarfError(f"Cannot open {path}: {error}. Check the path and its credentials.") from error


def supports_directory_rename(path: str) -> bool:
    """Return whether a rename at `path` is atomic. An object store, even mounted, copies file by file."""
    return is_local_path(path) and not resolve_path(path).startswith(("/Volumes/", f"{DBFS_MOUNT}/"))


def create_spark_reader(spark: SparkSession) -> DataFrameReader:
    """Return `spark.read` with globbing disabled, because a directory may be named `data [old]`."""
    return spark.read.option("__globPaths__", "false")


def get_file_info(path: str) -> fs.FileInfo:
    """Return the type and size of `path`. The type is `NotFound` if it does not exist."""
    file_system, inner_path = resolve_file_system(path)
    return file_system.get_file_info(inner_path)


def path_exists(path: str) -> bool:
    """Return whether `path` is an existing file or directory."""
    return bool(get_file_info(path).type != fs.FileType.NotFound)


def is_directory(path: str) -> bool:
    """Return whether `path` is an existing directory."""
    return bool(get_file_info(path).type == fs.FileType.Directory)


def list_directory(directory: str) -> list[str]:
    """Return the sorted names of the direct children of `directory`."""
    file_system, inner_path = resolve_file_system(directory)
    return sorted(entry.base_name for entry in file_system.get_file_info(fs.FileSelector(inner_path)))


def list_file_sizes(directory: str) -> dict[str, int]:
    """Map the relative path of every file under `directory`, in sorted order, to its size in bytes."""
    file_system, inner_path = resolve_file_system(directory)
    entries = file_system.get_file_info(fs.FileSelector(inner_path, recursive=True))
    return dict(
        sorted((entry.path[len(inner_path) :].lstrip("/"), entry.size) for entry in entries if entry.is_file)
    )


def create_directory(path: str) -> None:
    """Create the directory `path` and its parents, unless they exist."""
    file_system, inner_path = resolve_file_system(path)
    file_system.create_dir(inner_path)


def create_private_directory(path: str) -> None:
    """Create the new directory `path` with mode 700, where its file system has permissions."""
    file_system, inner_path = resolve_file_system(path)
    if isinstance(file_system, fs.LocalFileSystem):
        _create_parent_directory(file_system, inner_path)
        Path(inner_path).mkdir(0o700)
        return
    file_system.create_dir(inner_path)
    if isinstance(file_system, fs.PyFileSystem):
        file_system.handler.restrict_to_owner(inner_path)


def open_input_file(path: str) -> pa.NativeFile:
    """Open `path` for random-access reading."""
    file_system, inner_path = resolve_file_system(path)
    return file_system.open_input_file(inner_path)


def open_output_file(path: str) -> pa.NativeFile:
    """Create or truncate `path` for writing, and create its parent directories."""
    file_system, inner_path = resolve_file_system(path)
    _create_parent_directory(file_system, inner_path)
    return file_system.open_output_stream(inner_path, compression=None)


def read_bytes(path: str) -> bytes:
    """Return the content of the file `path`."""
    with open_input_file(path) as stream:
        return bytes(stream.read())


def write_bytes(path: str, data: bytes) -> None:
    """Replace the content of the file `path` with `data`."""
    with open_output_file(path) as stream:
        stream.write(data)


def copy_file(source: str, target: str) -> None:
    """Copy the file `source` to `target`, which may be on another file system."""
    with open_input_file(source) as input_stream, open_output_file(target) as output_stream:
        shutil.copyfileobj(input_stream, output_stream, _COPY_BUFFER_BYTES)


def delete_path(path: str) -> None:
    """Delete the file or directory tree `path`, if it exists."""
    file_system, inner_path = resolve_file_system(path)
    if is_directory(path):
        file_system.delete_dir(inner_path)
    elif path_exists(path):
        file_system.delete_file(inner_path)


def move_path(source: str, target: str) -> None:
    """Move `source`, a file or a local directory, to `target` on the same file system."""
    file_system, inner_target = resolve_file_system(target)
    _create_parent_directory(file_system, inner_target)
    file_system.move(resolve_file_system(source)[1], inner_target)


def _create_parent_directory(file_system: fs.FileSystem, inner_path: str) -> None:
    file_system.create_dir(inner_path.rpartition("/")[0] or "/")
