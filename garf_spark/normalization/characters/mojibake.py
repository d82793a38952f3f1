"""The rules for text that was decoded with the wrong encoding."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, to_numpy
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.normalization.rewriting import matches_non_ascii, rewrite_selected
from garf_spark.value_rules.text import get_lengths, matches_pattern

# ftfy takes about 50 microseconds a value, and all passes and partitions process the same values.
MAX_CACHED_VALUES = 50_000
WESTERN_ENCODINGS = ("latin-1", "sloppy-windows-1252")
# The encodings whose bytes may have been decoded with a Western one.
LEGACY_ENCODINGS = (
    *(f"cp{number}" for number in (437, 850, 866, 874, 932, 936, 949, 950, 1250, 1251, *range(1253, 1258))),
    "iso-8859-2",
    "koi8-r",
    "macroman",
)
# A shorter value can equal the transcoding of another by chance.
MIN_TRANSCODED_LENGTH = 4
# Bounds the time for free text.
MAX_TRANSCODED_LENGTH = 100

# A C1 control character, or a sequence whose byte A0 was replaced by a plain space or trimmed.
_INCOMPLETE_SEQUENCE = r"[\x{80}-\x{9f}]|[ÃÂÅ] |[a-z]Ã$"
# The letters of alphabets. ftfy detects the mojibake of all later scripts, which has 3 bytes a character.
_ALPHABET_LETTER = re.compile("(?=\\w)[\xc0-\u06ff\u1e00-\u1fff]")


@dataclass(frozen=True)
class MojibakeRule:
    """Restores UTF-8 text that was decoded, once or repeatedly, with a single-byte encoding.

    Attributes:
        alphabet: The column's non-ASCII letters. A value that ftfy does not detect is restored to these only.
    """

    name: ClassVar[str] = "mojibake"
    column: int
    alphabet: str
    support: int = 0

    @classmethod
    def from_values(cls, column: int, values: pa.Array, counts: Array) -> MojibakeRule:
        """Learn the rule from distinct `values` and `counts`."""
        non_ascii = values.filter(pc.invert(pc.string_is_ascii(values)))
        restored = cls(column, "").rewrite_values(non_ascii)
        intact = pc.filter(restored, ~_match_mojibake_pattern(restored))
        characters = "".join(set("".join(intact.to_pylist())))
        letters = _ALPHABET_LETTER.findall(characters + characters.swapcase())
        return cls(column, "".join(sorted(set(letters))))

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f"mojibake in {column_names[self.column]}: UTF-8 decoded with another encoding -> its text"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        return rewrite_selected(values, _match_mojibake_pattern(values), self._rewrite_value)

    def _rewrite_value(self, value: str) -> str:
        restored = _fix_encoding(value)
        for candidate in _decode_as_utf8(restored):
            is_known = all(character.isascii() or character in self.alphabet for character in candidate)
            if is_known and not _has_irregular_case(candidate):
                return self._rewrite_value(candidate)
        return restored


@cache
def _get_single_byte_encodings() -> Sequence[str]:
    """Return the encodings that ftfy considers. Importing it registers those that define every byte."""
    from ftfy.chardata import CHARMAP_ENCODINGS

    return tuple(CHARMAP_ENCODINGS)


@cache
def _build_mojibake_pattern() -> str:
    """Return a regular expression for the values that have a UTF-8 sequence in a single-byte encoding."""
    alternatives = [_INCOMPLETE_SEQUENCE]
    for encoding in _get_single_byte_encodings():
        tails, *leads = (
            bytes(range(start, stop)).decode(encoding)
            for start, stop in ((0x80, 0xC0), (0xC2, 0xE0), (0xE0, 0xF0), (0xF0, 0xF5))
        )
        template = "(?:[{1}]|(?:[{2}]|[{3}][{0}])[{0}])[{0}]"
        sequence = template.format(tails, *leads)
        # In other encodings, a sequence is also a pair of ordinary letters, so the whole value must be UTF-8.
        context = rf"(?:[\x00-\x7f]|{template.format(f'{tails} ', *leads)})*"
        alternatives.append(sequence if encoding in WESTERN_ENCODINGS else f"^{context}{sequence}{context}$")
    return "|".join(alternatives)


def _match_mojibake_pattern(values: pa.Array) -> Array:
    # The second pattern takes milliseconds to compile.
    result = matches_non_ascii(values, rf"[^\x00-\x7f]{{2}}|{_INCOMPLETE_SEQUENCE}")
    indices = np.flatnonzero(result)
    if len(indices):
        result[indices] = matches_pattern(values.take(indices), _build_mojibake_pattern())
    return result


@lru_cache(MAX_CACHED_VALUES)
def _fix_encoding(value: str) -> str:
    """Return `value` as ftfy restores it, or unchanged if the result is incomplete or implausible."""
    import ftfy
    from ftfy.badness import is_bad

    untrimmed = re.sub("(?<=[a-z]Ã)$", "\xa0", value)
    restored: str = ftfy.fix_encoding(untrimmed, replace_lossy_sequences=False)
    is_plausible = not is_bad(restored) and not _has_irregular_case(restored, original=value)
    return restored if restored != untrimmed and is_plausible and "\ufffd" not in restored else value


def _decode_as_utf8(value: str) -> Iterator[str]:
    """Yield each text whose UTF-8 bytes give `value` in a single-byte encoding, in one step or several."""
    for encoding in () if value.isascii() else _get_single_byte_encodings():
        try:
            text = value.encode(encoding).decode()
        except UnicodeError:
            continue
        yield text
        yield from _decode_as_utf8(text)


def _has_irregular_case(text: str, original: str = "") -> bool:
    """Return whether a letter of `text` that `original` lacks has the wrong case, as in `IRMàMARIA`."""
    for index, letter in enumerate(text):
        if letter.isascii() or letter in original or letter == "ß":
            continue
        before = text[max(index - 2, 0) : index]
        after = text[index + 1 : index + 2]
        is_latin = letter < "\u0370"
        if is_latin and letter.islower() and before.isupper() and before.isalpha() and len(before) == 2:
            if not after.islower():
                return True
        elif is_latin and letter.isupper() and before[-1:].islower() and not after.isalpha():
            return True
    return False


@dataclass(frozen=True)
class CodePageRewrite(ValueRewrite):
    """Restores a value that has the wrong code points: `Ìîñêâà`, or `Москва` with a Latin `a`."""

    name: ClassVar[str] = "encoding"


def learn_code_page_rewrites(column: int, values: pa.Array, counts: Array) -> list[CodePageRewrite]:
    """Return a rewrite for each of the distinct `values` whose transcoding is a more frequent value.

    Args:
        column: The index of the column.
        values: Its distinct values.
        counts: The number of cells of each value.
    """
    is_candidate = ~to_numpy(pc.string_is_ascii(values)) & (get_lengths(values) <= MAX_TRANSCODED_LENGTH)
    count_by_value = dict(
        zip(pc.filter(values, is_candidate).to_pylist(), counts[is_candidate].tolist(), strict=True)
    )
    targets = [value for value, count in count_by_value.items() if count > 1 and "\n" not in value]
    if not targets:
        return []
    import ftfy.bad_codecs  # noqa: F401 (registers the encodings that define every byte)

    rewrites = {}
    for encoding, western_encoding in product(LEGACY_ENCODINGS, WESTERN_ENCODINGS):
        # One call transcodes all values, since no multi-byte sequence contains a line feed.
        sources = "\n".join(targets).encode(encoding, "replace").decode(western_encoding).split("\n")
        for source, target in zip(sources, targets, strict=True):
            count = count_by_value.get(source, 0)
            if (
                0 < count < count_by_value[target]
                and len(source) >= MIN_TRANSCODED_LENGTH
                and "?" not in source
            ):
                rewrites[source] = CodePageRewrite(column, source, target, count)
    return list(rewrites.values())
