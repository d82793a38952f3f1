"""Learns a model from a dirty table: profile, train the SeqGAN, extract dependencies, count and co-clean."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import combinations
from typing import Any

import pandas as pd
from pyspark.sql import SparkSession

from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.cocleaning.parameters import ModelParameters
from garf_spark.cocleaning.probability.error_model import ErrorModel
from garf_spark.core.background import run_in_background
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.corrections.generalization import CorrectionLearner, add_votes
from garf_spark.corrections.given_rows import Corrections
from garf_spark.corrections.rewrite_learning import learn_rewrites, merge_normalizers
from garf_spark.counting.distinct_tuples import aggregate_distinct_tuples
from garf_spark.counting.partition_sizing import create_execution_context
from garf_spark.engine.learned_rows import collect_first_keys, create_identity_columns
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.dataset import BlockDataset, DriverBlockDataset
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.generation.planning import find_columns_with_role, plan_rules
from garf_spark.model.fitted_model import FittedModel
from garf_spark.model.row_history import LearnedBatch
from garf_spark.normalization.aliases.rewrite_search import learn_rewrite_rules
from garf_spark.normalization.learning import learn_normalizer
from garf_spark.normalization.normalizer import Normalizer
from garf_spark.normalization.rewrite_filter import add_normalized_selectors
from garf_spark.normalization.row_normalizer import RowNormalizer
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.profiling.profiles import TableProfile, TableSample
from garf_spark.profiling.roles import enable_columns, update_profiles
from garf_spark.profiling.tenants import prefix_rows_with_tenant
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.dependency import Dependency
from garf_spark.rules.user_rules import UserRules
from garf_spark.seqgan.config import DEFAULT_TRAINING_CONFIG, TrainingConfig
from garf_spark.storage.spark_session import has_local_master
from garf_spark.training.trainer_selection import LOCAL_TRAINER, TrainerConfig, select_trainer
from garf_spark.user_rules.binding import load_user_rules
from garf_spark.value_rules.rewrites import RewriteRule


@dataclass(frozen=True)
class AblationOptions:
    """Switches for benchmarks and tests. They are not user settings.

    Attributes:
        use_cocleaning: If False, every violated rule overwrites its right-hand cell, without a probability.
        use_generator: If False, dependencies are enumerated and the SeqGAN is not trained.
        training_config: The SeqGAN's hyperparameters.
        dependencies: If given with `use_generator` False, they replace the enumeration.
    """

    use_cocleaning: bool = True
    use_generator: bool = True
    training_config: TrainingConfig = DEFAULT_TRAINING_CONFIG
    dependencies: tuple[Dependency, ...] | None = None


NO_ABLATION = AblationOptions()


def fit_model(
    table: SparkTable,
    settings: Settings,
    progress: Progress,
    scratch: ScratchSpace,
    config: ExecutionConfig,
    ablation: AblationOptions,
    corrections: Corrections | None = None,
) -> tuple[FittedModel, ScoredTable]:
    """Generate rules (paper, section 3) and co-clean them with the data (section 4).

    Args:
        table: The pinned input.
        settings: The job's settings.
        progress: Receives the duration of each stage.
        scratch: Where stage results are materialized.
        config: The execution limits.
        ablation: The parts of the method to use.
        corrections: The user's corrected rows of `table`, from which further rules are learned.

    Returns:
        The model, and the proposals for `table` that co-cleaning produced with it.
    """
    spark = table.dataframe.sparkSession
    user_rules = load_user_rules(table, settings)
    # The model stores the user rules, and what the corrections show. It never reads either again.
    settings = replace(settings, rules=None, corrections=None)
    trainer_config = select_trainer(spark, settings)
    # The generator imports torch, which takes seconds and which applying a model must not import.
    with (
        progress.time_stage("profile") as details,
        run_in_background(import_module, "garf_spark.generation.rule_generator"),
    ):
        sample_settings = trainer_config.scale_sample(settings, len(table.dataframe.columns))
        profile, sample = profile_and_sample_table(table, sample_settings)
        details.append(f"{profile.row_count:,} rows, {len(profile.columns)} columns")
        learner = None
        if corrections and len(corrections.observed):
            learner = CorrectionLearner.from_corrections(table, corrections, profile)
        normalizer, alias_suggestions = _learn_normalizer(profile, sample, learner, user_rules, settings)
        user_rules = add_normalized_selectors(user_rules, normalizer)
        input_sample = sample
        profile, sample = _normalize_sample(profile, sample, normalizer, user_rules, settings)
        row_normalizer = _create_row_normalizer(profile, sample, normalizer, user_rules)
        votes = learner.learn_votes(profile, input_sample, row_normalizer) if learner else []
    from garf_spark.generation.rule_generator import RuleGenerator

    lhs_columns = find_columns_with_role(profile, ColumnRole.CATEGORY)
    rhs_columns = find_columns_with_role(profile, ColumnRole.CATEGORY, ColumnRole.MEASURE)
    generator = RuleGenerator(
        prefix_rows_with_tenant(sample.grouped, sample.tenant_columns),
        lhs_columns,
        rhs_columns,
        settings.seed,
        ablation.training_config,
        trainer_config,
        settings.checkpoints,
        settings.training_seconds,
    )
    with (
        progress.time_stage("train") as details,
        run_in_background(_start_python_worker, spark, trainer_config),
    ):
        if ablation.use_generator:
            generator.fit()
        details.append(str(trainer_config))
    with progress.time_stage("extract") as details:
        if ablation.use_generator:
            candidates = list(generator.propose_dependencies(spark))
        elif ablation.dependencies is not None:
            candidates = list(ablation.dependencies)
        else:
            candidates = _enumerate_dependencies(lhs_columns, rhs_columns)
        required_columns = set().union(*user_rules.required_columns_by_rhs.values())
        profile = enable_columns(profile, required_columns, table, settings)
        column_rules: tuple[Any, ...] = (*normalizer.rules, *alias_suggestions, *(rule for rule, _ in votes))
        plan, value_rules = plan_rules(
            profile,
            sample,
            candidates,
            user_rules,
            {rule.column for rule in column_rules if rule.support},
        )
        rewrite_rules = learn_rewrite_rules(profile, sample, plan, normalizer)
        rule_by_pair = {
            (rule.column, frozenset((rule.old_value, rule.new_value))): rule
            for rule in (*rewrite_rules, *alias_suggestions)
        }
        value_rules = replace(value_rules, rules=[*value_rules.rules, *rule_by_pair.values()])
        plan, value_rules = add_votes(plan, value_rules, votes)
        details.append(
            f"{len(plan.get_active_dependency_indices())} dependencies kept of {len(candidates)} proposed"
        )

    row_count = profile.row_count
    error_model = ErrorModel.create_empty(len(plan.columns), len(plan.dependencies))
    parameters = ModelParameters(
        plan,
        value_rules,
        error_model,
        row_count,
        ablation.use_cocleaning,
        normalizer=normalizer.select_columns(set(plan.get_used_columns())),
        counted_user_rules=plan.user_rules,
    )
    context = create_execution_context(spark, scratch, plan, row_count, config)
    loop = None
    rule_counts: BlockDataset = DriverBlockDataset(spark)
    batches: tuple[LearnedBatch, ...] = ()
    learned_keys = None
    if plan.column_groups:
        refine_rules = generator.refine_dependencies if ablation.use_generator else None
        loop = CocleaningLoop(context, settings, progress, refine_rules=refine_rules)
        with progress.time_stage("count"):
            identity_columns = create_identity_columns(table, plan, settings)
            tuples = aggregate_distinct_tuples(
                table.dataframe, plan, parameters.create_row_normalizer(), context, identity_columns
            )
            batches = (LearnedBatch.from_distinct_tuples(tuples, row_count),)
            learned_keys = collect_first_keys(tuples, row_count, settings, scratch)
            initial_counts = loop.compute_initial_counts(plan, tuples, row_count)
            error_model = initial_counts.estimate_error_model(value_rules, row_count)
            parameters = replace(parameters, error_model=error_model)
            if learner:
                parameters = learner.add_calibrations(context, parameters, initial_counts)
        parameters = loop.run_rounds(parameters, initial_counts)
        rule_counts = loop.get_rule_counts()
    model = FittedModel(
        settings=settings,
        parameters=parameters,
        rule_counts=rule_counts,
        partition_counts=context.partition_counts,
        batches=batches,
        generator_weights=generator.serialize_weights() if ablation.use_generator else b"",
        training_summary={
            "trainer": trainer_config.trainer,
            "workers": trainer_config.workers,
            "curves": generator.loss_curves,
        },
        learned_keys=learned_keys,
    )
    return model, ScoredTable(parameters.table_row_count, parameters.plan, loop)


def _learn_normalizer(
    profile: TableProfile,
    sample: TableSample,
    learner: CorrectionLearner | None,
    user_rules: UserRules,
    settings: Settings,
) -> tuple[Normalizer, list[RewriteRule]]:
    """Return the normalizer, and the aliases that the corrected rows of `learner` only suggest."""
    if not settings.normalize:
        return Normalizer(), []
    if learner is None:
        return learn_normalizer(profile, sample), []
    # These rewrites come first, so that the other rules move towards their formats.
    rewrites, alias_suggestions = learn_rewrites(learner.rows, profile, sample)
    normalizer = learn_normalizer(*_normalize_sample(profile, sample, rewrites, user_rules, settings))
    return merge_normalizers(rewrites, normalizer, learner.rows), alias_suggestions


def _create_row_normalizer(
    profile: TableProfile, sample: TableSample, normalizer: Normalizer, user_rules: UserRules
) -> RowNormalizer:
    column_names = [column.name for column in profile.columns]
    return RowNormalizer(normalizer, column_names, sample.tenant_columns, user_rules, user_rules)


def _normalize_sample(
    profile: TableProfile,
    sample: TableSample,
    normalizer: Normalizer,
    user_rules: UserRules,
    settings: Settings,
) -> tuple[TableProfile, TableSample]:
    """Return `profile` and `sample` for the values that are counted."""
    normalized = _create_row_normalizer(profile, sample, normalizer, user_rules).normalize_sample(sample)
    changed_columns = [
        column
        for column in normalizer.columns
        if not normalized.uniform[column].equals(sample.uniform[column])
    ]
    return update_profiles(profile, sample, normalized, changed_columns, settings), normalized


def _start_python_worker(spark: SparkSession, trainer_config: TrainerConfig) -> None:
    """Warm up a Python worker while the driver trains and a local Spark is idle. Later stages reuse it."""

    def import_stage_modules(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        import_module("garf_spark.generation.extraction")
        import_module("garf_spark.cocleaning.round")
        yield from batches

    if trainer_config == LOCAL_TRAINER and has_local_master(spark):
        spark.range(0, 1, 1, 1).mapInPandas(import_stage_modules, "id long").collect()


def _enumerate_dependencies(lhs_columns: list[int], rhs_columns: list[int]) -> list[Dependency]:
    """Return every dependency from one or two of `lhs_columns` to another of `rhs_columns`."""
    left_hand_sides = [lhs for size in (1, 2) for lhs in combinations(lhs_columns, size)]
    return [Dependency(lhs, rhs) for lhs in left_hand_sides for rhs in rhs_columns if rhs not in lhs]
