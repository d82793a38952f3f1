"""The rule for codes of a fixed width, with a letter, a digit or a separator at each position."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, count_values, factorize_values, find_indices, to_string_array
from garf_spark.value_rules.text import (
    compute_code_patterns,
    compute_signatures,
    get_lengths,
    matches_pattern,
)
from garf_spark.value_rules.validity.base import SUGGESTION_ODDS, UNLISTED_ODDS
from garf_spark.value_rules.validity.codes import MAX_MEASURED_VIOLATIONS, CodeRule
from garf_spark.value_rules.validity.neighbors import (
    DIGIT_BY_HOMOGLYPH,
    MAX_CORRECTED_LENGTH,
    MAX_HOMOGLYPH_RATIO,
)

# A column has at most this many frequent patterns, each with this fraction of the rows.
MAX_PATTERNS = 3
MIN_PATTERN_FRACTION = 0.05
# Together they have this number and this fraction of the rows.
MIN_CODE_COUNT = 20
MIN_CODE_FRACTION = 0.85
# Shorter codes are too often one edit from a real value of another pattern.
MIN_CODE_LENGTH = 4
MIN_CODE_DIGITS = 2
# A shorter run of digits is a number that grows, as in 1.9.2 and 1.10.2, so it has no fixed width.
MIN_FIXED_DIGITS = 4
# Numbers have no fixed width if more than this count and this fraction of the rows have another,
MAX_OTHER_WIDTH_COUNT = 3
MAX_OTHER_WIDTH_FRACTION = 0.005
# and more than this fraction of those values is far from every code.
MAX_ISOLATED_FRACTION = 0.25
# This many distinct codes with a letter at one position are a series, such as the sub-units 01T104.
MIN_SERIES_SIZE = 3
# Of the letters that a typo puts among digits, one in 13 is a homoglyph, and it replaces any of 10 digits.
HOMOGLYPH_RATIO_PER_COUNT_RATIO = 12 * 10

# Beside a space, as in an address.
_WORD = r"[A-Za-z]{4}\s|\s[A-Za-z]{4}"
_DIGIT_RUN = re.compile(r"[0-9]+")


@dataclass(frozen=True, kw_only=True)
class CodePatternRule(CodeRule):
    """The `format` rule of a column whose codes have one of `patterns`, as in `compute_code_patterns`."""

    name: ClassVar[str] = "format"
    patterns: tuple[str, ...]
    # If false, the digits are numbers of any length.
    has_fixed_width: bool

    @classmethod
    def from_counts(
        cls, column: int, values: pa.Array, counts: Array, has_tenants: bool
    ) -> CodePatternRule | None:
        """Learn the rule for `column`, or return None. The other parameters are those of `fit_codes`."""
        min_count = max(MIN_CODE_COUNT, MIN_CODE_FRACTION * counts.sum())
        lengths = get_lengths(values)
        is_code = (lengths >= MIN_CODE_LENGTH) & (lengths <= MAX_CORRECTED_LENGTH)
        is_code &= matches_pattern(values, rf"(\d.*){{{MIN_CODE_DIGITS}}}") & ~matches_pattern(values, _WORD)
        if counts[is_code].sum() < min_count:
            return None
        patterns, pattern_indices = factorize_values(compute_code_patterns(pc.filter(values, is_code)))
        pattern_counts = np.bincount(pattern_indices, counts[is_code])
        is_frequent = pattern_counts >= MIN_PATTERN_FRACTION * counts.sum()
        if is_frequent.sum() > MAX_PATTERNS or pattern_counts[is_frequent].sum() < min_count:
            return None
        patterns = pc.filter(patterns, is_frequent)
        # 999 and 9999 have one signature.
        has_fixed_width = len(pc.unique(compute_signatures(patterns))) == len(patterns)
        rule = cls(column, 0, patterns=tuple(sorted(patterns.to_pylist())), has_fixed_width=has_fixed_width)
        rule = rule._fit_letters(values)
        fitted_rule = rule.fit_codes(values, counts, has_tenants)
        if has_fixed_width and fitted_rule._has_other_widths(values, counts):
            return replace(rule, has_fixed_width=False).fit_codes(values, counts, has_tenants)
        return fitted_rule

    def _has_other_widths(self, values: pa.Array, counts: Array) -> bool:
        """Return whether `values`, weighted by `counts`, have more other widths than typos explain."""
        indices = np.flatnonzero(~self.is_valid(values))
        indices = indices[
            matches_pattern(values.take(indices), f"^(?:{self._build_regex(has_fixed_width=False)})$")
        ]
        step = len(indices) // MAX_MEASURED_VIOLATIONS + 1
        is_isolated = ~self.has_possible_correction(values.take(indices[::step]))
        return bool(
            is_isolated.sum() > MAX_ISOLATED_FRACTION * len(is_isolated)
            and counts[indices].sum() > max(MAX_OTHER_WIDTH_FRACTION * counts.sum(), MAX_OTHER_WIDTH_COUNT)
        )

    def _fit_letters(self, values: pa.Array) -> CodePatternRule:
        """Return a copy that accounts for the letters that the distinct `values` have in place of digits."""
        violations = pc.filter(values, self.is_violated_by(values))
        violation_patterns = pc.replace_substring_regex(compute_code_patterns(violations), "a", "9")
        digit_patterns = to_string_array([pattern.replace("a", "9") for pattern in self.patterns])
        violations = pc.filter(violations, find_indices(violation_patterns, digit_patterns) >= 0)
        is_homoglyph = self.has_valid_substitution(violations)
        patterns, counts = count_values(compute_code_patterns(pc.filter(violations, ~is_homoglyph)))
        # Typos fall on any position.
        is_series = (counts >= MIN_SERIES_SIZE) & (2 * counts > len(violations))
        count_ratio = (is_homoglyph.sum() + 1) / counts.sum() if len(counts) else np.inf
        return replace(
            self,
            patterns=self.patterns + tuple(pc.filter(patterns, is_series).to_pylist()),
            homoglyph_ratio=float(
                min(1 + HOMOGLYPH_RATIO_PER_COUNT_RATIO * count_ratio, MAX_HOMOGLYPH_RATIO)
            ),
        )

    def describe_rule(self, column_names: Sequence[str]) -> str:
        pattern_list = " or ".join(f'"{pattern}"' for pattern in self.patterns)
        return f"format in {column_names[self.column]}: codes like {pattern_list} (9: a digit, a: a letter)"

    def _build_regex(self, has_fixed_width: bool) -> str:
        class_by_symbol = {"a": "[A-Za-z]", "9": "[0-9]" if has_fixed_width else "[0-9]+"}
        patterns = self.patterns if has_fixed_width else (re.sub("9+", "9", text) for text in self.patterns)
        return "|".join(
            "".join(class_by_symbol.get(symbol, rf"\x{{{ord(symbol):x}}}") for symbol in pattern)
            for pattern in patterns
        )

    def is_valid(self, values: pa.Array) -> Array:
        """Return whether each of `values` has one of the patterns."""
        return matches_pattern(values, f"^(?:{self._build_regex(has_fixed_width=True)})$")

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` has a digit and nearly a valid length, but no valid pattern.

        A valid code with a letter, a sign or a space at either end is a variant, and no violation.
        """
        result: Array = ~matches_pattern(values, rf"^\D?(?:{self._build_regex(self.has_fixed_width)})\D?$")
        non_matching_values = pc.filter(values, result)
        near_lengths = [len(pattern) + difference for pattern in self.patterns for difference in (-1, 0, 1)]
        result[result] = np.isin(get_lengths(non_matching_values), near_lengths) & matches_pattern(
            non_matching_values, r"\d"
        )
        return result

    def compute_variant_odds(self, value: str, neighbor: str) -> float:
        """Return the added odds that `value` is a real code beside `neighbor`, or another number."""
        if len(value) == len(neighbor):
            # A first or last letter often marks a series. No series uses the letter O.
            has_other_affix = any(
                value[index] != neighbor[index] and DIGIT_BY_HOMOGLYPH.get(value[index]) != "0"
                for index in (0, -1)
            )
            return SUGGESTION_ODDS * (has_other_affix and neighbor not in self.codes)
        if _DIGIT_RUN.sub("9", value) == _DIGIT_RUN.sub("9", neighbor):
            runs = zip(_DIGIT_RUN.findall(value), _DIGIT_RUN.findall(neighbor), strict=True)
            if any(_is_other_number(run, intended) for run, intended in runs if run != intended):
                return UNLISTED_ODDS
        return super().compute_variant_odds(value, neighbor)


def _is_other_number(digits: str, intended: str) -> bool:
    """Return whether `digits` may be a real number, although it is longer or shorter than `intended`."""
    crosses_power_of_ten = digits[0] == ("1" if len(digits) > len(intended) else "9")
    return (
        crosses_power_of_ten or len(intended) < MIN_FIXED_DIGITS or digits.rstrip("0") == intended.rstrip("0")
    )
