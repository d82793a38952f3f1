from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.seqgan.row_groups import RowGroups

CODES = st.sampled_from([-1, 0, 1, 2, 40_000])


@settings(max_examples=80, deadline=None)
@given(st.lists(st.tuples(CODES, CODES, st.integers(0, 2)), max_size=40))
def test_row_groups_match_naive_counting(rows):
    codes = np.array(rows, np.int32).reshape(-1, 3)
    groups = RowGroups(codes, [0, 1])
    sizes = Counter(row[:2] for row in rows if -1 not in row[:2])
    assert groups.sizes.tolist() == [sizes[key] for key in sorted(sizes)]
    first, second = groups.find_row_pairs()
    assert len(first) == sum(size - 1 for size in sizes.values())
    assert (codes[first, :2] == codes[second, :2]).all()
    for key, value, mode_count in zip(sorted(sizes), *groups.compute_modes(codes[:, 2]), strict=True):
        assert mode_count == rows.count((*key, value)) == max(rows.count((*key, other)) for other in range(3))


def test_take_rows_cycles_small_group_and_truncates_large_group():
    groups = RowGroups(np.array([[1], [0], [1], [0], [0], [0]]), [0])
    assert groups.take_rows(groups.find_groups(np.arange(6), 2), 3).tolist() == [[0, 2, 0], [1, 3, 4]]


def test_keys_of_four_large_columns_do_not_overflow():
    codes = np.random.default_rng(0).integers(2**21, size=(50, 4)).repeat(2, axis=0)
    expected = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    assert RowGroups(codes, range(4)).group_by_row.tolist() == expected.tolist()
