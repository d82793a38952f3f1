"""Benchmarks `garf prepare` on the tables house_prices.csv and titanic.csv of a directory.

python -m benchmarks.prepare time DIRECTORY      whole runs with the default settings
python -m benchmarks.prepare scores DIRECTORY    the score recovered from errors, against random search
python -m benchmarks.prepare apply               a fitted pipeline on 10 million generated rows
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.prepare_scores import fit_pipeline, print_recovered_scores
from benchmarks.processes import ResourceUsage, measure_command
from garf_spark.launch.session import open_spark_session
from garf_spark.preparing.options import SearchOptions
from garf_spark.preparing.pipeline_format import save_pipeline

TARGET_BY_TABLE = {"titanic": "Survived", "house_prices": "SalePrice"}
ROWS_PER_FILE = 500_000


def _run_prepare(
    input_path: Path, output_directory: Path, *flags: str | Path
) -> tuple[ResourceUsage, dict[str, Any]]:
    usage = measure_command(
        sys.executable,
        "-m",
        "garf_spark",
        "prepare",
        "--input",
        input_path,
        "--output",
        output_directory,
        *flags,
    )
    return usage, json.loads((output_directory / "summary.json").read_text())


def _time_searches(data_directory: Path, table_names: list[str], work_directory: Path) -> None:
    for name in table_names:
        usage, summary = _run_prepare(
            data_directory / f"{name}.csv", work_directory / name, "--target", TARGET_BY_TABLE[name]
        )
        print(
            f"{name}: {usage}; {summary['trials']} trials; {summary['pipeline'] or 'baseline'} scores "
            f"{summary['test_score']:.4f} against {summary['baseline_test_score']:.4f} "
            f"(standard error {summary['gain_standard_error']:.4f})",
            summary["seconds"],
            *summary["notes"],
            sep="\n  ",
            flush=True,
        )


def _generate_table(row_count: int, seed: int) -> pa.Table:
    """Generate six correlated numbers with blanks and outliers, two categories, a target, 2% duplicates."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(row_count, 1)) + 0.5 * rng.normal(size=(row_count, 6))
    target = features @ np.arange(1, 7) + rng.normal(size=row_count)
    features[rng.random(features.shape) < 0.02] *= 100
    columns = {
        f"x{index}": pa.array(values.round(4), mask=rng.random(row_count) < 0.1)
        for index, values in enumerate(features.T)
    }
    for name, category_count in (("region", 12), ("kind", 4)):
        categories = pa.array([f"{name} {index}" for index in range(category_count)])
        columns[name] = categories.take(rng.integers(category_count, size=row_count))
    duplicate_count = row_count // 50
    row_indices = np.arange(row_count)
    row_indices[:duplicate_count] = rng.integers(duplicate_count, row_count, duplicate_count)
    return pa.table({**columns, "y": target}).take(row_indices)


def _time_apply(row_count: int, work_directory: Path) -> None:
    """Time a fixed pipeline, so that every run has the same steps, one of which shuffles."""
    table_directory = work_directory / "table"
    pipeline_directory = work_directory / "pipeline"
    table_directory.mkdir()
    for file_index, start in enumerate(range(0, row_count, ROWS_PER_FILE)):
        rows = _generate_table(min(ROWS_PER_FILE, row_count - start), seed=file_index)
        pq.write_table(rows, table_directory / f"{file_index}.parquet")
    steps = ("exact_duplicates", "iqr", "mice", "scale_zscore")
    texts = _generate_table(10_000, seed=0).to_pandas().astype(object).fillna("").astype(str)
    save_pipeline(fit_pipeline(texts, "y", steps), str(pipeline_directory), overwrite=False)
    for name, flags in (("new rows", []), ("dropping rows", ["--drop-rows"])):
        output_directory = work_directory / name
        usage, summary = _run_prepare(
            table_directory, output_directory, "--pipeline", pipeline_directory, *flags
        )
        output_values = pq.ParquetDataset(output_directory / summary["prepared"]).read(["x0"])["x0"]
        assert len(output_values) == summary["prepared_rows"] and not output_values.null_count
        print(f"{' > '.join(steps)}, {name}: {usage}; {row_count:,} rows in, {len(output_values):,} out")
        print(" ", summary["seconds"], flush=True)


def _compare_scores(options: argparse.Namespace) -> None:
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with nullcontext() if "garf" in options.skip else open_spark_session([], 0) as spark:
        for name in options.tables:
            search_options = SearchOptions(TARGET_BY_TABLE[name], skip=options.skip, trials=options.trials)
            path = options.directory / f"{name}.csv"
            print_recovered_scores(path, search_options, seeds, options.rate, options.random, spark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["time", "scores", "apply"])
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--tables", nargs="+", choices=list(TARGET_BY_TABLE), default=list(TARGET_BY_TABLE))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--trials", type=int, default=48)
    parser.add_argument(
        "--rate", type=float, help="fraction of cells to corrupt; default: the lowest with a significant loss"
    )
    parser.add_argument(
        "--skip", nargs="+", default=[], help="tasks to exclude; without garf, Spark is not started"
    )
    parser.add_argument("--random", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    if options.benchmark != "apply" and not options.directory:
        parser.error(f"{options.benchmark} requires the directory of the tables")
    with tempfile.TemporaryDirectory() as work_directory:
        if options.benchmark == "time":
            _time_searches(options.directory, options.tables, Path(work_directory))
        elif options.benchmark == "apply":
            _time_apply(options.rows, Path(work_directory))
        else:
            _compare_scores(options)


if __name__ == "__main__":
    main()
