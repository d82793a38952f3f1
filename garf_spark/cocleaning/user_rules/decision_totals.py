"""The number of cells that each decision covers, for the summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.decisions import Decision

# Keeps a note within two lines of a terminal. The summary's `decisions` has every id.
MAX_NOTED_IDS = 5
_COUNT_NAMES = ("cells", "valueless_cells")


def list_decision_totals(
    decisions: Sequence[Decision], totals: Iterable[ColumnTable]
) -> list[dict[str, Any]]:
    """Return the summary's entry for each of `decisions`, summed over `totals` of `apply_decisions`."""
    counts: Counter[tuple[str, str]] = Counter()
    for table in totals:
        for row in pa.table(table).to_pylist():
            counts.update({(row["finding_id"], name): row[name] for name in _COUNT_NAMES})
    return [
        {"finding_id": decision.finding_id, "action": decision.action}
        | {name: counts[decision.finding_id, name] for name in _COUNT_NAMES}
        for decision in decisions
    ]


def describe_ineffective_decisions(totals: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return notes on the `totals` from `list_decision_totals` that match no cell or lack a new value."""
    notes = []
    if unmatched_ids := [total["finding_id"] for total in totals if not total["cells"]]:
        notes.append(
            f"No cell of this run matches the decision on {_format_ids(unmatched_ids)}. "
            "That is expected if these rows do not have the defect."
        )
    if valueless_ids := [total["finding_id"] for total in totals if total["valueless_cells"]]:
        notes.append(
            f"Some accepted cells of {_format_ids(valueless_ids)} have no new value, and stay listed. "
            "Give one with garf review --edit."
        )
    return notes


def _format_ids(finding_ids: Sequence[str]) -> str:
    omitted_count = len(finding_ids) - MAX_NOTED_IDS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return f"finding{'s' * (len(finding_ids) > 1)} {', '.join(finding_ids[:MAX_NOTED_IDS])}{suffix}"
