"""Compares the probabilities of proposed repairs with the fraction of them that is correct."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.workflows.scoring import is_same_ignoring_case_and_spacing, is_same_value

# A probability bin is evaluated only if it has this many proposals.
MIN_PROPOSALS = 100
# The target for the difference between a bin's mean probability and its accuracy.
MAX_CALIBRATION_ERROR = 0.1


def label_proposals(
    repairs: DataFrame, truth: SparkTable, unscored_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return (probability, is_correct) for each proposal with a new value, whether applied or not.

    Args:
        repairs: The audit table. Changes to the case or spacing of a correct cell are omitted.
        truth: The correct table.
        unscored_columns: The names of the columns to omit.
    """
    names = [name for name in truth.columns if name not in unscored_columns]
    value_by_column = F.map_from_arrays(F.array(*map(F.lit, names)), F.array(*map(to_text_column, names)))
    true_rows = truth.dataframe.select(
        to_text_column(str(truth.position_column)).alias("row"), value_by_column.alias("values")
    )
    old_value = to_text_column("old_value")
    new_value = F.col("new_value")
    true_value = F.col("values")[F.col("column")]
    return (
        repairs.where(new_value.isNotNull() & F.col("column").isin(names))
        .join(true_rows, "row")
        .where(
            ~(is_same_value(old_value, true_value) & is_same_ignoring_case_and_spacing(old_value, new_value))
        )
        .select("probability", is_same_value(new_value, true_value).alias("is_correct"))
        .toPandas()
    )


def format_calibration_table(proposals: pd.DataFrame) -> str:
    """Return one line per probability bin of `proposals`, the result of `label_proposals`."""
    lines = [f"{'probability':14}{'proposals':>10}{'mean':>8}{'correct':>8}  within {MAX_CALIBRATION_ERROR}"]
    for bin_index, rows in proposals.groupby((proposals["probability"] * 10).astype(int).clip(upper=9)):
        mean_probability = rows["probability"].mean()
        accuracy = rows["is_correct"].mean()
        if len(rows) < MIN_PROPOSALS:
            status = "too few"
        else:
            status = "met" if abs(mean_probability - accuracy) <= MAX_CALIBRATION_ERROR else "MISSED"
        interval = f"{bin_index / 10:.1f} to {(bin_index + 1) / 10:<7.1f}"
        lines.append(f"{interval}{len(rows):10,}{mean_probability:8.3f}{accuracy:8.3f}  {status}")
    return "\n".join(lines)
