"""The `learn` job: learn a model, or add rows to a saved one.

Modules that import PySpark are loaded only after the arguments have been validated.
"""

from __future__ import annotations

from dataclasses import dataclass

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import logger
from garf_spark.core.settings import Settings
from garf_spark.storage.output_layout import MANIFEST_FILE
from garf_spark.storage.publishing import read_marker, stage_result_directory
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.session import Job, open_cleaning_workspace, open_job
from garf_spark.workflows.validation import validate_learning_paths

_NO_NEW_ROWS_NOTE = (
    "Nothing was added: the input is empty, or the model already has its keys or identical rows."
)


@dataclass(frozen=True)
class LearningResult:
    """The descriptions of the model's dependencies and value rules, and the notes for the user."""

    rule_descriptions: list[str]
    notes: list[str]


def run_learning(arguments: JobArguments) -> LearningResult:
    """Learn a model from the input, and publish it as `arguments.output_path`.

    An update uses optimistic concurrency: if another run replaces the model first, it restarts from that one.
    """
    with open_job(arguments, validate_learning_paths) as job:
        if not arguments.settings.update:
            return _learn_and_publish(job, None)
        while True:
            manifest = read_marker(arguments.output_path, MANIFEST_FILE)
            try:
                return _learn_and_publish(job, manifest)
            except Exception:
                # A large model is read lazily, so its replacement can fail any stage.
                if read_marker(arguments.output_path, MANIFEST_FILE) == manifest:
                    raise
                logger.info("Another run has replaced the model, so this update restarts from the new one.")


def _learn_and_publish(job: Job, expected_manifest: bytes | None) -> LearningResult:
    """Update the model whose manifest is `expected_manifest`, or learn a new one if that is None."""
    model_path = job.arguments.output_path
    settings = job.arguments.settings
    is_update = expected_manifest is not None

    def validate_model_unchanged() -> None:
        if settings.update and read_marker(model_path, MANIFEST_FILE) != expected_manifest:
            raise GarfError(f"Another run has replaced the model in {model_path}. Repeat this command.")

    overwrite = settings.overwrite or is_update
    stage = stage_result_directory(model_path, overwrite, MANIFEST_FILE, validate_model_unchanged)
    with open_cleaning_workspace(job, stage) as workspace:
        from garf_spark.engine import jobs
        from garf_spark.engine.flattening import flatten_input
        from garf_spark.model.fitted_model import FittedModel
        from garf_spark.profiling.skipped_columns import describe_skipped_columns

        table = workspace.table
        notes = list(dict.fromkeys(job.source.notes))
        if is_update:
            base_model = FittedModel.load(table.dataframe.sparkSession, model_path)
            run_settings = base_model.settings.derive_run_settings(**workspace.explicit_settings)
            model = jobs.update_model(table, base_model, run_settings, job.progress)
            row_count = model.parameters.table_row_count
            added_count = row_count - base_model.parameters.table_row_count
            notes.append(
                f"Added {added_count:,} rows, for a total of {row_count:,}."
                if added_count
                else _NO_NEW_ROWS_NOTE
            )
        else:
            model = jobs.learn_model(
                table, Settings.from_keywords(**workspace.explicit_settings), job.progress
            )
        flat_table, model_settings = flatten_input(table, model.settings, model)
        notes += describe_skipped_columns(flat_table, model.parameters.plan.columns, model_settings)
        with job.progress.time_stage("write"):
            model.save(workspace.stage_directory)
        return LearningResult(model.format_dependencies(), notes)
