"""The rows of a metrics table. They are a stored format, and contain no cell value."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
UNDO_STATUS = "undone"
METRICS_SCHEMA = pa.schema(
    {
        "format_version": pa.int64(),
        **dict.fromkeys(("record_id", "run_id", "status", "table_name", "input"), pa.string()),
        **dict.fromkeys(("started_at", "finished_at"), pa.timestamp("us", "UTC")),
        "column_name": pa.string(),
        **dict.fromkeys(("cells_changed", "suggestions", "defects"), pa.int64()),
        **dict.fromkeys(("row_count", "failed_checks", "rows_quarantined"), pa.int64()),
    }
)


def build_run_record(summary: Mapping[str, Any]) -> pa.Table:
    """Return a row of METRICS_SCHEMA for each column of the run with `summary`."""
    status = "stopped" if summary.get("stopped") else "dry_run" if summary.get("dry_run") else "repaired"
    return _build_record(summary, status)


def build_undo_record(
    summary: Mapping[str, Any], restored_counts: Mapping[str, int], started_at: str, finished_at: str
) -> pa.Table:
    """Return the rows of an undo. Its `cells_changed` are the restored cells, which are defects again.

    Args:
        summary: The summary of the run that was undone.
        restored_counts: The number of restored cells, by column name.
        started_at: The start of the undo, in the format of ISO 8601.
        finished_at: Its end.
    """
    columns = {}
    for name, counts in summary["columns"].items():
        restored_count = restored_counts.get(name, 0)
        columns[name] = counts | {"changed": restored_count, "defects": counts["defects"] + restored_count}
    entries = {"columns": columns, "started_at": started_at, "finished_at": finished_at}
    return _build_record({**summary, **entries, "checks": [], "rows_quarantined": None}, UNDO_STATUS)


def _build_record(summary: Mapping[str, Any], status: str) -> pa.Table:
    # Only a lake or catalog table has a `snapshot`. The path of a file may differ in each nightly batch.
    table_name = summary["settings"]["table_name"] or (summary["input"] if "snapshot" in summary else None)
    table_identity = table_name or [summary.get("input"), list(summary["columns"])]
    # One scheduler's run id can cover several tables, and a dry run before the repair.
    identity = [summary["run_id"], table_identity, status in ("repaired", "stopped") or status]
    run_values = {
        "format_version": FORMAT_VERSION,
        "record_id": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32],
        "run_id": summary["run_id"],
        "status": status,
        "table_name": table_name,
        "input": summary.get("input"),
        "started_at": datetime.fromisoformat(summary["started_at"]),
        "finished_at": datetime.fromisoformat(summary["finished_at"]),
        "row_count": summary["rows"],
        "failed_checks": sum(check["rows"] for check in summary["checks"]) if summary["checks"] else None,
        "rows_quarantined": summary.get("rows_quarantined"),
    }
    rows = [
        {
            **run_values,
            "column_name": name,
            "cells_changed": counts["changed"],
            "suggestions": counts["suggested"],
            "defects": counts["defects"],
        }
        for name, counts in summary["columns"].items()
    ]
    return pa.Table.from_pylist(rows, METRICS_SCHEMA)
