"""Open the output directory of a finished run, and record which of its evidence is unavailable."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import parse_field_paths
from garf_spark.core.settings import Settings
from garf_spark.formats.listing import list_input_files
from garf_spark.generation.condition_search import include_condition_columns
from garf_spark.lake import journal
from garf_spark.model.fitted_model import read_manifest, read_parameters
from garf_spark.rules.user_rules import UserRules
from garf_spark.storage import files
from garf_spark.storage.output_layout import (
    MANIFEST_FILE,
    MODEL_DIRECTORY,
    OUTPUT_FORMAT_NAME,
    OUTPUT_FORMAT_VERSION,
    REPAIRS_DIRECTORY,
    SUMMARY_FILE,
)
from garf_spark.storage.paths import join_path
from garf_spark.user_rules.parsing import parse_rules_file
from garf_spark.why.delta_version import DeltaVersion
from garf_spark.why.explanation import WriteStatus
from garf_spark.why.stored_table import StoredTable
from garf_spark.why.struct_fields import FlattenedTable


@dataclass(frozen=True)
class SavedModel:
    """The parts of a saved model that load without Spark."""

    directory: str
    manifest: dict[str, Any]
    parameters: ModelParameters


@dataclass(frozen=True)
class RowSource:
    """A table with the run's rows: the cleaned table if `is_cleaned`, or else the input."""

    table: StoredTable
    is_cleaned: bool


class RunOutput:
    """The output of a finished `garf clean` or `garf apply`.

    Args:
        output_directory: The run's `--output`.
        model_directory: The run's model, if it is no longer at the path that the summary records.
    """

    def __init__(self, output_directory: str, model_directory: str | None = None) -> None:
        self.directory = output_directory
        self.summary = _read_summary(output_directory)
        self.settings = Settings.from_keywords(**self.summary["settings"])
        self.column_names: list[str] = list(self.summary["columns"])
        self.field_paths = parse_field_paths(self.summary.get("struct_fields", {}))
        self.row_identity: str = self.summary["row_identity"]
        has_own_model = files.path_exists(join_path(output_directory, MODEL_DIRECTORY))
        self.is_apply_run = "model" in self.summary or not has_own_model
        # Sentences for the user, appended to whenever evidence turns out to be unavailable.
        self.missing_evidence: list[str] = []
        if not files.is_directory(audit_directory := join_path(output_directory, REPAIRS_DIRECTORY)):
            raise GarfError(f"{output_directory} has no {REPAIRS_DIRECTORY}. Restore it, or run again.")
        self.audit = StoredTable.from_parquet_directory(audit_directory)
        self.model = self._load_model(model_directory)
        profiles = self.model.parameters.plan.columns if self.model else ()
        self.spark_types = {profile.name: profile.data_type for profile in profiles}

    def _load_model(self, explicit_directory: str | None) -> SavedModel | None:
        directory = (
            explicit_directory or self.summary.get("model") or join_path(self.directory, MODEL_DIRECTORY)
        )
        if not explicit_directory and not files.path_exists(directory):
            self.missing_evidence.append(
                f"There is no model at {directory}, so rule counts are unavailable. Set --model to its path."
            )
            return None
        manifest = read_manifest(directory)
        is_recorded_path = "model" in self.summary and not explicit_directory
        if is_recorded_path and self._is_newer_than_run(join_path(directory, MANIFEST_FILE)):
            self.missing_evidence.append(
                "The model was saved after this run, so the run may have used different counts."
            )
        parameters = read_parameters(directory, manifest)
        parameters = replace(
            parameters, plan=include_condition_columns(parameters.plan, parameters.value_rules)
        )
        if self.is_apply_run:
            parameters = self._add_run_rules(parameters)
        return SavedModel(directory, manifest, parameters)

    def _add_run_rules(self, parameters: ModelParameters) -> ModelParameters:
        """Add the entries of `garf apply --rules`. A model stores only the rules file of its training run."""
        path = self.settings.rules
        if path is None:
            return parameters
        plan = parameters.plan
        column_names = list(dict.fromkeys([*(profile.name for profile in plan.columns), *self.column_names]))
        try:
            if not files.path_exists(path) or self._is_newer_than_run(path):
                raise GarfError("the file was moved or modified after the run")
            statements = parse_rules_file(path, column_names)
            run_rules = UserRules.from_entries(
                (statement.action, statement.entry) for statement in statements
            )
        except GarfError as error:
            self.missing_evidence.append(
                f"The run used the rules file {path}, which is omitted here: {error}."
            )
            return parameters
        return replace(parameters, plan=replace(plan, user_rules=plan.user_rules | run_rules))

    @cached_property
    def row_source(self) -> RowSource | None:
        """The cleaned table if it can be read, or else the input, which is more likely to have changed."""
        cleaned_name = self.summary["cleaned"]
        has_cleaned_files = cleaned_name and not cleaned_name.endswith(("delta", "iceberg"))
        causes = []
        for is_cleaned in [True, False] if has_cleaned_files else [False]:
            try:
                return RowSource(
                    self._open_cleaned(cleaned_name) if is_cleaned else self.open_input(), is_cleaned
                )
            except GarfError as error:
                # Keep the first sentence, without the remedy.
                causes.append(str(error).split(". ")[0].rstrip("."))
        self.missing_evidence.append(f"The row's other cells are unknown: {', and '.join(causes)}.")
        return None

    def _open_cleaned(self, name: str) -> StoredTable:
        listing = list_input_files(join_path(self.directory, name))
        settings = self.settings
        if listing.relative_paths and self.summary["cells_changed"]:
            # A directory of files is rewritten without the lines above the header.
            settings = replace(settings, header_line=1)
        table = StoredTable.from_listing(listing, settings, self.spark_types)
        if not table.has_positions and any(self.summary["columns"][key]["changed"] for key in settings.key):
            raise GarfError(f"the run changed key values, so {name} cannot be joined to the audit table")
        return self._flatten_structs(table)

    def open_input(self) -> StoredTable:
        """Open the input as the run read it. Raises GarfError, with a clause that names the cause."""
        path = self.summary.get("input")
        if path is None:
            raise GarfError("the run's summary has no input path")
        if "snapshot" in self.summary:
            version = self.summary["snapshot"]
            if version is None or "/" not in path or not files.path_exists(join_path(path, "_delta_log")):
                raise GarfError(f"only Spark can read {path}")
            return self._flatten_structs(DeltaVersion(path, version, self.spark_types))
        listing = list_input_files(path)
        if any(map(self._is_newer_than_run, listing.file_paths)):
            raise GarfError(f"{path} has changed since the run")
        return self._flatten_structs(StoredTable.from_listing(listing, self.settings, self.spark_types))

    def _flatten_structs(self, table: StoredTable) -> StoredTable:
        return FlattenedTable(table, self.field_paths) if self.field_paths else table

    def read_write_status(self, row_id: str, column: str) -> WriteStatus:
        """Return the status of the change whose audit row has this `row_id` and `column`."""
        if self.summary.get("stopped"):
            return WriteStatus.STOPPED
        if self.summary.get("dry_run"):
            return WriteStatus.DRY_RUN
        if not self.summary.get("in_place"):
            return WriteStatus.WRITTEN
        if self._is_skipped(journal.UPDATE_DIRECTORY, row_id, column):
            return WriteStatus.SKIPPED
        undo_outcome = journal.read_outcome(join_path(self.directory, journal.UNDO_DIRECTORY))
        if undo_outcome and not self._is_skipped(journal.UNDO_DIRECTORY, row_id, column):
            return WriteStatus.UNDONE
        return WriteStatus.WRITTEN

    def _is_skipped(self, journal_name: str, row_id: str, column: str) -> bool:
        directory = join_path(self.directory, journal_name, journal.SKIPPED_FILE)
        return files.path_exists(directory) and bool(
            StoredTable.from_parquet_directory(directory).find_records({"row": [row_id], "column": [column]})
        )

    def _is_newer_than_run(self, path: str) -> bool:
        file_time = files.get_file_info(path).mtime_ns
        run_time = files.get_file_info(join_path(self.directory, SUMMARY_FILE)).mtime_ns
        return bool(file_time and run_time and file_time > run_time)


def _read_summary(output_directory: str) -> dict[str, Any]:
    try:
        summary: dict[str, Any] = json.loads(files.read_bytes(join_path(output_directory, SUMMARY_FILE)))
        if summary["format"] != OUTPUT_FORMAT_NAME:
            raise ValueError(summary["format"])
    except (OSError, ValueError, KeyError, TypeError):
        raise GarfError(
            f"{output_directory} is not the output of a finished garf clean or apply. "
            "Set --output to the output directory of such a run."
        ) from None
    if summary["format_version"] > OUTPUT_FORMAT_VERSION:
        raise GarfError(f"{output_directory} was written by a newer garf-spark. Upgrade garf-spark.")
    return summary
