"""The arguments of a job that reads a table and publishes a directory. Imports no Spark."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from garf_spark.core.setting_fields import DataFrameLabel
from garf_spark.core.settings import Settings
from garf_spark.storage.paths import is_local_path


@dataclass(frozen=True)
class JobArguments:
    """What the command line or the Python API passes to a workflow.

    Attributes:
        input_path: A file, a directory, or the name of a catalog table.
        output_path: The directory that the job publishes. For `learn`, that is the model.
        explicit_settings: Only the settings that the user gave, since a saved model supplies the others.
        model_path: The saved model or pipeline to apply, if any.
        spark_options: The spark-submit options, in case the job starts Spark.
    """

    input_path: str
    output_path: str
    explicit_settings: Mapping[str, Any]
    model_path: str | None = None
    spark_options: Sequence[str] = ()

    @property
    def settings(self) -> Settings:
        """The validated explicit settings, with defaults for the others."""
        return Settings.from_keywords(**self.explicit_settings)

    @property
    def side_table_paths(self) -> list[str]:
        """The paths and names of the reference tables and of the corrections, without any DataFrame."""
        sources = (*self.settings.reference, self.settings.corrections)
        return [source for source in sources if source and not isinstance(source, DataFrameLabel)]

    @property
    def has_only_local_paths(self) -> bool:
        """Whether the paths can be validated before Spark starts. URIs need Spark's Hadoop file systems."""
        paths = (
            self.input_path,
            self.output_path,
            self.model_path,
            self.settings.scratch,
            self.settings.metrics_table,
        )
        return all(is_local_path(path) for path in (*paths, *self.side_table_paths) if path)
