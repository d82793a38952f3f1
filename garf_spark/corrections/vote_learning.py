"""Finds the column that names the source of a row, and measures each source's accuracy on corrected rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import chi2

from garf_spark.core.arrays import Array, find_first_per_group
from garf_spark.corrections.entity_reports import (
    MIN_ENTITY_COUNT,
    MIN_VOTE_ACCURACY,
    EncodedRows,
    EntityReports,
)
from garf_spark.corrections.examples import CorrectedRows
from garf_spark.execution.columnar import combine_codes
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.source_weights import MIN_WEIGHT, SourceWeights
from garf_spark.value_rules.votes import WEIGHT_SCALE, VoteRule, compute_wrong_winner_odds

# A column that the user changed in more than this fraction of the rows identifies no entity and no source.
MAX_CHANGED_FRACTION = 0.25
# Pairs of columns are tried as entities among this many, those with the most distinct values.
MAX_PAIRED_COLUMNS = 6
MAX_SOURCE_COUNT = 500
# In this many entities, the user must have replaced a value by the winner, in a source whose accuracy is this
# far below the best one. Otherwise a source's values may be legitimate, like the prices of another store.
MIN_ATTRIBUTED_REPAIRS = 3
MIN_ACCURACY_GAP = 0.2
# The probability that sources of equal accuracy get a vote, after Bonferroni correction.
SIGNIFICANCE_LEVEL = 0.05
# A source's accuracy is smoothed with this many reports at the mean accuracy, which is limited to keep the
# weights finite.
PRIOR_REPORTS = 2
MAX_MEAN_ACCURACY = 0.9
# Before any corrected row, a value that loses the vote is correct in this many cases per wrong one.
PRIOR_CORRECT_COUNT = 0.25
# The odds that are added for a value of the best source, in proportion to the weight for other sources. The
# corrections of inaccurate sources do not show that an accurate one errs when it deviates.
BEST_SOURCE_ODDS = 0.3


def list_entity_candidates(rows: CorrectedRows, columns: Sequence[ColumnProfile]) -> list[tuple[int, ...]]:
    """Return the single `columns` and pairs that may identify an entity, if `rows` suffice for a vote."""
    change_count = sum(rows.find_changed_cells(column).sum() for column in rows.corrected.columns)
    if change_count < MIN_ATTRIBUTED_REPAIRS or len(rows.observed) < MIN_ENTITY_COUNT:
        return []
    indices = _list_stable_columns(rows, columns, (ColumnRole.CATEGORY, ColumnRole.FREE_TEXT))
    paired_indices = sorted(
        sorted(indices, key=lambda index: -columns[index].distinct_count)[:MAX_PAIRED_COLUMNS]
    )
    return [*((index,) for index in indices), *combinations(paired_indices, 2)]


def learn_votes(
    rows: CorrectedRows,
    entity_rows: pd.DataFrame,
    columns: Sequence[ColumnProfile],
    tenant_columns: Sequence[int],
) -> list[tuple[VoteRule, SourceWeights]]:
    """Return a vote for each column whose errors depend on a source. Its `dependency_index` is not set.

    Args:
        rows: The corrected rows, normalized.
        entity_rows: Normalized rows, including those of each entity from `list_entity_candidates`.
        columns: The profile of each column.
        tenant_columns: The `by` columns, which are part of every entity.
    """
    source_columns = [
        index
        for index in _list_stable_columns(rows, columns, (ColumnRole.CATEGORY,))
        if 1 < columns[index].distinct_count <= MAX_SOURCE_COUNT and not columns[index].is_temporal
    ]
    voted_columns = [
        column
        for column in rows.corrected.columns
        if columns[column].is_repairable
        and columns[column].role not in (ColumnRole.KEY, ColumnRole.PASSED_THROUGH)
        and rows.find_changed_cells(column).any()
    ]
    table = EncodedRows(rows, entity_rows)
    structures = []
    for entity in list_entity_candidates(rows, columns):
        if not set(entity).isdisjoint(tenant_columns):
            continue
        entity_codes = table.encode_entities((*tenant_columns, *entity))
        reports = [
            EntityReports(table, entity, entity_codes, column)
            for column in voted_columns
            if column not in entity
        ]
        reports = [item for item in reports if item.find_repairable_entities()]
        if len(set().union(*(item.find_repairable_entities() for item in reports))) < MIN_ATTRIBUTED_REPAIRS:
            continue
        for source in (column for column in source_columns if column not in (*tenant_columns, *entity)):
            votes = [_Vote(item, source) for item in reports if item.column != source]
            if votes := [vote for vote in votes if vote.is_accurate]:
                structures.append(votes)
    best_votes: dict[int, tuple[_Vote, float]] = {}
    for votes in structures:
        for vote, prior_odds in _select_justified_votes(votes, len(structures)):
            column = vote.reports.column
            if column not in best_votes or vote.rank > best_votes[column][0].rank:
                best_votes[column] = (vote, prior_odds)
    return [vote.create_rule(prior_odds) for _, (vote, prior_odds) in sorted(best_votes.items())]


def _list_stable_columns(
    rows: CorrectedRows, columns: Sequence[ColumnProfile], roles: Sequence[ColumnRole]
) -> list[int]:
    return [
        index
        for index, column in enumerate(columns)
        if column.role in roles and rows.find_changed_cells(index).mean() <= MAX_CHANGED_FRACTION
    ]


def _select_justified_votes(votes: Sequence[_Vote], test_count: int) -> Iterator[tuple[_Vote, float]]:
    """Yield the justified `votes`, which share an entity and a source, with their pooled correct odds."""
    repaired_entities = set().union(*(vote.find_attributed_repairs() for vote in votes))
    if len(repaired_entities) < MIN_ATTRIBUTED_REPAIRS:
        return
    statistic, degrees_of_freedom = np.sum([vote.chi_square for vote in votes], axis=0)
    if chi2.sf(statistic, max(degrees_of_freedom, 1)) * test_count > SIGNIFICANCE_LEVEL:
        return
    repair_count = sum(vote.is_repaired.sum() for vote in votes)
    prior_odds = (
        PRIOR_CORRECT_COUNT + sum(vote.count_excess_refutations(vote.is_outvoted) for vote in votes)
    ) / (1 + repair_count)
    yield from ((vote, prior_odds) for vote in votes if vote.find_attributed_repairs())


class _Vote:
    """The vote on `reports` by the sources in `source_column`, cross-validated by leaving out each entity."""

    def __init__(self, reports: EntityReports, source_column: int) -> None:
        self.reports = reports
        self.source_column = source_column
        table = reports.table
        all_codes = np.append(
            table.observed[source_column], table.entity_rows[source_column][reports.row_indices]
        )
        self._source_codes, codes = np.unique(all_codes, return_inverse=True)
        self._example_sources, sources = np.split(codes, [table.example_count])
        # [entity, source]. Several reports of one source on one entity count as one.
        shape = (len(reports.true_values), len(self._source_codes))
        cells = reports.entities * shape[1] + sources
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        self._has_report = (counts > 0) & reports.is_scored[:, None]
        self._scores = np.bincount(cells, reports.is_correct, counts.size).reshape(shape) / np.maximum(
            counts, 1
        )
        self._mean_accuracy = np.clip(
            self._scores.sum() / self._has_report.sum(), 1 - MAX_MEAN_ACCURACY, MAX_MEAN_ACCURACY
        )
        self._accuracies = self._smooth_accuracy(self._scores.sum(axis=0), self._has_report.sum(axis=0))

        held_out_accuracies = self._smooth_accuracy(
            self._scores.sum(axis=0) - self._scores, self._has_report.sum(axis=0) - self._has_report
        )
        options = combine_codes(reports.entities, reports.values)
        report_weights = _to_weights(held_out_accuracies)[reports.entities, sources]
        weights = np.bincount(options, np.where(reports.is_well_formed, report_weights, MIN_WEIGHT))
        _, first_reports = np.unique(options, return_index=True)
        option_entities = reports.entities[first_reports]
        best = find_first_per_group(option_entities, -weights)
        self._winners = np.full(shape[0], -1)
        self._winners[option_entities[best]] = reports.values[first_reports[best]]
        self._wrong_odds = np.zeros(shape[0])
        squared_sums = np.bincount(option_entities, weights**2)[option_entities[best]]
        self._wrong_odds[option_entities[best]] = compute_wrong_winner_odds(weights[best], squared_sums)

        self._correct_count = ((self._winners == reports.true_values) & reports.is_scored).sum()
        winners = self._winners[reports.example_entities]
        self._is_blank = table.observed[reports.column] < 0
        self._is_proposed = (winners >= 0) & (winners != table.observed[reports.column])
        self._is_confirmed = winners == table.corrected[reports.column]
        self.is_outvoted = self._is_proposed & ~self._is_blank
        self.is_repaired = self.is_outvoted & self._is_confirmed

    @property
    def is_accurate(self) -> bool:
        """Whether most entities have several sources, and the vote repairs more rows than it corrupts."""
        entity_count = self.reports.is_scored.sum()
        has_several_sources = 2 * (self._has_report.sum(axis=1) > 1).sum() >= entity_count
        table = self.reports.table
        is_correct = table.observed[self.reports.column] == table.corrected[self.reports.column]
        is_beneficial = self.is_repaired.sum() > (self.is_outvoted & is_correct).sum()
        return bool(
            has_several_sources and is_beneficial and self._correct_count >= MIN_VOTE_ACCURACY * entity_count
        )

    @cached_property
    def chi_square(self) -> tuple[float, int]:
        """Cochran's Q for equal accuracy of all sources, given each entity's, and its degrees of freedom."""
        source_counts = self._has_report.sum(axis=1, keepdims=True)
        means = self._scores.sum(axis=1, keepdims=True) / np.maximum(source_counts, 1)
        residuals = (self._scores - means) * self._has_report
        variances = (residuals**2).sum(axis=1, keepdims=True) / np.maximum(source_counts - 1, 1)
        source_variances = (variances * self._has_report).sum(axis=0)
        is_tested = source_variances > 0
        statistic = (residuals.sum(axis=0)[is_tested] ** 2 / source_variances[is_tested]).sum()
        return float(statistic), max(int(is_tested.sum()) - 1, 0)

    @property
    def rank(self) -> tuple[float, float]:
        """Orders the votes of one column: by the entities with a correct winner, then by significance."""
        statistic, degrees_of_freedom = self.chi_square
        return self._correct_count, statistic / max(degrees_of_freedom, 1)

    def find_attributed_repairs(self) -> set[int]:
        """Return the entities in which the user replaced a value of an inaccurate source by the winner."""
        is_inaccurate = self._accuracies[self._example_sources] <= self._accuracies.max() - MIN_ACCURACY_GAP
        return set(self.reports.example_entities[self.is_repaired & is_inaccurate])

    def count_excess_refutations(self, is_selected: Array) -> float:
        """Count the corrected rows `is_selected` that refute the vote, beyond those that its odds predict."""
        odds = self._wrong_odds[self.reports.example_entities[is_selected]]
        return float(max((~self._is_confirmed[is_selected]).sum() - (odds / (1 + odds)).sum(), 0))

    def create_rule(self, prior_odds: float) -> tuple[VoteRule, SourceWeights]:
        """Return the vote, with `prior_odds` that an outvoted value is correct before this column's rows."""

        def estimate_odds(is_selected: Array, prior: float) -> float:
            confirmed_count = (is_selected & self._is_confirmed).sum()
            return float(
                (PRIOR_REPORTS * prior + self.count_excess_refutations(is_selected))
                / (PRIOR_REPORTS + confirmed_count)
            )

        column_odds = estimate_odds(self.is_outvoted, prior_odds)
        weights = _to_weights(self._accuracies)
        default_weight = int(_to_weights(self._mean_accuracy))
        order = [index for index in np.argsort(-weights, kind="stable") if self._source_codes[index] >= 0]
        sources = tuple(self.reports.table.values[self.source_column][self._source_codes[order]])
        correct_odds = tuple(
            estimate_odds(self.is_outvoted & (self._example_sources == index), column_odds)
            + float(BEST_SOURCE_ODDS * weights[index] / weights.max())
            for index in order
        )
        rule = VoteRule(
            column=self.reports.column,
            entity_columns=self.reports.entity,
            source_column=self.source_column,
            dependency_index=-1,
            sources=sources,
            correct_odds=correct_odds,
            default_correct_odds=column_odds + BEST_SOURCE_ODDS,
            blank_odds=estimate_odds(self._is_proposed & self._is_blank, column_odds + PRIOR_CORRECT_COUNT),
            support=int(self.reports.is_scored.sum()),
        )
        return rule, SourceWeights(
            self.source_column,
            sources,
            tuple(weights[order].tolist()),
            default_weight,
            self.reports.value_pattern,
        )

    def _smooth_accuracy(self, scores: Array, report_counts: Array) -> Array:
        result: Array = (scores + PRIOR_REPORTS * self._mean_accuracy) / (report_counts + PRIOR_REPORTS)
        return result


def _to_weights(accuracies: Array) -> Array:
    """Return the weights of sources with `accuracies`."""
    result: Array = np.maximum(np.rint(WEIGHT_SCALE * accuracies / (1 - accuracies)), MIN_WEIGHT).astype(
        np.int64
    )
    return result
