"""The stored `type` and keys of each rule class that is a dataclass of JSON values.

Every key is a literal, so renaming a field does not change the format.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from garf_spark.normalization.aliases.rules import AbbreviationRule, AliasRule
from garf_spark.normalization.characters.mojibake import CodePageRewrite, MojibakeRule
from garf_spark.normalization.characters.unicode_forms import (
    CompositionRule,
    EntityRule,
    InvisibleCharacterRule,
)
from garf_spark.normalization.characters.whitespace import PaddingRule, RepeatedSpaceRule, SpecialSpaceRule
from garf_spark.normalization.examples.quantities import QuantityRule
from garf_spark.normalization.examples.rules import (
    ExampleAbbreviationRule,
    ExampleAliasRule,
    ExampleDateRule,
    LetterCaseRule,
    NotationRule,
)
from garf_spark.normalization.examples.templates import TemplateField, TemplateRule
from garf_spark.normalization.value_formats.booleans import BooleanRewrite
from garf_spark.normalization.value_formats.codes import CodeLayoutRule
from garf_spark.normalization.value_formats.dates import DateFormatRule
from garf_spark.normalization.value_formats.digits import DigitScriptRule, ZeroFractionRule
from garf_spark.normalization.value_formats.leading_zeros import LeadingZeroRule
from garf_spark.normalization.value_formats.numbers import NumberFormatRule
from garf_spark.normalization.value_formats.phones import PhoneFormatRule
from garf_spark.normalization.variants.case_rules import CaseRewrite, CodeCaseRule, WordCaseRule
from garf_spark.normalization.variants.punctuation import PunctuationRewrite, TokenPunctuationRule
from garf_spark.normalization.variants.typography import TypographyRule
from garf_spark.value_rules.added_columns import AddedColumnRule
from garf_spark.value_rules.calibration import CalibrationRule
from garf_spark.value_rules.rewrites import RewriteRule
from garf_spark.value_rules.sources import SourceRule
from garf_spark.value_rules.validity.checksums import ChecksumRule
from garf_spark.value_rules.validity.dates import CalendarRule
from garf_spark.value_rules.validity.hosts import HostRule
from garf_spark.value_rules.validity.patterns import CodePatternRule
from garf_spark.value_rules.validity.spreadsheets import DateConversionRule, ScientificNotationRule
from garf_spark.value_rules.validity.standards import StandardCodeRule
from garf_spark.value_rules.votes import VoteRule

JsonObject = Mapping[str, Any]


class RuleCodec:
    """Converts a dataclass whose sequences are tuples to and from a JSON object.

    Args:
        rule_type: The dataclass.
        *keys: The stored key of each field, in the order of the fields.
        **nested_codecs: By key, the codec of a field that holds a dataclass, a tuple of them, or None.
    """

    def __init__(self, rule_type: type, *keys: str, **nested_codecs: RuleCodec) -> None:
        self.rule_type = rule_type
        self._field_by_key = {key: field.name for key, field in zip(keys, fields(rule_type), strict=True)}
        self._nested_codecs = nested_codecs

    def serialize(self, rule: Any) -> dict[str, Any]:
        """Return the stored form of `rule`, without its `type`."""
        stored = {key: getattr(rule, name) for key, name in self._field_by_key.items()}
        return stored | {
            key: _map_records(codec.serialize, stored[key]) for key, codec in self._nested_codecs.items()
        }

    def deserialize(self, stored: Mapping[str, Any]) -> Any:
        """Return the rule in `stored`."""
        values = {key: self._convert_value(stored[key]) for key in self._field_by_key}
        values |= {
            key: _map_records(codec.deserialize, values[key]) for key, codec in self._nested_codecs.items()
        }
        return self.rule_type(**{name: values[key] for key, name in self._field_by_key.items()})

    def _convert_value(self, value: Any) -> Any:
        return tuple(map(self._convert_value, value)) if isinstance(value, list) else value


class ListCodec(RuleCodec):
    """The codec of a dataclass whose sequences are lists, as in JSON."""

    def _convert_value(self, value: Any) -> Any:
        return value


def _map_records(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_map_records(function, item) for item in value)
    return None if value is None else function(value)


_CODE_RULE_KEYS = (
    *("column", "support", "codes", "counts", "unstored_weight", "alphabet", "homoglyph_ratio"),
    *("corrected_odds", "uncorrected_odds"),
)
_DATE_KEYS = ("column", "source", "target", "months", "names", "years", "support")
_ABBREVIATION_KEYS = (
    "column",
    "old",
    "new",
    "preceded_by",
    "followed_by",
    "support",
    "next_words",
    "excluded",
)
# Both tables are keyed by the stored `type`.
NORMALIZATION_RULE_CODECS: dict[str, RuleCodec] = {
    # Characters, case and punctuation.
    "mojibake": RuleCodec(MojibakeRule, "column", "alphabet", "support"),
    "encoding": RuleCodec(CodePageRewrite, "column", "old", "new", "support"),
    "entity": RuleCodec(EntityRule, "column", "characters", "support"),
    "invisible": RuleCodec(InvisibleCharacterRule, "column", "support"),
    "unicode": RuleCodec(CompositionRule, "column", "support"),
    "padding": RuleCodec(PaddingRule, "column", "trims_start", "trims_end", "support"),
    "nbsp": RuleCodec(SpecialSpaceRule, "column", "keeps_typography", "support"),
    "spacing": RuleCodec(
        RepeatedSpaceRule, "column", "keeps_sentence_spacing", "replaces_tabs", "kept_values", "support"
    ),
    "typography": RuleCodec(TypographyRule, "column", "label", "old", "new", "support"),
    "case": RuleCodec(CaseRewrite, "column", "old", "new", "support"),
    "code_case": RuleCodec(CodeCaseRule, "column", "style", "pattern", "kept_values", "support"),
    "word_case": RuleCodec(
        WordCaseRule,
        "column",
        "source_style",
        "target_style",
        "first_words",
        "later_words",
        "min_unknown_length",
        "irregular_pattern",
        "kept_values",
        "support",
    ),
    "punctuation": RuleCodec(PunctuationRewrite, "column", "old", "new", "support"),
    "token_punctuation": RuleCodec(TokenPunctuationRule, "column", "old", "new", "support"),
    # Formats.
    "date": RuleCodec(DateFormatRule, *_DATE_KEYS),
    "digits": RuleCodec(DigitScriptRule, "column", "source", "target", "support"),
    "integer": RuleCodec(ZeroFractionRule, "column", "support"),
    "number": RuleCodec(
        NumberFormatRule,
        "column",
        "prefix",
        "suffix",
        "source_separator",
        "source_mark",
        "target_separator",
        "target_mark",
        "rewrites_ambiguous",
        "group_size",
        "min_grouped_digits",
        "support",
    ),
    "boolean": RuleCodec(BooleanRewrite, "column", "old", "new", "support"),
    "layout": RuleCodec(CodeLayoutRule, "column", "source", "target", "support"),
    "phone": RuleCodec(
        PhoneFormatRule, "column", "source", "target", "calling_code", "trunk_prefix", "support"
    ),
    "zeros": RuleCodec(LeadingZeroRule, "column", "width", "min_length", "known_values", "support"),
    # Aliases.
    "alias": RuleCodec(AliasRule, "column", "old", "new", "support"),
    "abbreviation": RuleCodec(AbbreviationRule, *_ABBREVIATION_KEYS),
    # Learned from corrections.
    "example_alias": RuleCodec(ExampleAliasRule, "column", "old", "new", "support"),
    "example_abbreviation": RuleCodec(ExampleAbbreviationRule, *_ABBREVIATION_KEYS),
    "example_date": RuleCodec(ExampleDateRule, *_DATE_KEYS),
    "example_notation": RuleCodec(NotationRule, "column", "notation", "old", "new", "support"),
    "example_case": RuleCodec(
        LetterCaseRule, "column", "source", "target", "min_length", "irregular_words", "support"
    ),
    "example_template": RuleCodec(
        TemplateRule,
        *("column", "pattern", "pattern_text", "fields", "suffix", "support"),
        fields=RuleCodec(TemplateField, "prefix", "group", "case", "width"),
    ),
    "example_quantity": RuleCodec(
        QuantityRule,
        *("column", "units", "source_mark", "exponent", "prefix", "suffix"),
        *("target_mark", "group_mark", "min_decimals", "support"),
    ),
}
VALUE_RULE_CODECS: dict[str, RuleCodec] = {
    # Invalid values.
    "calendar": RuleCodec(
        CalendarRule,
        "column",
        "support",
        "layouts",
        "is_padded",
        "first_day",
        "last_day",
        "days",
        "unstored_weight",
    ),
    "code_pattern": RuleCodec(CodePatternRule, *_CODE_RULE_KEYS, "patterns", "has_fixed_width"),
    "checksum": RuleCodec(ChecksumRule, *_CODE_RULE_KEYS, "scheme", "lengths"),
    "standard_code": RuleCodec(StandardCodeRule, *_CODE_RULE_KEYS, "standard", "members"),
    "host": RuleCodec(
        HostRule, "column", "support", "hosts", "counts", "has_email_addresses", "name_odds", "languages"
    ),
    "scientific_notation": RuleCodec(ScientificNotationRule, "column", "support"),
    "date_conversion": RuleCodec(DateConversionRule, "column", "support"),
    "rewrite": RuleCodec(RewriteRule, "column", "old", "new", "is_alias", "support"),
    # Rules for a part of the table.
    "source": RuleCodec(
        SourceRule, "column", "lhs_columns", "source_column", "source_value", "is_systematic", "support"
    ),
    "added": RuleCodec(AddedColumnRule, "column", "keys", "order_column", "first_value", "support"),
    # Learned from corrections.
    "vote": RuleCodec(
        VoteRule,
        *("column", "entity_columns", "source_column", "dependency", "sources"),
        *("correct_odds", "default_correct_odds", "blank_odds", "support"),
    ),
    "calibration": RuleCodec(
        CalibrationRule, "column", "kind", "change_type", "log_odds_offset", "confirmed", "support"
    ),
}
STORED_TYPE_BY_CLASS = {
    codec.rule_type: stored_type
    for stored_type, codec in (*NORMALIZATION_RULE_CODECS.items(), *VALUE_RULE_CODECS.items())
}
