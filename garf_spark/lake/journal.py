"""The journal files that record an in-place run and its undo in the output directory. Imports no Spark."""

from __future__ import annotations

import errno
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import parse_field_paths
from garf_spark.lake.change_schema import ChangeColumns
from garf_spark.lake.identifiers import TableIdentifier
from garf_spark.storage import files, paths

FORMAT_NAME = "garf-update"
FORMAT_VERSION = 2
# A plan without struct fields has the first version, so that earlier releases can finish and undo it.
_FLAT_FORMAT_VERSION = 1
# The two journal directories in the output directory. Each has the files below.
UPDATE_DIRECTORY = "update"
UNDO_DIRECTORY = "undo"
PLAN_FILE = "plan.json"
CHANGES_FILE = "changes.parquet"
SKIPPED_FILE = "skipped.parquet"
OUTCOME_FILE = "outcome.json"
# Written before each MERGE: the cells whose guards hold, then the table version in which they held.
# That version is null if the cells were not recorded.
UPDATABLE_CELLS_FILE = "due.parquet"
ATTEMPT_FILE = "attempt.json"


def serialize_identifier(identifier: TableIdentifier) -> dict[str, str]:
    """Return the "table" entry of a plan for `identifier`."""
    return {"kind": identifier.kind, "target": identifier.path_or_name}


def deserialize_identifier(stored: Mapping[str, str]) -> TableIdentifier:
    """Parse `stored`, the "table" entry of a plan."""
    return TableIdentifier(kind=stored["kind"], path_or_name=stored["target"])


def serialize_columns(columns: ChangeColumns) -> dict[str, Any]:
    """Return the "columns" entry of a plan for `columns`."""
    return {
        "key": columns.key,
        "partition": columns.partition,
        "changed": columns.changed,
        "guarded": columns.guarded,
        "types": columns.types,
    } | ({"struct_fields": columns.field_paths} if columns.field_paths else {})


def deserialize_columns(stored: Mapping[str, Any]) -> ChangeColumns:
    """Parse `stored`, the "columns" entry of a plan."""
    return ChangeColumns(
        key=stored["key"],
        partition=stored["partition"],
        changed=stored["changed"],
        guarded=stored["guarded"],
        types=stored["types"],
        field_paths=parse_field_paths(stored.get("struct_fields", {})),
    )


def has_plan(directory: str) -> bool:
    """Return whether the journal `directory` contains a plan."""
    return files.is_directory(directory) and files.path_exists(paths.join_path(directory, PLAN_FILE))


def write_plan(directory: str, plan: Mapping[str, Any]) -> None:
    """Write `plan`, with the format name and version, to the journal `directory`."""
    version = FORMAT_VERSION if "struct_fields" in (plan.get("columns") or ()) else _FLAT_FORMAT_VERSION
    write_json(
        paths.join_path(directory, PLAN_FILE), {"format": FORMAT_NAME, "format_version": version, **plan}
    )


def read_plan(directory: str) -> dict[str, Any]:
    """Read the plan in the journal `directory`. Raise `GarfError` if it is corrupt or too new."""
    try:
        plan: dict[str, Any] = json.loads(files.read_bytes(paths.join_path(directory, PLAN_FILE)))
        if plan["format_version"] > FORMAT_VERSION:
            raise GarfError(f"{directory} was written by a newer garf-spark. Upgrade garf-spark.")
        if plan["format"] != FORMAT_NAME or not re.fullmatch(r"garf_\w+", plan["id"]):
            raise ValueError("it is not a garf-spark journal")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GarfError(
            f"Cannot read {paths.join_path(directory, PLAN_FILE)}: {error}. Restore it from a backup."
        ) from error
    return plan


def write_outcome(directory: str, outcome: Mapping[str, Any]) -> None:
    """Flush the journal `directory`, then write `outcome`, which marks the update as finished."""
    sync_directory(directory)
    write_json(paths.join_path(directory, OUTCOME_FILE), outcome)


def read_outcome(directory: str) -> dict[str, Any] | None:
    """Read the outcome in the journal `directory`. Return None if the update is unfinished."""
    return read_json(paths.join_path(directory, OUTCOME_FILE))


def read_json(path: str) -> dict[str, Any] | None:
    """Read the JSON object at `path`. Return None if the file does not exist."""
    return json.loads(files.read_bytes(path)) if files.path_exists(path) else None


def get_pending_columns(undo_directory: str) -> list[str]:
    """Return the repaired columns that the undo in `undo_directory` skipped because they were missing."""
    outcome = read_outcome(undo_directory) if has_plan(undo_directory) else None
    if not outcome or not outcome["cells_skipped"]:
        return []
    columns = read_plan(undo_directory)["columns"]
    missing_columns = [name for name in columns["changed"] if name not in columns["types"]]
    return list(outcome.get("pending_columns", missing_columns))


def read_table_identifier(output_directory: str) -> TableIdentifier:
    """Return the table that the in-place run in `output_directory` changes."""
    if not has_plan(paths.join_path(output_directory, UPDATE_DIRECTORY)):
        raise GarfError(
            f"{output_directory} contains no run that changed a table. "
            "Pass the --output of an --in-place run."
        )
    return deserialize_identifier(read_plan(paths.join_path(output_directory, UPDATE_DIRECTORY))["table"])


def is_undone(output_directory: str) -> bool:
    """Return whether the in-place run in `output_directory` has been undone completely."""
    undo_directory = paths.join_path(output_directory, UNDO_DIRECTORY)
    if (
        not has_plan(undo_directory)
        or read_outcome(undo_directory) is None
        or get_pending_columns(undo_directory)
    ):
        return False
    # An undo that abandoned a run does not cover a commit that the still running job made afterwards.
    outcome = read_outcome(paths.join_path(output_directory, UPDATE_DIRECTORY))
    return bool(read_plan(undo_directory)["columns"]) or not (outcome and outcome["rows_changed"])


def check_output_replaceable(output_directory: str) -> None:
    """Raise `GarfError` if `output_directory` is the only record of changes that may be in a table."""
    if not has_plan(paths.join_path(output_directory, UPDATE_DIRECTORY)) or is_undone(output_directory):
        return
    outcome = read_outcome(paths.join_path(output_directory, UPDATE_DIRECTORY))
    if outcome is None:
        raise GarfError(
            f"{output_directory} contains an unfinished in-place run. Repeat its command to finish it, "
            "revert it with garf undo, or choose another --output."
        )
    if outcome["rows_changed"]:
        raise GarfError(
            f"{output_directory} contains the audit table of an in-place run on {outcome['table']}, "
            "which garf undo needs, so not even --overwrite replaces it. Choose another --output."
        )


def write_json(path: str, content: Mapping[str, Any]) -> None:
    """Write `content` to `path` as JSON, atomically."""
    write_atomically(path, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def write_atomically(path: str, content: bytes) -> None:
    """Write `content` to a temporary file and rename it to `path`."""
    directory, _, name = path.rpartition("/")
    temporary_path = paths.join_path(directory, files.UNFINISHED_PREFIX + name)
    files.write_bytes(temporary_path, content)
    files.move_path(temporary_path, path)


def sync_directory(directory: str) -> None:
    """Flush `directory` to disk if it is local. Other file systems flush when a file is closed."""
    if paths.is_local_path(directory) and os.name == "posix":
        root = Path(paths.resolve_path(directory))
        for path in (*root.rglob("*"), root, root.parent):
            try:
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
            except OSError as error:
                # Mounted object stores neither support nor need fsync on a directory.
                if error.errno in (errno.EIO, errno.ENOSPC):
                    raise
