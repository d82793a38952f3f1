"""A metrics table that only Spark can open: Delta, Iceberg, or any table in a catalog."""

from __future__ import annotations

import random
import time
from contextlib import suppress
from datetime import datetime

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.execution.spark_compat import collect_arrow, create_literal_dataframe, get_conf
from garf_spark.history.location import PARQUET
from garf_spark.history.parquet_metrics import (
    ParquetMetrics,
    create_foreign_table_error,
    validate_metrics_columns,
)
from garf_spark.history.records import METRICS_SCHEMA
from garf_spark.lake import delta, errors, iceberg
from garf_spark.lake.catalog import create_lake_table, describe_table
from garf_spark.lake.commit_safety import check_commit_safety
from garf_spark.lake.identifiers import CATALOG, DELTA, ICEBERG, TableIdentifier, split_qualified_name
from garf_spark.lake.sql import quote_identifier, register_temp_view
from garf_spark.storage.spark_session import is_spark_connect
from garf_spark.user_rules.check_conditions import describe_spark_error

# Of several concurrent MERGEs one commits, so this is also the number of writers that cannot fail.
MAX_ATTEMPTS = 30
_MAX_RETRY_DELAY_SECONDS = 2.0
_SESSION_CATALOG = "spark_catalog"
_SPARK_TYPE_NAMES = {pa.int64(): "bigint", pa.string(): "string", pa.timestamp("us", "UTC"): "timestamp"}
_SPARK_SCHEMA = ", ".join(f"{field.name} {_SPARK_TYPE_NAMES[field.type]}" for field in METRICS_SCHEMA)


class SparkMetrics:
    """The existing table `identifier` in `spark`. Another kind of table raises GarfError."""

    def __init__(self, spark: SparkSession, identifier: TableIdentifier) -> None:
        self._spark = spark
        self.metadata = describe_table(spark, identifier)
        self._lake_table = create_lake_table(spark, self.metadata)
        validate_metrics_columns(identifier.path_or_name, spark.table(self.metadata.sql_name).columns)
        if not self._lake_table and (self.metadata.provider != PARQUET or self.metadata.partitioning):
            raise create_foreign_table_error(
                identifier.path_or_name, "it is neither Delta, Iceberg nor unpartitioned Parquet"
            )

    @classmethod
    def create_if_missing(cls, spark: SparkSession, identifier: TableIdentifier) -> SparkMetrics:
        """Open the table `identifier` in `spark`, and first create it if it does not exist."""
        try:
            describe_table(spark, identifier)
        except GarfError:
            _create_table(spark, identifier)
        return cls(spark, identifier)

    def validate_commit_safety(self, single_writer: bool) -> None:
        """Raise GarfError if concurrent runs could lose a record, unless `single_writer` is set."""
        if self._lake_table:
            check_commit_safety(self._lake_table, single_writer)

    def write_record(self, record: pa.Table) -> None:
        """Add the rows of `record` atomically, replacing those with the same `record_id`."""
        if not self._lake_table:
            # Concurrent inserts by Spark share one temporary directory, and delete each other's files.
            ParquetMetrics(self.metadata.location).write_record(record)
            self._refresh_table()
            return
        values = [
            [value.isoformat() if isinstance(value, datetime) else value for value in row.values()]
            for row in record.to_pylist()
        ]
        rows = create_literal_dataframe(self._spark, values, _SPARK_SCHEMA)
        with register_temp_view(rows) as source_view:
            self._merge_with_retries(source_view, record["record_id"][0].as_py())

    def read_records(self) -> pa.Table:
        """Return all rows."""
        self._refresh_table()
        # PySpark 3.5 would collect a timestamp in the local time zone.
        columns = (
            F.unix_micros(field.name).alias(field.name) if pa.types.is_timestamp(field.type) else field.name
            for field in METRICS_SCHEMA
        )
        rows = self._spark.table(self.metadata.sql_name).select(*columns)
        return collect_arrow(rows).cast(METRICS_SCHEMA)

    def _refresh_table(self) -> None:
        """Unlike `catalog.refreshTable`, the statement works in a thread without an active session."""
        self._spark.sql(f"REFRESH TABLE {self.metadata.sql_name}").collect()

    def _merge_with_retries(self, source_view: str, record_id: str) -> None:
        names = METRICS_SCHEMA.names
        statement = (
            f"MERGE INTO {self.metadata.sql_name} target USING {source_view} source "
            f"ON target.record_id = '{record_id}' AND target.column_name = source.column_name "
            f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{name} = source.{name}' for name in names)} "
            f"WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) "
            f"VALUES ({', '.join(f'source.{name}' for name in names)})"
        )
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                self._refresh_table()
                self._spark.sql(statement).collect()
                return
            except Exception as error:
                if attempt == MAX_ATTEMPTS or not errors.is_conflict(error):
                    raise
            time.sleep(random.uniform(0, _MAX_RETRY_DELAY_SECONDS))


def validate_persistent_catalog(spark: SparkSession, identifier: TableIdentifier) -> None:
    """Raise GarfError if the name `identifier` exists only as long as the session `spark`."""
    if (
        identifier.kind == CATALOG
        and _get_catalog_name(spark, identifier) == _SESSION_CATALOG
        and not is_spark_connect(spark)
        and spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
        and "unitycatalog" not in _get_catalog_class(spark, identifier)
    ):
        raise GarfError(
            f"The metrics table {identifier.path_or_name} is a catalog name, and this Spark has no "
            "persistent catalog. Configure a metastore or a catalog, or give a path such as ./metrics."
        )


def _create_table(spark: SparkSession, identifier: TableIdentifier) -> None:
    try:
        provider = identifier.kind
        if identifier.kind == CATALOG:
            sql_name = quote_identifier(*split_qualified_name(identifier.path_or_name))
            provider = _select_provider(spark, identifier)
        elif identifier.kind == DELTA:
            sql_name = delta.build_sql_name(identifier.path_or_name)
        else:
            sql_name = iceberg.register_path(spark, identifier.path_or_name)
        spark.sql(f"CREATE TABLE IF NOT EXISTS {sql_name} ({_SPARK_SCHEMA}) USING {provider}").collect()
    except (PySparkException, Py4JError) as error:
        # A concurrent run may have created it.
        with suppress(GarfError):
            describe_table(spark, identifier)
            return
        cause = describe_spark_error(error)
        raise GarfError(
            f"Spark cannot create the metrics table {identifier.path_or_name}: {cause}. "
            "Check that its schema exists, and that the session has the jars and confs of its format."
        ) from error


def _select_provider(spark: SparkSession, identifier: TableIdentifier) -> str:
    catalog_class = _get_catalog_class(spark, identifier)
    if ICEBERG in catalog_class:
        return ICEBERG
    if DELTA in catalog_class or "unitycatalog" in catalog_class:
        return DELTA
    with suppress(PySparkException):
        return DELTA if spark.conf.get("spark.sql.sources.default") == DELTA else PARQUET
    # Serverless compute hides its confs, and its tables are Delta.
    return DELTA


def _get_catalog_name(spark: SparkSession, identifier: TableIdentifier) -> str:
    first_part = split_qualified_name(identifier.path_or_name)[0]
    is_catalog = first_part == _SESSION_CATALOG or get_conf(spark, f"spark.sql.catalog.{first_part}")
    return first_part if is_catalog else spark.catalog.currentCatalog()


def _get_catalog_class(spark: SparkSession, identifier: TableIdentifier) -> str:
    return get_conf(spark, f"spark.sql.catalog.{_get_catalog_name(spark, identifier)}") or ""
