"""The keys of a saved model's lexicon.json: the vocabularies, and the value and normalization rules.

Every key is a literal, so renaming a field does not change the format.
"""

from __future__ import annotations

from garf_spark.model.row_rule_codecs import ROW_RULE_CODECS
from garf_spark.model.rule_codecs import (
    NORMALIZATION_RULE_CODECS,
    STORED_TYPE_BY_CLASS,
    VALUE_RULE_CODECS,
    JsonObject,
    ListCodec,
    RuleCodec,
)
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.value_rules.composites import CompositeRule
from garf_spark.value_rules.conditions import ConditionRule
from garf_spark.value_rules.format_rules import AffixRule, EscapedQuoteRule, FormatRule
from garf_spark.value_rules.misplaced_rules import MergedColumnsRule, SwappedColumnsRule
from garf_spark.value_rules.protocol import ValueRule
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.spell_checker import SpellChecker
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.vocabulary import ColumnVocabulary

_VOCABULARY = ListCodec(ColumnVocabulary, "column", "values", "shares", "at_home", "languages")
_SPELL_CHECKER = ListCodec(
    SpellChecker, "tokens", "counts", "targets", "uses", "expected", "typos", "typo_uses", "named"
)
# By the stored `type`.
_CODECS: dict[str, RuleCodec] = {
    "spelling": ListCodec(SpellingRule, "column", "speller", "contexts", speller=_SPELL_CHECKER),
    "variants": ListCodec(VariantRule, "column", "speller", speller=_SPELL_CHECKER),
    "words": ListCodec(WordSpellingRule, "column", "speller", speller=_SPELL_CHECKER),
    "format": ListCodec(FormatRule, "column", "signatures", "support", "departures", "width"),
    "stray": ListCodec(AffixRule, "column", "before", "after", "bounds", "support", "doubt"),
    "escapes": ListCodec(EscapedQuoteRule, "column", "support"),
    "merged": ListCodec(MergedColumnsRule, "holder", "emptied", "words", "support", "doubt"),
    "exchanged": ListCodec(SwappedColumnsRule, "left", "right", "left_values", "right_values", "support"),
    "composite": ListCodec(CompositeRule, "column", "part", "end", "support"),
    "condition": ListCodec(
        ConditionRule, "column", "condition_column", "effect", "values", "rates", "base_rate", "support"
    ),
    **VALUE_RULE_CODECS,
    **ROW_RULE_CODECS,
}


def serialize_lexicon(value_rules: ValueRuleSet, normalizer: Normalizer) -> JsonObject:
    """Return the content of lexicon.json for `value_rules` and `normalizer`."""
    return {
        "vocabularies": list(map(_VOCABULARY.serialize, value_rules.vocabularies.values())),
        "rules": list(map(_serialize_value_rule, value_rules.rules)),
        "normalization": [
            _serialize_normalization_rule(rule, normalizer.tenant_by_rule.get(index, ()))
            for index, rule in enumerate(normalizer.rules)
        ],
    }


def deserialize_lexicon(stored: JsonObject) -> ValueRuleSet:
    """Return the vocabularies and value rules in `stored`, the content of lexicon.json."""
    vocabularies = {entry["column"]: _VOCABULARY.deserialize(entry) for entry in stored["vocabularies"]}
    return ValueRuleSet(
        vocabularies, [_CODECS[entry["type"]].deserialize(entry) for entry in stored["rules"]]
    )


def deserialize_normalizer(stored: JsonObject) -> Normalizer:
    """Return the normalization rules in `stored`. The lexicon.json of format versions 1 to 3 has none."""
    entries = stored.get("normalization", ())
    return Normalizer(
        tuple(NORMALIZATION_RULE_CODECS[entry["type"]].deserialize(entry) for entry in entries),
        {index: tuple(entry["tenant"]) for index, entry in enumerate(entries) if "tenant" in entry},
    )


def _serialize_value_rule(rule: ValueRule) -> JsonObject:
    stored_type = STORED_TYPE_BY_CLASS.get(type(rule), rule.name)
    return {"type": stored_type, **_CODECS[stored_type].serialize(rule)}


def _serialize_normalization_rule(rule: NormalizationRule, tenant: tuple[str, ...]) -> JsonObject:
    stored_type = STORED_TYPE_BY_CLASS[type(rule)]
    stored = {"type": stored_type, **NORMALIZATION_RULE_CODECS[stored_type].serialize(rule)}
    return stored | {"tenant": tenant} if tenant else stored
