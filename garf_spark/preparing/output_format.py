"""The output directory of `garf prepare`: its file names, and the envelope of its `summary.json`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from garf_spark.storage import files
from garf_spark.storage.output_layout import SUMMARY_FILE
from garf_spark.storage.paths import join_path

FORMAT_NAME = "garf-prepared"
FORMAT_VERSION = 1
DROPPED_ROWS_FILE = "dropped_rows.parquet"
EXPLANATION_FILE = "explanation.json"


def write_json(directory: str, file_name: str, content: Mapping[str, Any]) -> None:
    """Write `content` as indented UTF-8 JSON to `file_name` in `directory`."""
    text = json.dumps(content, indent=2, ensure_ascii=False) + "\n"
    files.write_bytes(join_path(directory, file_name), text.encode())


def write_summary(directory: str, summary: Mapping[str, Any]) -> None:
    """Write `summary` to `directory`, with the names of its other entries, which `--overwrite` may delete."""
    file_names = [
        name for name in files.list_directory(directory) if not name.startswith(files.UNFINISHED_PREFIX)
    ]
    content = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, **summary, "files": file_names}
    write_json(directory, SUMMARY_FILE, content)
