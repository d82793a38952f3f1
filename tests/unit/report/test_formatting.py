from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.report.formatting import diff_values


@settings(deadline=None, derandomize=True)
@given(st.text("ab ", max_size=30), st.text("ab ", max_size=30))
def test_diff_segments_concatenate_to_both_values(old_value, new_value):
    diff = diff_values(old_value, new_value)
    assert [side.prefix + side.difference + side.suffix for side in diff] == [old_value, new_value]


def test_diff_of_long_values_keeps_the_difference_and_truncates_the_context():
    old, new = diff_values("a" * 900 + "\u202e" + "c" * 900, "a" * 900 + "b" + "c" * 900)
    assert old.difference == "\\u202e"
    assert new.difference == "b"
    assert len(old.prefix + old.suffix) < 100
