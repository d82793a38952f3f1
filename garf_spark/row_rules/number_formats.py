"""Reads and writes the amounts of a column in its own notation and scale."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, to_string_array
from garf_spark.core.number_syntax import FLOAT_PATTERN, parse_numbers
from garf_spark.profiling.numbers import MIN_NUMERIC_FRACTION, MIN_ZERO_PADDED_FRACTION
from garf_spark.row_rules.sample import RowSample, space_indices
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.value_rules.text import is_equal, is_placeholder, matches_pattern

# A notation is detected in Python, on at most this many values.
MAX_INSPECTED_VALUES = 200
# A column with more decimals is not rounded.
MAX_SCALE = 9
# The scale covers this fraction of the values, so that a few errors with more decimals do not raise it.
MIN_SCALE_COVERAGE = 0.97
# A double represents integers exactly up to about this magnitude.
MAX_EXACT_UNITS = 1e15
# A larger number is an identifier or a sentinel, and its products could overflow.
MAX_MAGNITUDE = 1e18
# The relative error of arithmetic on doubles, and on values of the type float.
DOUBLE_PRECISION = 1e-13
FLOAT_PRECISION = 3e-7
# A longer mean length is not that of an amount with its currency.
MAX_AMOUNT_LENGTH = 24

# The texts that Arrow casts directly, which is several times faster than extracting their digits.
_PLAIN_PATTERN_BY_MARK = {".": r"^-?[0-9]+(\.[0-9]+)?$", ",": r"^-?[0-9]+$"}
_LIMIT_BY_TYPE = {"tinyint": 2**7, "smallint": 2**15, "int": 2**31, "bigint": 2**63}
_DECIMAL_TYPE = re.compile(r"decimal\((\d+),(\d+)\)")
# These are valid inside brackets, in both Python and RE2.
_SPACES = " \xa0\u202f"
_MINUS_SIGNS = "\\-\u2212("
_PADDING = f"{_SPACES}{_MINUS_SIGNS})+$\xa2-\xa5\u20a0-\u20cf"
_PADDING_REGEX = re.compile(f"[{_PADDING}]")
_MINUS_REGEX = re.compile(f"[{_MINUS_SIGNS})]")
_NON_DIGIT_REGEX = re.compile("[^0-9]")
# The text before the first digit, the digits with their marks, and the text after the last digit.
_PARTS_REGEX = re.compile(r"([^0-9]*)([0-9](?:.*[0-9])?)([^0-9]*)", re.DOTALL)
_LAKH_GROUP_REGEX = re.compile(r"[^0-9][0-9]{2}[^0-9][0-9]{3}")


@dataclass(frozen=True)
class NumberFormat:
    """The notation of a column's numbers.

    Attributes:
        data_type: Spark's name of the column's type.
        scale: The decimals that the values need.
        min_decimals: The decimals that are written even if they are zero.
        decimal_mark: A period or a comma.
        group_mark: The thousands separator that is written, or the empty string.
        group_size: The digits in each group before the last: 3, or 2 in Indian notation.
        unit: The text beside each number other than signs and currency symbols, such as `kg` or `%`.
    """

    data_type: str
    scale: int = 0
    min_decimals: int = 0
    decimal_mark: str = "."
    group_mark: str = ""
    group_size: int = 3
    unit: str = ""

    @property
    def step(self) -> float:
        """The difference between neighbouring values."""
        return 10.0**-self.scale

    @property
    def precision(self) -> float:
        return FLOAT_PRECISION if self.data_type == "float" else DOUBLE_PRECISION

    def parse_values(self, values: pa.Array) -> Array:
        """Return `values` as float64, with NaN for a text in any other notation or unit."""
        distinct_values, codes = factorize_values(values)
        is_text = self.data_type == "string"
        plain_pattern = _PLAIN_PATTERN_BY_MARK[self.decimal_mark] if is_text else FLOAT_PATTERN
        numbers = parse_numbers(distinct_values, plain_pattern).copy()
        is_unparsed = np.isnan(numbers) & ~is_equal(distinct_values, "")
        if is_text and is_unparsed.any():
            numbers[is_unparsed] = self._parse_text(pc.filter(distinct_values, is_unparsed))
        numbers[~(np.abs(numbers) < MAX_MAGNITUDE)] = np.nan
        result: Array = (self.round_numbers(numbers) if self.scale == MAX_SCALE else numbers)[codes]
        return result

    def _parse_text(self, values: pa.Array) -> Array:
        group_mark = f"[{_SPACES}'\u2019{'.' if self.decimal_mark == ',' else ','}]"
        unit = "".join(rf"\x{{{ord(character):x}}}" for character in self.unit)
        affix = f"[{_PADDING}]*(?:{unit})?[{_PADDING}]*"
        integer = f"(?:[1-9][0-9]{{0,2}}(?:{group_mark}[0-9]{{2,3}})*{group_mark}[0-9]{{3}}|[0-9]+)"
        pattern = f"^{affix}(?P<number>{integer}(?:[{self.decimal_mark}][0-9]+)?){affix}$"
        literals = pc.extract_regex(values, pattern).flatten()[0]
        literals = pc.replace_substring_regex(literals, group_mark, "")
        magnitudes = parse_numbers(pc.replace_substring(literals, ",", "."), FLOAT_PATTERN)
        is_negative = matches_pattern(values, f"[{_MINUS_SIGNS}]")
        return np.where(is_negative, -magnitudes, magnitudes)

    def round_numbers(self, numbers: Array) -> Array:
        """Round `numbers` to `scale`, with halves away from zero as in commerce."""
        units = np.floor(np.abs(numbers) * 10.0**self.scale * (1 + DOUBLE_PRECISION) + 0.5)
        result: Array = np.sign(numbers) * units / 10.0**self.scale
        return result

    def is_on_scale(self, numbers: Array) -> Array:
        """Return whether each of `numbers` needs at most `scale` decimals."""
        result: Array = np.abs(self.round_numbers(numbers) - numbers) <= DOUBLE_PRECISION * np.abs(numbers)
        return result

    def can_store(self, numbers: Array) -> Array:
        """Return whether each of `numbers`, which are on the scale, casts exactly to `data_type`."""
        limit = _LIMIT_BY_TYPE.get(self.data_type, np.inf)
        if decimal_type := _DECIMAL_TYPE.fullmatch(self.data_type):
            limit = 10.0 ** (int(decimal_type[1]) - int(decimal_type[2]))
        result: Array = np.abs(numbers) < min(limit, MAX_EXACT_UNITS * self.step)
        return result

    def format_numbers(self, numbers: Array, old_values: pa.Array) -> pa.Array:
        """Write each of `numbers` with the currency or unit of its entry in `old_values`; NaN as null."""
        return to_string_array(
            [
                None if np.isnan(number) else self._format_number(number, old_value)
                for number, old_value in zip(numbers.tolist(), old_values.to_pylist(), strict=True)
            ]
        )

    def _format_number(self, number: float, old_value: str) -> str:
        integer, _, decimals = f"{abs(number):.{self.scale}f}".partition(".")
        decimals = decimals.rstrip("0").ljust(self.min_decimals, "0")
        integer = re.sub(rf"(?<=\d)(?=(?:\d{{{self.group_size}}})*\d{{3}}$)", self.group_mark, integer)
        parts = _PARTS_REGEX.fullmatch(old_value)
        prefix = parts[1] if parts else ""
        suffix = parts[3] if parts else ""
        if bool(_MINUS_REGEX.search(prefix + suffix)) != (number < 0):
            prefix = "-" * (number < 0) + _MINUS_REGEX.sub("", prefix).replace("+", "")
            suffix = _MINUS_REGEX.sub("", suffix)
        return f"{prefix}{integer}{self.decimal_mark if decimals else ''}{decimals}{suffix}"


def detect_number_format(sample: RowSample, column: int) -> NumberFormat | None:
    """Return the notation of `column` in `sample`, or None if its values are not amounts or counts."""
    profile = sample.columns[column]
    if not _can_hold_numbers(profile):
        return None
    values = sample.get_values(column)
    values = pc.filter(values, ~is_placeholder(values))
    inspected_values = values.take(space_indices(len(values), MAX_INSPECTED_VALUES))
    parts = [match.groups() for match in map(_PARTS_REGEX.fullmatch, inspected_values.to_pylist()) if match]
    if not parts or len(parts) < MIN_NUMERIC_FRACTION * len(inspected_values):
        return None
    number_format = NumberFormat(profile.data_type)
    if profile.data_type == "string":
        if _are_codes(parts):
            return None
        units = Counter(_PADDING_REGEX.sub("", prefix + suffix) for prefix, _, suffix in parts)
        number_format = _select_decimal_mark(replace(number_format, unit=units.most_common(1)[0][0]), values)
    numbers = number_format.parse_values(values)
    is_number = np.isfinite(numbers)
    if is_number.mean() < MIN_NUMERIC_FRACTION:
        return None
    scale = next(
        (
            scale
            for scale in range(MAX_SCALE)
            if replace(number_format, scale=scale).is_on_scale(numbers[is_number]).mean()
            >= MIN_SCALE_COVERAGE
        ),
        MAX_SCALE,
    )
    decimal_counts = sorted(len(digits.partition(number_format.decimal_mark)[2]) for _, digits, _ in parts)
    min_decimals = decimal_counts[int(len(parts) * (1 - MIN_SCALE_COVERAGE))]
    number_format = replace(number_format, scale=scale, min_decimals=min(min_decimals, MAX_SCALE))
    if profile.data_type != "string":
        return number_format
    return _add_grouping(number_format, pc.filter(values, is_number & (np.abs(numbers) >= 1000)))


def _can_hold_numbers(profile: ColumnProfile) -> bool:
    if profile.is_temporal or profile.distinct_count < 2:
        return False
    return profile.is_numeric or (profile.data_type == "string" and profile.mean_length <= MAX_AMOUNT_LENGTH)


def _are_codes(parts: list[tuple[str, ...]]) -> bool:
    """Return whether `parts` of `_PARTS_REGEX` have leading zeros, or letters and a fixed width."""
    padded_count = sum(digits[0] == "0" and digits[1:2].isdigit() for _, digits, _ in parts)
    has_fixed_width = len({len(digits) for _, digits, _ in parts}) == 1
    has_letters = any(character.isalpha() for character in parts[0][0])
    return padded_count >= MIN_ZERO_PADDED_FRACTION * len(parts) or (has_fixed_width and has_letters)


def _select_decimal_mark(number_format: NumberFormat, values: pa.Array) -> NumberFormat:
    """Return `number_format` with the mark that parses most of `values`; a period if both parse all."""
    if not matches_pattern(values, r",|\..*\.").any():
        return number_format
    options = [replace(number_format, decimal_mark=mark) for mark in ".,"]
    return max(options, key=lambda option: np.isfinite(option.parse_values(values)).sum())


def _add_grouping(number_format: NumberFormat, large_values: pa.Array) -> NumberFormat:
    """Return `number_format` with the most frequent thousands separator of `large_values`."""
    texts = large_values.take(space_indices(len(large_values), MAX_INSPECTED_VALUES)).to_pylist()
    matches = map(_PARTS_REGEX.fullmatch, texts)
    integers = [match[2].partition(number_format.decimal_mark)[0] for match in matches if match]
    marks = Counter("".join(_NON_DIGIT_REGEX.findall(integer)[:1]) for integer in integers)
    return replace(
        number_format,
        group_mark=marks.most_common(1)[0][0] if marks else "",
        group_size=2 if any(map(_LAKH_GROUP_REGEX.search, integers)) else 3,
    )
