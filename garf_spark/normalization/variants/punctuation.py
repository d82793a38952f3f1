"""Learns the rules for forms of a value that differ in punctuation."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, concatenate_strings
from garf_spark.normalization.protocol import ValueRewrite
from garf_spark.normalization.rewriting import matches_non_ascii, rewrite_selected
from garf_spark.normalization.variants.form_pairs import (
    MIN_ISOLATED_TARGET_COUNT,
    Form,
    FormPair,
    group_forms,
)
from garf_spark.normalization.variants.typography import PLAIN_CHARACTERS
from garf_spark.value_rules.text import matches_pattern

# The minimum number of distinct values with one directed difference for it to be the convention.
MIN_CONVENTION_VALUES = 3
# That direction must be this many times as frequent as the reverse. It overrules a majority below this ratio.
MIN_DIRECTION_RATIO = 3
# A token is replaced in all values only by one with this many times its cells.
MIN_TOKEN_RATIO = 1.5
# A hyphen or apostrophe can distinguish words of fewer letters: `re-sign` and `resign`, `we'll` and `well`.
MIN_JOINED_LENGTH = 7

_LETTER = r"[^\W\d_]"
# Separators without meaning, unlike signs, decimal marks, primes, a final hyphen, `+` and `#`.
_SEPARATOR = re.compile(
    rf"((?<={_LETTER})(?:\.?,|\.|'(?={_LETTER})| - (?={_LETTER})|-(?={_LETTER}))(?![.,\d]) ?"
    rf"|(?<=[\d)\"]),$|(?<=[)\"])\.$| ?, ?(?={_LETTER})| )"
)
_SPACED_SYMBOL = re.compile(rf"(?<={_LETTER}) ?([/&(:;]) ?(?={_LETTER})")
_ADDRESS = re.compile(r"@|://|\\")
_HALF_WIDTH_KANA = re.compile("[\uff61-\uff9f]+")


@dataclass(frozen=True)
class PunctuationRewrite(ValueRewrite):
    """Replaces a value by the form with other punctuation that the column has."""

    name: ClassVar[str] = "punctuation"


@dataclass(frozen=True)
class TokenPunctuationRule:
    """Replaces the last token of any value by its form with other punctuation, as `Ltd.` by `Ltd`."""

    name: ClassVar[str] = "punctuation"
    column: int
    old_token: str
    new_token: str
    support: int = 0

    def describe_rule(self, column_names: Sequence[str]) -> str:
        return f'punctuation in {column_names[self.column]}: a final "{self.old_token}" -> "{self.new_token}"'

    def rewrite_values(self, values: pa.Array) -> pa.Array:
        has_token = pc.ends_with(values, f" {self.old_token}")
        if not pc.any(has_token).as_py():
            return values
        prefixes = pc.utf8_slice_codeunits(pc.filter(values, has_token), 0, -len(self.old_token))
        return pc.replace_with_mask(values, has_token, concatenate_strings(prefixes, self.new_token))


def find_punctuation_pairs(values: pa.Array, counts: Array) -> list[FormPair]:
    """Return the forms among the distinct `values` with `counts` that have a more frequent equivalent."""
    if not matches_pattern(values, r"[A-Za-z][ .,'-]|[^\x00-\x7f]").any():
        return []
    is_special = matches_non_ascii(values, "[\u2010-\u2212\u3000\uff01-\uff9f´«»]")
    keys = pc.replace_substring_regex(rewrite_selected(values, is_special, _fold_characters), "[ .,'-]+", "")
    groups = []
    for candidates in group_forms(values, counts, keys):
        while len(candidates) > 1:
            group = [form for form in candidates if _is_equivalent(form.text, candidates[0].text)]
            candidates = [form for form in candidates if form not in group]
            groups.append(group)
    votes = Counter(
        _get_difference(form, group[0]) for group in groups for form in group if form.count < group[0].count
    )
    return [pair for group in groups for pair in _pair_forms(group, votes)]


def learn_token_rules(
    column: int, cells: pa.Array, pairs: Sequence[FormPair], distinct_pairs: set[FormPair]
) -> Iterator[TokenPunctuationRule]:
    """Yield a rule for each final token that several `pairs` replace by a more frequent one.

    Args:
        column: The index of the column.
        cells: Its sampled cells.
        pairs: The forms that are variants.
        distinct_pairs: The forms that are different entities. Their tokens stay.
    """
    votes = Counter(tokens for pair in pairs if (tokens := _get_final_tokens(pair)))
    kept_tokens = {token for pair in distinct_pairs for token in _get_final_tokens(pair) or ()}
    for (old_token, new_token), count in sorted(votes.items(), key=lambda item: (-item[1], item[0])):
        has_enough_votes = count >= max(
            MIN_CONVENTION_VALUES, MIN_DIRECTION_RATIO * votes[new_token, old_token]
        )
        if not has_enough_votes or old_token in kept_tokens:
            continue
        old_count, new_count = (
            pc.sum(pc.ends_with(cells, f" {token}")).as_py() for token in (old_token, new_token)
        )
        if new_count >= MIN_TOKEN_RATIO * old_count:
            kept_tokens |= {old_token, new_token}
            yield TokenPunctuationRule(column, old_token, new_token)


def _get_final_tokens(pair: FormPair) -> tuple[str, str] | None:
    """Return the last tokens of the forms of `pair` if they differ in nothing else."""
    source_prefix, _, source_token = pair.source.text.rpartition(" ")
    target_prefix, _, target_token = pair.target.text.rpartition(" ")
    return (source_token, target_token) if source_prefix and source_prefix == target_prefix else None


def _pair_forms(group: Sequence[Form], votes: Counter[tuple[str, str]]) -> list[FormPair]:
    """Pair the forms of `group` with the most frequent one, or with the one that `votes` selects."""
    # A final comma is the remainder of a list.
    candidates = [form for form in group if not form.text.endswith(",")] or group
    target = candidates[0]
    has_majority = len(candidates) == 1 or candidates[1].count < target.count
    is_decided = len(candidates) == 1 or (has_majority and target.count >= MIN_ISOLATED_TARGET_COUNT)
    for form in candidates[1:]:
        votes_for = votes[_get_difference(target, form)]
        votes_against = votes[_get_difference(form, target)]
        if votes_against >= max(MIN_CONVENTION_VALUES, MIN_DIRECTION_RATIO * votes_for):
            is_decided = True
        elif votes_for >= max(MIN_CONVENTION_VALUES, MIN_DIRECTION_RATIO * votes_against) and (
            MIN_DIRECTION_RATIO * form.count >= target.count
        ):
            target = form
            is_decided = True
    # An apostrophe is omitted more often than it is added.
    is_apostrophe_removed = any(
        _get_difference(form, target) in (("'", ""), ("’", ""))
        and MIN_DIRECTION_RATIO * form.count > target.count
        for form in group
    )
    return [
        FormPair(form, target)
        for form in group
        if is_decided and not is_apostrophe_removed and form is not target
    ]


def _get_difference(source: Form, target: Form) -> tuple[str, str]:
    """Return the characters that only `source` has, and those that only `target` has."""
    source_counts = Counter(source.text)
    target_counts = Counter(target.text)
    return "".join(sorted(source_counts - target_counts)), "".join(sorted(target_counts - source_counts))


def _fold_characters(value: str) -> str:
    composed = _HALF_WIDTH_KANA.sub(lambda match: unicodedata.normalize("NFKC", match[0]), value)
    return composed.translate(PLAIN_CHARACTERS)


def _is_equivalent(left: str, right: str) -> bool:
    """Return whether `left` and `right` differ only in the shape of characters, or in separators."""
    left = _fold_characters(left)
    right = _fold_characters(right)
    if left == right:
        return True
    left_text, left_separators = _split_separators(left)
    right_text, right_separators = _split_separators(right)
    if left_text != right_text or _ADDRESS.search(left) or left.endswith(" ") != right.endswith(" "):
        return False
    is_token = " " not in left + right
    for position in left_separators.keys() | right_separators.keys():
        shorter, longer = sorted(
            (left_separators.get(position, ""), right_separators.get(position, "")), key=len
        )
        if shorter == longer or position == len(left_text):
            continue
        is_initial = "." in longer and any(
            {position - 1, position, position + 1} <= {0, *separators, len(left_text)}
            for separators in (left_separators, right_separators)
        )
        if not _is_interchangeable(shorter, longer, is_initial, is_token, len(left_text)):
            return False
    return True


def _is_interchangeable(shorter: str, longer: str, is_initial: bool, is_token: bool, length: int) -> bool:
    """Return whether two separators at one position inside a value are equivalent.

    Args:
        shorter: One separator, or "" for none.
        longer: The other.
        is_initial: Whether `longer` has a period between two initials.
        is_token: Whether both forms lack spaces, as file names and identifiers do.
        length: The length of the value without separators.
    """
    if shorter:
        return not is_token
    if is_initial:
        return True
    return length >= MIN_JOINED_LENGTH and (longer == "'" or (longer == "-" and not is_token))


def _split_separators(value: str) -> tuple[str, dict[int, str]]:
    """Return `value` without separators, and each separator by its position in that text."""
    parts = _SEPARATOR.split(_SPACED_SYMBOL.sub(r"\1", value))
    separators: dict[int, str] = {}
    position = 0
    for text, separator in zip(parts[::2], parts[1::2], strict=False):
        position += len(text)
        separators[position] = separators.get(position, "") + separator
    return "".join(parts[::2]), separators
