"""Deliveries whose cells mix the forms of one value, with a few typos among them."""

from datetime import date, timedelta

from tests.support.tables.providers import LabelledTable

DEPOTS = [
    ("Northgate", "Bremen", "DE"),
    ("Lakeside", "Toulouse", "FR"),
    ("Riverbend", "Valencia", "ES"),
    ("Hillcrest", "Bologna", "IT"),
    ("Westfield", "Hamburg", "DE"),
    ("Stonebridge", "Utrecht", "NL"),
]
COUNTRY_NAMES = {"DE": "Germany", "FR": "France", "ES": "Spain", "IT": "Italy", "NL": "Netherlands"}
# Both have a second error under their padding. Only the typo has enough evidence to be repaired.
PADDED_TYPO_ROW = 6
PADDED_SWAP_ROW = 12


def build_delivery_table(row_count=240):
    """Return a table with the error types padding, alias, date, typo and swap."""
    days = [date(2024, 1, 13) + timedelta(days=7 * index % 45) for index in range(row_count)]
    table = LabelledTable(
        [
            dict(zip(("depot", "town", "country"), DEPOTS[index % 6], strict=True)) | {"day": day.isoformat()}
            for index, day in enumerate(days)
        ]
    )
    for row_id in range(20, row_count, 7):
        table.inject_error("padding", row_id, town=table.rows[row_id]["town"] + " ")
    for row_id in range(21, row_count, 5):
        table.inject_error("alias", row_id, country=COUNTRY_NAMES[table.rows[row_id]["country"]])
    for row_id in range(22, row_count, 4):
        table.inject_error("date", row_id, day=days[row_id].strftime("%d/%m/%Y"))
    table.inject_error("typo", PADDED_TYPO_ROW, town=" Bremmen")
    table.inject_error("swap", PADDED_SWAP_ROW, town="Toulouse ")
    return table


def build_tenant_table():
    """Return the rows of three tenants. Two mix ISO dates with opposite orders of day and month."""
    layouts = {
        "north": ("%Y-%m-%d", "%d/%m/%Y"),
        "south": ("%Y-%m-%d", "%m/%d/%Y"),
        "west": ("%d.%m.%Y", None),
    }
    rows = [
        (tenant, date(2024, 1, 1) + timedelta(days=3 * index)) for tenant in layouts for index in range(80)
    ]
    table = LabelledTable(
        [
            {
                "tenant": tenant,
                "day": day.strftime(layouts[tenant][0]),
                "country": "Germany" if tenant == "west" else "DE",
            }
            for tenant, day in rows
        ]
    )
    for row_id, (tenant, day) in list(enumerate(rows))[::4]:
        if other_layout := layouts[tenant][1]:
            table.inject_error("date", row_id, day=day.strftime(other_layout))
    for row_id in range(1, len(rows), 50):
        table.inject_error("padding", row_id, country=table.rows[row_id]["country"] + " ")
    return table
