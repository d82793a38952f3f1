"""Cleans and scores the tables of the quality benchmark."""

from __future__ import annotations

import random
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks.calibration import label_proposals
from benchmarks.quality_cases import QualityCase
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from garf_spark.engine.learning import AblationOptions
from garf_spark.execution.expressions import to_column, to_text_column
from garf_spark.execution.table import SparkTable
from garf_spark.formats.detection import open_source
from garf_spark.formats.listing import list_input_files
from garf_spark.workflows.scoring import RepairScore, is_same_ignoring_case_and_spacing, score_tables

MAX_LISTED_CHANGES = 200


@dataclass(frozen=True)
class CaseResult:
    score: RepairScore
    # Until the cleaned table is materialized, without reading and scoring.
    seconds: float
    # The result of `label_proposals`, if requested.
    proposals: pd.DataFrame | None
    # The numbers of cells that a second cleaning changes and reverts, if requested.
    rerun_counts: tuple[int, int] | None
    # The first applied changes, other than those of case or spacing, for inspection.
    changes: pd.DataFrame


class QualityRunner:
    """Runs cases in one session, and reads each file once.

    Args:
        spark: The session.
        scratch_directory: An existing directory for the readers' intermediate files.
        seed: The engine's seed, which also decides the column order.
        shuffle_columns: Whether to reorder the columns of each dirty table.
    """

    def __init__(
        self, spark: SparkSession, scratch_directory: Path, seed: int = 0, shuffle_columns: bool = False
    ) -> None:
        self._spark = spark
        self._scratch_directory = scratch_directory
        self._seed = seed
        self._shuffle_columns = shuffle_columns
        self._table_by_path: dict[Path, SparkTable] = {}

    def run_case(
        self, case: QualityCase, ablation: AblationOptions, calibrate: bool, rerun: bool
    ) -> CaseResult:
        """Clean and score one table.

        Args:
            case: The table and its truth.
            ablation: The components to disable.
            calibrate: Whether to label every proposal.
            rerun: Whether to clean the output a second time.
        """
        dirty = self.read_table(case.dirty_path)
        truth = self.read_table(case.truth_path)
        if self._shuffle_columns:
            dirty = _shuffle_column_order(dirty, self._seed)
        settings = Settings(seed=self._seed, min_probability=case.min_probability)
        start_time = time.perf_counter()
        with jobs.clean_table(dirty, settings, Progress(), ablation=ablation) as result:
            cleaned = replace(dirty, dataframe=result.cleaned.localCheckpoint())
            seconds = time.perf_counter() - start_time
            proposals = label_proposals(result.repairs, truth, case.unscored_columns) if calibrate else None
            is_respelling = is_same_ignoring_case_and_spacing(to_text_column("old_value"), F.col("new_value"))
            applied = result.repairs.where(F.col("applied") & ~is_respelling).limit(MAX_LISTED_CHANGES)
            changes = applied.select("row", "column", "old_value", "new_value", "change_type").toPandas()
        rerun_counts = None
        if rerun:
            with jobs.clean_table(cleaned, settings, Progress(), ablation=ablation) as result:
                # With the dirty table as the truth, a correct change is one that reverts the first run.
                rerun_score = score_tables(cleaned, replace(dirty, dataframe=result.cleaned), dirty)
            rerun_counts = (rerun_score.change_count + rerun_score.respelled_count, rerun_score.correct_count)
        score = score_tables(dirty, cleaned, truth, exclude=case.unscored_columns)
        return CaseResult(score, seconds, proposals, rerun_counts, changes)

    def read_table(self, path: Path) -> SparkTable:
        """Return the table in the file `path`, with a position column."""
        if path not in self._table_by_path:
            scratch_directory = self._scratch_directory / str(len(self._table_by_path))
            source = open_source(list_input_files(str(path)), Settings())
            self._table_by_path[path] = source.read_table(self._spark, str(scratch_directory))
        return self._table_by_path[path]


def _shuffle_column_order(table: SparkTable, seed: int) -> SparkTable:
    names = random.Random(seed).sample(table.dataframe.columns, len(table.dataframe.columns))
    return replace(table, dataframe=table.dataframe.select(*map(to_column, names)))
