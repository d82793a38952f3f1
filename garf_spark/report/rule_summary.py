"""The model's part of a report: its dependencies, a sample of its active rules, and its withdrawn rules."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.execution.spark_compat import collect_arrow
from garf_spark.model import stored_rules
from garf_spark.model.fitted_model import MAX_LISTED_RULES, FittedModel
from garf_spark.repair.column_totals import PROBABILITY_SCALE
from garf_spark.report.audit_digest import Record
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.rule_names import NORMALIZATION_RULE_NAMES

MAX_ACTIVE_RULES = 2_000
MAX_WITHDRAWN_RULES = 300
MAX_REFINEMENTS = 4
MAX_COLLECTED_RULES = 20_000
_KEY_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class DependencySummary:
    lhs: tuple[str, ...]
    rhs: str
    is_refinement: bool
    rule_count: int
    withdrawn_count: int
    # support / (support + violations), summed over its rules. None if it has no rule.
    match_rate: float | None


@dataclass(frozen=True)
class RuleSummary:
    """Bounded lists from a model's rule table.

    Attributes:
        dependencies: Every active dependency.
        active_rules: A sample of the `active_count` rules that were not withdrawn. Each rule has the extra
            keys `changed_count` and `expected_wrong`.
        withdrawn_rules: A sample of the `withdrawn_count` refined or dropped rules. Each has the extra keys
            `refinements` and `refinement_count`.
        is_truncated: Whether the rule table may lack rules, so that the counts are lower bounds.
    """

    dependencies: list[DependencySummary]
    active_rules: list[Record]
    withdrawn_rules: list[Record]
    active_count: int
    withdrawn_count: int
    is_truncated: bool


class RuleListing(NamedTuple):
    """A model's rule table, and whether it may lack the rules with the lowest support."""

    rules: pa.Table
    is_truncated: bool


def read_rule_listing(model: FittedModel, model_directory: str | None) -> RuleListing:
    """Read the rules of `model` from `model_directory`, or collect them through Spark if that is None."""
    if model_directory:
        rules = stored_rules.read_rules(model_directory)
        rule_limit = MAX_LISTED_RULES
    else:
        rules = collect_arrow(model.list_rules(MAX_COLLECTED_RULES))
        rule_limit = MAX_COLLECTED_RULES
    is_truncated = stored_rules.compute_support_cutoff(rules, rule_limit) > 0
    return RuleListing(stored_rules.sort_by_support(rules), is_truncated)


def summarize_rules(
    model: FittedModel, listing: RuleListing, rule_totals: pa.Table | None = None
) -> RuleSummary:
    """Summarize the rules of a model.

    Args:
        model: The model.
        listing: Its rules.
        rule_totals: A run's `AuditDigest.rule_totals` for the rules of `listing`.
    """
    rules = _append_change_counts(listing.rules, rule_totals)
    lhs_keys = pc.binary_join(rules["lhs"], _KEY_SEPARATOR)
    dependency_keys = pc.binary_join_element_wise(lhs_keys, rules["rhs"], _KEY_SEPARATOR)
    rules = rules.append_column("dependency", dependency_keys)
    active = rules.filter(~stored_rules.IS_WITHDRAWN)
    withdrawn = rules.filter(stored_rules.IS_WITHDRAWN)
    plan = model.parameters.plan
    return RuleSummary(
        _summarize_dependencies(plan, rules),
        _sample_active_rules(active).to_pylist(),
        _attach_refinements(_sample_withdrawn_rules(plan, withdrawn).to_pylist(), active),
        len(active),
        len(withdrawn),
        listing.is_truncated,
    )


def _append_change_counts(rules: pa.Table, rule_totals: pa.Table | None) -> pa.Table:
    changed_counts = np.zeros(len(rules), np.int64)
    expected_correct = np.zeros(len(rules))
    if rule_totals is not None:
        indices = rule_totals["rule_index"].to_numpy()
        changed_counts[indices] = rule_totals["cells"].to_numpy()
        expected_correct[indices] = rule_totals["millionths"].to_numpy() / PROBABILITY_SCALE
    rules = rules.append_column("changed_count", pa.array(changed_counts))
    return rules.append_column("expected_wrong", pa.array(changed_counts - expected_correct))


def _build_dependency_key(plan: DependencyPlan, dependency_index: int) -> str:
    """Return the value that the dependency's rules have in the column `dependency`."""
    dependency = plan.get_tenant_dependency(dependency_index)
    lhs_key = _KEY_SEPARATOR.join(plan.columns[column_index].name for column_index in dependency.lhs)
    return lhs_key + _KEY_SEPARATOR + plan.columns[dependency.rhs].name


def _sample_withdrawn_rules(plan: DependencyPlan, rules: pa.Table) -> pa.Table:
    """Put the rules of the user's `check` entries first: they are the exceptions that the user looks for."""
    checked_keys = [
        _build_dependency_key(plan, plan.dependencies.index(dependency))
        for dependency in plan.user_rules.checked_dependencies
    ]
    is_checked = pc.is_in(rules["dependency"], pa.array(checked_keys, rules["dependency"].type))
    rules = rules.append_column("is_checked", is_checked)
    order = [(name, "descending") for name in ("is_checked", "status", "violations")]
    return rules.sort_by(order)[:MAX_WITHDRAWN_RULES]


def _aggregate_by_dependency(rules: pa.Table) -> dict[str, Record]:
    aggregations = [("rule", "count"), ("support", "sum"), ("violations", "sum")]
    totals = rules.group_by("dependency").aggregate(aggregations)
    return {row["dependency"]: row for row in totals.to_pylist()}


def _summarize_dependencies(plan: DependencyPlan, rules: pa.Table) -> list[DependencySummary]:
    totals_by_key = _aggregate_by_dependency(rules.filter(pc.field("violations").is_valid()))
    withdrawn_by_key = _aggregate_by_dependency(rules.filter(stored_rules.IS_WITHDRAWN))
    summaries = []
    for dependency_index in plan.get_active_dependency_indices():
        dependency = plan.dependencies[dependency_index]
        key = _build_dependency_key(plan, dependency_index)
        totals = totals_by_key.get(key)
        summaries.append(
            DependencySummary(
                lhs=tuple(plan.columns[column_index].name for column_index in dependency.lhs),
                rhs=plan.columns[dependency.rhs].name,
                is_refinement=dependency_index in plan.refinements.values(),
                rule_count=totals["rule_count"] if totals else 0,
                withdrawn_count=withdrawn_by_key[key]["rule_count"] if key in withdrawn_by_key else 0,
                match_rate=_compute_match_rate(totals) if totals else None,
            )
        )
    return summaries


def _compute_match_rate(totals: Record) -> float:
    return totals["support_sum"] / (totals["support_sum"] + totals["violations_sum"])


def _sample_active_rules(rules: pa.Table) -> pa.Table:
    """Order the sample: the user's rules, those that change cells, then each dependency's top rules."""
    dependency_keys = rules["dependency"].to_pandas()
    rank = dependency_keys.groupby(dependency_keys).cumcount().to_numpy(copy=True)
    # A column can have thousands of normalization rules, which must not displace all others.
    is_normalization = pc.is_in(rules["kind"], pa.array(NORMALIZATION_RULE_NAMES, pa.string())).to_numpy()
    is_value_rule = rules["lhs_values"].is_null().to_numpy() & ~is_normalization
    is_user_rule = pc.or_(pc.equal(rules["kind"], "given"), pc.equal(rules["status"], "rejected")).to_numpy()
    is_unused = rules["changed_count"].to_numpy() == 0
    negated_expected_wrong = -rules["expected_wrong"].to_numpy()
    order = np.lexsort((rank, is_unused, negated_expected_wrong, ~(is_value_rule | is_user_rule)))
    indices = order[:MAX_ACTIVE_RULES]
    # Demote the rules that relate no columns, which could otherwise fill the first screen.
    rank += is_value_rule | is_normalization | (pc.list_value_length(rules["lhs"]).to_numpy() == 0)
    sort_keys = (rank, is_unused, negated_expected_wrong, ~is_user_rule)
    return rules.take(indices[np.lexsort((indices, *(key[indices] for key in sort_keys)))])


def _attach_refinements(withdrawn_rules: list[Record], active_rules: pa.Table) -> list[Record]:
    """Add to each withdrawn rule the refinements with its right-hand column and a superset of its LHS."""
    candidates = active_rules.filter(pc.field("kind") == "refinement")
    lhs_values = {value for rule in withdrawn_rules for value in rule["lhs_values"]}
    if all(rule["lhs"] for rule in withdrawn_rules):
        candidates = candidates.filter(stored_rules.contains_any(candidates["lhs_values"], lhs_values))
    refinements_by_parent = defaultdict(list)
    for rule in candidates.to_pylist():
        lhs_cells = _get_lhs_cells(rule)
        for subset_size in range(len(lhs_cells)):
            for subset in combinations(lhs_cells, subset_size):
                refinements_by_parent[rule["rhs"], subset].append(rule)
    for rule in withdrawn_rules:
        refinements = refinements_by_parent[rule["rhs"], _get_lhs_cells(rule)]
        # Refinements with another right-hand value come first: they are why the rule was refined.
        refinements.sort(key=lambda refinement: refinement["rhs_value"] == rule["rhs_value"])
        rule.update(refinements=refinements[:MAX_REFINEMENTS], refinement_count=len(refinements))
    return withdrawn_rules


def _get_lhs_cells(rule: Record) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(zip(rule["lhs"], rule["lhs_values"], strict=True)))
