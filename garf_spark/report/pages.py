"""Build the template variables of the run and model reports, and render them within a size limit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from garf_spark.cleanex.thresholds import ThresholdComparison
from garf_spark.core.progress import describe_stage
from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.model.fitted_model import FittedModel
from garf_spark.repair.column_totals import PROBABILITY_SCALE
from garf_spark.report.audit_digest import BAND_LOWER_BOUNDS, AuditScan, Record, is_forced
from garf_spark.report.charts import build_dependency_diagram, build_loss_curves
from garf_spark.report.example_rows import select_example_rows
from garf_spark.report.finding_list import build_findings_context
from garf_spark.report.formatting import (
    CHANGE_TYPE_DESCRIPTIONS,
    SENSITIVE_SETTINGS,
    ReportFormatter,
    get_kind_label,
)
from garf_spark.report.rendering import render_page
from garf_spark.report.review_state import build_review_context
from garf_spark.report.row_preview import RowPreview, try_read_preview
from garf_spark.report.rule_summary import RuleSummary, read_rule_listing, summarize_rules
from garf_spark.user_rules.snippets import format_reject_dependency_entry

MAX_PAGE_BYTES = 4_500_000
# Lower, because a notebook stores its outputs in its own file.
MAX_EMBEDDED_PAGE_BYTES = 1_500_000
MAX_LIST_ITEMS = 1_000
# The settings that affect the result.
_SETTING_NAMES = (
    "min_probability",
    "normalize",
    "key",
    "columns",
    "exclude",
    "by",
    "seed",
    "sample_rows",
    "max_rounds",
    "where",
    "rules",
    "corrections",
    "reference",
)
# Only some runs have these, and an earlier release wrote few of them.
_OPTIONAL_SUMMARY_KEYS = (
    "max_changes",
    "in_place",
    "run_id",
    "started_at",
    "defects",
    "checks",
    "rows_quarantined",
    "corrections",
    "references",
)
TemplateContext = dict[str, Any]


def render_run_page(
    result: CleaningResult[FittedModel],
    settings: Settings,
    read_preview: Callable[[], RowPreview],
    model_directory: str | None,
    audit_directory: str | None = None,
    is_embedded: bool = False,
) -> tuple[str, ThresholdComparison]:
    """Render the report of a run.

    Args:
        result: The run's model, audit table, findings and summary.
        settings: The run's settings.
        read_preview: Reads the first rows of the cleaned table. It is called only if examples are shown.
        model_directory: Where the model is saved, or None.
        audit_directory: Where the audit table is stored, or None.
        is_embedded: Whether the page is for a notebook.

    Returns:
        The HTML, and the comparison of `settings.min_probability` with other thresholds that it contains.
    """
    model = result.model
    summary = result.summary
    formatter = ReportFormatter(model.parameters, settings.report_values, summary["row_identity"])
    listing = read_rule_listing(model, model_directory)
    needs_preview = formatter.show_values and summary["cells_changed"]
    preview = try_read_preview(read_preview) if needs_preview else RowPreview()
    scan = AuditScan(settings.min_probability, listing.rules["rule"].combine_chunks(), preview)
    audit_row_count = summary["cells_changed"] + summary["suggestions"]
    digest = scan.scan_table(result.repairs, audit_row_count, audit_directory)
    comparison = digest.compare_thresholds(settings.min_probability)
    rules = summarize_rules(model, listing, digest.rule_totals)
    examples, are_examples_complete = (
        select_example_rows(preview, digest.preview_changes, result.finding_list, formatter)
        if formatter.show_values
        else ([], False)
    )
    change_totals = sorted(
        (total for total in digest.totals.to_pylist() if total["applied"]), key=lambda total: total["kind"]
    )
    changed_count_by_column = {name: counts["changed"] for name, counts in summary["columns"].items()}
    html = _render_within_size_limit(
        "run.html",
        is_embedded,
        **_build_model_context(model, rules, formatter, settings, changed_count_by_column),
        **_build_totals_context(summary, change_totals),
        **_build_notice_context(summary, formatter),
        **build_findings_context(result.finding_list, formatter),
        **build_review_context(result, settings),
        examples=examples,
        has_complete_examples=are_examples_complete,
        preview_row_count=len(preview.row_ids),
        threshold_comparison=Markup(comparison.render_html()),
    )
    return html, comparison


def render_model_page(model: FittedModel, is_embedded: bool = False) -> str:
    """Render the report of `model`, for a notebook if `is_embedded`."""
    rules = summarize_rules(model, read_rule_listing(model, model.source_directory))
    formatter = ReportFormatter(model.parameters, model.settings.report_values)
    context = _build_model_context(model, rules, formatter, model.settings, {})
    return _render_within_size_limit("model.html", is_embedded, **context)


def _render_within_size_limit(template_name: str, is_embedded: bool, **context: Any) -> str:
    """Reduce `max_items`, which bounds every list on the page, until the page fits its size limit."""
    max_items = max(len(context["rules"]), MAX_LIST_ITEMS)
    while True:
        html = render_page(template_name, is_embedded=is_embedded, max_items=max_items, **context)
        size_ratio = len(html.encode()) / (MAX_EMBEDDED_PAGE_BYTES if is_embedded else MAX_PAGE_BYTES)
        if size_ratio <= 1 or max_items == 1:
            return html
        max_items = max(int(max_items / size_ratio / 1.5), 1)


def _build_model_context(
    model: FittedModel,
    rules: RuleSummary,
    formatter: ReportFormatter,
    settings: Settings,
    changed_count_by_column: dict[str, int],
) -> TemplateContext:
    return {
        "show_values": formatter.show_values,
        "training_row_count": model.parameters.table_row_count,
        "dependencies": [
            (dependency, format_reject_dependency_entry(dependency.lhs, dependency.rhs))
            for dependency in rules.dependencies[:MAX_LIST_ITEMS]
        ],
        "dependency_count": len(rules.dependencies),
        "diagram": build_dependency_diagram(rules.dependencies, changed_count_by_column),
        "rules": [formatter.format_rule(rule) for rule in rules.active_rules],
        "withdrawn_rules": [_format_withdrawn_rule(rule, formatter) for rule in rules.withdrawn_rules],
        "active_rule_count": rules.active_count,
        "withdrawn_rule_count": rules.withdrawn_count,
        "is_rule_list_truncated": rules.is_truncated,
        "loss_curves": build_loss_curves(model.training_summary["curves"]),
        "trainer": model.training_summary["trainer"],
        "worker_count": model.training_summary["workers"],
        "settings": _format_settings(settings, formatter.show_values),
    }


def _format_withdrawn_rule(rule: Record, formatter: ReportFormatter) -> Record:
    refinements = [
        formatter.format_rule(refinement, include_snippet=False) for refinement in rule["refinements"]
    ]
    return formatter.format_rule(rule) | {
        "refinements": refinements,
        "refinement_count": rule["refinement_count"],
    }


def _format_settings(settings: Settings, show_values: bool) -> dict[str, Any]:
    keywords = settings.to_keywords()
    values = {name: keywords[name] for name in _SETTING_NAMES if keywords[name] not in (None, ())}
    if not show_values:
        values |= {name: "(set)" for name in SENSITIVE_SETTINGS if name in values}
    return {name: ", ".join(value) if isinstance(value, tuple) else value for name, value in values.items()}


def _build_totals_context(summary: dict[str, Any], change_totals: list[Record]) -> TemplateContext:
    # The last band holds the forced changes, whose probability is not an estimate.
    band_count = len(BAND_LOWER_BOUNDS) + 2
    counts_by_band = [0] * band_count
    counts_by_kind = Counter[str]()
    counts_by_type = Counter[str]()
    column_by_name = {
        name: {"name": name, **counts, "counts_by_band": [0] * band_count, "counts_by_kind": Counter()}
        for name, counts in summary["columns"].items()
    }
    for total in change_totals:
        column = column_by_name[total["column"]]
        kind_label = get_kind_label(total["kind"])
        band = -1 if is_forced(total) else sum(total["level"] < bound for bound in BAND_LOWER_BOUNDS)
        counts_by_band[band] += total["cells"]
        counts_by_kind[kind_label] += total["cells"]
        counts_by_type[total["change_type"]] += total["cells"]
        column["counts_by_band"][band] += total["cells"]
        column["counts_by_kind"][kind_label] += total["cells"]
    columns = sorted(column_by_name.values(), key=lambda column: (-column["changed"], -column["suggested"]))
    return {
        "row_count": summary["rows"],
        "column_count": len(columns),
        "changed_count": summary["cells_changed"],
        "suggestion_count": summary["suggestions"],
        "row_identity": summary["row_identity"],
        "seconds_by_stage": {describe_stage(name): seconds for name, seconds in summary["seconds"].items()},
        "affected_columns": [column for column in columns if column["changed"] or column["suggested"]],
        "unaffected_columns": [
            column for column in columns if not column["changed"] and not column["suggested"]
        ],
        "band_lower_bounds": BAND_LOWER_BOUNDS,
        "counts_by_band": counts_by_band,
        "counts_by_kind": counts_by_kind,
        "counts_by_type": counts_by_type,
        "change_type_descriptions": CHANGE_TYPE_DESCRIPTIONS,
        "expected_wrong": sum(
            total["cells"] - total["millionths"] / PROBABILITY_SCALE for total in change_totals
        ),
        "reverted_count": sum(
            total["cells"] for total in change_totals if is_forced(total) and total["changed_over_time"]
        ),
    }


def _build_notice_context(summary: dict[str, Any], formatter: ReportFormatter) -> TemplateContext:
    drift = summary.get("drift") or {}
    drifted_rules = [
        {
            "rule_text": formatter.format_rule_text(rule["rule"], rule["column"]),
            "new_value": (rule["new_value"] or "") if formatter.show_values else None,
            "row_count": rule["rows"],
        }
        for rule in drift.get("rules", [])
    ]
    return {
        "is_dry_run": bool(summary.get("dry_run")),
        "is_stopped": bool(summary.get("stopped")),
        # Notes are free text, and may contain cell values.
        "notes": summary["notes"] if formatter.show_values else [],
        "note_count": len(summary["notes"]),
        **{name: summary.get(name) for name in _OPTIONAL_SUMMARY_KEYS},
        "drifted_dependencies": drift.get("dependencies", []),
        "drifted_rules": drifted_rules,
    }
