"""Generates a wide table with planted dependencies of two to four columns."""

from __future__ import annotations

import string
from dataclasses import dataclass

import numpy as np
import pandas as pd

from garf_spark.rules.dependency import Dependency

# The kind and the LHS size of ten consecutive rules. A lookup maps each combination to a random value. A
# conditional rule is a lookup for a quarter of the values of one column, else random. A checksum is a
# modular sum, so it is independent of every proper subset of its LHS.
RULE_CYCLE = (
    *[("lookup", size) for size in (2, 2, 3, 3, 4, 4)],
    *[(kind, size) for kind in ("conditional", "checksum") for size in (3, 4)],
)
CHECKSUM_MODULUS = 4
SMALL_CARDINALITIES = (4, 8)  # multiples of CHECKSUM_MODULUS
LARGE_CARDINALITIES = (12, 30, 100, 400)
LARGE_COLUMN_FRACTION = 0.25
LOOKUP_CARDINALITY = 12
ERROR_RATE = 0.005  # of the cells of every column


@dataclass(frozen=True)
class PlantedTable:
    clean: pd.DataFrame
    dirty: pd.DataFrame
    # For example "lookup 3". The indices refer to the columns in the order of their names.
    kind_by_dependency: dict[Dependency, str]


def generate_planted_table(
    row_count: int, column_count: int, rule_count: int, determinant_count: int, seed: int
) -> PlantedTable:
    """Generate a table in which `rule_count` columns depend on others, and the rest are independent.

    Args:
        row_count: The number of rows.
        column_count: The number of columns.
        rule_count: The number of planted dependencies.
        determinant_count: Every LHS is drawn from this many columns. Most others look like them.
        seed: Decides the rules, the column positions, the values and the errors.
    """
    rng = np.random.default_rng(seed)
    rhs_columns, free_columns = np.split(rng.permutation(column_count), [rule_count])
    cardinalities = rng.choice(SMALL_CARDINALITIES, column_count)
    large_columns = free_columns[determinant_count:][: int(LARGE_COLUMN_FRACTION * len(free_columns))]
    cardinalities[large_columns] = rng.choice(LARGE_CARDINALITIES, len(large_columns))
    codes = rng.integers(cardinalities, size=(row_count, column_count))
    kind_by_dependency = {}
    for index, rhs in enumerate(rhs_columns.tolist()):
        kind, size = RULE_CYCLE[index % len(RULE_CYCLE)]
        lhs = rng.choice(free_columns[:determinant_count], size, replace=False)
        values = rng.integers(LOOKUP_CARDINALITY, size=cardinalities[lhs])[tuple(codes[:, lhs].T)]
        if kind == "checksum":
            values = codes[:, lhs].sum(axis=1) % CHECKSUM_MODULUS
        elif kind == "conditional":
            meets_condition = codes[:, lhs[0]] < cardinalities[lhs[0]] // 4
            values = np.where(meets_condition, values, rng.integers(LOOKUP_CARDINALITY, size=row_count))
        codes[:, rhs] = values
        kind_by_dependency[Dependency(tuple(sorted(lhs.tolist())), rhs)] = f"{kind} {size}"
    clean = pd.DataFrame(
        {f"c{index:03}": _generate_words(rng, cells.max() + 1)[cells] for index, cells in enumerate(codes.T)}
    )
    return PlantedTable(clean, _inject_errors(clean, rng), kind_by_dependency)


def _inject_errors(clean: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return a copy of `clean` with the GARF paper's errors: blanks, typos and values of other rows."""
    cells = clean.to_numpy(object, copy=True)
    for row, column in np.argwhere(rng.random(cells.shape) < ERROR_RATE):
        value = cells[row, column]
        position = rng.integers(len(value))
        typo = value[:position] + rng.choice(list(string.ascii_lowercase)) + value[position + 1 :]
        cells[row, column] = ("", typo, cells[rng.integers(len(cells)), column])[rng.integers(3)]
    return pd.DataFrame(cells, columns=clean.columns)


def _generate_words(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.array(["".join(word) for word in rng.choice(list(string.ascii_lowercase), (count, 7))], object)
