from pathlib import Path

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.error_injection import inject_errors
from examples import make_stores


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text(min_size=1), st.text()), min_size=1), st.floats(0, 1), st.integers(0, 99))
def test_requested_fraction_of_rows_is_corrupted_deterministically(rows, rate, seed):
    clean = pd.DataFrame(rows, columns=["a", "b"])
    dirty = inject_errors(clean, rate, seed)
    assert (dirty != clean).any(axis=1).sum() == round(rate * len(rows))
    assert dirty.equals(inject_errors(clean, rate, seed))


def test_example_files_equal_the_output_of_their_script():
    clean = make_stores.build_clean_table()
    for name, table in {
        "stores_clean.csv": clean,
        "stores.csv": make_stores.build_dirty_table(clean),
    }.items():
        path = Path(make_stores.__file__).with_name(name)
        assert pd.read_csv(path, dtype=str, keep_default_na=False).equals(table)
