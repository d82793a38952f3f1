"""The steps that corrected rows add to the learning of a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import pandas as pd
from pyspark.sql import functions as F

from garf_spark.cocleaning.initial_counts import InitialCounts
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.arrays import to_object_array
from garf_spark.corrections import calibration_learning
from garf_spark.corrections.examples import CorrectedRows
from garf_spark.corrections.given_rows import Corrections, select_cell_texts
from garf_spark.corrections.vote_learning import learn_votes, list_entity_candidates
from garf_spark.counting.lhs_keys import KEY_SEPARATOR
from garf_spark.execution import spark_compat
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.table import SparkTable
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan
from garf_spark.rules.source_weights import SourceWeights
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.votes import VoteRule

# Rules are learned from at most this many corrected rows. A vote also loads the rows of their entities.
MAX_LEARNED_ROWS = 2_000
MAX_VOTE_ROWS = 200
# The rows that are collected for the entities of one candidate. Larger entities are sampled.
MAX_ROWS_PER_CANDIDATE = 10_000
MAX_ENTITY_CELLS = 3_000_000

Votes = Sequence[tuple[VoteRule, SourceWeights]]


@dataclass(frozen=True)
class CorrectionLearner:
    """Learns votes and calibrations from the corrected `rows` of `table`."""

    table: SparkTable
    rows: CorrectedRows

    @classmethod
    def from_corrections(
        cls, table: SparkTable, corrections: Corrections, profile: TableProfile
    ) -> CorrectionLearner:
        """Label the cells of `corrections` by the column indices of `profile`, which describes `table`."""
        index_by_name = {column.name: index for index, column in enumerate(profile.columns)}
        observed = corrections.observed.reindex(columns=list(index_by_name), fill_value="")
        frames = (frame.rename(columns=index_by_name) for frame in (observed, corrections.corrected))
        return cls(table, CorrectedRows(*frames).sample_rows(MAX_LEARNED_ROWS))

    def learn_votes(self, profile: TableProfile, sample: TableSample, normalizer: RowNormalizer) -> Votes:
        """Return the votes for a table with `profile`, given its `sample` before `normalizer`."""
        input_rows = self.rows.sample_rows(MAX_VOTE_ROWS)
        rows = input_rows.normalize_rows(normalizer)
        entities = list_entity_candidates(rows, profile.columns)
        if not entities:
            return []
        entity_rows = sample.uniform
        if profile.row_count > len(entity_rows):
            entity_rows = self._collect_entity_rows(input_rows, entities, profile, sample)
        return learn_votes(
            rows, normalizer.normalize_rows(entity_rows), profile.columns, sample.tenant_columns
        )

    def add_calibrations(
        self, context: ExecutionContext, parameters: ModelParameters, counts: InitialCounts
    ) -> ModelParameters:
        """Return `parameters` with the calibrations of its proposals on `counts`, scored in `context`."""
        hashes = calibration_learning.hash_corrected_tuples(
            context.spark, self.rows.observed, parameters.plan
        )
        proposals = calibration_learning.score_corrected_tuples(context, parameters, counts, hashes)
        rows = self.rows.normalize_rows(parameters.create_row_normalizer())
        rules = list(parameters.value_rules.rules)
        # A vote was fitted to the same rows.
        voted_columns = {rule.column for rule in rules if isinstance(rule, VoteRule)}
        calibrations = calibration_learning.learn_calibrations(proposals, rows)
        rules += [rule for rule in calibrations if rule.column not in voted_columns]
        return replace(parameters, value_rules=replace(parameters.value_rules, rules=rules))

    def _collect_entity_rows(
        self,
        rows: CorrectedRows,
        entities: Sequence[tuple[int, ...]],
        profile: TableProfile,
        sample: TableSample,
    ) -> pd.DataFrame:
        """Scan the table for the rows that share the value of one of `entities` with one of `rows`."""
        names = [column.name for column in profile.columns]
        cells = select_cell_texts(self.table, self.table.dataframe, names)
        row_hash = F.xxhash64(*cells.columns)
        conditions = []
        for entity in entities:
            keys = set(_join_cells(rows.observed, entity))
            row_count = _join_cells(sample.uniform, entity).isin(keys).mean() * profile.row_count
            fraction = MAX_ROWS_PER_CANDIDATE / max(row_count, MAX_ROWS_PER_CANDIDATE)
            is_selected = F.concat_ws(KEY_SEPARATOR, *map(str, entity)).isin(sorted(keys))
            conditions.append(is_selected & (F.abs(row_hash / 2.0**63) <= float(fraction)))
        entity_rows = (
            cells.where(reduce(or_, conditions)).orderBy(row_hash).limit(MAX_ENTITY_CELLS // len(names))
        )
        columns = spark_compat.collect_arrow(entity_rows).columns
        return pd.DataFrame(dict(enumerate(map(to_object_array, columns))), dtype=object)


def add_votes(
    plan: DependencyPlan, value_rules: ValueRuleSet, votes: Votes
) -> tuple[DependencyPlan, ValueRuleSet]:
    """Return `plan` with a weighted dependency for each of `votes`, and `value_rules` with their rules."""
    rules = list(value_rules.rules)
    for rule, weights in votes:
        rules.append(replace(rule, dependency_index=len(plan.dependencies)))
        plan = plan.add_vote(Dependency(rule.entity_columns, rule.column), weights)
    return plan, replace(value_rules, rules=rules)


def _join_cells(rows: pd.DataFrame, columns: Sequence[int]) -> pd.Series:
    return reduce(lambda left, right: left + KEY_SEPARATOR + right, (rows[column] for column in columns))
