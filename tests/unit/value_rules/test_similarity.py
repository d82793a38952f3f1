import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.similarity import compute_typo_distance


@pytest.mark.parametrize(
    ("observed", "intended", "expected"),
    [
        ("Dohtan", "Dothan", 1),
        ("GAA", "GA", 1),
        ("Dothan", "Dothan", 0),
        ("Downey", "Dothan", 0),
        ("a", "b", 0),
        ("Mi55i55ippi", "Mississippi", 4),
        ("Mi55i5sipp1", "Mississippi", 0),
        ("7700071345", "2200021345", 0),
    ],
)
def test_typo_distance_is_bounded_by_the_string_length(observed, intended, expected):
    assert compute_typo_distance(to_string_array([observed]), to_string_array([intended])).tolist() == [
        expected
    ]
