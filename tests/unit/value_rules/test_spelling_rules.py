from itertools import product

import pytest

from tests.support.value_rules import compute_repairs

CITIES = ["Birmingham", "Montgomery", "Huntsville", "Tuscaloosa", "Fort Payne"] * 100
STATES = ["MI", "AL", "CA", "TX", "NY", "MN", "GA", "OH"] * 100
PREFIXES = ["".join(letters).title() for letters in product("bdklmnrt", "aeiou", "lnrs")]


def test_misspellings_of_frequent_values_are_repaired():
    typos = {"Birmingam": "Birmingham", "Montgomrey": "Montgomery", "Huntsvxlle": "Huntsville"}
    assert compute_repairs([*CITIES, *typos]) == typos


def test_case_and_spacing_variants_are_repaired():
    variants = {"BIRMINGHAM": "Birmingham", " Montgomery": "Montgomery", "Fort  Payne": "Fort Payne"}
    assert compute_repairs([*CITIES, *variants]) == variants


def test_misspelled_word_in_a_longer_value_is_repaired():
    schools = [f"{prefix} Elementary School" for prefix in PREFIXES]
    typos = {
        "Oak Elemantary School": "Oak Elementary School",
        "Elm Elementary Schoxl": "Elm Elementary School",
    }
    assert compute_repairs([*schools, *typos]) == typos


@pytest.mark.parametrize("typo_rate", [0, 0.01])
@pytest.mark.parametrize(
    "values",
    [
        pytest.param([*STATES, "RI"], id="RI and MI"),
        pytest.param([*STATES, "RI", "AK", "NV", "WA", "MO"], id="several rare states"),
        pytest.param(["A", "B", "C"] * 100 + ["A+", "B+", "A-"], id="grades"),
        pytest.param(["MW", "kW"] * 100 + ["mW"], id="units"),
        pytest.param(["Australia", "Germany", "Brazil", "Canada"] * 100 + ["Austria"], id="Austria"),
        pytest.param(["Ireland", "Germany", "Brazil", "Canada"] * 100 + ["Iceland"], id="Iceland"),
        pytest.param(["Ireland", "Germany", "Brazil", "Canada"] * 100 + ["Iceland"] * 6, id="six Icelands"),
        pytest.param(["Johnson", "Miller", "Davis"] * 60 + PREFIXES + ["Johnston", "Davies"], id="surnames"),
        pytest.param(["Type 1 diabetes", "Asthma", "Migraine"] * 100 + ["Type 2 diabetes"], id="a number"),
        pytest.param(["Grade II", "Ungraded", "Pending"] * 100 + ["Grade III"], id="a Roman numeral"),
        pytest.param(
            [f"{prefix} with hypervorkelism" for prefix in PREFIXES] + ["Oak with hypovorkelism"],
            id="a syllable",
        ),
        pytest.param(["Hepatitis B", "Asthma", "Migraine"] * 100 + ["Hepatitis C"], id="a letter label"),
        pytest.param(
            [f"{prefix} Medical Center" for prefix in PREFIXES] + ["Oak Medical Centers"], id="plural"
        ),
    ],
)
def test_rare_real_values_are_not_changed(values, typo_rate):
    assert compute_repairs(values, typo_rate=typo_rate) == {}


def test_unit_in_another_case_is_not_a_variant():
    assert compute_repairs(["50 MWh"] * 200 + ["50 mWh"] + ["80 kWh"] * 200) == {}
