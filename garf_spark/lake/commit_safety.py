"""Refuse to commit where the storage lets two writers overwrite each other's commit."""

from __future__ import annotations

from garf_spark.core.errors import GarfError
from garf_spark.lake.table import LakeTable

# File systems whose rename is atomic and fails if the target exists.
ATOMIC_RENAME_SCHEMES = ("file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "maprfs", "ofs", "o3fs")


def check_commit_safety(table: LakeTable, single_writer: bool) -> None:
    """Raise `GarfError` if a commit to `table` can overwrite another, unless `single_writer` is set."""
    if not single_writer and (risk := table.describe_commit_risk()):
        raise GarfError(
            f"A commit to {table.metadata.identifier.path_or_name} "
            f"could overwrite another writer's: {risk}, "
            "or add --single-writer if nothing else writes to the table during the run."
        )
