import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core.arrays import to_string_array
from garf_spark.execution import columnar, partitioning

PROPERTY_SETTINGS = settings(max_examples=60, derandomize=True, deadline=None)
# The long strings exceed the length up to which every byte is hashed.
STRING_LISTS = st.lists(st.text(max_size=20) | st.text("ab", min_size=500, max_size=600), max_size=12)
HASH_LISTS = st.lists(st.integers(0, 2**64 - 1), max_size=30)


def test_string_hash_is_compatible_with_saved_models():
    strings = ["", "a", "Dothan", "exactly8", "名前 and more than 16 bytes", "x" * 300 + "y" * 300]
    assert partitioning.hash_strings(to_string_array(strings)).tolist() == [
        0,
        16579462594856899528,
        8764488162396239206,
        14585517686240989875,
        6700592275977879270,
        11543920223655631783,
    ]


@PROPERTY_SETTINGS
@given(STRING_LISTS)
def test_string_hash_is_independent_of_the_array_offset(strings):
    expected_hashes = [partitioning.hash_strings(to_string_array([string]))[0] for string in strings]
    sliced_array = to_string_array(["before", *strings, "after"])[1:-1]
    assert partitioning.hash_strings(sliced_array).tolist() == expected_hashes


def test_similar_strings_are_partitioned_evenly():
    urls = [f"https://shop.example/{'x' * 60}/{index}/{'y' * 60}" for index in range(8000)]
    hashes = partitioning.hash_strings(to_string_array(urls))
    assert np.bincount(partitioning.compute_partition_ids(hashes, 8)).min() > 900


@PROPERTY_SETTINGS
@given(HASH_LISTS, st.integers(1, 300))
def test_partition_table_assigns_each_row_to_its_hash_range(hash_values, partition_count):
    hashes = np.array(hash_values, np.uint64)
    partitions = partitioning.partition_table(columnar.create_table(hash=hashes), hashes, partition_count)
    assignments = [
        (hash_value, partition_id)
        for partition_id, table in partitions
        for hash_value in table["hash"].to_pylist()
    ]
    expected = [(hash_value, (hash_value >> 32) * partition_count >> 32) for hash_value in hash_values]
    assert sorted(assignments) == sorted(expected)


@PROPERTY_SETTINGS
@given(HASH_LISTS, HASH_LISTS)
def test_hash_set_contains_exactly_its_members(members, other_hashes):
    # A hash that differs from a member in its lowest bit passes the bitmap.
    queries = [*members, *other_hashes, *(member ^ 1 for member in members)]
    is_member = partitioning.HashSet(np.array(members, np.uint64)).contains(np.array(queries, np.uint64))
    assert is_member.tolist() == [query in members for query in queries]
