"""Prints and draws the histories of tables: for a terminal, as JSON, and as one HTML page."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from garf_spark.core.formatting import format_count
from garf_spark.core.terminal_text import escape_control_characters
from garf_spark.history.records import FORMAT_VERSION
from garf_spark.history.trend import COUNT_NAMES, RunMetrics, TableHistory

# The counts that are drawn, with their labels.
_LABEL_BY_COUNT = {"cells_changed": "Changed", "defects": "Defects"}
_RUN_HEADINGS = ("Finished (UTC)", "Run", "Status", "Rows", "Changed", "Suggested", "Defects")
_OPTIONAL_HEADINGS = {"failed_checks": "Failed checks", "rows_quarantined": "Quarantined"}
_RUN_TEXT_COLUMN_COUNT = 3
_SPARKLINE_LEVELS = "▁▂▃▄▅▆▇█"
_MAX_TERMINAL_COLUMNS = 30
_MAX_NAME_LENGTH = 40


def format_json(histories: Sequence[TableHistory]) -> str:
    """Return `histories` as the output of `garf history --json`."""
    tables = [
        {"table": history.name, "runs": [run.totals | asdict(run) for run in history.runs]}
        for history in histories
    ]
    return json.dumps(
        {"format": "garf-history", "format_version": FORMAT_VERSION, "tables": tables}, indent=2
    )


def format_terminal_text(histories: Sequence[TableHistory]) -> str:
    """Return for each of `histories` its runs, and a sparkline for each column."""
    lines = []
    for history in histories:
        lines += ["", escape_control_characters(history.name)]
        lines += _align_columns(list_run_rows(history), _RUN_TEXT_COLUMN_COUNT)
        if not history.select_runs():
            continue
        columns = history.list_active_columns()
        rows = [["Per 1,000 rows", *(text for label in _LABEL_BY_COUNT.values() for text in (label, "Last"))]]
        for column in [None, *columns[:_MAX_TERMINAL_COLUMNS]]:
            rows.append([escape_control_characters(column or "All columns", _MAX_NAME_LENGTH)])
            for rates in compute_rate_series(history, column).values():
                rows[-1] += [_draw_sparkline(rates), f"{rates[-1]:,.2f}"]
        lines += ["", *_align_columns(rows, 1)]
        if len(columns) > _MAX_TERMINAL_COLUMNS:
            lines.append(f"  and {format_count(len(columns) - _MAX_TERMINAL_COLUMNS, 'more column')}")
    return "\n".join(lines) or "The metrics table has no run yet."


def render_history_page(histories: Sequence[TableHistory]) -> str:
    """Return a self-contained page with the runs of each of `histories`, and a chart for each column."""
    from garf_spark.report.rendering import render_page

    return render_page(
        "history.html",
        __package__,
        histories=histories,
        list_run_rows=list_run_rows,
        compute_rate_series=compute_rate_series,
        text_column_count=_RUN_TEXT_COLUMN_COUNT,
    )


def list_run_rows(history: TableHistory) -> list[list[str]]:
    """Return the headings, and then a row of texts for each run of `history`."""
    optional_names = [
        name for name in _OPTIONAL_HEADINGS if any(getattr(run, name) is not None for run in history.runs)
    ]

    def format_run(run: RunMetrics) -> list[str]:
        counts = [run.row_count, *map(run.totals.get, COUNT_NAMES)]
        counts += [getattr(run, name) for name in optional_names]
        return [
            run.finished_at[:16].replace("T", " "),
            escape_control_characters(run.run_id, _MAX_NAME_LENGTH),
            escape_control_characters(run.status),
            *("" if count is None else f"{count:,}" for count in counts),
        ]

    headings = [*_RUN_HEADINGS, *(_OPTIONAL_HEADINGS[name] for name in optional_names)]
    return [headings, *map(format_run, history.runs)]


def compute_rate_series(history: TableHistory, column: str | None) -> dict[str, list[float]]:
    """Return by label the cells per 1,000 rows in each run of `history`, for `column` or all columns."""
    runs = history.select_runs(column)
    return {
        label: [run.compute_rate(name, column) for run in runs] for name, label in _LABEL_BY_COUNT.items()
    }


def _draw_sparkline(rates: Sequence[float]) -> str:
    """The scale runs from zero, which alone has the lowest level, to the maximum of `rates`."""
    max_rate = max(rates) or 1
    max_level = len(_SPARKLINE_LEVELS) - 1
    return "".join(_SPARKLINE_LEVELS[math.ceil(rate / max_rate * max_level)] for rate in rates)


def _align_columns(rows: Sequence[Sequence[str]], left_column_count: int) -> list[str]:
    """Align the first `left_column_count` columns of `rows` on the left, and the others on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if index < left_column_count else '>'}{width}" for index, width in enumerate(widths)]
    return [("  " + "  ".join(map(format, row, formats))).rstrip() for row in rows]
