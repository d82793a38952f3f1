"""Evaluates the row checks of a run on its cleaned table."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark import errors
from pyspark.sql import DataFrame

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.quarantine.defects import RowDefects
from garf_spark.rules.row_checks import RowCheck
from garf_spark.user_rules.check_conditions import describe_spark_error, find_condition_error

# What a valid expression raises for one value in ANSI mode.
_VALUE_ERRORS = (
    errors.ArithmeticException,
    errors.ArrayIndexOutOfBoundsException,
    errors.DateTimeException,
    errors.IllegalArgumentException,
    errors.SparkRuntimeException,
)


def validate_stored_checks(rows: DataFrame, checks: Sequence[RowCheck]) -> None:
    """Raise GarfError unless each of a model's `checks` can be evaluated on `rows`."""
    for check in checks:
        if message := find_condition_error(rows, check.condition):
            raise GarfError(f"The model stores a row check that is invalid for this input: {message}")


def summarize_checks(
    cleaned: DataFrame,
    repairs: DataFrame,
    summary: Mapping[str, Any],
    checks: Sequence[RowCheck],
    progress: Progress,
) -> list[dict[str, Any]]:
    """Return the summary's `checks`: each condition with its id and the number of `rows` that fail it.

    Args:
        cleaned: The repaired table, which is scanned once if there are checks.
        repairs: The audit table.
        summary: The run's summary so far.
        checks: The checks of the model and of the rules file.
        progress: Receives the duration of the scan.
    """
    if not checks:
        return []
    entries = [{"condition": check.condition, "finding_id": _compute_check_id(check)} for check in checks]
    with progress.time_stage("check rows"):
        try:
            row_counts = RowDefects(cleaned, repairs, {**summary, "checks": entries}).count_failed_rows()
        except _VALUE_ERRORS as error:
            raise GarfError(
                f"A row check raised an error for some row: {describe_spark_error(error)}. Nothing was "
                "written. In the rules file, use try_cast, try_divide or try_to_timestamp, which return null."
            ) from error
    return [entry | {"rows": row_count} for entry, row_count in zip(entries, row_counts, strict=True)]


def _compute_check_id(check: RowCheck) -> str:
    """The prefix distinguishes it from the id of a finding, which can be accepted or rejected."""
    return "check-" + hashlib.sha256(" ".join(check.condition.split()).encode()).hexdigest()[:8]
