"""Creates the candidates of the vote rules, which supersede those of an unweighted majority."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.selection import RepairCandidates
from garf_spark.core.arrays import Array, concatenate_records, look_up_values, to_numpy, to_string_array
from garf_spark.value_rules.text import is_equal
from garf_spark.value_rules.votes import VoteRule, compute_wrong_winner_odds


def apply_votes(
    parameters: ModelParameters, evidence: Evidence, candidates: RepairCandidates
) -> RepairCandidates:
    """Return `candidates` with the winners of the votes in `evidence`, and without those that they refute."""
    for rule_index, rule in enumerate(parameters.value_rules.rules):
        if isinstance(rule, VoteRule) and rule.dependency_index in evidence.vote_statistics:
            winners, votes = _count_votes(parameters, evidence, rule, rule_index)
            is_outvoted = np.zeros(len(winners), bool)
            is_outvoted[votes.tuple_index] = True
            is_other_value = pc.not_equal(winners.take(candidates.tuple_index), candidates.new_value)
            # An evident error, such as a typo, is one even in the most accurate source.
            is_refuted = (
                (candidates.column_index == rule.column)
                & to_numpy(is_other_value.fill_null(False))
                & (candidates.is_plausible | is_outvoted[candidates.tuple_index])
            )
            candidates = concatenate_records([candidates.take_rows(np.flatnonzero(~is_refuted)), votes])
    return candidates


def _count_votes(
    parameters: ModelParameters, evidence: Evidence, rule: VoteRule, rule_index: int
) -> tuple[pa.Array, RepairCandidates]:
    """Return each tuple's winner if it is probably true, else null; and the outvoted tuples' candidates."""
    statistics = evidence.vote_statistics[rule.dependency_index]
    values = evidence.values[rule.column]
    sources = evidence.values[rule.source_column]
    is_missing = evidence.is_missing[rule.column]
    observed_weights, alternative_weights, squared_sums = (
        np.asarray(statistics[name], np.float64)
        for name in ("observed_count", "top_alternative_count", "squared_count_sum")
    )
    # A model's counts lack the vote of a new row.
    own_weights = parameters.plan.source_weights[rule.dependency_index].look_up_weights(sources, values)
    added_weights = np.where(observed_weights == 0, own_weights, 0) * ~is_missing
    is_winner = ~is_missing & (observed_weights + added_weights >= alternative_weights)
    winners = pc.if_else(is_winner, values, statistics["top_alternative"]).fill_null("")
    has_winner: Array = ~parameters.value_rules.is_invalid_replacement(rule.column, winners)
    for column in rule.entity_columns:
        has_winner &= ~evidence.is_missing[column]

    winner_weights = np.where(is_winner, observed_weights + added_weights, alternative_weights)
    wrong_odds = compute_wrong_winner_odds(np.maximum(winner_weights, 1), squared_sums + added_weights**2)

    indices = np.flatnonzero(has_winner & ~is_winner & ~is_equal(winners, values))
    correct_odds = look_up_values(
        sources.take(indices),
        to_string_array(rule.sources),
        np.array(rule.correct_odds),
        rule.default_correct_odds,
    )
    votes = RepairCandidates(
        tuple_index=indices,
        column_index=np.full(len(indices), rule.column),
        new_value=winners.take(indices),
        correct_odds=np.where(is_missing[indices], rule.blank_odds, correct_odds),
        wrong_replacement_odds=wrong_odds[indices],
        support=np.full(len(indices), rule.support, np.float64),
        kind=to_string_array(["swap", "blank"]).take(is_missing[indices].astype(np.int8)),
        is_plausible=~is_missing[indices],
        local_dependency_index=np.full(len(indices), -1),
        source_index=np.full(len(indices), rule_index),
    )
    return pc.if_else(has_winner & (wrong_odds < 1), winners, pa.scalar(None, pa.string())), votes
