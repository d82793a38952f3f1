"""Evaluates the calibration rules for the candidates of a batch."""

from __future__ import annotations

import numpy as np

from garf_spark.cocleaning.probability.scoring import ScoredViolations
from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.cocleaning.proposals import find_change_types
from garf_spark.core.arrays import Array, to_numpy
from garf_spark.value_rules.calibration import CalibrationRule
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.text import is_equal


def compute_log_odds_offsets(
    candidates: RepairCandidates, scored: ScoredViolations, value_rules: ValueRuleSet
) -> Array | None:
    """Return the offset of each of `candidates`, or None if `value_rules` has no calibration rule.

    No offset is positive for an amount, nor for a cell that a condition or a change over time explains.
    `scored` has the violations that show those.
    """
    rules = [rule for rule in value_rules.rules if isinstance(rule, CalibrationRule)]
    if not rules:
        return None
    change_types = find_change_types(candidates)
    offsets = np.zeros(len(change_types))
    is_explained = (
        (scored.violations.kind == DeviationType.QUANTITY)
        | (scored.odds.time_change > 0)
        | (scored.features.condition_lift > 1)
    )
    for rule in rules:
        is_selected = (
            (candidates.column_index == rule.column)
            & is_equal(candidates.kind, rule.kind)
            & is_equal(change_types, rule.change_type)
            & to_numpy(candidates.new_value.is_valid())
        )
        if rule.log_odds_offset > 0:
            is_in_column = scored.violations.column_index == rule.column
            explained_tuples = scored.violations.tuple_index[is_explained & is_in_column]
            is_selected &= ~np.isin(candidates.tuple_index, explained_tuples)
        offsets[is_selected] = rule.log_odds_offset
    return offsets
