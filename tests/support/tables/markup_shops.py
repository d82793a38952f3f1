"""A table whose column names and values contain HTML, JavaScript, SQL and Jinja, and audit tables for it."""

import random

import pyarrow as pa

SCRIPT_VALUE = "<script>window.ran = 1</script>"
SQL_VALUE = "'); DROP TABLE shops; --"
TEMPLATE_VALUE = "{{ 7 * 7 }}{% endraw %} ${spark.master} \\"
MARKUP_VALUES = [
    SCRIPT_VALUE,
    '"><img src=x onerror="window.ran = 1">',
    SQL_VALUE,
    TEMPLATE_VALUE,
    '=HYPERLINK("x") </pre></style>',
]
OWNER_COLUMN = "owner <b>`'\"{{ x }}"
# Every cell contains this substring, so one search detects any leaked cell value.
CELL_MARKER = "zq"
# Two regions have a town of this name, so its rule of [town] -> region is refined.
AMBIGUOUS_TOWN = CELL_MARKER + SQL_VALUE


def build_markup_shops():
    """Return 48 shops of 8 rows each. Shops 0 to 9 have a typo in the owner, and 10 to 15 in the region."""
    rng = random.Random(0)

    def generate_name():
        return CELL_MARKER + "".join(rng.choice("bcdfghklmnprstv") + rng.choice("aeiou") for _ in range(4))

    regions = [generate_name() for _ in range(8)]
    towns = [(generate_name(), regions[town_index % 8]) for town_index in range(24)]
    towns[:2] = [(AMBIGUOUS_TOWN, region) for region in regions[:2]]
    rows = []
    for shop_index in range(48):
        town, region = towns[shop_index // 2]
        owner = generate_name()
        if shop_index < len(MARKUP_VALUES):
            owner = f"{MARKUP_VALUES[shop_index]} {owner}"
        shop = {"shop": generate_name(), OWNER_COLUMN: owner, "town": town, "region": region}
        rows += [dict(shop) for _ in range(8)]
        if shop_index < 16:
            column = OWNER_COLUMN if shop_index < 10 else "region"
            rows[-3][column] = rows[-3][column][:-2] + "xx"
    return [{"id": f"{CELL_MARKER}{row_index:04}", **row} for row_index, row in enumerate(rows)]


def build_audit_table(row_count, **overrides):
    """Build `row_count` applied changes of OWNER_COLUMN. `overrides` sets columns to a list or a constant."""
    indices = range(row_count)
    columns = {
        "row": [str(index) for index in indices],
        "column": OWNER_COLUMN,
        "old_value": [f"old {index}" for index in indices],
        "new_value": "new",
        "probability": 0.95,
        "applied": True,
        "kind": "swap",
        "rule": [f'[shop = "s{index}"] -> [{OWNER_COLUMN} = "new"]' for index in indices],
        "support": 5,
        "position": list(indices),
        "row_after": "",
        "copies": 1,
        "change_type": "correct",
        "changed_over_time": False,
    } | overrides
    return pa.table(
        {
            name: values if isinstance(values, list) else [values] * row_count
            for name, values in columns.items()
        }
    )


def build_mixed_audit_table():
    """Build 3,000 changes, suggestions and flagged cells under 700 rules."""
    indices = range(3_000)
    return build_audit_table(
        len(indices),
        rule=[f"r{index % 700}" if index % 5 else "common" for index in indices],
        old_value=[None if index % 11 == 0 else f"v{index % 2}" for index in indices],
        new_value=[None if index % 21 == 0 else "new" for index in indices],
        applied=[index % 3 > 0 for index in indices],
        # Dyadic fractions, so that their sums do not depend on the order of addition.
        probability=[1 - (index * 37 % 1024) / 8192 for index in indices],
        copies=[1 + index % 4 for index in indices],
    )
