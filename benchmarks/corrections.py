"""Measures what a few random corrected rows add on the public tables. All columns are scored.

python -m benchmarks.corrections --data PATH [--only flights beers] [--rows 20] [--seeds 5]
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

from benchmarks.quality_cases import list_public_cases
from benchmarks.quality_runner import QualityRunner
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs
from garf_spark.execution.table import SparkTable
from garf_spark.launch.session import open_spark_session
from garf_spark.workflows.scoring import RepairScore, score_tables

TABLE_NAMES = (
    *("flights", "beers", "hospital", "facilities", "tax"),
    *(f"{name}{variant}" for name in ("hosp", "food") for variant in ("", "/dirty50", "/dirty90")),
)
# The sources of `flights` conflict so often that few changes reach the default threshold.
MIN_PROBABILITY_BY_TABLE = {"flights": 0.5}
HEADER = f"{'table':12} corrected  wrong  precision  recall     F1  min F1  harm"


def main() -> None:
    options = _parse_arguments()
    case_by_name = {case.name: case for case in list_public_cases(options.data)}
    with tempfile.TemporaryDirectory() as directory, open_spark_session([], 0) as spark:
        runner = QualityRunner(spark, Path(directory))
        print(HEADER)
        for name in options.only:
            paths = [case_by_name[name].dirty_path, case_by_name[name].truth_path]
            tables = [runner.read_table(path) for path in paths]
            dirty, truth = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)
            settings = Settings(
                min_probability=MIN_PROBABILITY_BY_TABLE.get(name, Settings().min_probability)
            )
            _print_scores(name, 0, 0, [_score_run(*tables, settings)])
            for wrong_count in dict.fromkeys((0, options.wrong_rows)):
                scores = []
                for seed in range(options.seeds):
                    path = Path(directory) / "corrections.csv"
                    draw_corrections(dirty, truth, options.rows, wrong_count, seed).to_csv(
                        path, index_label="position"
                    )
                    scores.append(_score_run(*tables, replace(settings, corrections=str(path))))
                _print_scores(name, options.rows, wrong_count, scores)


def draw_corrections(
    dirty: pd.DataFrame, truth: pd.DataFrame, row_count: int, wrong_count: int, seed: int
) -> pd.DataFrame:
    """Return random rows of the truth, indexed by position.

    Args:
        dirty: The table with errors.
        truth: The same rows without errors.
        row_count: The number of rows.
        wrong_count: The number of those that are wrong. In turn, a row keeps its errors or has the values of
            another row.
        seed: The seed of the draw. The rows do not depend on `wrong_count`.
    """
    generator = np.random.default_rng(seed)
    rows = truth.iloc[generator.choice(len(truth), row_count, replace=False)].copy()
    has_errors = (dirty.loc[rows.index] != rows).any(axis=1)
    for index, position in enumerate(
        has_errors.sort_values(ascending=False, kind="stable").index[:wrong_count]
    ):
        rows.loc[position] = truth.iloc[generator.integers(len(truth))] if index % 2 else dirty.loc[position]
    return rows


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the directory that contains pairs/")
    parser.add_argument(
        "--only", nargs="+", choices=TABLE_NAMES, default=TABLE_NAMES, help="the tables to run"
    )
    parser.add_argument("--rows", type=int, default=20, help="corrected rows in each run")
    parser.add_argument("--wrong-rows", type=int, default=2, help="wrong rows among them, in a second series")
    parser.add_argument("--seeds", type=int, default=5, help="runs in each series")
    return parser.parse_args()


def _score_run(dirty: SparkTable, truth: SparkTable, settings: Settings) -> RepairScore:
    with jobs.clean_table(dirty, settings, Progress()) as result:
        return score_tables(dirty, replace(dirty, dataframe=result.cleaned.localCheckpoint()), truth)


def _print_scores(name: str, row_count: int, wrong_count: int, scores: list[RepairScore]) -> None:
    precision, recall, f1, harm = (
        mean(getattr(score, metric) for score in scores)
        for metric in ("precision", "recall", "f1", "harm_count")
    )
    min_f1 = min(score.f1 for score in scores)
    metrics = f"{precision:11.3f}{recall:8.3f}{f1:7.3f}{min_f1:8.3f}{harm:6.0f}"
    print(f"{name:12}{row_count:10}{wrong_count:7}{metrics}", flush=True)


if __name__ == "__main__":
    main()
