"""Compares the proposals for the corrected rows with the user's values, and fits their error rates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from garf_spark.cocleaning.initial_counts import InitialCounts
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.selection import shift_log_odds
from garf_spark.cocleaning.round import RoundStages
from garf_spark.core.arrays import to_numpy, to_string_array
from garf_spark.corrections.examples import WRONG_ROW_FRACTION, CorrectedRows
from garf_spark.counting.distinct_tuples import create_tuple_hash, create_used_texts
from garf_spark.execution import block_types as types
from garf_spark.execution import columnar, spark_compat
from garf_spark.execution.blocks import Block, select_blocks, select_tables
from garf_spark.execution.context import ExecutionContext
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.calibration import CalibrationRule

# The log likelihood ratio that an offset needs. It takes three rows that contradict a near certainty, or
# about nine that confirm suggestions of probability one half.
MIN_LOG_LIKELIHOOD_RATIO = 5
# The rate of the offset's Laplace prior.
OFFSET_PENALTY = 0.5
OFFSET_GRID = np.linspace(-12, 12, 97)


def hash_corrected_tuples(spark: SparkSession, observed: pd.DataFrame, plan: DependencyPlan) -> pd.DataFrame:
    """Return the `row_index` and the `hash_high` of each of the rows `observed` in each group of `plan`."""
    columns = tuple(
        replace(column, name=f"c{index}", data_type="string") for index, column in enumerate(plan.columns)
    )
    cells = {columns[index].name: to_string_array(observed[index].to_numpy(object)) for index in observed}
    batch = pa.RecordBatch.from_pydict({"row_index": np.arange(len(observed), dtype=np.int64), **cells})
    schema = ", ".join(["row_index long", *(f"{name} string" for name in cells)])
    text_plan = replace(plan, columns=columns)
    text_by_column = create_used_texts(text_plan)
    hashes = [
        create_tuple_hash(text_plan, group, text_by_column)[0] for group in range(len(plan.column_groups))
    ]
    rows = spark_compat.create_dataframe_from_arrow(spark, [batch], schema)
    frame: pd.DataFrame = spark_compat.collect_arrow(
        rows.select("row_index", F.explode(F.array(*hashes)).alias("hash_high"))
    ).to_pandas()
    return frame


def score_corrected_tuples(
    context: ExecutionContext, parameters: ModelParameters, counts: InitialCounts, tuple_hashes: pd.DataFrame
) -> pd.DataFrame:
    """Return the first round's proposals for some rows, however improbable, each with its `row_index`.

    Args:
        context: Runs the stage.
        parameters: The model.
        counts: The table's tuples and their statistics.
        tuple_hashes: The result of `hash_corrected_tuples`.
    """
    hashes = tuple_hashes["hash_high"].to_numpy()
    get_parameters = counts.tuples.broadcast_value(replace(parameters, min_listed_probability=0))
    stages = RoundStages(get_parameters, 1.0, False, context.config.skewed_tuple_rows)

    def score_partition(blocks: list[Block]) -> Iterator[Block]:
        (tuples,) = select_tables(blocks, types.UNRESOLVED_TUPLES)
        is_selected = np.isin(to_numpy(tuples["hash_high"]), hashes)
        if is_selected.any():
            selected_blocks = [
                replace(block, table=columnar.filter_rows(block.table, is_selected))
                for block in blocks
                if block.block_type != types.GROUP_STATISTICS
            ]
            scored_blocks = list(
                stages.join_and_score(selected_blocks + select_blocks(blocks, types.GROUP_STATISTICS))
            )
            for block in stages.apply_proposals(scored_blocks):
                if block.block_type in (types.FINAL_PROPOSALS, types.PENDING_PROPOSALS):
                    yield block

    blocks = counts.tuples.filter_by_type(types.UNRESOLVED_TUPLES)
    blocks += counts.counts.filter_by_type(types.STATISTICS_INDICES, types.GROUP_STATISTICS)
    tables = [block.table for block in context.shuffle_and_apply(blocks, score_partition).collect_blocks()]
    if not tables:
        return pd.DataFrame()
    return tuple_hashes.merge(pa.table(columnar.concat_tables(tables)).to_pandas(), on="hash_high")


def learn_calibrations(proposals: pd.DataFrame, rows: CorrectedRows) -> Iterator[CalibrationRule]:
    """Yield a rule for each class of `proposals` whose probabilities `rows` contradict.

    Args:
        proposals: The result of `score_corrected_tuples`.
        rows: The corrected rows, normalized.
    """
    if proposals.empty:
        return
    # The two cells of a move must keep one probability.
    is_testable = proposals["new"].notna() & (proposals["kind"] != "misplaced")
    proposals = proposals[is_testable & proposals["column_index"].isin(rows.corrected.columns)]
    for (column, kind, change_type), group in proposals.groupby(["column_index", "kind", "change_type"]):
        # The rows of one entity with the same error are one observation.
        group = group.sort_values("row_index").drop_duplicates("hash_high")
        is_dependency_rule = group["rule"].str.startswith("[")
        group = group[~(is_dependency_rule & group.duplicated(["rule", "old"]))]
        corrected_values = rows.corrected[column].to_numpy(object)[group["row_index"]]
        is_confirmed = corrected_values == group["new"].to_numpy(object)
        # [offset, proposal]
        probabilities = shift_log_odds(group["probability"].to_numpy(), np.append(OFFSET_GRID, 0)[:, None])
        agreement = WRONG_ROW_FRACTION + (1 - 2 * WRONG_ROW_FRACTION) * probabilities
        log_likelihoods = np.log(np.where(is_confirmed, agreement, 1 - agreement)).sum(axis=1)
        log_ratios = log_likelihoods[:-1] - log_likelihoods[-1]
        best_index = np.argmax(log_ratios - OFFSET_PENALTY * np.abs(OFFSET_GRID))
        if log_ratios[best_index] >= MIN_LOG_LIKELIHOOD_RATIO:
            offset = float(OFFSET_GRID[best_index])
            yield CalibrationRule(int(column), kind, change_type, offset, int(is_confirmed.sum()), len(group))
