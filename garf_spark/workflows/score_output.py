"""The `score` job: compare a run's repairs with a ground-truth table."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import name_paths
from garf_spark.core.settings import Settings
from garf_spark.formats.detection import open_source
from garf_spark.formats.parquet_source import PARQUET_CONF_NAMES
from garf_spark.lake.identifiers import TableIdentifier
from garf_spark.launch.session import open_spark_session
from garf_spark.storage.paths import is_local_path, join_path
from garf_spark.storage.scratch_directory import create_scratch_directory
from garf_spark.storage.spark_session import has_local_master
from garf_spark.workflows.run_output import find_cleaned_table, read_table_versions
from garf_spark.workflows.session import estimate_spark_requirements
from garf_spark.workflows.validation import locate_input, resolve_column_settings

if TYPE_CHECKING:
    from garf_spark.formats.source import FileSource
    from garf_spark.workflows.scoring import RepairScore


def score_output(
    input_path: str,
    output_path: str,
    truth_path: str,
    explicit_settings: Mapping[str, Any],
    spark_options: Sequence[str] = (),
) -> RepairScore:
    """Return the precision, recall and cell counts of a run.

    Args:
        input_path: The dirty table.
        output_path: The run's output directory, or a cleaned table.
        truth_path: The ground-truth table.
        explicit_settings: The settings that the user gave.
        spark_options: The spark-submit options.
    """
    settings = Settings.from_keywords(**explicit_settings)
    cleaned_path = find_cleaned_table(output_path) if is_local_path(output_path) else output_path
    requirements = estimate_spark_requirements([input_path, cleaned_path, truth_path])
    with open_spark_session(spark_options, *requirements) as spark, ExitStack() as stack:
        from garf_spark.execution.spark_compat import preserve_confs
        from garf_spark.lake.source import LakeSource
        from garf_spark.workflows.scoring import score_tables

        def open_version(path: str, version: int | None) -> FileSource | LakeSource:
            location = locate_input(path)
            if isinstance(location, TableIdentifier):
                return LakeSource(spark, location, replace(settings, snapshot=version))
            return open_source(location, settings)

        def is_scratch_required(source: FileSource | LakeSource) -> bool:
            return (
                source.lake_table is None if isinstance(source, LakeSource) else source.extension != "parquet"
            )

        stack.enter_context(preserve_confs(spark, PARQUET_CONF_NAMES))
        # A lake table may have newer versions than those of the run, such as the run's own commit.
        versions = read_table_versions(output_path)
        dirty_source = open_version(input_path, settings.snapshot)
        is_run_input = (
            isinstance(dirty_source, LakeSource) and dirty_source.input_summary["input"] == versions.table
        )
        if settings.snapshot is None and is_run_input:
            dirty_source = open_version(input_path, versions.read_version)
        cleaned_source = open_version(find_cleaned_table(output_path), versions.final_version)
        sources = [dirty_source, cleaned_source, open_version(truth_path, None)]
        column_names = list(name_paths(dirty_source.leaf_paths))
        settings = replace(settings, **resolve_column_settings(explicit_settings, column_names))
        scratch_directory = settings.scratch or tempfile.gettempdir()
        if any(map(is_scratch_required, sources)):
            if not settings.scratch and not has_local_master(spark):
                raise GarfError(
                    "Scoring this input on a cluster needs a directory that the executors can reach. "
                    "Add --scratch."
                )
            scratch_directory = stack.enter_context(create_scratch_directory(scratch_directory))
        dirty, cleaned, truth = (
            source.read_table(spark, join_path(scratch_directory, str(index)))
            for index, source in enumerate(sources)
        )
        return score_tables(dirty, cleaned, truth, key=settings.key, exclude=settings.exclude)
