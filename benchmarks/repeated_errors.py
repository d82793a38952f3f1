"""Measures, by kind, the errors that are repaired and listed in two tables whose errors repeat.

python -m benchmarks.repeated_errors [--data PATH] [--rows 12000] [--seed 0]

One is the generated table of `benchmarks.invoice_table`. With --data, the other is orders/ in that directory.
Each output is cleaned again, and a model of the earlier rows is applied to the latest ones.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

import garf_spark
from benchmarks.invoice_table import generate_invoices
from garf_spark.estimator.result import GarfResult
from garf_spark.launch.session import open_spark_session

INPUT_BYTES = 50 << 20
# The last three of the 33 days of the orders table.
NIGHTLY_DAY_COUNT = 3
NIGHTLY_FRACTION = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the directory that contains orders/")
    parser.add_argument("--rows", type=int, default=12_000, help="the rows of the invoice table; 0 skips it")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the invoice table")
    options = parser.parse_args()
    with open_spark_session([], INPUT_BYTES) as spark:
        if options.rows:
            dirty, clean, errors = generate_invoices(options.rows, options.seed)
            keys = dirty["beleg"].to_numpy()
            errors["clean"] = [
                clean.at[row, column] for row, column in zip(errors["row"], errors["column"], strict=True)
            ]
            errors["row"] = keys[errors["row"]]
            first_new_key = keys[int(len(keys) * (1 - NIGHTLY_FRACTION))]
            print("invoices")
            report_table(spark.createDataFrame(dirty), "beleg", errors, f"beleg >= '{first_new_key}'")
        if options.data:
            directory = options.data.resolve() / "orders"
            errors = pd.read_parquet(directory / "errors.parquet")
            errors["row"] = errors["order_id"].astype(str)
            days = pq.read_table(directory / "orders_clean.parquet", columns=["day"])["day"].unique()
            first_new_day = sorted(days.to_pylist())[-NIGHTLY_DAY_COUNT]
            print("\norders")
            orders = spark.read.parquet(str(directory / "orders_dirty.parquet"))
            report_table(orders, "order_id", errors, f"day >= '{first_new_day}'")


def report_table(dirty: DataFrame, key: str, errors: pd.DataFrame, new_row_condition: str) -> None:
    """Clean a table, and print its scores.

    Args:
        dirty: The table.
        key: Its key column.
        errors: The `row` key, `column`, `kind` and `clean` value of each wrong cell.
        new_row_condition: A SQL condition for the rows of the nightly batch.
    """
    start_time = time.perf_counter()
    with garf_spark.clean(dirty, key=key) as result:
        audit = result.repairs.toPandas()
        print(f"{time.perf_counter() - start_time:.0f} s")
        outcomes = label_errors(errors, audit)
        by_kind = outcomes.groupby("kind").agg(
            errors=("is_repaired", "size"), repaired=("is_repaired", "mean"), listed=("is_listed", "mean")
        )
        print(by_kind.round(3).to_string())
        print(format_totals(outcomes, audit))
        print(format_quarantine(outcomes, result, key))
        with garf_spark.clean(result.cleaned.localCheckpoint(), key=key) as second_result:
            counts = second_result.summary["change_types"]
            print("changed by a second cleaning:", {name: count["changed"] for name, count in counts.items()})
    new_rows = dirty.where(new_row_condition)
    model = garf_spark.Garf(key=key).fit(dirty.where(f"NOT ({new_row_condition})"))
    with model.apply(new_rows) as result:
        audit = result.repairs.toPandas()
    new_errors = errors[errors["row"].isin(new_rows.select(key).toPandas()[key].astype(str))]
    print("nightly batch:", format_totals(label_errors(new_errors, audit), audit))


def label_errors(errors: pd.DataFrame, audit: pd.DataFrame) -> pd.DataFrame:
    """Return `errors` with `is_repaired` and `is_listed`, according to the audit table `audit`."""
    # An applied row takes precedence over a suggestion for the same cell.
    cells = audit.sort_values("applied").drop_duplicates(["row", "column"], keep="last")
    outcomes = errors.merge(
        cells[["row", "column", "new_value", "applied"]], how="left", on=["row", "column"]
    )
    is_repaired = outcomes["applied"].eq(True) & outcomes["new_value"].eq(outcomes["clean"])
    return outcomes.assign(is_repaired=is_repaired, is_listed=outcomes["applied"].notna())


def format_quarantine(outcomes: pd.DataFrame, result: GarfResult, key: str) -> str:
    """Return how many wrong and correct rows `result` quarantines, by `key`, given its `outcomes`."""
    wrong_keys = set(outcomes.loc[~outcomes["is_repaired"], "row"])
    quarantined_keys = set(result.quarantined.select(key).toPandas()[key].astype(str))
    correct_row_count = result.summary["rows"] - len(wrong_keys)
    return (
        f"quarantined: {len(quarantined_keys & wrong_keys):,} of {len(wrong_keys):,} wrong rows, "
        f"{len(quarantined_keys - wrong_keys):,} of {correct_row_count:,} correct rows"
    )


def format_totals(outcomes: pd.DataFrame, audit: pd.DataFrame) -> str:
    """Return the precision, recall and harm of `audit`, given the `outcomes` of `label_errors`."""
    change_count = audit["applied"].sum()
    harm_count = change_count - outcomes["applied"].eq(True).sum()
    return (
        f"{len(outcomes):,} errors, {outcomes['is_repaired'].mean():.4f} repaired, "
        f"{outcomes['is_listed'].mean():.4f} repaired or listed, "
        f"precision {outcomes['is_repaired'].sum() / max(change_count, 1):.4f}, "
        f"{harm_count:,} correct cells changed, {(~audit['applied']).sum():,} suggestions"
    )


if __name__ == "__main__":
    main()
