"""The tables that the examples in the docs read."""

import csv
import random


def write_orders_csv(path):
    """Write two days of orders to `path`, with a misspelled town on each day."""
    towns = ["Huntsville", "Marlow", "Eastfield", "Linden", "Copperton", "Norwich"]
    rows = [
        [
            index,
            "2024-04-30" if index < 180 else "2024-05-01",
            f"0{3912 + 617 * (index % 6)}",
            towns[index % 6],
        ]
        for index in range(240)
    ]
    rows[6][3] = "Huntsvile"
    rows[198][3] = "Hunstville"
    _write_csv(path, ["id", "day", "zip", "town"], rows)


def write_houses_csv(path):
    generator = random.Random(0)
    houses = [(generator.uniform(40, 200), generator.randint(1, 6)) for _ in range(120)]
    rows = [[area, rooms, 3 * area + 9 * rooms + generator.gauss(0, 5)] for area, rooms in houses]
    _write_csv(path, ["area", "rooms", "price"], rows)


def _write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
