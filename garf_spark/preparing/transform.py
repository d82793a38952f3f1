"""Applies a fitted pipeline to a whole table. Steps run in `mapInArrow`; only deduplication shuffles.

User columns may have any name, so between the first and the last projection all columns have internal names:

    input<i>        a column that the steps read
    passthrough<i>  a column that is not a feature
    feature<i>      an output feature
    keys<i>         the duplicate keys of step i
    dropped_by      the index of the step that drops the row, or _NOT_DROPPED
    position, row   the row's position in a single input file, and the input row as a struct
    order, id       the sort key that decides which duplicate is kept, and a unique row id
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from garf_spark.execution import spark_compat
from garf_spark.execution.expressions import generate_column_name, to_column, to_text_column
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import cast_text_column
from garf_spark.preparing.columns import NUMBER, ColumnSchema
from garf_spark.preparing.fitted_pipeline import FittedPipeline
from garf_spark.preparing.garf_repair import apply_repair_model
from garf_spark.preparing.input_validation import validate_input_schema
from garf_spark.preparing.steps import FittedStep, get_task_names
from garf_spark.preparing.task import Deduplication, RowFilter
from garf_spark.profiling.column_selection import SCALAR_TYPES, TEXT_TYPES

_NOT_DROPPED = 1_000  # greater than every step index
_BYTES_PER_DUPLICATE = 64  # the estimated size of a row in the broadcast join


@dataclass(frozen=True)
class TransformResult:
    """The lazy output of `apply_pipeline`."""

    prepared: SparkTable
    # Columns: `position` in a single input file, the `task` that dropped the row, and the input `row`.
    dropped_rows: DataFrame


def apply_pipeline(
    table: SparkTable, pipeline: FittedPipeline, drop_rows: bool, scratch: str | None, stack: ExitStack
) -> TransformResult:
    """Transform a table with a fitted pipeline.

    Args:
        table: The input, with or without the target.
        pipeline: The pipeline to apply.
        drop_rows: Whether to run the steps that drop rows.
        scratch: The directory for intermediate tables, or None to checkpoint them.
        stack: Owns the intermediate tables. The result is valid until it is closed.
    """
    drop_rows = drop_rows and any(step.drops_rows for step in pipeline.steps)
    validate_input_schema(table, pipeline, drop_rows)
    fields = [field for field in table.dataframe.schema if field.name != table.position_column]
    position = to_column(table.position_column) if table.position_column else F.lit(None).cast("long")
    input_row = F.struct(*map(to_column, table.columns))

    feature_columns = set(pipeline.schema.feature_columns)
    passthrough_aliases = {
        field.name: f"passthrough{index}"
        for index, field in enumerate(fields)
        if field.name not in feature_columns
    }
    carried_columns = [to_column(name).alias(alias) for name, alias in passthrough_aliases.items()]
    carried_columns.append(position.alias("position"))
    dataframe = table.dataframe
    if drop_rows:
        # Copied before the repair, so that a dropped row is reported with its input values.
        row_column = generate_column_name()
        dataframe = dataframe.withColumn(row_column, input_row)
        carried_columns.append(F.col(row_column).alias("row"))
    if pipeline.repair_model:
        repair = apply_repair_model(replace(table, dataframe=dataframe), pipeline.repair_model, scratch)
        dataframe = stack.enter_context(repair).cleaned

    deduplicates = drop_rows and any(isinstance(step.task, Deduplication) for step in pipeline.steps)
    required_columns = set(pipeline.input_columns)
    input_fields = [field for field in fields if deduplicates or field.name in required_columns]
    inputs = [_to_step_input(field, pipeline.schema) for field in input_fields]
    if deduplicates:
        # A table without positions is unordered, so the row's hash decides which duplicate is kept.
        carried_columns.append((position if table.position_column else F.xxhash64(*inputs)).alias("order"))
    transformer = _BatchTransformer(
        pipeline.schema,
        pipeline.steps,
        pipeline.output_kinds,
        [field.name for field in input_fields],
        drop_rows,
    )
    dataframe = dataframe.select(
        *(column.alias(f"input{index}") for index, column in enumerate(inputs)), *carried_columns
    )
    output_schema = T.StructType(dataframe.schema.fields[len(inputs) :] + transformer.output_fields)
    dataframe = dataframe.mapInArrow(transformer.transform_batches, output_schema)

    if drop_rows:
        dataframe, dropped_rows = _split_dropped_rows(dataframe, transformer, scratch, stack)
    else:
        dropped_rows = table.dataframe.select(
            position.alias("position"), F.lit("").alias("task"), input_row.alias("row")
        ).limit(0)
    output_columns = _build_output_columns(fields, passthrough_aliases, pipeline)
    if table.position_column:
        output_columns.append(F.col("position").alias(table.position_column))
    partition_columns = tuple(
        name for name in table.partition_columns if name not in pipeline.dropped_columns
    )
    prepared = SparkTable(dataframe.select(*output_columns), table.position_column, partition_columns)
    return TransformResult(prepared, dropped_rows)


@dataclass(frozen=True)
class _BatchTransformer:
    """Runs the steps on an executor. A batch starts with `input_columns`; its other columns pass through."""

    schema: ColumnSchema
    steps: list[FittedStep]
    output_kinds: dict[str, str]
    input_columns: list[str]
    drop_rows: bool

    @property
    def deduplication_indices(self) -> list[int]:
        """The indices of the deduplication steps to run."""
        return [
            index
            for index, step in enumerate(self.steps)
            if self.drop_rows and isinstance(step.task, Deduplication)
        ]

    @property
    def output_fields(self) -> list[T.StructField]:
        """The columns that `transform_batches` appends."""
        types: dict[str, T.DataType] = {
            f"feature{index}": T.DoubleType() if kind == NUMBER else T.StringType()
            for index, kind in enumerate(self.output_kinds.values())
        }
        types |= {f"keys{index}": T.ArrayType(T.BinaryType()) for index in self.deduplication_indices}
        types["dropped_by"] = T.LongType()
        return [T.StructField(name, data_type) for name, data_type in types.items()]

    def transform_batches(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Replace the input columns of each of `batches` with `output_fields`."""
        input_count = len(self.input_columns)
        for batch in filter(len, batches):
            table = self.schema.parse_columns(dict(zip(self.input_columns, batch.columns, strict=False)))
            features = table[self.schema.feature_columns]
            dropped_by = np.full(len(table), _NOT_DROPPED, np.int64)
            for step_index, step in enumerate(self.steps):
                if self.drop_rows and isinstance(step.task, RowFilter):
                    dropped_by[~step.compute_keep_mask(features) & (dropped_by == _NOT_DROPPED)] = step_index
                features = step.transform_features(features, table)
            outputs = [
                pa.array(features[name], pa.float64() if kind == NUMBER else pa.string(), from_pandas=True)
                for name, kind in self.output_kinds.items()
            ]
            outputs += [
                _to_key_lists(self.steps[step_index].compute_duplicate_keys(table, self.schema))
                for step_index in self.deduplication_indices
            ]
            yield pa.RecordBatch.from_arrays(
                [*batch.columns[input_count:], *outputs, pa.array(dropped_by)],
                [*batch.schema.names[input_count:], *(field.name for field in self.output_fields)],
            )


def _to_key_lists(keys: list[np.ndarray]) -> pa.Array:
    """Convert the fingerprint arrays `keys` to a list of 16-byte values for each row."""
    halves = np.stack(keys, axis=1)
    key_count = halves.size // 2
    values = pa.Array.from_buffers(pa.binary(16), key_count, [None, pa.py_buffer(halves.tobytes())])
    offsets = np.arange(0, key_count + 1, len(keys), dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, values.cast(pa.binary()))


def _split_dropped_rows(
    dataframe: DataFrame, transformer: _BatchTransformer, scratch: str | None, stack: ExitStack
) -> tuple[DataFrame, DataFrame]:
    """Materialize and deduplicate the output of `transformer`. Return the kept rows and the dropped rows."""
    scratch_space = ScratchSpace(dataframe.sparkSession, scratch)
    stack.callback(scratch_space.close)
    dataframe = scratch_space.materialize(dataframe.withColumn("id", F.monotonically_increasing_id()))
    for step_index in transformer.deduplication_indices:
        dataframe = _mark_duplicates(dataframe, step_index, scratch_space)
    dropped_by = F.col("dropped_by")
    task_name = F.array(*map(F.lit, get_task_names(transformer.steps)))[dropped_by]
    dropped_rows = dataframe.where(dropped_by != _NOT_DROPPED).select(
        "position", task_name.alias("task"), "row"
    )
    return dataframe.where(dropped_by == _NOT_DROPPED), dropped_rows


def _mark_duplicates(dataframe: DataFrame, step_index: int, scratch_space: ScratchSpace) -> DataFrame:
    """Set `dropped_by` on each row that shares a key with an earlier row. Only keys and ids are shuffled."""
    keys_column = f"keys{step_index}"
    keys = dataframe.where(F.col("dropped_by") > step_index).select("id", "order", F.posexplode(keys_column))
    occurrence = F.row_number().over(Window.partitionBy("pos", "col").orderBy("order", "id"))
    repeated_keys = keys.select("id", occurrence.alias("occurrence")).where("occurrence > 1")
    duplicates = scratch_space.materialize(
        repeated_keys.select("id", F.lit(step_index).alias("duplicate_step")).distinct()
    )
    # Spark has no size estimate for the duplicates, and would sort-merge join the whole table.
    duplicates = spark_compat.add_join_hint(duplicates, _BYTES_PER_DUPLICATE * duplicates.count())
    joined = dataframe.drop(keys_column).join(duplicates, "id", "left")
    return joined.withColumn("dropped_by", F.coalesce("duplicate_step", "dropped_by")).drop("duplicate_step")


def _to_step_input(field: T.StructField, schema: ColumnSchema) -> Column:
    """Cast the column `field` to a double or a string. A nested or binary column becomes its hash."""
    if schema.kinds.get(field.name) == NUMBER and not isinstance(field.dataType, TEXT_TYPES):
        # A float is parsed from its string, as in the sample, because float 0.1 differs from double 0.1.
        is_float = isinstance(field.dataType, T.FloatType)
        return to_column(field.name).cast("string" if is_float else "double")
    if isinstance(field.dataType, SCALAR_TYPES):
        return to_text_column(field.name, field.dataType.simpleString())
    return F.sha2(F.to_json(F.struct(to_column(field.name))), 256)


def _build_output_columns(
    fields: list[T.StructField], passthrough_aliases: dict[str, str], pipeline: FittedPipeline
) -> list[Column]:
    """Return the output columns under their user names: in the order of `fields`, then the added ones."""
    sources = {name: F.col(alias) for name, alias in passthrough_aliases.items()}
    sources |= {name: F.col(f"feature{index}") for index, name in enumerate(pipeline.output_kinds)}
    columns = []
    for field in fields:
        if (source := sources.pop(field.name, None)) is not None:
            remains_categorical = (
                pipeline.output_kinds.get(field.name, NUMBER) != NUMBER
                and pipeline.schema.kinds.get(field.name) != NUMBER
            )
            column = cast_text_column(source, field.dataType) if remains_categorical else source
            columns.append(column.alias(field.name, metadata=field.metadata))
    return columns + [source.alias(name) for name, source in sources.items()]
