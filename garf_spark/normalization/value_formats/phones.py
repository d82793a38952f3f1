"""The rule that moves telephone numbers between their national and international forms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import (
    Array,
    concatenate_strings,
    find_indices,
    replace_rows,
    to_numpy,
    to_string_array,
)
from garf_spark.normalization.support import measure_support
from garf_spark.normalization.value_formats.evidence import (
    MIN_CONFIRMED_VALUES,
    ColumnContext,
    count_rows,
    group_indices,
)
from garf_spark.normalization.value_formats.layouts import (
    LayoutValues,
    extract_characters,
    fill_layout,
    have_same_prefixes,
    select_source_layouts,
)
from garf_spark.normalization.value_formats.numbering_plans import (
    STANDARD_FORMATS,
    compute_valid_fraction,
    find_calling_code,
    format_numbers,
    get_trunk_prefix,
    is_possible_length,
)
from garf_spark.value_rules.text import extract_digits, is_equal, matches_pattern

# A column holds telephone numbers if at least this fraction of its rows with digits look like one.
MIN_PHONE_FRACTION = 0.7
MAX_CALLING_CODES = 8
MAX_LAYOUTS = 40
# A target has at least this many rows.
MIN_TARGET_ROWS = 5
# phonenumbers takes about 50 microseconds a number, so it tests only this many of a set.
MAX_TESTED_NUMBERS = 60
# National numbers belong to a country if this fraction of them is valid there,
MIN_VALID_FRACTION = 0.9
# or, as masked and invented numbers are seldom valid, at most this much less than of its international ones.
MAX_VALIDITY_GAP = 0.25
# They also do if this fraction of the numbers in the rarer form occurs in the other.
MIN_OCCURRING_FRACTION = 0.3
# A national number gets a calling code only if this fraction of the international numbers has that code.
MIN_DEFAULT_COUNTRY_FRACTION = 0.95
# If national numbers have groups that are foreign to a country, it takes this many to compare their prefixes.
MIN_NONSTANDARD_NUMBERS = 30

_SEPARATOR = r"[ ()./\x{a0}-]"
_PHONE_PATTERN = rf"^\(?\+?(?:{_SEPARATOR}{{0,3}}[0-9]){{7,17}}$"
_NANP_GROUPING = [3, 3, 4]
_INTERNATIONAL_PREFIX = r"\(?(?:\+|00) ?"


@dataclass(frozen=True)
class PhoneFormatRule:
    """A number in `source_layout`, whose placeholders are the national number, is written in `target_layout`.

    Attributes:
        target_layout: A layout, as in `layouts`, or one of STANDARD_FORMATS.
        calling_code: The country's code, such as 49.
        trunk_prefix: What precedes a national number within that country, such as "0".
    """

    name: ClassVar[str] = "phone"
    column: int
    source_layout: str
    target_layout: str
    calling_code: int
    trunk_prefix: str
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        is_standard = self.target_layout in STANDARD_FORMATS
        target = (
            f"the {self.target_layout.lower()} format of +{self.calling_code}"
            if is_standard
            else f'"{self.target_layout}"'
        )
        return f'{self.name} in {column_names[self.column]}: "{self.source_layout}" -> {target}'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices, numbers = extract_characters(values, self.source_layout)
        # A leading 0 is a trunk prefix in a country that has one, and 00 begins another country's number.
        is_national = ~to_numpy(pc.starts_with(numbers, "0" if self.trunk_prefix else "00"))
        numbers = pc.filter(numbers, is_national)
        indices = indices[is_national]
        if self.target_layout not in STANDARD_FORMATS:
            return replace_rows(values, indices, fill_layout(numbers, self.target_layout))
        new_values = format_numbers(numbers, self.calling_code, self.target_layout)
        is_formatted = ~is_equal(new_values, "")
        return replace_rows(values, indices[is_formatted], pc.filter(new_values, is_formatted))


@dataclass(frozen=True)
class _Numbers:
    """Distinct `values` with their row `counts`, `layouts` and `national_numbers`."""

    values: pa.Array
    counts: Array
    layouts: pa.Array
    national_numbers: pa.Array

    def select(self, indices: Array) -> _Numbers:
        """Return the numbers at `indices`."""
        return _Numbers(
            self.values.take(indices),
            self.counts[indices],
            self.layouts.take(indices),
            self.national_numbers.take(indices),
        )

    def select_tested(self) -> _Numbers:
        """Return at most MAX_TESTED_NUMBERS, evenly spaced."""
        return self.select(np.arange(0, len(self.values), len(self.values) // MAX_TESTED_NUMBERS + 1))


def learn_phone_rules(
    column: int, values: pa.Array, counts: Array, context: ColumnContext
) -> list[PhoneFormatRule]:
    """Return the rules for a column of telephone numbers in which some have a calling code.

    Args:
        column: The index of the column.
        values: Its distinct sampled values.
        counts: Their row counts.
        context: Its rows, with the other columns.
    """
    is_phone = matches_pattern(values, _PHONE_PATTERN)
    if counts[is_phone].sum() < MIN_PHONE_FRACTION * counts.sum():
        return []
    values = pc.filter(values, is_phone)
    counts = counts[is_phone]
    rules: list[PhoneFormatRule] = []
    code_counts = _count_calling_codes(values, counts)
    has_default_country = False
    for calling_code, row_count in code_counts.items():
        trunk_prefix = get_trunk_prefix(calling_code)
        numbers = _split_numbers(values, counts, calling_code, trunk_prefix)
        # In North America the trunk prefix is the calling code, which so occurs without a plus.
        is_international = matches_pattern(numbers.layouts, rf"^{_INTERNATIONAL_PREFIX}|^\(?{calling_code}")
        international = numbers.select(np.flatnonzero(is_international))
        national = numbers.select(np.flatnonzero(~is_international))
        is_only_code = row_count >= MIN_DEFAULT_COUNTRY_FRACTION * sum(code_counts.values())
        is_default_country = (
            not has_default_country
            and (is_only_code or national.counts.sum() > sum(code_counts.values()))
            and _is_same_country(national, international, calling_code, context)
        )
        has_default_country |= is_default_country
        numbers = numbers if is_default_country else international
        for source_layout, target_layout in _pair_layouts(numbers, calling_code).items():
            source = numbers.select(np.flatnonzero(is_equal(numbers.layouts, source_layout)))
            rule = PhoneFormatRule(column, source_layout, target_layout, calling_code, trunk_prefix)
            rules += measure_support([rule], source.values, source.counts)
    return rules


def _count_calling_codes(values: pa.Array, counts: Array) -> dict[int, int]:
    """Return the row counts of the most frequent calling codes in `values`."""
    # Zeros followed by digits only could be any padded code.
    has_code = matches_pattern(
        values, rf"^\(?\+|^00[1-9].*{_SEPARATOR}|^1{_SEPARATOR}+\d{{3}}\D+\d{{3}}\D\d{{4}}$"
    )
    digits = pc.utf8_ltrim(extract_digits(pc.filter(values, has_code)), characters="0")
    code_counts: dict[int, int] = {}
    for prefix, count in count_rows(pc.utf8_slice_codeunits(digits, 0, 3), counts[has_code]).items():
        if code := find_calling_code(prefix):
            code_counts[code] = code_counts.get(code, 0) + count
    return dict(sorted(code_counts.items(), key=lambda item: (-item[1], item[0]))[:MAX_CALLING_CODES])


def _split_numbers(values: pa.Array, counts: Array, calling_code: int, trunk_prefix: str) -> _Numbers:
    """Return the `values` with `calling_code` or none, each split into prefix and national number."""
    own_prefix = rf"{_INTERNATIONAL_PREFIX}{calling_code}"
    is_kept = matches_pattern(values, f"^{own_prefix}") | ~matches_pattern(
        values, f"^{_INTERNATIONAL_PREFIX}"
    )
    values = pc.filter(values, is_kept)
    trunk = rf"\(?{trunk_prefix}" if trunk_prefix else ""
    redundant_trunk = rf"(?:{_SEPARATOR}*0)?" if trunk_prefix == "0" else ""
    parts = pc.extract_regex(values, rf"^(?P<head>{own_prefix}{redundant_trunk}|{trunk}|)(?P<rest>.*)$")
    layouts = concatenate_strings(
        parts.field("head"), pc.replace_substring_regex(parts.field("rest"), "[0-9]", "#")
    )
    return _Numbers(values, counts[is_kept], layouts, extract_digits(parts.field("rest")))


def _is_same_country(
    national: _Numbers, international: _Numbers, calling_code: int, context: ColumnContext
) -> bool:
    """Return whether the numbers `national` belong to `calling_code`, which those in `international` have."""
    if not len(national.values) or not len(international.values):
        return False
    minority, majority = sorted((national, international), key=lambda numbers: numbers.counts.sum())
    is_occurring = find_indices(minority.national_numbers, majority.national_numbers) >= 0
    if is_occurring.sum() >= MIN_CONFIRMED_VALUES and is_occurring.mean() >= MIN_OCCURRING_FRACTION:
        return True
    if not have_same_prefixes(minority.national_numbers, majority.national_numbers):
        return False
    tested = national.select_tested()
    standard_forms = format_numbers(tested.national_numbers, calling_code, "NATIONAL").to_pylist()
    groupings = [_get_digit_group_lengths(value) for value in tested.values.to_pylist()]
    # The North American groups are evidence for no other country that has them.
    is_standard = [
        grouping == _get_digit_group_lengths(form)
        and (calling_code == 1 or grouping != _NANP_GROUPING or value[0] == "0")
        for grouping, form, value in zip(groupings, standard_forms, tested.values.to_pylist(), strict=True)
    ]
    validity = compute_valid_fraction(tested.national_numbers, calling_code)
    if np.mean(is_standard) > 1 / 2:
        international_numbers = international.select_tested().national_numbers
        return validity >= compute_valid_fraction(international_numbers, calling_code) - MAX_VALIDITY_GAP
    is_grouped = np.mean([len(grouping) > 1 for grouping in groupings]) > 1 / 2
    if validity < MIN_VALID_FRACTION or (is_grouped and len(minority.values) < MIN_NONSTANDARD_NUMBERS):
        return False
    is_source = context.find_rows(minority.values)
    is_reference = context.find_rows(majority.values)
    return not context.find_separate_rows(
        is_source, is_reference, np.zeros_like(is_source), is_reference.sum()
    ).any()


def _get_digit_group_lengths(value: str) -> list[int]:
    return [len(group) for group in re.findall("[0-9]+", value)]


def _pair_layouts(numbers: _Numbers, calling_code: int) -> dict[str, str]:
    """Return the target of each layout of `numbers` that is to be rewritten."""
    prefixes = pc.replace_substring_regex(numbers.layouts, "[^0-9+]", "")
    if numbers.counts.sum() < MIN_TARGET_ROWS:
        return {}
    reference = numbers.select(next(iter(group_indices(prefixes, numbers.counts, 1).values())))
    targets_by_length: dict[int, str] = {}
    for layout, row_count in count_rows(reference.layouts, reference.counts).items():
        if row_count >= MIN_TARGET_ROWS:
            targets_by_length.setdefault(layout.count("#"), layout)
    indices_by_layout = group_indices(numbers.layouts, numbers.counts, MAX_LAYOUTS)
    if standard_format := _find_standard_format(reference.select_tested(), calling_code, targets_by_length):
        return {
            layout: standard_format
            for layout, indices in indices_by_layout.items()
            if _compute_standard_fraction(
                numbers.select(indices).select_tested(), calling_code, standard_format
            )
            == 0
        }
    groups = {
        layout: LayoutValues(
            numbers.values.take(indices),
            numbers.national_numbers.take(indices),
            int(numbers.counts[indices].sum()),
        )
        for layout, indices in indices_by_layout.items()
    }
    pairs: dict[str, str] = {}
    for length, target_layout in targets_by_length.items():
        if target_layout in groups and is_possible_length(length, calling_code):
            same_length = {layout: group for layout, group in groups.items() if layout.count("#") == length}
            pairs |= dict.fromkeys(select_source_layouts(same_length, target_layout), target_layout)
    return pairs


def _find_standard_format(reference: _Numbers, calling_code: int, targets_by_length: dict[int, str]) -> str:
    """Return the standard format that fits more of `reference` than `targets_by_length` does, or ""."""
    best_format = ""
    best_fraction = max(
        (find_indices(reference.layouts, to_string_array(list(targets_by_length.values()))) >= 0).mean(),
        1 / 2,
    )
    for standard_format in STANDARD_FORMATS:
        fraction = _compute_standard_fraction(reference, calling_code, standard_format)
        if fraction > best_fraction:
            best_format = standard_format
            best_fraction = fraction
    return best_format


def _compute_standard_fraction(numbers: _Numbers, calling_code: int, standard_format: str) -> float:
    return float(
        is_equal(
            format_numbers(numbers.national_numbers, calling_code, standard_format), numbers.values
        ).mean()
    )
