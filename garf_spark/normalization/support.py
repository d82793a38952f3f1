"""Counts the sampled cells that candidate rules rewrite."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar, cast

import pyarrow as pa

from garf_spark.core.arrays import Array
from garf_spark.normalization.protocol import NormalizationRule
from garf_spark.value_rules.text import is_equal

Rule = TypeVar("Rule", bound=NormalizationRule)


def measure_support(rules: Iterable[Rule], values: pa.Array, counts: Array) -> list[Rule]:
    """Return those of `rules` that change any of the distinct `values`, with their support in `counts`."""
    supports = ((rule, int(counts[~is_equal(rule.rewrite_values(values), values)].sum())) for rule in rules)
    return [replace(cast(Any, rule), support=support) for rule, support in supports if support]
