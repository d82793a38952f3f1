"""Compares the counting stages with a naive implementation, for any number of partitions."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.cocleaning.evidence import StatisticsLookup
from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.counting.count_mapper import CountMapper
from garf_spark.counting.count_reducer import CountReducer
from garf_spark.counting.lhs_keys import KEY_SEPARATOR
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.execution import columnar
from garf_spark.execution.block_types import GROUP_STATISTICS, STATISTICS_INDICES, UNRESOLVED_TUPLES
from garf_spark.execution.blocks import Block, select_blocks
from garf_spark.execution.dataset import DriverBlockDataset
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.plan import DependencyPlan

COLUMNS = [ColumnProfile(name, "string", ColumnRole.CATEGORY, True, 3, False, False) for name in "abc"]
PLAN = DependencyPlan.from_dependencies(
    COLUMNS, [{0, 1, 2}], [Dependency((), 2), Dependency((0,), 2), Dependency((0, 1), 2)]
)
COMPARED_COUNTS = ("observed_count", "non_blank_count", "blank_count", "top_alternative_count")
VALUES = st.sampled_from(["", "x", "y", "é", f"x{KEY_SEPARATOR}"])
ROW_COUNTS_BY_TUPLE = st.dictionaries(
    st.tuples(VALUES, VALUES, VALUES), st.integers(1, 3), min_size=1, max_size=25
)


def compute_expected_statistics(row_counts, dependency, values):
    """Return the COMPARED_COUNTS and the top alternative of the tuple `values` under `dependency`."""
    key = [values[column] for column in dependency.lhs]
    group_counts = Counter()
    for other_values, row_count in row_counts.items():
        if [other_values[column] for column in dependency.lhs] == key:
            group_counts[other_values[dependency.rhs]] += row_count
    is_key_invalid = "" in key or (len(key) > 1 and any(KEY_SEPARATOR in value for value in key))
    if is_key_invalid or group_counts.total() == 1:
        return 0, 0, 0, 0, None
    observed = values[dependency.rhs]
    alternatives = sorted(set(group_counts) - {"", observed})
    top_alternative = max(alternatives, key=group_counts.get, default=None)
    alternative_count = group_counts[top_alternative]
    if observed and alternative_count < group_counts[observed]:
        top_alternative = None
    blank_count = group_counts[""]
    non_blank_count = group_counts.total() - blank_count
    return group_counts[observed], non_blank_count, blank_count, alternative_count, top_alternative


def create_tuple_block(partition_id, tuples, row_counts):
    # The counting stages read the hashes only to sample tuples.
    hashes = np.zeros(len(tuples), np.int64)
    table = columnar.create_table(
        **{
            str(column): to_string_array([values[column] for values in tuples])
            for column in range(len(COLUMNS))
        },
        hash_high=hashes,
        hash_low=hashes,
        n=np.array([row_counts[values] for values in tuples]),
    )
    return Block(UNRESOLVED_TUPLES, 0, partition_id, table)


def join_statistics(blocks, index_block, dependency_index):
    """Return the same statistics from `blocks`, for each tuple of the partition of `index_block`."""
    statistics_blocks = [
        block
        for block in select_blocks(blocks, GROUP_STATISTICS)
        if block.partition_id == index_block.partition_id and block.dependency_index == dependency_index
    ]
    statistics = StatisticsLookup(statistics_blocks).take_rows(
        to_numpy(index_block.table[str(dependency_index)])
    )
    counts = (statistics[name].tolist() for name in COMPARED_COUNTS)
    return list(zip(*counts, statistics["top_alternative"].to_pylist(), strict=True))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ROW_COUNTS_BY_TUPLE, st.integers(1, 4))
def test_group_statistics_equal_naive_counts(row_counts, partition_count):
    partitions = [list(row_counts)[start::partition_count] for start in range(partition_count)]
    tuple_blocks = [
        create_tuple_block(partition_id, tuples, row_counts)
        for partition_id, tuples in enumerate(partitions)
        if tuples
    ]
    mapper = CountMapper(PLAN, (partition_count,), get_group_filter=dict)
    reducer = CountReducer(PLAN, CountMergeMode.BATCH_ONLY)

    partial_counts = DriverBlockDataset(None, tuple_blocks).map_blocks(mapper.map_partial_counts)
    blocks = partial_counts.shuffle_and_apply(reducer.reduce_counts, (partition_count,), 1).collect_blocks()

    index_blocks = select_blocks(blocks, STATISTICS_INDICES)
    assert len(index_blocks) == len(tuple_blocks)
    for index_block in index_blocks:
        tuples = partitions[index_block.partition_id]
        for dependency_index, dependency in enumerate(PLAN.dependencies):
            expected = [compute_expected_statistics(row_counts, dependency, values) for values in tuples]
            assert join_statistics(blocks, index_block, dependency_index) == expected
