"""Rows with the nested dependencies Zip -> City -> County -> State."""

from __future__ import annotations

import random

from garf_spark.execution.table import SparkTable
from tests.support.tables.words import generate_names

STATES = ["AL", "GA", "CA", "TX", "NY", "OH", "WA", "FL"]


def build_city_rows(city_count: int = 24) -> list[dict]:
    """Return ten rows for each zip, four zips for each city, and two cities for each county."""
    names = generate_names(random.Random(1), city_count, 5)
    counties = generate_names(random.Random(2), city_count, 5)
    zips = random.Random(3).sample(range(10**5), 4 * city_count)
    return [
        {
            "Zip": f"{zips[index // 10]:05}",
            "City": names[index // 40],
            "County": counties[index // 80],
            "State": STATES[index // 80 % 8],
        }
        for index in range(40 * city_count)
    ]


def create_table(spark, rows: list[dict], **type_by_column: str) -> SparkTable:
    schema = ", ".join(["id int", *(f"{name} {type_by_column.get(name, 'string')}" for name in rows[0])])
    return SparkTable(
        spark.createDataFrame([(index, *row.values()) for index, row in enumerate(rows)], schema)
    )
