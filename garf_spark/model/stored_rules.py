"""Reads, sorts and filters a saved model's rules.parquet as an Arrow table, without a Spark job."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.errors import GarfError
from garf_spark.formats.arrow_reader import open_parquet
from garf_spark.model.fitted_model import RULES_DIRECTORY
from garf_spark.model.rule_listing import mark_unconfirmed
from garf_spark.storage import files, paths

# Only a dependency's rules have values. Value rules, such as spelling, have none.
IS_DEPENDENCY_RULE = pc.field("lhs_values").is_valid()
IS_WITHDRAWN = pc.field("status").isin(["refined", "dropped"])


def read_rules(model_directory: str) -> pa.Table:
    """Return the rows of rules.parquet in `model_directory`."""
    directory = paths.join_path(model_directory, RULES_DIRECTORY)
    try:
        file_names = [
            file_name for file_name in files.list_file_sizes(directory) if file_name.endswith(".parquet")
        ]
        rules = pa.concat_tables(
            [open_parquet(paths.join_path(directory, file_name)).read() for file_name in file_names]
        )
    except (OSError, pa.ArrowException) as error:
        raise GarfError(
            f"The rules in {model_directory} are damaged ({error}). Copy the model again, or learn a new one."
        ) from error
    # Earlier releases stored every active rule as trusted.
    statuses = mark_unconfirmed(rules["status"], rules["confidence"])
    return rules.set_column(rules.column_names.index("status"), "status", statuses)


def sort_by_support(rules: pa.Table) -> pa.Table:
    """Sort `rules` by descending support, then by text."""
    return rules.sort_by([("support", "descending"), ("rule", "ascending")])


def compute_support_cutoff(rules: pa.Table, limit: int) -> int:
    """Return the highest support of a rule that `rules`, a listing truncated to `limit`, may lack, or 0."""
    supports = np.sort(rules.filter(IS_DEPENDENCY_RULE)["support"].to_numpy())
    return int(supports[-limit]) if len(supports) >= limit else 0


@dataclass(frozen=True)
class RuleFilters:
    """The filters of `garf rules`. A rule must pass each one that is not None.

    Attributes:
        columns: Column names, one of which occurs on either side of the rule.
        values: Values, one of which occurs on either side of the rule.
        kinds: The accepted values of `kind`.
        statuses: The accepted values of `status`.
        min_support: The minimum `support`.
        text: A case-insensitive substring of the rule's text.
    """

    columns: list[str] | None
    values: list[str] | None
    kinds: list[str] | None
    statuses: list[str] | None
    min_support: int | None
    text: str | None


def filter_rules(rules: pa.Table, filters: RuleFilters) -> pa.Table:
    """Return the `rules` that pass `filters`."""

    def is_in(column_name: str, accepted_values: list[str]) -> np.ndarray:
        return pc.is_in(rules[column_name], pa.array(accepted_values, pa.string())).to_numpy()

    is_selected = rules["support"].to_numpy() >= (filters.min_support or 0)
    if filters.columns:
        is_selected &= contains_any(rules["lhs"], filters.columns) | is_in("rhs", filters.columns)
    if filters.values:
        is_selected &= contains_any(rules["lhs_values"], filters.values) | is_in("rhs_value", filters.values)
    if filters.kinds:
        is_selected &= is_in("kind", filters.kinds)
    if filters.statuses:
        is_selected &= is_in("status", filters.statuses)
    if filters.text:
        is_selected &= pc.match_substring(rules["rule"], filters.text, ignore_case=True).to_numpy()
    return rules.filter(pa.array(is_selected))


def contains_any(lists: pa.ChunkedArray, items: Iterable[str]) -> np.ndarray:
    """Whether each of `lists` contains one of `items`."""
    lists = lists.combine_chunks()
    is_match = pc.is_in(pc.list_flatten(lists), pa.array(list(items), pa.string()))
    result = np.zeros(len(lists), bool)
    result[pc.list_parent_indices(lists).filter(is_match).to_numpy()] = True
    return result
