"""The part of `benchmarks.search` that needs Spark: the repairs that follow from each search."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from benchmarks.planted_table import PlantedTable
from benchmarks.quality_cases import QualityCase
from benchmarks.quality_runner import QualityRunner
from garf_spark.engine.learning import AblationOptions
from garf_spark.launch.session import open_spark_session
from garf_spark.rules.dependency import Dependency
from garf_spark.workflows.scoring import RepairCounts


def print_repair_scores(table: PlantedTable, found_by_strategy: Mapping[str, Collection[Dependency]]) -> None:
    """Clean `table` with default settings, and without the SeqGAN from each of `found_by_strategy`."""
    ablations = {"full system": AblationOptions()} | {
        strategy: AblationOptions(use_generator=False, dependencies=tuple(found))
        for strategy, found in found_by_strategy.items()
    }
    rhs_names = [table.clean.columns[dependency.rhs] for dependency in table.kind_by_dependency]
    with tempfile.TemporaryDirectory() as directory:
        case = QualityCase("planted", Path(directory, "dirty.csv"), Path(directory, "clean.csv"))
        table.dirty.to_csv(case.dirty_path, index=False)
        table.clean.to_csv(case.truth_path, index=False)
        with open_spark_session([], case.dirty_path.stat().st_size) as spark:
            runner = QualityRunner(spark, Path(directory))
            for name, ablation in ablations.items():
                score = runner.run_case(case, ablation, calibrate=False, rerun=False).score
                rhs_counts = [score.counts_by_column[rhs_name] for rhs_name in rhs_names]
                rhs_score = RepairCounts(
                    error_count=sum(counts.error_count for counts in rhs_counts),
                    change_count=sum(counts.change_count for counts in rhs_counts),
                    correct_count=sum(counts.correct_count for counts in rhs_counts),
                )
                print(
                    f"{name:12} F1 {rhs_score.f1:.3f} in the determined columns and {score.f1:.3f} in all, "
                    f"precision {score.precision:.3f}, harm {score.harm_count}",
                    flush=True,
                )
