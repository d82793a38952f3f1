"""The vocabularies and value rules of a table, and how they are learned from its sample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from garf_spark.core.arrays import Array, to_string_array
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.strength import MIN_STRONG_STRENGTH, MeasuredDependency
from garf_spark.value_rules.composites import CompositeRule
from garf_spark.value_rules.conditions import ConditionRule
from garf_spark.value_rules.dictionary import detect_languages
from garf_spark.value_rules.format_rules import AffixRule, EscapedQuoteRule, FormatRule
from garf_spark.value_rules.misplaced_rules import MergedColumnsRule, SwappedColumnsRule
from garf_spark.value_rules.protocol import TupleBatch, ValueRule
from garf_spark.value_rules.spell_checker import MAX_TOKENS
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.text import is_placeholder
from garf_spark.value_rules.validity.base import ValidityRule
from garf_spark.value_rules.validity.learning import learn_validity_rules
from garf_spark.value_rules.validity.spreadsheets import ConversionRule
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# The maximum number of dependent columns that a spelling rule uses as evidence.
MAX_DEPENDENT_COLUMNS = 3
# Checking a column with at most this many distinct values has a negligible cost.
MAX_LOW_COST_DISTINCT_COUNT = 2 * MAX_TOKENS


@dataclass(frozen=True)
class ValueRuleSet:
    """The value rules of a table, and the vocabulary of each used column by column index."""

    vocabularies: Mapping[int, ColumnVocabulary]
    rules: Sequence[ValueRule]

    @classmethod
    def from_sample(
        cls, profile: TableProfile, sample: TableSample, dependencies: Sequence[MeasuredDependency]
    ) -> ValueRuleSet:
        """Learn the vocabularies and all rules except conditions, which need the dependency plan.

        Args:
            profile: The profile of the table.
            sample: Its samples.
            dependencies: The selected dependencies, measured on `sample.grouped`.
        """
        uniform_values = {
            column: _get_column_values(sample.uniform, column)
            for column, column_profile in enumerate(profile.columns)
            if column_profile.role is not ColumnRole.PASSED_THROUGH
        }
        vocabularies = _learn_vocabularies(profile, sample, uniform_values, dependencies)
        has_tenants = bool(sample.tenant_columns)
        return cls(
            vocabularies, _learn_rules(profile, uniform_values, vocabularies, dependencies, has_tenants)
        )

    @cached_property
    def format_rule_by_column(self) -> dict[int, FormatRule]:
        return {rule.column: rule for rule in self.rules if isinstance(rule, FormatRule)}

    @cached_property
    def condition_rules(self) -> list[ConditionRule]:
        return [rule for rule in self.rules if isinstance(rule, ConditionRule)]

    def list_explained_columns(self, effect: str) -> list[int]:
        """Return the indices of the columns in which some condition explains `effect`."""
        return [condition.column for condition in self.condition_rules if condition.effect == effect]

    @cached_property
    def _conclusive_rules_by_column(self) -> dict[int, list[ValidityRule]]:
        rules_by_column: dict[int, list[ValidityRule]] = {}
        for rule in self.rules:
            if isinstance(rule, ValidityRule) and rule.is_conclusive:
                rules_by_column.setdefault(rule.column, []).append(rule)
        return rules_by_column

    def is_invalid_value(self, column: int, values: pa.Array) -> Array:
        """Return whether each of `values` is impossible in `column`, such as a failed checksum."""
        result = np.zeros(len(values), bool)
        for rule in self._conclusive_rules_by_column.get(column, ()):
            result |= rule.is_violated_by(values)
        return result

    def is_converted_value(self, column: int, values: pa.Array, originals: pa.Array | None = None) -> Array:
        """Return whether a spreadsheet converted each of `values`; from `originals`, if those are given."""
        result = np.zeros(len(values), bool)
        for rule in self._conclusive_rules_by_column.get(column, ()):
            if isinstance(rule, ConversionRule):
                result |= (
                    rule.is_violated_by(values)
                    if originals is None
                    else rule.is_conversion_of(values, originals)
                )
        return result

    def is_invalid_replacement(self, column: int, values: pa.Array) -> Array:
        """Return whether each of `values` must not be written to `column`, even as a group's majority."""
        is_invalid = is_placeholder(values) | self.is_invalid_value(column, values)
        for rule in self.rules:
            if isinstance(rule, AffixRule) and rule.column == column:
                is_invalid = is_invalid | rule.strip_affixes(values)[0]
        if column in self.format_rule_by_column:
            is_malformed = self.format_rule_by_column[column].is_violated_by(values)
            is_supported = self.vocabularies[column].is_dependency_supported(values)
            is_invalid = is_invalid | (is_malformed & ~is_supported)
        return is_invalid


def _learn_vocabularies(
    profile: TableProfile,
    sample: TableSample,
    uniform_values: Mapping[int, pa.Array],
    dependencies: Sequence[MeasuredDependency],
) -> dict[int, ColumnVocabulary]:
    languages_by_column = detect_languages(_select_string_columns(profile, uniform_values))
    vocabularies = {}
    for column, values in uniform_values.items():
        is_explained = np.zeros(len(sample.grouped), bool)
        for measured in dependencies:
            if measured.dependency.rhs == column:
                is_explained |= measured.is_explained
        grouped_values = _get_column_values(sample.grouped, column)
        vocabularies[column] = ColumnVocabulary.from_sample(
            column, values, grouped_values, is_explained, languages_by_column.get(column, [])
        )
    return vocabularies


def _learn_rules(
    profile: TableProfile,
    sample: Mapping[int, pa.Array],
    vocabularies: Mapping[int, ColumnVocabulary],
    dependencies: Sequence[MeasuredDependency],
    has_tenants: bool,
) -> list[ValueRule]:
    # Only strings can be misspelled: the values of any other type are well-formed.
    string_values = {
        column: values
        for column, values in _select_string_columns(profile, sample).items()
        if profile.columns[column].is_repairable
    }
    category_columns = [
        column for column in string_values if profile.columns[column].role is ColumnRole.CATEGORY
    ]
    rules: list[ValueRule] = [
        *MergedColumnsRule.learn_rules(string_values),
        *SwappedColumnsRule.learn_rules(string_values),
        *CompositeRule.learn_rules(sample, category_columns),
    ]
    counted_columns = {
        column for measured in dependencies for column in (*measured.dependency.lhs, measured.dependency.rhs)
    }
    for column in string_values:
        column_profile = profile.columns[column]
        dependent_columns = _find_dependent_columns(column, dependencies)
        column_rules = [
            rule
            for rule in _learn_column_rules(column, column_profile, sample, dependent_columns)
            # Spelling rules write values from other rows, which may belong to another tenant.
            if rule and not (has_tenants and isinstance(rule, SpellingRule | VariantRule | WordSpellingRule))
        ]
        languages = vocabularies[column].languages
        column_rules += learn_validity_rules(column, column_profile, sample[column], languages, has_tenants)
        # A column with millions of values can double the run time, so the sample must show an error in it.
        is_low_cost = (
            column in counted_columns or column_profile.distinct_count <= MAX_LOW_COST_DISTINCT_COUNT
        )
        if is_low_cost or any(_has_probable_error(rule, sample) for rule in column_rules):
            rules += column_rules
    return rules


def _learn_column_rules(
    column: int, profile: ColumnProfile, sample: Mapping[int, pa.Array], dependent_columns: Sequence[int]
) -> Iterator[ValueRule | None]:
    yield FormatRule.from_sample(column, sample[column])
    yield from AffixRule.learn_rules(column, sample[column])
    # One number or date is not a misspelling of another.
    if profile.is_numeric or profile.is_temporal or profile.role is ColumnRole.MEASURE:
        return
    yield EscapedQuoteRule.from_sample(column, sample[column])
    yield WordSpellingRule.from_sample(column, sample[column])
    if spelling_rule := SpellingRule.from_sample(column, sample, dependent_columns):
        yield from (spelling_rule, VariantRule(column, spelling_rule.spell_checker))


def _find_dependent_columns(column: int, dependencies: Sequence[MeasuredDependency]) -> list[int]:
    return [
        measured.dependency.rhs
        for measured in dependencies
        if measured.dependency.lhs == (column,) and measured.strength >= MIN_STRONG_STRENGTH
    ][:MAX_DEPENDENT_COLUMNS]


def _has_probable_error(rule: ValueRule, sample: Mapping[int, pa.Array]) -> bool:
    """Return whether `rule` finds a cell in `sample` that is more probably wrong than correct."""
    is_unconfirmed = {column: np.ones(len(sample[column]), bool) for column in rule.columns}
    batch = TupleBatch(sample, is_unconfirmed, typo_rate=0.0)
    return any((candidates.correct_odds < 1).any() for candidates in rule.propose_candidates(batch))


def _select_string_columns(profile: TableProfile, sample: Mapping[int, pa.Array]) -> dict[int, pa.Array]:
    return {
        column: values for column, values in sample.items() if profile.columns[column].data_type == "string"
    }


def _get_column_values(rows: pd.DataFrame, column: int) -> pa.Array:
    return to_string_array(rows[column].to_numpy(object))
