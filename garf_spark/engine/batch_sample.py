"""A bounded sample of new rows, in which `apply` and `update` search for conditions."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from pyspark.sql import functions as F

from garf_spark.core.arrays import to_object_array
from garf_spark.counting.distinct_tuples import create_text_columns
from garf_spark.execution import spark_compat
from garf_spark.execution.table import SparkTable
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.rule_set import ValueRuleSet
from garf_spark.value_rules.similarity import MAX_COMPARED_LENGTH

MAX_SAMPLED_ROWS = 50_000
MAX_SAMPLED_CELLS = 1_000_000
# A LIMIT reads its number of rows in each task, so a table of many files must not get one task per file.
MAX_LIMIT_TASKS = 16


def sample_new_rows(
    table: SparkTable, plan: DependencyPlan, value_rules: ValueRuleSet, excluded_names: Sequence[str]
) -> pd.DataFrame:
    """Return the first rows of a table as text, labelled by column index, for `add_conditions`.

    Args:
        table: The new rows.
        plan: The model's columns. Those that its dependencies use are always read.
        value_rules: Any other column is read only if it has a vocabulary here and the same type in `table`.
        excluded_names: The columns of the `exclude` setting.
    """
    type_names = {field.name: field.dataType.simpleString() for field in table.dataframe.schema.fields}
    readable_columns = {
        index
        for index, profile in enumerate(plan.columns)
        if index in value_rules.vocabularies
        and type_names.get(profile.name) == profile.data_type
        and profile.name not in excluded_names
    }
    column_indices = sorted(readable_columns.union(plan.get_used_columns()))
    projection = (
        F.substring(value, 1, MAX_COMPARED_LENGTH).alias(str(index))
        for index, value in zip(column_indices, create_text_columns(plan, column_indices), strict=True)
    )
    row_limit = min(MAX_SAMPLED_ROWS, MAX_SAMPLED_CELLS // len(column_indices))
    rows = spark_compat.collect_arrow(
        table.dataframe.select(*projection).coalesce(MAX_LIMIT_TASKS).limit(row_limit)
    )
    return pd.DataFrame({index: to_object_array(rows[str(index)]) for index in column_indices}, dtype=object)
