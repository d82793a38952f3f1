"""The rules for padding, repeated spaces and non-breaking spaces."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, replace_rows, to_numpy, to_string_array
from garf_spark.normalization.rewriting import (
    BLANK_CHARACTERS,
    IDEOGRAPHIC_SPACE,
    PADDING_CHARACTERS,
    SPECIAL_SPACES,
    matches_non_ascii,
    rewrite_selected,
)
from garf_spark.value_rules.text import get_lengths, is_equal, matches_pattern

# Text of several lines and JSON, in which whitespace is content.
PREFORMATTED_PATTERN = r'\S[ \t]*[\r\n]\s*\S|^\s*[{\[]+\s*"'
# A column whose values have this mean length holds sentences, not names or addresses.
MIN_PROSE_LENGTH = 60
# Padding that every value has is the column's format. These fractions of the cells and of the distinct values
# are the thresholds for that, below 1 because typos and misplaced values lack the padding.
MIN_PADDED_CELL_FRACTION = 0.95
MIN_PADDED_VALUE_FRACTION = 0.85
# From this number and fraction of recurring values without a single-space form, all such values are kept.
MIN_RECURRING_VALUES = 2
MIN_RECURRING_FRACTION = 0.1
# Bounds the size of the model.
MAX_KEPT_VALUES = 5_000
# In a fixed-width layout, this fraction of the values has one length.
MIN_FIXED_WIDTH_FRACTION = 0.95

# Where typography prescribes a non-breaking space: in a number, before a unit, and at French punctuation.
_TYPOGRAPHIC_CONTEXT = r"[\d«]{0}|{0}[:;!?»%€\d]"
_SPECIAL_SPACE = f"[{SPECIAL_SPACES}]"
_TYPOGRAPHIC_SPACE = _TYPOGRAPHIC_CONTEXT.format(_SPECIAL_SPACE)
_REPEATED_SPACE = r"\S(?:[ \t]{2,}|\t)\S"


@dataclass(frozen=True)
class PaddingRule:
    """Removes whitespace before and after a value.

    Attributes:
        trims_start: Whether leading whitespace is removed. Preformatted values keep theirs.
        trims_end: Whether trailing whitespace is removed.
    """

    name: ClassVar[str] = "padding"
    column: int
    trims_start: bool
    trims_end: bool
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> PaddingRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if neither side is trimmed."""
        start_trimmed = pc.utf8_ltrim(values, PADDING_CHARACTERS)
        has_content = ~is_equal(start_trimmed, "")
        if not has_content.any():
            return None
        values = pc.filter(values, has_content)
        counts = counts[has_content]
        has_start = ~is_equal(values, pc.filter(start_trimmed, has_content))
        has_end = ~is_equal(values, pc.utf8_rtrim(values, PADDING_CHARACTERS))
        trims_start = not _has_uniform_padding(has_start, counts) and not _is_indented(values, has_start)
        trims_end = not _has_uniform_padding(has_end, counts)
        return cls(column, trims_start, trims_end) if trims_start or trims_end else None

    def describe_rule(self, column_names: Sequence[str]) -> str:
        side = "around" if self.trims_start and self.trims_end else "before" if self.trims_start else "after"
        return f"padding in {column_names[self.column]}: whitespace {side} a value -> removed"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        trimmed = pc.utf8_rtrim(values, PADDING_CHARACTERS) if self.trims_end else values
        if self.trims_start:
            start_trimmed = pc.utf8_ltrim(trimmed, PADDING_CHARACTERS)
            indices = np.flatnonzero(~is_equal(trimmed, start_trimmed))
            indices = indices[~matches_pattern(trimmed.take(indices), PREFORMATTED_PATTERN)]
            if len(indices):
                trimmed = replace_rows(trimmed, indices, start_trimmed.take(indices))
        return pc.if_else(pc.equal(pc.utf8_ltrim(values, BLANK_CHARACTERS), ""), values, trimmed)


def _has_uniform_padding(is_padded: Array, counts: Array) -> bool:
    return bool(
        counts[is_padded].sum() >= MIN_PADDED_CELL_FRACTION * counts.sum()
        and is_padded.mean() >= MIN_PADDED_VALUE_FRACTION
    )


def _is_indented(values: pa.Array, has_start: Array) -> bool:
    """Return whether the leading whitespace of `values`, where `has_start`, marks levels or paragraphs."""
    if not has_start.any():
        return False
    padded = pc.filter(values, has_start)
    contents = pc.utf8_ltrim(padded, PADDING_CHARACTERS)
    if pc.all(pc.starts_with(padded, IDEOGRAPHIC_SPACE)).as_py() and matches_pattern(padded, "。").any():
        return True
    widths = np.unique(get_lengths(padded) - get_lengths(contents))
    has_step = widths[0] > 1 or pc.all(pc.starts_with(padded, "\t")).as_py()
    has_levels = has_step and len(widths) > 1 and not (widths % widths[0]).any()
    # Unlike indentation, padding gives duplicates of unpadded values and also occurs as a suffix.
    return bool(
        has_levels
        and 2 * to_numpy(pc.is_in(contents, values)).sum() < len(contents)
        and is_equal(values, pc.utf8_rtrim(values, PADDING_CHARACTERS)).all()
    )


@dataclass(frozen=True)
class SpecialSpaceRule:
    """Replaces a non-breaking or fixed-width space by a plain one.

    Attributes:
        keeps_typography: Whether such a space stays beside a digit or French punctuation.
    """

    name: ClassVar[str] = "nbsp"
    column: int
    keeps_typography: bool
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> SpecialSpaceRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if no inner space is plain."""
        has_special = matches_non_ascii(values, _SPECIAL_SPACE)
        if not has_special.any():
            return cls(column, keeps_typography=False)
        if not to_numpy(pc.match_substring(values, " ")).any():
            return None
        special_count = matches_pattern(values, _TYPOGRAPHIC_SPACE).sum()
        plain_count = matches_pattern(values, _TYPOGRAPHIC_CONTEXT.format(" ")).sum()
        other_count = has_special.sum() - special_count
        # Stray spaces would also occur between words.
        return cls(column, bool(special_count > other_count and 2 * special_count > plain_count))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"nbsp in {column_names[self.column]}: a non-breaking or fixed-width space -> a plain space"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return rewrite_selected(values, matches_non_ascii(values, _SPECIAL_SPACE), self._rewrite_value)

    def _rewrite_value(self, value: str) -> str:
        def replace_space(match: re.Match[str]) -> str:
            context = value[max(match.start() - 1, 0) : match.end() + 1]
            return match[0] if self.keeps_typography and re.search(_TYPOGRAPHIC_SPACE, context) else " "

        return re.sub(f"{_SPECIAL_SPACE}+", replace_space, value)


@dataclass(frozen=True)
class RepeatedSpaceRule:
    """Replaces several spaces between two words by one.

    Attributes:
        keeps_sentence_spacing: Whether the spaces after a sentence stay.
        replaces_tabs: Whether a tab counts as repeated spaces. Otherwise it is a delimiter.
        kept_values: Sampled values that never have single spaces, and recur or are among many that do.
    """

    name: ClassVar[str] = "spacing"
    column: int
    keeps_sentence_spacing: bool
    replaces_tabs: bool
    kept_values: tuple[str, ...]
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> RepeatedSpaceRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if spaces align its fields."""
        lengths = get_lengths(values)
        is_prose = bool(lengths.mean() >= MIN_PROSE_LENGTH)
        is_repeated = _has_repeated_space(values)
        if not is_repeated.any():
            return cls(column, is_prose, replaces_tabs=False, kept_values=())
        repeated = pc.filter(values, is_repeated)
        has_plain_form = to_numpy(pc.is_in(pc.replace_substring_regex(repeated, r"[ \t]+", " "), values))
        is_fixed_width = np.bincount(lengths).max() >= MIN_FIXED_WIDTH_FRACTION * len(values) and bool(
            (lengths[is_repeated] == np.bincount(lengths).argmax()).all()
        )
        has_padded_fields = pc.all(pc.ends_with(repeated, "  ")).as_py()
        if is_fixed_width or has_padded_fields or 2 * (~has_plain_form).sum() > len(values):
            return None
        has_tab = to_numpy(pc.match_substring(repeated, "\t"))
        replaces_tabs = bool(2 * has_plain_form[has_tab].sum() > has_tab.sum())
        is_recurring_only_form = ~has_plain_form & (counts[is_repeated] > 1)
        has_many_recurring = is_recurring_only_form.sum() >= max(
            MIN_RECURRING_VALUES, MIN_RECURRING_FRACTION * len(repeated)
        )
        kept_values = pc.filter(
            repeated, ~has_plain_form if has_many_recurring else is_recurring_only_form
        ).to_pylist()
        if len(kept_values) > MAX_KEPT_VALUES:
            return None
        return cls(column, is_prose, replaces_tabs, tuple(sorted(kept_values)))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"spacing in {column_names[self.column]}: repeated spaces between words -> one space"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        is_selected = _has_repeated_space(values)
        if not is_selected.any():
            return values
        repeated = pc.filter(values, is_selected)
        is_kept = to_numpy(pc.is_in(repeated, to_string_array(self.kept_values)))
        is_selected[np.flatnonzero(is_selected)] = ~is_kept & ~matches_pattern(repeated, PREFORMATTED_PATTERN)
        previous = r"[^\s.!?]" if self.keeps_sentence_spacing else r"\S"
        spaces = r"[ \t]+" if self.replaces_tabs else " {2,}"
        pattern = re.compile(rf"(?<={previous}){spaces}(?=\S)")
        return rewrite_selected(values, is_selected, lambda value: pattern.sub(" ", value))


def _has_repeated_space(values: pa.Array) -> Array:
    return matches_pattern(values, _REPEATED_SPACE).copy()
