"""The content of `summary.json`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.repair.column_totals import PROBABILITY_SCALE, ColumnTotals
from garf_spark.repair.row_identity import get_row_identity_mode
from garf_spark.rules.change_types import ChangeType
from garf_spark.rules.column_profile import ColumnRole

_COLUMN_COUNTS = ("changed", "suggested", "defects")


def create_summary(
    table: SparkTable,
    model: FittedModel,
    row_count: int,
    column_totals: Sequence[ColumnTotals],
    settings: Settings,
) -> dict[str, Any]:
    """Return the summary of a job. Its keys are a documented format.

    Args:
        table: The input.
        model: The model that was learned or applied.
        row_count: The number of rows that were scored.
        column_totals: The totals of each column that has proposals.
        settings: The job's settings.
    """
    profiles = model.parameters.plan.columns
    roles = {profile.name: profile.role for profile in profiles}
    columns: dict[str, dict[str, Any]] = {
        name: {"role": roles.get(name, ColumnRole.PASSED_THROUGH).value, **dict.fromkeys(_COLUMN_COUNTS, 0)}
        for name in table.columns
    }
    counts: Counter[str] = Counter()
    for totals in column_totals:
        columns[profiles[totals.column_index].name] |= {name: totals.counts[name] for name in _COLUMN_COUNTS}
        counts.update(totals.counts)
    return {
        "rows": row_count,
        "cells_changed": counts["changed"],
        "suggestions": counts["suggested"],
        "defects": counts["defects"],
        "change_types": {
            change_type.value: {
                status: counts[f"{change_type}_{status}"] for status in ("changed", "suggested")
            }
            for change_type in reversed(ChangeType)
        },
        "cells_forced": counts["forced"],
        "cells_forced_over_time": counts["forced_over_time"],
        "expected_wrong": counts["scaled_expected_wrong"] / PROBABILITY_SCALE,
        "columns": columns,
        "row_identity": get_row_identity_mode(table, settings.key),
        "dependencies": model.format_dependencies(),
        "notes": _create_notes(model.parameters),
        "trainer": model.training_summary["trainer"],
        "workers": model.training_summary["workers"],
        "settings": settings.to_keywords(),
    }


def _create_notes(parameters: ModelParameters) -> list[str]:
    plan = parameters.plan
    # A dependency with an empty left-hand side only states that a column is constant.
    if any(plan.dependencies[index].lhs for index in plan.get_active_dependency_indices()):
        return []
    return [f"No dependency was found: {_explain_missing_dependencies(parameters)}."]


def _explain_missing_dependencies(parameters: ModelParameters) -> str:
    roles = [column.role for column in parameters.plan.columns]
    if parameters.table_row_count < 3:
        return "a rule needs two matching rows and a third to check, and the table has fewer than three rows"
    if sum(role is not ColumnRole.PASSED_THROUGH for role in roles) < 2:
        return "fewer than two columns have values that rules can use"
    if ColumnRole.CATEGORY not in roles:
        return "no column has repeated values that could determine another column"
    return "no column determines another column in enough rows"
