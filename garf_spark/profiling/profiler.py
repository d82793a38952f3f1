"""Profiles a table and draws the bounded samples that the driver learns from."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from garf_spark.core.settings import Settings
from garf_spark.execution.limits import MAX_CELL_BYTES
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.column_selection import get_validated_fields
from garf_spark.profiling.grouped_sample import draw_grouped_sample
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.profiling.projection import TableProjection
from garf_spark.profiling.roles import ColumnSample, profile_columns
from garf_spark.profiling.uniform_sample import draw_uniform_sample


def profile_and_sample_table(table: SparkTable, settings: Settings) -> tuple[TableProfile, TableSample]:
    """Profile and sample a table. The result does not depend on its partitioning or order.

    Args:
        table: The input. If it has at most `settings.sample_rows` rows, all are collected.
        settings: Provides `sample_rows`, `seed` and the settings that name columns.
    """
    fields = get_validated_fields(table, settings)
    projection = TableProjection(table, fields, settings)
    sample_size = settings.sample_rows

    # For Parquet and Delta, a count reads only metadata.
    row_count = projection.dataframe.count()
    if row_count > sample_size:
        rows, _ = draw_uniform_sample(projection, row_count, sample_size)
    else:
        cells = projection.dataframe.select(projection.to_text_array())
        rows = projection.collect_rows(projection.mask_oversized_cells(cells))
    long_columns = projection.find_long_columns(rows)
    for index in range(projection.column_count):
        rows[index] = pd.Series("", rows.index, object) if index in long_columns else rows[index].fillna("")

    uniform = _sort_rows(rows, projection.column_count)
    grouped = uniform
    column_samples = [ColumnSample(field, uniform[index]) for index, field in enumerate(fields)]
    cardinalities = [sample.cardinality for sample in column_samples]
    if row_count > sample_size and len(rows):
        candidate_columns = [
            index
            for index, sample in enumerate(column_samples)
            if len(sample.values) and not sample.numeric_profile.is_fractional
        ]
        grouped_rows, table_cardinalities = draw_grouped_sample(
            projection, rows, candidate_columns, row_count, sample_size
        )
        grouped = _sort_rows(grouped_rows.fillna(""), projection.column_count)
        for index, cardinality in table_cardinalities.items():
            cardinalities[index] = cardinality
    columns = list(profile_columns(table, settings, column_samples, cardinalities, grouped))
    for index in long_columns:
        columns[index] = replace(columns[index], mean_length=MAX_CELL_BYTES)
    profile = TableProfile(row_count, tuple(columns))
    return profile, TableSample(grouped, uniform, tuple(projection.tenant_columns))


def _sort_rows(rows: pd.DataFrame, column_count: int) -> pd.DataFrame:
    """Keep only the columns of `rows` that are labeled by a column index, and sort by all of them."""
    labels = list(range(column_count))
    return rows[labels].set_axis(labels, axis=1).sort_values(labels).reset_index(drop=True)
