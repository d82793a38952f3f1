"""Reduces two forms of a value to the tokens in which they differ."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
from rapidfuzz.distance import Prefix

from garf_spark.normalization.aliases.rules import (
    FOLLOWING_PATTERNS,
    LETTER,
    PRECEDING_PATTERNS,
    STEM,
    TOKEN,
    AbbreviationRule,
)
from garf_spark.normalization.aliases.text_relations import Relation, classify_relation, count_letters

# An ending is abbreviated, as in `Hauptstr.`, if it follows this many different stems of this length.
MIN_STEM_COUNT = 3
MIN_STEM_LENGTH = 3
# The two forms of an ending start with at most this many common letters.
MAX_COMMON_LETTERS = 5
# Up to this count ratio of its forms, a pair takes the majority direction of its column.
MAX_TIE_RATIO = 1.5
# The number of words that a rule lists as the context of its token.
MAX_NEXT_WORDS = 500

_TOKEN = re.compile(f"({TOKEN})")
_PRECEDING = {name: re.compile(rf"(?:{pattern})\Z") for name, pattern in PRECEDING_PATTERNS.items()}
_FOLLOWING = {name: re.compile(pattern) for name, pattern in FOLLOWING_PATTERNS.items()}


class TokenPair(NamedTuple):
    """Two forms of a token in one context. Its relation is None if the tokens are not related as wholes."""

    short: str
    full: str
    preceded_by: str
    followed_by: str
    relation: Relation | None

    @property
    def context(self) -> tuple[str, str]:
        """What precedes and what follows the token."""
        return self.preceded_by, self.followed_by

    def create_rule(self, column: int, is_expansion: bool) -> AbbreviationRule:
        """Return the rule for `column` towards the full form if `is_expansion`, or else the short form."""
        tokens = (self.short, self.full) if is_expansion else (self.full, self.short)
        return AbbreviationRule(column, *tokens, self.preceded_by, self.followed_by)


def reduce_pair(short: str, full: str) -> list[TokenPair]:
    """Return the tokens in which the values `short` and `full` differ, or [] if they differ otherwise."""
    # Separators have even indices, and tokens odd ones.
    short_parts = _TOKEN.split(short)
    full_parts = _TOKEN.split(full)
    if short_parts[::2] != full_parts[::2]:
        return _reduce_acronym(short, full)
    pairs = []
    for index, (short_token, full_token) in enumerate(zip(short_parts, full_parts, strict=True)):
        if short_token != full_token:
            context = _classify_context("".join(full_parts[:index]), "".join(full_parts[index + 1 :]))
            if context is None:
                return []
            pairs.append(
                TokenPair(short_token, full_token, *context, classify_relation(short_token, full_token))
            )
    return pairs


def find_endings(pairs: Iterable[TokenPair]) -> dict[TokenPair, TokenPair]:
    """Map each of `pairs` that differs in a recurring ending to the pair of that ending's forms."""
    pairs_by_ending: dict[TokenPair, list[TokenPair]] = defaultdict(list)
    for pair in pairs:
        common_length = Prefix.similarity(pair.short, pair.full)
        for start in range(max(MIN_STEM_LENGTH, common_length - MAX_COMMON_LETTERS), common_length):
            short = pair.short[start:]
            full = pair.full[start:]
            if _TOKEN.fullmatch(pair.full) and (relation := classify_relation(short, full)):
                pairs_by_ending[TokenPair(short, full, STEM, pair.followed_by, relation)].append(pair)
    stem_counts = {
        ending: len({pair.full for pair in members}) for ending, members in pairs_by_ending.items()
    }
    endings: dict[TokenPair, TokenPair] = {}
    # Of the endings with the most stems, the longest is the morpheme: `str.` rather than `r.`.
    for ending in sorted(stem_counts, key=lambda key: (-stem_counts[key], -len(key.full), key[:4])):
        members = [pair for pair in pairs_by_ending[ending] if pair not in endings]
        if len({pair.full for pair in members}) >= MIN_STEM_COUNT:
            endings |= dict.fromkeys(members, ending)
    return endings


def select_expansions(counts: list[tuple[int, int]]) -> list[bool]:
    """Return whether each token pair is expanded, given the cell `counts` of its short and full form."""
    is_mostly_full = sum(full_count - short_count for short_count, full_count in counts) >= 0
    return [
        is_mostly_full if max(pair) <= MAX_TIE_RATIO * min(pair) else pair[1] > pair[0] for pair in counts
    ]


def is_initial(token: str) -> bool:
    """Return whether `token` is one letter and a period, as in `J. Smith`."""
    return count_letters(token) == 1 and token.endswith(".")


def is_lossless(short: str, relation: Relation | None, is_expansion: bool) -> bool:
    """Return whether the direction `is_expansion` is lossless: `short` may lack accents or be an initial."""
    return is_expansion or not (is_initial(short) or relation is Relation.TRANSLITERATION)


def find_next_words(values: pa.Array, token: str) -> tuple[str, ...]:
    """Return the words that follow `token` in `values`, or the first MAX_NEXT_WORDS of them."""
    pattern = re.compile(f"[ -]{re.escape(token)}[ -]({LETTER}+)")
    words = dict.fromkeys(word for value in values.to_pylist() for word in pattern.findall(value))
    return tuple(sorted(list(words)[:MAX_NEXT_WORDS]))


def _reduce_acronym(short: str, full: str) -> list[TokenPair]:
    """Return the pair in which one word of `short` is the acronym of several of `full`, if there is one."""
    words = short.split(" ")
    for index, word in enumerate(words):
        before = "".join(f"{other} " for other in words[:index])
        after = "".join(f" {other}" for other in words[index + 1 :])
        if full.startswith(before) and full.endswith(after):
            phrase = full[len(before) : len(full) - len(after)]
            context = _classify_context(before, after)
            if context and classify_relation(word, phrase) is Relation.ACRONYM:
                return [TokenPair(word, phrase, *context, Relation.ACRONYM)]
    return []


def _classify_context(before: str, after: str) -> tuple[str, str] | None:
    preceded_by = next((name for name, pattern in _PRECEDING.items() if pattern.search(before)), None)
    followed_by = next((name for name, pattern in _FOLLOWING.items() if pattern.match(after)), None)
    return (preceded_by, followed_by) if preceded_by and followed_by else None
