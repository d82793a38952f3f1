"""Delta Lake, through SQL alone: its Python package needs a JVM or a plug-in for Spark Connect."""

from __future__ import annotations

import re

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from garf_spark.execution import spark_compat
from garf_spark.lake import errors
from garf_spark.lake.commit_safety import ATOMIC_RENAME_SCHEMES
from garf_spark.lake.identifiers import DELTA
from garf_spark.lake.sql import override_confs, quote_identifier
from garf_spark.lake.table import NO_CHAR_PADDING, Commit, LakeTable, TableMetadata
from garf_spark.storage import paths

# Without column mapping, Delta rejects column names with spaces or punctuation.
_COLUMN_MAPPING_PROPERTY = "delta.columnMapping.mode"
# Additional history entries to read, because other writers can commit after the version has been read.
_CONCURRENT_COMMIT_MARGIN = 1_000
# Schemes whose default log store excludes concurrent writers, in every release of Delta.
_SAFE_SCHEMES = (*ATOMIC_RENAME_SCHEMES, "abfs", "abfss", "adl", "wasb", "wasbs", "gs")
_S3_SCHEMES = ("s3", "s3a", "s3n")
_SAFE_LOG_STORE = re.compile(r".*\.(S3DynamoDB|S3|Azure|GCS|IBMCOS|OracleCloud)LogStore")
# With these table features a catalog or a coordinator orders the commits, and not the storage.
_COORDINATED_FEATURES = ("catalogManaged", "catalogOwned", "coordinatedCommits")


def build_sql_name(path: str) -> str:
    """Return the quoted SQL name of the Delta table at `path`."""
    return quote_identifier("delta", paths.to_spark_path(path))


class DeltaTable(LakeTable):
    format_name = DELTA
    logs_merge_condition = True
    logs_updated_row_count = True

    def __init__(self, spark: SparkSession, metadata: TableMetadata) -> None:
        super().__init__(spark, metadata)
        (detail,) = spark.sql(f"DESCRIBE DETAIL {self.sql_name}").collect()
        self._identity: str = detail.id
        self._features: list[str] = detail.tableFeatures or []
        self.supports_generated_columns = "generatedColumns" in self._features
        self.partition_columns = self.partition_source_columns = tuple(detail.partitionColumns)
        self._column_mapping_mode = detail.properties.get(_COLUMN_MAPPING_PROPERTY)

    def get_identity(self) -> str:
        return self._identity

    def describe_commit_risk(self) -> str | None:
        scheme = paths.get_scheme(self.metadata.location)
        if scheme in ATOMIC_RENAME_SCHEMES or any(
            feature.startswith(_COORDINATED_FEATURES) for feature in self._features
        ):
            return None
        if log_store := self._get_configured_log_store(scheme):
            is_safe = bool(_SAFE_LOG_STORE.fullmatch(log_store))
        else:
            is_safe = scheme in _SAFE_SCHEMES or (scheme in _S3_SCHEMES and self._has_conditional_s3_writes())
        # Databricks orders commits in a service of its own. Only its SQL has this function.
        if is_safe or self.spark.catalog.functionExists("current_metastore"):
            return None
        return (
            f"{log_store or 'the default log store'} is not known to exclude other writers on {scheme}://. "
            f"Set spark.delta.logStore.{scheme}.impl to one that does, such as S3DynamoDBLogStore"
        )

    def get_version(self) -> int:
        return int(self._read_history(1).collect()[0].version)

    def execute_merge(self, statement: str, tag: str) -> None:
        # The tag is in the condition, which Delta logs. The userMetadata conf belongs to the user, and
        # serverless compute does not allow it.
        try:
            self.spark.sql(statement).collect()
        except Exception as error:
            if not errors.is_char_padding_error(error):
                raise
            # The statement pads CHAR columns itself.
            with override_confs(self.spark, NO_CHAR_PADDING):
                self.spark.sql(statement).collect()

    def find_commits(self, tag: str, since_version: int) -> list[Commit] | None:
        if (version := self.get_version()) == since_version:
            return []
        history = self._read_history(max(version - since_version, 0) + _CONCURRENT_COMMIT_MARGIN)
        has_tag = F.col("operationParameters")["predicate"].contains(tag)
        rows = (
            history.where(has_tag | (F.col("version") == since_version))
            .selectExpr("version", "readVersion", "bigint(operationMetrics.numTargetRowsUpdated) AS updated")
            .collect()
        )
        commits = [
            Commit(row.version, row.readVersion, True, row.updated)
            for row in sorted(rows)
            if row.version != since_version
        ]
        return commits if rows else None

    def write_copy(self, rows: DataFrame, path: str) -> None:
        options = {_COLUMN_MAPPING_PROPERTY: self._column_mapping_mode} if self._column_mapping_mode else {}
        writer = rows.write.format("delta").options(**options).partitionBy(*self.partition_columns)
        writer.save(paths.to_spark_path(path))

    def _get_configured_log_store(self, scheme: str) -> str | None:
        names = [f"delta.logStore.{suffix}" for suffix in (f"{scheme}.impl", "class")]
        values = (
            spark_compat.get_conf(self.spark, prefix + name) for name in names for prefix in ("spark.", "")
        )
        return next(filter(None, values), None)

    def _has_conditional_s3_writes(self) -> bool:
        """Conditional writes are the default from Delta 4.5, the first release for Spark 4.3."""
        return tuple(map(int, re.findall(r"\d+", self.spark.version)[:2])) >= (4, 3)

    def _read_history(self, limit: int) -> DataFrame:
        return self.spark.sql(f"DESCRIBE HISTORY {self.sql_name} LIMIT {limit}")
