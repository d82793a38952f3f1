"""Measures how the recall of dependencies grows with the workers, on a table of rare multi-column rules.

python -m benchmarks.growth [--workers 1 2 4] [--rows 200000]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.generation.rule_generator import RuleGenerator
from garf_spark.launch.session import open_spark_session
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.rules.dependency import Dependency
from garf_spark.training.trainer_selection import select_trainer

LHS_COLUMN_COUNT = 10
DEPENDENCY_COUNT = 16
RHS_DISTINCT_COUNT = 20
NOISE_RATE = 0.05


def generate_table(row_count: int) -> tuple[pd.DataFrame, set[Dependency]]:
    """Return a noisy table of `row_count` rows, and its minimal dependencies on two or three columns.

    The left-hand columns have 100 to 20,000 values, so a combination of them seldom repeats.
    """
    rng = np.random.default_rng(0)
    distinct_counts = np.geomspace(100, 20_000, LHS_COLUMN_COUNT).astype(int)
    columns = [rng.integers(distinct_count, size=row_count) for distinct_count in distinct_counts]
    dependencies = set()
    for index in range(DEPENDENCY_COUNT):
        if index % 2:
            lhs = sorted(rng.choice(range(LHS_COLUMN_COUNT // 2), 3, replace=False).tolist())
        else:
            lhs = sorted(
                rng.choice(range(LHS_COLUMN_COUNT // 2, LHS_COLUMN_COUNT), 2, replace=False).tolist()
            )
        terms = (
            rng.integers(RHS_DISTINCT_COUNT, size=distinct_counts[column])[columns[column]] for column in lhs
        )
        values = sum(terms) % RHS_DISTINCT_COUNT
        dependencies.add(Dependency(tuple(lhs), len(columns)))
        is_noise = rng.random(row_count) < NOISE_RATE
        columns.append(np.where(is_noise, rng.integers(RHS_DISTINCT_COUNT, size=row_count), values))
    return pd.DataFrame({f"c{index:02}": cells for index, cells in enumerate(columns)}), dependencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--rows", type=int, default=200_000)
    options = parser.parse_args()
    frame, dependencies = generate_table(options.rows)
    columns = range(frame.shape[1])
    master = f"local[{max(options.workers)}]"
    with (
        tempfile.TemporaryDirectory() as directory,
        open_spark_session(["--master", master], 1 << 26) as spark,
    ):
        path = Path(directory, "table.parquet")
        frame.to_parquet(path)
        table = SparkTable(spark.read.parquet(path.as_uri()))
        for worker_count in options.workers:
            settings = Settings(trainer="torch" if worker_count > 1 else "local", workers=worker_count)
            trainer_config = select_trainer(spark, settings)
            _, sample = profile_and_sample_table(table, trainer_config.scale_sample(settings, len(columns)))
            generator = RuleGenerator(sample.grouped, columns, columns, 0, trainer_config=trainer_config)
            recalled = dependencies & generator.propose_dependencies(spark).keys()
            print(
                f"{worker_count} workers: {len(sample.grouped):,} rows, "
                f"{generator.config.generator_units} units, "
                f"{len(recalled)} of {len(dependencies)} dependencies proposed"
            )


if __name__ == "__main__":
    main()
