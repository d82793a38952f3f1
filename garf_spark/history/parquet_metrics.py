"""A metrics table that is a directory of Parquet files. It needs no Spark."""

from __future__ import annotations

import uuid
from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.core.errors import GarfError
from garf_spark.formats.arrow_reader import open_parquet, report_damaged_file
from garf_spark.history.records import METRICS_SCHEMA
from garf_spark.storage import files
from garf_spark.storage.paths import join_path

_FILE_PREFIX = "garf-metrics-"
# Every Parquet reader skips the files whose name starts with one of these.
_HIDDEN_PREFIXES = (".", "_")


def create_foreign_table_error(name: str, cause: str) -> GarfError:
    """Return the error for the table `name`, which is not a metrics table because of `cause`."""
    return GarfError(f"{name} is not a metrics table: {cause}. Give one that garf created, or a new one.")


def validate_metrics_columns(name: str, column_names: Collection[str]) -> None:
    """Raise GarfError unless the `column_names` of the table `name` include those of METRICS_SCHEMA."""
    if missing_names := [column for column in METRICS_SCHEMA.names if column not in column_names]:
        raise create_foreign_table_error(name, f"it lacks the column {missing_names[0]!r}")


@dataclass(frozen=True)
class ParquetMetrics:
    """The table in `directory`. Each record is a file of its own, so writers need no lock."""

    directory: str

    def validate_table(self) -> None:
        """Raise GarfError unless `directory` is missing, empty or a metrics table."""
        if not files.path_exists(self.directory):
            return
        if not files.is_directory(self.directory):
            raise create_foreign_table_error(self.directory, "it is a file, not a directory")
        # A compaction writes files with other names.
        for name in self._list_file_names():
            if not name.endswith(".parquet") or files.is_directory(join_path(self.directory, name)):
                raise create_foreign_table_error(self.directory, f"it contains {name!r}")
            if not name.startswith(_FILE_PREFIX):
                self._open_file(name)

    def write_record(self, record: pa.Table) -> None:
        """Add the rows of `record` atomically, replacing those with the same `record_id`."""
        temporary_path = join_path(self.directory, f".{files.UNFINISHED_PREFIX}{uuid.uuid4().hex}")
        with files.open_output_file(temporary_path) as stream:
            pq.write_table(record, stream)
        name = f"{_FILE_PREFIX}{record['record_id'][0].as_py()}.parquet"
        files.move_path(temporary_path, join_path(self.directory, name))

    def read_records(self) -> pa.Table:
        """Return all rows."""
        tables = [
            self._open_file(name).read(METRICS_SCHEMA.names).cast(METRICS_SCHEMA)
            for name in self._list_file_names()
        ]
        return pa.concat_tables([METRICS_SCHEMA.empty_table(), *tables])

    def _list_file_names(self) -> list[str]:
        names = files.list_directory(self.directory)
        return [name for name in names if not name.startswith(_HIDDEN_PREFIXES)]

    def _open_file(self, name: str) -> pq.ParquetFile:
        path = join_path(self.directory, name)
        with report_damaged_file(path):
            file = open_parquet(path)
        validate_metrics_columns(self.directory, file.schema_arrow.names)
        return file
