"""Write stores_clean.csv and stores.csv: invented inspections of shops, without and with errors.

python -m examples.make_stores
"""

from __future__ import annotations

import random
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from benchmarks.error_injection import inject_errors

# Fairhaven and Millbrook each name two towns: a cleaner must not merge them.
TOWNS_BY_REGION = {
    "Northmark": ["Fairhaven", "Alderwick", "Stonebridge", "Kestrel Falls"],
    "Eastvale": ["Millbrook", "Harrowgate", "Port Ansel", "Linden Cross"],
    "Southreach": ["Fairhaven", "Copper Hollow", "Marlow Bay", "Thistledown"],
    "Westmoor": ["Millbrook", "Ravensford", "Juniper Flats", "Old Wexley"],
}
OWNERS = [
    "Abbott",
    "Okafor",
    "Lindqvist",
    "Moreno",
    "Tanaka",
    "Whitlock",
    "Haddad",
    "Novak",
    "Quill",
    "Ferreira",
]
SECTOR_BY_TRADE = {
    "Bakery": "Food",
    "Grocers": "Food",
    "Pharmacy": "Health",
    "Opticians": "Health",
    "Hardware": "Home",
    "Garden Centre": "Home",
    "Books": "Leisure",
    "Cycles": "Leisure",
}
STORE_COUNT = 72
# Few enough that the changes stay under the default limit of an in-place run.
EXPORT_ROWS = slice(400, 459)


def build_clean_table() -> pd.DataFrame:
    generator = random.Random(0)
    locations = [
        (f"{20 + 17 * region_index}{town_index + 1}{district}5", town, region)
        for region_index, (region, towns) in enumerate(TOWNS_BY_REGION.items())
        for town_index, town in enumerate(towns)
        for district in range(1 + town_index % 2)
    ]
    names = generator.sample([(owner, trade) for owner in OWNERS for trade in SECTOR_BY_TRADE], STORE_COUNT)
    inspections = []
    for index, (owner, trade) in enumerate(names):
        store = (
            f"S{1_000 + 37 * index}",
            f"{owner} {trade}",
            SECTOR_BY_TRADE[trade],
            *locations[index % len(locations)],
        )
        for _ in range(generator.randint(5, 12)):
            day = date(2024, 1, 1) + timedelta(days=generator.randrange(366))
            inspections.append((day.isoformat(), *store, f"{generator.triangular(55, 100, 90):.1f}"))
    columns = ["date", "store_id", "store", "sector", "zip", "city", "region", "score"]
    table = pd.DataFrame(sorted(inspections), columns=columns)
    table.insert(0, "inspection", [str(50_001 + index) for index in range(len(table))])
    return table


def build_dirty_table(clean: pd.DataFrame) -> pd.DataFrame:
    """Add random errors to the redundant columns of `clean`, and another system's formats to EXPORT_ROWS."""
    exported = clean.loc[EXPORT_ROWS]
    dirty = clean.copy()
    dirty.loc[EXPORT_ROWS] = exported.assign(
        date=pd.to_datetime(exported["date"]).dt.strftime("%d/%m/%Y"),
        store=exported["store"].str.replace("Centre", "Ctr"),
        region=exported["region"].str.upper(),
        score=exported["score"].str.replace(".", ",", regex=False),
    )
    redundant_columns = ["store_id", "store", "sector", "zip", "city", "region"]
    injected = inject_errors(clean[redundant_columns], rate=0.1, seed=0)
    dirty[redundant_columns] = dirty[redundant_columns].where(injected == clean[redundant_columns], injected)
    return dirty


if __name__ == "__main__":
    stores = build_clean_table()
    stores.to_csv(Path(__file__).with_name("stores_clean.csv"), index=False)
    build_dirty_table(stores).to_csv(Path(__file__).with_name("stores.csv"), index=False)
