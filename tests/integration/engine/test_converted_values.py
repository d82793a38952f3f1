"""A dependency restores impossible dates and the values that a spreadsheet converted."""

import random

from tests.support.cleaning_runs import clean_without_training
from tests.support.tables.words import generate_names

ENTITY_COUNT = 60


def test_invalid_values_are_restored_through_a_dependency_and_otherwise_listed(spark):
    rng = random.Random(5)
    entities = [
        [
            name,
            str(rng.randrange(10**11, 10**12)),
            f"{name[:3].upper()}{index}",
            f"2024-{index % 12 + 1:02}-17",
        ]
        for index, name in enumerate(generate_names(rng, ENTITY_COUNT))
    ]
    entities[0][2] = "SEPT2"
    expected_rows = [[index, *entities[index % ENTITY_COUNT]] for index in range(10 * ENTITY_COUNT)]
    expected_rows.append([len(expected_rows), "Unique", "1.00023E+11", "UNI1", "2024-03-17"])
    rows = [list(row) for row in expected_rows]
    for row in rows[: 2 * ENTITY_COUNT]:
        row[2] = f"{int(row[2]):.5E}"
    rows[3 * ENTITY_COUNT][3] = "2-Sep"
    rows[4 * ENTITY_COUNT + 1][4] = "2024-02-30"
    schema = "id long, name string, reference string, symbol string, day string"
    result = clean_without_training(spark.createDataFrame(rows, schema), key="id")
    assert sorted(map(list, result.cleaned.collect())) == expected_rows
    listed_cells = [(row.old_value, row.new_value) for row in result.repairs.collect() if not row.applied]
    assert listed_cells == [("1.00023E+11", None)]
