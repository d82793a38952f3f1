"""Rules for violations of a column's dominant format, for stray affixes, and for escaped quotes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, count_values, find_indices, to_numpy, to_string_array
from garf_spark.core.number_syntax import PLAIN_DECIMAL_PATTERN, parse_numbers
from garf_spark.value_rules.protocol import TupleBatch, ValueRuleCandidates
from garf_spark.value_rules.text import (
    build_signature_pattern,
    compute_signatures,
    get_lengths,
    is_equal,
    is_placeholder,
    matches_pattern,
    replace_pattern,
    simplify_pattern,
)

# A signature is valid if at least this fraction of the values has it.
MIN_SIGNATURE_FRACTION = 0.08
# A column has a format if at least this number and this fraction of its values have a valid signature.
MIN_FORMATTED_COUNT = 20
MIN_FORMATTED_FRACTION = 0.75
# A column has a fixed length if at least this fraction of its values has that length.
MIN_FIXED_LENGTH_FRACTION = 0.9
# The odds that a value in another format is correct, if typos explain the number of violations.
BASE_FORMAT_CORRECT_ODDS = 0.05
# Typos explain up to this multiple of their expected number.
TYPO_COUNT_TOLERANCE = 2
# Added to that number in a denominator, since the typo rate can be 0.
TYPO_COUNT_SMOOTHING = 0.01
# The odds that a junk character replaced a real one, so that removing it does not restore the value.
SUBSTITUTION_ODDS = 0.25

# Longer values are not searched for affixes.
MAX_AFFIXED_LENGTH = 200
# A column is numeric if more than this fraction of its values are numbers.
MIN_NUMERIC_FRACTION = 0.5
# The number of most frequent suffixes, prefixes and pairs of both that are tested.
MAX_TESTED_AFFIXES = 10
# An affix on this fraction of the rows or more is part of the column's format.
MAX_AFFIXED_FRACTION = 0.5
# A shorter stripped value occurs in the column by chance.
MIN_STRIPPED_LENGTH = 3
# The stripped values that are valid must reach this fraction of their expected number.
MIN_VALID_STRIPPED_FRACTION = 0.8
# A stripped number may exceed the column's range by this fraction of it, at either end.
RANGE_MARGIN_FRACTION = 0.25
# Pseudo-counts of correct values with an affix: one character on a name (C#), and any other affix.
SINGLE_CHARACTER_PSEUDO_COUNT = 0.5
OTHER_AFFIX_PSEUDO_COUNT = 0.1

# The pseudo-count of values in which an escaped quote is intended.
ESCAPE_PSEUDO_COUNT = 0.3

# Signs, bounds, question marks, brackets and currencies change a value's meaning, so they are never stray.
_MEANINGFUL_AFFIX = r"^[-+<>=~≤≥±−?.()\[\]\p{Sc}\s]+$"
_UNIT_SUFFIXES = ("'", '"', "''", "°", "‰")
_JUNK_CHARACTER = r"[#*_!;^|\\`@\pC]"
_AFFIXES = r"(?s)^(?P<prefix>[^\pL\pN\pM+.(-]*)(?P<stem>.*?)(?P<suffix>[^\pL\pN\pM]*)$"


@dataclass(frozen=True)
class FormatRule:
    """The values of `column` have one of `signatures`, as `compute_signatures` defines them."""

    name: ClassVar[str] = "format"
    column: int
    signatures: list[str]
    support: int
    # The number of sample values with another signature, including non-empty placeholders.
    violation_count: int
    # The length that nearly all values have, or 0.
    fixed_length: int

    @classmethod
    def from_sample(cls, column: int, values: pa.Array) -> FormatRule | None:
        """Learn the rule for `column` from its sampled `values`. Return None if they have no format."""
        is_missing = is_placeholder(values)
        placeholder_count = (is_missing & ~is_equal(values, "")).sum()
        present_values = pc.filter(values, ~is_missing)
        signatures, counts = count_values(compute_signatures(present_values))
        is_valid = counts >= MIN_SIGNATURE_FRACTION * counts.sum()
        # A signature without digits describes words, and is not a format.
        formatted_count = counts[is_valid & matches_pattern(signatures, "9")].sum()
        if formatted_count < max(MIN_FORMATTED_COUNT, MIN_FORMATTED_FRACTION * counts.sum()):
            return None
        length_counts = np.bincount(get_lengths(present_values))
        has_fixed_length = length_counts.max() >= MIN_FIXED_LENGTH_FRACTION * length_counts.sum()
        return cls(
            column=column,
            signatures=pc.filter(signatures, is_valid).to_pylist(),
            support=int(counts[is_valid].sum()),
            violation_count=int(counts[~is_valid].sum() + placeholder_count),
            fixed_length=int(length_counts.argmax()) if has_fixed_length else 0,
        )

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        signature_list = " or ".join(f'"{signature}"' for signature in self.signatures)
        return f"{column_names[self.column]} has the format {signature_list} (9: digits, a: letters)"

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` is non-blank and has none of the rule's signatures."""
        signatures = to_string_array(self.signatures)
        # Matching is many times faster than computing a signature, and decides most values.
        result: Array = ~matches_pattern(values, build_signature_pattern(self.signatures))
        result &= ~is_equal(values, "")
        result[result] = find_indices(compute_signatures(pc.filter(values, result)), signatures) < 0
        # Integers, fractions and negative numbers are one format.
        if matches_pattern(signatures, PLAIN_DECIMAL_PATTERN).any():
            result[result] = ~matches_pattern(pc.filter(values, result), PLAIN_DECIMAL_PATTERN)
        return result

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the violations in `batch`, with a new value where removing junk restores the format."""
        is_violation = batch.is_unconfirmed[self.column] & self.is_violated_by(batch.values[self.column])
        row_indices = np.flatnonzero(is_violation)
        values = batch.values[self.column].take(row_indices)
        stripped = pc.utf8_trim_whitespace(pc.replace_substring_regex(values, _JUNK_CHARACTER, ""))
        has_valid_length = (get_lengths(stripped) == self.fixed_length) | (self.fixed_length == 0)
        is_restored = ~self.is_violated_by(stripped) & ~is_equal(stripped, "") & has_valid_length
        # Only a fixed length shows that a junk character did not replace a real one.
        is_only_padded = is_equal(stripped, pc.utf8_trim_whitespace(values))
        yield ValueRuleCandidates(
            column=self.column,
            row_indices=row_indices,
            new_values=stripped.take(pa.array(np.arange(len(row_indices)), mask=~is_restored)),
            correct_odds=np.full(len(row_indices), self._compute_correct_odds(batch.typo_rate), np.float64),
            wrong_replacement_odds=np.where(is_only_padded | (self.fixed_length > 0), 0.0, SUBSTITUTION_ODDS),
            support=np.full(len(row_indices), self.support, np.float64),
            error_type="format",
        )

    def _compute_correct_odds(self, typo_rate: float) -> float:
        """Violations are errors only to the extent that `typo_rate` explains their number."""
        explained_count = TYPO_COUNT_TOLERANCE * (typo_rate * self.support)
        unexplained_count = max(self.violation_count - explained_count, 0)
        return BASE_FORMAT_CORRECT_ODDS + unexplained_count / (explained_count + TYPO_COUNT_SMOOTHING)


@dataclass(frozen=True)
class AffixRule:
    """A minority of the values of `column` has a punctuation prefix or suffix, and is valid without it."""

    name: ClassVar[str] = "stray"
    column: int
    prefix: str
    suffix: str
    # [minimum, maximum] of a numeric column, and otherwise empty: among fractions, 5% is not a 5.
    numeric_range: list[float]
    support: int
    correct_odds: float

    @classmethod
    def learn_rules(cls, column: int, values: pa.Array) -> Iterator[AffixRule]:
        """Yield the rules for `column` that hold in its sampled `values`."""
        is_searched = (get_lengths(values) <= MAX_AFFIXED_LENGTH) & ~is_placeholder(values)
        distinct_values, counts = count_values(pc.filter(values, is_searched))
        numbers = parse_numbers(distinct_values, PLAIN_DECIMAL_PATTERN)
        is_numeric = counts[~np.isnan(numbers)].sum() > MIN_NUMERIC_FRACTION * counts.sum()
        numeric_range = [float(np.nanmin(numbers)), float(np.nanmax(numbers))] if is_numeric else []
        for prefix, suffix in _find_frequent_affixes(distinct_values):
            candidate = cls(column, prefix, suffix, numeric_range, support=0, correct_odds=0.0)
            if rule := candidate._fit_to_sample(distinct_values, counts):
                yield rule

    def _fit_to_sample(self, distinct_values: pa.Array, counts: Array) -> AffixRule | None:
        """Return a copy with its support and odds, or None if the sample does not support the rule."""
        affixes = self.prefix + self.suffix
        if matches_pattern(to_string_array([affixes]), _MEANINGFUL_AFFIX)[0]:
            return None
        # After a number, a single quote or degree sign is a unit.
        if self.numeric_range and not self.prefix and self.suffix.strip() in _UNIT_SUFFIXES:
            return None
        has_affixes, stripped = self.strip_affixes(distinct_values)
        if not 0 < counts[has_affixes].sum() < MAX_AFFIXED_FRACTION * counts.sum():
            return None
        if self.numeric_range:
            is_valid = self._is_in_range(stripped)
            detection_rate = 1.0
        else:
            is_sampled = find_indices(stripped, distinct_values) >= 0
            is_valid = is_sampled & (get_lengths(stripped) >= MIN_STRIPPED_LENGTH)
            # Even a valid value does not always occur a second time.
            detection_rate = counts[counts > 1].sum() / counts.sum()
        valid_count = int(is_valid.sum())
        if not valid_count or valid_count < MIN_VALID_STRIPPED_FRACTION * detection_rate * len(stripped):
            return None
        # Few names contain several punctuation characters, and no number does.
        could_be_name = not self.numeric_range and len(affixes.strip()) <= 1
        pseudo_count = SINGLE_CHARACTER_PSEUDO_COUNT if could_be_name else OTHER_AFFIX_PSEUDO_COUNT
        correct_odds = (pseudo_count + max(detection_rate * len(stripped) - valid_count, 0)) / valid_count
        return replace(self, support=int(counts[~has_affixes].sum()), correct_odds=correct_odds)

    def strip_affixes(self, values: pa.Array) -> tuple[Array, pa.Array]:
        """Return the mask of the `values` that have both affixes, and those values without them."""
        has_affixes = to_numpy(
            pc.and_(pc.starts_with(values, self.prefix), pc.ends_with(values, self.suffix))
        )
        has_affixes = has_affixes & (get_lengths(values) > len(self.prefix + self.suffix))
        stop = -len(self.suffix) if self.suffix else None
        return has_affixes, pc.utf8_slice_codeunits(pc.filter(values, has_affixes), len(self.prefix), stop)

    def _is_in_range(self, values: pa.Array) -> Array:
        minimum, maximum = self.numeric_range
        margin = RANGE_MARGIN_FRACTION * (maximum - minimum)
        numbers = parse_numbers(values, PLAIN_DECIMAL_PATTERN)
        result: Array = (numbers >= minimum - margin) & (numbers <= maximum + margin)
        return result

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        name = column_names[self.column]
        return f'[{name} = "{self.prefix}x{self.suffix}"] -> [{name} = "x"]'

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the stripped form of each value in `batch` that is valid without the affixes."""
        has_affixes, stripped = self.strip_affixes(batch.values[self.column])
        is_valid = self._is_in_range(stripped) if self.numeric_range else ~is_placeholder(stripped)
        yield ValueRuleCandidates.from_constant_odds(
            self.column,
            np.flatnonzero(has_affixes)[is_valid],
            pc.filter(stripped, is_valid),
            correct_odds=self.correct_odds,
            support=self.support,
            error_type="stray",
        )


def _find_frequent_affixes(values: pa.Array) -> Iterator[tuple[str, str]]:
    """Yield (prefix, suffix) for the most frequent suffixes, then prefixes, then pairs of both."""
    affixes = pc.extract_regex(values, simplify_pattern(_AFFIXES, values))
    empty_affixes = to_string_array([""] * len(values))
    for has_prefix, has_suffix in ((False, True), (True, False), (True, True)):
        table = pa.table(
            {
                "prefix": affixes.field("prefix") if has_prefix else empty_affixes,
                "suffix": affixes.field("suffix") if has_suffix else empty_affixes,
            }
        )
        affix_counts = table.group_by(["prefix", "suffix"]).aggregate([([], "count_all")])
        affix_counts = affix_counts.sort_by(
            [("count_all", "descending"), ("prefix", "ascending"), ("suffix", "ascending")]
        )
        for row in affix_counts.slice(0, MAX_TESTED_AFFIXES).to_pylist():
            if has_prefix == bool(row["prefix"]) and has_suffix == bool(row["suffix"]):
                yield row["prefix"], row["suffix"]


@dataclass(frozen=True)
class EscapedQuoteRule:
    """An apostrophe inside a word is still escaped after an export to SQL or CSV."""

    name: ClassVar[str] = "escapes"
    pattern: ClassVar[str] = r"""([\pL])(?:'(')|\\('))([\pL])"""
    column: int
    support: int

    @classmethod
    def from_sample(cls, column: int, values: pa.Array) -> EscapedQuoteRule | None:
        """Learn the rule for `column` from its sampled `values`. Return None if none has an escape."""
        escaped_count = int(cls._has_escaped_quote(pc.unique(values)).sum())
        return cls(column, escaped_count) if escaped_count else None

    @classmethod
    def _has_escaped_quote(cls, values: pa.Array) -> Array:
        # A value with other quotes or backslashes may be source code, where the escape is intended.
        remainders = replace_pattern(values, cls.pattern, "")
        result: Array = ~is_equal(remainders, values) & ~matches_pattern(remainders, r"""['"\\=;]""")
        return result

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"[{column_names[self.column]} has an escaped apostrophe inside a word] -> a plain apostrophe"

    def propose_candidates(self, batch: TupleBatch) -> Iterator[ValueRuleCandidates]:
        """Yield the unescaped form of each value in `batch` that has an escaped apostrophe."""
        values = batch.values[self.column]
        row_indices = np.flatnonzero(self._has_escaped_quote(values))
        yield ValueRuleCandidates.from_constant_odds(
            self.column,
            row_indices,
            pc.replace_substring_regex(values.take(row_indices), self.pattern, r"\1'\4"),
            correct_odds=ESCAPE_PSEUDO_COUNT / self.support,
            support=self.support,
            error_type="stray",
        )
