"""The inputs of a job that speak about single rows: reference tables and corrections."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.corrections.given_rows import CorrectionProposer, Corrections
from garf_spark.corrections.loading import load_corrections
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.context import ExecutionContext
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.model.fitted_model import FittedModel
from garf_spark.reference.loading import ReferenceTable, load_references
from garf_spark.reference.proposer import ReferenceProposer
from garf_spark.repair.cell_rules import CellRuleProposer
from garf_spark.repair.row_proposals import RowProposer
from garf_spark.rules.references import ReferenceMapping


@dataclass
class RowSources:
    """The validated side tables of one job, with its `settings` and `progress`."""

    settings: Settings
    progress: Progress
    corrections: Corrections | None
    references: list[ReferenceTable]
    _reference_proposers: list[ReferenceProposer] = field(default_factory=list)
    _unused_mappings: Sequence[ReferenceMapping] = ()

    @classmethod
    def load(
        cls,
        table: SparkTable,
        settings: Settings,
        progress: Progress,
        scratch: ScratchSpace,
        config: ExecutionConfig,
        model: FittedModel | None = None,
    ) -> RowSources:
        """Read and validate the side tables, before the job's other stages.

        Args:
            table: The pinned and flattened input.
            settings: The job's settings.
            progress: Receives the duration of each stage.
            scratch: Where stage results are materialized.
            config: The execution limits.
            model: The model that the job applies, if any.
        """
        corrections = load_corrections(table, settings, is_learned_table=model is None)
        if not settings.reference:
            return cls(settings, progress, corrections, [])
        context = ExecutionContext(table.dataframe.sparkSession, scratch, config, True, (1,), 1)
        with progress.time_stage("read reference"):
            plan = model.parameters.plan if model else None
            return cls(settings, progress, corrections, load_references(table, settings, plan, context))

    def create_proposers(
        self, rows: SparkTable, model: FittedModel, scored_table: ScoredTable
    ) -> list[RowProposer]:
        """Return the proposers for the `rows` that may change, once `model` has produced `scored_table`."""
        proposers: list[RowProposer] = []
        if scored_table.plan.user_rules.cell_rules:
            proposers.append(CellRuleProposer(scored_table.plan))
        if self.corrections and len(self.corrections.corrected):
            proposers.append(CorrectionProposer(self.corrections, rows))
        if not self.references:
            self._unused_mappings = scored_table.plan.user_rules.references
            return proposers
        with self.progress.time_stage("join reference"):
            self._reference_proposers = [
                ReferenceProposer(reference, rows, scored_table.row_count, model, self.settings)
                for reference in self.references
            ]
        # A later proposer supersedes an earlier one, and the first reference table has precedence.
        return [*proposers, *reversed(self._reference_proposers)]

    def extend_summary(self, summary: dict[str, Any], model: FittedModel) -> None:
        """Add the entries and notes of the side tables to the `summary` of a run with `model`."""
        if self.corrections:
            self.corrections.extend_summary(summary, model)
        for proposer in self._reference_proposers:
            proposer.extend_summary(summary)
        summary["notes"] += [
            f"The rules map the reference table {name}, which this run did not use. Give it with --reference."
            for name in dict.fromkeys(mapping.table for mapping in self._unused_mappings)
        ]
