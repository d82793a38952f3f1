"""Attributes are repaired from the key, unless the difference may be real."""

import random

import pytest

from garf_spark.rules.dependency import Dependency, Rule
from garf_spark.rules.user_rules import ProtectedValue, UserRules
from tests.unit.reference.pipeline import Learned, repair_rows

SUPPLIERS = [
    ("S01", "Harbour Metals", "Lisbon", "steel"),
    ("S02", "Valley Timber", "Oslo", "wood"),
    ("S03", "Summit Glass", "Vienna", "glass"),
    ("S04", "Meadow Fabrics", "Lisbon", "wool"),
    ("S05", "Coastal Paper", "Oslo", "paper"),
    ("S06", "Prairie Plastics", "Vienna", "resin"),
]
NAME = 1
CITY = 2
MATERIAL = 3


def replace_cells(row, **values):
    indices = {"name": NAME, "city": CITY, "material": MATERIAL}
    value_by_index = {indices[name]: value for name, value in values.items()}
    return tuple(value_by_index.get(index, value) for index, value in enumerate(row))


@pytest.mark.parametrize(
    ("observed", "change_type"),
    [("", "fill"), ("N/A", "fill"), ("Lisbno", "correct"), ("LISBON ", "normalize"), ("Oslo", "replace")],
)
def test_cell_gets_the_reference_value(observed, change_type):
    outcome = repair_rows([replace_cells(SUPPLIERS[0], city=observed), *SUPPLIERS], SUPPLIERS)
    assert outcome.changes == {(0, CITY): "Lisbon"}
    assert [row["change_type"] for row in outcome.audit_rows] == [change_type]


def test_error_in_all_rows_of_a_key_is_repaired():
    rows = [replace_cells(SUPPLIERS[0], material="wood")] * 4 + SUPPLIERS[1:] * 4
    outcome = repair_rows(rows, SUPPLIERS, days=list(range(len(rows))))
    assert outcome.changes == {(row, MATERIAL): "steel" for row in range(4)}


@pytest.mark.parametrize("reference_value", ["", "N/A"])
def test_missing_reference_value_changes_nothing(reference_value):
    assert not repair_rows(
        SUPPLIERS, [replace_cells(SUPPLIERS[0], city=reference_value), *SUPPLIERS[1:]]
    ).audit_rows


def test_row_that_differs_in_several_columns_is_only_suggested():
    outcome = repair_rows(
        [replace_cells(SUPPLIERS[0], city="Madrid", material="iron"), *SUPPLIERS], SUPPLIERS
    )
    assert not outcome.changes
    assert outcome.suggestions.keys() == {(0, CITY), (0, MATERIAL)}


def test_value_that_changed_over_time_is_only_suggested():
    moved = replace_cells(SUPPLIERS[0], city="Porto")
    rows = [moved, replace_cells(moved, city=""), *[moved] * 4, *[SUPPLIERS[0]] * 5]
    # The only row of another supplier, and an error between rows with the current value.
    rows += [
        replace_cells(SUPPLIERS[1], city="Bergen"),
        SUPPLIERS[2],
        replace_cells(SUPPLIERS[2], city="Oslo"),
    ]
    rows += SUPPLIERS[2:]
    outcome = repair_rows(rows, SUPPLIERS, days=list(range(len(rows))))
    assert outcome.changes == {(13, CITY): "Vienna"}
    assert outcome.suggestions.keys() == {(row, CITY) for row in (*range(6), 11)}
    assert all(row["changed_over_time"] for row in outcome.suggestions.values())


def test_value_that_is_newer_than_the_reference_is_only_suggested():
    rows = [SUPPLIERS[0]] * 3 + [replace_cells(SUPPLIERS[0], city="Porto")] * 2
    assert not repair_rows(rows, SUPPLIERS, days=list(range(5))).changes


@pytest.mark.parametrize("has_dates", [True, False])
def test_input_that_ends_before_the_changes_is_not_overwritten(has_dates):
    renamed = [
        replace_cells(SUPPLIERS[0], name="Quayside Ltd"),
        replace_cells(SUPPLIERS[1], name="Fjord Timber"),
    ]
    single_row = replace_cells(SUPPLIERS[2], name="Danube Trading")
    rows = [*renamed, *renamed, single_row, *SUPPLIERS[3:] * 10]
    outcome = repair_rows(rows, SUPPLIERS, days=list(range(len(rows))) if has_dates else None)
    assert not outcome.changes
    assert outcome.suggestions.keys() == {(row, NAME) for row in range(5)}
    assert all(row["changed_over_time"] for row in outcome.suggestions.values())


def test_frequent_value_without_dates_is_only_suggested():
    rows = [replace_cells(SUPPLIERS[0], city="Porto")] * 3 + [SUPPLIERS[0]] * 5
    outcome = repair_rows(rows, SUPPLIERS)
    assert not outcome.changes
    assert len(outcome.suggestions) == 3


@pytest.mark.parametrize("first_end", [9, 10, None], ids=["inclusive", "exclusive", "open"])
def test_validity_dates_select_the_version(first_end):
    versions = [replace_cells(SUPPLIERS[0], city="Porto"), SUPPLIERS[0]]
    rows = [versions[0], versions[1], versions[0], versions[1], versions[1], versions[1]]
    outcome = repair_rows(rows, versions, days=[9, 9, 10, 10, 1, None], validity=[(5, first_end), (10, None)])
    assert outcome.changes == {(1, CITY): "Porto", (2, CITY): "Lisbon"}
    assert not outcome.suggestions


def test_reference_in_another_format_keeps_the_format_of_the_input():
    reference = [tuple(value.upper() for value in row) for row in SUPPLIERS]
    rows = [
        replace_cells(SUPPLIERS[0], city=""),
        replace_cells(SUPPLIERS[1], city=""),
        SUPPLIERS[0],
        *SUPPLIERS[2:],
    ]
    outcome = repair_rows(rows, reference)
    assert outcome.changes == {(0, CITY): "Lisbon"}
    assert {cell: row["new"] for cell, row in outcome.suggestions.items()} == {(1, CITY): "OSLO"}


@pytest.mark.parametrize(("observed", "expected"), [("28", "28.00"), ("02908", "2908"), ("Zürich", "Zurich")])
def test_equivalent_value_is_not_replaced_by_a_worse_form(observed, expected):
    reference = [("S07", "Alpine Clocks", expected, "brass"), *SUPPLIERS]
    assert not repair_rows([replace_cells(reference[0], city=observed), *SUPPLIERS], reference).audit_rows


def test_column_with_another_meaning_is_not_changed():
    rows = [replace_cells(row, material="open") for row in SUPPLIERS * 3]
    rows[0] = replace_cells(rows[0], city="Oslo")
    assert repair_rows(rows, SUPPLIERS).changes == {(0, CITY): "Lisbon"}


def test_small_column_without_any_agreement_is_not_changed():
    assert not repair_rows([replace_cells(row, material="open") for row in SUPPLIERS], SUPPLIERS).changes


@pytest.mark.parametrize(("is_related", "change_count"), [(False, 0), (True, 10)])
def test_column_that_agrees_only_by_chance_is_not_changed(is_related, change_count):
    reference = [(f"C{number:03}", "active" if number % 10 else "closed") for number in range(200)]
    rows = [
        (key, "closed" if number % 20 == 1 else status if is_related else "active")
        for number, (key, status) in enumerate(reference)
    ]
    assert len(repair_rows(rows, reference).changes) == change_count


def test_reference_withdraws_or_supersedes_a_learned_repair():
    rows = [*SUPPLIERS, replace_cells(SUPPLIERS[0], name=""), replace_cells(SUPPLIERS[1], city="")]
    learned = [Learned(0, CITY, "Oslo"), Learned(6, CITY, "Oslo"), Learned(7, CITY, "Vienna")]
    outcome = repair_rows(rows, SUPPLIERS, learned=learned)
    assert outcome.changes == {(6, NAME): "Harbour Metals", (7, CITY): "Oslo"}
    assert not outcome.suggestions


def test_learned_repair_that_agrees_or_is_forced_stays():
    rows = [replace_cells(SUPPLIERS[0], city="Lisbn"), *SUPPLIERS]
    outcome = repair_rows(
        rows, SUPPLIERS, learned=[Learned(0, CITY, "Lisbon"), Learned(1, CITY, "Lisboa", 1.0)]
    )
    assert outcome.changes == {(0, CITY): "Lisbon", (1, CITY): "Lisboa"}
    assert {row["rule"] for row in outcome.audit_rows} == {"learned"}


@pytest.mark.parametrize(
    "options",
    [
        {"repairable_columns": [NAME]},
        {"user_rules": UserRules(protected_values=(ProtectedValue(CITY),))},
        {"user_rules": UserRules(protected_values=(ProtectedValue(CITY, "Porto"),))},
        {"user_rules": UserRules(rejected_rules=(Rule(Dependency((0,), CITY), ("S01",), "Lisbon"),))},
    ],
)
def test_settings_and_user_rules_forbid_a_change(options):
    assert not repair_rows(
        [replace_cells(SUPPLIERS[0], city="Porto"), *SUPPLIERS], SUPPLIERS, **options
    ).audit_rows


@pytest.mark.parametrize("seed", range(3))
def test_result_does_not_depend_on_the_partitioning_and_has_one_row_per_cell(seed):
    generator = random.Random(seed)
    rows = [list(generator.choice(SUPPLIERS)) for _ in range(150)]
    for row in generator.sample(rows, 40):
        index = generator.randrange(4)
        row[index] = generator.choice(
            ["", row[index] + "q", row[index].upper(), generator.choice(SUPPLIERS)[index]]
        )
    days = [generator.randrange(30) for _ in rows]
    single, multiple = (repair_rows(rows, SUPPLIERS, days=days, partition_count=count) for count in (1, 3))
    assert (single.changes, single.suggestions) == (multiple.changes, multiple.suggestions)
    assert len(single.changes) + len(single.suggestions) == len(single.audit_rows)
    assert all(value in {row[column] for row in SUPPLIERS} for (_, column), value in single.changes.items())


def test_late_rows_do_not_hide_a_change_over_time():
    rows = [replace_cells(SUPPLIERS[0], material="iron")] * 30 + [SUPPLIERS[0]] * 200
    outcome = repair_rows(rows, SUPPLIERS, days=[*range(30), *range(26, 226)])
    assert not outcome.changes
    assert all(row["changed_over_time"] for row in outcome.suggestions.values())


def test_wrong_value_of_one_source_is_repaired():
    rows = [SUPPLIERS[0], replace_cells(SUPPLIERS[0], material="iron")] * 10 + SUPPLIERS
    outcome = repair_rows(rows, SUPPLIERS, days=list(range(len(rows))))
    assert outcome.changes == {(row, MATERIAL): "steel" for row in range(1, 20, 2)}
