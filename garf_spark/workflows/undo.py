"""The `undo` job: revert an in-place run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from garf_spark.launch.session import open_spark_session
from garf_spark.workflows.session import estimate_undo_requirements


def run_undo(output_directory: str, single_writer: bool, spark_options: Sequence[str]) -> dict[str, Any]:
    """Start Spark if necessary, revert the run, and return the counts of restored and skipped cells.

    Args:
        output_directory: The output directory of the in-place run.
        single_writer: Declares that the table has no concurrent writer.
        spark_options: The spark-submit options.
    """
    with open_spark_session(spark_options, *estimate_undo_requirements(output_directory)) as spark:
        from garf_spark.workflows.in_place.undo import undo_run

        return undo_run(spark, output_directory, single_writer)
