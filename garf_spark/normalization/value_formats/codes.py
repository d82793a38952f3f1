"""The rule that gives a grouped code the separators that its column mostly has."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, replace_rows
from garf_spark.normalization.value_formats.evidence import ColumnContext, count_rows, group_indices
from garf_spark.normalization.value_formats.layouts import (
    LayoutValues,
    extract_characters,
    fill_layout,
    get_group_ends,
    have_same_prefixes,
    is_regrouped,
    select_source_layouts,
)
from garf_spark.value_rules.text import get_lengths, matches_pattern

# A column holds codes if this fraction of its rows with digits have one of this many sequences of digits and
# letters, or one length.
MIN_CODE_FRACTION = 0.8
MAX_SIGNATURES = 12
MAX_LAYOUTS = 12
# The target must outnumber all other layouts together by this many standard deviations of a fair coin.
MIN_MAJORITY_Z_SCORE = 2
# Shorter numbers with other separators can be ranges, fractions or the postcodes of another country.
MIN_DISTINCTIVE_DIGITS = 7
# The same limit for a code that begins with a letter.
MIN_DISTINCTIVE_CHARACTERS = 6
# From this length no two systems of codes are likely to meet in one column, so one export may differ.
MIN_UNIQUE_SYSTEM_LENGTH = 9
# The fraction of rewritten codes that must occur in the target layout, where only that is evidence.
MIN_OCCURRING_FRACTION = 0.5
# Where a larger fraction of all possible codes occurs, a rewritten one does so by chance.
MAX_CODE_DENSITY = 0.2
# If codes repeat this many times as often in the target layout, this fraction of rewritten ones must occur.
MIN_REPETITION_RATIO = 10
MIN_ENUMERATED_FRACTION = 0.9
# Letters with which codes begin identify their system if there are at most this many prefixes for each code.
MAX_PREFIX_FRACTION = 0.2

_SEPARATOR = r"[ ()./_\x{a0}\x{2010}-\x{2013}-]"
# An IBAN has up to 34 characters. A leading minus is a sign.
_CODE_PATTERN = rf"^\(?[0-9A-Za-z](?:{_SEPARATOR}{{0,3}}[0-9A-Za-z]){{2,35}}$"
# Elsewhere a colon marks a time or a ratio.
_MAC_ADDRESS_PATTERN = "^(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}$"
_NON_PLACEHOLDER = "[^#@*]"
_WORD_PATTERN = "[A-Za-z][a-z]{3}"
# A decimal number, with or without a unit or a prefix, as in 2.5kg or E11.9.
_DECIMAL_REGEX = re.compile(r"[^.]*#\.#+[^.#]*")
_NUMBER_REGEX = re.compile(r"#+(?:\.#+)?")


@dataclass(frozen=True)
class CodeLayoutRule:
    """A code in `source_layout` is written, with the same characters, in `target_layout`. See `layouts`."""

    name: ClassVar[str] = "layout"
    column: int
    source_layout: str
    target_layout: str
    support: int

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'{self.name} in {column_names[self.column]}: "{self.source_layout}" -> "{self.target_layout}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices, characters = extract_characters(values, self.source_layout)
        return replace_rows(values, indices, fill_layout(characters, self.target_layout))


def learn_code_rules(
    column: int, values: pa.Array, counts: Array, context: ColumnContext
) -> list[CodeLayoutRule]:
    """Return the rules that move the codes of a column to the dominant layout for their characters.

    Args:
        column: The index of the column.
        values: Its distinct sampled values.
        counts: Their row counts.
        context: Its rows, with the other columns.
    """
    min_count = MIN_CODE_FRACTION * counts[~matches_pattern(values, r"^\(?\+")].sum()
    if not matches_pattern(values, f"{_SEPARATOR}|{_MAC_ADDRESS_PATTERN}").any():
        return []
    is_code = matches_pattern(values, _CODE_PATTERN) & ~matches_pattern(values, _WORD_PATTERN)
    is_code |= matches_pattern(values, _MAC_ADDRESS_PATTERN)
    if not is_code.any() or counts[is_code].sum() < min_count:
        return []
    values = pc.filter(values, is_code)
    counts = counts[is_code]
    layouts = pc.replace_substring_regex(pc.replace_substring_regex(values, "[0-9]", "#"), "[A-Za-z]", "@")
    signatures = pc.replace_substring_regex(layouts, _NON_PLACEHOLDER, "")
    if sum(list(count_rows(signatures, counts).values())[:MAX_SIGNATURES]) < min_count:
        # Digits and letters can be at any position.
        layouts = pc.replace_substring_regex(layouts, "[#@]", "*")
        signatures = pc.replace_substring_regex(layouts, _NON_PLACEHOLDER, "")
        if next(iter(count_rows(signatures, counts).values())) < min_count:
            return []
    rules = []
    for indices in group_indices(signatures, counts, MAX_SIGNATURES).values():
        indices_by_layout = group_indices(layouts.take(indices), counts[indices], MAX_LAYOUTS)
        if len(indices_by_layout) == 1:
            continue
        groups = {}
        for layout, members in indices_by_layout.items():
            codes = values.take(indices[members])
            groups[layout] = LayoutValues(
                codes, extract_characters(codes, layout)[1], int(counts[indices[members]].sum())
            )
        rules += _create_rules(column, groups, counts[indices].sum() >= min_count, context)
    return rules


def _create_rules(
    column: int, groups: dict[str, LayoutValues], has_fixed_length: bool, context: ColumnContext
) -> list[CodeLayoutRule]:
    """Return the rules among `groups`, the layouts of one signature by descending row count."""
    target_layout, target = next(iter(groups.items()))
    row_count = sum(group.row_count for group in groups.values())
    if 2 * target.row_count - row_count < MIN_MAJORITY_Z_SCORE * math.sqrt(row_count):
        return []
    return [
        CodeLayoutRule(column, layout, target_layout, groups[layout].row_count)
        for layout in select_source_layouts(groups, target_layout)
        if (has_fixed_length or not is_regrouped(layout, target_layout))
        and _is_same_system(groups, layout, target_layout, context)
    ]


def _is_same_system(
    groups: dict[str, LayoutValues], layout: str, target_layout: str, context: ColumnContext
) -> bool:
    """Return whether the codes in `layout` are of the same kind as those in `target_layout`."""
    source = groups[layout]
    target = groups[target_layout]
    length = int(get_lengths(target.characters)[0])
    is_decimal = any(_DECIMAL_REGEX.fullmatch(item) for item in (layout, target_layout))
    if length >= MIN_UNIQUE_SYSTEM_LENGTH and not is_decimal and not is_regrouped(layout, target_layout):
        return True
    new_values = fill_layout(source.characters, target_layout)
    is_source = context.find_rows(source.values)
    is_target = context.find_rows(target.values)
    agreements = context.compare_with_entities(
        context.rewrite_cells(source.values, new_values), is_source, is_target
    )
    # 1000 yen and 10.00 dollars have the same digits, so a match does not show that their groups are one.
    has_numeric_layouts = all(_NUMBER_REGEX.fullmatch(item) for item in (layout, target_layout))
    is_confirmed = (agreements > 0) & (not has_numeric_layouts)
    is_separate = context.find_separate_rows(is_source, is_target, is_confirmed, is_target.sum()).any()
    if context.is_confirmed(agreements) and not is_separate:
        return True
    if is_decimal or agreements.sum() < 0:
        return False
    occurring_fraction = float(np.mean(find_indices(new_values, target.values) >= 0))
    repetition_ratio = (target.row_count / len(target.values)) / (source.row_count / len(source.values))
    if repetition_ratio >= MIN_REPETITION_RATIO and occurring_fraction < MIN_ENUMERATED_FRACTION:
        # The sample has all codes of the column, so a rare value that yields a new one is a typo.
        return False
    is_occurring = occurring_fraction >= MIN_OCCURRING_FRACTION
    if is_regrouped(layout, target_layout):
        return not is_separate and (is_occurring or length >= MIN_UNIQUE_SYSTEM_LENGTH)
    if not _is_distinctive(layout, target_layout):
        return not is_separate and is_occurring and len(target.values) <= MAX_CODE_DENSITY * 10.0**length
    prefix_count = len(pc.utf8_slice_codeunits(target.characters, 0, 2).unique())
    has_common_letters = layout.startswith("@") and prefix_count <= MAX_PREFIX_FRACTION * len(target.values)
    return is_occurring or (
        (has_common_letters or not is_separate) and have_same_prefixes(source.characters, target.characters)
    )


def _is_distinctive(layout: str, target_layout: str) -> bool:
    """Return whether the characters identify a code without the separators, unlike those of 30/6mg."""
    signature = re.sub(_NON_PLACEHOLDER, "", layout)
    if set(signature) == {"#"}:
        return len(signature) >= MIN_DISTINCTIVE_DIGITS
    changed_ends = set(get_group_ends(layout)) ^ set(get_group_ends(target_layout))
    return all(signature[end - 1] != signature[end] for end in changed_ends) or (
        signature[0] != "#" and len(signature) >= MIN_DISTINCTIVE_CHARACTERS
    )
