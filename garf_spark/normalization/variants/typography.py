"""Learns the rules for curly quotes, dashes and full-width characters."""

from __future__ import annotations

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.normalization.rewriting import rewrite_selected
from garf_spark.value_rules.text import matches_pattern

# The distance from an ASCII character to its full-width form.
FULL_WIDTH_OFFSET = 0xFEE0
# A dash is a variant of the hyphen if this fraction of the values with one also occurs with a hyphen.
MIN_DASH_PAIR_FRACTION = 0.5
# The minimum number of distinct values with a character class. Fewer may be transliterations.
MIN_VARIANT_VALUES = 3
# The column's form of a character has this many times the distinct values of the other form.
MIN_CONVENTION_RATIO = 1.5

_CJK_CHARACTER = "[\u3040-\u9fff\uac00-\ud7af]"
_APOSTROPHE_OUTSIDE_WORD = r"(?:^|\PL)'|'(?:\PL|$)"


def _widen_characters(characters: str) -> str:
    return "".join(chr(ord(character) + FULL_WIDTH_OFFSET) for character in characters)


_ALPHANUMERIC = string.ascii_letters + string.digits + "-"
_SYMBOLS = string.punctuation.replace("-", "")
# Per class: the typographic characters, and the plain character for each.
_CHARACTER_CLASSES = {
    "curly apostrophes": ("‘’", "''"),
    "curly quotes": ("“”„", '"""'),
    "Unicode hyphens": ("\u2010\u2011\u2212", "---"),
    "dashes": ("\u2012–—", "---"),
    "full-width letters and digits": (_widen_characters(_ALPHANUMERIC), _ALPHANUMERIC),
    "full-width punctuation": (_widen_characters(_SYMBOLS), _SYMBOLS),
}
PLAIN_CHARACTERS = str.maketrans(
    "\u3000´«»" + "".join(typographic for typographic, _ in _CHARACTER_CLASSES.values()),
    ' \'""' + "".join(plain for _, plain in _CHARACTER_CLASSES.values()),
)


@dataclass(frozen=True)
class TypographyRule:
    """Replaces each of `old_characters` by the one at its index in `new_characters`.

    Attributes:
        label: The name of the old characters, for the rule's text.
    """

    name: ClassVar[str] = "typography"
    column: int
    label: str
    old_characters: str
    new_characters: str
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        target = "plain ones" if self.new_characters.isascii() else self.new_characters
        return f"typography in {column_names[self.column]}: {self.label} -> {target}"

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        table = str.maketrans(self.old_characters, self.new_characters)
        is_selected = matches_pattern(values, _build_class_pattern(self.old_characters))
        return rewrite_selected(values, is_selected, lambda value: value.translate(table))


def learn_typography_rules(column: int, values: pa.Array) -> Iterator[TypographyRule]:
    """Yield a rule for each class of characters that most of the distinct `values` have in another form."""
    non_ascii = values.filter(pc.invert(pc.string_is_ascii(values)))
    if not matches_pattern(non_ascii, _build_class_pattern("".join(map(chr, PLAIN_CHARACTERS)))).any():
        return
    for label, (typographic, plain) in _CHARACTER_CLASSES.items():
        affected = pc.filter(non_ascii, matches_pattern(non_ascii, _build_class_pattern(typographic)))
        if not len(affected):
            continue
        rule = TypographyRule(column, label, typographic, plain)
        plain_count = matches_pattern(values, _build_class_pattern(plain)).sum()
        if plain_count >= MIN_CONVENTION_RATIO * len(affected) and _is_variant_class(rule, affected, values):
            yield rule
        elif (
            "’" in typographic
            and MIN_VARIANT_VALUES <= plain_count <= len(affected) / MIN_CONVENTION_RATIO
            and not matches_pattern(values, _APOSTROPHE_OUTSIDE_WORD).any()
        ):
            yield TypographyRule(column, "straight apostrophes", "'", "’")


def _is_variant_class(rule: TypographyRule, affected: pa.Array, values: pa.Array) -> bool:
    """Return whether the characters of `rule` are variants in `affected`, a subset of `values`."""
    if len(affected) < MIN_VARIANT_VALUES and rule.new_characters != _ALPHANUMERIC:
        return False
    if "–" in rule.old_characters:
        pair_count = pc.sum(pc.is_in(rule.rewrite_values(affected), values)).as_py()
        has_codes = not matches_pattern(values, " ").any()
        return has_codes or bool(pair_count >= MIN_DASH_PAIR_FRACTION * len(affected))
    # Chinese and Japanese text uses full-width punctuation and curly quotes.
    is_punctuation = "，" in rule.old_characters or "“" in rule.old_characters
    return not (is_punctuation and matches_pattern(values, _CJK_CHARACTER).any())


def _build_class_pattern(characters: str) -> str:
    return "[" + "".join(rf"\x{{{ord(character):x}}}" for character in characters) + "]"
