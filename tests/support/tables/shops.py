"""Small tables of shops in eight towns, with errors at known positions."""

from datetime import date, timedelta
from decimal import Decimal

from tests.support.tables.zip_towns import TOWN_NAMES

# The rows of `build_relocated_stores` after one store has moved to Auburn.
RELOCATED_ROWS = (296, 304, 312)


def build_shops():
    """Return 320 rows. Row 3 has a typo, 10 a blank, 20 another town's zip, and 33 another brand's owner."""
    rows = [
        {
            "id": str(index),
            "zip": f"{501 + 1137 * (index % 8):05}",
            "town": TOWN_NAMES[index % 8],
            "county": f"{TOWN_NAMES[index % 8][::-1].title()} County",
            "brand": f"{TOWN_NAMES[index // 8 % 5].upper()} MART",
            "owner": f"{TOWN_NAMES[index // 8 % 5][::-1].upper()} LTD",
            "empty": "",
        }
        for index in range(320)
    ]
    rows[3]["town"] = "Huntsvile"
    rows[10]["county"] = ""
    rows[20]["zip"] = rows[21]["zip"]
    rows[33]["owner"] = rows[0]["owner"]
    return rows


def build_typed_tenant_shops():
    """Return the towns of `build_shops` for two tenants, with a float, a date and a decimal column."""
    return [
        {
            "tenant": f"t/{tenant}",
            "town": shop["town"],
            "rate": (index % 8 + 1 + 10 * tenant) / 10**5,
            "opened": date(2001 + index % 8, 1 + tenant, 1),
            "fee": Decimal(0).scaleb(-10),
        }
        for tenant in (0, 1)
        for index, shop in enumerate(build_shops())
    ]


def build_relocated_stores():
    """Return 40 days of 8 stores, one of which moves. Rows 96 and 150 have a typo, and row 105 a blank."""
    rows = [
        {
            "day": date(2024, 1, 1) + timedelta(days=index // 8),
            "store": f"S{101 + 37 * (index % 8)}",
            "town": "Auburn" if index in RELOCATED_ROWS else TOWN_NAMES[index % 8],
            "county": f"{TOWN_NAMES[(index + 3) % 8]} County",
        }
        for index in range(320)
    ]
    rows[96]["county"] = "Huntsvile County"
    rows[105]["county"] = ""
    rows[150]["town"] = "Shefield"
    return rows
