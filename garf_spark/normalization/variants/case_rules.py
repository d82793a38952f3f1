"""The rules that convert a value to the case of its column."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, replace_rows, to_numpy, to_string_array
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.normalization.rewriting import rewrite_selected
from garf_spark.normalization.variants.letter_case import (
    MAX_SYMBOL_LENGTH,
    WORD,
    CaseStyle,
    fold_case,
    is_regular_case,
    match_styles,
)
from garf_spark.value_rules.text import is_placeholder, matches_pattern


@dataclass(frozen=True)
class CaseRewrite(ValueRewrite):
    """Replaces a value by the form in another case that the column has."""

    name: ClassVar[str] = "case"


@dataclass(frozen=True)
class CodeCaseRule:
    """Converts codes or email addresses to the one case that most of them have.

    Attributes:
        style: `upper` or `lower`.
        pattern: The regular expression that a value must match.
        kept_values: Values that the rule does not change.
    """

    name: ClassVar[str] = "case"
    column: int
    style: str
    pattern: str
    kept_values: tuple[str, ...]
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        subject = "an email address" if "@" in self.pattern else "a code"
        return f"case in {column_names[self.column]}: {subject} -> {self.style} case"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        converted = pc.ascii_upper(values) if self.style == CaseStyle.UPPER else pc.ascii_lower(values)
        indices = np.flatnonzero(to_numpy(pc.not_equal(values, converted)))
        if not len(indices):
            return values
        candidates = values.take(indices)
        indices = indices[matches_pattern(candidates, self.pattern) & ~_is_kept(candidates, self.kept_values)]
        return replace_rows(values, indices, converted.take(indices))


@dataclass(frozen=True)
class WordCaseRule:
    """Gives each word of a value in one style the case that it has in the column's other values.

    A value changes only if all its words can be restored.

    Attributes:
        source_style: The style of the values that change.
        target_style: The column's convention.
        first_words: The known words at the start of a value.
        later_words: The known words at other positions.
        min_unknown_length: From this length, an unknown word follows the convention. With 0, none does.
        irregular_pattern: A regular expression for the unknown words, in upper case, that never do.
        kept_values: Values that the rule does not change.
    """

    name: ClassVar[str] = "case"
    column: int
    source_style: str
    target_style: str
    first_words: tuple[str, ...]
    later_words: tuple[str, ...]
    min_unknown_length: int
    irregular_pattern: str
    kept_values: tuple[str, ...]
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        name = column_names[self.column]
        return f"case in {name}: a value in {self.source_style} case -> the case of the column's words"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        is_selected = match_styles(values)[CaseStyle(self.source_style)].copy()
        indices = np.flatnonzero(is_selected)
        is_selected[indices] = ~_is_kept(values.take(indices), self.kept_values)
        return rewrite_selected(values, is_selected, self._rewrite_value)

    @cached_property
    def _vocabularies(self) -> list[dict[str, str]]:
        return [{fold_case(word): word for word in words} for words in (self.first_words, self.later_words)]

    def _rewrite_value(self, value: str) -> str:
        words = WORD.findall(value)
        if not is_regular_case(value) or all(len(word) <= MAX_SYMBOL_LENGTH for word in words):
            return value
        restored = []
        for index, word in enumerate(words):
            known_word = self._vocabularies[index > 0].get(fold_case(word))
            # The key ignores accents and `ß`, which only upper case loses.
            if known_word and self.source_style != CaseStyle.UPPER and known_word.lower() != word.lower():
                return value
            # A single unknown word of up to MAX_SYMBOL_LENGTH + 1 letters may be an acronym.
            is_short = len(words) == 1 and len(word) <= MAX_SYMBOL_LENGTH + 1
            new_word = known_word or (None if is_short else self._convert_unknown_word(word))
            if new_word is None:
                return value
            restored.append(new_word)
        new_words = iter(restored)
        return WORD.sub(lambda _: next(new_words), value)

    def _convert_unknown_word(self, word: str) -> str | None:
        if word.lower() == word.upper():
            return word
        if not 0 < self.min_unknown_length <= len(word) or re.search(self.irregular_pattern, word.upper()):
            return None
        if self.target_style == CaseStyle.MIXED:
            return word.capitalize()
        return word.upper() if self.target_style == CaseStyle.UPPER else word.lower()


def _is_kept(values: pa.Array, kept_values: Sequence[str]) -> Array:
    result: Array = to_numpy(pc.is_in(values, to_string_array(kept_values))) | is_placeholder(values)
    return result
