"""The output directory of `clean` and `apply`: its validation, staging and summary file."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import format_current_time
from garf_spark.lake import journal
from garf_spark.storage import files
from garf_spark.storage.output_guard import (
    OutputFormat,
    validate_no_foreign_entries,
    validate_output_directory,
)
from garf_spark.storage.output_layout import (
    FINDINGS_FILE,
    MODEL_DIRECTORY,
    OUTPUT_FORMAT_NAME,
    OUTPUT_FORMAT_VERSION,
    QUARANTINE_DIRECTORY,
    REPAIRS_DIRECTORY,
    REPORT_FILE,
    SUMMARY_FILE,
    TREE_FILE,
)
from garf_spark.storage.paths import join_path
from garf_spark.storage.publishing import (
    STAGE_PREFIX,
    recover_interrupted_publication,
    stage_directory,
    validate_replaceable,
)

_RUN_OUTPUT_FORMAT = OutputFormat(
    OUTPUT_FORMAT_NAME,
    SUMMARY_FILE,
    fixed_entries=(
        REPAIRS_DIRECTORY,
        FINDINGS_FILE,
        QUARANTINE_DIRECTORY,
        REPORT_FILE,
        TREE_FILE,
        MODEL_DIRECTORY,
        journal.UPDATE_DIRECTORY,
        journal.UNDO_DIRECTORY,
        "cleaned.iceberg",
    ),
)
_PLAN_PATH = f"{journal.UPDATE_DIRECTORY}/{journal.PLAN_FILE}"
# The plan marks an in-place run as planned, and the summary marks any run as complete.
_MARKERS = (_PLAN_PATH, SUMMARY_FILE)


class TableVersions(NamedTuple):
    """A run's input table, the version that it read, and the version after its in-place update, if any."""

    table: str | None
    read_version: int | None
    final_version: int | None


def validate_run_output(path: str, overwrite: bool) -> None:
    """Raise GarfError unless a run may replace `path`. `overwrite` allows it for an earlier result."""
    recover_interrupted_publication(path, _MARKERS)
    journal.check_output_replaceable(path)
    entries = files.list_directory(path) if files.is_directory(path) else []
    is_planned = journal.has_plan(join_path(path, journal.UPDATE_DIRECTORY))
    # A leftover stage shows that the entries beside it are those of an interrupted run.
    is_incomplete = is_planned or any(name.startswith(STAGE_PREFIX) for name in entries)
    if SUMMARY_FILE in entries or not is_incomplete:
        validate_output_directory(path, overwrite, _RUN_OUTPUT_FORMAT)
        return
    if is_planned:
        validate_replaceable(path, overwrite, _PLAN_PATH)
    cleaned_tables = [name for name in entries if name.startswith("cleaned.")]
    validate_no_foreign_entries(path, [*_RUN_OUTPUT_FORMAT.fixed_entries, *cleaned_tables])


@contextmanager
def stage_run_output(path: str, overwrite: bool, unmovable_table_name: str | None = None) -> Iterator[str]:
    """Yield a temporary directory that replaces `path` on success, and is deleted on failure.

    Args:
        path: The output directory.
        overwrite: Whether an earlier result may be replaced.
        unmovable_table_name: A table that cannot be moved, which the caller writes directly into `path`.
    """
    validate_run_output(path, overwrite)
    candidate_paths = (path, join_path(path, unmovable_table_name or ""))
    new_paths = [candidate for candidate in candidate_paths if not files.path_exists(candidate)]

    def get_retained_name(stage: str) -> str | None:
        has_no_table = (
            files.path_exists(join_path(stage, SUMMARY_FILE)) and not _read_summary(stage)["cleaned"]
        )
        return None if has_no_table else unmovable_table_name

    try:
        if unmovable_table_name:
            # The stage is then a sibling of the table, and identifies the table as garf's after a crash.
            files.create_directory(path)
        validate_target = partial(validate_run_output, path, overwrite)
        with stage_directory(path, _MARKERS, validate_target, get_retained_name) as stage:
            yield stage
    except BaseException:
        if unmovable_table_name:
            with suppress(OSError):
                _delete_unpublished_table(path, unmovable_table_name, new_paths)
        raise


def write_summary(directory: str, summary: dict[str, Any], cleaned_name: str | None) -> None:
    """Set the end time in `summary`, and write it into `directory`.

    `cleaned_name` is the entry of the cleaned table, if there is one.
    """
    summary["finished_at"] = format_current_time()
    header = {"format": OUTPUT_FORMAT_NAME, "format_version": OUTPUT_FORMAT_VERSION, "cleaned": cleaned_name}
    journal.write_json(join_path(directory, SUMMARY_FILE), {**header, **summary})


def find_cleaned_table(path: str) -> str:
    """Return the cleaned table of the output directory `path`. Any other `path` is the table itself."""
    if not _has_summary(path):
        if journal.has_plan(join_path(path, journal.UPDATE_DIRECTORY)):
            raise GarfError(f"{path} contains an unfinished in-place run. Repeat its command to finish it.")
        return path
    summary = _read_summary(path)
    if summary["cleaned"]:
        return join_path(path, summary["cleaned"])
    if summary.get("in_place"):
        return str(summary["in_place"]["table"])
    raise GarfError(f"The run in {path} wrote no table. Give --output the directory of a run that did.")


def read_table_versions(path: str) -> TableVersions:
    """Return the versions that the run in `path` recorded. All are None if `path` has no summary."""
    summary = _read_summary(path) if _has_summary(path) else {}
    final_version = get_final_version(summary) if summary.get("in_place") else None
    return TableVersions(summary.get("input"), summary.get("snapshot"), final_version)


def get_final_version(summary: Mapping[str, Any]) -> Any:
    """Return the table version that the run of `summary` committed, or else the one that it read."""
    committed_version = summary.get("in_place", {}).get("version")
    return summary.get("snapshot") if committed_version is None else committed_version


def list_result_paths(path: str) -> dict[str, str]:
    """Return the paths of the results in the complete output directory `path`, by their display label."""
    summary = _read_summary(path)
    skipped_row_count = summary.get("in_place", {}).get("rows_skipped")
    entry_by_label = {
        "Cleaned table": summary["cleaned"],
        "Report": REPORT_FILE,
        "Findings": "findings" in summary and FINDINGS_FILE,
        "Repairs": REPAIRS_DIRECTORY,
        "Quarantine": "rows_quarantined" in summary and QUARANTINE_DIRECTORY,
        "Skipped": skipped_row_count and join_path(journal.UPDATE_DIRECTORY, journal.SKIPPED_FILE),
        "Model": "model" not in summary and MODEL_DIRECTORY,
        "Summary": SUMMARY_FILE,
    }
    return {label: join_path(path, entry) for label, entry in entry_by_label.items() if entry}


def _delete_unpublished_table(path: str, table_name: str, new_paths: list[str]) -> None:
    """Delete the `new_paths` that this run created, unless a concurrent run has published to `path`."""
    table_path = join_path(path, table_name)
    if table_path in new_paths and not files.path_exists(join_path(path, SUMMARY_FILE)):
        files.delete_path(table_path)
    if path in new_paths and files.is_directory(path) and not files.list_directory(path):
        files.delete_path(path)


def _has_summary(path: str) -> bool:
    return files.is_directory(path) and SUMMARY_FILE in files.list_directory(path)


def _read_summary(directory: str) -> dict[str, Any]:
    try:
        summary = json.loads(files.read_bytes(join_path(directory, SUMMARY_FILE)))
        # The lookup fails for the summary of another command.
        return {**summary, "cleaned": summary["cleaned"]}
    except (ValueError, KeyError, TypeError):
        raise GarfError(
            f"{directory} is not an output directory of garf clean or apply. Give --output one that is."
        ) from None
