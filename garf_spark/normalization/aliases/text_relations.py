"""Classifies how one text derives from another by abbreviation, transliteration or spelling."""

from __future__ import annotations

import re
import unicodedata
from enum import Enum, auto

# An abbreviation omits at least this many letters. One letter makes a typo, a plural or `Daniela`.
MIN_OMITTED_LETTERS = 2
# Without a period, it keeps at most this fraction of the letters, which excludes `Niger` for `Nigeria`.
MAX_KEPT_FRACTION = 0.7
# Without a period, the full form has at least this many letters. Shorter ones are codes, as `AAA` is.
MIN_FULL_LENGTH = 4
# An acronym may skip lowercase words of at most this length, such as `of` and `für`.
MAX_FUNCTION_WORD_LENGTH = 3

_VOWELS = frozenset("aeiouаеиоуыэюяіαεηιουω")
_WORD = re.compile(r"[^\W\d_]+")
_ABBREVIATION_SYNTAX = re.compile(r"[^\W\d_]+(?:[./&][^\W\d_]+)*[./]?")
_FULL_FORM_SYNTAX = re.compile(r"[^\W\d_]+(?:(?:[ _'-]|,? & |, )[^\W\d_]+)*")
# Only the accents of the Latin, Greek and Cyrillic scripts: in others, a mark makes another letter.
_ACCENT = re.compile("[\u0300-\u036f]")
_ASCII_LETTERS = str.maketrans(
    {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
# From British to American spelling. The minimum stems keep `filled`, `four` and `Miller` as they are.
_SPELLING_CONVENTIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[a-z]{3}[aei])ll(?=(ed|ing|er|or|ation|ment)s?\b)", "l"),
        (r"(?<=[a-z]{3})our(?=(s|ed|ing|ite|able|al|hood)?\b)", "or"),
        (r"(?<=[a-z]{3}[iy])s(?=(e|ed|er|ing|ation)s?\b)", "z"),
        (r"(?<=[a-z]{2}[tb])re(?=s?\b)", "er"),
        (r"(?<=[a-z]{3})ence(?=s?\b)", "ense"),
        (r"(?<=[a-z]{3})ogue(?=s?\b)", "og"),
        (r"(?<=[a-z]{2})amme(?=s?\b)", "am"),
        (r"(?<=[a-z])ae(?=[a-z]{3})", "e"),
        (r"\bgrey\b", "gray"),
    )
]


class Relation(Enum):
    """How a short text derives from a full text."""

    # `Rd`, `DLV`, `Corp.`: no vowel after the first letter, or a period, which no word has.
    ABBREVIATION = auto()
    # `Ave`, `Dept`, `Jon`, `M`: it may also be a word, a name or a code.
    TRUNCATION = auto()
    ACRONYM = auto()
    # `Muenchen` and `Munchen` for `München`.
    TRANSLITERATION = auto()
    # `canceled` for `cancelled`, and `ON_HOLD` for `On hold`.
    SPELLING = auto()

    @property
    def is_shortening(self) -> bool:
        """Whether the short text can denote several full texts."""
        return self not in (Relation.TRANSLITERATION, Relation.SPELLING)


def fold_text(text: str) -> str:
    """Return `text` in lower case and without accents."""
    folded = text.casefold()
    if folded.isascii():
        return folded
    return _ACCENT.sub("", unicodedata.normalize("NFD", folded)).translate(_ASCII_LETTERS)


def count_letters(text: str) -> int:
    """Return the number of letters in `text`."""
    return sum(map(str.isalpha, text))


def classify_relation(short: str, full: str) -> Relation | None:
    """Return how `short` derives from `full`, or None. A difference in case alone is no relation."""
    if short.lower() == full.lower():
        return None
    folded_short = fold_text(short)
    folded_full = fold_text(full)
    if folded_short[:1] != folded_full[:1]:
        return None
    lowercase_short = short.lower()
    if lowercase_short in (folded_full, fold_text(full.lower().translate(_DIGRAPHS)), full.casefold()):
        return Relation.TRANSLITERATION
    if 0 <= len(full) - len(short) <= MIN_OMITTED_LETTERS and _to_american(folded_full) == lowercase_short:
        return Relation.SPELLING
    if _is_snake_case_form(short, full):
        return Relation.SPELLING
    if 0 < short.count(" ") == full.count(" "):
        return _classify_words(short.split(" "), full.split(" "))
    if not _ABBREVIATION_SYNTAX.fullmatch(short) or not _FULL_FORM_SYNTAX.fullmatch(full):
        return None
    letters = "".join(_WORD.findall(folded_short))
    words = _WORD.findall(full)
    if len(words) > 1:
        return Relation.ACRONYM if _is_acronym(letters, words) else None
    return None if "&" in short else _classify_shortening(letters, folded_full, not short.isalpha())


def is_subsequence(short: str, full: str) -> bool:
    """Return whether `short` is a subsequence of `full` with the same first character."""
    remaining = iter(full)
    return short[:1] == full[:1] and all(character in remaining for character in short)


def _classify_words(short_words: list[str], full_words: list[str]) -> Relation | None:
    """Return the most ambiguous relation among the differing `short_words` and `full_words`."""
    pairs = zip(short_words, full_words, strict=True)
    relations = {classify_relation(short, full) for short, full in pairs if short.lower() != full.lower()}
    if None in relations:
        return None
    return Relation.TRUNCATION if Relation.TRUNCATION in relations else Relation.ABBREVIATION


def _is_snake_case_form(identifier: str, label: str) -> bool:
    """Return whether `identifier` joins the words of `label`. `a_b` and `a-b` may be two file names."""
    return (
        "_" in identifier
        and identifier.replace("_", "-") != label
        and identifier.lower() == re.sub("[ -]", "_", label.lower())
        and "_" not in label
        and bool(_FULL_FORM_SYNTAX.fullmatch(label))
    )


def _to_american(text: str) -> str:
    for pattern, replacement in _SPELLING_CONVENTIONS:
        text = pattern.sub(replacement, text)
    return text


def _is_acronym(letters: str, words: list[str]) -> bool:
    content_words = [word for word in words if len(word) > MAX_FUNCTION_WORD_LENGTH or not word.islower()]
    initials = (fold_text("".join(word[0] for word in selection)) for selection in (words, content_words))
    return len(letters) > 1 and letters in initials


def _classify_shortening(letters: str, word: str, has_period: bool) -> Relation | None:
    if len(word) - len(letters) < MIN_OMITTED_LETTERS or not is_subsequence(letters, word):
        return None
    if _VOWELS.isdisjoint(word.replace("y", "i")) or len(set(word)) <= 2:
        return None
    if has_period:
        return Relation.ABBREVIATION
    if len(word) < MIN_FULL_LENGTH or len(letters) > MAX_KEPT_FRACTION * len(word):
        return None
    is_skeleton = len(letters) > 1 and _VOWELS.isdisjoint(letters[1:])
    return Relation.ABBREVIATION if is_skeleton else Relation.TRUNCATION
