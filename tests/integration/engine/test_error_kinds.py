"""Errors that no single-column dependency detects. Each type has its own, independent columns."""

import random

import pytest

from tests.support.cleaning_runs import CollectedRun
from tests.support.tables.providers import STATES, LabelledTable
from tests.support.tables.words import add_typo, generate_names

COLOURS = ["Crimson", "Turquoise", "Lavender", "Charcoal", "Mustard"]


@pytest.fixture(scope="module")
def run(spark):
    rng = random.Random(2)
    schools = generate_names(rng, 1500)
    towns = generate_names(rng, 25)
    depots = generate_names(rng, 30)
    fares = {
        (route, cabin): name for route in range(12) for cabin in range(5) for name in generate_names(rng, 1)
    }
    rows = []
    for row_index in range(1500):
        route = rng.randrange(12)
        cabin = rng.randrange(5)
        dock = rng.randrange(60)
        rows.append(
            {
                "colour": rng.choice(COLOURS),
                "school": f"{schools[row_index]} {rng.choice(['Elementary', 'Secondary'])} Academy",
                "weight": f"{rng.uniform(1, 90):.2f}",
                "phone": f"({rng.randint(200, 999)}) {rng.randint(200, 999)}-{rng.randint(1000, 9999)}",
                "town": rng.choice(towns),
                "state": rng.choice(STATES),
                "payment": rng.choice(["cash", "voucher", "transfer"]),
                "shipping": rng.choice(["courier", "freight", "pickup"]),
                "route": f"R{route}",
                "cabin": f"C{cabin}",
                "fare": fares[route, cabin],
                "dock": f"D{dock}",
                # Two docks in three belong to a depot. The others have a random one.
                "depot": depots[dock // 2] if dock < 40 else rng.choice(depots),
            }
        )
    table = LabelledTable(rows)
    unused_rows = iter(rng.sample(table.rows, 1500))
    for index in range(1, 7):
        row = next(unused_rows)
        table.inject_error("misspelling", row["id"], colour=add_typo(row["colour"], index))
        row = next(unused_rows)
        table.inject_error(
            "case or spacing", row["id"], colour=row["colour"].upper() if index % 2 else row["colour"] + " "
        )
        row = next(unused_rows)
        table.inject_error("misspelled word", row["id"], school=add_typo(row["school"], 9 + index))
        row = next(unused_rows)
        table.inject_error("stray character", row["id"], weight=row["weight"] + "*")
        row = next(unused_rows)
        table.inject_error("merged columns", row["id"], town=f"{row['town']} {row['state']}", state=None)
        row = next(unused_rows)
        table.inject_error("exchanged columns", row["id"], payment=row["shipping"], shipping=row["payment"])
        row = next(unused_rows)
        table.inject_error(
            "two-column dependency", row["id"], fare=add_typo(row["fare"]) if index % 2 else None
        )
        row = next(row for row in unused_rows if int(row["dock"][1:]) < 40)
        table.inject_error(
            "partial dependency", row["id"], depot=add_typo(row["depot"]) if index % 2 else "N/A"
        )
    row = next(unused_rows)
    table.inject_error("no replacement", row["id"], phone=add_typo(row["phone"], 12))
    return CollectedRun.from_clean(spark, table)


@pytest.mark.parametrize(
    "error_type",
    [
        "misspelling",
        "case or spacing",
        "misspelled word",
        "stray character",
        "merged columns",
        "exchanged columns",
        "two-column dependency",
        "partial dependency",
    ],
)
def test_error_type_is_repaired(run, error_type):
    assert run.find_missed_errors(error_type) == {}


def test_malformed_cell_is_audited_without_new_value(run):
    (cell,) = run.table.errors["no replacement"]
    assert [(repair.new_value, repair.applied) for repair in run.find_audit_rows(*cell)] == [(None, False)]


def test_model_lists_rule_for_each_error_type(run):
    rule_kinds = {rule.kind for rule in run.result.model.rules.collect() if rule.rule}
    assert rule_kinds >= {"spelling", "variants", "words", "stray", "format", "merged", "exchanged"}
    assert "[cabin, route] -> fare" in run.result.summary["dependencies"]


def test_correct_cells_are_unchanged_and_audit_is_complete(run):
    assert run.find_wrong_changes() == {}
    run.assert_audit_is_complete()


def test_value_is_not_moved_if_one_column_is_excluded(spark, run):
    result = run.result.model.apply(run.table.to_dataframe(spark), exclude=["shipping", "state"])
    # Changing only one of the two columns would lose a value.
    assert result.repairs.where("applied AND kind = 'misplaced'").count() == 0
