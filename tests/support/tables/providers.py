"""Generated tables with labelled errors."""

from __future__ import annotations

import random
from dataclasses import dataclass, field
from typing import Any

from tests.support.tables.words import add_typo, generate_names

STATES = ["AL", "AR", "GA", "CA", "MI", "TX", "NY", "OH", "WA", "FL"]


@dataclass
class LabelledTable:
    """Rows whose `id` is their index. `errors` has the true value of each corrupted cell, by error type."""

    rows: list[dict[str, Any]]
    errors: dict[str, dict[tuple[int, str], Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = [{"id": row_id, **row} for row_id, row in enumerate(self.rows)]

    def inject_error(self, error_type: str, row_id: int, **cells: Any) -> None:
        for column, value in cells.items():
            assert value != self.rows[row_id][column]
            self.errors.setdefault(error_type, {})[row_id, column] = self.rows[row_id][column]
            self.rows[row_id][column] = value

    def to_dataframe(self, spark, schema=None):
        columns = ", ".join(f"{name} string" for name in list(self.rows[0])[1:])
        return spark.createDataFrame(
            [tuple(row.values()) for row in self.rows], schema or f"id int, {columns}"
        )


def build_provider_rows(provider_count: int, rows_per_provider: int) -> list[dict[str, Any]]:
    """Return correct rows like the paper's Table 1, with three providers in each city."""
    rng = random.Random(1)
    cities = generate_names(rng, provider_count // 3 + 1)
    hospitals = generate_names(rng, provider_count, 5)
    provider_numbers = rng.sample(range(10000, 99999), provider_count)
    zips = rng.sample(range(10000, 99999), provider_count)
    return [
        {
            "provider": str(provider_numbers[provider_index]),
            "hospital": hospitals[provider_index],
            "zip": str(zips[provider_index]),
            "city": cities[provider_index // 3],
            "state": STATES[provider_index // 3 % len(STATES)],
        }
        for provider_index in range(provider_count)
        for _ in range(rows_per_provider)
    ]


def build_hundred_row_table() -> LabelledTable:
    table = LabelledTable(build_provider_rows(10, 10))
    table.inject_error("typo", 3, city=add_typo(table.rows[3]["city"]))
    table.inject_error("typo", 41, hospital=add_typo(table.rows[41]["hospital"]))
    table.inject_error("blank", 75, state=None)
    return table
