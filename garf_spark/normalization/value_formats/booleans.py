"""The rule that rewrites a word for true or false to the pair of words that the column mostly has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.value_rules.text import is_placeholder

# A column with more distinct values is not a flag, even with spellings and typos.
MAX_DISTINCT_VALUES = 60
# A flag has boolean words in at least this fraction of its rows, and at most this many other states.
MIN_BOOLEAN_FRACTION = 0.6
MAX_OTHER_STATES = 2
# A rarer value is a typo, not a state.
MIN_STATE_FRACTION = 0.01
# A word up to this length may be a code: `NE` is Czech for no, and also means not evaluated.
MAX_CODE_LENGTH = 2

# The words for true and false, in lower case. babel does not expose those of the CLDR.
WORD_PAIRS = tuple(
    (pair.split("/")[0], pair.split("/")[1])
    for pairs in (
        "true/false yes/no y/n t/f 1/0 ja/nein j/n wahr/falsch oui/non o/n vrai/faux sí/no si/no sì/no s/n",
        "verdadero/falso vero/falso verdadeiro/falso sim/não sim/nao ja/nee waar/onwaar ja/nej ja/nei",
        "sant/falskt kyllä/ei jah/ei tak/nie prawda/fałsz ano/ne áno/nie da/ne da/nu igen/nem taip/ne",
        "evet/hayır evet/hayir doğru/yanlış ya/tidak có/không да/нет да/не так/ні истина/ложь ναι/όχι",
        "نعم/لا بله/خیر כן/לא हाँ/नहीं ใช่/ไม่ใช่ 是/否 はい/いいえ 예/아니요 예/아니오 네/아니요",
    )
    for pair in pairs.split()
)
# 0 for a word that means true, and 1 for false: its index in a pair.
_SIDE_BY_WORD = {word: side for pair in WORD_PAIRS for side, word in enumerate(pair)}


@dataclass(frozen=True)
class BooleanRewrite(ValueRewrite):
    """`old_value` and `new_value` are words for the same truth value."""

    name: ClassVar[str] = "boolean"


def learn_boolean_rules(column: int, values: pa.Array, counts: Array) -> list[BooleanRewrite]:
    """Return the rules for `column` if its distinct `values`, by descending `counts`, are those of a flag."""
    if not 2 < len(values) <= MAX_DISTINCT_VALUES:
        return []
    is_present = ~is_placeholder(values)
    value_counts = dict(
        zip(pc.filter(values, is_present).to_pylist(), counts[is_present].tolist(), strict=True)
    )
    word_counts: dict[str, int] = {}
    for value, count in value_counts.items():
        word_counts[value.lower()] = word_counts.get(value.lower(), 0) + count
    total_count = sum(word_counts.values())
    other_counts = {word: count for word, count in word_counts.items() if word not in _SIDE_BY_WORD}
    state_count = sum(count >= MIN_STATE_FRACTION * total_count for count in other_counts.values())
    pairs = [pair for pair in WORD_PAIRS if all(word in word_counts for word in pair)]
    # Beside any other number, 0 and 1 are counts or grades.
    if any(word.lstrip("-").replace(".", "").isdigit() for word in other_counts):
        return []
    if (
        not pairs
        or state_count > MAX_OTHER_STATES
        or sum(other_counts.values()) > (1 - MIN_BOOLEAN_FRACTION) * total_count
    ):
        return []
    target_pair = max(pairs, key=lambda pair: word_counts[pair[0]] + word_counts[pair[1]])
    spellings = [next(value for value in value_counts if value.lower() == word) for word in target_pair]
    rules = []
    for value, count in value_counts.items():
        word = value.lower()
        if word in _SIDE_BY_WORD and value not in spellings and _is_unambiguous(word, pairs, target_pair):
            rules.append(BooleanRewrite(column, value, spellings[_SIDE_BY_WORD[word]], count))
    return rules


def _is_unambiguous(word: str, pairs: list[tuple[str, str]], target_pair: tuple[str, str]) -> bool:
    """Return whether `word` is a truth value here. Without its opposite, a code can denote a third state."""
    if len(word) > MAX_CODE_LENGTH or word in ("no", target_pair[_SIDE_BY_WORD[word]][0]):
        return True
    if len(word) > 1:
        return not word.isascii() or any(word in pair for pair in pairs)
    return any(word in pair and not set(pair) & set(target_pair) for pair in pairs)
