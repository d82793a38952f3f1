"""Generated rows for the rules that hold for a part of a table."""

import random
from datetime import date, timedelta

from tests.support.tables.providers import LabelledTable
from tests.support.tables.words import generate_names

ROW_COUNT = 600
OLD_ROW_COUNT = 250
REGIONS = ["Northern", "Coastal", "Alpine", "Prairie"]


def create_purchases():
    """Each supplier has an id and a region. A tenth of the rows come from the feed `legacy`."""
    rng = random.Random(3)
    names = generate_names(rng, 40)
    numbers = rng.sample(range(10**6, 10**7), len(names))
    suppliers = rng.choices(range(len(names)), k=ROW_COUNT)
    return [
        {
            "ticket": f"T-{row_index + 1}",
            "supplier": names[index],
            "supplier_id": str(numbers[index]),
            "region": REGIONS[index % len(REGIONS)],
            "feed": rng.choices(["portal", "mobile", "legacy"], [6, 3, 1])[0],
        }
        for row_index, index in enumerate(suppliers)
    ]


def format_day(row_index, pattern):
    return (date(2023, 12, 20) + timedelta(row_index // 20)).strftime(pattern)


def create_added_id_table():
    table = LabelledTable(create_purchases())
    for row_id in range(OLD_ROW_COUNT):
        table.inject_error("blank", row_id, supplier_id=None)
    return table


def create_wrong_source_table():
    table = LabelledTable(create_purchases())
    for row in table.rows:
        if row["feed"] == "legacy" and row["region"] != REGIONS[0]:
            table.inject_error("source", row["id"], region=REGIONS[0])
    return table


def create_district_table():
    """Half of the district names exist in two provinces. Blanks are errors only under the others."""
    rng = random.Random(4)
    provinces = generate_names(rng, 12, 3)
    rows = [
        {"district": name, "province": provinces[(index + (row_index % 3 == 0) * (index % 2)) % 12]}
        for index, name in enumerate(generate_names(rng, 30))
        for row_index in range(21)
    ]
    table = LabelledTable(rows)
    for index in range(8):
        table.inject_error("ambiguous" if index % 2 else "blank", 21 * index, province=None)
    return table
