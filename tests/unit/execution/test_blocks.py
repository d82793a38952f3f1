import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core.arrays import to_string_array
from garf_spark.execution import columnar, partitioning
from garf_spark.execution.block_types import DISTRUSTED_RULES, GROUP_HASHES, STATISTICS_INDICES
from garf_spark.execution.blocks import (
    Block,
    deserialize_blocks,
    serialize_blocks,
)


def create_hash_block(row_count):
    return Block(
        GROUP_HASHES, 0, 0, columnar.create_table(lhs_hash=partitioning.mix_hash(np.arange(row_count)))
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=20), max_size=12))
def test_serialization_round_trips_sliced_arrays(strings):
    sliced_array = to_string_array(["excluded", *strings])[1:]
    table = columnar.create_table(
        key=sliced_array, value=sliced_array, lhs_hash=partitioning.hash_strings(sliced_array)
    )
    block = Block(DISTRUSTED_RULES, 1, 2, table, dependency_index=3, source_partition_id=4)
    assert list(deserialize_blocks(serialize_blocks([block, block]))) == [block, block]


def test_serialization_does_not_leak_memory():
    block = create_hash_block(100_000)
    initial_bytes = pa.total_allocated_bytes()
    for _ in range(20):
        list(deserialize_blocks(serialize_blocks([block])))
    assert pa.total_allocated_bytes() - initial_bytes < block.table["lhs_hash"].nbytes


def test_block_without_a_required_column_is_rejected():
    with pytest.raises(TypeError, match=r"lacks the columns \['key', 'value'\]"):
        Block(DISTRUSTED_RULES, 0, 0, create_hash_block(1).table)


@pytest.mark.parametrize(("name", "data_type"), [("seven", pa.int32()), ("7", pa.int64())])
def test_validate_table_rejects_an_undeclared_name_or_type(name, data_type):
    STATISTICS_INDICES.validate_table({"7": pa.array([0], pa.int32())})
    with pytest.raises(TypeError, match=f"declares no column '{name}' of type {data_type}"):
        STATISTICS_INDICES.validate_table({name: pa.array([0], data_type)})
