"""The part of Algorithm 2 that needs only a tuple and its group statistics: lines 2 and 13 to 18.

It runs on a batch of distinct tuples, and assumes that every rule is more confident than its violators.
Line 4 needs the sum of equation 5 over all tuples, so `round` tests it afterwards, and withdraws the
proposals for which that assumption is false.

A cell mask is a boolean matrix of [tuple, column of the column group].
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.cocleaning import confidence
from garf_spark.cocleaning.calibration import compute_log_odds_offsets
from garf_spark.cocleaning.confidence import TupleConfidence
from garf_spark.cocleaning.evidence import Evidence
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.predictions import list_predictions
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.scoring import ScoredViolations
from garf_spark.cocleaning.probability.selection import RepairCandidates, SelectedRepairs, select_repairs
from garf_spark.cocleaning.probability.spelling import score_spelling_candidates
from garf_spark.cocleaning.proposals import create_proposals
from garf_spark.cocleaning.user_rules.dependencies import UserDependencyEffects
from garf_spark.cocleaning.user_rules.overriding import apply_user_rules
from garf_spark.cocleaning.user_rules.repair_filter import RepairFilter
from garf_spark.cocleaning.votes import apply_votes
from garf_spark.core.arrays import Array, concatenate_records, find_first_per_group, to_numpy
from garf_spark.execution.columnar import ColumnTable, concat_tables
from garf_spark.row_rules.base import RowRule
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.composites import CompositeRule
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.value_rules.protocol import TupleBatch, ValueRule
from garf_spark.value_rules.spelling_rules import SpellingRule, VariantRule, WordSpellingRule
from garf_spark.value_rules.text import is_equal

# A violation with higher odds of being correct will not become an error through better counts.
MAX_UNRESOLVED_ODDS = 20
# Fewer rows do not show that an exception is real.
MIN_EXCEPTION_ROWS = 8
# Lower than any sum of equation 3.
_MISSING_CELL_CONFIDENCE = -1e12


@dataclass(frozen=True)
class TupleScores:
    """The result of `score_tuples`.

    Attributes:
        proposals: The table of `create_proposals`.
        is_unresolved: For each tuple, whether another round could decide it differently.
        confidence_updates: [tuple, dependency]: the term of equation 5 for one row, in fixed point.
        violator_confidence: [tuple, dependency]: T_t+r if it is positive and the tuple violates r, else 0.
    """

    proposals: ColumnTable
    is_unresolved: Array
    confidence_updates: Array
    violator_confidence: Array

    @classmethod
    def concatenate_batches(cls, batches: Sequence[TupleScores]) -> TupleScores:
        """Combine the scores of consecutive `batches`, with `tuple_index` relative to the first one."""
        proposal_tables = []
        offset = 0
        for batch in batches:
            tuple_indices = pa.array(to_numpy(batch.proposals["tuple_index"]) + offset)
            proposal_tables.append(batch.proposals | {"tuple_index": tuple_indices})
            offset += len(batch.is_unresolved)
        return cls(
            concat_tables(proposal_tables),
            np.concatenate([batch.is_unresolved for batch in batches]),
            np.concatenate([batch.confidence_updates for batch in batches]),
            np.concatenate([batch.violator_confidence for batch in batches]),
        )


def score_tuples(
    parameters: ModelParameters, evidence: Evidence, applied_changes: pa.ListArray, threshold: float
) -> TupleScores:
    """Compute the confidence of each tuple, and select the best repair for each of its cells.

    Args:
        parameters: The model.
        evidence: The tuples with their group statistics.
        applied_changes: Each tuple's changes from earlier rounds. A cell changes at most once.
        threshold: The minimum probability of a proposal that this round applies.
    """
    plan = parameters.plan
    # Lines 2 and 13: detect the violations, and evaluate equations 2 to 4.
    scored = parameters.score_violations(evidence, _get_donor_counts(evidence, applied_changes))
    outcome, cell_confidence, tuple_confidence = _compute_confidences(evidence, scored)

    # Line 14: keep the candidates whose right-hand cell is the least confident one.
    user_effects = UserDependencyEffects(plan.user_rules, evidence, scored.violations)
    violation_candidates = scored.to_candidates()
    if parameters.uses_probabilities:
        candidates = _filter_candidates(
            violation_candidates, scored, cell_confidence, user_effects.is_suppressed
        )
    else:
        candidates = _select_majority_candidates(violation_candidates, scored, len(plan.columns))

    # Beyond the paper: the candidates of value rules and votes, and drift.
    is_confirmed = _find_confirmed_cells(evidence, scored)
    candidates = _add_value_rule_candidates(parameters, evidence, candidates, is_confirmed)
    candidates = apply_votes(parameters, evidence, candidates)
    _veto_composite_violations(parameters, evidence, candidates)
    is_stale = np.isin(evidence.dependency_indices, list(parameters.stale_dependencies))
    has_drifted = evidence.has_drifted | (is_stale & (evidence.top_alternative_count > 0))
    _discount_drifted_candidates(evidence, has_drifted, candidates)

    # Lines 15 and 17: select the most probable candidate of each cell. The user's rules override it.
    is_mutable = _find_mutable_cells(plan, evidence, applied_changes)
    candidate_cells = (candidates.tuple_index, evidence.get_local_column_indices(candidates.column_index))
    offsets = compute_log_odds_offsets(candidates, scored, parameters.value_rules)
    repairs = select_repairs(
        candidates,
        is_mutable[candidate_cells],
        evidence.dependencies,
        offsets,
        parameters.min_listed_probability,
    )
    is_reopened = np.zeros(len(is_mutable), bool)
    is_final = np.zeros(len(is_mutable), bool)
    if plan.user_rules:
        column_names = [column.name for column in plan.columns]
        repair_filter = RepairFilter(
            plan.user_rules, parameters.value_rules, evidence, applied_changes, column_names
        )
        is_forced = user_effects.is_forced & ~scored.violations.gather_entries(has_drifted)
        forced_candidates = violation_candidates.take_rows(np.flatnonzero(is_forced))
        repairs, is_reopened, is_final = apply_user_rules(
            repairs, repair_filter, candidates, forced_candidates, is_mutable, threshold
        )
    is_unresolved = _find_unresolved_tuples(evidence, scored, is_confirmed, repairs, threshold)

    # The inputs of equation 5 and line 4. Where equal errors confirm each other, a confident tuple is no
    # reason to distrust a rule.
    updates = confidence.compute_confidence_updates(outcome, tuple_confidence)
    is_violator = (outcome < 0) & (not parameters.is_noisy)
    violator_confidence = np.where(is_violator, np.maximum(tuple_confidence, 0), 0)
    return TupleScores(
        proposals=create_proposals(repairs, evidence, plan, parameters.value_rules),
        is_unresolved=(is_unresolved | is_reopened) & ~is_final,
        confidence_updates=np.rint(updates * confidence.FIXED_POINT_SCALE).astype(np.int64),
        violator_confidence=user_effects.override_violator_confidence(violator_confidence).astype(np.float32),
    )


def _compute_confidences(
    evidence: Evidence, scored: ScoredViolations
) -> tuple[Array, TupleConfidence, Array]:
    """Equations 2 to 4. Return the outcomes, the cell confidences for line 14, and T_t+r for equation 5."""
    is_match = scored.groups.is_match
    violations = scored.violations
    tuple_indices = violations.tuple_index
    local_indices = violations.local_dependency_index
    outcome = is_match.astype(np.float64)
    # A blank violates nothing, and a rule needs two matching rows.
    has_rule = violations.gather_entries(evidence.top_alternative_count) > 1
    is_violation = (violations.kind != DeviationType.BLANK) & has_rule
    outcome[tuple_indices[is_violation], local_indices[is_violation]] = -1
    match_count = np.where(is_match, evidence.observed_count, evidence.top_alternative_count)
    rule_confidence = confidence.compute_initial_confidence(
        match_count, evidence.non_blank_count - match_count
    )
    # A constant column is no evidence about any one tuple.
    rule_confidence[:, [not dependency.lhs for dependency in evidence.dependencies]] = 0
    cell_confidence = _compute_cell_confidence(evidence, outcome, rule_confidence)

    # Violating [city] -> zip must not make the rows of a city's second zip lower the confidence of
    # [zip] -> city, so equation 5 ignores the rules to which a tuple is a real exception.
    is_frequent = violations.gather_entries(evidence.observed_count) >= MIN_EXCEPTION_ROWS
    is_exception = is_violation & (scored.odds.exception >= MAX_UNRESOLVED_ODDS) & is_frequent
    if not is_exception.any():
        return outcome, cell_confidence, cell_confidence.minimum
    rule_confidence[tuple_indices[is_exception], local_indices[is_exception]] = 0
    return outcome, cell_confidence, _compute_cell_confidence(evidence, outcome, rule_confidence).minimum


def _compute_cell_confidence(evidence: Evidence, outcome: Array, rule_confidence: Array) -> TupleConfidence:
    cell_confidence = TupleConfidence.from_outcomes(evidence.dependencies, outcome, rule_confidence)
    cell_confidence.rhs[evidence.stack_by_rhs(evidence.is_missing)] = _MISSING_CELL_CONFIDENCE
    return cell_confidence


def _filter_candidates(
    candidates: RepairCandidates,
    scored: ScoredViolations,
    cell_confidence: TupleConfidence,
    is_suppressed: Array,
) -> RepairCandidates:
    """Algorithm 2, lines 14 to 17, for `candidates` with one entry per violation.

    If line 14 holds, the violated rule proposes its right-hand value (line 15). Otherwise a left-hand cell is
    the least confident, and the candidates come from the rules that have it on their right (line 17).
    """
    violations = scored.violations
    should_repair_rhs = confidence.is_rhs_least_confident(
        violations.gather_entries(cell_confidence.lhs),
        violations.gather_entries(cell_confidence.rhs),
        violations.gather_entries(cell_confidence.rhs_penalty),
    )
    # A wrong left-hand cell would not lead to a group whose value is a typo away from the observed one.
    should_repair_rhs |= np.isin(violations.kind, (DeviationType.TYPO, DeviationType.CODE_TYPO))
    is_kept = should_repair_rhs & ~violations.is_invalid_replacement & ~is_suppressed
    return candidates.take_rows(np.flatnonzero(is_kept))


def _select_majority_candidates(
    candidates: RepairCandidates, scored: ScoredViolations, column_count: int
) -> RepairCandidates:
    """For the ablation benchmark: each cell gets the majority value with the most support, as a certainty."""
    violations = scored.violations
    is_outnumbered = candidates.support > scored.features.observed_count
    indices = np.flatnonzero(is_outnumbered | (violations.kind == DeviationType.BLANK))
    cell_ids = violations.tuple_index * column_count + violations.column_index
    best_indices = indices[find_first_per_group(cell_ids[indices], -candidates.support[indices])]
    zeros = np.zeros(len(violations))
    return replace(candidates, correct_odds=zeros, wrong_replacement_odds=zeros).take_rows(best_indices)


def _add_value_rule_candidates(
    parameters: ModelParameters, evidence: Evidence, candidates: RepairCandidates, is_confirmed: Array
) -> RepairCandidates:
    # Comparing spellings is the slowest step, so it skips the cells where its candidates could not win.
    is_certain = candidates.correct_odds + candidates.wrong_replacement_odds < priors.TEXT_ONLY_ODDS
    certain_columns = evidence.get_local_column_indices(candidates.column_index[is_certain])
    is_decided = is_confirmed.copy()
    is_decided[candidates.tuple_index[is_certain], certain_columns] = True
    return concatenate_records([candidates, *_evaluate_value_rules(parameters, evidence, is_decided)])


def _evaluate_value_rules(
    parameters: ModelParameters, evidence: Evidence, is_decided: Array
) -> Iterator[RepairCandidates]:
    is_unconfirmed = {
        column: ~is_decided[:, local_index] for local_index, column in enumerate(evidence.values)
    }
    predictions = list_predictions(parameters, evidence)
    batch = TupleBatch(
        evidence.tenant_values | evidence.values,
        is_unconfirmed,
        parameters.error_model.typo_rate,
        predictions,
    )
    for rule_index, rule in enumerate(parameters.value_rules.rules):
        if not _is_applicable(rule, parameters.plan, evidence):
            continue
        for candidates in rule.propose_candidates(batch):
            if isinstance(rule, SpellingRule | VariantRule | WordSpellingRule):
                yield score_spelling_candidates(
                    candidates,
                    rule,
                    rule_index,
                    evidence.values[candidates.column],
                    evidence.novelty[candidates.column],
                    parameters.plan.columns[candidates.column],
                    parameters.value_rules.vocabularies[candidates.column],
                )
            else:
                yield RepairCandidates.from_value_rule(candidates, rule_index)


def _is_applicable(rule: ValueRule, plan: DependencyPlan, evidence: Evidence) -> bool:
    """A rule changes all of its columns or none, since moving a value partially would lose it."""
    if isinstance(rule, RowRule):
        # It changes one cell of a row, and `_find_mutable_cells` protects the columns that must not change.
        return plan.owner_group_by_column[rule.target_columns[-1]] == evidence.column_group
    changed_columns = [rule.column] if isinstance(rule, CompositeRule) else rule.columns
    return evidence.values.keys() >= set(rule.columns) and all(
        _can_change_column(plan, evidence, column) for column in changed_columns
    )


def _can_change_column(plan: DependencyPlan, evidence: Evidence, column: int) -> bool:
    return plan.owner_group_by_column[column] == evidence.column_group and plan.columns[column].is_repairable


def _veto_composite_violations(
    parameters: ModelParameters, evidence: Evidence, candidates: RepairCandidates
) -> None:
    """Give probability 0, in place, to the `candidates` whose new value violates a composite rule."""
    plan = parameters.plan
    for rule in parameters.value_rules.rules:
        if not isinstance(rule, CompositeRule) or not _is_applicable(rule, plan, evidence):
            continue
        text = rule.describe_rule([column.name for column in plan.columns])
        selectors = [
            selector for selector in plan.user_rules.rejected_value_rules if selector.old_value is None
        ]
        if any(selector.selects_rule(rule.name, rule.column, text) for selector in selectors):
            continue
        has_new_value = to_numpy(pc.is_valid(candidates.new_value))
        indices = np.flatnonzero((candidates.column_index == rule.column) & has_new_value)
        is_violated = rule.is_violated_by(
            evidence.values, candidates.tuple_index[indices], candidates.new_value.take(indices)
        )
        candidates.correct_odds[indices[is_violated]] = np.inf


def _discount_drifted_candidates(
    evidence: Evidence, has_drifted: Array, candidates: RepairCandidates
) -> None:
    """Limit to one half, in place, the probability of any change to the right-hand cell of a drifted rule."""
    for local_index in np.flatnonzero(has_drifted.any(axis=0)):
        is_rhs = candidates.column_index == evidence.dependencies[local_index].rhs
        is_affected = has_drifted[candidates.tuple_index, local_index] & is_rhs
        candidates.correct_odds[is_affected] = np.maximum(candidates.correct_odds[is_affected], 1)


def _get_donor_counts(evidence: Evidence, applied_changes: pa.ListArray) -> Array | None:
    """[tuple, column of the group]: the rows from which an earlier round copied each cell, or 0."""
    changes = applied_changes.flatten()
    if not len(changes):
        return None
    donor_counts = np.zeros((len(evidence.row_counts), len(evidence.values)))
    donor_counts[_locate_changes(evidence, applied_changes)] = to_numpy(changes.field("donor_count"))
    return donor_counts


def _locate_changes(evidence: Evidence, applied_changes: pa.ListArray) -> tuple[Array, Array]:
    """Return the indices of the flattened `applied_changes` in a cell mask."""
    column_indices = to_numpy(applied_changes.flatten().field("column_index"))
    return to_numpy(pc.list_parent_indices(applied_changes)), evidence.get_local_column_indices(
        column_indices
    )


def _find_mutable_cells(plan: DependencyPlan, evidence: Evidence, applied_changes: pa.ListArray) -> Array:
    """Return the mask of the cells that this round may change."""
    is_mutable = np.zeros((len(evidence.row_counts), len(evidence.values)), bool, order="F")
    for local_index, (column, values) in enumerate(evidence.values.items()):
        if _can_change_column(plan, evidence, column):
            is_float = plan.columns[column].data_type in ("float", "double")
            is_mutable[:, local_index] = ~is_equal(values, "NaN") if is_float else True
    is_mutable[_locate_changes(evidence, applied_changes)] = False
    return is_mutable


def _find_confirmed_cells(evidence: Evidence, scored: ScoredViolations) -> Array:
    """Return the mask of the cells that match a rule with a non-empty left-hand side."""
    is_confirmed = np.zeros((len(evidence.row_counts), len(evidence.values)), bool, order="F")
    for local_index, dependency in enumerate(evidence.dependencies):
        if dependency.lhs:
            rhs_index = evidence.get_local_column_indices(np.array(dependency.rhs))
            is_confirmed[:, rhs_index] |= scored.groups.is_match[:, local_index]
    return is_confirmed


def _find_unresolved_tuples(
    evidence: Evidence,
    scored: ScoredViolations,
    is_confirmed: Array,
    repairs: SelectedRepairs,
    threshold: float,
) -> Array:
    """Return whether another round could decide each tuple differently. No other tuple is scored again."""
    columns = np.array(list(evidence.values))
    # [dependency, column of the group]
    is_lhs = np.array([np.isin(columns, dependency.lhs) for dependency in evidence.dependencies])
    is_rhs = np.array([columns == dependency.rhs for dependency in evidence.dependencies]) & ~is_lhs
    applied = repairs.candidates.take_rows(np.flatnonzero(repairs.is_applied(threshold)))
    is_changed = np.zeros_like(is_confirmed)
    is_changed[applied.tuple_index, evidence.get_local_column_indices(applied.column_index)] = True
    # A repair by a dependency also confirms the cells of its left-hand side.
    is_supported = is_confirmed.copy()
    by_dependency = applied.local_dependency_index >= 0
    lhs_masks = is_lhs[applied.local_dependency_index[by_dependency]]
    np.logical_or.at(is_supported, applied.tuple_index[by_dependency], lhs_masks)

    # A changed left-hand cell moves the tuple to other LHS groups, with new evidence on unsupported cells.
    is_affected = (is_changed.astype(np.float32) @ (is_lhs.T.astype(np.float32) @ is_rhs)) > 0
    is_unresolved: Array = (is_affected & ~is_supported & ~is_changed).any(axis=1)
    violations = scored.violations
    rule_cells = (is_lhs | is_rhs)[violations.local_dependency_index]
    is_repaired = (is_changed[violations.tuple_index] & rule_cells).any(axis=1)
    is_unresolved[violations.tuple_index[(scored.odds.correct < MAX_UNRESOLVED_ODDS) & ~is_repaired]] = True
    return is_unresolved
