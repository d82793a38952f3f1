"""Rules for digits of another script, and for integers that gained `.0` as floating-point numbers."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, replace_rows, to_numpy
from garf_spark.normalization.support import measure_support
from garf_spark.value_rules.text import matches_pattern

# Up to this ratio of distinct values with a real fraction to those with `.0`, the former are typos. Otherwise
# the column holds measurements, versions or codes such as 250.0.
MAX_FRACTION_RATIO = 0.02

_INTEGER_PATTERN = r"^-?[0-9]+$"
# A float has at most 15 exact digits. Three zeros could be a group of thousands.
_ZERO_FRACTION_PATTERN = r"^(-?(?:0|[1-9][0-9]{0,14}))[.,]00?$"
_FRACTION_PATTERN = r"[0-9][.,][0-9]"
# Digits among words of another script belong to that script.
_NON_ASCII_LETTER_PATTERN = r"[^\P{L}A-Za-z]"


@dataclass(frozen=True)
class DigitScriptRule:
    """In a value without non-ASCII letters, the ten `source_digits` are written as the `target_digits`."""

    name: ClassVar[str] = "digits"
    column: int
    source_digits: str
    target_digits: str
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'{self.name} in {column_names[self.column]}: "{self.source_digits}" -> "{self.target_digits}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices = np.flatnonzero(matches_pattern(values, f"[{self.source_digits}]"))
        indices = indices[~matches_pattern(values.take(indices), _NON_ASCII_LETTER_PATTERN)]
        new_values = values.take(indices)
        for source, target in zip(self.source_digits, self.target_digits, strict=True):
            new_values = pc.replace_substring(new_values, source, target)
        return replace_rows(values, indices, new_values)


@dataclass(frozen=True)
class ZeroFractionRule:
    """An integer is written without `.0` or `.00`."""

    name: ClassVar[str] = "integer"
    column: int
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'{self.name} in {column_names[self.column]}: "123.0" -> "123"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(values, _ZERO_FRACTION_PATTERN, r"\1")


def learn_digit_rules(column: int, values: pa.Array, counts: Array) -> list[DigitScriptRule]:
    """Return a rule for each minority script of digits among the distinct `values` of `column`."""
    is_ascii = to_numpy(pc.string_is_ascii(values))
    indices = np.flatnonzero(~is_ascii)
    indices = indices[~matches_pattern(values.take(indices), _NON_ASCII_LETTER_PATTERN)]
    counts_by_zero = Counter({ord("0"): int(counts[is_ascii].sum())})
    for value, count in zip(values.take(indices).to_pylist(), counts[indices].tolist(), strict=True):
        for zero in {ord(digit) - unicodedata.decimal(digit) for digit in value if digit.isdecimal()}:
            counts_by_zero[zero] += count
    zeros = sorted(counts_by_zero, key=lambda zero: (-counts_by_zero[zero], zero))
    if 2 * counts_by_zero[zeros[0]] <= counts.sum():
        return []
    target, *sources = ("".join(map(chr, range(zero, zero + 10))) for zero in zeros)
    return measure_support((DigitScriptRule(column, source, target) for source in sources), values, counts)


def learn_zero_fraction_rules(column: int, values: pa.Array, counts: Array) -> list[ZeroFractionRule]:
    """Return the rule if most of the distinct `values` of `column` are integers, and none has a fraction."""
    has_zero_fraction = matches_pattern(values, _ZERO_FRACTION_PATTERN)
    if not has_zero_fraction.any():
        return []
    fraction_count = (matches_pattern(values, _FRACTION_PATTERN) & ~has_zero_fraction).sum()
    integer_count = counts[matches_pattern(values, _INTEGER_PATTERN)].sum()
    if fraction_count > MAX_FRACTION_RATIO * has_zero_fraction.sum() or 2 * integer_count <= counts.sum():
        return []
    return [ZeroFractionRule(column, int(counts[has_zero_fraction].sum()))]
