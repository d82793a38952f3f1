"""Measures what a large reference table adds to `garf clean`, against a plain Spark copy of the input.

python -m benchmarks.reference --rows 20_000_000 --reference-rows 5_000_000 [--no-score]

The reference has the true name, zip, city and state of each customer of the generated table, and of further
customers. Each step runs in its own process.
"""

from __future__ import annotations

import argparse
import re
import shutil
import tempfile
import threading
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from pyspark.sql import Column
from pyspark.sql import functions as F

from benchmarks.processes import (
    POLL_SECONDS,
    ResourceUsage,
    format_run,
    measure_clean,
    measure_copy,
    run_in_subprocess,
)
from benchmarks.scale import GENERATOR_OPTIONS, TableSpec
from benchmarks.synthetic_scoring import score_cleaned_table
from benchmarks.synthetic_table import TableGenerator
from garf_spark.launch.session import open_spark_session

REFERENCE_COLUMNS = ("customer", "customer_name", "zip", "city", "state")


class CustomerGenerator(TableGenerator):
    """Generates the row of the customer whose index is `id`."""

    def _draw_skewed_index(self, salt: str, bound: int, exponent: int) -> Column:
        return F.col("id") if salt == "customer" else super()._draw_skewed_index(salt, bound, exponent)


def main() -> None:
    options = _parse_arguments()
    spec = TableSpec(options.rows)
    with tempfile.TemporaryDirectory(dir=options.work, prefix="garf-reference-") as temporary_directory:
        directory = Path(temporary_directory)
        table_path = spec.get_or_generate(options.tables or directory)
        reference_path = directory / "customers.parquet"
        run_in_subprocess(_write_reference, spec, options.reference_rows, reference_path)
        copy_usage = measure_copy(table_path, directory / "copy")
        shutil.rmtree(directory / "copy")
        print(f"{table_path.stem}, {options.reference_rows:,} reference rows\ncopy: {copy_usage}", flush=True)
        seconds = []
        for label, flags in (("clean", []), ("clean --reference", ["--reference", str(reference_path)])):
            output_directory = directory / "output"
            usage, driver_bytes = _measure_with_driver_memory(table_path, output_directory, flags)
            seconds.append(usage.seconds)
            print(format_run(label, usage, copy_usage, output_directory))
            print(f"  peak memory of the Python driver: {driver_bytes / 1e6:,.0f} MB", flush=True)
            if options.score:
                print(f"  {run_in_subprocess(_score_output, spec, output_directory)}", flush=True)
            shutil.rmtree(output_directory)
        added_seconds = seconds[1] - seconds[0]
        print(f"The reference adds {added_seconds:.1f} s, {added_seconds / copy_usage.seconds:.2f} copies.")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--reference-rows", type=int, default=250_000, help="at least a tenth of --rows")
    parser.add_argument("--no-score", dest="score", action="store_false", help="do not measure quality")
    parser.add_argument("--tables", type=Path, help="a directory that caches the generated input")
    parser.add_argument(
        "--work", type=Path, help="an existing directory for outputs; default: the temporary one"
    )
    options = parser.parse_args()
    if not 0 < options.rows <= 10 * options.reference_rows:
        parser.error("--rows must be from 1 to ten times --reference-rows, which then has every customer")
    return options


def _measure_with_driver_memory(
    table_path: Path, output_directory: Path, flags: list[str]
) -> tuple[ResourceUsage, int]:
    """Return the result of `measure_clean`, and the peak resident bytes of the job's Python driver."""
    samples = [0]
    stop_event = threading.Event()

    def poll_memory() -> None:
        while not stop_event.wait(4 * POLL_SECONDS):
            for process_directory in Path("/proc").glob("[0-9]*"):
                # The process may exit at any time.
                with suppress(OSError):
                    program, *arguments = (process_directory / "cmdline").read_text().split("\0")
                    if "python" in Path(program).name and str(output_directory) in arguments:
                        status = (process_directory / "status").read_text()
                        samples.extend(1024 * int(size) for size in re.findall(r"VmHWM:\s+(\d+)", status))

    threading.Thread(target=poll_memory, daemon=True).start()
    try:
        return measure_clean(table_path, output_directory, *flags), max(samples)
    finally:
        stop_event.set()


def _write_reference(spec: TableSpec, row_count: int, path: Path) -> None:
    with open_spark_session(GENERATOR_OPTIONS, spec.size_bytes) as spark:
        fields = [
            field for field in CustomerGenerator(*astuple(spec)).fields if field.name in REFERENCE_COLUMNS
        ]
        indices = spark.range(row_count).select(*(field.value_index.alias(field.name) for field in fields))
        rows = indices.select(*(field.format_value(F.col(field.name)).alias(field.name) for field in fields))
        rows.write.parquet(str(path))


def _score_output(spec: TableSpec, output_directory: Path) -> str:
    with open_spark_session(GENERATOR_OPTIONS, spec.size_bytes) as spark:
        cleaned = spark.read.parquet(str(output_directory / "cleaned.parquet"))
        return str(score_cleaned_table(TableGenerator(*astuple(spec)), cleaned, set()))


if __name__ == "__main__":
    main()
