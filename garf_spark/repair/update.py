"""Applies the row updates to a DataFrame with one join, and leaves all other cells unchanged."""

from __future__ import annotations

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, StructField

from garf_spark.execution.block_types import ROW_UPDATES
from garf_spark.execution.dataset import BlockDataset
from garf_spark.execution.expressions import generate_column_name, to_column
from garf_spark.execution.spark_compat import add_join_hint
from garf_spark.execution.struct_columns import restore_structs
from garf_spark.execution.table import SparkTable
from garf_spark.execution.text_cast import cast_new_value, cast_text_column
from garf_spark.repair.row_identity import create_content_hash
from garf_spark.rules.plan import DependencyPlan

# The size of one row update in a broadcast, excluding its new value.
ROW_UPDATE_BYTES = 90


def create_repaired_column(
    name: str, data_type: DataType | str, is_nullable: bool, new_text: Column
) -> Column:
    """Return a column with its changes applied.

    Args:
        name: The column's name.
        data_type: Its type.
        is_nullable: Whether the empty `new_text` writes null. Otherwise it is cast like any other text.
        new_text: The new value. Null keeps the cell.
    """
    if not is_nullable:
        return F.coalesce(cast_text_column(new_text, data_type), to_column(name))
    new_value, is_written = cast_new_value(new_text, data_type)
    return F.when(is_written, new_value).otherwise(to_column(name))


def join_row_updates(
    table: SparkTable,
    plan: DependencyPlan,
    row_updates: BlockDataset,
    changed_cell_counts: Mapping[int, int],
    condition: Column,
    max_broadcast_bytes: int | None,
) -> DataFrame:
    """Left-join the rows with their updates on the content hash, and replace the changed cells.

    Args:
        table: The input rows.
        plan: The columns that the content hash covers.
        row_updates: ROW_UPDATES with distinct content hashes.
        changed_cell_counts: The number of changed cells, by column index.
        condition: Selects the rows that may change.
        max_broadcast_bytes: The field of `ExecutionConfig`.

    Returns:
        A DataFrame with the schema of the input before its structs were flattened.
    """
    size_bytes = sum(
        cell_count * (ROW_UPDATE_BYTES + plan.columns[column].mean_length)
        for column, cell_count in changed_cell_counts.items()
    )
    names = [generate_column_name() for _ in ROW_UPDATES.fields]
    updates = add_join_hint(
        row_updates.extract_rows(ROW_UPDATES).toDF(*names), size_bytes, max_broadcast_bytes
    )
    update_high, update_low, first_column, first_value, further_changes = map(F.col, names)
    index_by_name = {plan.columns[column].name: column for column in changed_cell_counts}

    def repair_column(field: StructField) -> Column:
        column_index = index_by_name[field.name]
        new_value = F.when(first_column == column_index, first_value).otherwise(further_changes[column_index])
        return create_repaired_column(field.name, field.dataType, field.nullable, new_value)

    content_high, content_low = create_content_hash(table, plan)
    # The XOR leaves a single long as the join key, for which Spark has a faster and smaller hash table.
    is_match = (content_high == update_high) & (content_low.bitwiseXOR(update_low) == 0) & condition
    new_values = {field.name: repair_column(field) for field in table.fields if field.name in index_by_name}
    return restore_structs(table, table.dataframe.join(updates, is_match, "left"), new_values)
