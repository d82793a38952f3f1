"""The rules file that a review in the page starts from, and the command that applies the result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.engine.jobs import CleaningResult
from garf_spark.findings.next_command import format_shell_command, select_repeated_settings
from garf_spark.model.fitted_model import FittedModel
from garf_spark.report.formatting import SENSITIVE_SETTINGS
from garf_spark.rules.decisions import Decision
from garf_spark.storage.output_layout import MODEL_DIRECTORY
from garf_spark.storage.paths import join_path
from garf_spark.user_rules.decision_file import DecisionFields, RulesDocument, read_rules_document

# Leaves two thirds of the smallest page for the findings.
MAX_EMBEDDED_RULES_LENGTH = 500_000
RULES_FILE_NAME = "rules.yaml"
# The name of a download that lacks the run's rules, so that it does not overwrite them.
PARTIAL_FILE_NAME = "decisions.yaml"


def build_review_context(result: CleaningResult[FittedModel], settings: Settings) -> dict[str, Any]:
    """Return the template variables for reviewing `result`, which is a run with `settings`.

    Returns:
        `review_state`, the data of the page's script. `earlier_decisions`, a description by id of each
        decided finding that has no cell in this run, such as a rejected one. `apply_command`, which applies
        the download. `clean_command`, if the run's model has stored decisions that the page can clear.
    """
    document = _read_embeddable_rules(settings)
    file_entries = document.decisions if document else {}
    plan = result.model.parameters.plan
    # The next run follows these decisions even if the download lacks them.
    stored_entries = {
        decision.finding_id: _convert_to_entry(decision, settings.report_values)
        for decision in (plan.user_rules.decisions if _is_apply(result.summary) or not document else ())
    }
    has_learned_decisions = bool(file_entries) and not _is_apply(result.summary)
    listed_ids = {finding.finding_id for finding in result.finding_list}
    return {
        "review_state": {
            "runId": result.summary.get("run_id", ""),
            "fileName": RULES_FILE_NAME if document else PARTIAL_FILE_NAME,
            "isPartial": document is None,
            "otherText": document.other_text if document else "",
            "fileEntries": file_entries,
            "storedEntries": stored_entries,
        },
        "apply_command": _format_apply_command(result, settings),
        "clean_command": _format_clean_command(result.summary, settings) if has_learned_decisions else None,
        "earlier_decisions": {
            finding_id: entry.get("note", "A finding of an earlier run.")
            for finding_id, entry in (stored_entries | file_entries).items()
            if finding_id not in listed_ids
        },
    }


def _is_apply(summary: Mapping[str, Any]) -> bool:
    return "model" in summary or "drift" in summary


def _convert_to_entry(decision: Decision, show_values: bool) -> DecisionFields:
    """Return the keys of the rules file from which the page displays `decision`."""
    values = {
        "new": dict(decision.new_by_old) or decision.new_value,
        "old": decision.old_values,
        "except": decision.excluded_values,
    }
    return {decision.action: decision.finding_id} | {
        name: value for name, value in values.items() if show_values and value not in (None, ())
    }


def _read_embeddable_rules(settings: Settings) -> RulesDocument | None:
    """Return the run's rules file, or None if it is confidential, too large or no longer readable."""
    if settings.rules and not settings.report_values:
        return None
    try:
        document = read_rules_document(settings.rules)
    except GarfError:
        return None
    return document if len(repr(document)) <= MAX_EMBEDDED_RULES_LENGTH else None


def _format_apply_command(result: CleaningResult[FittedModel], settings: Settings) -> str:
    """Return the command, or the Python call, that applies the run's model with the downloaded rules."""
    summary = result.summary
    options = select_repeated_settings(settings, result.model.settings)
    if "input" not in summary:
        function_name = "model.apply" if _is_apply(summary) else "result.model.apply"
        return _format_python_call(function_name, _complete_options(options, settings))
    # The journal of an earlier release has no `output`. Its run has loaded the model from there.
    own_model = join_path(summary["output"], MODEL_DIRECTORY) if "output" in summary else None
    model_directory = summary.get("model") or own_model or result.model.source_directory
    options = _complete_options({"model": model_directory, "input": summary["input"], **options}, settings)
    return format_shell_command("apply", options, summary.get("run_id", ""))


def _format_clean_command(summary: Mapping[str, Any], settings: Settings) -> str:
    """Return the command, or the Python call, that learns a new model with the downloaded rules."""
    options = select_repeated_settings(settings, None)
    if "input" not in summary:
        return _format_python_call("garf_spark.clean", _complete_options(options, settings))
    options = _complete_options({"input": summary["input"], **options}, settings)
    return format_shell_command("clean", options, summary.get("run_id", ""))


def _complete_options(options: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """Return `options` with the downloaded rules, and redacted unless `settings.report_values` is set."""
    redacted_names = () if settings.report_values else ("model", "input", *SENSITIVE_SETTINGS)
    shown_options = {
        name: name.upper() if name in redacted_names else value for name, value in options.items()
    }
    return shown_options | {"rules": RULES_FILE_NAME}


def _format_python_call(function_name: str, keywords: Mapping[str, Any]) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    return f"{function_name}(df, {arguments})"
