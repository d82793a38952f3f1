"""Adds the counts of new rows to a model, without its earlier rows. Its dependencies do not change."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from pyspark.sql import functions as F

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.cocleaning.round import update_rule_confidences
from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.counting.distinct_tuples import aggregate_distinct_tuples
from garf_spark.counting.partition_sizing import create_execution_context, is_small_batch
from garf_spark.counting.prior_counts import GroupFilter, build_group_filter, replace_groups
from garf_spark.counting.value_counts import CountMergeMode
from garf_spark.engine.batch_sample import sample_new_rows
from garf_spark.engine.learned_rows import create_identity_columns, drop_learned_rows, extend_keys
from garf_spark.engine.run_rules import add_run_rules
from garf_spark.execution.block_types import UNRESOLVED_TUPLES
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.expressions import to_column
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.generation.condition_search import add_conditions
from garf_spark.generation.screening import CandidateFilter
from garf_spark.model.fitted_model import FittedModel
from garf_spark.model.row_history import LearnedBatch
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.profiling.column_selection import get_validated_fields
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.profiling.profiles import TableProfile
from garf_spark.rules.plan import DependencyPlan
from garf_spark.value_rules.merging import merge_rule_sets
from garf_spark.value_rules.rule_set import ValueRuleSet


def add_batch(
    table: SparkTable,
    model: FittedModel,
    settings: Settings,
    progress: Progress,
    scratch: ScratchSpace,
    config: ExecutionConfig,
) -> FittedModel:
    """Return a model with the counts, value rules and error model of both the learned and the new rows.

    A row whose key the model has learned is skipped, and so is a batch whose fingerprint it has stored.

    Args:
        table: The pinned new rows.
        model: The model to extend, which is not modified.
        settings: The job's settings.
        progress: Receives the duration of each stage.
        scratch: Where stage results are materialized.
        config: The execution limits.
    """
    model.validate_table(table, settings)
    get_validated_fields(table, settings)
    parameters = add_run_rules(model.parameters, table, settings)
    plan = parameters.plan
    parameters = replace(parameters, counted_user_rules=plan.user_rules)
    normalizer = parameters.create_row_normalizer()
    with progress.time_stage("count") as details:
        table = drop_learned_rows(table, model.learned_keys, settings)
        row_count = table.dataframe.count()
        details.append(f"{row_count:,} rows")
        # New user rules are added even if no row is.
        model_without_batch = replace(model, parameters=parameters) if settings.rules else model
        if not row_count:
            return model_without_batch
        if not plan.column_groups:
            raise GarfError("The model has no rules to add rows to. Learn a new one from all the rows.")
        total_row_count = row_count + parameters.table_row_count
        create_context = partial(create_execution_context, table.dataframe.sparkSession, scratch, plan)
        model_context = create_context(total_row_count, config)
        # When the model outgrows its partitions, all of its groups are aggregated into new ones.
        filters_groups = (
            not model_context.is_on_driver
            and model_context.partition_counts == model.partition_counts
            and is_small_batch(plan, row_count, parameters.table_row_count)
        )
        context = create_context(row_count, config) if filters_groups else model_context
        identity_columns = create_identity_columns(table, plan, settings)
        tuples = aggregate_distinct_tuples(
            table.dataframe, plan, normalizer, context, identity_columns, can_propose_changes=False
        )
        batch = LearnedBatch.from_distinct_tuples(tuples, row_count)
        if any(map(batch.is_retry_of, model.batches)):
            return model_without_batch

        learned_keys = extend_keys(model.learned_keys, tuples, plan, settings, scratch)
        batch_value_rules = _learn_value_rules(table, plan, normalizer, settings)
        value_rules = merge_rule_sets(parameters.value_rules, batch_value_rules, row_count / total_row_count)
        # The stored column groups do not change, because the fingerprints of earlier batches depend on them.
        sample = sample_new_rows(table, plan, value_rules, settings.exclude)
        value_rules = add_conditions(value_rules, plan, normalizer.normalize_rows(sample))
        loop = CocleaningLoop(context, settings, progress, model.rule_counts, CountMergeMode.SUM)
        group_filter: GroupFilter = {}
        if filters_groups:
            group_filter = build_group_filter(tuples.filter_by_type(UNRESOLVED_TUPLES), plan, row_count)
        initial_counts = loop.compute_initial_counts(plan, tuples, row_count, group_filter)
        error_model = parameters.error_model + initial_counts.estimate_error_model(
            value_rules, total_row_count
        )
        parameters = replace(
            parameters, value_rules=value_rules, error_model=error_model, table_row_count=total_row_count
        )
    with progress.time_stage("weigh the rules"):
        rule_counts = update_rule_confidences(context, parameters, tuples, initial_counts.counts)
        if filters_groups:
            rule_counts = replace_groups(model.rule_counts, rule_counts, model_context, group_filter)
    return replace(
        model,
        parameters=parameters,
        rule_counts=rule_counts,
        partition_counts=model_context.partition_counts,
        batches=(*model.batches, batch),
        source_directory=None,
        learned_keys=learned_keys,
        base_model_directory=model.source_directory or model.base_model_directory,
    )


def _learn_value_rules(
    table: SparkTable, plan: DependencyPlan, normalizer: RowNormalizer, settings: Settings
) -> ValueRuleSet:
    """Learn value rules from a sample of `table` after `normalizer`, with the dependencies of `plan`."""
    used_columns = plan.get_used_columns()
    projection = (
        (to_column(column.name) if column_index in used_columns else F.lit("")).alias(column.name)
        for column_index, column in enumerate(plan.columns)
    )
    # The other settings may name columns that `plan` does not have.
    sample_settings = Settings(by=settings.by, seed=settings.seed, sample_rows=settings.sample_rows)
    profile, sample = profile_and_sample_table(
        SparkTable(table.dataframe.select(*projection)), sample_settings
    )
    sample = normalizer.normalize_sample(sample)
    candidate_filter = CandidateFilter(sample.grouped, plan.columns, plan.tenant_columns)
    base_dependencies = [
        plan.dependencies[index]
        for index in plan.get_active_dependency_indices()
        if index < plan.base_dependency_count
    ]
    measurements = [
        candidate_filter.measure_dependency(dependency) for dependency in base_dependencies if dependency.lhs
    ]
    return ValueRuleSet.from_sample(TableProfile(profile.row_count, plan.columns), sample, measurements)
