"""Measures time, memory and quality on a generated table, against a plain Spark copy of it.

python -m benchmarks.scale --rows 20_000_000 [--columns 60] [--half] [--jobs clean] [--no-score]

Each step runs in its own process, so that none inherits a warm JVM or another's memory. The I/O figures
are totals from the job's event log.

Quality is reported for all rows, and for the rows of customers whose number and name are both absent
from the job's uniform and grouped samples. Those samples are drawn again for this purpose.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from benchmarks.event_log import configure_event_log, measure_io
from benchmarks.processes import (
    LAUNCHER,
    format_run,
    measure_command,
    measure_copy,
    run_in_subprocess,
)
from benchmarks.synthetic_scoring import list_sampled_customers, score_cleaned_table
from benchmarks.synthetic_table import TableGenerator
from garf_spark.launch.session import open_spark_session
from garf_spark.launch.user_config import format_conf_options

# With the generator's many conditional expressions, subexpression elimination takes minutes, and
# whole-stage code generation produces methods that are too long for the JVM to compile.
GENERATOR_OPTIONS = format_conf_options(
    {"spark.sql.subexpressionElimination.enabled": "false", "spark.sql.codegen.wholeStage": "false"}
)
BYTES_PER_CELL = 6


@dataclass(frozen=True)
class TableSpec:
    """The arguments of `TableGenerator`. Unlike a generator, they need no Spark session."""

    row_count: int
    column_count: int = 10
    seed: int = 0
    has_skewed_customer: bool = False
    has_variants: bool = False

    @property
    def size_bytes(self) -> int:
        return self.row_count * self.column_count * BYTES_PER_CELL

    def get_or_generate(self, directory: Path, is_new_batch: bool = False) -> Path:
        """Return the path in `directory` of the table, or with `is_new_batch` of as many further rows."""
        suffix = (
            "-half" * self.has_skewed_customer + "-variants" * self.has_variants + "-fresh" * is_new_batch
        )
        path = directory.resolve() / f"{self.row_count}x{self.column_count}-seed{self.seed}{suffix}.parquet"
        if not (path / "_SUCCESS").exists():
            run_in_subprocess(_write_table, self, path, is_new_batch)
        return path


def main() -> None:
    options = _parse_arguments()
    spec = TableSpec(options.rows, options.columns, options.seed, options.half)
    with tempfile.TemporaryDirectory(dir=options.work, prefix="garf-scale-") as temporary_directory:
        directory = Path(temporary_directory)
        table_directory = options.tables or directory
        sampled_customers = set()
        if options.score:
            sampled_customers = run_in_subprocess(
                _sample_customers, spec, spec.get_or_generate(table_directory)
            )
        for job in ["clean", "apply"] if "apply" in options.jobs else ["clean"]:
            table_path = spec.get_or_generate(table_directory, is_new_batch=job == "apply")
            copy_usage = measure_copy(table_path, directory / "copy")
            shutil.rmtree(directory / "copy")
            print(f"\n{table_path.stem}\ncopy: {copy_usage}", flush=True)
            output_directory = directory / job
            event_directory = directory / f"{job}-events"
            model_flags = ["--model", str(directory / "clean/model")] if job == "apply" else []
            path_flags = ["--input", table_path, "--output", output_directory]
            usage = measure_command(
                LAUNCHER, job, *model_flags, *path_flags, *configure_event_log(event_directory)
            )
            print(format_run(job, usage, copy_usage, output_directory))
            print(f"  {measure_io(event_directory)}", flush=True)
            if options.score:
                report = run_in_subprocess(_score_output, spec, output_directory, sampled_customers)
                print(f"  {report}", flush=True)
            for name in ("cleaned.parquet", "repairs.parquet"):
                shutil.rmtree(output_directory / name)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=10, choices=[10, 60, 300])
    parser.add_argument("--half", action="store_true", help="one customer in half of the rows")
    parser.add_argument("--seed", type=int, default=0, help="the table's seed")
    parser.add_argument(
        "--jobs",
        nargs="+",
        choices=["clean", "apply"],
        default=["clean", "apply"],
        help="apply implies clean",
    )
    parser.add_argument("--no-score", dest="score", action="store_false", help="do not measure quality")
    parser.add_argument("--tables", type=Path, help="a directory that caches the generated tables")
    parser.add_argument(
        "--work", type=Path, help="an existing directory for outputs; default: the temporary one"
    )
    options = parser.parse_args()
    if options.rows < 1:
        parser.error("--rows must be at least 1")
    return options


def _write_table(spec: TableSpec, path: Path, is_new_batch: bool) -> None:
    with open_spark_session(GENERATOR_OPTIONS, spec.size_bytes) as spark:
        generator = TableGenerator(*astuple(spec))
        rows = generator.generate_table(generator.generate_ids(spark, is_new_batch))
        rows.write.mode("overwrite").parquet(str(path))


def _sample_customers(spec: TableSpec, table_path: Path) -> set[str]:
    with open_spark_session([], spec.size_bytes) as spark:
        return list_sampled_customers(spark.read.parquet(str(table_path)))


def _score_output(spec: TableSpec, output_directory: Path, sampled_customers: set[str]) -> str:
    with open_spark_session(GENERATOR_OPTIONS, spec.size_bytes) as spark:
        cleaned = spark.read.parquet(str(output_directory / "cleaned.parquet"))
        return str(score_cleaned_table(TableGenerator(*astuple(spec)), cleaned, sampled_customers))


if __name__ == "__main__":
    main()
