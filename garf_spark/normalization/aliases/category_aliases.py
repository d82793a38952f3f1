"""Learns aliases and abbreviations without a determinant, from related texts and row distributions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, count_values, find_indices, to_string_array
from garf_spark.normalization.aliases.category_comparison import (
    MAX_RATE_RATIO,
    FormComparison,
    are_rows_distinct,
    compare_forms,
    encode_other_columns,
)
from garf_spark.normalization.aliases.rules import (
    END,
    FOLLOWING_PATTERNS,
    NO_WORD,
    NUMBER,
    PRECEDING_PATTERNS,
    TOKEN,
    WORD,
    AbbreviationRule,
)
from garf_spark.normalization.aliases.text_relations import (
    Relation,
    classify_relation,
    count_letters,
    fold_text,
    is_subsequence,
)
from garf_spark.normalization.aliases.token_rewrites import is_lossless, select_expansions
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.value_rules.dictionary import classify_words, detect_languages
from garf_spark.value_rules.text import get_lengths, matches_pattern

# Each form has at least this many cells. The spelling rules handle less frequent values.
MIN_FORM_COUNT = 5
# A category has at most this many values that cover this fraction of its cells. Among more, texts are
# related by chance.
MAX_CATEGORY_SIZE = 50
MIN_CATEGORY_COVERAGE = 0.9
# The maximum length of a category's label, in characters.
MAX_LABEL_LENGTH = 100
# The minimum count ratio of an alternative target to the first. A less frequent value is a typo.
MIN_ALTERNATIVE_FRACTION = 0.02
# A shorter abbreviation, such as `Ms` or `LG`, matches many words by chance.
MIN_ABBREVIATION_LETTERS = 3
# Pairs form a second notation, as `M` and `F` do, if they cover this fraction of the cells at similar rates.
MIN_NOTATION_COVERAGE = 0.8
# The contexts in which a token has one role, such as the type of a street or the legal form of a company.
TOKEN_CONTEXTS = ((WORD, END), (WORD, NUMBER), (NO_WORD, WORD))
# The number of a column's values whose tokens are compared.
MAX_TOKEN_VALUES = 10_000


@dataclass(frozen=True)
class _Candidate:
    """Two related labels, with their codes in the direction of the rewrite."""

    short: str
    full: str
    relation: Relation
    old_code: int
    new_code: int


class _Category:
    """The related labels among `cells`, the label or blank of each of the uniform sample's `rows`."""

    def __init__(
        self, sample: NormalizationSample, column: int, cells: pa.Array, rows: Array | slice
    ) -> None:
        values, counts = count_values(cells)
        label_count = min(int(np.count_nonzero(counts >= MIN_FORM_COUNT)), MAX_CATEGORY_SIZE)
        self.labels = values[:label_count]
        self.counts = counts[:label_count]
        is_category = self.counts.sum() >= MIN_CATEGORY_COVERAGE * counts.sum()
        is_short = label_count and get_lengths(self.labels).max() <= MAX_LABEL_LENGTH
        self.candidates = self._find_candidates() if is_category and is_short else []
        # All other cells have the code `label_count`.
        self.codes = find_indices(cells, self.labels) % (label_count + 1)
        features = encode_other_columns(sample, column) if self.candidates else []
        self.features = [groups[rows] for groups in features]

    def compare_forms(self, candidate: _Candidate) -> FormComparison:
        """Return how the rows of the two labels of `candidate` differ."""
        targets = np.arange(len(self.labels) + 1)
        for item in (*self.candidates, candidate):
            targets[item.old_code] = item.new_code
        targets[candidate.new_code] = candidate.new_code
        is_old = self.codes == candidate.old_code
        return compare_forms(self.features, is_old, self.codes == candidate.new_code, targets[self.codes])

    def get_rewrite(self, candidate: _Candidate) -> tuple[str, str]:
        """Return the old and the new label of `candidate`."""
        return self.labels[candidate.old_code].as_py(), self.labels[candidate.new_code].as_py()

    def has_second_notation(self) -> bool:
        """Return whether most labels have a short form, at similar rates."""
        pairs = [(item.old_code, item.new_code) for item in self.candidates if item.relation.is_shortening]
        if len(pairs) < 2:
            return False
        old_counts, new_counts = self.counts[np.array(pairs).T]
        rates = old_counts / (old_counts + new_counts)
        directions = {len(self.labels[old].as_py()) < len(self.labels[new].as_py()) for old, new in pairs}
        return bool(
            len(directions) == 1
            and rates.max() <= MAX_RATE_RATIO * rates.min()
            and self.counts[np.unique(pairs)].sum() >= MIN_NOTATION_COVERAGE * self.counts.sum()
        )

    def is_target_unique_by_distribution(self, candidate: _Candidate) -> bool:
        """Return whether the old label of `candidate` differs in distribution from all but its new label."""
        is_old = self.codes == candidate.old_code
        other_codes = set(range(len(self.labels))) - {candidate.new_code}
        other_codes -= {item.old_code for item in self.candidates}
        return bool(other_codes) and all(
            are_rows_distinct(self.features, is_old, self.codes == code) for code in other_codes
        )

    def _find_candidates(self) -> list[_Candidate]:
        """Return the pairs of related labels in which the short one has exactly one possible full form."""
        labels = self.labels.to_pylist()
        folded_labels = [fold_text(label) for label in labels]
        codes_by_initial = defaultdict(list)
        for code, folded in enumerate(folded_labels):
            codes_by_initial[folded[:1]].append(code)
        relations = {
            (short, full): relation
            for codes in codes_by_initial.values()
            for short, full in product(codes, codes)
            if (relation := classify_relation(labels[short], labels[full]))
        }
        # The less frequent of two spellings, which has the higher code, is excluded as a target.
        minority_spellings = {max(pair) for pair, relation in relations.items() if not relation.is_shortening}

        def is_ambiguous(short: int, full: int) -> bool:
            letters = "".join(filter(str.isalpha, folded_labels[short]))
            return full in minority_spellings or any(
                self.counts[code] >= MIN_ALTERNATIVE_FRACTION * self.counts[full]
                and is_subsequence(letters, folded_labels[code])
                and (code, full) not in relations
                for code in set(codes_by_initial[letters[:1]]) - {short, full} - minority_spellings
            )

        pairs = [pair for pair in relations if not (relations[pair].is_shortening and is_ambiguous(*pair))]
        directions = select_expansions([(self.counts[short], self.counts[full]) for short, full in pairs])
        return [
            _Candidate(labels[short], labels[full], relations[short, full], *codes)
            for (short, full), is_expansion in zip(pairs, directions, strict=True)
            if is_lossless(labels[short], relations[short, full], is_expansion)
            for codes in [(short, full) if is_expansion else (full, short)]
        ]


def find_category_aliases(sample: NormalizationSample, column: int) -> dict[str, str]:
    """Return the new value of each alias of `column` in `sample`, if the column is a small category."""
    category = _Category(sample, column, sample.uniform[column], slice(None))
    comparisons = {candidate: category.compare_forms(candidate) for candidate in category.candidates}
    complementary_count = sum(comparison.is_complementary for comparison in comparisons.values())
    aliases: dict[str, str] = {}
    for candidate, comparison in comparisons.items():
        if _is_alias(category, candidate, comparison, complementary_count):
            aliases.setdefault(*category.get_rewrite(candidate))
    return aliases


def learn_batch_abbreviations(sample: NormalizationSample, column: int) -> list[AbbreviationRule]:
    """Return the rules for the tokens of `column` that one source or period of `sample` abbreviates."""
    values, _ = sample.count_values(column)
    if len(values) <= MAX_CATEGORY_SIZE or not matches_pattern(values, " ").any():
        return []
    values = values[:: len(values) // MAX_TOKEN_VALUES + 1]
    # Sample one row per value, since rows with equal values are not independent.
    rows = np.random.default_rng(0).permutation(len(sample.uniform[column]))
    rows = rows[find_indices(values, sample.uniform[column].take(rows))]
    rules = []
    for preceded_by, followed_by in TOKEN_CONTEXTS:
        pattern = (
            f"(?:{PRECEDING_PATTERNS[preceded_by]})(?P<token>{TOKEN})(?:{FOLLOWING_PATTERNS[followed_by]})"
        )
        tokens = pc.fill_null(pc.extract_regex(values, pattern).flatten()[0], "")
        category = _Category(sample, column, tokens, rows)
        candidates = [item for item in category.candidates if category.compare_forms(item).is_complementary]
        if any(item.relation is Relation.ABBREVIATION for item in candidates):
            rules += [
                AbbreviationRule(column, *category.get_rewrite(item), preceded_by, followed_by)
                for item in candidates
            ]
    return rules


def _is_alias(
    category: _Category, candidate: _Candidate, comparison: FormComparison, complementary_count: int
) -> bool:
    """Return whether `comparison` meets the evidence threshold for the relation of `candidate`."""
    has_min_length = count_letters(candidate.short) >= MIN_ABBREVIATION_LETTERS
    # Names occur with and without accents, so neither a dictionary nor equal rates prove a transliteration.
    is_shortened = candidate.relation is not Relation.TRANSLITERATION
    if candidate.relation is Relation.SPELLING or (
        is_shortened and has_min_length and _is_non_word(category, candidate)
    ):
        return comparison.is_complementary or not comparison.has_attribute_difference
    if comparison.has_attribute_difference:
        return False
    if is_shortened and category.has_second_notation():
        return True
    if comparison.is_complementary:
        return candidate.relation is not Relation.TRUNCATION or complementary_count > 1
    return (
        has_min_length
        and candidate.relation is not Relation.TRUNCATION
        and not comparison.has_record_difference
        and category.is_target_unique_by_distribution(candidate)
    )


def _is_non_word(category: _Category, candidate: _Candidate) -> bool:
    """Return whether the dictionary has the full label of `candidate`, and not the short one."""
    languages = detect_languages({0: category.labels})[0]
    short = to_string_array([candidate.short.rstrip("./")])
    return bool(classify_words(short, to_string_array([candidate.full]), languages)[1][0])
