"""Tables and inputs for the learners of `garf_spark.corrections`."""

import numpy as np
import pandas as pd

from garf_spark.corrections.examples import CorrectedRows
from garf_spark.rules.column_profile import ColumnProfile, ColumnRole

ACCURACY_BY_FEED = {"north": 0.97, "east": 0.35, "south": 0.35, "west": 0.35, "centre": 0.9}


def label_by_index(table):
    return table.set_axis(range(table.shape[1]), axis=1).astype(object)


def create_profiles(table):
    """Return a profile for each column of `table`. The column `id` is a key."""
    return tuple(
        ColumnProfile(
            name,
            "string",
            ColumnRole.KEY if name == "id" else ColumnRole.CATEGORY,
            True,
            cells.nunique(),
            False,
            False,
        )
        for name, cells in table.items()
    )


def select_corrected_rows(dirty, truth, indices):
    return CorrectedRows(
        *(label_by_index(table).iloc[indices].reset_index(drop=True) for table in (dirty, truth))
    )


def build_quote_tables(seed=0, first_day=0, accuracy_by_feed=ACCURACY_BY_FEED):
    """Return dirty and true prices of each symbol and day. The inaccurate feeds share their wrong price."""
    generator = np.random.default_rng(seed)
    rows = []
    for symbol in ("ABC", "DEF", "GHI", "JKL", "MNO", "PQR", "STU", "VWX"):
        for day in range(first_day, first_day + 10):
            price, stale_price = generator.choice(np.arange(1000, 9000), 2, replace=False) / 100
            for feed, accuracy in accuracy_by_feed.items():
                reported_price = price if generator.random() < accuracy else stale_price
                row_id = f"{symbol}-{day}-{feed}"
                rows.append((row_id, symbol, f"day {day}", feed, f"{reported_price:.2f}", f"{price:.2f}"))
    table = pd.DataFrame(rows, columns=["id", "symbol", "day", "feed", "price", "true_price"], dtype=object)
    true_prices = table.pop("true_price")
    return table, table.assign(price=true_prices)
