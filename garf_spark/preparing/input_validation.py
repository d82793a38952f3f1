"""Checks that a table is compatible with a fitted pipeline."""

from __future__ import annotations

import numpy as np
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.core.names import find_case_collision
from garf_spark.core.settings import Settings
from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.preparing.columns import (
    MIN_NUMERIC_FRACTION,
    NUMBER,
    find_unparsable_cells,
    parse_finite_floats,
)
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.profiling.column_selection import SCALAR_TYPES, TIME_TYPES, get_validated_fields

_MAX_CHECKED_ROWS = 1_000
_MIN_UNPARSABLE_CELLS = 10


def validate_input_schema(table: SparkTable, pipeline: FittedPipeline, drop_rows: bool) -> None:
    """Check that `table` has the columns that `pipeline` reads. With `drop_rows`, it reads more of them."""
    types = {field.name: field.dataType for field in get_validated_fields(table, Settings())}
    feature_columns = pipeline.schema.feature_columns
    required_columns = pipeline.schema.comparison_columns if drop_rows else pipeline.input_columns
    problems = [f"{name!r} is missing" for name in required_columns if name not in types]
    problems += [
        f"{name!r} has the type {types[name].typeName()}"
        for name in feature_columns
        if name in types
        and (not isinstance(types[name], SCALAR_TYPES) or isinstance(types[name], TIME_TYPES))
    ]
    if problems:
        raise GarfError(
            f"The table does not match the pipeline's schema: column {'; '.join(problems[:10])}. "
            "Rename or cast the columns."
        )
    passthrough_columns = [name for name in types if name not in feature_columns]
    if collision := find_case_collision([*passthrough_columns, *pipeline.output_kinds]):
        raise GarfError(f"A task adds the column {collision[1]!r}, which the table already has. Rename one.")


def validate_numeric_columns(table: SparkTable, pipeline: FittedPipeline) -> None:
    """Reject a `table` with another number format, such as 1,5: `pipeline` would impute every such cell."""
    types = dict(table.dataframe.dtypes)
    names = [name for name in pipeline.schema.get_columns(NUMBER) if types.get(name) in ("string", "boolean")]
    if not names:
        return
    columns = [
        F.substring(to_text_column(name), 1, 100).alias(str(index)) for index, name in enumerate(names)
    ]
    first_rows = spark_compat.collect_arrow(table.dataframe.select(*columns).limit(_MAX_CHECKED_ROWS))
    for name, cells in zip(names, first_rows.columns, strict=True):
        unparsable = find_unparsable_cells(cells.to_pandas())
        non_blank_count = np.isfinite(parse_finite_floats(cells.combine_chunks())).sum() + len(unparsable)
        if len(unparsable) >= max(_MIN_UNPARSABLE_CELLS, (1 - MIN_NUMERIC_FRACTION) * non_blank_count):
            raise GarfError(
                f"The pipeline reads column {name!r} as numbers, but finds text such as "
                f"{unparsable.iloc[0]!r}. Convert the column."
            )
