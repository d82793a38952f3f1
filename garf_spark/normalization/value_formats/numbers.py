"""The rule that rewrites the decimal mark and the thousands separator of numbers. It changes no digit."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, replace_rows, to_numpy
from garf_spark.normalization.support import measure_support
from garf_spark.normalization.value_formats.evidence import count_rows, group_indices
from garf_spark.value_rules.text import extract_digits, get_lengths, matches_pattern

# A column holds numbers if at least this fraction of its rows with digits do.
MIN_NUMBER_FRACTION = 0.9
# Each currency or unit is learned apart, since each can have a convention of its own.
MAX_UNITS = 8
# Among integers, values such as 1,234 are thousands if there are this many distinct ones, and this fraction
# of them then lies within the range of the others.
MIN_GROUPED_INTEGERS = 5
MIN_IN_RANGE_FRACTION = 0.8
# Longer integer parts are codes.
MAX_INTEGER_DIGITS = 18

_DECIMAL_MARKS = ".,٫"
_GROUP_SEPARATORS = ",. '’\xa0\u202f\u2009٬"
_SIGN = r"[-+−(]?"
_UNIT_CHARACTER = r"[^0-9.,()+−-]"
_NUMBER_PATTERN = (
    rf"^{_SIGN}(?P<prefix>(?:[A-Z]{{0,3}}[^0-9A-Za-z.,()+−-]{{0,2}})){_SIGN}"
    rf"(?P<body>[0-9](?:[0-9{_GROUP_SEPARATORS}٫]*[0-9])?)(?P<suffix>{_UNIT_CHARACTER}{{0,6}})[-)]?$"
)
_BODY_REGEX = re.compile(
    rf"9+(?:(?P<group>[{_GROUP_SEPARATORS}])(?:99(?P=group))*999(?:(?P=group)999)*)?(?:(?P<mark>[{_DECIMAL_MARKS}])9+)?"
)
# 1,234 and 1.234 are each either a fraction or thousands.
_AMBIGUOUS_PATTERN = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
_INDIAN_GROUPING_PATTERN = r"^[0-9]{1,2}\D[0-9]{2}\D[0-9]{2}"


@dataclass(frozen=True)
class NumberFormatRule:
    """A number between `prefix` and `suffix` gets the target's thousands separator and decimal mark.

    Attributes:
        source_separator: The thousands separator that the number has, or "".
        source_mark: The decimal mark that it has, or "" for an integer.
        rewrites_ambiguous: Whether the column proves how to read a value such as 1,234.
        group_size: The number of digits in a target's group before the last: 3, or 2 as in India.
        min_grouped_digits: A shorter integer part gets no separator. Some languages write 1234 but 12 345.
    """

    name: ClassVar[str] = "number"
    column: int
    prefix: str
    suffix: str
    source_separator: str
    source_mark: str
    target_separator: str
    target_mark: str
    rewrites_ambiguous: bool
    group_size: int
    min_grouped_digits: int
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        source, target = (
            f"{self.prefix}12{separator}345{mark + '67' if self.source_mark else ''}{self.suffix}"
            for separator, mark in (
                (self.source_separator, self.source_mark),
                (self.target_separator, self.target_mark),
            )
        )
        return f'{self.name} in {column_names[self.column]}: "{source}" -> "{target}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        pattern = self._build_pattern()
        indices = np.flatnonzero(matches_pattern(values, pattern))
        parts = pc.extract_regex(values.take(indices), pattern)
        if not self.rewrites_ambiguous:
            is_certain = ~matches_pattern(parts.field("body"), _AMBIGUOUS_PATTERN)
            indices = indices[is_certain]
            parts = pc.filter(parts, is_certain)
        if not len(indices):
            return values
        new_values = concatenate_strings(
            parts.field("head"),
            self._group_digits(extract_digits(parts.field("integer"))),
            self.target_mark if self.source_mark else "",
            extract_digits(parts.field("fraction")),
            parts.field("tail"),
        )
        return replace_rows(values, indices, new_values)

    def _build_pattern(self) -> str:
        separator = rf"\Q{self.source_separator}\E"
        integer = (
            rf"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}}){{1,5}}|[1-9][0-9]?(?:{separator}[0-9]{{2}}){{1,7}}{separator}[0-9]{{3}}"
            if self.source_separator
            else rf"0|[1-9][0-9]{{0,{MAX_INTEGER_DIGITS - 1}}}"
        )
        fraction = rf"\Q{self.source_mark}\E[0-9]+" if self.source_mark else ""
        return (
            rf"^(?P<head>{_SIGN}\Q{self.prefix}\E{_SIGN})(?P<body>(?P<integer>{integer})(?P<fraction>{fraction}))"
            rf"(?P<tail>\Q{self.suffix}\E[-)]?)$"
        )

    def _group_digits(self, integers: pa.Array) -> pa.Array:
        if not self.target_separator:
            return integers
        reversed_digits = pc.utf8_reverse(integers)
        upper_groups = pc.replace_substring_regex(
            pc.utf8_slice_codeunits(reversed_digits, 3, MAX_INTEGER_DIGITS),
            f"[0-9]{{1,{self.group_size}}}",
            rf"{self.target_separator}\0",
        )
        grouped = concatenate_strings(pc.utf8_slice_codeunits(reversed_digits, 0, 3), upper_groups)
        return pc.if_else(
            get_lengths(integers) >= self.min_grouped_digits, pc.utf8_reverse(grouped), integers
        )


@dataclass(frozen=True)
class _Shape:
    """The `row_count` numbers with one sequence of digits and punctuation."""

    separator: str
    mark: str
    integer_digits: int
    fraction_digits: int
    row_count: int


def learn_number_rules(column: int, values: pa.Array, counts: Array) -> list[NumberFormatRule]:
    """Return the rules that give the distinct `values` of `column` their most frequent punctuation."""
    is_number = matches_pattern(values, _NUMBER_PATTERN)
    if counts[is_number].sum() < MIN_NUMBER_FRACTION * counts.sum():
        return []
    # Plain integers and decimals with a point are one convention.
    if not matches_pattern(
        values, rf"[0-9][{_GROUP_SEPARATORS.replace('.', '')}٫][0-9]|\.[0-9]{{3}}\b"
    ).any():
        return []
    values = pc.filter(values, is_number)
    counts = counts[is_number]
    parts = pc.extract_regex(values, _NUMBER_PATTERN)
    units = pc.binary_join_element_wise(parts.field("prefix"), parts.field("suffix"), "0")
    rules = []
    for unit, indices in group_indices(units, counts, MAX_UNITS).items():
        if "\\" not in unit:
            candidates = _create_rules(column, unit, parts.field("body").take(indices), counts[indices])
            rules += measure_support(candidates, values.take(indices), counts[indices])
    return rules


def _create_rules(column: int, unit: str, bodies: pa.Array, counts: Array) -> list[NumberFormatRule]:
    """Return a rule for each convention among the numbers `bodies`. `unit` is their prefix, 0 and suffix."""
    is_ambiguous = matches_pattern(bodies, _AMBIGUOUS_PATTERN)
    shapes = _parse_shapes(pc.filter(bodies, ~is_ambiguous), counts[~is_ambiguous])
    if sum(shape.row_count for shape in shapes) < MIN_NUMBER_FRACTION * counts[~is_ambiguous].sum():
        return []
    resolved_conventions = set()
    for character in ",.":
        has_character = is_ambiguous & to_numpy(pc.match_substring(bodies, character))
        convention = _resolve_ambiguous_convention(
            character, shapes, pc.filter(bodies, has_character), pc.filter(bodies, ~is_ambiguous)
        )
        if convention:
            resolved_conventions.add(convention)
            if has_character.any():
                digit_counts = (4, 0) if convention[0] else (1, 3)
                shapes.append(_Shape(*convention, *digit_counts, int(counts[has_character].sum())))
        elif 2 * counts[has_character].sum() > counts.sum():
            return []
    mark = _find_weighted_mode([(shape.mark, shape.row_count) for shape in shapes if shape.mark])
    if (
        mark
        and sum(shape.row_count * ((shape.mark == mark) - (shape.separator == mark)) for shape in shapes) <= 0
    ):
        # The most frequent decimal mark is more often a separator, so fractions have no convention.
        return []
    long_shapes = [
        shape
        for shape in shapes
        if shape.integer_digits > 3 and shape.mark in ("", mark) and (shape.separator != mark or not mark)
    ]
    separator = _find_weighted_mode([(shape.separator, shape.row_count) for shape in long_shapes])
    if separator and not mark and len({shape.integer_digits for shape in shapes if shape.separator}) == 1:
        # Grouped digits of one length are codes.
        return []
    is_indian = 2 * counts[matches_pattern(bodies, _INDIAN_GROUPING_PATTERN)].sum() > sum(
        shape.row_count for shape in long_shapes if shape.integer_digits > 5
    )
    shortest_grouped = min((shape.integer_digits for shape in long_shapes if shape.separator), default=4)
    has_short_groups = shortest_grouped == 4 or not any(shape.integer_digits == 4 for shape in long_shapes)
    prefix, suffix = unit.split("0")
    return [
        NumberFormatRule(
            column=column,
            prefix=prefix,
            suffix=suffix,
            source_separator=convention[0],
            source_mark=convention[1],
            target_separator=separator,
            target_mark=mark,
            rewrites_ambiguous=convention in resolved_conventions,
            group_size=2 if is_indian else 3,
            min_grouped_digits=4 if has_short_groups else 5,
        )
        for convention in sorted({(shape.separator, shape.mark) for shape in shapes})
        if convention[0] != separator or convention[1] not in ("", mark)
    ]


def _parse_shapes(bodies: pa.Array, counts: Array) -> list[_Shape]:
    """Return the shapes of the well-formed `bodies`, none of which is ambiguous."""
    shapes = []
    for text, row_count in count_rows(pc.replace_substring_regex(bodies, "[0-9]", "9"), counts).items():
        # What has one point or comma, and is not ambiguous, is a fraction: 0,123 or 1234,567.
        match = re.fullmatch(f"9+(?P<group>)(?P<mark>[{_DECIMAL_MARKS}])9+", text) or _BODY_REGEX.fullmatch(
            text
        )
        if match and (match["group"] != match["mark"] or not match["mark"]):
            mark = match["mark"] or ""
            integer, _, fraction = text.rpartition(mark) if mark else (text, "", "")
            shapes.append(_Shape(match["group"] or "", mark, integer.count("9"), len(fraction), row_count))
    return shapes


def _resolve_ambiguous_convention(
    character: str, shapes: list[_Shape], ambiguous: pa.Array, others: pa.Array
) -> tuple[str, str] | None:
    """Return the (separator, mark) of the `ambiguous` numbers with `character`, if the others prove it."""
    is_separator = any(shape.separator == character for shape in shapes)
    is_mark = any(shape.mark == character for shape in shapes)
    if is_mark:
        has_three_decimals = any(shape.fraction_digits >= 3 for shape in shapes)
        return ("", character) if has_three_decimals and not is_separator else None
    if is_separator:
        return (character, "")
    if len(ambiguous) < MIN_GROUPED_INTEGERS or not len(others) or any(shape.mark for shape in shapes):
        return None
    grouped, integers = (
        to_numpy(pc.cast(extract_digits(part), pa.float64())) for part in (ambiguous, others)
    )
    is_in_range = (grouped >= integers.min()) & (grouped <= integers.max())
    return (character, "") if is_in_range.mean() >= MIN_IN_RANGE_FRACTION else None


def _find_weighted_mode(items: list[tuple[str, int]]) -> str:
    totals: Counter[str] = Counter()
    for key, count in items:
        totals[key] += count
    return min(totals, key=lambda key: (-totals[key], key), default="")
