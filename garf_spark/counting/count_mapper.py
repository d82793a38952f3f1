"""The map side of counting: `GROUP BY <LHS key>, <RHS value>` within one partition of distinct tuples.

Each tuple contributes its row count to one (key, value) pair for each dependency. The partial counts are
partitioned by key, so that `count_reducer` receives each LHS group whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, find_indices, to_numpy, to_string_array
from garf_spark.counting import time_ranges
from garf_spark.counting.lhs_keys import encode_lhs_keys
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import (
    PARTIAL_COUNTS,
    SAMPLED_TUPLES,
    STATISTICS_INDICES,
    UNRESOLVED_TUPLES,
)
from garf_spark.execution.blocks import Block
from garf_spark.execution.columnar import ColumnTable
from garf_spark.rules.plan import DependencyPlan


@dataclass(frozen=True)
class CountMapper:
    """The parameters of the `map_partial_counts` stage.

    Attributes:
        plan: The dependencies to count.
        partition_counts: The number of partitions of each column group.
        get_group_filter: Returns, by dependency, the hashes of the only LHS groups to count. A dependency
            without an entry is counted in full. A refinement's entry holds groups of its parent.
        sample_fraction: A tuple is sampled with this probability times its row count.
        seed: The seed of that sample.
    """

    plan: DependencyPlan
    partition_counts: tuple[int, ...]
    get_group_filter: Callable[[], Mapping[int, partitioning.HashSet]]
    sample_fraction: float = 0.0
    seed: int = 0

    def map_partial_counts(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Count the (key, value) pairs in each block.

        Args:
            blocks: UNRESOLVED_TUPLES and RESOLVED_TUPLES.

        Yields:
            PARTIAL_COUNTS by key, and SAMPLED_TUPLES. For unresolved tuples also STATISTICS_INDICES, which
            join each tuple with the GROUP_STATISTICS that `reduce_counts` returns.
        """
        for block in blocks:
            is_unresolved = block.block_type == UNRESOLVED_TUPLES
            source_partition_id = block.partition_id if is_unresolved else -1
            is_sampled = self._sample_tuples(block.table)
            encoder = _KeyEncoder(block.table, self.plan.tenant_columns)
            statistics_indices = {}
            for dependency_index in self.plan.get_dependency_indices(block.column_group):
                counts, end_offsets, count_indices = self._count_dependency(
                    encoder, dependency_index, is_sampled, self.partition_counts[block.column_group]
                )
                statistics_indices[str(dependency_index)] = pa.array(count_indices)
                for partition_id, table in partitioning.slice_partitions(counts, end_offsets):
                    yield Block(
                        PARTIAL_COUNTS,
                        block.column_group,
                        partition_id,
                        table,
                        dependency_index,
                        source_partition_id,
                    )
            if is_unresolved:
                yield Block(STATISTICS_INDICES, *block.partition_key, statistics_indices)
            if is_sampled.any():
                tuples = columnar.drop_columns(block.table, "applied_changes")
                yield Block(SAMPLED_TUPLES, *block.partition_key, columnar.filter_rows(tuples, is_sampled))

    def _sample_tuples(self, tuples: ColumnTable) -> Array:
        """The draw is a hash of the tuple, so it does not depend on the partitioning."""
        if not self.sample_fraction:
            return np.zeros(columnar.count_rows(tuples), bool)
        uniform_draws = partitioning.mix_hash(to_numpy(tuples["hash_low"]) ^ self.seed) / 2.0**64
        is_sampled: Array = uniform_draws <= to_numpy(tuples["n"]) * self.sample_fraction
        return is_sampled

    def _select_counted_tuples(self, encoder: _KeyEncoder, dependency_index: int) -> Array:
        """Return the indices of the tuples with a valid key that pass the condition and group filter."""
        dependency = self.plan.dependencies[dependency_index]
        keys = encoder.encode_keys(dependency.lhs)
        is_counted = keys.is_valid[keys.codes]
        if condition := self.plan.lhs_conditions.get(dependency):
            is_counted &= (
                find_indices(encoder.tuples[str(condition.column)], to_string_array(condition.values)) >= 0
            )
        group_filter = self.get_group_filter()
        if dependency_index in group_filter:
            filtered_index = self.plan.parent_by_refinement.get(dependency_index, dependency_index)
            filtered_keys = encoder.encode_keys(self.plan.dependencies[filtered_index].lhs)
            is_counted &= group_filter[dependency_index].contains(filtered_keys.hashes)[filtered_keys.codes]
        return np.flatnonzero(is_counted)

    def _count_dependency(
        self, encoder: _KeyEncoder, dependency_index: int, is_sampled: Array, partition_count: int
    ) -> tuple[ColumnTable, Array, Array]:
        """Return the counts sorted by partition, each partition's end offset, and each tuple's row or -1."""
        dependency = self.plan.dependencies[dependency_index]
        tuples = encoder.tuples
        keys = encoder.encode_keys(dependency.lhs)
        counted = self._select_counted_tuples(encoder, dependency_index)
        pair_codes = columnar.combine_codes(
            keys.codes[counted], encoder.encode_values(dependency.rhs)[counted]
        )
        representatives = counted[columnar.select_representatives(pair_codes)]
        pair_count = len(representatives)

        # Renumber the pairs in partition order.
        key_hashes = keys.hashes[keys.codes[representatives]]
        partition_ids = partitioning.compute_partition_ids(key_hashes, partition_count)
        order, end_offsets = partitioning.sort_by_partition(partition_ids)
        ranks = np.empty(pair_count, np.int32)
        ranks[order] = np.arange(pair_count)
        pair_codes = ranks[pair_codes]
        representatives = representatives[order]

        count_indices = np.full(len(keys.codes), -1, np.int32)
        count_indices[counted] = pair_codes
        is_pair_sampled = np.zeros(pair_count, bool)
        is_pair_sampled[pair_codes[is_sampled[counted]]] = True
        weights = self.plan.weigh_tuples(dependency_index, tuples)
        counts = columnar.create_table(
            key=keys.distinct_keys.take(keys.codes[representatives]),
            value=tuples[str(dependency.rhs)].take(representatives),
            n=columnar.sum_by_code(pair_codes, weights[counted], pair_count),
            sampled=is_pair_sampled,
        )
        ranges = columnar.take_rows(time_ranges.select_time_ranges(tuples), counted)
        counts |= time_ranges.aggregate_time_ranges(ranges, pair_codes, pair_count)
        return counts, end_offsets, count_indices


@dataclass(frozen=True)
class _EncodedKeys:
    """Dictionary-encoded LHS keys. `codes` has an entry per tuple, and the other fields per distinct key."""

    distinct_keys: pa.Array
    codes: Array
    hashes: Array
    is_valid: Array


class _KeyEncoder:
    """Caches the dictionary encodings of one block, since its dependencies share columns."""

    def __init__(self, tuples: ColumnTable, tenant_columns: tuple[int, ...]) -> None:
        self.tuples = tuples
        self._tenant_columns = tenant_columns
        self._keys_by_lhs: dict[tuple[int, ...], _EncodedKeys] = {}

    def encode_values(self, column: int) -> Array:
        # With tenant columns, different values of the column can have the same, invalid, key.
        if self._tenant_columns:
            return factorize_values(self.tuples[str(column)])[1]
        return self.encode_keys((column,)).codes

    def encode_keys(self, lhs: tuple[int, ...]) -> _EncodedKeys:
        if lhs not in self._keys_by_lhs:
            distinct_keys, codes = factorize_values(encode_lhs_keys(self.tuples, lhs, self._tenant_columns))
            is_valid = to_numpy(pc.not_equal(distinct_keys, ""))
            hashes = partitioning.hash_strings(distinct_keys)
            self._keys_by_lhs[lhs] = _EncodedKeys(distinct_keys, codes, hashes, is_valid)
        return self._keys_by_lhs[lhs]
