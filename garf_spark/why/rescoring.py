"""Find why a change was not applied, by scoring its row again with the stored counts.

A later round may have scored the row with other counts, so the odds only rank the reasons and are not shown.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.evidence import Evidence, StatisticsLookup
from garf_spark.cocleaning.probability.scoring import ScoredViolations
from garf_spark.core.arrays import to_string_array
from garf_spark.counting import time_ranges
from garf_spark.counting.count_reducer import CountReducer
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.execution import columnar
from garf_spark.execution.block_types import GROUP_STATISTICS, PARTIAL_COUNTS, RULE_COUNTS
from garf_spark.execution.blocks import Block
from garf_spark.value_rules.composites import CompositeRule
from garf_spark.value_rules.conditions import BLANKS_EFFECT, EXCEPTIONS_EFFECT
from garf_spark.value_rules.deviation_types import DeviationType
from garf_spark.why.cell_evidence import CellEvidence

# A reason is listed if its odds reach MIN_ODDS, and either DECISIVE_ODDS or this fraction of the maximum.
MIN_ODDS = 0.02
DECISIVE_ODDS = 1
MIN_ODDS_FRACTION = 0.2


def list_rejection_reasons(cell: CellEvidence, new_value: str | None) -> list[str]:
    """List the reasons not to change `cell` to `new_value`, or to any value if None, strongest first."""
    evidence = build_scoring_evidence(cell)
    scored = cell.parameters.score_violations(evidence)
    violations = scored.violations
    odds = scored.odds
    column_indices = np.flatnonzero(violations.column_index == cell.column_index).tolist()
    indices = [index for index in column_indices if new_value in (None, violations.new_value[index].as_py())]
    if not indices:
        return []
    total_odds = (1 + odds.correct) * (1 + odds.wrong_replacement)
    index = min(indices, key=lambda index: (violations.is_invalid_replacement[index], total_odds[index]))
    if violations.is_invalid_replacement[index]:
        return [
            "The rule's value is a placeholder, is malformed, or is a degraded form of this value. "
            "A repair never writes such a value."
        ]

    if scored.features.source_odds[index]:
        return [
            "One value of another column accounts for the violations of this dependency. Its rows may be "
            "wrong or a real exception, so they are only listed."
        ]

    dependency = evidence.dependencies[violations.local_dependency_index[index]]
    lhs_names = " or ".join(cell.column_names[column_index] for column_index in dependency.lhs)
    is_blank = violations.kind[index] == DeviationType.BLANK
    count_based_odds = odds.exception + odds.variation + odds.foreign_row + odds.wrong_majority
    # Reasons with equal odds keep this order.
    reasons = [
        (
            odds.foreign_row[index],
            f"The wrong cell may be {lhs_names} instead, or the row may describe another entity.",
        ),
        (
            odds.time_change[index],
            "The value may have changed over time: its rows are all earlier, or all later, than the rule's.",
        ),
        (
            odds.wrong_majority[index],
            "So few rows have the rule's value that those rows may be the wrong ones.",
        ),
        (odds.condition[index], _describe_condition(cell, is_blank)),
        (
            odds.exception[index] + odds.variation[index],
            "The blank may be intentional: blanks in this column are not clearly errors."
            if is_blank
            else "It may be a valid exception: this dependency has some, or the value is too frequent.",
        ),
        (
            count_based_odds[index] * (odds.confirmation[index] - 1),
            "Other rules confirm the current value.",
        ),
        (
            odds.wrong_replacement[index],
            "Even if the cell is wrong, the rule's value may not be the correct one: the group is small "
            "or has several values, or the row belongs to another group.",
        ),
    ]
    reasons.sort(key=lambda reason: reason[0], reverse=True)
    threshold = max(min(MIN_ODDS_FRACTION * reasons[0][0], DECISIVE_ODDS), MIN_ODDS)
    unmet_requirements = [_describe_unmet_requirement(scored, index)] if odds.is_unproven[index] else []
    return unmet_requirements + [sentence for reason_odds, sentence in reasons if reason_odds >= threshold]


def _describe_unmet_requirement(scored: ScoredViolations, index: int) -> str:
    """Name the evidence that the change type of the violation at `index` requires and lacks."""
    features = scored.features
    deviation_type = features.kind[index]
    if features.is_added_column[index]:
        return (
            "The column was added later, and the rule's left-hand side does not identify its value: "
            "several entities share it, the value changes, or the rest of the row contradicts it."
        )
    if deviation_type == DeviationType.QUANTITY and not features.is_adjacent_code[index]:
        return (
            "The values differ in amount, sign, date or sequence number. "
            "Only a trust entry in your rules file makes such a change."
        )
    if deviation_type == DeviationType.BLANK and features.has_unexamined_blanks[index]:
        return (
            "The model is from a release that did not test whether another column explains these blanks. "
            "Learn the model again."
        )
    if deviation_type == DeviationType.BLANK:
        return "Only one row has the rule's value, and nothing else shows that it is valid in this column."
    if not features.lhs_size[index]:
        return "Nearly all rows have the rule's value, but that alone does not make another value wrong."
    if deviation_type == DeviationType.NEARBY_CODE and features.is_unseen[index]:
        return "It is a well-formed number in a new row, so it may be the group's new number."
    return (
        "The value is plausible, no second determinant contradicts it, and the column shows no such errors."
    )


def _describe_condition(cell: CellEvidence, is_blank: bool) -> str:
    effect = BLANKS_EFFECT if is_blank else EXCEPTIONS_EFFECT
    for rule in cell.parameters.value_rules.condition_rules:
        is_relevant = rule.column == cell.column_index and rule.effect == effect
        if is_relevant and cell.input_cells.get(rule.condition_column) in rule.values:
            return f"The row meets a condition: {rule.describe_rule(cell.column_names)}."
    return "Other cells of the row are blank too, so the blank is unlikely to be a random error."


def describe_composite_violations(cell: CellEvidence, new_values: list[str]) -> Iterator[str]:
    """Yield a sentence for each composite rule that `cell` would violate with one of `new_values`."""
    if not new_values:
        return
    values = {index: to_string_array([value]) for index, value in cell.input_cells.items()}
    row_indices = np.zeros(len(new_values), np.intp)
    for rule in cell.parameters.value_rules.rules:
        if (
            isinstance(rule, CompositeRule)
            and rule.column == cell.column_index
            and rule.is_violated_by(values, row_indices, to_string_array(new_values)).any()
        ):
            yield f"The change would violate {rule.describe_rule(cell.column_names)}."


def build_scoring_evidence(cell: CellEvidence, is_after_repair: bool = False) -> Evidence:
    """Run the count stage of a round on the row of `cell` alone, which must be complete.

    With `is_after_repair`, the row has the run's changes, as in a later round.
    """
    plan = cell.plan
    cells = cell.repaired_cells if is_after_repair else cell.input_cells
    tuples = {str(index): to_string_array([value]) for index, value in cells.items()}
    tuples["n"] = pa.array([1])
    count_blocks = list(_create_count_blocks(cell, cells))
    blocks = CountReducer(plan, CountMergeMode.MODEL_ONLY).reduce_counts(count_blocks)
    statistics_blocks = [block for block in blocks if block.block_type == GROUP_STATISTICS]
    statistics = []
    for dependency_index in plan.get_dependency_indices(cell.column_group):
        matching_blocks = [block for block in statistics_blocks if block.dependency_index == dependency_index]
        # The index -1 means that the model has no statistics for the row's group.
        statistics.append(
            StatisticsLookup(matching_blocks).take_rows(np.array([0 if matching_blocks else -1]))
        )
    return Evidence.from_statistics(cell.column_group, tuples, statistics, plan, cell.parameters.value_rules)


def _create_count_blocks(cell: CellEvidence, cells: Mapping[int, str]) -> Iterator[Block]:
    """Yield the partial count of the row `cells`, and the model's counts, for each of its groups."""
    plan = cell.plan
    times = {
        name: np.array([time_ranges.get_missing_time(name)])
        for name in time_ranges.get_column_names(len(plan.time_columns))
    }
    for dependency_index, lhs_key in cell.iterate_group_keys(cells):
        if model_counts := cell.counts_by_group.get((dependency_index, lhs_key)):
            partial_count = columnar.create_table(
                key=to_string_array([lhs_key]),
                value=to_string_array([cells[plan.dependencies[dependency_index].rhs]]),
                n=np.ones(1, np.int64),
                sampled=np.zeros(1, bool),
                **times,
            )
            yield Block(PARTIAL_COUNTS, cell.column_group, 0, partial_count, dependency_index, 0)
            yield Block(RULE_COUNTS, cell.column_group, 0, model_counts, dependency_index)
