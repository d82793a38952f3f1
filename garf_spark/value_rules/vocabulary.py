"""The repeated values of one column, and the properties of valid values that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    count_values,
    factorize_values,
    find_indices,
    look_up_values,
    to_numpy,
    to_string_array,
)
from garf_spark.value_rules.similarity import MAX_COMPARED_LENGTH, compute_typo_distance, find_near_pairs
from garf_spark.value_rules.spell_checker import MAX_TOKENS
from garf_spark.value_rules.text import (
    compute_code_patterns,
    extract_digits,
    get_lengths,
    is_equal,
    is_placeholder,
    matches_pattern,
    normalize_text,
    simplify_pattern,
)

# A value is dependency-supported if a dependency explains more than this fraction of its rows.
MIN_EXPLAINED_FRACTION = 0.25
# A length or a code pattern is valid above this fraction of the rows with a repeated value.
MIN_VALID_FRACTION = 0.02
# In a column of fixed-width codes, a few patterns with several digits cover nearly all rows.
MAX_CODE_PATTERNS = 3
MIN_CODE_FRACTION = 0.95
MIN_CODE_DIGITS = 4
# A column is case-sensitive if more than this fraction of its repeated values is in mixed case.
MIN_MIXED_CASE_FRACTION = 0.5
# The alternatives to a proposed value are the most frequent values: this many, above this fraction.
MAX_ALTERNATIVES = 50
MIN_ALTERNATIVE_FRACTION = 0.01
# In a constant column, the mode has at least this fraction of the rows,
MIN_CONSTANT_FRACTION = 0.7
# all unrelated values together have less than this fraction,
MAX_UNRELATED_FRACTION = 0.002
# and each other value has less than this fraction.
MAX_SECOND_VALUE_FRACTION = 0.05
# A column has a style of _AMBIGUOUS_PLACEHOLDERS above this fraction of the rows with a repeated value.
MIN_STYLE_FRACTION = 0.3
# A column with at most this many repeated values is an enumeration.
MAX_ENUMERATION_VALUES = 20

# Placeholders that are also codes, names or categories: Namibia, sodium, Nan, no allergy. Each entry has a
# style of values, the placeholders that could be a value in it, and those that could in an enumeration.
_AMBIGUOUS_PLACEHOLDERS = (
    ("^[A-Z]{2,5}$", "^(NA|NAN|NIL|NONE)$", "^(UNKNOWN|MISSING|TBD)$"),
    ("^[A-Z][A-Z _]+$", "^NONE$", "^(UNKNOWN|MISSING|NOT APPLICABLE)$"),
    ("^[A-Z][a-z][^0-9]*$", "^(Na|Nan|Nil|Null|None)$", "^(Unknown|Missing|Not [Aa]pplicable)$"),
    ("^[a-z][^0-9@A-Z]+$", "^(na|nil|none)$", "^(unknown|missing|not applicable)$"),
)
_PHRASE = r"[\pL]{2}\s|\s[\pL]{2}"
_MIXED_CASE_IDENTIFIER = r"^\S*[a-z]\d*[A-Z]\S*$"


@dataclass(frozen=True)
class ColumnVocabulary:
    """The repeated values of `column` in the sample, by descending count."""

    column: int
    values: list[str]
    # Each value's fraction of the rows.
    fractions: list[float]
    # Whether each value is the majority value of some groups of a dependency. A repeated typo is not.
    dependency_support_flags: list[bool]
    # The codes of the languages, besides English, whose dictionaries cover the column's words.
    languages: list[str]

    @classmethod
    def from_sample(
        cls, column: int, uniform: pa.Array, grouped: pa.Array, is_explained: Array, languages: list[str]
    ) -> ColumnVocabulary:
        """Learn the vocabulary of one column.

        Args:
            column: The index of the column.
            uniform: Its values in the uniform sample.
            grouped: Its values in the grouped sample.
            is_explained: Whether a dependency explains each of `grouped`.
            languages: The result of `detect_languages` for the column.
        """
        values, counts = count_values(uniform)
        indices = np.flatnonzero((counts > 1) & (get_lengths(values) <= MAX_COMPARED_LENGTH))[:MAX_TOKENS]
        # Bin 0 collects the values that are not in the vocabulary.
        bins = find_indices(grouped, values.take(indices)) + 1
        row_counts = np.bincount(bins, minlength=len(indices) + 1)[1:]
        explained_counts = np.bincount(bins, is_explained, len(indices) + 1)[1:]
        return cls(
            column=column,
            values=values.take(indices).to_pylist(),
            fractions=(counts[indices] / len(uniform)).tolist(),
            dependency_support_flags=(explained_counts > MIN_EXPLAINED_FRACTION * row_counts).tolist(),
            languages=languages,
        )

    @cached_property
    def _value_array(self) -> pa.Array:
        return to_string_array(self.values)

    def look_up_fractions(self, values: pa.Array) -> Array:
        """Return the fraction of the rows that has each of `values`, or 0 if it is not in the vocabulary."""
        return look_up_values(values, self._value_array, np.array(self.fractions), 0)

    def is_dependency_supported(self, values: pa.Array) -> Array:
        """Return the entry of `dependency_support_flags` for each of `values`, or false if it has none."""
        flags = np.array(self.dependency_support_flags)
        return look_up_values(values, self._value_array, flags, 0).astype(bool)

    def is_missing(self, values: pa.Array) -> Array:
        """Return whether each of `values` is blank, or a placeholder that is no value of this column."""
        result = is_placeholder(values).copy()
        placeholders = pc.filter(values, result)
        could_be_value = np.zeros(len(placeholders), bool)
        for pattern in self._ambiguous_placeholders if len(placeholders) else ():
            could_be_value |= matches_pattern(placeholders, pattern)
        result[result] = ~could_be_value & ~self.is_dependency_supported(placeholders)
        return result

    @cached_property
    def _ambiguous_placeholders(self) -> list[str]:
        """The patterns of the placeholders that have the style of this column's values."""
        fractions = np.array(self.fractions) * ~is_placeholder(self._value_array)
        is_enumeration = len(self.values) <= MAX_ENUMERATION_VALUES
        min_fraction = MIN_STYLE_FRACTION * fractions.sum()
        return [
            pattern
            for style, general_pattern, enumeration_pattern in _AMBIGUOUS_PLACEHOLDERS
            if fractions[matches_pattern(self._value_array, style)].sum() > min_fraction
            for pattern in (general_pattern, enumeration_pattern)[: 1 + is_enumeration]
        ]

    @cached_property
    def is_case_sensitive(self) -> bool:
        """Whether the column contains identifiers in random mixed case."""
        is_mixed_case = matches_pattern(self._value_array, _MIXED_CASE_IDENTIFIER)
        return bool(self.values) and is_mixed_case.mean() > MIN_MIXED_CASE_FRACTION

    def has_rarer_case(self, values: pa.Array, others: pa.Array) -> Array:
        """Return whether the case style of `values`, such as upper case, is rarer than that of `others`."""
        fractions = self._case_style_fractions
        result: Array = fractions[_get_case_styles(values)] < fractions[_get_case_styles(others)]
        return result

    @cached_property
    def _case_style_fractions(self) -> Array:
        return np.bincount(_get_case_styles(self._value_array), self.fractions, minlength=3)

    def has_invalid_length(self, values: pa.Array) -> Array:
        """Return whether the column's values have one length, and each of `values` has another."""
        lengths = self._valid_lengths
        result: Array = ~np.isin(get_lengths(values), lengths) & (len(lengths) == 1)
        return result

    @cached_property
    def _valid_lengths(self) -> Array:
        return to_numpy(self._find_valid_properties(pc.utf8_length(self._value_array)))

    def has_invalid_pattern(self, values: pa.Array) -> Array:
        """Return whether the column contains codes of a few patterns, and each of `values` fits none."""
        if self._code_patterns is None:
            return np.zeros(len(values), bool)
        result: Array = find_indices(compute_code_patterns(values), self._code_patterns) < 0
        return result

    @cached_property
    def _code_patterns(self) -> pa.Array | None:
        values = self._value_array
        fractions = np.array(self.fractions) * ~is_placeholder(values)
        patterns = compute_code_patterns(values)
        is_phrase = matches_pattern(values, simplify_pattern(_PHRASE, values))
        is_code = (get_lengths(extract_digits(values)) >= MIN_CODE_DIGITS) & ~is_phrase
        pattern_fractions = np.sort(np.bincount(factorize_values(patterns)[1], fractions * is_code))[::-1]
        is_fixed_width = pattern_fractions[:MAX_CODE_PATTERNS].sum() > MIN_CODE_FRACTION * fractions.sum()
        return self._find_valid_properties(patterns) if is_fixed_width else None

    def _find_valid_properties(self, properties: pa.Array) -> pa.Array:
        """Return the distinct `properties`, one per value, that are frequent or dependency-supported."""
        distinct_properties, indices = factorize_values(properties)
        is_value = ~is_placeholder(self._value_array)
        fractions = np.bincount(indices, np.array(self.fractions) * is_value, len(distinct_properties))
        is_supported_value = np.array(self.dependency_support_flags, bool) & is_value
        is_supported = np.bincount(indices, is_supported_value, len(distinct_properties)) > 0
        is_frequent = fractions > MIN_VALID_FRACTION * fractions.sum()
        return pc.filter(distinct_properties, is_supported | is_frequent)

    def has_other_neighbor(self, observed: pa.Array, new: pa.Array) -> Array:
        """Return whether `observed` is within a typo of a frequent value other than `new`, ignoring case."""
        frequent_count = int((np.array(self.fractions) > MIN_ALTERNATIVE_FRACTION).sum())
        alternatives = self._value_array[: min(MAX_ALTERNATIVES, frequent_count)]
        tokens, token_indices = factorize_values(pc.utf8_lower(observed))
        near_tokens, near_alternatives, _ = find_near_pairs(tokens, pc.utf8_lower(alternatives))
        # [token, alternative]. The additional last column absorbs the index -1.
        is_near = np.zeros((len(tokens), len(alternatives) + 1), bool)
        is_near[near_tokens, near_alternatives] = True
        is_near[np.arange(len(tokens)), find_indices(tokens, pc.utf8_lower(alternatives))] = True
        new_indices = find_indices(new, alternatives)
        is_near_new = is_near[token_indices, new_indices] & (new_indices >= 0)
        result: Array = is_near[:, :-1].sum(axis=1)[token_indices] > is_near_new
        return result

    def is_constant(self) -> bool:
        """Return whether the column has one value, apart from blanks and misspellings of that value."""
        values = self._value_array
        if not self.values or self.fractions[0] < MIN_CONSTANT_FRACTION or is_placeholder(values[:1])[0]:
            return False
        modes = to_string_array(self.values[:1] * len(self.values))
        is_related = (
            (compute_typo_distance(values, modes) > 0)
            | is_equal(normalize_text(values), normalize_text(modes))
            | is_placeholder(values)
        )
        return bool(
            np.array(self.fractions)[~is_related].sum() < MAX_UNRELATED_FRACTION
            and max(self.fractions[1:], default=0) < MAX_SECOND_VALUE_FRACTION
        )


def _get_case_styles(values: pa.Array) -> Array:
    """Return 0 for mixed case, 1 for upper case and 2 for lower case."""
    result: Array = to_numpy(pc.utf8_is_upper(values)) + 2 * to_numpy(pc.utf8_is_lower(values))
    return result
