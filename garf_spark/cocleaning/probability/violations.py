"""Finds where tuples violate their rules, and classifies each violation."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.probability import priors
from garf_spark.core.arrays import Array, concatenate_records, concatenate_strings, to_numpy, to_string_array
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.conditions import ERRORS_EFFECT
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.deviations import (
    classify_deviations,
    find_word_edits,
    is_adjacent_code,
    is_worse_form,
)
from garf_spark.value_rules.equivalence import is_degradation
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.similarity import is_prefix
from garf_spark.value_rules.text import get_lengths, is_equal, matches_pattern


@dataclass(frozen=True)
class Violations:
    """One entry for each tuple and dependency whose group has another value that is at least as common."""

    tuple_index: Array
    # The dependency's index in the evidence.
    local_dependency_index: Array
    column_index: Array
    # The group's most frequent other value.
    new_value: pa.Array
    kind: Array
    has_other_digits: Array
    # The probability that an error of this kind gives exactly the observed value.
    emission_probability: Array
    # Per row that should have the new value, how often the observed value occurs in other groups.
    background_rate: Array
    # The odds, from the two texts and their frequencies, that the observed value is the real one of the pair.
    observed_value_odds: Array
    # The observed text is similar to the new value, and to no other common value.
    is_similar: Array
    # A lookalike that is rare in the column, and one edit in one word away; and not in the word's ending.
    is_word_edit: Array
    is_stem_edit: Array
    # A long numeric code that is classified as a quantity because it is within a few units of the new one.
    is_adjacent_code: Array
    # The observed value is the new one with stray whitespace, a damaged encoding or lost zeros.
    is_degraded: Array
    # The fraction of the column that has the new value, or 0 if it is rare.
    new_value_fraction: Array
    # Some dependency gives the new value groups of its own.
    is_new_value_supported: Array
    # The new value is a placeholder, malformed or a worse form. It is counted, but never written.
    is_invalid_replacement: Array

    @classmethod
    def create_empty(cls) -> Violations:
        arrays = {field.name: np.zeros(0, bool) for field in fields(cls)}
        indices = dict.fromkeys(
            ("tuple_index", "local_dependency_index", "column_index", "kind"), np.zeros(0, np.intp)
        )
        float_fields = dict.fromkeys(
            ("emission_probability", "background_rate", "observed_value_odds"), np.zeros(0)
        )
        return cls(**arrays | indices | float_fields | {"new_value": to_string_array([])})

    def __len__(self) -> int:
        return len(self.tuple_index)

    def gather_entries(self, matrix: Array) -> Array:
        """Return each violation's entry of `matrix`, which is [tuple, dependency]."""
        result: Array = matrix[self.tuple_index, self.local_dependency_index]
        return result


def find_violations(
    evidence: Evidence, plan: DependencyPlan, value_rules: ValueRuleSet, table_row_count: int
) -> Violations:
    """Find the violations, and classify each by its deviation type.

    Args:
        evidence: The group counts of a batch of distinct tuples.
        plan: The columns and dependencies.
        value_rules: The vocabularies, value rules and conditions.
        table_row_count: The row count of one tenant.
    """
    has_alternative = to_numpy(pc.is_valid(evidence.alternative_values))[evidence.alternative_index]
    is_violated = (evidence.observed_count > 0) & (evidence.top_alternative_count > 0) & has_alternative
    batches = [Violations.create_empty()]
    rhs_columns = np.array([dependency.rhs for dependency in evidence.dependencies])
    for column in np.unique(rhs_columns[is_violated.any(axis=0)]).tolist():
        local_indices = np.flatnonzero(rhs_columns == column)
        positions, rows = np.nonzero(is_violated[:, local_indices].T)
        batches.append(
            _classify_column(evidence, rows, local_indices[positions], plan, value_rules, table_row_count)
        )
    return concatenate_records(batches)


def _classify_column(
    evidence: Evidence,
    tuple_indices: Array,
    local_indices: Array,
    plan: DependencyPlan,
    value_rules: ValueRuleSet,
    table_row_count: int,
) -> Violations:
    column = evidence.dependencies[local_indices[0]].rhs
    vocabulary = value_rules.vocabularies[column]
    observed = evidence.values[column].take(tuple_indices)
    new_values = evidence.alternative_values.take(evidence.alternative_index[tuple_indices, local_indices])
    frequency = evidence.value_frequency[column][tuple_indices]
    outside_count = np.maximum(frequency - evidence.observed_count[tuple_indices, local_indices], 0)
    new_value_fraction = vocabulary.look_up_fractions(new_values)
    new_frequency = np.maximum(
        new_value_fraction * table_row_count, evidence.top_alternative_count[tuple_indices, local_indices]
    )
    is_supported = vocabulary.is_dependency_supported(observed)
    is_common = is_supported | (frequency > priors.MAX_TYPO_FREQUENCY_RATIO * new_frequency)
    is_established = (is_common & (outside_count > 1)) | (
        is_supported & (frequency >= priors.MIN_COMMON_COUNT)
    )

    indices = np.flatnonzero(~evidence.is_missing[column][tuple_indices])
    deviations = classify_deviations(
        observed.take(indices),
        new_values.take(indices),
        is_established[indices],
        plan.columns[column],
        vocabulary,
    )
    kind, edit_count, has_other_digits, non_word_length = (
        _scatter(values, indices, len(tuple_indices)) for values in vars(deviations).values()
    )
    is_unrelated = np.isin(kind, (DeviationType.NEW_VALUE, DeviationType.OTHER_VALUE))
    kind[is_unrelated & (outside_count > 0)] = DeviationType.OTHER_VALUE
    is_malformed = np.zeros(len(tuple_indices), bool)
    if column in value_rules.format_rule_by_column:
        is_malformed = value_rules.format_rule_by_column[column].is_violated_by(observed) & ~is_supported
    # Words in a column of codes are a remark or a marker, such as REDACTED, not a malformed code.
    kind[
        is_unrelated & is_malformed & matches_pattern(observed, r"\d") & ~matches_pattern(observed, r"\pL{3}")
    ] = DeviationType.MALFORMED

    indices = np.flatnonzero(kind == DeviationType.NEW_VALUE)
    indices = indices[_is_from_other_column(evidence, tuple_indices[indices], column)]
    is_other_type = matches_pattern(observed.take(indices), r"\d") != matches_pattern(
        new_values.take(indices), r"\d"
    )
    kind[indices] = np.where(is_other_type, DeviationType.INVALID, DeviationType.MALFORMED)

    kind[value_rules.is_invalid_value(column, observed) & (kind > DeviationType.INVALID)] = (
        DeviationType.INVALID
    )
    is_converted = value_rules.is_converted_value(column, observed)
    is_restored = value_rules.is_converted_value(column, observed, new_values)

    is_edit = np.isin(kind, (DeviationType.TYPO, DeviationType.CODE_TYPO, DeviationType.NEARBY_CODE))
    is_variant = kind == DeviationType.VARIANT
    emission_probability = np.select(
        [kind == DeviationType.BLANK, is_variant, is_edit, outside_count > 0],
        [
            1.0,
            priors.VARIANT_EMISSION_PROBABILITY,
            (priors.TYPOS_PER_CHARACTER * get_lengths(new_values) + 1.0) ** -np.maximum(edit_count, 1),
            np.maximum(frequency / table_row_count, 1 / max(len(vocabulary.values), 1)),
        ],
        1 / table_row_count,
    )
    is_rewrite = is_edit | is_variant | (kind == DeviationType.MALFORMED)
    new_outside_count = new_frequency - evidence.top_alternative_count[tuple_indices, local_indices]
    smoothing = priors.FREQUENCY_SMOOTHING
    frequency_ratio = np.minimum((outside_count + smoothing) / (new_outside_count + smoothing), 1)
    is_invalid = (non_word_length > 0) | is_malformed
    indices = np.flatnonzero(is_variant & (new_frequency > frequency))
    is_invalid[indices] |= vocabulary.has_rarer_case(observed.take(indices), new_values.take(indices))
    observed_value_odds = np.where(is_rewrite, frequency_ratio, kind != DeviationType.BLANK)
    observed_value_odds *= np.where(is_invalid & is_rewrite, priors.INVALID_VALUE_ODDS, 1)

    is_degraded = is_variant.copy()
    is_degraded[is_variant] = is_degradation(
        pc.filter(new_values, is_variant), pc.filter(observed, is_variant)
    )

    is_similar = is_variant.copy()
    indices = np.flatnonzero(kind == DeviationType.TYPO)
    is_similar[indices] = ~vocabulary.has_other_neighbor(observed.take(indices), new_values.take(indices))
    indices = np.flatnonzero(kind == DeviationType.MALFORMED)
    is_similar[indices] = is_prefix(observed.take(indices), new_values.take(indices))
    if column in value_rules.list_explained_columns(ERRORS_EFFECT):
        # Faulty sources add remarks, dates and units to a value.
        indices = np.flatnonzero(np.isin(kind, (DeviationType.MALFORMED, DeviationType.NEW_VALUE)))
        is_similar[indices] |= _is_extension(observed.take(indices), new_values.take(indices))

    indices = np.flatnonzero((kind == DeviationType.LOOKALIKE) & ~is_established & ~is_supported)
    is_word_edit, is_stem_edit = (
        _scatter(values, indices, len(tuple_indices))
        for values in find_word_edits(observed.take(indices), new_values.take(indices))
    )
    indices = np.flatnonzero(kind == DeviationType.QUANTITY)
    is_adjacent = is_adjacent_code(observed.take(indices), new_values.take(indices), plan.columns[column])
    return Violations(
        tuple_index=tuple_indices,
        local_dependency_index=local_indices,
        column_index=np.full(len(tuple_indices), column),
        new_value=new_values,
        kind=kind,
        has_other_digits=has_other_digits,
        emission_probability=emission_probability,
        background_rate=np.where(is_rewrite, outside_count / new_frequency, 0),
        observed_value_odds=observed_value_odds,
        is_similar=is_similar | is_restored,
        is_word_edit=is_word_edit,
        is_stem_edit=is_stem_edit,
        is_adjacent_code=_scatter(is_adjacent, indices, len(tuple_indices)),
        is_degraded=is_degraded | is_restored,
        new_value_fraction=new_value_fraction,
        is_new_value_supported=vocabulary.is_dependency_supported(new_values),
        is_invalid_replacement=value_rules.is_invalid_replacement(column, new_values)
        | (is_converted & ~is_restored)
        | is_worse_form(observed, new_values, kind, vocabulary),
    )


def _is_extension(observed: pa.Array, new_values: pa.Array) -> Array:
    """Whether each of `observed` is its entry of `new_values`, with further words before or after it."""
    has_prefix = is_prefix(observed, concatenate_strings(new_values, " "))
    has_suffix = is_prefix(*map(pc.utf8_reverse, (observed, concatenate_strings(" ", new_values))))
    result: Array = (has_prefix | has_suffix) & (get_lengths(observed) > get_lengths(new_values))
    return result


def _is_from_other_column(evidence: Evidence, rows: Array, column: int) -> Array:
    """Whether the row has the value of `column` in another column too, where that value is common."""
    observed = evidence.values[column].take(rows)
    result = np.zeros(len(rows), bool)
    for other_column, frequency in evidence.value_frequency.items() if len(rows) else ():
        is_common = frequency[rows] >= priors.MIN_COMMON_COUNT
        result |= (
            (other_column != column)
            & is_common
            & is_equal(observed, evidence.values[other_column].take(rows))
        )
    return result


def _scatter(values: Array, indices: Array, size: int) -> Array:
    result = np.zeros(size, values.dtype)
    result[indices] = values
    return result
