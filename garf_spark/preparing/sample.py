"""Collects the bounded sample that tasks are fitted on, and infers the column kinds and the goal from it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.columns import (
    CATEGORY,
    IDENTIFIER,
    NUMBER,
    OTHER,
    TARGET,
    TEXT,
    ColumnSchema,
    find_unparsable_cells,
    infer_column_kind,
    is_date_column,
    is_numeric_column,
    parse_finite_floats,
)
from garf_spark.preparing.options import CLASSIFICATION, CLUSTERING, REGRESSION, SearchOptions
from garf_spark.preparing.steps import LearningProblem, RowBatch
from garf_spark.profiling.column_selection import SCALAR_TYPES, TIME_TYPES, get_validated_fields
from garf_spark.profiling.projection import TableProjection
from garf_spark.profiling.uniform_sample import draw_uniform_sample

_MAX_SAMPLE_CELLS = 4_000_000
_MAX_INTEGER_CLASSES = 10  # an integer target with more distinct values defaults to regression
_MAX_CLASSES = 100


@dataclass(frozen=True)
class SearchSample:
    """The sampled rows, and the problem that was inferred from them."""

    problem: LearningProblem
    rows: RowBatch
    texts: pd.DataFrame  # the same rows as unparsed strings, with "" for a blank
    notes: list[str]


def collect_sample(table: SparkTable, options: SearchOptions, settings: Settings) -> SearchSample:
    """Sample the rows that have a target. The sample depends on their values and the seed, not their order.

    Args:
        table: The input.
        options: Supplies the target, the goal, the sample size and explicit column kinds.
        settings: Supplies `key`, `exclude` and `seed`.
    """
    fields = get_validated_fields(table, settings)
    options.validate_columns(settings, table.columns)
    types = {field.name: field.dataType for field in fields}
    for name in filter(None, (options.target, *options.numbers, *options.categories)):
        if not isinstance(types[name], SCALAR_TYPES) or isinstance(types[name], TIME_TYPES):
            raise GarfError(
                f"Column {name!r} has the type {types[name].typeName()}. Cast it to a number or a string."
            )
    has_target = F.trim(table.to_text_columns([options.target])[0]) != "" if options.target else F.lit(True)
    row_count, labelled_count = table.dataframe.select(
        F.count("*"), F.count(F.when(has_target, 1))
    ).collect()[0]
    if not labelled_count:
        raise GarfError(f"The table has no row{' with a target' * bool(row_count)}. Pass training rows.")
    labelled_table = replace(table, dataframe=table.dataframe.where(has_target))
    projection = TableProjection(labelled_table, fields, replace(settings, exclude=()))
    sample_size = min(options.sample_rows, _MAX_SAMPLE_CELLS // len(fields))
    sampled_rows, oversized_indices = draw_uniform_sample(projection, labelled_count, sample_size)
    texts = pd.DataFrame({field.name: sampled_rows[index].fillna("") for index, field in enumerate(fields)})
    texts = texts[table.columns]

    # A later entry overrides an earlier one.
    fixed_kinds = {
        **{fields[index].name: OTHER for index in oversized_indices},
        # Partition values are strings, even for dates. New rows have new dates, so a date is no category.
        **{name: TEXT if is_date_column(texts[name]) else CATEGORY for name in table.partition_columns},
        **dict.fromkeys(settings.key, IDENTIFIER),
        **dict.fromkeys(settings.exclude, OTHER),
        **dict.fromkeys(options.numbers, NUMBER),
        **dict.fromkeys(options.categories, CATEGORY),
        **dict.fromkeys([options.target] if options.target else [], TARGET),
    }
    kinds = {
        name: fixed_kinds.get(name) or _infer_typed_column_kind(name, types[name], texts[name], row_count)
        for name in table.columns
    }
    sample = build_sample(texts, ColumnSchema(kinds), options, settings.seed, row_count)
    if unlabelled_count := row_count - labelled_count:
        sample.notes.append(
            f"{unlabelled_count:,} rows have a blank target. They are not used for fitting or scoring, "
            "but the pipeline is applied to them."
        )
    return sample


def build_sample(
    texts: pd.DataFrame, schema: ColumnSchema, options: SearchOptions, seed: int, table_row_count: int
) -> SearchSample:
    """Parse sampled rows, and drop those whose target cannot be parsed.

    Args:
        texts: The sampled cells as strings, with "" for a blank.
        schema: The kind of each column.
        options: Supplies the target and the goal.
        seed: The seed of the search.
        table_row_count: The row count of the whole table.
    """
    if not schema.feature_columns:
        raise GarfError(
            "The table has no feature column: each is the target, an identifier, free text, a date or "
            "excluded. Declare features with --numbers or --categories."
        )
    goal = CLUSTERING
    target = None
    if options.target:
        goal, target = _parse_target(options.target, texts[options.target], options.goal)
        has_target = ~np.isnan(target)
        texts = texts[has_target].reset_index(drop=True)
        target = target[has_target]
    table = schema.parse_columns({name: pa.array(texts[name], pa.string()) for name in schema.kinds})
    notes = [
        f"Column {name!r} is numeric, so its unparsable cells ({count:,} of {len(texts):,} sampled) are "
        "treated as blank. To keep them, add the column to --categories or --exclude."
        for name in schema.get_columns(NUMBER)
        if (count := len(find_unparsable_cells(texts[name])))
    ]
    if len(notes) > 5:
        notes[4:] = [f"{len(notes) - 4} more numeric columns have unparsable cells."]
    problem = LearningProblem(schema, goal, seed, table_row_count)
    return SearchSample(problem, RowBatch(table[schema.feature_columns], table, target), texts, notes)


def _infer_typed_column_kind(name: str, data_type: T.DataType, cells: pd.Series, table_row_count: int) -> str:
    if not isinstance(data_type, SCALAR_TYPES):
        return OTHER
    if isinstance(data_type, TIME_TYPES):
        return TEXT
    return infer_column_kind(name, cells, isinstance(data_type, T.NumericType), table_row_count)


def _parse_target(name: str, cells: pd.Series, goal: str | None) -> tuple[str, np.ndarray]:
    """Return the goal, and each row's numeric target or class index, which is NaN if it is missing."""
    values = parse_finite_floats(pa.array(cells, pa.string()))
    is_numeric = is_numeric_column(cells)
    distinct_values = np.unique(values[~np.isnan(values)])
    has_few_integers = (
        len(distinct_values) <= _MAX_INTEGER_CLASSES and (distinct_values == np.round(distinct_values)).all()
    )
    goal = goal or (REGRESSION if is_numeric and not has_few_integers else CLASSIFICATION)
    if goal == REGRESSION and not is_numeric:
        raise GarfError(f"The target {name!r} is not numeric. Set goal to classification.")
    if goal == CLASSIFICATION:
        class_indices, distinct_values = pd.factorize(values if is_numeric else cells.to_numpy(), sort=True)
        values = np.where(class_indices < 0, np.nan, class_indices)
        if len(distinct_values) > _MAX_CLASSES:
            raise GarfError(
                f"The target {name!r} has {len(distinct_values):,} classes, and the limit is {_MAX_CLASSES}. "
                "Merge the rare classes, or use a numeric target and set goal to regression."
            )
    if len(distinct_values) < 2:
        raise GarfError(f"The target {name!r} is constant in the sample. Choose a target that varies.")
    return goal, values
