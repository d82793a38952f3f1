"""Detection of a repeated in-place command. Imports no Spark."""

from __future__ import annotations

import json
from typing import Any

from garf_spark.lake import journal
from garf_spark.storage.files import path_exists
from garf_spark.storage.paths import join_path, resolve_path
from garf_spark.workflows.job import JobArguments

_SETTINGS_IGNORED_BY_RETRY = ("overwrite", "scratch", "single_writer")


def build_run_identity(arguments: JobArguments) -> Any:
    """Return the part of `arguments` that a retry must repeat, as the journal stores it under "request"."""
    values = arguments.settings.to_keywords()
    settings = {
        name: values[name] for name in arguments.explicit_settings if name not in _SETTINGS_IGNORED_BY_RETRY
    }
    table = resolve_path(arguments.input_path) if path_exists(arguments.input_path) else arguments.input_path
    model = resolve_path(arguments.model_path) if arguments.model_path else ""
    # The round trip converts tuples to lists, so that the result compares equal to a stored identity.
    return json.loads(json.dumps([table, model, settings]))


def is_retry(arguments: JobArguments) -> bool:
    """Whether the output directory has an in-place run with the same `arguments`, and no undo of it."""
    update_directory = join_path(arguments.output_path, journal.UPDATE_DIRECTORY)
    undo_directory = join_path(arguments.output_path, journal.UNDO_DIRECTORY)
    if not journal.has_plan(update_directory) or journal.has_plan(undo_directory):
        return False
    return bool(journal.read_plan(update_directory)["request"] == build_run_identity(arguments))
