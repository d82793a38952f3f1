"""Abbreviations and aliases learned from the groups of a determinant."""

import random

import pytest

from garf_spark.normalization.aliases.rules import END, WORD, AbbreviationRule
from tests.support.value_formats import apply_rules
from tests.unit.normalization.aliases.support import (
    find_changes,
    learn_rules,
    normalize_cells,
    replace_randomly,
)

NAMES = ["Birch", "Quarry", "Linden", "Harbor", "Abbey", "Falcon", "Orchard", "Tanner", "Copper", "Juniper"]
STREETS = ["{number} {name} Street", "{number} {name} Road", "{number} {name} Avenue"]
STREET_ABBREVIATIONS = {"Street": "St", "Road": "Rd.", "Avenue": "Ave"}


def create_entities(templates, count=120):
    generator = random.Random(1)
    return [
        templates[index % len(templates)].format(number=index + 1, name=generator.choice(NAMES))
        for index in range(count)
    ]


def create_rows(entities, group_size=5):
    """Return `group_size` cells for each of `entities`, and the entity's id for each cell."""
    ids = [index for index in range(len(entities)) for _ in range(group_size)]
    return [entities[index] for index in ids], ids


@pytest.mark.parametrize("rate", [0.1, 0.35])
@pytest.mark.parametrize(
    ("templates", "replacements"),
    [
        (STREETS, STREET_ABBREVIATIONS),
        (["{name}straße {number}", "{name}platz {number}"], {"straße": "str.", "platz": "pl."}),
        (["{name}straße {number}"], {"straße": "strasse"}),
        (["{name}straat {number}"], {"straat": "str"}),
        (["Calle {name} {number}", "Avenida {name} {number}"], {"Calle": "C/", "Avenida": "Avda."}),
        (["Piazza {name} {number}"], {"Piazza": "P.za"}),
        (["улица {name}, {number}"], {"улица": "ул."}),
        (["{number} North {name} Road"], {"North": "N.", "Road": "Rd"}),
        (["{number} {name} Street Unit 2"], {"Street": "St"}),
        (["{number} {name} Ltd"], {"Ltd": "Limited"}),
        (["{number} {name} Sociedad Anónima"], {"Sociedad Anónima": "S.A."}),
        (["New York City", "Los Angeles", "Reno"], {"New York City": "NYC", "Los Angeles": "LA"}),
        (["Göttingen", "Fürth", "Kiel"], {"ö": "oe", "ü": "u"}),
    ],
)
def test_variants_are_rewritten_to_the_majority_form(templates, replacements, rate):
    expected, ids = create_rows(create_entities(templates))
    assert normalize_cells(replace_randomly(expected, replacements, rate), ids) == expected


def test_rule_applies_to_unseen_values_only_in_its_context():
    cells, ids = create_rows(create_entities([*STREETS, "{number} {name} Street Unit 2", "{name} Drive"]))
    rules = learn_rules(replace_randomly(cells, STREET_ABBREVIATIONS | {"Drive": "Dr"}, 0.2), ids)
    assert apply_rules(rules, ["9 St Louis St", "1 Elm St Unit 7", "4 Dr Smith Dr, Leeds"]) == [
        "9 St Louis Street",
        "1 Elm Street Unit 7",
        "4 Dr Smith Drive, Leeds",
    ]
    unchanged = ["St Louis", "Dr Smith", "3 North St Louis Road", "8 Forest", "2 Old Stables", "St", "1st"]
    assert apply_rules(rules, unchanged) == unchanged


def test_ending_applies_to_unseen_stems():
    cells, ids = create_rows(create_entities(["{name}straße {number}"]))
    rules = learn_rules(replace_randomly(cells, {"straße": "str."}, 0.2), ids)
    assert [rule.describe_rule(["street"]) for rule in rules] == [
        'abbreviation in street: "str." -> "straße" as the ending of a word, before a number'
    ]
    assert apply_rules(rules, ["Goethestr. 4", "Haus Nr. 4"]) == ["Goethestraße 4", "Haus Nr. 4"]


def test_entities_that_keep_one_form_each_are_unchanged():
    entities = replace_randomly(create_entities(STREETS), STREET_ABBREVIATIONS, 0.3)
    assert find_changes(*create_rows(entities)) == {}


def test_entity_that_always_has_the_short_form_is_excluded():
    expected, ids = create_rows([*create_entities(["{number} {name} Limited"]), "Acme Ltd"])
    assert normalize_cells(replace_randomly(expected, {"Limited": "Ltd"}, 0.1), ids) == expected


def test_rare_transliterations_are_pooled_and_distinct_names_are_unchanged():
    entities = [f"{name}{ending}" for name in NAMES for ending in ("müller", "höfer")]
    expected, ids = create_rows([*entities, "Jörg Bär", "Joerg Baer"])
    cells = [cell.replace("ü", "ue") if index % 5 == 0 else cell for index, cell in enumerate(expected)]
    assert normalize_cells(cells, ids) == expected


@pytest.mark.parametrize(
    "replacements",
    [{"Fulltime": "Parttime"}, {"Manager": "Manager II"}, {"active": "inactive"}, {"XL": "L"}, {"A+": "A"}],
)
def test_real_changes_within_groups_are_unchanged(replacements):
    cells, ids = create_rows(create_entities([*replacements, "other", "further"]))
    assert find_changes(replace_randomly(cells, replacements, 0.2), ids) == {}


def test_short_name_with_a_distinct_id_is_unchanged():
    entities = create_entities(["Jonathan {name}", "Mary {name}"])
    cells, households = create_rows(entities, group_size=8)
    son_mask = [cell.startswith("Jon") and index % 8 < 2 for index, cell in enumerate(cells)]
    cells = [
        cell.replace("Jonathan", "Jon") if is_son else cell
        for cell, is_son in zip(cells, son_mask, strict=True)
    ]
    persons = [f"{household} {is_son}" for household, is_son in zip(households, son_mask, strict=True)]
    assert find_changes(cells, households, persons) == {}


def test_initial_with_several_full_forms_gives_no_rule_on_the_token():
    cells, ids = create_rows(create_entities(["John {name}", "James {name}"]))
    rules = learn_rules(replace_randomly(cells, {"John": "J.", "James": "J."}, 0.1), ids)
    assert apply_rules(rules, ["J. Unseen"]) == ["J. Unseen"]


def test_value_that_occurs_in_any_group_is_no_alias_of_the_dominant_one():
    cells, ids = create_rows(create_entities(["Standard"] * 4 + ["Express"]))
    assert find_changes(replace_randomly(cells, {"Standard": "St.", "Express": "St."}, 0.1), ids) == {}


def test_majority_unaccented_form_removes_no_accent():
    cells, ids = create_rows(create_entities(["Malaga", "Cadiz", "Lugo"]))
    assert find_changes(replace_randomly(cells, {"Malaga": "Málaga"}, 0.2), ids) == {}


def test_rule_is_idempotent_and_changes_only_its_token():
    generator = random.Random(0)
    parts = ["St", "St.", "Street", "Oak", "7", " ", " ", " ", ",", "-", "ß", "(", "\\"]
    values = ["".join(generator.choices(parts, k=6)) for _ in range(500)]
    rules = [AbbreviationRule(0, "St", "Street", WORD, END)]
    rewritten = apply_rules(rules, values)
    assert rewritten != values
    assert apply_rules(rules, rewritten) == rewritten
    assert [value.replace("Street", "St") for value in rewritten] == [
        value.replace("Street", "St") for value in values
    ]
