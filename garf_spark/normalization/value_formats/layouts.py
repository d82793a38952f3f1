"""The layouts of grouped codes: their characters as placeholders, with their separators.

In a layout `#` is a digit, `@` is a letter and `*` is either. Any other character stands for itself.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings, count_values, find_indices
from garf_spark.value_rules.text import matches_pattern

# The prefix lengths on which two sets of codes are compared: area codes have up to four digits.
PREFIX_LENGTHS = (1, 2, 3, 4)
# Two sets differ if fewer prefixes of one occur in the other than this fraction of the expected number.
MIN_SHARED_PREFIX_RATIO = 0.6
# A prefix length is tested only if at least this fraction of the codes share their prefix with another.
MIN_REPEATED_PREFIX_FRACTION = 0.7
# If more than this fraction of the rows have other real groups, the groups of a code cannot be predicted.
MAX_OTHER_GROUPING_FRACTION = 0.02

_PLACEHOLDER_REGEX = re.compile("[#@*]+")
_PATTERN_BY_PLACEHOLDER = {"#": "[0-9]", "@": "[A-Za-z]", "*": "[0-9A-Za-z]"}


@dataclass(frozen=True)
class LayoutValues:
    """The distinct sampled `values` of one layout, their `characters` without separators, and their rows."""

    values: pa.Array
    characters: pa.Array
    row_count: int


def extract_characters(values: pa.Array, layout: str) -> tuple[Array, pa.Array]:
    """Return the indices of the `values` that have `layout`, and their characters at its placeholders."""
    pattern = "".join(_PATTERN_BY_PLACEHOLDER.get(symbol, rf"\x{{{ord(symbol):x}}}") for symbol in layout)
    indices = np.flatnonzero(matches_pattern(values, f"^{pattern}$"))
    matches = values.take(indices)
    groups = (pc.utf8_slice_codeunits(matches, *run.span()) for run in _PLACEHOLDER_REGEX.finditer(layout))
    return indices, concatenate_strings(*groups)


def fill_layout(characters: pa.Array, layout: str) -> pa.Array:
    """Return `layout` with each of `characters` at its placeholders."""
    literals = _PLACEHOLDER_REGEX.split(layout)
    bounds = [0, *get_group_ends(layout)]
    parts = [literals[0]]
    for index, literal in enumerate(literals[1:]):
        parts += [pc.utf8_slice_codeunits(characters, bounds[index], bounds[index + 1]), literal]
    return concatenate_strings(*parts)


def get_group_ends(layout: str) -> list[int]:
    """Return the number of placeholders up to the end of each group of `layout`."""
    return list(accumulate(len(run) for run in _PLACEHOLDER_REGEX.findall(layout)))


def is_regrouped(source_layout: str, target_layout: str) -> bool:
    """Return whether both layouts have several groups, and these differ."""
    source_ends = get_group_ends(source_layout)
    target_ends = get_group_ends(target_layout)
    return len(source_ends) > 1 and len(target_ends) > 1 and source_ends != target_ends


def have_same_prefixes(source: pa.Array, target: pa.Array) -> bool:
    """Return whether the codes `source` share prefixes with `target` as often as `target` does itself."""
    for length in PREFIX_LENGTHS:
        prefixes, counts = count_values(pc.utf8_slice_codeunits(target, 0, length))
        expected_fraction = counts[counts > 1].sum() / len(target)
        shared_fraction = (find_indices(pc.utf8_slice_codeunits(source, 0, length), prefixes) >= 0).mean()
        if (
            expected_fraction >= MIN_REPEATED_PREFIX_FRACTION
            and shared_fraction < MIN_SHARED_PREFIX_RATIO * expected_fraction
        ):
            return False
    return True


def select_source_layouts(groups: Mapping[str, LayoutValues], target_layout: str) -> list[str]:
    """Return the layouts of `groups`, all of one length, whose separators are only a matter of style.

    Groups carry meaning where only their widths vary, as in an IP address, or where they depend on how a code
    begins, as with area codes. If such layouts are frequent, none is returned.
    """
    target = groups[target_layout]
    target_literals = _PLACEHOLDER_REGEX.split(target_layout)
    layouts = []
    distinct_grouping_count = 0
    for layout, source in groups.items():
        if is_regrouped(layout, target_layout) and (
            _PLACEHOLDER_REGEX.split(layout) == target_literals
            or not have_same_prefixes(source.characters, target.characters)
        ):
            distinct_grouping_count += source.row_count
        elif layout != target_layout:
            layouts.append(layout)
    return layouts if distinct_grouping_count <= MAX_OTHER_GROUPING_FRACTION * target.row_count else []
