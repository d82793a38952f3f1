from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.text import (
    build_signature_pattern,
    compute_signatures,
    is_placeholder,
    matches_pattern,
)


def test_placeholders_are_distinguished_from_values():
    assert is_placeholder(to_string_array(["", " ", "N/A", "?", "--", "NULL", "Unknown"])).all()
    assert not is_placeholder(to_string_array(["0", "Nancy", "no", "N"])).any()


def test_signature_preserves_only_punctuation():
    signatures = compute_signatures(to_string_array(["(205) 868-2000 ext", "名前 12"]))
    assert signatures.to_pylist() == ["(9) 9-9 a", "a 9"]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("ab9 0.(\\|\né٣", max_size=5), min_size=1, max_size=12))
def test_signature_pattern_matches_exactly_the_values_with_its_signatures_and_ascii_letters(values):
    signatures = compute_signatures(to_string_array(values)).to_pylist()
    expected = [
        signature in signatures[:2] and "é" not in value
        for signature, value in zip(signatures, values, strict=True)
    ]
    pattern = build_signature_pattern(signatures[:2])
    assert matches_pattern(to_string_array(values), pattern).tolist() == expected
