import pytest

from tests.support.value_rules import compute_repairs, learn_rule_set, propose_repairs

FRACTIONS = [f"0.{number:03}" for number in range(30, 130)]
AMOUNTS = [str(number) for number in range(1, 200)]
PHONE_NUMBERS = [f"(205) 868-{number}" for number in range(2000, 2400)]


def test_stray_affixes_are_removed_from_numbers():
    expected = {"0.05%": "0.05", "0.061%": "0.061"}
    assert compute_repairs([*FRACTIONS, *expected], is_numeric=True) == expected


def test_stray_affixes_are_removed_from_frequent_values():
    cities = ["Birmingham", "Montgomery", "Mobile"] * 50
    expected = {'"Mobile"': "Mobile", '"Montgomery"': "Montgomery"}
    assert compute_repairs([*cities, *expected]) == expected


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([*FRACTIONS, "5%", "7%"], id="5% among fractions"),
        pytest.param([*AMOUNTS, "<5", ">90", "-3", "100+", "(12)", "$40", "~7"], id="bounds and signs"),
        pytest.param([*AMOUNTS, "6'", "5'", '18"', '24"'], id="feet and inches"),
    ],
)
def test_meaningful_affixes_are_preserved(values):
    assert compute_repairs(values, is_numeric=True) == {}


@pytest.mark.parametrize(
    "affixed_values", [["C++", "C#"], ["Python*"] * 400], ids=["rare names", "suffix on most values"]
)
def test_suffixes_that_are_part_of_a_name_are_preserved(affixed_values):
    assert compute_repairs(["C", "Python", "Java"] * 100 + affixed_values) == {}


def test_format_violation_is_reported_without_a_new_value():
    values = [*PHONE_NUMBERS, "(205) 8x8-2000", ""]
    (proposal,) = propose_repairs(learn_rule_set(values), values)
    assert (proposal.old_value, proposal.new_value) == ("(205) 8x8-2000", None)


def test_second_frequent_format_is_not_a_violation():
    values = PHONE_NUMBERS + [f"205-868-{number}" for number in range(1000, 1100)]
    assert propose_repairs(learn_rule_set(values), values) == []


def test_escaped_apostrophes_are_repaired_in_names_but_not_in_source_code():
    expected = {f"O''{name}": f"O'{name}" for name in ("Brien", "Neil", "Hara", "Shea")}
    expected["D\\'Arcy"] = "D'Arcy"
    assert compute_repairs([*expected, "Smith", "name = 'O''Brien'"]) == expected
