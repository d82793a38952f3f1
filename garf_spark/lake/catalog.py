"""Resolve a `TableIdentifier` through Spark's catalogs."""

from __future__ import annotations

from itertools import takewhile

from pyspark.errors import AnalysisException
from pyspark.sql import Row, SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.lake import delta, errors, iceberg
from garf_spark.lake.identifiers import CATALOG, DELTA, ICEBERG, TableIdentifier, split_qualified_name
from garf_spark.lake.sql import quote_identifier
from garf_spark.lake.table import LakeTable, TableMetadata, analyze_dataframe
from garf_spark.storage import paths

_TABLE_CLASS_BY_PROVIDER: dict[str, type[LakeTable]] = {
    DELTA: delta.DeltaTable,
    ICEBERG: iceberg.IcebergTable,
}


def describe_table(spark: SparkSession, identifier: TableIdentifier) -> TableMetadata:
    """Read the metadata of the table `identifier` through `spark`. Raise `GarfError` if that fails."""
    try:
        sql_name, identifier = _resolve_sql_name(spark, identifier)
        rows = spark.sql(f"DESCRIBE TABLE EXTENDED {sql_name}").collect()
    except Exception as error:
        # A missing class is a different exception on each session type.
        if not isinstance(error, AnalysisException) and "Cannot find catalog plugin" not in str(error):
            raise
        cause = str(error).strip().split("\n")[0].split(". ")[0]
        remedy = (
            "No file has that name either. Check the name and the configuration of its catalog."
            if identifier.kind == CATALOG
            else f"Start the session with the jars and confs of {identifier.kind.title()}."
        )
        raise GarfError(
            f"Spark cannot open the table {identifier.path_or_name}: {cause}. {remedy}"
        ) from error
    details = {row[0]: row[1] for row in _get_section(rows, "# Detailed Table Information")}
    partitioning = [row[1] for row in _get_section(rows, "# Partitioning")]
    partitioning += [
        row[0] for row in _get_section(rows, "# Partition Information") if row[0] != "# col_name"
    ]
    location = details.get("Location", "")
    if identifier.kind == ICEBERG and paths.resolve_path(location) != identifier.path_or_name:
        raise GarfError(
            f"{identifier.path_or_name} is a copy of an Iceberg table whose files are in {location}. "
            "Pass that path instead."
        )
    return TableMetadata(
        sql_name, identifier, details.get("Provider", "").lower(), location, tuple(partitioning)
    )


def create_lake_table(spark: SparkSession, metadata: TableMetadata) -> LakeTable | None:
    """Wrap the table with `metadata` in `spark`. Return None for a view or a table of another format."""
    table_class = _TABLE_CLASS_BY_PROVIDER.get(metadata.provider)
    return table_class(spark, metadata) if table_class else None


def open_table(spark: SparkSession, identifier: TableIdentifier) -> LakeTable:
    """Open the table `identifier` in `spark` for an in-place update, which requires time travel."""
    try:
        table = create_lake_table(spark, describe_table(spark, identifier))
        if table:
            analyze_dataframe(table.read_version(table.get_version()))
    except Exception as error:
        if errors.is_access_policy_error(error):
            raise errors.build_access_policy_error(identifier.path_or_name) from error
        raise
    if table is None:
        raise GarfError(f"{identifier.path_or_name} is no longer a Delta or Iceberg table. Restore it first.")
    return table


def _resolve_sql_name(spark: SparkSession, identifier: TableIdentifier) -> tuple[str, TableIdentifier]:
    """Return the quoted SQL name of `identifier`, and `identifier` with a fully qualified name."""
    if identifier.kind == DELTA:
        return delta.build_sql_name(identifier.path_or_name), identifier
    if identifier.kind == ICEBERG:
        return iceberg.register_path(spark, identifier.path_or_name), identifier
    table = spark.catalog.getTable(quote_identifier(*split_qualified_name(identifier.path_or_name)))
    parts = [*filter(None, [table.catalog]), *(table.namespace or []), table.name]
    qualified_name = ".".join(
        part if split_qualified_name(part) == [part] else quote_identifier(part) for part in parts
    )
    return quote_identifier(*parts), TableIdentifier(CATALOG, qualified_name)


def _get_section(rows: list[Row], title: str) -> list[Row]:
    """Return the `rows` of DESCRIBE TABLE under `title`. Unlike a column, a title has no type."""
    start = next((index for index, row in enumerate(rows) if row[0] == title and not row[1]), len(rows))
    return list(takewhile(lambda row: row[0], rows[start + 1 :]))
