"""The selection of the rows whose correction is most informative."""

import pandas as pd

from garf_spark.core.arrays import to_string_array
from garf_spark.why.informative_rows import select_rows


def create_suggestions(row_indices, rules):
    return pd.DataFrame({"row_index": row_indices, "rule": rules}).assign(
        column="a", kind="swap", old_value="x"
    )


def test_rows_cover_each_frequent_format():
    values = [f"{index} {'kg' if index % 4 else 'lb'}" for index in range(400)]
    rows = select_rows([to_string_array(values)], create_suggestions([], []), 8)
    assert [values[row][-2:] for row in rows].count("lb") == 2


def test_suggestions_of_distinct_rules_come_first():
    suggestions = create_suggestions([3, 4, 5, 50], ["first", "first", "first", "second"])
    rows = select_rows([to_string_array(["x"] * 60)], suggestions, 2)
    assert max(rows) == 50 and min(rows) in (3, 4, 5)


def test_rows_with_control_characters_are_omitted():
    assert select_rows([to_string_array(["\x1b[31m", "red"])], create_suggestions([], []), 5) == [1]
