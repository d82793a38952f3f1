"""The rule for codes with check digits: IBAN, Luhn, GTIN and ISBN-10."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, to_numpy
from garf_spark.value_rules.text import get_lengths, matches_pattern
from garf_spark.value_rules.validity.codes import CodeRule

# A tenth of all numbers pass a checksum, so this many distinct codes do not pass by chance.
MIN_PASSING_CODES = 10
# The fractions of the rows and of the distinct values that pass. Each typo is a distinct value.
MIN_PASSING_ROW_FRACTION = 0.85
MIN_PASSING_VALUE_FRACTION = 0.5
# A scheme is first tested on this many of the most frequent values.
MAX_SCREENED_VALUES = 50

_SEPARATORS = r"[ .-]"
_LETTER_OFFSET = ord("A") - 10


def _to_digit_matrix(codes: pa.Array) -> Array:
    """Return [code, position], right-aligned, for ASCII `codes`. The letters A to Z are 10 to 35."""
    width = get_lengths(codes).max()
    padded = to_numpy(pc.ascii_lpad(codes, width, "0")).astype(f"S{width}")
    characters = padded.view(np.uint8).reshape(-1, width).astype(np.int16)
    return np.where(characters >= ord("A"), characters - _LETTER_OFFSET, characters - ord("0"))


def _passes_iban(codes: pa.Array) -> Array:
    rotated = concatenate_strings(pc.utf8_slice_codeunits(codes, 4), pc.utf8_slice_codeunits(codes, 0, 4))
    remainders = np.zeros(len(codes), np.int32)
    for digits in _to_digit_matrix(rotated).T:
        remainders = (remainders * np.where(digits < 10, 10, 100) + digits) % 97
    result: Array = remainders == 1
    return result


def _passes_luhn(codes: pa.Array) -> Array:
    digits = _to_digit_matrix(codes)[:, ::-1]
    doubled = 2 * digits[:, 1::2]
    result: Array = (digits[:, ::2].sum(axis=1) + (doubled // 10 + doubled % 10).sum(axis=1)) % 10 == 0
    return result


def _passes_gtin(codes: pa.Array) -> Array:
    digits = _to_digit_matrix(codes)[:, ::-1]
    result: Array = (digits[:, ::2].sum(axis=1) + 3 * digits[:, 1::2].sum(axis=1)) % 10 == 0
    return result


def _passes_isbn(codes: pa.Array) -> Array:
    # The check digit X is 10, as the letter A is in the matrix.
    digits = _to_digit_matrix(pc.replace_substring(codes, "X", "A"))
    result: Array = digits @ np.arange(10, 0, -1) % 11 == 0
    return result


class _Scheme(NamedTuple):
    # Both patterns are matched without separators. A value outside the second is no code of this scheme.
    valid_pattern: str
    candidate_pattern: str
    passes_checksum: Callable[[pa.Array], Array]


# Digits with up to two letters. More letters are a mask or another type of code.
_CANDIDATE_NUMBER = r"^(\d*[^\d*]?){2}\d*$"
# Models store the keys.
_SCHEMES = {
    "IBAN": _Scheme(r"^[A-Z]{2}\d\d[A-Z0-9]{11,30}$", r"^[A-Za-z]{2}\w{12,33}$", _passes_iban),
    "GTIN": _Scheme(r"^(\d{8}|\d{12,14})$", _CANDIDATE_NUMBER, _passes_gtin),
    "Luhn": _Scheme(r"^\d{8,20}$", _CANDIDATE_NUMBER, _passes_luhn),
    "ISBN-10": _Scheme(r"^\d{9}[\dX]$", _CANDIDATE_NUMBER, _passes_isbn),
}
_MASKED_DIGITS = "XXX"


def _remove_separators(values: pa.Array) -> pa.Array:
    return pc.ascii_upper(pc.replace_substring_regex(values, _SEPARATORS, ""))


def _passes_scheme(codes: pa.Array, scheme: str) -> Array:
    result = matches_pattern(codes, _SCHEMES[scheme].valid_pattern).copy()
    if result.any():
        result[result] = _SCHEMES[scheme].passes_checksum(pc.filter(codes, result))
    return result


@dataclass(frozen=True, kw_only=True)
class ChecksumRule(CodeRule):
    """The codes of `column` pass the checksum `scheme`, and have one of `lengths` without separators."""

    name: ClassVar[str] = "checksum"
    is_conclusive: ClassVar[bool] = True
    scheme: str
    lengths: tuple[int, ...]

    @classmethod
    def from_counts(
        cls, column: int, values: pa.Array, counts: Array, has_tenants: bool
    ) -> ChecksumRule | None:
        """Learn the rule for `column`, or return None. The other parameters are those of `fit_codes`."""
        screened_codes = _remove_separators(values[:MAX_SCREENED_VALUES])
        if matches_pattern(screened_codes, r"\d{4}").sum() < MIN_PASSING_CODES:
            return None
        for scheme in _SCHEMES:
            if _passes_scheme(screened_codes, scheme).sum() < MIN_PASSING_CODES:
                continue
            codes = _remove_separators(values)
            is_passing = _passes_scheme(codes, scheme)
            if (
                is_passing.mean() >= MIN_PASSING_VALUE_FRACTION
                and counts[is_passing].sum() >= MIN_PASSING_ROW_FRACTION * counts.sum()
            ):
                # A typo that changes the length passes by chance, but only once.
                length_counts = np.bincount(get_lengths(codes)[is_passing], counts[is_passing])
                lengths = tuple(np.flatnonzero(length_counts > 1).tolist())
                return cls(column, 0, scheme=scheme, lengths=lengths).fit_codes(values, counts, has_tenants)
        return None

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"checksum in {column_names[self.column]}: codes pass the {self.scheme} check"

    def is_valid(self, values: pa.Array) -> Array:
        """Return whether each of `values` passes the checksum, and has a length that the column has."""
        codes = _remove_separators(values)
        result: Array = _passes_scheme(codes, self.scheme) & np.isin(get_lengths(codes), self.lengths)
        return result

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` resembles the column's codes, and fails the checksum."""
        codes = _remove_separators(values)
        result: Array = ~_passes_scheme(codes, self.scheme)
        codes = pc.filter(codes, result)
        near_lengths = [length + difference for length in self.lengths for difference in (-1, 0, 1)]
        result[result] = (
            np.isin(get_lengths(codes), near_lengths)
            & matches_pattern(codes, _SCHEMES[self.scheme].candidate_pattern)
            & matches_pattern(codes, r"\d\d")
            & ~matches_pattern(codes, _MASKED_DIGITS)
        )
        return result

    def compute_variant_odds(self, value: str, neighbor: str) -> float:
        """Return 0: a code that fails its checksum is no real variant of `neighbor`."""
        return 0.0
