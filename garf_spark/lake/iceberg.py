"""Iceberg, through SQL and its metadata tables."""

from __future__ import annotations

import gzip
import hashlib
import json
import re

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath, name_paths
from garf_spark.execution import spark_compat
from garf_spark.execution.struct_columns import build_column, list_leaf_fields, to_field_column
from garf_spark.lake import sql
from garf_spark.lake.commit_safety import ATOMIC_RENAME_SCHEMES
from garf_spark.lake.identifiers import ICEBERG, split_qualified_name
from garf_spark.lake.table import Commit, LakeTable, TableMetadata
from garf_spark.storage import files, paths

# Earlier releases of Iceberg or of Spark may ignore the conf that tags a snapshot.
_MIN_TAGGING_VERSIONS = {"iceberg-version": (1, 12), "engine-version": (4, 1)}


def register_path(spark: SparkSession, path: str) -> str:
    """Register the parent directory of `path` as a catalog of `spark`, and return the table's SQL name.

    SQL can reach an Iceberg table only through a catalog.
    """
    parent, _, name = paths.to_spark_path(path).rpartition("/")
    catalog = f"garf_{hashlib.sha256(parent.encode()).hexdigest()[:16]}"
    prefix = f"spark.sql.catalog.{catalog}"
    options = {"type": "hadoop", "warehouse": parent, "cache-enabled": "false"}
    options["use-nullable-query-schema"] = "false"
    confs = {prefix: "org.apache.iceberg.spark.SparkCatalog"}
    # A session caches a catalog once it is loaded, so the confs are needed only for the first access.
    with sql.override_confs(
        spark, confs | {f"{prefix}.{option}": value for option, value in options.items()}
    ):
        spark.catalog.tableExists(sql.quote_identifier(catalog, name))
    return sql.quote_identifier(catalog, name)


class IcebergTable(LakeTable):
    format_name = ICEBERG
    # Iceberg metadata contains absolute paths.
    immovable_copy_name = f"cleaned.{ICEBERG}"

    def __init__(self, spark: SparkSession, metadata: TableMetadata) -> None:
        super().__init__(spark, metadata)
        path_by_name = name_paths(list_leaf_fields(self.read_latest().schema))
        name_by_path = {path: name for name, path in path_by_name.items()}
        source_by_field = {
            field: path
            for field in metadata.partitioning
            if (path := _parse_source_path(field)) in name_by_path
        }
        self.partition_source_columns = tuple(
            dict.fromkeys(path[0] for path in source_by_field.values() if len(path) == 1)
        )
        self.partition_columns = tuple(
            name_by_path[path] for field, path in source_by_field.items() if field[-1] != ")"
        )

    def get_identity(self) -> str:
        # No SQL statement shows the UUID. The catalog's credentials need not cover Spark's file reader.
        try:
            reader = files.create_spark_reader(self.spark).format("binaryFile")
            content = bytes(reader.load(self._get_metadata_file()).select("content").collect()[0][0])
        except (PySparkException, Py4JJavaError):
            return ""
        metadata = json.loads(content if content.lstrip().startswith(b"{") else gzip.decompress(content))
        return str(metadata.get("table-uuid", ""))

    def is_same_table(self, identity: str, version: int | None) -> bool:
        if identity and (current_identity := self.get_identity()):
            return identity == current_identity
        # Without a UUID: a history that is complete from its first snapshot must contain `version`.
        snapshots = self._read_metadata_table("snapshots").select("snapshot_id", "parent_id").collect()
        if version is None or version in (row.snapshot_id for row in snapshots):
            return True
        return bool(snapshots) and all(row.parent_id is not None for row in snapshots)

    def describe_commit_risk(self) -> str | None:
        scheme = paths.get_scheme(self.metadata.location)
        if scheme in ATOMIC_RENAME_SCHEMES:
            return None
        # Only a table that commits by renaming a file numbers its metadata files this way.
        commits_by_rename = re.search(r"/v\d+(\.gz)?\.metadata\.json(\.gz)?$", self._get_metadata_file())
        catalog = split_qualified_name(self.sql_name)[0]
        lock_manager = spark_compat.get_conf(self.spark, f"spark.sql.catalog.{catalog}.lock-impl")
        if not commits_by_rename or (lock_manager and "InMemory" not in lock_manager):
            return None
        return (
            "a table identified by path or in a Hadoop catalog commits by a rename, "
            f"which {scheme}:// does not make atomic. Use a Hive, Glue, JDBC or REST catalog"
        )

    def get_version(self) -> int | None:
        references = self._read_metadata_table("refs").where("name = 'main'").select("snapshot_id").collect()
        return int(references[0][0]) if references else None

    def read_latest(self) -> DataFrame:
        self.spark.catalog.refreshTable(self.sql_name)
        return super().read_latest()

    def pin_current_version(self) -> tuple[int | None, DataFrame]:
        # A snapshot is read with the schema that it was written with, and a schema change creates none.
        version, rows = super().pin_current_version()
        schema = self.spark.table(self.sql_name).schema
        if rows.schema == schema:
            return version, rows
        stored_paths = set(name_paths(list_leaf_fields(rows.schema)).values())
        current_paths = set(name_paths(list_leaf_fields(schema)).values())
        dropped_parents = {path[:-1] for path in stored_paths - current_paths}
        if any(path[:-1] in dropped_parents for path in current_paths - stored_paths):
            raise GarfError(
                f"Columns of {self.metadata.identifier.path_or_name} were renamed or replaced after its "
                "last write, so no snapshot has them. Run this again after the next write."
            )

        def read_path(path: FieldPath) -> Column:
            return to_field_column(path) if path in stored_paths else F.lit(None)

        columns = (
            build_column(
                field,
                lambda path, leaf: read_path(path).cast(leaf.dataType),
                lambda path: read_path(path).isNotNull(),
            ).alias(field.name, metadata=field.metadata)
            for field in schema
        )
        return version, rows.select(*columns)

    def execute_merge(self, statement: str, tag: str) -> None:
        self.spark.catalog.refreshTable(self.sql_name)
        with sql.override_confs(self.spark, {f"spark.sql.iceberg.snapshot-property.{tag}": "garf-spark"}):
            self.spark.sql(statement).collect()

    def find_commits(self, tag: str, since_version: int) -> list[Commit] | None:
        snapshots = self._read_metadata_table("snapshots")
        tagged = snapshots.where(F.map_contains_key("summary", tag)).orderBy("committed_at").collect()
        if tagged:
            # The conf also tags what other threads of the session commit during the MERGE.
            return [Commit(row.snapshot_id, row.parent_id, False) for row in tagged]
        start = snapshots.where(F.col("snapshot_id") == since_version).select(
            F.col("committed_at").alias("start")
        )
        if start.isEmpty():
            return None
        later_overwrites = snapshots.join(start, F.col("committed_at") >= F.col("start")).where(
            (F.col("snapshot_id") != since_version) & (F.col("operation") == "overwrite")
        )
        return [
            Commit(row.snapshot_id, row.parent_id, False)
            for row in later_overwrites.orderBy("committed_at").collect()
            if not _supports_tagging(row.summary)
        ]

    def write_copy(self, rows: DataFrame, path: str) -> None:
        name = register_path(self.spark, path)
        fields = ", ".join(self.metadata.partitioning)
        partitioning = f"PARTITIONED BY ({fields})" if fields else ""
        with sql.register_temp_view(rows) as source:
            self.spark.sql(
                f"CREATE OR REPLACE TABLE {name} USING iceberg {partitioning} AS SELECT * FROM {source}"
            ).collect()

    def _get_metadata_file(self) -> str:
        entries = self._read_metadata_table("metadata_log_entries")
        return str(entries.select("file").collect()[-1][0])

    def _read_metadata_table(self, table_name: str) -> DataFrame:
        # Catalogs cache a table, and would hide another writer's commits.
        self.spark.catalog.refreshTable(self.sql_name)
        return self.spark.table(f"{self.sql_name}.{table_name}")


def _parse_source_path(field: str) -> FieldPath:
    """Return the path of the column in a partition `field` such as `bucket(4, id)`."""
    transform = re.fullmatch(r"\w+\((?:\d+, )?(.*)\)", field, re.DOTALL)
    return tuple(split_qualified_name(transform[1] if transform else field))


def _supports_tagging(summary: dict[str, str]) -> bool:
    """Return whether the writer of the snapshot with `summary` would have stored a tag."""
    return all(
        tuple(map(int, re.findall(r"\d+", summary.get(name, ""))[:2])) >= min_version
        for name, min_version in _MIN_TAGGING_VERSIONS.items()
    )
