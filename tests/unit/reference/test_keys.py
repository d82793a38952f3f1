"""A wrong key is repaired only when one reference row explains it. Other unknown keys are listed."""

import random

import pyarrow as pa
import pytest

from garf_spark.reference import keys
from garf_spark.reference.signatures import SPELLING, compute_signatures
from tests.unit.reference.pipeline import Learned, create_reference_rows, repair_rows

MEMBERS = [
    (f"M{number:05}", f"member{number * 37}@example.org", ("gold", "basic")[number % 2])
    for number in range(40)
]
COUNTRIES = [(name,) for name in ("Gambia", "Germany", "Portugal", "Slovenia", "Slovakia", "Norway", "Iraq")]


def list_unknown_keys(outcome):
    return [cell for cell, row in outcome.suggestions.items() if row["new"] is None]


@pytest.mark.parametrize("observed", ["", "M0007", "MO0007", "M90007", "m00007 "])
def test_key_is_repaired_from_its_attributes(observed):
    outcome = repair_rows([(observed, *MEMBERS[7][1:]), *MEMBERS], MEMBERS)
    assert outcome.changes == {(0, 0): "M00007"}
    assert not outcome.suggestions


def test_attributes_follow_a_repaired_key(validate_blocks):
    outcome = repair_rows([("M0007", MEMBERS[7][1], ""), *MEMBERS], MEMBERS)
    assert outcome.changes == {(0, 0): "M00007", (0, 2): "basic"}


def test_attributes_follow_a_learned_repair_of_the_key():
    outcome = repair_rows([("x", "", "gold"), *MEMBERS], MEMBERS, learned=[Learned(0, 0, "M00008")])
    assert outcome.changes == {(0, 0): "M00008", (0, 1): MEMBERS[8][1]}


def test_valid_but_wrong_key_is_replaced_and_its_attributes_stay():
    outcome = repair_rows([("M00008", *MEMBERS[7][1:]), *MEMBERS], MEMBERS)
    assert outcome.changes == {(0, 0): "M00007"}
    assert not outcome.suggestions


@pytest.mark.parametrize("attributes", [MEMBERS[7][1:], ("other@example.org", "gold")])
def test_key_and_attribute_that_could_each_be_wrong_stay(attributes):
    assert not repair_rows([("M00009", *attributes), *MEMBERS], MEMBERS).changes


@pytest.mark.parametrize("email", ["new@example.org", ""])
def test_new_key_is_listed_and_is_no_typo_of_its_neighbor(email):
    outcome = repair_rows([("M00040", email, "gold"), *MEMBERS], MEMBERS)
    assert not outcome.changes
    assert list_unknown_keys(outcome) == [(0, 0)]


def test_repeated_unknown_key_may_be_a_second_account():
    outcome = repair_rows([("M00555", *MEMBERS[7][1:])] * 3, MEMBERS)
    assert not outcome.changes
    assert [row["new"] for row in outcome.suggestions.values()] == ["M00007"] * 3


def test_key_is_repaired_from_its_only_near_spelling():
    rows = [("Germny",), ("Protugal",), ("Zambia",), ("Slovekia",), ("Iran",), ("",), *COUNTRIES]
    outcome = repair_rows(rows, COUNTRIES)
    assert outcome.changes == {(0, 0): "Germany", (1, 0): "Portugal"}
    assert sorted(list_unknown_keys(outcome)) == [(2, 0), (3, 0), (4, 0)]


def test_key_that_may_not_change_is_listed():
    outcome = repair_rows([("M0007", MEMBERS[7][1], ""), *MEMBERS], MEMBERS, repairable_columns=[1, 2])
    assert not outcome.changes
    assert list_unknown_keys(outcome) == [(0, 0)]


def test_key_in_another_case_with_other_attributes_is_another_key():
    reference = [("aXb", "red"), ("kQz", "blue"), ("pRs", "red")]
    outcome = repair_rows([("AxB", "green"), *reference], reference)
    assert not outcome.changes
    assert list_unknown_keys(outcome) == [(0, 0)]


def test_composite_key_is_looked_up_and_repaired():
    reference = [("Maine", "Portland", "east"), ("Oregon", "Portland", "west"), ("Oregon", "Eugene", "west")]
    rows = [("Oregon", "Portland", ""), ("Maine", "Portlnd", "east"), ("Maine", "Bangor", "east"), *reference]
    outcome = repair_rows(rows, reference, key_count=2)
    assert outcome.changes == {(0, 2): "west", (1, 1): "Portland"}
    assert list_unknown_keys(outcome) == [(2, 1)]


def test_negative_key_is_no_form_of_a_positive_one():
    assert keys.fold_keys([pa.array(["-1", "001", "1.0", "A-1 ", "000"])]).to_pylist() == [
        "-1",
        "1",
        "1",
        "a1",
        "0",
    ]


@pytest.mark.parametrize(
    ("validity", "is_repeated"),
    [
        (None, True),
        ([(1, 5), (4, 9)], True),
        ([(1, None), (1, None)], True),
        ([(1, 9), (3, 4)], True),
        ([(1, 5), (5, 9)], False),
        ([(1, None), (5, None)], False),
        ([(None, 5), (None, 9)], False),
    ],
)
def test_key_is_repeated_if_two_rows_are_valid_together(validity, is_repeated):
    rows = create_reference_rows([("a", "x"), ("a", "y")], validity)
    assert keys.find_repeated_keys(rows, 1).to_pylist() == ["a"] * is_repeated


@pytest.mark.parametrize("seed", range(20))
def test_keys_one_edit_apart_share_a_spelling_signature(seed):
    generator = random.Random(seed)
    key = "".join(generator.choices("abcé漢019", k=generator.randint(5, 12)))
    index = generator.randrange(len(key) - 1)
    edits = ["", "z", "z" + key[index]]
    variants = [key[:index] + edit + key[index + 1 :] for edit in edits]
    variants.append(key[:index] + key[index + 1] + key[index] + key[index + 2 :])
    ((_, indices, hashes),) = compute_signatures([pa.array([key, *variants])], 1, [SPELLING])
    assert all(set(hashes[indices == 0]) & set(hashes[indices == number]) for number in range(1, 5))


@pytest.mark.parametrize(("change_type", "expected"), [("replace", {(0, 0): "Norway"}), ("correct", {})])
def test_valid_key_may_still_be_replaced_but_is_no_typo(change_type, expected):
    outcome = repair_rows(COUNTRIES, COUNTRIES, learned=[Learned(0, 0, "Norway", 0.99, change_type)])
    assert outcome.changes == expected


def test_attribute_stays_if_another_rule_suggests_that_the_key_is_wrong():
    reference = [(f"{number}0", ("north", "south")[number % 2]) for number in range(10)]
    outcome = repair_rows([("20", "south"), *reference], reference, learned=[Learned(0, 0, "30", 0.7)])
    assert not outcome.changes
    assert outcome.suggestions.keys() == {(0, 0), (0, 1)}


def test_new_key_with_the_price_of_another_stays():
    reference = [(f"SKU-{number:03}", f"{number}.99") for number in range(1, 15)]
    assert not repair_rows([("SKU-250", "9.99"), *reference], reference).changes


def test_dissimilar_key_is_repaired_from_several_identifying_attributes():
    reference = [(f"SKU-{number:03}", f"{number}.99", f"part {number * 17}") for number in range(1, 15)]
    assert repair_rows([("SKU-250", *reference[8][1:]), *reference], reference).changes == {(0, 0): "SKU-009"}
