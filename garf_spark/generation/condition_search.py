"""Searches a sample for the column values that explain blanks and exceptions.

This is rule refinement for the cases that are too rare to form a dependency of their own. A row is
*flagged* if it has the effect to be explained, and *tested* if it could have that effect.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from garf_spark.core.arrays import Array
from garf_spark.execution.columnar import combine_codes
from garf_spark.generation.added_column_search import AddedColumnSearch
from garf_spark.generation.sample_codes import SampleCodes
from garf_spark.generation.source_search import SourceSearch
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.added_columns import AddedColumnRule
from garf_spark.value_rules.conditions import (
    BLANKS_EFFECT,
    ERRORS_EFFECT,
    EXCEPTIONS_EFFECT,
    MAX_CONDITION_VALUES,
    ConditionRule,
)
from garf_spark.value_rules.deviation_types import FIRST_PLAUSIBLE_TYPE
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.sources import SourceRule

# The probability that independent columns give one column a condition, after Bonferroni correction.
SIGNIFICANCE_LEVEL = 0.05
# Under a condition, the odds of a flagged row are at least this many times those in the other rows.
MIN_ODDS_RATIO = 5
MAX_CONDITIONS_PER_COLUMN = 3
# Bounds the work for one column. A condition that is undetectable in this many rows explains few of them.
MAX_FLAGGED_ROWS = 3_000
# A column identifies the sources of the rows if at least this many of its values explain malformed cells,
MIN_FAULTY_SOURCES = 3
# a group has at least this many rows on average,
MIN_SOURCES_PER_GROUP = 5
# and at least this fraction of the rows is a distinct pair of a group and a source.
MIN_UNIQUE_REPORT_FRACTION = 0.95


def add_conditions(rule_set: ValueRuleSet, plan: DependencyPlan, sample: pd.DataFrame) -> ValueRuleSet:
    """Return a copy of `rule_set` with the conditions, source rules and added columns of `sample`.

    Args:
        rule_set: The vocabularies and value rules.
        plan: The dependencies.
        sample: Rows as text. Its labels are column indices, and include those that `plan` uses.
    """
    if len(sample) < 2 or not plan.get_active_dependency_indices():
        return rule_set
    condition_by_key = {condition.key: condition for condition in rule_set.condition_rules}
    search = _ConditionSearch(SampleCodes(sample, plan, rule_set))
    conditions, column_rules = search.find_rules()
    for condition in conditions:
        existing = condition_by_key.get(condition.key)
        condition_by_key[condition.key] = existing.merge_values(condition) if existing else condition
    other_rules = [rule for rule in rule_set.rules if not isinstance(rule, ConditionRule)]
    # A column has at most one rule of each type, and an existing rule takes precedence.
    existing_keys = {
        (rule.name, rule.column) for rule in other_rules if isinstance(rule, SourceRule | AddedColumnRule)
    }
    other_rules += [rule for rule in column_rules if (rule.name, rule.column) not in existing_keys]
    return replace(rule_set, rules=[*other_rules, *condition_by_key.values()])


def include_condition_columns(plan: DependencyPlan, rule_set: ValueRuleSet) -> DependencyPlan:
    """Return `plan` with each condition or source column of `rule_set` in the explained column's group."""
    column_groups = [set(column_group) for column_group in plan.column_groups]
    for condition in rule_set.condition_rules:
        if condition.effect != ERRORS_EFFECT and condition.condition_column not in plan.tenant_columns:
            column_groups[plan.owner_group_by_column[condition.column]].add(condition.condition_column)
    for rule in rule_set.rules:
        if isinstance(rule, SourceRule):
            column_groups[plan.owner_group_by_column[rule.column]].add(rule.source_column)
    return replace(plan, column_groups=tuple(tuple(sorted(column_group)) for column_group in column_groups))


class _ConditionSearch:
    def __init__(self, sample: SampleCodes) -> None:
        plan = sample.plan
        columns = list(sample.values)
        self._sample = sample
        self._added_column_search = AddedColumnSearch(sample)
        self._dependencies_by_column: dict[int, list[Dependency]] = {}
        for dependency in (plan.dependencies[index] for index in plan.get_active_dependency_indices()):
            self._dependencies_by_column.setdefault(dependency.rhs, []).append(dependency)
        # Global codes number the values of all columns together, so that one aggregation counts them all.
        distinct_counts = np.array([len(values) for values in self._sample.values.values()])
        self._code_offsets = dict(zip(columns, np.cumsum(distinct_counts) - distinct_counts, strict=True))
        self._global_codes = np.stack(
            [self._sample.codes[column] + int(self._code_offsets[column]) for column in columns], axis=1
        )
        self._column_by_code = np.repeat(columns, distinct_counts)
        self._test_count_by_code = np.repeat(distinct_counts * len(columns), distinct_counts)
        self._row_count_by_code = np.bincount(self._global_codes.ravel())

    def find_rules(self) -> tuple[list[ConditionRule], list[SourceRule | AddedColumnRule]]:
        """Return the conditions, and the source and added-column rules."""
        conditions: list[ConditionRule] = []
        source_conditions: list[ConditionRule] = []
        column_rules: list[SourceRule | AddedColumnRule | None] = []
        violations_by_column = {}
        exception_counts = np.zeros(self._sample.row_count, np.intp)
        for column, dependencies in self._dependencies_by_column.items():
            is_tested, is_exception, violations_by_column[column] = self._find_exceptions(
                column, dependencies
            )
            exception_counts += is_exception
            is_blank = self._sample.is_missing[column]
            blank_conditions, added_rule = self._explain_blanks(column)
            column_rules.append(added_rule)
            column_conditions = [
                *blank_conditions,
                *self._select_conditions(column, is_exception, is_tested, EXCEPTIONS_EFFECT),
            ]
            conditions += column_conditions
            if column_conditions:
                source_conditions += self._find_source_conditions(column, is_blank | is_exception)
        # A value that a faulty source omits or misreports is an error, even if that is systematic.
        source_columns = {
            rule.condition_column for rule in source_conditions if self._has_malformed_sources(rule)
        }
        source_conditions = [rule for rule in source_conditions if rule.condition_column in source_columns]
        noisy_columns = {rule.column for rule in source_conditions}
        source_search = SourceSearch(self._sample, exception_counts)
        column_rules += map(source_search.find_rule, violations_by_column.values())
        return (
            source_conditions + [rule for rule in conditions if rule.column not in noisy_columns],
            [rule for rule in column_rules if rule and rule.column not in noisy_columns],
        )

    def _explain_blanks(self, column: int) -> tuple[list[ConditionRule], AddedColumnRule | None]:
        """Return the blank conditions of `column`, and its rule if it was added later."""
        is_blank = self._sample.is_missing[column]
        if cutoff := self._added_column_search.find_cutoff(column):
            # All older rows are blank, so conditions are searched in the newer rows.
            is_new = cutoff.is_new
            conditions = list(self._select_conditions(column, is_blank & is_new, is_new, BLANKS_EFFECT))
            # The date of the cutoff is partly blank, and would qualify as a condition.
            conditions = [
                rule
                for rule in conditions
                if not self._sample.plan.columns[rule.condition_column].is_temporal
            ]
            is_explained = np.zeros(self._sample.row_count, bool)
            for condition in conditions:
                rates = condition.look_up_rates(self._sample.values[condition.condition_column])
                is_explained |= rates[self._sample.codes[condition.condition_column]] > 0
            dependencies = self._dependencies_by_column[column]
            if rule := self._added_column_search.create_rule(dependencies, cutoff, is_explained):
                return conditions, rule
        all_rows = np.ones(self._sample.row_count, bool)
        return list(self._select_conditions(column, is_blank, all_rows, BLANKS_EFFECT)), None

    def _find_source_conditions(self, column: int, is_flagged: Array) -> Iterator[ConditionRule]:
        """Yield a condition for each column that explains the flagged rows and could identify a source."""
        all_rows = np.ones(self._sample.row_count, bool)
        dependencies = self._dependencies_by_column[column]
        for source_column, codes in self._find_enriched_values(column, is_flagged, is_flagged).items():
            if (
                source_column in self._dependencies_by_column
                or self._sample.plan.columns[source_column].is_temporal
            ):
                continue
            if any(self._is_unique_per_group(source_column, dependency) for dependency in dependencies):
                yield self._create_condition(
                    column, source_column, codes, is_flagged, all_rows, ERRORS_EFFECT
                )

    def _is_unique_per_group(self, source_column: int, dependency: Dependency) -> bool:
        """Return whether the groups are large, and each value of `source_column` has one row in a group."""
        groups = self._sample.encode_groups(dependency, np.arange(self._sample.row_count))
        pair_count = combine_codes(groups, self._sample.codes[source_column]).max() + 1
        has_large_groups = self._sample.row_count >= MIN_SOURCES_PER_GROUP * (groups.max() + 1)
        return bool(has_large_groups and pair_count >= MIN_UNIQUE_REPORT_FRACTION * self._sample.row_count)

    def _has_malformed_sources(self, condition: ConditionRule) -> bool:
        """Return whether MIN_FAULTY_SOURCES values of the condition column explain format violations."""
        column = condition.column
        if column not in self._sample.rule_set.format_rule_by_column:
            return False
        is_violation = self._sample.rule_set.format_rule_by_column[column].is_violated_by(
            self._sample.values[column]
        )
        is_malformed = is_violation[self._sample.codes[column]] & ~self._sample.is_missing[column]
        codes_by_column = self._find_enriched_values(column, is_malformed, is_malformed)
        return len(codes_by_column.get(condition.condition_column, ())) >= MIN_FAULTY_SOURCES

    def _find_exceptions(
        self, column: int, dependencies: Sequence[Dependency]
    ) -> tuple[Array, Array, dict[Dependency, Array]]:
        """Compare `column` with the majorities of its `dependencies`.

        Returns:
            The mask of the tested rows; that of the rows with a plausible value that no rule confirms; and
            the indices of the rows that violate each dependency.
        """
        is_confirmed = np.zeros(self._sample.row_count, bool)
        expected_codes = np.full(self._sample.row_count, -1)
        violations_by_dependency = {}
        for dependency in dependencies:
            majority_codes = self._sample.find_majority_codes(dependency)
            is_match = majority_codes == self._sample.codes[column]
            is_confirmed |= is_match
            expected_codes = np.where(majority_codes >= 0, majority_codes, expected_codes)
            violations_by_dependency[dependency] = np.flatnonzero((majority_codes >= 0) & ~is_match)
        row_indices = np.flatnonzero((expected_codes >= 0) & ~is_confirmed)
        deviation_types = self._sample.classify_rows(column, row_indices, expected_codes[row_indices])
        is_exception = np.zeros(self._sample.row_count, bool)
        is_exception[row_indices[deviation_types >= FIRST_PLAUSIBLE_TYPE]] = True
        return expected_codes >= 0, is_exception, violations_by_dependency

    def _select_conditions(
        self, column: int, is_flagged: Array, is_tested: Array, effect: str
    ) -> Iterator[ConditionRule]:
        """Greedily yield the conditions that cover most of the flagged rows."""
        is_unexplained = is_flagged.copy()
        # The blanks of an added column are compared with its newer rows alone.
        is_compared = is_tested if effect == BLANKS_EFFECT and not is_tested.all() else None
        for _ in range(MAX_CONDITIONS_PER_COLUMN):
            codes_by_column = self._find_enriched_values(column, is_unexplained, is_flagged, is_compared)
            if not codes_by_column:
                return
            condition_column, codes = next(iter(codes_by_column.items()))
            yield self._create_condition(column, condition_column, codes, is_flagged, is_tested, effect)
            is_unexplained &= ~np.isin(self._sample.codes[condition_column], codes)

    def _create_condition(
        self,
        column: int,
        condition_column: int,
        codes: Array,
        is_flagged: Array,
        is_tested: Array,
        effect: str,
    ) -> ConditionRule:
        values = self._sample.values[condition_column]
        flagged_counts, tested_counts = (
            np.bincount(self._sample.codes[condition_column], row_mask, len(values))[codes]
            for row_mask in (is_flagged, is_tested)
        )
        base_rate = _estimate_rate(
            is_flagged.sum() - flagged_counts.sum(), is_tested.sum() - tested_counts.sum()
        )
        return ConditionRule(
            column=column,
            condition_column=condition_column,
            effect=effect,
            values=values.take(codes).to_pylist(),
            rates=(flagged_counts / tested_counts).tolist(),
            base_rate=float(base_rate),
            support=int(flagged_counts.sum()),
        )

    def _find_enriched_values(
        self, column: int, is_unexplained: Array, is_flagged: Array, is_compared: Array | None = None
    ) -> Mapping[int, Array]:
        """Return, per other column and best first, the codes overrepresented in the unexplained rows.

        They are compared with the rows of the mask `is_compared`, or with all rows.
        """
        row_indices = np.flatnonzero(is_unexplained)
        if not len(row_indices) or is_flagged.all():
            return {}
        step = len(row_indices) // MAX_FLAGGED_ROWS + 1
        codes, counts = np.unique(self._global_codes[row_indices[::step]], return_counts=True)
        if is_compared is None:
            row_count = self._sample.row_count
            inside_totals = self._row_count_by_code[codes]
        else:
            row_count = int(is_compared.sum())
            inside_totals = np.bincount(self._global_codes[is_compared].ravel())[codes]
        outside_totals = row_count - inside_totals
        inside_rate = _estimate_rate(np.minimum(counts * step, inside_totals), inside_totals)
        outside_rate = _estimate_rate(
            np.clip(len(row_indices) - counts * step, 0, outside_totals), outside_totals
        )
        odds_ratio = inside_rate * (1 - outside_rate) / (outside_rate * (1 - inside_rate))
        is_enriched = (odds_ratio >= MIN_ODDS_RATIO) & (self._column_by_code[codes] != column)
        codes = codes[is_enriched]
        counts = counts[is_enriched]
        p_values = bdtrc(counts - 1, inside_totals[is_enriched], is_flagged.sum() / row_count / step)
        is_significant = p_values * self._test_count_by_code[codes] < SIGNIFICANCE_LEVEL
        order = np.argsort(-counts[is_significant], kind="stable")
        codes = codes[is_significant][order]
        surprisal = -np.log(np.maximum(p_values[is_significant][order], np.finfo(float).tiny))
        code_columns = self._column_by_code[codes]
        ranked_columns = sorted(
            set(code_columns.tolist()), key=lambda index: (-surprisal[code_columns == index].sum(), index)
        )
        return {
            index: codes[code_columns == index][:MAX_CONDITION_VALUES] - self._code_offsets[index]
            for index in ranked_columns
        }


def _estimate_rate(count: Array, total: Array) -> Array:
    """Return the posterior mean of a binomial rate under Jeffreys' prior."""
    result: Array = (count + 0.5) / (total + 1)
    return result
