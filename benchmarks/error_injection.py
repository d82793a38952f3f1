"""Injects errors of twelve types into a clean table of strings."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

# The probability that a dirty row has two errors instead of one.
SECOND_ERROR_PROBABILITY = 0.1


@dataclass(frozen=True)
class CleanCell:
    """The cell to corrupt, with the values of its column and its row as sources of errors."""

    value: str
    column_values: list[str]
    row_values: list[str]
    rng: random.Random

    def replace_substring(self, length: int, transform: Callable[[str], str]) -> str:
        """Return the value with `transform` applied to a random substring of `length` characters."""
        start = self.rng.randint(0, max(len(self.value) - length, 0))
        stop = start + length
        return self.value[:start] + transform(self.value[start:stop]) + self.value[stop:]

    def draw_character(self) -> str:
        """Return a random character of a random value of the column."""
        return self.rng.choice(self.rng.choice(self.column_values) or "x")


ERROR_FUNCTIONS: dict[str, Callable[[CleanCell], str]] = {
    "blank": lambda cell: "",
    "placeholder": lambda cell: cell.rng.choice(["N/A", "?", "-", "unknown", "NULL"]),
    "substitution": lambda cell: cell.replace_substring(1, lambda _: cell.draw_character()),
    "deletion": lambda cell: cell.replace_substring(1, lambda _: ""),
    "duplication": lambda cell: cell.replace_substring(1, lambda old: old * 2),
    "transposition": lambda cell: cell.replace_substring(2, lambda old: old[::-1]),
    "insertion": lambda cell: cell.replace_substring(0, lambda _: cell.rng.choice("#*_~;!")),
    "case": lambda cell: cell.rng.choice([str.lower, str.upper, str.title])(cell.value),
    "spacing": lambda cell: cell.rng.choice(
        [f" {cell.value}", f"{cell.value} ", cell.value.replace(" ", "")]
    ),
    "truncation": lambda cell: cell.value[: max(len(cell.value) * 2 // 3, 1)],
    "another row's value": lambda cell: cell.rng.choice(cell.column_values),
    "another column's value": lambda cell: cell.rng.choice(cell.row_values),
}


def inject_errors(clean: pd.DataFrame, rate: float, seed: int) -> pd.DataFrame:
    """Return a copy of `clean` with errors in the fraction `rate` of its rows, drawn with `seed`.

    Blank cells are not changed.
    """
    rng = random.Random(seed)
    rows = clean.to_numpy().tolist()
    columns = clean.to_numpy().T.tolist()
    for row in rng.sample(rows, round(rate * len(rows))):
        clean_row = list(row)
        non_blank_indices = [index for index, value in enumerate(row) if value]
        error_count = 2 if rng.random() < SECOND_ERROR_PROBABILITY else 1
        for index in rng.sample(non_blank_indices, min(len(non_blank_indices), error_count)):
            while row[index] == clean_row[index]:
                corrupt_cell = rng.choice(list(ERROR_FUNCTIONS.values()))
                row[index] = corrupt_cell(CleanCell(clean_row[index], columns[index], clean_row, rng))
    return pd.DataFrame(rows, columns=clean.columns)
