"""Rules for codes that a spreadsheet converted to a number or a date, which cannot be undone."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, look_up_values, to_string_array
from garf_spark.core.number_syntax import UNSIGNED_INTEGER_PATTERN
from garf_spark.value_rules.text import get_lengths, matches_pattern, replace_pattern
from garf_spark.value_rules.validity.base import INVALID_VALUE_ODDS, Corrections, ValidityRule

# The unconverted values show the type of a column: at least this many distinct ones,
MIN_UNCONVERTED_VALUES = 5
# of which this fraction are identifiers.
MIN_IDENTIFIER_FRACTION = 0.9
# Integers are amounts if this fraction is round, as estimates and prices are;
MAX_ROUND_FRACTION = 0.3
# or if no length has this fraction of them, and their first digits are this close to Benford's law, in total
# variation distance. Uniform digits have a distance of 0.27.
MIN_DOMINANT_LENGTH_FRACTION = 0.7
MAX_BENFORD_DISTANCE = 0.15

# Among symbols, this fraction of the unconverted values is an upper-case token or a pair of numbers,
MIN_SYMBOL_FRACTION = 0.8
# and this fraction has a digit.
MIN_NUMBERED_FRACTION = 0.2
# Few symbols begin like a month. More months, or a larger fraction of the distinct values, are real dates.
MAX_SYMBOL_MONTHS = 7
MAX_CONVERTED_FRACTION = 0.5

# A long number as a spreadsheet shows it, with either decimal mark. 1E23 and 5e10 are hexadecimal ids.
_SCIENTIFIC_NOTATION = r"^\d([.,]\d{1,14}[eE]\+?|[eE]\+)(0[7-9]|[1-9]\d{1,2})$"
_IDENTIFIER = r"^[A-Za-z-]{0,12}\d[\w-]{4,}$"
_SYMBOL = r"^[A-Z][A-Z\d]\w*([.-]\w+)?$|^[A-Z][a-z]+\d\w*$"
_NUMBER_PAIR = r"^\d{1,3}[-/]\d{1,3}$"
# 1-Mar, 01. Mrz, 2-Sep-24 or Oct-14.
_DAY_AND_MONTH = (
    r"^\d\d?(?:[-/]|\. ?)([^\d\s./-]{3,5})\.?(?:[-/ ]\d\d(?:\d\d)?)?$|^([^\d\s./-]{3,5})\.?-\d\d$"
)
_FULL_DATE = r"^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})( 0?0:00(:00)?)?$"
# In a column with these labels, a date is a valid period.
_FISCAL_PERIOD = r"^(FY|CY|Q[1-4]\W|H[12]\W)\W?(\d\d){1,2}$"
# The languages whose month names are recognized.
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "pl", "tr", "ru")


@cache
def _load_months() -> tuple[pa.Array, Array]:
    """Return the abbreviated month names in lower case, and the number of each."""
    from babel.dates import get_month_names

    # Spreadsheets abbreviate the German March differently.
    month_by_name = {"mrz": 3}
    for language in reversed(_LANGUAGES):
        for month, name in get_month_names("abbreviated", locale=language).items():
            month_by_name[name.lower().rstrip(".")] = month
    return to_string_array(list(month_by_name)), np.array(list(month_by_name.values()))


def _parse_months(values: pa.Array) -> Array:
    """Return the month of each of `values` that is a date with a month name, and 0 for any other."""
    months = np.zeros(len(values), np.intp)
    indices = np.flatnonzero(matches_pattern(values, _DAY_AND_MONTH))
    # A spreadsheet writes no month in capitals, but real symbols such as OCT-4 have them.
    indices = indices[~matches_pattern(values.take(indices), "[A-Z]{2}")]
    if len(indices):
        names = pc.utf8_lower(replace_pattern(values.take(indices), _DAY_AND_MONTH, r"\1\2"))
        months[indices] = look_up_values(names, *_load_months(), 0)
    return months


def _has_amount_distribution(integers: pa.Array) -> bool:
    """Return whether the distinct `integers` are round numbers or follow Benford's law."""
    if matches_pattern(integers, "00$").mean() >= MAX_ROUND_FRACTION:
        return True
    digits = np.arange(1, 10)
    first_digits = look_up_values(
        pc.utf8_slice_codeunits(integers, 0, 1), to_string_array(digits.astype(str)), digits, 0
    )
    fractions = np.bincount(first_digits, minlength=10)[1:] / len(integers)
    return bool(
        np.bincount(get_lengths(integers)).max() < MIN_DOMINANT_LENGTH_FRACTION * len(integers)
        and np.abs(fractions - np.log10(1 + 1 / digits)).sum() / 2 < MAX_BENFORD_DISTANCE
    )


@dataclass(frozen=True)
class ConversionRule(ValidityRule):
    """A spreadsheet converted some values of `column`, and lost a part of each."""

    error_type: ClassVar[str] = "format"
    is_conclusive: ClassVar[bool] = True

    @abstractmethod
    def _is_conversion_pair(self, value: str, original: str) -> bool:
        """Return whether the conversion of `original` can give the violation `value`."""

    def is_conversion_of(self, values: pa.Array, originals: pa.Array) -> Array:
        """Return whether each of `values` is a violation that can result from its entry of `originals`."""
        result = self.is_violated_by(values).copy()
        sides = (pc.filter(side, result).to_pylist() for side in (values, originals))
        result[result] = list(map(self._is_conversion_pair, *sides))
        return result

    def correct_values(self, values: pa.Array) -> Corrections:
        """Return a null correction for each of `values`, since the conversion is lossy."""
        count = len(values)
        return Corrections(pa.nulls(count, pa.string()), np.full(count, INVALID_VALUE_ODDS), np.zeros(count))


@dataclass(frozen=True)
class ScientificNotationRule(ConversionRule):
    """The values of `column` are identifiers, so one in scientific notation has lost digits."""

    name: ClassVar[str] = "spreadsheet"

    @classmethod
    def from_counts(cls, column: int, values: pa.Array, counts: Array) -> ScientificNotationRule | None:
        """Learn the rule for `column` from its distinct `values` and their `counts`, or return None."""
        is_unconverted = ~matches_pattern(values, _SCIENTIFIC_NOTATION)
        is_identifier = matches_pattern(values, _IDENTIFIER) & ~matches_pattern(values, r"^\d[eE]-\d+$")
        if is_identifier.sum() < max(MIN_UNCONVERTED_VALUES, MIN_IDENTIFIER_FRACTION * is_unconverted.sum()):
            return None
        integers = pc.filter(values, matches_pattern(values, UNSIGNED_INTEGER_PATTERN))
        # A spreadsheet shows up to 11 digits in full, so a column of shorter codes is not at risk.
        if is_unconverted.all() and not matches_pattern(integers, r"\d{12}").any():
            return None
        if 2 * len(integers) > is_identifier.sum() and _has_amount_distribution(integers):
            return None
        return cls(column, int(counts[is_identifier].sum()))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"spreadsheet in {column_names[self.column]}: an id in scientific notation has lost digits"

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` is a long number in scientific notation."""
        return matches_pattern(values, _SCIENTIFIC_NOTATION)

    def _is_conversion_pair(self, value: str, original: str) -> bool:
        if not re.fullmatch(r"[0-9]+([eE][0-9]{1,2})?", original):
            return False
        mantissa, exponent = value.lower().replace(",", ".").split("e")
        # Half a unit of the last digit.
        tolerance = Decimal(5).scaleb(int(exponent) - len(mantissa.replace(".", "")))
        return abs(Decimal(original) - Decimal(mantissa).scaleb(int(exponent))) <= tolerance


@dataclass(frozen=True)
class DateConversionRule(ConversionRule):
    """The values of `column` are symbols or pairs of numbers, so a date is a converted SEPT2 or 2-9."""

    name: ClassVar[str] = "spreadsheet"

    @classmethod
    def from_counts(cls, column: int, values: pa.Array, counts: Array) -> DateConversionRule | None:
        """Learn the rule for `column` from its distinct `values` and their `counts`, or return None."""
        months = _parse_months(values)

        is_converted = (months > 0) | matches_pattern(values, _FULL_DATE)
        unconverted_values = pc.filter(values, ~is_converted)
        if not is_converted.any() or len(unconverted_values) < MIN_UNCONVERTED_VALUES:
            return None
        has_number_pairs = matches_pattern(unconverted_values, _NUMBER_PAIR).mean() >= MIN_SYMBOL_FRACTION
        has_symbols = (
            matches_pattern(unconverted_values, _SYMBOL).mean() >= MIN_SYMBOL_FRACTION
            and matches_pattern(unconverted_values, r"\d").mean() >= MIN_NUMBERED_FRACTION
            and len(np.unique(months[months > 0])) <= MAX_SYMBOL_MONTHS
            and is_converted.mean() <= MAX_CONVERTED_FRACTION
            and not matches_pattern(unconverted_values, _FISCAL_PERIOD).any()
        )
        return cls(column, int(counts[~is_converted].sum())) if has_number_pairs or has_symbols else None

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"spreadsheet in {column_names[self.column]}: a date among codes is a converted code"

    def is_violated_by(self, values: pa.Array) -> Array:
        """Return whether each of `values` is a date as a spreadsheet writes it."""
        result: Array = (_parse_months(values) > 0) | matches_pattern(values, _FULL_DATE)
        return result

    def _is_conversion_pair(self, value: str, original: str) -> bool:
        # A number of the code became the day or the year.
        numbers, original_numbers = (set(re.findall("[1-9][0-9]*", text)) for text in (value, original))
        return not numbers.isdisjoint(original_numbers)
