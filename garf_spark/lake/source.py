"""A lake or catalog table as the input of a run: one snapshot of it."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.struct_columns import list_leaf_fields
from garf_spark.execution.table import SparkTable
from garf_spark.formats.patches import RepairedTable
from garf_spark.lake import errors
from garf_spark.lake.catalog import create_lake_table, describe_table
from garf_spark.lake.change_schema import is_exact_type
from garf_spark.lake.commit_safety import check_commit_safety
from garf_spark.lake.identifiers import TableIdentifier, split_qualified_name
from garf_spark.lake.table import analyze_dataframe
from garf_spark.storage import files, paths


class LakeSource:
    """The counterpart of `FileSource` for a table that only Spark can open.

    Args:
        spark: The session.
        identifier: The table.
        settings: Gives the snapshot to read, and whether the run is in place.
    """

    def __init__(self, spark: SparkSession, identifier: TableIdentifier, settings: Settings) -> None:
        self.metadata = describe_table(spark, identifier)
        self.notes: list[str] = []
        self.version = settings.snapshot
        try:
            self.lake_table = create_lake_table(spark, self.metadata)
            self._rows = self._read_snapshot(spark, settings)
        except Exception as error:
            if not errors.is_access_policy_error(error):
                raise
            if settings.in_place or settings.snapshot is not None:
                raise errors.build_access_policy_error(identifier.path_or_name) from error
            self.lake_table = None
            self._rows = spark.table(self.metadata.sql_name)
            self.notes.append("The table has a row filter or a column mask. The run read the visible values.")
        self._is_merged = settings.in_place and not settings.dry_run
        if self.lake_table and self._is_merged:
            check_commit_safety(self.lake_table, settings.single_writer)
        self.columns = self._rows.columns
        self.leaf_paths = list(list_leaf_fields(self._rows.schema))
        self.extension = self.lake_table.format_name if self.lake_table else "parquet"
        self.input_summary = {"input": self.metadata.identifier.path_or_name, "snapshot": self.version}

    def _read_snapshot(self, spark: SparkSession, settings: Settings) -> DataFrame:
        table_name = self.metadata.identifier.path_or_name
        if self.lake_table is None:
            settings.validate_unversioned_input(table_name)
            return spark.table(self.metadata.sql_name)
        if settings.snapshot is None:
            self.version, rows = self.lake_table.pin_current_version()
            return rows
        try:
            return analyze_dataframe(self.lake_table.read_version(settings.snapshot))
        except Exception as error:
            if errors.is_access_policy_error(error):
                raise
            raise GarfError(
                f"Spark cannot read version {settings.snapshot} of {table_name}. "
                "Set --snapshot to a Delta version or an Iceberg snapshot id that the table still has."
            ) from error

    @property
    def partition_columns(self) -> tuple[str, ...]:
        if self.lake_table:
            return self.lake_table.partition_columns
        fields = self.metadata.partitioning
        names = (
            field if field in self.columns else ".".join(split_qualified_name(field)) for field in fields
        )
        return tuple(name for name in names if name in self.columns)

    def read_table(self, spark: SparkSession, scratch: str) -> SparkTable:
        """Return the pinned rows in `spark`. A table without versions is first copied to `scratch`."""
        rows = self._rows
        if self.lake_table is None:
            # The table has no versions and a run reads it many times, so the run reads an immutable copy.
            copy_path = paths.to_spark_path(paths.join_path(scratch, "snapshot"))
            rows.write.parquet(copy_path)
            rows = files.create_spark_reader(spark).parquet(copy_path)
        table = SparkTable(rows, None, self.partition_columns)
        if self.lake_table is None or not self._is_merged:
            return table
        type_names = dict(rows.dtypes)
        source_columns = self.lake_table.partition_source_columns
        exact_columns = tuple(name for name in source_columns if is_exact_type(type_names.get(name, "")))
        return replace(table, merge_partition_columns=exact_columns)

    def write_table(self, repaired: RepairedTable, output_directory: str, scratch: str) -> str:
        """Write the cleaned copy in the input's format, and return its name.

        Args:
            repaired: The repaired rows.
            output_directory: The directory in which to create the copy.
            scratch: Unused. `FileSource` needs it.
        """
        cleaned = repaired.dataframe
        name = f"cleaned.{self.extension}"
        if self.lake_table:
            self.lake_table.write_copy(cleaned, paths.join_path(output_directory, name))
        else:
            writer = cleaned.write.partitionBy(*self.partition_columns)
            writer.parquet(paths.to_spark_path(paths.join_path(output_directory, name)))
        return name
