"""The counts for the first round, and the error model that is estimated from a sample of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from garf_spark.cocleaning.evidence import Evidence, StatisticsLookup
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.cocleaning.probability.estimation import EvidenceSample, estimate_error_model
from garf_spark.cocleaning.probability.violations import find_violations
from garf_spark.core.arrays import factorize_values, find_indices, to_numpy
from garf_spark.counting.lhs_keys import encode_lhs_keys
from garf_spark.execution import columnar
from garf_spark.execution.block_types import DRIFT_TOTALS, DRIFTED_RULES, SAMPLED_STATISTICS, SAMPLED_TUPLES
from garf_spark.execution.blocks import Block, select_blocks
from garf_spark.execution.columnar import ColumnTable
from garf_spark.execution.dataset import BlockDataset
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rule_set import ValueRuleSet

# The error model is estimated from at most this many pairs of tuple and dependency.
MAX_SAMPLED_COUNTS = 1_000_000


def compute_sample_fraction(plan: DependencyPlan, row_count: int) -> float:
    """Return the fraction of `row_count` rows to sample, given the number of dependencies in `plan`."""
    return min(MAX_SAMPLED_COUNTS / len(plan.dependencies) / row_count, 1.0)


@dataclass(frozen=True)
class InitialCounts:
    """The input of the first round.

    Attributes:
        plan: The dependencies that were counted.
        tuples: The output of `aggregate_distinct_tuples`.
        counts: The output of `CountReducer.reduce_counts`.
        sample_fraction: The probability with which each row was sampled.
    """

    plan: DependencyPlan
    tuples: BlockDataset
    counts: BlockDataset
    sample_fraction: float

    @cached_property
    def driver_blocks(self) -> Sequence[Block]:
        """The blocks of bounded size: the sample, and any comparison with a model."""
        if not self.sample_fraction:
            return []
        block_types = (SAMPLED_TUPLES, SAMPLED_STATISTICS, DRIFT_TOTALS, DRIFTED_RULES)
        return self.counts.filter_by_type(*block_types).collect_blocks()

    def sample_evidence(self, value_rules: ValueRuleSet, table_row_count: int) -> list[EvidenceSample]:
        """Return the evidence and the violations of the sampled tuples, for each column group that has any.

        Args:
            value_rules: The vocabularies with which violations are classified.
            table_row_count: The number of rows behind the counts.
        """
        tenant_row_count = self.plan.estimate_tenant_rows(table_row_count)
        tuple_blocks = select_blocks(self.driver_blocks, SAMPLED_TUPLES)
        statistics_by_dependency: dict[int, list[Block]] = {}
        for block in select_blocks(self.driver_blocks, SAMPLED_STATISTICS):
            statistics_by_dependency.setdefault(block.dependency_index, []).append(block)
        samples = []
        for column_group in sorted({block.column_group for block in tuple_blocks}):
            tuples = columnar.concat_tables(
                [block.table for block in tuple_blocks if block.column_group == column_group]
            )
            # Floating-point sums depend on the order of their terms.
            tuples = columnar.take_rows(tuples, np.argsort(to_numpy(tuples["hash_high"])))
            statistics = [
                _join_statistics(tuples, self.plan, index, statistics_by_dependency.get(index, []))
                for index in self.plan.get_dependency_indices(column_group)
            ]
            evidence = Evidence.from_statistics(column_group, tuples, statistics, self.plan, value_rules)
            violations = find_violations(evidence, self.plan, value_rules, tenant_row_count)
            # A tuple is sampled in proportion to its rows, until its probability reaches 1.
            weights = np.maximum(evidence.row_counts * self.sample_fraction, 1)
            samples.append(EvidenceSample(evidence, violations, weights))
        return samples

    def estimate_error_model(self, value_rules: ValueRuleSet, table_row_count: int) -> ErrorModel:
        """Estimate the error model from `sample_evidence(value_rules, table_row_count)`."""
        return estimate_error_model(
            self.sample_evidence(value_rules, table_row_count), self.plan, table_row_count
        )


def _join_statistics(
    tuples: ColumnTable, plan: DependencyPlan, dependency_index: int, statistics_blocks: list[Block]
) -> ColumnTable:
    """Left-join `tuples` with the SAMPLED_STATISTICS of one dependency, on key and value."""
    dependency = plan.dependencies[dependency_index]
    tuple_count = columnar.count_rows(tuples)
    indices = np.full(tuple_count, -1)
    if statistics_blocks:
        join_columns = {
            "key": encode_lhs_keys(tuples, dependency.lhs, plan.tenant_columns),
            "value": tuples[str(dependency.rhs)],
        }
        both_sides = columnar.concat_tables([join_columns, *(block.table for block in statistics_blocks)])
        key_codes = factorize_values(both_sides["key"])[1]
        value_codes = factorize_values(both_sides["value"])[1]
        pair_codes = pa.array(columnar.combine_codes(key_codes, value_codes))
        indices = find_indices(pair_codes[:tuple_count], pair_codes[tuple_count:])
    return StatisticsLookup(statistics_blocks).take_rows(indices)
