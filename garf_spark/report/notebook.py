"""The reports as a notebook displays them, for `_repr_html_`."""

from __future__ import annotations

from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.model.fitted_model import FittedModel
from garf_spark.report.pages import render_model_page, render_run_page
from garf_spark.report.rendering import render_notebook_iframe
from garf_spark.report.row_preview import read_dataframe_preview


def render_result_iframe(result: CleaningResult[FittedModel]) -> str:
    """Render the report of `result`, whose tables are Spark DataFrames, as an iframe."""
    summary = result.summary
    settings = Settings.from_keywords(**summary["settings"])
    html, _ = render_run_page(
        result,
        settings,
        lambda: read_dataframe_preview(result.cleaned, summary, settings),
        result.model.source_directory,
        is_embedded=True,
    )
    return render_notebook_iframe(html, "garf report")


def render_model_iframe(model: FittedModel) -> str:
    """Render the report of `model` as an iframe."""
    return render_notebook_iframe(render_model_page(model, is_embedded=True), "garf model")
