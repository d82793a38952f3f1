"""Compares a model that is learned from one half of a table and updated with the other against a full fit.

python -m benchmarks.halves --data PATH [--only hosp food]

Each model is applied to the whole dirty table. The halves are its first and its last rows.
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.quality_cases import list_public_cases
from benchmarks.quality_runner import QualityRunner
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from garf_spark.launch.session import open_spark_session
from garf_spark.workflows.scoring import score_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains pairs/")
    parser.add_argument("--only", nargs="+", default=["hosp", "food", "hospital", "facilities", "beers"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, open_spark_session([], 0) as spark:
        runner = QualityRunner(spark, Path(directory))
        for case in (case for case in list_public_cases(options.data) if case.name in options.only):
            dirty = runner.read_table(case.dirty_path)
            truth = runner.read_table(case.truth_path)
            predicate = f"{dirty.position_column} < {dirty.dataframe.count() // 2}"
            first_half_model = jobs.learn_model(dirty, Settings(where=predicate), Progress())
            models = {
                "whole": jobs.learn_model(dirty, Settings(), Progress()),
                "halves": jobs.update_model(
                    dirty, first_half_model, Settings(where=f"NOT ({predicate})"), Progress()
                ),
            }
            for name, model in models.items():
                with jobs.apply_model(dirty, model, Settings(), Progress()) as result:
                    cleaned = replace(dirty, dataframe=result.cleaned)
                    score = score_tables(dirty, cleaned, truth, exclude=case.unscored_columns)
                metrics = f"precision {score.precision:.3f}, recall {score.recall:.3f}, F1 {score.f1:.3f}"
                print(f"{case.name:12}{name:8}{metrics}", flush=True)


if __name__ == "__main__":
    main()
