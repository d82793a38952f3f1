import pytest

from tests.support.value_rules import compute_repairs

STATUSES = ["open", "closed", "shipped"]
TREATMENTS = ["Chest pain clinic", "Cancer care unit", "Left hip abduction", "Daniel Smith", "Iceland"]
# Enough distinct typos to make a real word a probable typo too.
TYPOS = {value[:index] + "q" + value[index:]: value for value in TREATMENTS for index in range(1, 6)}


@pytest.mark.parametrize(
    ("values", "typo", "expected"),
    [
        (["Yes", "No"], "Yse", "Yes"),
        (["male", "female"], "msle", "male"),
        (STATUSES, "oepn", "open"),
        (["Berlin", "Paris", "Rome"], "Rmoe", "Rome"),
    ],
)
def test_lone_non_word_in_a_small_enumeration_is_corrected(values, typo, expected):
    assert compute_repairs([*values * 8, typo], typo_rate=0) == {typo: expected}


def test_short_misspelled_word_in_a_small_table_is_corrected():
    streets = [f"{number} Oak {word}" for number in range(14) for word in ("Road", "Street")]
    expected = {"9 Oak Raod": "9 Oak Road", "8 Oak Stret": "8 Oak Street"}
    assert compute_repairs([*streets, *expected], typo_rate=0) == expected


def test_repeated_non_word_is_corrected_unless_it_may_be_a_name():
    assert compute_repairs(STATUSES * 300 + ["shiped"] * 9, typo_rate=0) == {"shiped": "shipped"}
    assert compute_repairs(["Hamburg", "Munich"] * 300 + ["Hamberg"] * 9, typo_rate=0) == {}


@pytest.mark.parametrize("rare_value", ["dng", "docx", "mssql", "opens", "Marc"])
def test_rare_real_value_in_an_enumeration_is_not_changed(rare_value):
    assert compute_repairs([*["png", "doc", "mysql", "open", "Mark"] * 20, rare_value], typo_rate=0) == {}


def test_real_word_in_a_phrase_is_corrected_only_beside_many_typos():
    values = [*TREATMENTS * 200, "Chest pan clinic", "Left hip adduction", "Daniela Smith", "Ireland"]
    assert compute_repairs(values) == {}
    repairs = compute_repairs([*values, *TYPOS])
    assert {old: new for old, new in repairs.items() if old not in TYPOS} == {
        "Chest pan clinic": "Chest pain clinic"
    }
