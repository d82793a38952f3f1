"""The `rules` job: query a saved model's rules, or export its dependencies as checks. It needs no Spark."""

from __future__ import annotations

import json
from collections.abc import Sequence

import pyarrow as pa

from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name
from garf_spark.core.progress import logger
from garf_spark.model import exports, stored_rules
from garf_spark.model.fitted_model import MAX_LISTED_RULES, read_manifest
from garf_spark.model.rule_listing import ACTIVE_STATUSES
from garf_spark.model.stored_rules import RuleFilters
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES, VALUE_RULE_NAMES
from garf_spark.storage.files import is_directory, path_exists, write_bytes
from garf_spark.storage.output_guard import OutputFormat, stage_output_directory
from garf_spark.storage.output_layout import MODEL_DIRECTORY, SUMMARY_FILE
from garf_spark.storage.paths import join_path

_DBT_EXPORT_FORMAT = OutputFormat("garf-dbt-tests", "garf-export.json")
_DBT_EXPORT_VERSION = 1
_KINDS = ("dependency", "refinement", "given", *VALUE_RULE_NAMES, *NORMALIZATION_RULE_NAMES)
_STATUSES = (*ACTIVE_STATUSES, "refined", "dropped", "rejected")


class SavedRules:
    """The rule listing of the model at `path`, which is a model or an output directory of `clean`."""

    def __init__(self, path: str) -> None:
        model_directory = _find_model_directory(path)
        self._manifest = read_manifest(model_directory)
        self._rules = stored_rules.read_rules(model_directory)

    def find_rules(self, filters: RuleFilters, limit: int | None) -> pa.Table:
        """Return the rules that pass `filters` in descending support, at most `limit` if that is given."""
        self._validate_columns(filters.columns)
        self._validate_values("kind", filters.kinds, _KINDS)
        self._validate_values("status", filters.statuses, _STATUSES)
        matches = stored_rules.sort_by_support(stored_rules.filter_rules(self._rules, filters))
        rules = matches.slice(0, limit)
        if len(rules) < len(matches):
            logger.warning(
                f"Showing the {len(rules):,} best supported of {len(matches):,} matches. See --limit."
            )
        support_cutoff = stored_rules.compute_support_cutoff(self._rules, MAX_LISTED_RULES)
        if support_cutoff and (filters.min_support or 0) <= support_cutoff:
            logger.warning(
                f"The model lists its {MAX_LISTED_RULES:,} best supported rules, so matches with a "
                f"support of {support_cutoff:,} or less may be missing. "
                "In Python, GarfModel.load(path).rules has all rules."
            )
        return rules

    def create_checks(self, columns: Sequence[str] | None) -> list[exports.DependencyCheck]:
        """Return a check for each exportable dependency that has one of `columns`, or any if that is None."""
        self._validate_columns(columns)
        checks = []
        for check in exports.create_checks(self._manifest, self._rules):
            if columns and {*check.lhs, check.rhs}.isdisjoint(columns):
                continue
            if check.is_exportable:
                checks.append(check)
            else:
                logger.warning(f"{check.title} is omitted: too many of its rules are not trusted.")
        if not checks:
            raise GarfError("The model has no such dependency to export. List its rules with garf rules.")
        return checks

    def _validate_columns(self, names: Sequence[str] | None) -> None:
        _validate_names("column", names, [column["name"] for column in self._manifest["layout"]["columns"]])

    def _validate_values(self, field: str, values: Sequence[str] | None, built_in: Sequence[str]) -> None:
        _validate_names(
            field, values, list(dict.fromkeys([*built_in, *self._rules[field].unique().to_pylist()]))
        )


def write_dbt_tests(checks: list[exports.DependencyCheck], dbt_model: str, path: str, overwrite: bool) -> int:
    """Publish `checks` of `dbt_model` as the directory `path`, and return the number of tests.

    With `overwrite`, an earlier export is replaced as a whole.
    """
    sql_by_file = exports.render_dbt_tests(checks, dbt_model)
    marker = {"format": _DBT_EXPORT_FORMAT.name, "version": _DBT_EXPORT_VERSION, "files": list(sql_by_file)}
    with stage_output_directory(path, overwrite, _DBT_EXPORT_FORMAT) as stage:
        for name, content in {
            **sql_by_file,
            _DBT_EXPORT_FORMAT.marker_file: json.dumps(marker, indent=2),
        }.items():
            write_bytes(join_path(stage, name), content.encode())
    return len(sql_by_file)


def _find_model_directory(path: str) -> str:
    if not is_directory(path) or not path_exists(join_path(path, SUMMARY_FILE)):
        return path
    if not path_exists(model_directory := join_path(path, MODEL_DIRECTORY)):
        raise GarfError(f"The run in {path} saved no model. Give the model that it applied.")
    return model_directory


def _validate_names(noun: str, names: Sequence[str] | None, valid_names: list[str]) -> None:
    for name in names or ():
        if name not in valid_names:
            raise GarfError(f"The model has no {noun} {name!r}. {suggest_name(name, valid_names)}")
