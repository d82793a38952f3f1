"""The rules for aliases, abbreviations, dates and letter case that corrected rows can show."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, replace_rows, to_numpy, to_string_array
from garf_spark.normalization.aliases.rules import AbbreviationRule
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.normalization.rewriting import rewrite_selected
from garf_spark.normalization.value_formats.dates import DateFormatRule
from garf_spark.value_rules.text import get_lengths

# All rules of this package share one name, so that the user can list or reject them together.
EXAMPLE_RULE_NAME = "example"
UPPER_CASE = "upper"
LOWER_CASE = "lower"
MIXED_CASE = "mixed"
# A word, with a possessive ending. It includes digits, so that the suffix of `5th` is not capitalized.
WORD_REGEX = re.compile(r"[^\W_]+(?:['’][sS]\b)?")


@dataclass(frozen=True)
class ExampleAliasRule(ValueRewrite):
    """Replaces a whole value. `new_value` is blank for a placeholder."""

    name: ClassVar[str] = EXAMPLE_RULE_NAME


@dataclass(frozen=True)
class ExampleAbbreviationRule(AbbreviationRule):
    name: ClassVar[str] = EXAMPLE_RULE_NAME


@dataclass(frozen=True)
class ExampleDateRule(DateFormatRule):
    name: ClassVar[str] = EXAMPLE_RULE_NAME


@dataclass(frozen=True)
class NotationRule:
    """Writes the entities of a standard, such as countries, in one `notation` by a lookup table."""

    name: ClassVar[str] = EXAMPLE_RULE_NAME
    column: int
    notation: str
    old_values: tuple[str, ...]
    new_values: tuple[str, ...]
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return (
            f"{self.name} in {column_names[self.column]}: standard notation {self.notation}, "
            f'as in "{self.old_values[0]}" -> "{self.new_values[0]}"'
        )

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        matches = find_indices(values, to_string_array(self.old_values))
        indices = np.flatnonzero(matches >= 0)
        return replace_rows(values, indices, to_string_array(self.new_values).take(matches[indices]))


@dataclass(frozen=True)
class LetterCaseRule:
    """Converts the values in `source_case` to `target_case`. A mixed target capitalizes each word.

    Attributes:
        min_length: The length of the shortest value that is converted.
        irregular_words: The words of a mixed target that are not capitalized regularly: `of`, `McCoy`.
    """

    name: ClassVar[str] = EXAMPLE_RULE_NAME
    column: int
    source_case: str
    target_case: str
    min_length: int = 1
    irregular_words: tuple[str, ...] = ()
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        target = "title" if self.target_case == MIXED_CASE else self.target_case
        return f"{self.name} in {column_names[self.column]}: {self.source_case} case -> {target} case"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        is_selected = (classify_cases(values) == self.source_case) & (get_lengths(values) >= self.min_length)
        if self.target_case != MIXED_CASE:
            return pc.if_else(is_selected, pc.call_function(f"utf8_{self.target_case}", [values]), values)
        form_by_word = {word.lower(): word for word in self.irregular_words}

        def format_word(match: re.Match[str]) -> str:
            word = form_by_word.get(match[0].lower(), match[0].capitalize())
            return word if match.start() else word[0].upper() + word[1:]

        return rewrite_selected(values, is_selected, lambda value: WORD_REGEX.sub(format_word, value))


def classify_cases(values: pa.Array) -> Array:
    """Return UPPER_CASE, LOWER_CASE or MIXED_CASE for each of `values`."""
    masks = [to_numpy(pc.utf8_is_upper(values)), to_numpy(pc.utf8_is_lower(values))]
    return np.select(masks, [UPPER_CASE, LOWER_CASE], MIXED_CASE)
