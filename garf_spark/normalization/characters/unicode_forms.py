"""The rules for invisible characters, decomposed letters and HTML entities."""

from __future__ import annotations

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html.entities import html5
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.normalization.rewriting import (
    DIRECTIONAL_MARKS,
    INVISIBLE_CHARACTERS,
    matches_non_ascii,
    rewrite_selected,
)
from garf_spark.value_rules.text import is_equal, matches_pattern

_INVISIBLE = f"[{INVISIBLE_CHARACTERS}]"
# Thai, Lao, Tibetan, Myanmar and Khmer, which separate words by a zero-width space.
_UNSPACED_SCRIPT = "[\u0e00-\u109f\u1780-\u17ff]"
# Everything but Latin, Greek, Cyrillic, Armenian, punctuation and CJK: a joiner may shape it.
_JOINING_CHARACTER = "[^\x00-\u058f\u1e00-\u206f\u3000-\ud7ff]"
# A soft hyphen after a UTF-8 lead byte is a part of mojibake that was not restored.
_ALWAYS_STRAY = re.compile("(?<![ÃÄÅÐÑ])\xad|[\u2060\ufeff]")
_STRAY_ZERO_WIDTH_SPACE = re.compile(f"(?<!{_UNSPACED_SCRIPT})\u200b|\u200b(?!{_UNSPACED_SCRIPT})")
_STRAY_JOINER = re.compile(f"(?<!{_JOINING_CHARACTER})[\u200c\u200d](?!{_JOINING_CHARACTER})")
_RIGHT_TO_LEFT_CLASSES = frozenset(("R", "AL", "AN", "RLO"))
# Without digits, punctuation or left-to-right letters, a mark at either end does not change the display.
_RIGHT_TO_LEFT_WORD_CLASSES = frozenset(("R", "AL", "NSM", "WS"))

# Accents, Arabic hamza, Indic vowel signs, Hangul vowels and finals, and kana voicing marks.
_COMPOSABLE = "[\u0300-\u036f\u0653-\u0655\u093c\u09be-\u0ddf\u102e\u1161-\u11c2\u3099\u309a]"
# NFC replaces these ideographs by others, although names distinguish them.
_COMPATIBILITY_IDEOGRAPH = re.compile("[\uf900-\ufaff\U0002f800-\U0002fa1f]")

_ENTITY = re.compile(r"&(?:amp;)*(#\d{2,6}|#[xX][0-9a-fA-F]{2,5}|[A-Za-z][A-Za-z0-9]{1,9});")
_MARKUP = r"</[A-Za-z]|<[A-Za-z][^<>]*/>|<(?:br|p|img|a)\b"
_ESCAPED_ASCII = "&<>\"'"


@dataclass(frozen=True)
class InvisibleCharacterRule:
    """Removes zero-width characters and soft hyphens where they do not affect the text."""

    name: ClassVar[str] = "invisible"
    column: int
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> InvisibleCharacterRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if it would change them all."""
        rule = cls(column)
        return rule if is_equal(values, rule.rewrite_values(values)).any() else None

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"invisible in {column_names[self.column]}: a zero-width character or soft hyphen -> removed"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return rewrite_selected(values, matches_non_ascii(values, _INVISIBLE), _remove_invisible)


def _remove_invisible(value: str) -> str:
    result = _ALWAYS_STRAY.sub("", value)
    unmarked = re.sub(f"[{DIRECTIONAL_MARKS}]", "", result)
    classes = set(map(unicodedata.bidirectional, unmarked))
    is_redundant = classes <= _RIGHT_TO_LEFT_WORD_CLASSES and result.strip(DIRECTIONAL_MARKS) == unmarked
    if is_redundant or _RIGHT_TO_LEFT_CLASSES.isdisjoint(classes):
        result = unmarked
    result = _STRAY_JOINER.sub("", _STRAY_ZERO_WIDTH_SPACE.sub("", result))
    return value if result == value else _remove_invisible(result)


@dataclass(frozen=True)
class CompositionRule:
    """Composes a letter and its combining marks into one character (NFC)."""

    name: ClassVar[str] = "unicode"
    column: int
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> CompositionRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if most are decomposed."""
        rule = cls(column)
        composed = rule.rewrite_values(values)
        is_decomposed = ~is_equal(values, composed)
        if not is_decomposed.any():
            return rule
        other_values = pc.filter(values, ~is_decomposed).to_pylist()
        composed_count = sum(not unicodedata.is_normalized("NFD", value) for value in other_values)
        return rule if 2 * composed_count >= is_decomposed.sum() else None

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"unicode in {column_names[self.column]}: a letter with combining marks -> its composed form"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return rewrite_selected(values, matches_non_ascii(values, _COMPOSABLE), _compose_letters)


def _compose_letters(value: str) -> str:
    composed = unicodedata.normalize("NFC", value)
    # NFC also reorders marks and decomposes some Indic letters, neither of which shortens the value.
    return composed if len(composed) < len(value) and not _COMPATIBILITY_IDEOGRAPH.search(value) else value


@dataclass(frozen=True)
class EntityRule:
    """Decodes the HTML entities of the characters that the column mostly has unescaped.

    Attributes:
        characters: The characters whose entities are decoded.
    """

    name: ClassVar[str] = "entity"
    column: int
    characters: str
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> EntityRule | None:
        """Learn the rule from distinct `values` and `counts`. Return None if it holds markup."""
        candidates = pc.filter(values, matches_pattern(values, "[&<>\"']|[^\\x00-\\x7f]"))
        if not len(candidates) or matches_pattern(candidates, _MARKUP).any():
            return None
        text = "".join(candidates.to_pylist())
        escaped_counts = Counter(map(_decode_entity, _ENTITY.finditer(text)))
        plain_text = _ENTITY.sub("", text)
        characters = {
            character
            for character in set(plain_text)
            if (character in _ESCAPED_ASCII or "\xa0" < character < "\u0180" or character in escaped_counts)
            and (
                character not in escaped_counts
                or 2 * plain_text.count(character) >= escaped_counts[character]
            )
        }
        return cls(column, "".join(sorted(characters | {"\xa0"})))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"entity in {column_names[self.column]}: an HTML entity such as &amp; -> its character"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return rewrite_selected(values, matches_pattern(values, _ENTITY.pattern), self._rewrite_value)

    def _rewrite_value(self, value: str) -> str:
        def replace_entity(match: re.Match[str]) -> str:
            character = _decode_entity(match)
            return character if len(character) == 1 and character in self.characters else match[0]

        # A value that consists of one entity is data about that entity.
        if _ENTITY.fullmatch(value) or re.search(_MARKUP, value):
            return value
        result = _ENTITY.sub(replace_entity, value)
        return value if result == value else self._rewrite_value(result)


def _decode_entity(match: re.Match[str]) -> str:
    """Return the character of the entity `match`, or its text if HTML does not define it."""
    name = match[1]
    return html.unescape(f"&{name};") if name.startswith("#") else html5.get(f"{name};", match[0])
