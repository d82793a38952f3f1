"""The Python API of `garf review`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

from garf_spark.core.errors import GarfError
from garf_spark.user_rules.decision_file import DecisionFields
from garf_spark.workflows.review import ReviewedRun, ReviewRequest, write_decisions

if TYPE_CHECKING:
    from garf_spark.estimator.result import GarfResult


def review_findings(
    run: GarfResult | str | PathLike[str],
    rules: str | PathLike[str],
    *,
    accept: Iterable[str] | str = (),
    reject: Iterable[str] | str = (),
    edit: Mapping[str, Any] | None = None,
    exclude: Mapping[str, Any] | None = None,
) -> list[DecisionFields]:
    """Write decisions on findings into a rules file. It runs no Spark job.

    Args:
        run: The result of `clean`, `GarfModel.apply` or `clean_in_place`, or an output directory.
        rules: The rules file. If it exists, it keeps its other entries and its comments.
        accept: The ids of the findings whose changes and suggestions are applied.
        reject: The ids of the findings whose cells are neither changed nor listed.
        edit: By finding id, the new value of all its cells, or a mapping from old to new values.
        exclude: By finding id, an old value or a list of them, whose cells are excluded. None is a blank.

    Returns:
        The entries that were written.

    Raises:
        GarfError: An id or a value is invalid, or `rules` is not a rules file. The file is then unchanged.
    """
    if isinstance(run, str | PathLike):
        reviewed_run = ReviewedRun.from_directory(fspath(run))
    elif hasattr(run, "finding_list"):
        profiles = run.model._fitted_model.parameters.plan.columns
        column_types = {profile.name: profile.data_type for profile in profiles}
        reviewed_run = ReviewedRun(run.finding_list, run.summary, column_types)
    else:
        raise GarfError(f"run is a {type(run).__name__}. Give the result of clean, or an output directory.")
    edits: dict[str, str | dict[str, str]] = {
        finding_id: {_to_text(old): _to_text(value) for old, value in new.items()}
        if isinstance(new, Mapping)
        else _to_text(new)
        for finding_id, new in (edit or {}).items()
    }
    excluded_values = {finding_id: _to_texts(values) for finding_id, values in (exclude or {}).items()}
    request = ReviewRequest(_to_texts(accept), _to_texts(reject), edits, excluded_values)
    return write_decisions(reviewed_run, request, fspath(rules))


def _to_texts(values: Any) -> list[str]:
    is_collection = isinstance(values, Iterable) and not isinstance(values, str)
    return list(map(_to_text, values if is_collection else [values]))


def _to_text(value: Any) -> str:
    """Return `value` as a rules file has it: None is a blank, and a boolean is in lowercase."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)
