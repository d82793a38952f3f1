"""The Python API for Delta and Iceberg tables: in-place repair and its undo, in the caller's session."""

from __future__ import annotations

from os import PathLike, fspath
from typing import Any

from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.estimator import GarfModel
from garf_spark.estimator.result import GarfResult
from garf_spark.workflows.in_place.undo import undo_run
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.repair import run_in_place_repair


def clean_in_place(
    table: str | PathLike[str],
    output: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    spark: SparkSession | None = None,
    **settings: Any,
) -> GarfResult:
    """Repair a Delta or Iceberg table with one guarded MERGE. After a failure, the same call finishes it.

    Args:
        table: The table's path or name.
        output: A new directory for the audit table and the journal, which `undo` needs.
        model: The directory of a saved model to apply instead of learning one.
        spark: The session. By default the active one.
        **settings: The settings. `key` is required, unless the model has one.
    """
    if settings.get("in_place") is False:
        raise GarfError(
            "clean_in_place does not accept in_place=False. Pass dry_run=True, or call clean(df)."
        )
    if not fspath(table) or not fspath(output):
        raise GarfError("The table or the output is empty. Give a name or a path.")
    model_path = None if model is None else fspath(model)
    arguments = JobArguments(fspath(table), fspath(output), {**settings, "in_place": True}, model_path)
    result = run_in_place_repair(arguments, spark or SparkSession.active())
    return GarfResult.from_engine_result(result, GarfModel(result.model))


def undo(
    output: str | PathLike[str], *, spark: SparkSession | None = None, single_writer: bool = False
) -> dict[str, Any]:
    """Restore the cells that an in-place run changed, unless they have been written since.

    Args:
        output: The run's output directory.
        spark: The session. By default the active one.
        single_writer: Declares that the table has no concurrent writer. It is implied if the run declared it.

    Returns:
        The counts of restored and skipped cells and rows.
    """
    return undo_run(spark or SparkSession.active(), fspath(output), single_writer)
