"""Validates a reviewer's decisions against the findings of a run, and adds them to a rules file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.progress import logger
from garf_spark.core.settings import Settings
from garf_spark.findings.finding import Finding
from garf_spark.findings.next_command import format_shell_command, select_repeated_settings
from garf_spark.findings.storage import read_findings
from garf_spark.lake.journal import write_atomically
from garf_spark.storage import files, paths
from garf_spark.user_rules.decision_file import DecisionFields, read_rules_document
from garf_spark.user_rules.snippets import format_entry
from garf_spark.why.casting import is_valid_text
from garf_spark.why.run_output import RunOutput, SavedModel
from garf_spark.why.stored_table import StoredTable


@dataclass(frozen=True)
class ReviewRequest:
    """The arguments of `garf review`.

    Attributes:
        accepted_ids: The findings to accept.
        rejected_ids: The findings to reject.
        edits: By finding id, the new value of all its cells, or the new value for each old value.
        excluded_values: By finding id, the old values to exclude.
    """

    accepted_ids: Sequence[str]
    rejected_ids: Sequence[str]
    edits: Mapping[str, str | dict[str, str]]
    excluded_values: Mapping[str, Sequence[str]]

    def list_finding_ids(self) -> list[str]:
        """Return the distinct ids of all arguments."""
        return list(
            dict.fromkeys([*self.accepted_ids, *self.edits, *self.rejected_ids, *self.excluded_values])
        )


@dataclass(frozen=True)
class ReviewedRun:
    """What a review reads of a finished run.

    Attributes:
        findings: Its findings.
        summary: The content of its summary.json.
        column_types: The Spark type name of each column, if its model is available.
        audit: Its audit table, if that is stored.
        model: Its model, if that is stored.
    """

    findings: Sequence[Finding]
    summary: Mapping[str, Any]
    column_types: Mapping[str, str]
    audit: StoredTable | None = None
    model: SavedModel | None = None

    @classmethod
    def from_directory(cls, output_directory: str) -> ReviewedRun:
        """Open the `output_directory` of a `garf clean` or `garf apply`."""
        findings = read_findings(output_directory)
        run = RunOutput(output_directory)
        return cls(findings, run.summary, run.spark_types, run.audit, run.model)

    def format_apply_command(self, rules_path: str) -> str | None:
        """Return the command that applies `rules_path` to the run's input, or None without a stored model."""
        if self.model is None:
            return None
        settings = select_repeated_settings(
            Settings.from_keywords(**self.summary["settings"]),
            Settings.from_keywords(**self.model.manifest["settings"]),
        )
        options = {"model": self.model.directory, "input": self.summary["input"], **settings}
        return format_shell_command("apply", options | {"rules": rules_path}, self.summary.get("run_id", ""))

    def get_finding(self, finding_id: str) -> Finding:
        """Return the finding with `finding_id`, or raise GarfError with the closest id."""
        if finding := next((finding for finding in self.findings if finding.finding_id == finding_id), None):
            return finding
        if any(total["finding_id"] == finding_id for total in self.summary.get("decisions", ())):
            remedy = "A decision already covers it. Review an earlier run, or remove the entry and run again."
        elif self.findings:
            remedy = suggest_name(finding_id, [finding.finding_id for finding in self.findings])
        else:
            remedy = "It has no findings at all."
        raise GarfError(f"The run has no finding {finding_id!r}. {remedy}")

    def validate_old_value(self, finding: Finding, value: str) -> None:
        """Raise GarfError if it is known that no cell of `finding` holds `value`."""
        example_values = list(dict.fromkeys(example.old_value for example in finding.examples))
        if value in example_values:
            return
        if finding.distinct_values > len(finding.examples):
            value_filter = {"finding_id": [finding.finding_id], "old_value": [value]}
            if self.audit is None or any(True for _ in self.audit.find_rows(value_filter)):
                return
        remedy = suggest_name(value, example_values) if self.shows_values else "See the audit table."
        raise GarfError(f"No cell of finding {finding.finding_id} holds {value!r}. {remedy}")

    def validate_new_value(self, finding: Finding, value: str) -> None:
        """Raise GarfError if `value` cannot be written to the cells of `finding`."""
        if finding.kind == "misplaced":
            raise GarfError(
                f"Finding {finding.finding_id} moves values between two columns, so it cannot be edited. "
                "Accept or reject it."
            )
        type_name = self.column_types.get(finding.column, "string")
        if value and not is_valid_text(value, type_name):
            raise GarfError(
                f"{value!r} does not fit {finding.column!r}, whose type is {type_name}. "
                "Give a value of that type, written as in the audit table."
            )

    @property
    def shows_values(self) -> bool:
        return bool(self.summary["settings"].get("report_values", True))


def write_decisions(run: ReviewedRun, request: ReviewRequest, rules_path: str) -> list[DecisionFields]:
    """Add the decisions of `request` to a rules file, in place of earlier ones on the same findings.

    Args:
        run: The run whose findings `request` names.
        request: The decisions.
        rules_path: The rules file, which need not exist.

    Returns:
        The new entries.

    Raises:
        GarfError: `request` or the file is invalid. The file is then unchanged.
    """
    if not (finding_ids := request.list_finding_ids()):
        raise GarfError(
            "There is no decision. Accept, reject or edit a finding, or exclude a value from one."
        )
    is_new_file = not files.path_exists(rules_path)
    document = read_rules_document(None if is_new_file else rules_path, finding_ids)
    entries = [
        _create_entry(run, run.get_finding(finding_id), request, document.decisions.get(finding_id, {}))
        for finding_id in finding_ids
    ]
    text = document.other_text + "".join(map(format_entry, entries))
    _replace_file(rules_path, re.sub("\r?\n", "\r\n", text) if "\r\n" in text else text)
    if is_new_file and (run_rules_path := run.summary["settings"].get("rules")):
        logger.warning(f"The run had the rules file {run_rules_path}, whose entries the new file lacks.")
    return entries


def _create_entry(
    run: ReviewedRun, finding: Finding, request: ReviewRequest, earlier_entry: DecisionFields
) -> DecisionFields:
    """Return the entry for `finding`. `earlier_entry` is the one that the file has, or is empty."""
    finding_id = finding.finding_id
    edit = request.edits.get(finding_id)
    excluded_values = list(dict.fromkeys(request.excluded_values.get(finding_id, ())))
    if finding_id in request.excluded_values and not excluded_values:
        raise GarfError(f"No value to exclude follows {finding_id}. Give at least one old value.")
    for value in (*excluded_values, *(edit if isinstance(edit, dict) else ())):
        run.validate_old_value(finding, value)
    description = finding.description if run.shows_values else finding.redacted_description
    labels = {"note": description, "column": finding.column}
    exclusion = {"except": excluded_values} if excluded_values else {}
    is_accepted = finding_id in request.accepted_ids or edit is not None
    if finding_id in request.rejected_ids:
        if is_accepted:
            raise GarfError(f"Finding {finding_id} is both rejected and accepted or edited. Choose one.")
        return {"reject": finding_id, **labels, **exclusion}
    if edit is not None:
        edit_fields = _create_edit_fields(run, finding, edit, finding_id in request.accepted_ids)
        return {"accept": finding_id, **labels, **edit_fields, **exclusion}
    if is_accepted:
        return {"accept": finding_id, **labels, **_create_direction_fields(finding), **exclusion}
    # Only values are excluded. Without an earlier decision, that rejects them and leaves the rest undecided.
    entry = earlier_entry or {"reject": finding_id, **labels, "old": []}
    key = "old" if "reject" in entry and "old" in entry else "except"
    earlier_values = [entry[key]] if isinstance(entry.get(key), str) else entry.get(key, [])
    values = list(dict.fromkeys([*earlier_values, *excluded_values]))
    return entry | {"note": entry.get("note", description), key: values}


def _create_edit_fields(
    run: ReviewedRun, finding: Finding, edit: str | dict[str, str], accepts_other_values: bool
) -> DecisionFields:
    """Return the keys for `edit`. A mapping covers only its old values, unless `accepts_other_values`."""
    if edit == {}:
        raise GarfError(f"The edit of {finding.finding_id} is an empty mapping. Give an old and a new value.")
    for value in edit.values() if isinstance(edit, dict) else [edit]:
        run.validate_new_value(finding, value)
    is_partial = isinstance(edit, dict) and not accepts_other_values
    return {"new": edit} | ({"old": list(edit)} if is_partial else {})


def _create_direction_fields(finding: Finding) -> DecisionFields:
    """Return the keys that make the acceptance of `finding` unambiguous, now and for future rows."""
    finding_id = finding.finding_id
    if finding.flagged == finding.cells:
        raise GarfError(
            f"Finding {finding_id} proposes no new value, so there is nothing to accept. "
            "Give one with an edit, or leave it undecided so that its cells stay listed."
        )
    direction = finding.rewrite_direction
    if direction is None:
        if finding.flagged:
            logger.warning(f"{finding.flagged:,} cells of {finding_id} have no new value, and stay listed.")
        if finding.mirrored:
            logger.warning(
                f"{finding.mirrored:,} cells of {finding_id} are also suggested in reverse, and would "
                "exchange their values. Exclude or map those values."
            )
        return {}
    return {"old": [direction.old_value]} if direction.has_applied_reverse else {"new": direction.new_value}


def _replace_file(path: str, text: str) -> None:
    """Write `text` atomically to the file `path` or to its link target, and keep its permissions."""
    target = paths.resolve_path(path)
    try:
        is_local_file = paths.is_local_path(target) and Path(target).exists()
        mode = Path(target).stat().st_mode if is_local_file else None
        write_atomically(target, text.encode())
        if mode is not None and mode != Path(target).stat().st_mode:
            Path(target).chmod(mode)
    except (OSError, pa.ArrowException) as error:
        raise GarfError(f"Cannot write {path}: {error}. Give a path in a writable directory.") from None
