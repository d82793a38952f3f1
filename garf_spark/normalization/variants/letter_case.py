"""Classifies and compares the case of values, in any script."""

from __future__ import annotations

import re
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.normalization.rewriting import rewrite_selected
from garf_spark.value_rules.text import UNIT_SYMBOL_PATTERN

# In a word of at most this length, case may carry meaning: `us` and `US`, `Co` and `CO`.
MAX_SYMBOL_LENGTH = 3
WORD = re.compile(r"[^\W\d_](?:['’]?[^\W\d_]|[\u0300-\u036f])*")

# Upper case merges the Turkish dotted and dotless i, and drops Greek accents.
_FOLDED_LETTERS = str.maketrans("ıάέήίόύώϊϋ", "iαεηιουωιυ", "\u0307\u0301\u0308")
_TURKISH_LOWER_CASE = str.maketrans("Iİ", "ıi")
_UNIT = re.compile(UNIT_SYMBOL_PATTERN)


class CaseStyle(StrEnum):
    """The case of all letters of a value. Models store these values."""

    MIXED = "mixed"
    UPPER = "upper"
    LOWER = "lower"


def get_style(value: str) -> CaseStyle:
    """Return the style of `value`, which has a cased letter. `ß` also occurs in upper case."""
    if value.islower():
        return CaseStyle.LOWER
    return CaseStyle.UPPER if value.replace("ß", "").isupper() else CaseStyle.MIXED


def match_styles(values: pa.Array) -> dict[CaseStyle, Array]:
    """Return, per style, whether each of `values` has it. A value without a cased letter has none."""
    is_lower = to_numpy(pc.utf8_is_lower(values))
    is_upper = to_numpy(pc.utf8_is_upper(pc.replace_substring(values, "ß", "")))
    has_capital = to_numpy(pc.not_equal(values, pc.utf8_lower(values)))
    return {CaseStyle.MIXED: has_capital & ~is_upper, CaseStyle.UPPER: is_upper, CaseStyle.LOWER: is_lower}


def fold_case(value: str) -> str:
    """Return a key that all forms of `value` in another case share."""
    return value.casefold().translate(_FOLDED_LETTERS)


def fold_values(values: pa.Array) -> pa.Array:
    """Return `fold_case` of each of `values`."""
    is_non_ascii = np.logical_not(to_numpy(pc.string_is_ascii(values)))
    return rewrite_selected(pc.ascii_lower(values), is_non_ascii, fold_case)


def is_case_variant(left: str, right: str) -> bool:
    """Return whether `left` and `right`, of one key, differ only in case, unlike `Maße` and `Masse`."""
    return (
        left.lower() == right.lower()
        or left.translate(_TURKISH_LOWER_CASE).lower() == right.translate(_TURKISH_LOWER_CASE).lower()
        or (get_style(left) is CaseStyle.UPPER) != (get_style(right) is CaseStyle.UPPER)
    )


def is_regular_case(value: str) -> bool:
    """Return whether a case conversion could have produced `value`, unlike `McDonald` or `van der Berg`."""
    capitalized_tokens = " ".join(token.capitalize() for token in value.split(" "))
    return get_style(value) is not CaseStyle.MIXED or value in (
        value.title(),
        value.capitalize(),
        capitalized_tokens,
    )


def find_differing_words(left: str, right: str) -> list[tuple[str, str]]:
    """Return the pairs of words in which `left` and its case variant `right` differ."""
    word_pairs = zip(WORD.findall(left), WORD.findall(right), strict=False)
    return [(left_word, right_word) for left_word, right_word in word_pairs if left_word != right_word]


def is_unit_pair(left: str, right: str) -> bool:
    """Return whether `left` and `right` differ only in symbols that are both units, as `mW` and `MW`."""
    return all(
        _UNIT.fullmatch(left_word) and _UNIT.fullmatch(right_word)
        for left_word, right_word in find_differing_words(left, right)
    )


def is_symbol_pair(left: str, right: str) -> bool:
    """Return whether `left` has only short words, or differs from `right` only in single letters."""
    return all(len(word) <= MAX_SYMBOL_LENGTH for word in WORD.findall(left)) or all(
        len(word) == 1 for word, _ in find_differing_words(left, right)
    )
