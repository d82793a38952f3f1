"""The interface of a versioned table, which `delta` and `iceberg` implement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.expressions import get_char_varchar_types, to_column
from garf_spark.execution.struct_columns import flatten_structs
from garf_spark.execution.table import SparkTable
from garf_spark.lake import errors
from garf_spark.lake.identifiers import TableIdentifier
from garf_spark.lake.sql import override_confs

NO_CHAR_PADDING = {"spark.sql.readSideCharPadding": "false"}


@dataclass(frozen=True)
class TableMetadata:
    """The result of DESCRIBE TABLE."""

    sql_name: str  # quoted, for SQL
    identifier: TableIdentifier  # resolves to the same table in any session
    provider: str
    location: str
    partitioning: tuple[str, ...]  # in SQL: a column, or a transform such as days(ts)


@dataclass(frozen=True)
class Commit:
    version: int
    base_version: int | None  # the version that it read, or None if the history no longer has the commit
    is_certain: bool  # if false, the commit may be another writer's
    updated_row_count: int | None = None  # None if the history does not state it


def analyze_dataframe(rows: DataFrame) -> DataFrame:
    """Make Spark Connect resolve the table version of `rows` now, as a classic session does."""
    _ = rows.schema
    return rows


class LakeTable(ABC):
    """The versioned table with `metadata`, accessed through the session `spark`."""

    format_name: str
    # Whether the table's history stores the condition of a MERGE, literals included.
    logs_merge_condition = False
    # Whether the history states how many rows a MERGE has updated.
    logs_updated_row_count = False
    # Whether a MERGE may recompute columns that it does not assign.
    supports_generated_columns = False
    # The name of the cleaned copy, if it cannot be written to a staging directory and then moved.
    immovable_copy_name: str | None = None
    # The columns that are partition values, and those from which any partition value derives.
    partition_columns: tuple[str, ...]
    partition_source_columns: tuple[str, ...]

    def __init__(self, spark: SparkSession, metadata: TableMetadata) -> None:
        self.spark = spark
        self.metadata = metadata
        self.sql_name = metadata.sql_name

    def read_version(self, version: int | None) -> DataFrame:
        """Return the rows of `version`. None denotes a table that was never written."""
        if version is None:
            return self.spark.table(self.sql_name).limit(0)
        return self.spark.sql(f"SELECT * FROM {self.sql_name} VERSION AS OF {int(version)}")

    def read_latest(self) -> DataFrame:
        """Return the current rows, without time travel. Each action can see a different version."""
        return self.spark.table(self.sql_name)

    def read_version_or_latest(self, version: int | None) -> DataFrame:
        """Return the rows of `version`, or the current rows if that version has expired."""
        try:
            return analyze_dataframe(self.read_version(version))
        except Exception as error:
            if not errors.is_version_expired(error):
                raise
        return self.read_latest()

    def pin_current_version(self) -> tuple[int | None, DataFrame]:
        """Return the current version, and its rows in the current schema."""
        version = self.get_version()
        return version, analyze_dataframe(self.read_version(version))

    def read_declared_schema(self) -> StructType:
        """Return the current schema, with the NOT NULL constraints of struct fields."""
        schema = self.read_latest().schema
        declared_types = get_char_varchar_types(schema).values()
        if not any(type_name.startswith("struct") for type_name in declared_types):
            return schema
        # To pad a CHAR field, Spark rebuilds its struct, all of whose fields are then nullable.
        with override_confs(self.spark, NO_CHAR_PADDING):
            return self.read_latest().schema

    def read_flattened(self, field_paths: Mapping[str, FieldPath]) -> DataFrame:
        """Return the current rows, with a column for each of `field_paths` that the table still has."""
        rows = self.read_latest()
        # A top-level column that was added under the name of a field is not that field.
        other_columns = [to_column(name) for name in rows.columns if name not in field_paths]
        return flatten_structs(SparkTable(rows.select(*other_columns)), field_paths).dataframe

    def is_same_table(self, identity: str, version: int | None) -> bool:
        """Return whether this table had `identity` at `version`, and has not been recreated since."""
        return identity == self.get_identity()

    @abstractmethod
    def get_identity(self) -> str:
        """Return the table's unique identifier, or "" if it cannot be read."""

    @abstractmethod
    def describe_commit_risk(self) -> str | None:
        """Return why concurrent commits can overwrite each other, with the remedy, or None."""

    @abstractmethod
    def get_version(self) -> int | None:
        """Return the current version, or None if the table was never written."""

    @abstractmethod
    def execute_merge(self, statement: str, tag: str) -> None:
        """Run the MERGE `statement`, so that `find_commits` finds its commit by `tag`."""

    @abstractmethod
    def find_commits(self, tag: str, since_version: int) -> list[Commit] | None:
        """Return the commits after `since_version` that may be the MERGE with `tag`, oldest first.

        Return None if the history no longer reaches back to `since_version`.
        """

    @abstractmethod
    def write_copy(self, rows: DataFrame, path: str) -> None:
        """Write `rows` to `path` as a table of the same format and partitioning."""
