"""Scores new rows with a fitted model, whose rules and confidences do not change."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.counting.distinct_tuples import aggregate_distinct_tuples
from garf_spark.counting.drift import DriftBaseline, summarize_drift
from garf_spark.counting.partition_sizing import create_execution_context, is_small_batch
from garf_spark.counting.prior_counts import GroupFilter, build_group_filter
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.engine.batch_sample import sample_new_rows
from garf_spark.engine.learned_rows import create_key_hash
from garf_spark.engine.run_rules import add_run_rules
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.execution.block_types import UNRESOLVED_TUPLES
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.generation.condition_search import add_conditions, include_condition_columns
from garf_spark.model.fitted_model import FittedModel
from garf_spark.profiling.column_selection import get_validated_fields, is_column_repairable
from garf_spark.rules.column_profile import ColumnRole


def score_batch(
    table: SparkTable,
    model: FittedModel,
    settings: Settings,
    progress: Progress,
    scratch: ScratchSpace,
    config: ExecutionConfig,
    use_batch_evidence: bool,
) -> tuple[ScoredTable, dict[str, Any]]:
    """Run co-cleaning on new rows, with the model's counts as prior counts.

    Args:
        table: The pinned new rows.
        model: The model to apply.
        settings: The job's settings.
        progress: Receives the duration of each stage.
        scratch: Where stage results are materialized.
        config: The execution limits.
        use_batch_evidence: Whether the new rows also contribute counts, error rates and conditions, and are
            tested for drift. If False, the repairs of a row do not depend on the other rows of `table`.

    Returns:
        The proposals, and the `drift` entry of the summary.
    """
    parameters = derive_run_parameters(table, model, settings)
    normalizer = parameters.create_row_normalizer()
    with progress.time_stage("count") as details:
        value_rules = parameters.value_rules
        if use_batch_evidence and parameters.plan.get_active_dependency_indices():
            sample = sample_new_rows(table, parameters.plan, value_rules, settings.exclude)
            value_rules = add_conditions(value_rules, parameters.plan, normalizer.normalize_rows(sample))
        plan = include_condition_columns(parameters.plan, value_rules)
        parameters = replace(parameters, plan=plan, value_rules=value_rules)
        row_count = table.dataframe.count()
        details.append(f"{row_count:,} rows")
        if not row_count or not plan.column_groups:
            drift_summary, _ = summarize_drift([], plan)
            return ScoredTable(row_count, plan, None), drift_summary

        model_row_count = parameters.table_row_count
        max_row_count = max(row_count, model_row_count)
        filters_groups = is_small_batch(plan, row_count, model_row_count)
        context = create_execution_context(
            table.dataframe.sparkSession,
            scratch,
            plan,
            row_count if filters_groups else max_row_count,
            config,
        )
        # With `where`, unique keys among these rows would not show that they are unique in the table.
        key_columns = create_key_hash(table, settings) if settings.in_place and not settings.where else {}
        tuples = aggregate_distinct_tuples(
            table.dataframe, plan, normalizer, context, key_columns, settings.normalize
        )
        group_filter: GroupFilter = {}
        if filters_groups:
            group_filter = build_group_filter(tuples.filter_by_type(UNRESOLVED_TUPLES), plan, row_count)

        loop = CocleaningLoop(context, settings, progress, model.rule_counts, CountMergeMode.MODEL_ONLY)
        if use_batch_evidence:
            baseline = DriftBaseline(row_count, model_row_count, model.parameters.plan.base_dependency_count)
            loop = replace(loop, merge_mode=CountMergeMode.MAX, drift_baseline=baseline)
        initial_counts = loop.compute_initial_counts(plan, tuples, row_count, group_filter)
        drift_summary, stale_dependencies = summarize_drift(initial_counts.driver_blocks, plan)
        if use_batch_evidence:
            batch_error_model = initial_counts.estimate_error_model(value_rules, max_row_count)
            parameters = replace(
                parameters,
                table_row_count=max_row_count,
                stale_dependencies=stale_dependencies,
                error_model=parameters.error_model.adapt_to_batch(batch_error_model),
            )
    loop.run_rounds(parameters, initial_counts)
    return ScoredTable(row_count, plan, loop), drift_summary


def derive_run_parameters(table: SparkTable, model: FittedModel, settings: Settings) -> ModelParameters:
    """Validate `table`, and return the parameters of `model` with the columns and rules of `settings`."""
    model.validate_table(table, settings)
    get_validated_fields(table, settings)
    plan = model.parameters.plan
    columns = tuple(
        replace(
            column,
            is_repairable=column.role is not ColumnRole.PASSED_THROUGH
            and column.name not in settings.exclude
            and is_column_repairable(column.name, table, settings),
        )
        for column in plan.columns
    )
    plan = replace(plan, columns=columns).promote_refinements()
    return add_run_rules(replace(model.parameters, plan=plan), table, settings)
