"""The corrected rows of a job, and their application as given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_string_array
from garf_spark.core.formatting import format_count
from garf_spark.execution import spark_compat
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import generate_column_name
from garf_spark.execution.limits import MAX_CELL_BYTES
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.model.rule_listing import list_cell_rules
from garf_spark.normalization.examples.rules import EXAMPLE_RULE_NAME
from garf_spark.repair.row_proposals import RowScope
from garf_spark.value_rules.calibration import CalibrationRule
from garf_spark.value_rules.votes import VoteRule

RULE_TEXT = "corrections: the value that you gave"
_LEARNED_RULE_NAMES = (EXAMPLE_RULE_NAME, VoteRule.name, CalibrationRule.name)


@dataclass(frozen=True)
class Corrections:
    """The corrected rows that the table has. The frames hold text, by column name, and share their index.

    Attributes:
        identifiers: The key columns, or the table's position column.
        observed: The cells that the table has.
        corrected: The cells that the user gave.
        row_count: The number of given rows, including those that the table lacks.
        notes: Sentences for the summary, on parts of the corrections that have no effect.
    """

    identifiers: pd.DataFrame
    observed: pd.DataFrame
    corrected: pd.DataFrame
    row_count: int
    notes: Sequence[str] = ()

    def extend_summary(self, summary: dict[str, Any], model: FittedModel) -> None:
        """Add the entry `corrections` and any notes to the `summary` of a run with `model`."""
        is_changed = self.corrected != self.observed[self.corrected.columns]
        rules = list_cell_rules(model.parameters)
        summary["corrections"] = {
            "rows": self.row_count,
            "matched_rows": len(self.observed),
            "changed_cells": int(is_changed.to_numpy().sum()),
            "cleared_cells": int((is_changed & (self.corrected == "")).to_numpy().sum()),
            "confirmed_cells": int((~is_changed).to_numpy().sum()),
            "rules": [rule.text for rule in rules if rule.name in _LEARNED_RULE_NAMES],
        }
        for name, count in is_changed.sum().items():
            if count > summary["columns"][name]["changed"]:
                summary["notes"].append(
                    f"Not all {format_count(count, 'correction')} of {name} are applied: the cell "
                    "is outside this run's columns or where, or the rules file protects it."
                )
        summary["notes"] += self.notes


@dataclass(frozen=True)
class CorrectionProposer:
    """The `RowProposer` that writes `corrections` into the rows of `table`."""

    corrections: Corrections
    table: SparkTable

    @property
    def column_names(self) -> Collection[str]:
        return [*self.corrections.identifiers.columns, *self.corrections.corrected.columns]

    @property
    def estimated_row_count(self) -> int:
        return len(self.corrections.corrected)

    def propose_changes(self, scope: RowScope, matches: BlockDataset) -> BlockDataset:
        corrected = self.corrections.corrected
        rows, values = join_given_rows(self.table, scope.rows, self.corrections.identifiers, corrected)
        return scope.assign_values(rows, dict(zip(corrected.columns, values, strict=True)), RULE_TEXT)


def join_given_rows(
    table: SparkTable, rows: DataFrame, identifiers: pd.DataFrame, values: pd.DataFrame
) -> tuple[DataFrame, list[Column]]:
    """Join rows with a broadcast of given rows.

    Args:
        table: Provides the types of the identifying columns.
        rows: Rows of `table`.
        identifiers: The text of the columns to join on, by their names in `table`.
        values: Further text for each row of `identifiers`.

    Returns:
        The matching rows, and the expression for each column of `values`.
    """
    arrays = [
        to_string_array(frame[name].to_numpy(object)) for frame in (identifiers, values) for name in frame
    ]
    aliases = [generate_column_name() for _ in arrays]
    given = spark_compat.create_dataframe_from_arrow(
        rows.sparkSession,
        [pa.RecordBatch.from_arrays(arrays, aliases)],
        ", ".join(f"{alias} string" for alias in aliases),
    )
    texts = table.to_text_columns(list(identifiers.columns))
    is_match = reduce(and_, (text == F.col(alias) for text, alias in zip(texts, aliases, strict=False)))
    return rows.join(F.broadcast(given), is_match), list(map(F.col, aliases[len(texts) :]))


def select_cell_texts(table: SparkTable, rows: DataFrame, names: Sequence[str], *others: Column) -> DataFrame:
    """Return the columns `names` of `rows` of `table` as text of bounded length, followed by `others`."""
    texts = (F.substring(text, 1, MAX_CELL_BYTES) for text in table.to_text_columns(names))
    return rows.select(*(text.alias(str(index)) for index, text in enumerate(texts)), *others)
