"""Aliases and abbreviations in columns that nothing determines."""

import random

import pytest

from tests.unit.normalization.aliases.support import (
    find_changes,
    normalize_cells,
    replace_all,
    replace_randomly,
)

ROW_COUNT = 1_200
SOURCES = [("shop", "phone", "partner")[index % 3] for index in range(ROW_COUNT)]
STATUSES = ["delivered", "cancelled", "pending", "returned"]


def draw_cells(labels):
    return random.Random(3).choices(labels, k=ROW_COUNT)


def replace_in_source(cells, replacements):
    rows = zip(cells, SOURCES, strict=True)
    return [replace_all(cell, replacements) if source == "partner" else cell for cell, source in rows]


@pytest.mark.parametrize(
    ("labels", "replacements"),
    [
        (STATUSES, {"delivered": "DLV", "cancelled": "canceled"}),
        (["Male", "Female"], {"Male": "M", "Female": "F"}),
        (["Small", "Medium", "Large"], {"Small": "S", "Medium": "M", "Large": "L"}),
    ],
)
def test_unambiguous_aliases_require_no_other_column(labels, replacements):
    expected = draw_cells(labels)
    assert normalize_cells(replace_randomly(expected, replacements, 0.15), SOURCES) == expected


def test_real_word_is_an_alias_only_if_one_source_has_it_instead():
    expected = draw_cells(["Human Resources", "Sales", "Legal", "Support"])
    replacements = {"Human Resources": "HR"}
    assert normalize_cells(replace_in_source(expected, replacements), SOURCES) == expected
    assert find_changes(replace_randomly(expected, replacements, 0.2), SOURCES) == {}


def test_one_period_has_the_alias():
    expected = draw_cells(["Human Resources", "Sales", "Legal", "Support"])
    cells = [cell.replace("Human Resources", "HR") for cell in expected[:300]] + expected[300:]
    assert normalize_cells(cells, range(ROW_COUNT)) == expected


def test_alias_that_has_the_distribution_of_only_its_target():
    expected = draw_cells(["Manager", "Clerk", "Driver"])
    generator = random.Random(0)
    salaries = [len(cell) * 1_000 + generator.randrange(900) for cell in expected]
    cells = replace_randomly(expected, {"Manager": "Mgr"}, 0.2)
    assert normalize_cells(cells, salaries) == expected


def test_related_label_with_distinct_attributes_is_unchanged():
    cells = draw_cells([*STATUSES, *STATUSES, "DLV"])
    assert find_changes(cells, ["van" if cell == "DLV" else "post" for cell in cells]) == {}


def test_abbreviation_with_two_possible_targets_is_unchanged():
    cells = replace_randomly(draw_cells([*STATUSES, "delivery failed"]), {"delivered": "DLV"}, 0.2)
    assert find_changes(cells, SOURCES) == {}


@pytest.mark.parametrize(
    "labels",
    [
        ["S", "M", "L", "XL", "XXL"],
        ["A", "A+", "AA", "AAA", "B", "BBB"],
        ["Jon", "Jonathan", "Chris", "Christopher", "Mary", "Ruth"],
        ["Manager", "Manager II", "Parttime", "Fulltime"],
        ["LG", "Logitech", "HTC", "Hitachi", "Sony", "Acer"],
        ["Mr", "Mr", "Mr", "Master", "Ms", "Miss", "Miss", "Mrs"],
        ["Java", "JavaScript", "C", "Cobol", "Rust", "Perl"],
        ["Müller", "Müller", "Mueller", "Schmidt", "Becker"],
        [*["Åkesson", "Sjöström", "Nilsson"] * 9, "Akesson", "Sjostrom"],
    ],
)
def test_distinct_labels_are_unchanged(labels):
    assert find_changes(draw_cells(labels), SOURCES) == {}


def test_tokens_that_one_source_abbreviates():
    types = draw_cells(["Street", "Road", "Avenue", "Way"])
    expected = [f"{index} Oak {street_type}" for index, street_type in enumerate(types)]
    replacements = {"Street": "St", "Road": "Rd", "Avenue": "Ave"}
    assert normalize_cells(replace_in_source(expected, replacements), SOURCES) == expected
    assert find_changes(replace_randomly(expected, replacements, 0.3), SOURCES) == {}
