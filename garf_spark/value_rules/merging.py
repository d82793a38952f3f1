"""Merges the value rules learned from a batch of new rows into those of a model."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.protocol import ValueRule
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.spell_checker import MAX_TOKENS, SpellChecker
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.validity.spreadsheets import ConversionRule
from garf_spark.value_rules.vocabulary import ColumnVocabulary

_SPELL_CHECKER_RULE_TYPES = (SpellingRule, VariantRule, WordSpellingRule)


def merge_rule_sets(old: ValueRuleSet, new: ValueRuleSet, new_row_fraction: float) -> ValueRuleSet:
    """Extend the vocabularies and spell checkers of a model by the values of a batch.

    Args:
        old: The model's rule set.
        new: The rule set learned from the batch.
        new_row_fraction: The batch's fraction of all rows, old and new.
    """
    vocabularies = {
        column: _merge_vocabularies(vocabulary, new.vocabularies[column], new_row_fraction)
        if column in new.vocabularies
        else vocabulary
        for column, vocabulary in old.vocabularies.items()
    }
    new_rule_by_key = {(type(rule), rule.columns): rule for rule in new.rules}
    rules = [_merge_rules(rule, new_rule_by_key.pop((type(rule), rule.columns), None)) for rule in old.rules]
    # A word rule is only detectable in many rows, and a conversion only once it occurs. Any other new rule
    # did not hold in the earlier rows.
    added_rules = (
        rule for rule in new_rule_by_key.values() if isinstance(rule, WordSpellingRule | ConversionRule)
    )
    return ValueRuleSet(vocabularies, [*rules, *added_rules])


def _select_most_frequent(weights: Counter[str]) -> list[str]:
    return sorted(weights, key=lambda value: (-weights[value], value))[:MAX_TOKENS]


def _merge_vocabularies(
    old: ColumnVocabulary, new: ColumnVocabulary, new_row_fraction: float
) -> ColumnVocabulary:
    fractions: Counter[str] = Counter()
    supported_values: set[str] = set()
    for vocabulary, weight in ((old, 1 - new_row_fraction), (new, new_row_fraction)):
        entries = zip(vocabulary.values, vocabulary.fractions, strict=True)
        fractions.update({value: weight * fraction for value, fraction in entries})
        supported_values.update(compress(vocabulary.values, vocabulary.dependency_support_flags))
    values = _select_most_frequent(fractions)
    return ColumnVocabulary(
        column=old.column,
        values=values,
        fractions=[fractions[value] for value in values],
        dependency_support_flags=[value in supported_values for value in values],
        languages=old.languages or new.languages,
    )


def _merge_rules(old: ValueRule, new: ValueRule | None) -> ValueRule:
    if not isinstance(old, _SPELL_CHECKER_RULE_TYPES) or not isinstance(new, _SPELL_CHECKER_RULE_TYPES):
        return old
    spell_checker = _merge_spell_checkers(old.spell_checker, new.spell_checker)
    if not isinstance(old, SpellingRule) or not isinstance(new, SpellingRule):
        return replace(old, spell_checker=spell_checker)
    dependent_values = []
    for column, old_modes in old.dependent_values:
        new_modes = dict(new.dependent_values).get(column, ())
        mode_by_token = dict(zip(new.spell_checker.tokens, new_modes, strict=False))
        mode_by_token |= zip(old.spell_checker.tokens, old_modes, strict=True)
        dependent_values.append((column, [mode_by_token.get(token, "") for token in spell_checker.tokens]))
    return SpellingRule(old.column, spell_checker, dependent_values)


def _merge_spell_checkers(old: SpellChecker, new: SpellChecker) -> SpellChecker:
    """Approximate the spell checker of the union of both samples."""
    counts: Counter[str] = Counter()
    for spell_checker in (old, new):
        counts.update(dict(zip(spell_checker.tokens, spell_checker.counts, strict=True)))
    tokens = _select_most_frequent(counts)
    token_counts = np.array([counts[token] for token in tokens], np.int64)
    # Tokens that occur once are not stored, so the statistics that depend on them are carried over.
    return replace(
        SpellChecker.from_counts(to_string_array(tokens), token_counts, old.name_weight),
        occurrence_count=old.occurrence_count + new.occurrence_count,
        typo_count=old.typo_count + new.typo_count,
        typo_occurrence_count=old.typo_occurrence_count + new.typo_occurrence_count,
        # It mostly depends on the collision rate of the targets, which both samples have in common.
        expected_neighbor_count=max(old.expected_neighbor_count, new.expected_neighbor_count),
    )
