"""The lazy `transform`: one projection, whose Python UDF repairs each row from the model's counts alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.settings import Settings
from garf_spark.counting.count_index import CountIndex
from garf_spark.counting.distinct_tuples import create_tuple_projection, get_max_lengths
from garf_spark.engine.applying import derive_run_parameters
from garf_spark.engine.chunk_repair import ChunkRepairer
from garf_spark.engine.flattening import flatten_input
from garf_spark.execution import spark_compat
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.expressions import generate_column_name, get_char_lengths
from garf_spark.execution.struct_columns import restore_structs
from garf_spark.execution.table import SparkTable
from garf_spark.generation.condition_search import include_condition_columns
from garf_spark.model.fitted_model import FittedModel
from garf_spark.profiling.column_selection import validate_column_names
from garf_spark.repair.cell_rules import create_cell_rule_values
from garf_spark.repair.update import create_repaired_column

# The counts are broadcast compressed, to about this fraction of their size in a worker.
_COMPRESSED_FRACTION = 0.7


@dataclass(frozen=True)
class BroadcastModel:
    """A model whose counts every Python worker of `spark` can hold, and read through `get_count_index`."""

    model: FittedModel
    spark: SparkSession
    get_count_index: Callable[[], CountIndex]

    @classmethod
    def from_model(cls, model: FittedModel, spark: SparkSession) -> BroadcastModel | None:
        """Broadcast the counts of `model` in `spark`. Return None if they are too large for that."""
        configured_bytes = ExecutionConfig.from_session(spark).max_broadcast_bytes
        max_broadcast_bytes = spark_compat.get_max_broadcast_bytes(spark, configured_bytes)
        max_bytes = min(
            spark_compat.get_max_partition_bytes(spark), max_broadcast_bytes / _COMPRESSED_FRACTION
        )
        count_index = CountIndex.from_rule_counts(model.rule_counts, int(max_bytes))
        return cls(model, spark, spark_compat.broadcast_value(spark, count_index)) if count_index else None

    def transform_rows(self, frame: DataFrame, settings: Settings) -> DataFrame:
        """Return the repaired rows of `frame`, which may be a stream, under `settings`. This runs no job."""
        validate_column_names(frame.columns)
        table, settings = flatten_input(SparkTable(frame), settings, self.model)
        parameters = _include_conditions(derive_run_parameters(table, self.model, settings))
        max_lengths = get_max_lengths(table.dataframe, parameters.plan)
        changes_name = generate_column_name()
        rows, new_texts = self._add_changes(table, changes_name, parameters, settings, max_lengths)
        for name, length in get_char_lengths(table.dataframe.schema).items():
            if name in new_texts:
                # The empty string clears the cell.
                text = new_texts[name]
                new_texts[name] = F.when(text == "", text).otherwise(F.rpad(text, length, " "))
        new_values = {
            field.name: create_repaired_column(
                field.name, field.dataType, field.nullable, new_texts[field.name]
            )
            for field in table.fields
            if field.name in new_texts
        }
        return restore_structs(table, rows, new_values) if new_values else frame

    def transform_unanalyzed_rows(self, frame: DataFrame) -> DataFrame:
        """Like `transform_rows`, without requesting the schema of `frame`. It must be that of the model."""
        parameters = _include_conditions(self.model.parameters)
        plan = parameters.plan.promote_refinements()
        changes_name = generate_column_name()
        rows, new_texts = self._add_changes(
            SparkTable(frame), changes_name, replace(parameters, plan=plan), self.model.settings, {}
        )
        type_by_name = {column.name: column.data_type for column in plan.columns}
        new_values = {
            name: create_repaired_column(name, type_by_name[name], True, text)
            for name, text in new_texts.items()
        }
        # `drop` would make the server resolve the input, which a pipeline has not created yet.
        return rows.withColumns(new_values).selectExpr(f"* EXCEPT ({changes_name})") if new_values else frame

    def _add_changes(
        self,
        table: SparkTable,
        changes_name: str,
        parameters: ModelParameters,
        settings: Settings,
        max_lengths: Mapping[int, int],
    ) -> tuple[DataFrame, dict[str, Column]]:
        """Return `table` with the struct `changes_name`, and by column name its new text or null."""
        plan = parameters.plan
        columns = [column for column in plan.get_used_columns() if plan.columns[column].is_repairable]
        changes = F.lit(None)
        if columns:
            repairer = ChunkRepairer(parameters, settings, max_lengths, columns)
            get_repairer = spark_compat.broadcast_value(self.spark, repairer)
            get_count_index = self.get_count_index
            changes = spark_compat.call_batch_udf(
                lambda batches: get_repairer().repair_batches(get_count_index(), batches),
                create_tuple_projection(plan),
                StructType([StructField(str(column), StringType()) for column in columns]),
            )
        new_texts = {plan.columns[column].name: F.col(changes_name)[str(column)] for column in columns}
        for name, text in create_cell_rule_values(table, plan, settings).items():
            new_texts[name] = F.coalesce(text, new_texts.get(name, text))
        return table.dataframe.withColumns({changes_name: changes}), new_texts


def _include_conditions(parameters: ModelParameters) -> ModelParameters:
    return replace(parameters, plan=include_condition_columns(parameters.plan, parameters.value_rules))
