"""The files that a Structured Streaming file sink has committed. A failed batch leaves uncommitted ones."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from urllib.parse import unquote

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.paths import join_path

LOG_DIRECTORY = "_spark_metadata"
_LOG_FILE = re.compile(rf"{LOG_DIRECTORY}/(\d+)(\.compact)?")


def list_committed_files(path: str, stored_files: Collection[str]) -> set[str]:
    """Return those of `stored_files`, which are relative to the sink at `path`, that its log lists."""
    committed_files = set()
    for log_file in _select_log_files(path, stored_files):
        for uri in _read_log_file(join_path(path, log_file)):
            # The log holds absolute URIs, and the directory may have been moved or mounted elsewhere.
            components = unquote(uri).split("/")
            suffixes = ("/".join(components[start:]) for start in range(len(components)))
            relative_path = next((suffix for suffix in suffixes if suffix in stored_files), None)
            if relative_path is None:
                raise GarfError(
                    f"{join_path(path, log_file)} lists {components[-1]}, which is missing. "
                    f"Restore that file, or remove {LOG_DIRECTORY} to read every remaining file."
                )
            committed_files.add(relative_path)
    return committed_files


def _select_log_files(path: str, stored_files: Collection[str]) -> list[str]:
    """Return the latest compaction, which replaces all earlier batches, and each batch after it."""
    matches = {int(match[1]): match for match in map(_LOG_FILE.fullmatch, stored_files) if match}
    first_batch_id = max((batch_id for batch_id, match in matches.items() if match[2]), default=0)
    batch_ids = range(first_batch_id, max(matches, default=-1) + 1)
    for batch_id in batch_ids:
        if batch_id not in matches:
            raise GarfError(f"{join_path(path, LOG_DIRECTORY)} lacks batch {batch_id}. Restore its file.")
    return [matches[batch_id][0] for batch_id in batch_ids]


def _read_log_file(path: str) -> list[str]:
    try:
        version, *lines = files.read_bytes(path).splitlines()
        if version != b"v1":
            raise ValueError(f"its version is {version[:20]!r}")
        return [entry["path"] for entry in map(json.loads, lines) if entry["action"] == "add"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GarfError(f"Cannot read the sink log {path}: {error}. Restore it from a backup.") from error
