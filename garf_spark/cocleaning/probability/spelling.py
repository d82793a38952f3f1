"""Adjusts the odds of spelling candidates, which depend on one cell's text, by their deviation type."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.core.arrays import Array
from garf_spark.rules.column_profile import ColumnProfile
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.deviations import classify_deviations, is_worse_form
from garf_spark.value_rules.enumerations import WordEdits, is_enumeration
from garf_spark.value_rules.protocol import ValueRuleCandidates
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.vocabulary import ColumnVocabulary

# In an enumeration, the factor on the odds that a non-word is correct: its values are not arbitrary names.
ENUMERATION_NON_WORD_FACTOR = 0.1
# With this many distinct typos, an enumeration also has typos that give a real word by coincidence;
MIN_CORROBORATING_TYPOS = 20
# and this replaces `priors.PLAUSIBLE_VALUE_FACTOR` for them.
CORROBORATED_LOOKALIKE_FACTOR = 3.0


def score_spelling_candidates(
    candidates: ValueRuleCandidates,
    rule: SpellingRule | VariantRule | WordSpellingRule,
    rule_index: int,
    values: pa.Array,
    novelty: Array,
    column: ColumnProfile,
    vocabulary: ColumnVocabulary,
) -> RepairCandidates:
    """Rescore a spelling rule's candidates, with the dictionary and the batch as evidence.

    Args:
        candidates: The rule's new values for one column.
        rule: That rule.
        rule_index: The rule's index among the value rules.
        values: The batch's cells in that column.
        novelty: For each, its fraction of the new rows if a saved model has hardly seen it, or 0.
        column: The profile of that column.
        vocabulary: Its common values.
    """
    observed = values.take(candidates.row_indices)
    deviations = classify_deviations(
        observed, candidates.new_values, np.zeros(len(observed), bool), column, vocabulary
    )
    # The spell checker scores codes by their neighbourhood density, and may correct several words at once.
    is_unproven = np.isin(
        deviations.deviation_type,
        (DeviationType.NEARBY_CODE, DeviationType.LOOKALIKE, DeviationType.QUANTITY),
    )
    # A value that is new to a model is valid if it is more frequent than one typo can be.
    is_frequent = novelty[candidates.row_indices] > priors.MAX_TYPO_FRACTION * vocabulary.look_up_fractions(
        candidates.new_values
    )
    odds = candidates.correct_odds * priors.NON_WORD_FACTOR ** np.maximum(
        deviations.non_word_length - priors.MAX_CROWDED_WORD_LENGTH, 0
    )
    is_plausible = is_unproven | (deviations.deviation_type == DeviationType.CODE_TYPO)
    if not isinstance(rule, VariantRule) and is_enumeration(rule.spell_checker):
        edits = WordEdits.from_pairs(observed, candidates.new_values, deviations.edit_count)
        is_non_word = edits.find_non_words(vocabulary.languages)
        is_non_word &= np.isin(deviations.deviation_type, (DeviationType.TYPO, DeviationType.CODE_TYPO))
        odds[is_non_word] *= ENUMERATION_NON_WORD_FACTOR
        is_plausible &= ~is_non_word
        if isinstance(rule, SpellingRule):
            odds = _allow_repeated_typos(
                odds, is_non_word & edits.has_lowercase_word, observed, candidates, rule
            )
            if rule.spell_checker.typo_count >= MIN_CORROBORATING_TYPOS:
                is_corroborated = is_unproven & edits.find_real_word_typos()
                is_corroborated &= deviations.deviation_type != DeviationType.QUANTITY
                odds[is_corroborated] *= CORROBORATED_LOOKALIKE_FACTOR
                is_unproven &= ~is_corroborated
    odds *= np.where(is_unproven, priors.PLAUSIBLE_VALUE_FACTOR, 1)
    odds += (is_unproven | is_frequent) * priors.UNPROVEN_ODDS
    odds[is_worse_form(observed, candidates.new_values, deviations.deviation_type, vocabulary)] = np.inf
    return RepairCandidates.from_value_rule(replace(candidates, correct_odds=odds), rule_index, is_plausible)


def _allow_repeated_typos(
    odds: Array, is_non_word: Array, observed: pa.Array, candidates: ValueRuleCandidates, rule: SpellingRule
) -> Array:
    """Return `odds` without the repetition factor where `is_non_word` and `observed` is rare."""
    # The odds also contain the evidence of dependent columns, which must remain.
    if rule.dependent_values:
        return odds
    is_rare = rule.spell_checker.look_up_counts(observed) <= priors.MAX_TYPO_FRACTION * candidates.support
    return np.where(is_non_word & is_rare, np.minimum(odds, rule.spell_checker.expected_neighbor_count), odds)
