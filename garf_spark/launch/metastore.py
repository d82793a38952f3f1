"""Hive support, without which Spark resolves a table name in an empty in-memory catalog."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from garf_spark.lake.identifiers import CATALOG, TableIdentifier

# Also matches AWS Glue, which is configured by hive.metastore.client.factory.class.
_METASTORE_CONF_PATTERN = re.compile(r"spark\.(hadoop\.|sql\.)?(hive\.metastore|javax\.jdo)\.")
_EMBEDDED_METASTORE_DIRECTORY = "metastore_db"


def get_metastore_confs(
    tables: Iterable[TableIdentifier], user_confs: Mapping[str, str], has_hive_site: bool
) -> dict[str, str]:
    """Enable Hive if a table is given by name and a metastore exists. Otherwise Spark would create one.

    Args:
        tables: The job's lake and catalog tables.
        user_confs: The Spark confs that the user has set.
        has_hive_site: Whether hive-site.xml is on the driver's class path.
    """
    has_metastore = (
        has_hive_site
        or any(map(_METASTORE_CONF_PATTERN.match, user_confs))
        or Path(_EMBEDDED_METASTORE_DIRECTORY).is_dir()
    )
    if has_metastore and any(table.kind == CATALOG for table in tables):
        return {"spark.sql.catalogImplementation": "hive"}
    return {}
