"""Learns the rules for padding, invisible characters, Unicode forms and mojibake."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from garf_spark.core.arrays import factorize_values
from garf_spark.normalization.characters.mojibake import MojibakeRule, learn_code_page_rewrites
from garf_spark.normalization.characters.unicode_forms import (
    CompositionRule,
    EntityRule,
    InvisibleCharacterRule,
)
from garf_spark.normalization.characters.whitespace import PaddingRule, RepeatedSpaceRule, SpecialSpaceRule
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.normalization.rewriting import is_possible_join_key
from garf_spark.normalization.sample import NormalizationSample
from garf_spark.value_rules.text import is_equal

# Mojibake comes first, since its sequences contain non-breaking spaces and soft hyphens.
_RULE_FACTORIES = (
    MojibakeRule.from_values,
    EntityRule.from_values,
    InvisibleCharacterRule.from_values,
    CompositionRule.from_values,
    PaddingRule.from_values,
    SpecialSpaceRule.from_values,
    RepeatedSpaceRule.from_values,
)


def learn_character_rules(sample: NormalizationSample, column: int) -> list[NormalizationRule]:
    """Return the rules for `column` of `sample`. Those with support 0 serve later batches."""
    values, counts = sample.count_values(column)
    if not len(values):
        return []
    rules: list[NormalizationRule] = [*learn_code_page_rewrites(column, values, counts)]
    for create_rule in _RULE_FACTORIES:
        rule = create_rule(column, values, counts)
        if rule is None:
            continue
        new_values = rule.rewrite_values(values)
        support = int(counts[~is_equal(values, new_values)].sum())
        if 2 * support > counts.sum() and is_possible_join_key(sample.columns[column], values, counts):
            continue
        rules.append(replace(rule, support=support))
        if support:
            values, codes = factorize_values(new_values)
            counts = np.bincount(codes, counts).astype(np.int64)
    return rules
