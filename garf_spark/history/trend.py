"""Groups the rows of a metrics table by table and run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from rapidfuzz.distance import Prefix

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.history.records import FORMAT_VERSION, UNDO_STATUS

COUNT_NAMES = ("cells_changed", "suggestions", "defects")
_MAX_COLUMNS_IN_NAME = 3


@dataclass(frozen=True)
class RunMetrics:
    """One run or undo. The fields are the keys of `garf history --json`, and named as in METRICS_SCHEMA.

    Attributes:
        columns: The COUNT_NAMES of each column.
    """

    run_id: str
    status: str
    input: str | None
    started_at: str
    finished_at: str
    row_count: int
    failed_checks: int | None
    rows_quarantined: int | None
    columns: dict[str, dict[str, int]]

    @property
    def totals(self) -> dict[str, int]:
        """The sum of each of COUNT_NAMES over `columns`."""
        return {name: sum(counts[name] for counts in self.columns.values()) for name in COUNT_NAMES}

    def compute_rate(self, count_name: str, column: str | None) -> float:
        """Return the cells of `count_name` in `column`, or in all columns for None, per 1,000 rows."""
        counts = self.totals if column is None else self.columns[column]
        return 1_000 * counts[count_name] / max(self.row_count, 1)


@dataclass(frozen=True)
class TableHistory:
    """The `runs` and undos of the table `name`, oldest first."""

    name: str
    runs: list[RunMetrics]

    def select_runs(self, column: str | None = None) -> list[RunMetrics]:
        """Return the runs, without the undos, that have `column`. None selects all."""
        return [run for run in self.runs if run.status != UNDO_STATUS and column in (None, *run.columns)]

    def list_active_columns(self) -> list[str]:
        """Return the columns with a change or a defect in some run, those with the most first."""
        cell_counts: dict[str, int] = defaultdict(int)
        for run in self.select_runs():
            for name, counts in run.columns.items():
                cell_counts[name] += counts["cells_changed"] + counts["defects"]
        return sorted(filter(cell_counts.get, cell_counts), key=lambda name: (-cell_counts[name], name))


def build_histories(records: pa.Table) -> list[TableHistory]:
    """Group `records`, of METRICS_SCHEMA, by their `table_name`, or by their columns if they have none."""
    rows_by_record: dict[str, list[dict[str, Any]]] = defaultdict(list)
    sort_keys = [("finished_at", "ascending"), ("column_name", "ascending")]
    for row in records.sort_by(sort_keys).to_pylist():
        if row["format_version"] > FORMAT_VERSION:
            raise GarfError("A newer garf-spark wrote rows of the metrics table. Upgrade garf-spark.")
        rows_by_record[row["record_id"]].append(row)
    runs_by_table: dict[str | tuple[str, ...], list[RunMetrics]] = defaultdict(list)
    for rows in rows_by_record.values():
        run = _parse_run(rows)
        runs_by_table[rows[-1]["table_name"] or tuple(run.columns)].append(run)
    histories = [
        TableHistory(key if isinstance(key, str) else _derive_table_name(runs), runs)
        for key, runs in runs_by_table.items()
    ]
    return sorted(histories, key=lambda history: history.name)


def filter_histories(
    histories: Sequence[TableHistory], table: str | None, columns: Sequence[str], run_limit: int
) -> list[TableHistory]:
    """Return a part of `histories`. A name that matches nothing raises GarfError.

    Args:
        histories: All tables.
        table: Selects the table with this name, or else those whose name contains it.
        columns: The columns to keep. Empty means all.
        run_limit: The number of most recent runs to keep for each table.
    """
    if table is not None:
        names = [history.name for history in histories]
        histories = [
            history
            for history in histories
            if (history.name == table if table in names else table in history.name)
        ]
        if not histories:
            raise GarfError(f"--table is {table!r}, which has no run. {suggest_name(table, names)}")
    column_names = sorted({name for history in histories for run in history.runs for name in run.columns})
    for name in columns:
        if name not in column_names:
            raise GarfError(f"--column is {name!r}, which has no run. {suggest_name(name, column_names)}")
    selected_histories = []
    for history in histories:
        runs = [
            replace(run, columns={name: run.columns[name] for name in names})
            for run in history.runs
            if (names := [name for name in columns or run.columns if name in run.columns])
        ]
        if runs:
            selected_histories.append(TableHistory(history.name, runs[-run_limit:]))
    return selected_histories


def _parse_run(rows: Sequence[dict[str, Any]]) -> RunMetrics:
    row = rows[-1]
    return RunMetrics(
        run_id=row["run_id"],
        status=row["status"],
        input=row["input"],
        started_at=row["started_at"].isoformat(timespec="milliseconds"),
        finished_at=row["finished_at"].isoformat(timespec="milliseconds"),
        row_count=row["row_count"],
        failed_checks=row["failed_checks"],
        rows_quarantined=row["rows_quarantined"],
        columns={row["column_name"]: {name: row[name] for name in COUNT_NAMES} for row in rows},
    )


def _derive_table_name(runs: Sequence[RunMetrics]) -> str:
    """Return the path that `runs` read, or a pattern for several paths, or the columns of a DataFrame."""
    if paths := sorted({run.input for run in runs if run.input}):
        prefix_length = Prefix.similarity(paths[0], paths[-1])
        return paths[0] if len(paths) == 1 else paths[0][:prefix_length] + "*"
    names = list(runs[0].columns)
    suffix = ", ..." if len(names) > _MAX_COLUMNS_IN_NAME else ""
    return f"DataFrame({', '.join(names[:_MAX_COLUMNS_IN_NAME])}{suffix})"
