"""The lines that `clean` and `apply` print about the defects that remain."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from garf_spark.core.formatting import format_count
from garf_spark.core.terminal_text import format_section


def format_defects(summary: Mapping[str, Any]) -> list[str]:
    """Return the sections on the row checks and the quarantine of the run with `summary`, if it has any."""
    shows_values = summary["settings"]["report_values"]
    check_lines = [
        f"{check['finding_id']}  {format_count(check['rows'], 'row fails', 'rows fail')}"
        + (f": {' '.join(check['condition'].split())}" if shows_values else "")
        for check in sorted(summary.get("checks", []), key=lambda check: -check["rows"])
    ]
    lines = format_section("Row checks", check_lines)
    if "rows_quarantined" in summary:
        lines += ["", f"Quarantined {format_count(summary['rows_quarantined'], 'row')} with a defect."]
    return lines
