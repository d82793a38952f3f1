"""An adapter from Hadoop's file systems to pyarrow's interface, through the driver's JVM.

With it, Spark and garf resolve a URI with the same configuration and credentials.
"""

from __future__ import annotations

import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow import fs

from garf_spark.core.errors import GarfError
from garf_spark.storage.spark_session import get_active_session, is_spark_connect

_MAX_TRANSFER_BYTES = 8 << 20


def get_driver_jvm() -> Any:
    """Return the JVM of a classic driver, also before and after its session, or None in other processes."""
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if is_spark_connect(get_active_session()) or not (is_submitted or "py4j" in sys.modules):
        return None
    from pyspark import SparkContext

    if is_submitted:
        SparkContext._ensure_initialized()
    return SparkContext._jvm


def open_file_system(jvm: Any, scheme: str, authority: str) -> fs.FileSystem:
    """Return the Hadoop file system that `jvm` has for `scheme` and `authority`."""
    try:
        with _translate_java_errors():
            return fs.PyFileSystem(_HadoopHandler(jvm, scheme, authority))
    except OSError as error:
        raise GarfError(
            f"Spark cannot open {scheme}://{authority}: {error}. "
            "Add the jars of that file system with --packages, and its settings with --conf."
        ) from error


@contextmanager
def _translate_java_errors() -> Iterator[None]:
    """Re-raise a Java exception as an OSError with the first line of its message."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
        error_type = FileNotFoundError if cause.startswith("java.io.FileNotFoundException") else OSError
        raise error_type(cause.strip().partition("\n")[0]) from error


class _HadoopHandler:
    """The subset of pyarrow's FileSystemHandler that reading and writing tables needs."""

    def __init__(self, jvm: Any, scheme: str, authority: str) -> None:
        self._jvm = jvm
        self._scheme = scheme
        self._authority = authority or None
        self._path_class = jvm.org.apache.hadoop.fs.Path
        if spark := get_active_session():
            hadoop_conf = spark._jsparkSession.sessionState().newHadoopConf()
        else:
            spark_conf = jvm.org.apache.spark.SparkConf()
            hadoop_conf = jvm.org.apache.spark.deploy.SparkHadoopUtil.get().newConfiguration(spark_conf)
        self._file_system = self._to_java_path("/").getFileSystem(hadoop_conf)

    def _to_java_path(self, path: str) -> Any:
        return self._path_class(self._scheme, self._authority, path)

    def get_type_name(self) -> str:
        return "hadoop"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._get_path_info(path) for path in paths]

    def _get_path_info(self, path: str) -> fs.FileInfo:
        try:
            with _translate_java_errors():
                return _to_file_info(path, self._file_system.getFileStatus(self._to_java_path(path)))
        except FileNotFoundError:
            return fs.FileInfo(path, fs.FileType.NotFound)

    @_translate_java_errors()
    def get_file_info_selector(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        entries = []
        pending_directories = [selector.base_dir]
        while pending_directories:
            directory = pending_directories.pop()
            for status in self._file_system.listStatus(self._to_java_path(directory)):
                entry = _to_file_info(f"{directory.rstrip('/')}/{status.getPath().getName()}", status)
                entries.append(entry)
                if selector.recursive and not entry.is_file:
                    pending_directories.append(entry.path)
        return entries

    @_translate_java_errors()
    def create_dir(self, path: str, recursive: bool) -> None:
        _require_success(self._file_system.mkdirs(self._to_java_path(path)), f"create {path}")

    @_translate_java_errors()
    def restrict_to_owner(self, path: str) -> None:
        """Set the mode of `path` to 700. Object stores ignore this."""
        permission = self._jvm.org.apache.hadoop.fs.permission.FsPermission("700")
        self._file_system.setPermission(self._to_java_path(path), permission)

    @_translate_java_errors()
    def delete_dir(self, path: str) -> None:
        _require_success(self._file_system.delete(self._to_java_path(path), True), f"delete {path}")

    delete_file = delete_dir

    @_translate_java_errors()
    def move(self, source: str, target: str) -> None:
        if self._get_path_info(target).is_file:
            self.delete_file(target)
        is_renamed = self._file_system.rename(self._to_java_path(source), self._to_java_path(target))
        _require_success(is_renamed, f"move {source} to {target}")

    @_translate_java_errors()
    def open_input_file(self, path: str) -> pa.NativeFile:
        java_stream = self._file_system.open(self._to_java_path(path))
        reader = _JavaStreamReader(self._jvm, java_stream, self._get_path_info(path).size)
        return pa.PythonFile(io.BufferedReader(reader, 1 << 16), "r")

    open_input_stream = open_input_file

    @_translate_java_errors()
    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        writer = _JavaStreamWriter(self._file_system.create(self._to_java_path(path), True))
        return pa.PythonFile(io.BufferedWriter(writer, 1 << 20), "w")


fs.FileSystemHandler.register(_HadoopHandler)


def _to_file_info(path: str, status: Any) -> fs.FileInfo:
    if status.isFile():
        return fs.FileInfo(path, fs.FileType.File, size=status.getLen())
    return fs.FileInfo(path, fs.FileType.Directory)


def _require_success(has_succeeded: bool, action: str) -> None:
    if not has_succeeded:
        raise OSError(f"Hadoop could not {action}")


class _JavaStream(io.RawIOBase):
    def __init__(self, java_stream: Any) -> None:
        self._java_stream = java_stream
        self._offset = 0

    def tell(self) -> int:
        return self._offset

    @_translate_java_errors()
    def close(self) -> None:
        if not self.closed:
            super().close()
            self._java_stream.close()


class _JavaStreamReader(_JavaStream):
    def __init__(self, jvm: Any, java_stream: Any, size_bytes: int) -> None:
        super().__init__(java_stream)
        self._size_bytes = size_bytes
        self._output_stream_class = jvm.java.io.FileOutputStream
        self._copy_stream = jvm.org.apache.commons.io.IOUtils.copyLarge

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = (0, self._offset, self._size_bytes)[whence] + offset
        return self._offset

    @_translate_java_errors()
    def readinto(self, buffer: Any) -> int:
        requested_bytes = min(len(buffer), self._size_bytes - self._offset)
        if requested_bytes <= 0:
            return 0
        self._java_stream.seek(self._offset)
        # Transfer through a local file, because py4j decodes an array one byte at a time.
        with tempfile.NamedTemporaryFile(buffering=0) as spool_file:
            spool_stream = self._output_stream_class(spool_file.name)
            try:
                self._copy_stream(self._java_stream, spool_stream, 0, requested_bytes)
            finally:
                spool_stream.close()
            byte_count = int(spool_file.readinto(buffer))
        self._offset += byte_count
        return byte_count


class _JavaStreamWriter(_JavaStream):
    def writable(self) -> bool:
        return True

    @_translate_java_errors()
    def write(self, buffer: Any) -> int:
        data = bytes(memoryview(buffer)[:_MAX_TRANSFER_BYTES])
        self._java_stream.write(data)
        self._offset += len(data)
        return len(data)
