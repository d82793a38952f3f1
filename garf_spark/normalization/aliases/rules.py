"""The rule types for aliases of whole values and for abbreviated tokens."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, find_indices, replace_rows, to_numpy, to_string_array
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.value_rules.text import matches_pattern, replace_pattern

# The letters and marks of the alphabetic scripts. Unlike `\pL`, it is valid in both RE2 and Python.
LETTER = "[A-Za-zÀ-\u1fff]"
# A run of letters, with the marks of an abbreviation if it has any: `St`, `St.`, `C/`, `V.le`.
TOKEN = rf"{LETTER}+(?:\.{LETTER}+)*[./]?"

# The contexts of a token. Models store these names.
WORD = "word"
NO_WORD = "no word"
STEM = "stem"
NUMBER = "number"
END = "end"
PRECEDING_PATTERNS = {WORD: rf"{LETTER}\.?[ -]", NO_WORD: "^|[0-9,;:] |[(]", STEM: LETTER}
FOLLOWING_PATTERNS = {WORD: f"[ -]{LETTER}", NUMBER: " [0-9#]", END: "$|[,;:)]"}
_PRECEDING_TEXTS = {WORD: "after a word", NO_WORD: "as the first word", STEM: "as the ending of a word"}
_FOLLOWING_TEXTS = {WORD: "before a word", NUMBER: "before a number", END: "at the end"}


@dataclass(frozen=True)
class AliasRule(ValueRewrite):
    """Replaces a whole value by another name of the same entity."""

    name: ClassVar[str] = "alias"


@dataclass(frozen=True)
class AbbreviationRule:
    """Expands or abbreviates a token in one context, so that `Oak St` changes and `St Louis` does not.

    Attributes:
        column: The index of the column.
        old_token: The text to replace.
        new_token: Its replacement.
        preceded_by: A key of PRECEDING_PATTERNS.
        followed_by: A key of FOLLOWING_PATTERNS.
        support: The number of sampled cells that the rule rewrites.
        next_words: If not empty, the only words before which the token is replaced.
        excluded_values: The values in which `old_token` is the correct spelling.
    """

    name: ClassVar[str] = "abbreviation"
    column: int
    old_token: str
    new_token: str
    preceded_by: str
    followed_by: str
    support: int = 0
    next_words: tuple[str, ...] = ()
    excluded_values: tuple[str, ...] = ()

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return (
            f'{self.name} in {column_names[self.column]}: "{self.old_token}" -> "{self.new_token}" '
            f"{_PRECEDING_TEXTS[self.preceded_by]}, {_FOLLOWING_TEXTS[self.followed_by]}"
        )

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        indices = self.find_matches(values)
        if not len(indices):
            return values
        rewritten = replace_pattern(values.take(indices), self._build_pattern(), rf"\1{self.new_token}\2")
        return replace_rows(values, indices, rewritten)

    def find_matches(self, values: pa.Array) -> Array:
        """Return the indices of the `values` that the rule rewrites."""
        indices = np.flatnonzero(to_numpy(pc.match_substring(values, self.old_token)))
        candidates = values.take(indices)
        is_included = find_indices(candidates, to_string_array(self.excluded_values)) < 0
        result: Array = indices[is_included & matches_pattern(candidates, self._build_pattern())]
        return result

    def _build_pattern(self) -> str:
        following = FOLLOWING_PATTERNS[self.followed_by]
        if self.next_words:
            following = f"[ -](?:{'|'.join(self.next_words)})(?:$|[^{LETTER[1:]})"
        return f"({PRECEDING_PATTERNS[self.preceded_by]}){re.escape(self.old_token)}({following})"
