import pytest

from tests.support.value_formats import normalize_column


@pytest.mark.parametrize(
    ("majority", "minority", "expected"),
    [
        ("true false", "Y N yes no TRUE 1 0", "true false true false true true false"),
        ("1 0", "Yes No 1.0 0.0", "1 0 1 0"),
        ("Ja Nein", "J N true oui", "Ja Nein Ja Ja"),
        ("да нет", "yes no", "да нет"),
        ("Y N", "yes no unknown maybe", "Y N unknown maybe"),
    ],
)
def test_words_are_rewritten_to_the_most_frequent_pair(majority, minority, expected):
    cells = majority.split() * 30
    assert normalize_column(cells + minority.split()) == cells + expected.split()


@pytest.mark.parametrize(
    ("majority", "minority"),
    [
        ("Y N", "O"),
        ("Y N", "F S"),
        ("yes no", "0"),
        ("0 1 2", "yes no"),
        ("yes no", "0 1 2"),
        ("N S E W", "Y"),
        ("NO SI DE FR", "JA"),
        ("M F", "T"),
    ],
)
def test_other_states_and_scales_are_unchanged(majority, minority):
    cells = majority.split() * 30 + minority.split() * 3
    assert normalize_column(cells) == cells


def test_two_letter_word_without_its_opposite_is_a_third_state():
    cells = ["Yes"] * 40 + ["No"] * 50 + ["NE"] * 8
    assert normalize_column(cells) == cells
