"""The stored keys of the row rules, whose fields include records.

Every key is a literal, so renaming a field does not change the format.
"""

from __future__ import annotations

from garf_spark.model.rule_codecs import RuleCodec
from garf_spark.row_rules.adjustments import AdjustmentModel
from garf_spark.row_rules.arithmetic import ArithmeticRule
from garf_spark.row_rules.distributions import NumberDistribution
from garf_spark.row_rules.exemptions import Exemption
from garf_spark.row_rules.identity import Identity
from garf_spark.row_rules.number_formats import NumberFormat
from garf_spark.row_rules.order import OrderedColumn, OrderRule
from garf_spark.row_rules.parts import PartRule
from garf_spark.row_rules.scale import ScaleRule
from garf_spark.row_rules.solutions import AmountColumn

_NUMBER_FORMAT = RuleCodec(
    NumberFormat, "data_type", "scale", "min_decimals", "decimal_mark", "group_mark", "group_size", "unit"
)
_DISTRIBUTION = RuleCodec(
    NumberDistribution, "values", "fractions", "bin_fractions", "roundness_fractions", "negative_fraction"
)
_AMOUNT = RuleCodec(
    AmountColumn,
    "column",
    "notation",
    "distribution",
    "inexact_fraction",
    notation=_NUMBER_FORMAT,
    distribution=_DISTRIBUTION,
)
_IDENTITY = RuleCodec(
    Identity,
    "result",
    "factors",
    "terms",
    "percentages",
    "rate",
    "tolerance",
    "margin",
    "rounded_factors",
    "is_approximate",
    "precision",
)
_ADJUSTMENTS = RuleCodec(
    AdjustmentModel,
    "differences",
    "ratios",
    "adjusted_fraction",
    "irregular_fraction",
    "low_count",
    "high_count",
)
_ORDERED_COLUMN = RuleCodec(
    OrderedColumn, "column", "date_formats", "notation", "range", notation=_NUMBER_FORMAT
)
_EXEMPTION = RuleCodec(Exemption, "column", "values", "is_negated")


def _create_rule_codec(rule_type: type, *keys: str, **nested: RuleCodec) -> RuleCodec:
    """Return a codec for the fields of `RowRule`, followed by those with `keys`."""
    return RuleCodec(
        rule_type,
        "support",
        "violation_rate",
        "exemptions",
        "is_suspended",
        *keys,
        exemptions=_EXEMPTION,
        **nested,
    )


# By the stored `type`, which is the rule's name.
ROW_RULE_CODECS = {
    "arithmetic": _create_rule_codec(
        ArithmeticRule,
        "identity",
        "amounts",
        "adjustments",
        "other_identities",
        "other_amounts",
        identity=_IDENTITY,
        amounts=_AMOUNT,
        adjustments=_ADJUSTMENTS,
        other_identities=_IDENTITY,
        other_amounts=_AMOUNT,
    ),
    "scale": _create_rule_codec(
        ScaleRule, "column", "notation", "range", "error_count", notation=_NUMBER_FORMAT
    ),
    "order": _create_rule_codec(
        OrderRule,
        "lower",
        "upper",
        "compares_days",
        "tolerance",
        "max_gap",
        lower=_ORDERED_COLUMN,
        upper=_ORDERED_COLUMN,
    ),
    "part": _create_rule_codec(
        PartRule, "code_column", "column", "pattern", "part_name", "parts", "values", "fills_blanks"
    ),
}
