"""Learns the rules that restore the case of a value without another form of it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import factorize_values, to_string_array
from garf_spark.normalization.variants.case_pairs import (
    MAX_ACRONYM_LENGTH,
    MIN_CHANCE_PROBABILITY,
    MIN_SYSTEMATIC_VALUES,
    CaseStatistics,
)
from garf_spark.normalization.variants.case_rules import CodeCaseRule, WordCaseRule
from garf_spark.normalization.variants.form_pairs import FormPair
from garf_spark.normalization.variants.letter_case import (
    MAX_SYMBOL_LENGTH,
    WORD,
    CaseStyle,
    fold_case,
    get_style,
)
from garf_spark.value_rules.text import (
    build_signature_pattern,
    compute_signatures,
    get_lengths,
    is_equal,
    matches_pattern,
)

# The minimum number of distinct values or words from which a convention is inferred.
MIN_CONVENTION_VALUES = 10
# The fraction of the cells of a code format that must follow the convention.
MIN_CONVENTION_FRACTION = 0.6
# These bound the size of the model and the time to learn it.
MAX_SIGNATURES = 20
MAX_WORDS = 10_000
MAX_VOCABULARY_CHARACTERS = 500_000
# The fraction of a word's occurrences that must have one case.
MIN_WORD_AGREEMENT = 0.9
# Unknown words are capitalized if this fraction of the column's rarest words is, which predicts new words.
MIN_REGULAR_FRACTION = 0.99

_EMAIL = r"^[!-~]+@[A-Za-z0-9.-]+\.[A-Za-z]+$"
# Per convention, the addresses that a conversion gives. `Ann.Lee@example.org` is not one.
_CONVERTED_EMAIL = {
    CaseStyle.LOWER: r"^[!-~]+@[a-z0-9.-]*[A-Z][A-Za-z0-9.-]*$|^[A-Z][!-?_-~]*@[a-z0-9.-]+$",
    CaseStyle.UPPER: _EMAIL,
}
# UUIDs, hashes and MAC addresses, whose letters are at any position. Shorter codes can match by chance.
_HEXADECIMAL_CODE = {CaseStyle.LOWER: "^[0-9a-f:-]{12,}$", CaseStyle.UPPER: "^[0-9A-F:-]{12,}$"}
# Names with an inner capital, Roman numerals, and Latin words without a vowel, which are abbreviations.
_IRREGULAR_WORD = "^MC|['’](?!S$)|^[IVX]+$|^[B-DF-HJ-NP-TV-XZ]+$"
# If a column has a letter on the left, a conversion cannot restore the text on the right.
_LOSSY_LETTERS = (("[ıİ]", "[Iİ]"), ("ß", "SS"), ("[Ά-ώ]", "[Ά-Ω]"))


def learn_code_case_rule(
    column: int, statistics: CaseStatistics, kept_values: tuple[str, ...], has_codes: bool
) -> CodeCaseRule | None:
    """Return the rule for a column of email addresses or codes that are mostly in one case, or None.

    Args:
        column: The index of the column.
        statistics: The case of its values.
        kept_values: The values that must not change.
        has_codes: Whether the values are codes whose case has no meaning.
    """
    convention = statistics.convention
    is_conventional = statistics.has_style[convention]
    if convention is CaseStyle.MIXED or is_conventional.sum() < MIN_CONVENTION_VALUES:
        return None
    if 2 * matches_pattern(statistics.values, _EMAIL).sum() > len(statistics.values):
        return CodeCaseRule(column, convention.value, _CONVERTED_EMAIL[convention], kept_values)
    opposite = CaseStyle.LOWER if convention is CaseStyle.UPPER else CaseStyle.UPPER
    if not has_codes or not statistics.has_style[opposite].any() or not statistics.is_conversion(opposite):
        return None
    is_hexadecimal = is_conventional & matches_pattern(statistics.values, _HEXADECIMAL_CODE[convention])
    if statistics.counts[is_hexadecimal].sum() >= MIN_CONVENTION_FRACTION * statistics.counts.sum():
        return CodeCaseRule(column, convention.value, _HEXADECIMAL_CODE[opposite], kept_values)
    signatures, codes = factorize_values(compute_signatures(statistics.values))
    value_counts = np.bincount(codes, is_conventional)
    fractions = np.bincount(codes, statistics.counts * is_conventional) / np.bincount(
        codes, statistics.counts
    )
    indices = np.flatnonzero((value_counts >= MIN_SYSTEMATIC_VALUES) & (fractions >= MIN_CONVENTION_FRACTION))
    accepted = [
        signatures[index].as_py() for index in indices[np.argsort(-value_counts[indices], kind="stable")]
    ]
    # A code in mixed case may be valid: `ED_1b` among `ED_2`.
    letters = "a-z" if convention is CaseStyle.UPPER else "A-Z"
    patterns = [
        build_signature_pattern([signature]).replace("A-Za-z", letters)
        for signature in accepted[:MAX_SIGNATURES]
        if signature != "a"
    ]
    if "a" in accepted:
        # Codes of letters have one length, which distinguishes them from words and unit symbols.
        lengths = get_lengths(statistics.values)[is_conventional & (codes == signatures.index("a").as_py())]
        if lengths.min() == lengths.max():
            patterns.append(f"^[{letters}]{{{lengths[0]}}}$")
    return CodeCaseRule(column, convention.value, "|".join(patterns), kept_values) if patterns else None


def learn_word_case_rules(
    column: int, statistics: CaseStatistics, pairs: Sequence[FormPair], kept_values: tuple[str, ...]
) -> Iterator[WordCaseRule]:
    """Yield a rule for each style of `column` that results from a case conversion.

    Args:
        column: The index of the column.
        statistics: The case of its values.
        pairs: The forms that are known to be variants.
        kept_values: The values that must not change.
    """
    convention = statistics.convention
    pair_counts = Counter(
        get_style(pair.source.text) for pair in pairs if get_style(pair.target.text) is convention
    )
    # Converting mixed case loses information, so it requires MIN_CONVENTION_VALUES pairs.
    styles = [
        style
        for style in CaseStyle
        if style is not convention
        and statistics.has_style[style].sum() >= MIN_SYSTEMATIC_VALUES
        and statistics.is_conversion(style)
        and (style is not CaseStyle.MIXED or pair_counts[style] >= MIN_CONVENTION_VALUES)
    ]
    if not styles:
        return
    sources = to_string_array([pair.source.text for pair in pairs])
    conventional = pc.filter(statistics.values, statistics.has_style[convention])
    conventional = conventional.filter(pc.invert(pc.is_in(conventional, sources)))
    vocabulary = _Vocabulary(conventional, convention)
    for style in styles:
        values = pc.filter(statistics.values, statistics.has_style[style])
        frequent_acronyms = _find_frequent_acronyms(statistics, style, sources)
        rule = vocabulary.create_rule(column, style, tuple(sorted({*kept_values, *frequent_acronyms})))
        long_count = matches_pattern(values, rf"[^\s\d[:punct:]]{{{MAX_ACRONYM_LENGTH + 1}}}").sum()
        if long_count < MIN_CONVENTION_VALUES:
            rule = replace(rule, min_unknown_length=0)
        restored_count = (~is_equal(values, rule.rewrite_values(values))).sum()
        if pair_counts[style] >= MIN_SYSTEMATIC_VALUES or restored_count >= MIN_SYSTEMATIC_VALUES:
            yield rule


def _find_frequent_acronyms(statistics: CaseStatistics, style: CaseStyle, sources: pa.Array) -> list[str]:
    """Return the one-word values in `style`, but `sources`, that are too frequent to be conversions."""
    is_frequent = statistics.estimate_rate(style) ** (statistics.counts - 1.0) < MIN_CHANCE_PROBABILITY
    values = pc.filter(statistics.values, statistics.has_style[style] & is_frequent)
    values = values.filter(pc.invert(pc.is_in(values, sources)))
    return [value for value in values.to_pylist() if len(WORD.findall(value)) == 1]


class _Vocabulary:
    """The words of the distinct `values` that follow the `convention`, by position and case."""

    def __init__(self, values: pa.Array, convention: CaseStyle) -> None:
        self._convention = convention
        step = int(get_lengths(values).sum()) // MAX_VOCABULARY_CHARACTERS + 1
        self._first_counts: Counter[str] = Counter()
        self._later_counts: Counter[str] = Counter()
        for value in values[::step].to_pylist():
            words = WORD.findall(value)
            self._first_counts.update(words[:1])
            self._later_counts.update(words[1:])
        self._counts = self._first_counts + self._later_counts

    def create_rule(self, column: int, source_style: CaseStyle, kept_values: tuple[str, ...]) -> WordCaseRule:
        """Return the rule for the values of `column` in `source_style`, but `kept_values`."""
        capitalized_count = sum(count for word, count in self._later_counts.items() if not word.islower())
        is_sentence_case = (
            self._convention is CaseStyle.MIXED and 2 * capitalized_count < self._later_counts.total()
        )
        first_words = _select_forms(self._first_counts)
        later_words = _select_forms(self._later_counts)
        if not is_sentence_case:
            # A word in lower case, such as `of`, may be capitalized at the start.
            for key, word in _select_forms(self._counts).items():
                later_words.setdefault(key, word)
                if self._convention is CaseStyle.LOWER or not word.islower():
                    first_words.setdefault(key, word)
        known_keys = first_words.keys() | later_words.keys()
        text = "".join(self._counts)
        patterns = [lost for letters, lost in _LOSSY_LETTERS if re.search(letters, text)]
        ambiguous_words = sorted({word.upper() for word in self._counts if fold_case(word) not in known_keys})
        can_convert_unknown = not is_sentence_case and len(ambiguous_words) <= (
            1 - MIN_REGULAR_FRACTION
        ) * len(self._counts)
        patterns += [f"^{word}$" for word in ambiguous_words if can_convert_unknown]
        return WordCaseRule(
            column=column,
            source_style=source_style.value,
            target_style=self._convention.value,
            first_words=tuple(first_words.values())[:MAX_WORDS],
            later_words=tuple(later_words.values())[:MAX_WORDS],
            min_unknown_length=self._find_min_unknown_length() if can_convert_unknown else 0,
            irregular_pattern="|".join([_IRREGULAR_WORD, *patterns]),
            kept_values=kept_values,
        )

    def _find_min_unknown_length(self) -> int:
        """Return the length from which the rarer words follow the convention, or 0 if long ones do not."""
        median_count = np.median(list(self._counts.values()) or [0])
        rare_words = [word for word, count in self._counts.items() if count <= median_count]
        long_words = [word for word in rare_words if len(word) > MAX_SYMBOL_LENGTH]
        if not self._has_regular_words(long_words):
            return 0
        short_words = [word for word in rare_words if len(word) == MAX_SYMBOL_LENGTH]
        return MAX_SYMBOL_LENGTH if self._has_regular_words(short_words) else MAX_SYMBOL_LENGTH + 1

    def _has_regular_words(self, words: Sequence[str]) -> bool:
        regular_count = sum(
            self._convention is not CaseStyle.MIXED
            or word == word.capitalize()
            or bool(re.search(_IRREGULAR_WORD, word.upper()))
            for word in words
        )
        return len(words) >= MIN_CONVENTION_VALUES and regular_count >= MIN_REGULAR_FRACTION * len(words)


def _select_forms(word_counts: Counter[str]) -> dict[str, str]:
    """Return the dominant form of each word in `word_counts` by `fold_case` key, most frequent first."""
    totals: Counter[str] = Counter()
    keyed_words = [(fold_case(word), word, count) for word, count in word_counts.most_common()]
    for key, _, count in keyed_words:
        totals[key] += count
    return {key: word for key, word, count in keyed_words if count >= MIN_WORD_AGREEMENT * totals[key]}
