"""The engine's entry functions. Each opens scratch space, pins and flattens the input, and runs one job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from pyspark.sql import DataFrame

from garf_spark.cocleaning.user_rules.decision_totals import (
    describe_ineffective_decisions,
    list_decision_totals,
)
from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.corrections.loading import load_corrections
from garf_spark.counting.partition_sizing import create_execution_context
from garf_spark.engine.applying import score_batch
from garf_spark.engine.flattening import flatten_input
from garf_spark.engine.learning import NO_ABLATION, AblationOptions, fit_model
from garf_spark.engine.row_sources import RowSources
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.engine.unique_key import validate_scored_keys
from garf_spark.engine.updating import add_batch
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.scratch import ScratchSpace, retain_dataframe
from garf_spark.execution.snapshots.pinning import pin_snapshot
from garf_spark.execution.table import SparkTable
from garf_spark.findings.aggregation import collect_findings
from garf_spark.findings.finding import Finding
from garf_spark.findings.summary import summarize_findings
from garf_spark.model.fitted_model import FittedModel
from garf_spark.profiling.column_selection import validate_column_names
from garf_spark.profiling.skipped_columns import describe_skipped_columns
from garf_spark.quarantine.checks import summarize_checks, validate_stored_checks
from garf_spark.repair.audit import create_audit_table
from garf_spark.repair.finding_ids import FindingClassifier
from garf_spark.repair.plan import RepairPlan
from garf_spark.repair.row_proposals import RowProposer, include_columns
from garf_spark.repair.summary import create_summary

ModelT = TypeVar("ModelT")


@dataclass(frozen=True)
class CleaningResult(Generic[ModelT]):
    """The output of a job that repairs a table. Its DataFrames are lazy, and read `scratch` until `close`.

    Attributes:
        cleaned: The input with the applied changes.
        repairs: The audit table, with a row for each change and suggestion.
        model: The model that was learned or applied.
        summary: The content of summary.json.
        scratch: The intermediate data.
        cell_updates: The changed cells by row index, for the writers that patch a copy of the input files.
            None if no cell changed, or if the input has no row indices.
        finding_list: The findings, which group the rows of `repairs`.
        row_changes: The changed rows with their guards, if a MERGE will repair the table.
    """

    cleaned: DataFrame
    repairs: DataFrame
    model: ModelT
    summary: dict[str, Any]
    scratch: ScratchSpace = field(repr=False)
    cell_updates: DataFrame | None = field(default=None, repr=False)
    finding_list: Sequence[Finding] = field(default=(), repr=False)
    row_changes: DataFrame | None = field(default=None, repr=False)

    def close(self) -> None:
        """Delete the intermediate data. The DataFrames cannot be read afterwards."""
        self.scratch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def learn_model(table: SparkTable, settings: Settings, progress: Progress) -> FittedModel:
    """Learn a model, without repairing the table.

    Args:
        table: The dirty table. Only the rows that meet `settings.where` are read.
        settings: The job's settings.
        progress: Receives the duration of each stage.
    """
    config = _read_execution_config(table)
    with open_scratch(table, settings) as scratch:
        table, settings = flatten_input(pin_snapshot(_filter_rows(table, settings), scratch), settings)
        corrections = load_corrections(table, settings, is_learned_table=not settings.where)
        model, _ = fit_model(table, settings, progress, scratch, config, NO_ABLATION, corrections)
        scratch.close_when_unreferenced(model.rule_counts.frame)
        return model


def update_model(
    table: SparkTable, model: FittedModel, settings: Settings, progress: Progress
) -> FittedModel:
    """Return a copy of a model with the counts of new rows added.

    Args:
        table: The new rows. Only those that meet `settings.where` are read.
        model: The model to extend.
        settings: The job's settings.
        progress: Receives the duration of each stage.
    """
    if settings.corrections is not None:
        raise GarfError(
            "An update adds counts and learns no rules, so it cannot use corrections. "
            "Learn a new model with them, or leave them out."
        )
    config = _read_execution_config(table)
    with open_scratch(table, settings) as scratch:
        table = pin_snapshot(_filter_rows(table, settings), scratch)
        table, settings = flatten_input(table, settings, model)
        updated_model = add_batch(table, model, settings, progress, scratch, config)
        has_new_counts = updated_model.rule_counts is not model.rule_counts
        scratch.close_when_unreferenced(updated_model.rule_counts.frame if has_new_counts else None)
        return updated_model


def clean_table(
    table: SparkTable, settings: Settings, progress: Progress, ablation: AblationOptions = NO_ABLATION
) -> CleaningResult[FittedModel]:
    """Learn a model from a table, and repair that table.

    Args:
        table: The dirty table. All rows are evidence, and only those that meet `settings.where` may change.
        settings: The job's settings.
        progress: Receives the duration of each stage.
        ablation: The parts of the method to use.
    """
    # Reject an invalid condition before the expensive stages.
    table.parse_where_condition(settings.where)
    config = _read_execution_config(table)
    with open_scratch(table, settings) as scratch:
        table, settings = flatten_input(pin_snapshot(table, scratch), settings)
        sources = RowSources.load(table, settings, progress, scratch, config)
        model, scored_table = fit_model(
            table, settings, progress, scratch, config, ablation, sources.corrections
        )
        return _repair_table(table, model, scored_table, sources, settings, progress, scratch)


def apply_model(
    table: SparkTable,
    model: FittedModel,
    settings: Settings,
    progress: Progress,
    use_batch_evidence: bool = True,
) -> CleaningResult[FittedModel]:
    """Repair a table with the rules of a model, and report drift in the summary.

    Args:
        table: The dirty table. Only the rows that meet `settings.where` are scored.
        model: The model, which is not modified.
        settings: The job's settings.
        progress: Receives the duration of each stage.
        use_batch_evidence: Whether the counts of `table` are evidence too; see `score_batch`. If
            False, the row checks are not evaluated.
    """
    config = _read_execution_config(table)
    with open_scratch(table, settings) as scratch:
        table, settings = flatten_input(pin_snapshot(table, scratch), settings, model)
        sources = RowSources.load(table, settings, progress, scratch, config, model)
        if use_batch_evidence:
            validate_stored_checks(table.dataframe, model.parameters.plan.user_rules.row_checks)
        # The model's counts represent the other rows. Counting those again would mask drift in the new rows.
        scored_table, drift_summary = score_batch(
            _filter_rows(table, settings), model, settings, progress, scratch, config, use_batch_evidence
        )
        result = _repair_table(
            table, model, scored_table, sources, settings, progress, scratch, counts_checks=use_batch_evidence
        )
        result.summary["drift"] = drift_summary
        return result


def transform_table(
    table: SparkTable, model: FittedModel, settings: Settings, progress: Progress
) -> DataFrame:
    """Return the repaired rows, for a model that is too large to broadcast. Only its counts are evidence.

    A caller cannot close a DataFrame, so the scratch data lives as long as the result.

    Args:
        table: The dirty table.
        model: The model, which is not modified.
        settings: The job's settings.
        progress: Receives the duration of each stage.
    """
    result = apply_model(table, model, settings, progress, use_batch_evidence=False)
    result.scratch.close_when_unreferenced(result.cleaned)
    # Spark Connect frees a checkpoint itself, with the last DataFrame that reads it.
    retain_dataframe(result.cleaned if result.scratch.location else None)
    return result.cleaned


@contextmanager
def open_scratch(table: SparkTable, settings: Settings) -> Iterator[ScratchSpace]:
    """Yield scratch space at `settings.scratch` for a job on `table`. Close it only if the block raises."""
    if not table.is_pinned:
        # Before any row is read: Spark cannot materialize two columns whose names differ only in case.
        validate_column_names(table.columns)
    scratch = ScratchSpace(table.dataframe.sparkSession, settings.scratch)
    try:
        yield scratch
    except BaseException as error:
        scratch.close()
        if "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in str(error):
            raise GarfError(
                "An executor was lost with this run's intermediate data. "
                'Run again with scratch="directory", on storage that all executors can reach.'
            ) from error
        raise


def _read_execution_config(table: SparkTable) -> ExecutionConfig:
    return ExecutionConfig.from_session(table.dataframe.sparkSession)


def _filter_rows(table: SparkTable, settings: Settings) -> SparkTable:
    """Return the rows of `table` that meet `settings.where`."""
    if not settings.where:
        return table
    return replace(table, dataframe=table.dataframe.where(table.parse_where_condition(settings.where)))


def _create_repair_plan(
    table: SparkTable,
    model: FittedModel,
    scored_table: ScoredTable,
    proposers: Sequence[RowProposer],
    settings: Settings,
    progress: Progress,
    scratch: ScratchSpace,
) -> RepairPlan:
    spark = table.dataframe.sparkSession
    plan = scored_table.plan
    loop = scored_table.loop if scored_table.loop and scored_table.loop.totals.proposal_count else None
    if not loop and not proposers:
        return RepairPlan.create_empty(spark, plan)
    config = _read_execution_config(table)
    context = (
        loop.context
        if loop
        else create_execution_context(spark, scratch, plan, scored_table.row_count, config)
    )
    # A row's repairs depend only on the groups that have proposals, so no other column is read or hashed.
    plan = plan.select_column_groups(loop.totals.column_groups if loop else ())
    if proposers:
        plan = include_columns(plan, table, [name for source in proposers for name in source.column_names])
    with progress.time_stage("repair"):
        rows = _filter_rows(table, settings)
        classifier = FindingClassifier.from_parameters(model.parameters, plan)
        return RepairPlan.from_proposals(rows, classifier, context, loop, proposers, settings)


def _repair_table(
    table: SparkTable,
    model: FittedModel,
    scored_table: ScoredTable,
    sources: RowSources,
    settings: Settings,
    progress: Progress,
    scratch: ScratchSpace,
    counts_checks: bool = True,
) -> CleaningResult[FittedModel]:
    if settings.in_place:
        validate_scored_keys(table, scored_table, settings)
    proposers = sources.create_proposers(_filter_rows(table, settings), model, scored_table)
    repair_plan = _create_repair_plan(table, model, scored_table, proposers, settings, progress, scratch)
    # A proposer may change a column that the model lacks.
    run_plan = replace(model.parameters.plan, columns=repair_plan.dependency_plan.columns)
    run_model = replace(model, parameters=replace(model.parameters, plan=run_plan))
    summary = create_summary(table, run_model, scored_table.row_count, repair_plan.column_totals, settings)
    classifier = FindingClassifier.from_parameters(model.parameters, repair_plan.dependency_plan)
    findings = collect_findings(repair_plan.audit_blocks, repair_plan.partition_count, classifier)
    summary |= summarize_findings(findings)
    if decisions := scored_table.plan.user_rules.decisions:
        summary["decisions"] = list_decision_totals(decisions, repair_plan.decision_totals)
        summary["notes"] += describe_ineffective_decisions(summary["decisions"])
    sources.extend_summary(summary, model)
    round_count = len(scored_table.loop.rounds) if scored_table.loop else 0
    summary.update(rounds=round_count, seconds=progress.seconds_by_stage)
    if table.field_paths:
        summary["struct_fields"] = {name: list(path) for name, path in table.field_paths.items()}
    summary["notes"] += describe_skipped_columns(table, model.parameters.plan.columns, settings)
    has_row_indices = table.position_column or table.row_locator
    cell_updates = (
        repair_plan.get_cell_updates() if repair_plan.changed_cell_counts and has_row_indices else None
    )
    cleaned = repair_plan.apply_repairs(table, settings.where)
    repairs = create_audit_table(repair_plan.audit_blocks)
    checks = scored_table.plan.user_rules.row_checks if counts_checks else ()
    summary["checks"] = summarize_checks(cleaned, repairs, summary, checks, progress)
    summary |= progress.describe_run(settings.run_id)
    row_changes = repair_plan.get_row_changes() if settings.in_place else None
    return CleaningResult(cleaned, repairs, model, summary, scratch, cell_updates, findings, row_changes)
