"""Write the report files of a run."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.model.fitted_model import FittedModel
from garf_spark.report.pages import render_run_page
from garf_spark.report.row_preview import read_output_preview
from garf_spark.storage import files
from garf_spark.storage.output_layout import MODEL_DIRECTORY, REPAIRS_DIRECTORY, REPORT_FILE, TREE_FILE
from garf_spark.storage.paths import join_path


def write_report(
    output_directory: str, result: CleaningResult[FittedModel], summary: dict[str, Any], settings: Settings
) -> None:
    """Write `report.html` and `tree.json`.

    Args:
        output_directory: Contains the run's audit table, and its model if the run saved one.
        result: The run's model, findings and tables.
        summary: The content of `summary.json`.
        settings: The run's settings.
    """
    model_directory = join_path(output_directory, MODEL_DIRECTORY)
    html, comparison = render_run_page(
        replace(result, summary=summary),
        settings,
        lambda: read_output_preview(output_directory, result.cleaned, summary, settings),
        model_directory if files.path_exists(model_directory) else result.model.source_directory,
        join_path(output_directory, REPAIRS_DIRECTORY),
    )
    tree_json = json.dumps(comparison.build_tree().to_json(), indent=2)
    files.write_bytes(join_path(output_directory, TREE_FILE), tree_json.encode())
    files.write_bytes(join_path(output_directory, REPORT_FILE), html.encode())
