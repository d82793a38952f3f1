"""Learns the rules for variants in case and punctuation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pyarrow as pa

from garf_spark.core.arrays import count_values, to_string_array
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.protocol import NormalizationRule, ValueRewrite
from garf_spark.normalization.rewriting import is_possible_join_key
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.normalization.support import measure_support
from garf_spark.normalization.variants.case_conventions import learn_code_case_rule, learn_word_case_rules
from garf_spark.normalization.variants.case_pairs import CaseStatistics
from garf_spark.normalization.variants.case_rules import CaseRewrite, CodeCaseRule, WordCaseRule
from garf_spark.normalization.variants.form_pairs import (
    FormPair,
    find_distinct_entities,
    select_largest_pairs,
)
from garf_spark.normalization.variants.homoglyphs import learn_homoglyph_rewrites
from garf_spark.normalization.variants.punctuation import (
    PunctuationRewrite,
    TokenPunctuationRule,
    find_punctuation_pairs,
    learn_token_rules,
)
from garf_spark.normalization.variants.typography import TypographyRule, learn_typography_rules

# A column of codes identifies its rows if it has this many distinct values per cell.
MIN_UNIQUE_RATIO = 0.99

FunctionalRule = CodeCaseRule | WordCaseRule | TokenPunctuationRule | TypographyRule


def learn_variant_rules(sample: NormalizationSample, column: int) -> list[NormalizationRule]:
    """Return the rules for `column` of `sample`: for typography, homoglyphs, case and punctuation."""
    learner = _VariantLearner(sample, column)
    if len(learner.values) > 1:
        learner.add_functional_rules(learn_typography_rules(column, learner.values))
        learner.add_rules(learn_homoglyph_rewrites(column, learner.values, learner.counts))
        learner.learn_case_rules()
        learner.learn_punctuation_rules()
    return learner.rules


class _VariantLearner:
    """Collects the rules for `column` of `sample`, and keeps its cells as those rules leave them."""

    def __init__(self, sample: NormalizationSample, column: int) -> None:
        self.sample = sample
        self.column = column
        self.rules: list[NormalizationRule] = []
        self.cells: pa.Array = sample.uniform[column]
        self.values, self.counts = sample.count_values(column)

    def learn_case_rules(self) -> None:
        """Add the rules for the column's convention, and a rewrite for each pair that they do not cover."""
        statistics = CaseStatistics(self.values, self.counts)
        if not statistics.groups and sum(mask.any() for mask in statistics.has_style.values()) < 2:
            return
        has_codes = is_possible_join_key(self.sample.columns[self.column], self.values, self.counts)
        if has_codes and statistics.groups and self._is_unique():
            return
        candidates = statistics.find_pairs()
        distinct_pairs = find_distinct_entities(self.sample, self.column, self.cells, candidates)
        pairs = [pair for pair in candidates if pair not in distinct_pairs]
        sources = {pair.source for pair in pairs}
        kept_values = tuple(
            sorted(
                form.text
                for group in statistics.groups
                for form in group
                if form not in sources and not statistics.is_conventional(form.text)
            )
        )
        conventions: list[CodeCaseRule | WordCaseRule] = []
        # A column whose forms are mostly different values has no convention.
        if not statistics.has_random_case and 2 * len(pairs) >= len(statistics.groups):
            if code_rule := learn_code_case_rule(self.column, statistics, kept_values, has_codes):
                conventions = [code_rule]
            elif not has_codes:
                conventions += learn_word_case_rules(self.column, statistics, pairs, kept_values)
        old_values = to_string_array([pair.source.text for pair in pairs])
        converted = Normalizer(conventions).normalize_cells(self.column, old_values).write_into(old_values)
        uncovered = [
            pair for pair, text in zip(pairs, converted.to_pylist(), strict=True) if text != pair.target.text
        ]
        self._add_rewrites(CaseRewrite, uncovered)
        self.add_functional_rules(conventions)

    def learn_punctuation_rules(self) -> None:
        """Add the rules for final tokens, and a rewrite for each pair that remains."""
        pairs, distinct_pairs = self._find_punctuation_pairs()
        if token_rules := list(learn_token_rules(self.column, self.cells, pairs, distinct_pairs)):
            self.add_functional_rules(token_rules)
            pairs, _ = self._find_punctuation_pairs()
        self._add_rewrites(PunctuationRewrite, pairs)

    def add_functional_rules(self, rules: Iterable[FunctionalRule]) -> None:
        """Add those of `rules` that change a sampled cell, with their support."""
        for rule in rules:
            self.add_rules(measure_support([rule], self.values, self.counts))

    def _find_punctuation_pairs(self) -> tuple[list[FormPair], set[FormPair]]:
        """Return the pairs that are variants, and those that are different entities."""
        pairs = find_punctuation_pairs(self.values, self.counts)
        distinct_pairs = find_distinct_entities(self.sample, self.column, self.cells, pairs)
        return [pair for pair in pairs if pair not in distinct_pairs], distinct_pairs

    def _is_unique(self) -> bool:
        return bool(len(self.values) >= MIN_UNIQUE_RATIO * self.counts.sum())

    def _add_rewrites(self, rewrite_type: type[ValueRewrite], pairs: Sequence[FormPair]) -> None:
        self.add_rules(
            [
                rewrite_type(self.column, pair.source.text, pair.target.text, pair.source.count)
                for pair in select_largest_pairs(pairs)
            ]
        )

    def add_rules(self, rules: Sequence[NormalizationRule]) -> None:
        """Append `rules`, and apply them to the cells."""
        if rules:
            self.rules += rules
            self.cells = Normalizer(rules).normalize_cells(self.column, self.cells).write_into(self.cells)
            self.values, self.counts = count_values(self.cells)
