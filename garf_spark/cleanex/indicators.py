"""The quality indicators of an explanation (Definitions 5 to 9), and the objectives that refer to them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import log2

from garf_spark.cleanex.features import FIXED_POINT_SCALE
from garf_spark.cleanex.rules import SYMBOLS, Rule
from garf_spark.core.errors import GarfError
from garf_spark.core.names import suggest_name

INDICATORS = ("polarity", "distancing", "surprise", "diversity")
# One byte holds the maximum number of features in a predicate times the maximum number of rules.
_BITS_PER_SYMBOL = 8


def pack_symbol_counts(rule: Rule) -> int:
    """Pack the feature count of each symbol in `rule` into an integer. Adding two adds their counts."""
    return sum(
        len(predicate.features) << _BITS_PER_SYMBOL * SYMBOLS.index(predicate.symbol)
        for predicate in rule.predicates
        if predicate.symbol in SYMBOLS
    )


def compute_count_indicators(packed_counts: int) -> tuple[float, int, float]:
    """Return the polarity, the predicate count and the diversity, which depend only on `packed_counts`.

    A predicate counts once for each feature that it names.
    """
    counts = dict(zip(SYMBOLS, packed_counts.to_bytes(len(SYMBOLS), "little"), strict=True))
    nonzero_counts = sorted(count for count in counts.values() if count)
    total = sum(nonzero_counts)
    predicate_count = total + counts["increase"] + counts["decrease"]  # each of these has a δ predicate
    entropy = sum(count / total * log2(total / count) for count in nonzero_counts)
    polarity = _divide_or_zero(counts["most"] + counts["least"], predicate_count)
    diversity = round(_divide_or_zero(entropy, len(nonzero_counts)), 12)
    return polarity, predicate_count, diversity


def compute_plan(rules: Iterable[Rule], tree_delta_sum: int) -> dict[str, float]:
    """Return the four indicators of `rules`. `tree_delta_sum` sums every δ in the explanation tree."""
    rules = list(rules)
    polarity, predicate_count, diversity = compute_count_indicators(sum(map(pack_symbol_counts, rules)))
    delta_sum = sum(rule.delta for rule in rules)
    return {
        "polarity": polarity,
        "distancing": _divide_or_zero(delta_sum, tree_delta_sum),
        "surprise": _divide_or_zero(delta_sum, predicate_count * FIXED_POINT_SCALE),
        "diversity": diversity,
    }


def normalize_objectives(objectives: Mapping[str, str] | None) -> dict[str, str]:
    """Validate `objectives` and order them as INDICATORS. None maximizes all four."""
    if objectives is None:
        return dict.fromkeys(INDICATORS, "max")
    if not isinstance(objectives, Mapping) or not objectives:
        raise GarfError(f"objectives is {objectives!r}. Map at least one indicator to 'max' or 'min'.")
    for name, direction in objectives.items():
        if name not in INDICATORS:
            raise GarfError(f"Unknown objective {name!r}. {suggest_name(str(name), list(INDICATORS))}")
        if direction not in ("max", "min"):
            raise GarfError(f"The objective {name} is {direction!r}. Set it to 'max' or 'min'.")
    if objectives.get("diversity") == "min":
        raise GarfError("The objective diversity cannot be minimized. Maximize it, or omit it.")
    return {name: objectives[name] for name in INDICATORS if name in objectives}


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
