"""The HTML report of a search. It shows column and task names, but no cell values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from garf_spark.cleanex import CleaningTree, explanation_html, tree_html
from garf_spark.report.rendering import render_page

MAX_EXPLANATIONS = 60


def render_report(
    summary: Mapping[str, Any], tree: CleaningTree, explanation: Mapping[str, Any], is_embedded: bool = False
) -> str:
    """Render a search's `summary`, `tree` and `explanation`. Set `is_embedded` for a notebook's iframe."""
    return render_page(
        "report.html",
        __package__,
        is_embedded,
        summary=summary,
        tree_html=Markup(tree_html(tree)),
        explanation_html=Markup(explanation_html(explanation)),
        explanations=explanation["explanations"][:MAX_EXPLANATIONS],
        explanation_count=len(explanation["explanations"]),
    )
