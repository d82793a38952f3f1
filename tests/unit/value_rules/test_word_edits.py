import pytest

from garf_spark.core.arrays import to_string_array
from garf_spark.value_rules.deviations import find_word_edits


@pytest.mark.parametrize(
    ("observed", "new", "expected"),
    [
        ("Plant Street", "Planet Street", (True, True)),
        ("Hafen Weg", "Haken Weg", (True, True)),
        ("Paula", "Paulo", (True, False)),
        ("Gabriela", "Gabriel", (True, False)),
        ("Frances", "Francis", (True, False)),
        ("Hall B", "Hall C", (False, False)),
        ("BOLT-7", "BELT-7", (False, False)),
        ("maren@example.net", "karen@example.net", (False, False)),
        ("STONE", "Stone", (False, False)),
    ],
)
def test_only_edit_in_word_stem_is_possible_typo_on_its_own(observed, new, expected):
    masks = find_word_edits(to_string_array([observed]), to_string_array([new]))
    assert tuple(mask[0] for mask in masks) == expected
