"""Small pandas tables with a known relation between the features and the target `y`."""

import numpy as np
import pandas as pd


def build_regression_table(row_count=300, seed=0, outlier_fraction=0.0, missing_fraction=0.0):
    """Return a table whose `y` is linear in the correlated numbers `a`, `b` and `c`, and in `colour`.

    `outlier_fraction` and `missing_fraction` of the numeric cells are corrupted after `y` is computed.
    """
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(row_count, 1)) + 0.3 * rng.normal(size=(row_count, 3))
    colours = rng.choice(["red", "green", "blue"], row_count)
    target = numbers @ [1, 2, 3] + (colours == "red") + 0.3 * rng.normal(size=row_count)
    numbers[rng.random(numbers.shape) < outlier_fraction] += 200
    numbers[rng.random(numbers.shape) < missing_fraction] = np.nan
    return pd.DataFrame(numbers.round(5), columns=["a", "b", "c"]).assign(colour=colours, y=target.round(5))


def build_product_table(has_missing_values=True):
    """Return a table in which a word of `title` determines two of the three `kind`s, but not `colour`."""
    kinds = np.array(["shoes", "tops", "hats"] * 100, object)
    titles = [f"New {['Boot', 'T-Shirt', ''][index % 3]} no. {index}" for index in range(300)]
    table = build_regression_table().assign(title=titles, kind=kinds)
    table["y"] += 9 * (kinds == "shoes")
    table.loc[(np.arange(300) % 5 == 0) & has_missing_values, ["kind", "colour"]] = None
    return table
