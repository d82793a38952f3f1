"""Measures the whole-process time of ./spark-submit.sh on a table, against a spark-submit that copies it.

python -m benchmarks.timing TABLE [--repeats 3] [flags for the job]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks.processes import format_run, measure_clean, measure_copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, help="a CSV file, or a Parquet file or directory")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each; the median is reported")
    options, flags = parser.parse_known_args()
    if not options.table.exists():
        parser.error(f"the table {options.table} does not exist")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")

    with tempfile.TemporaryDirectory() as directory:
        copy_usages = []
        clean_runs = []
        # Interleaved, so that a change in the machine's load affects both.
        for index in range(options.repeats):
            copy_usage = measure_copy(options.table, Path(directory, f"copy{index}"))
            output_directory = Path(directory, f"clean{index}")
            usage = measure_clean(options.table, output_directory, *flags)
            print(f"run {index + 1}: copy {copy_usage.seconds:.1f} s, clean {usage.seconds:.1f} s")
            copy_usages.append(copy_usage)
            clean_runs.append((usage, output_directory))
        median_index = options.repeats // 2
        copy_usage = sorted(copy_usages, key=lambda usage: usage.seconds)[median_index]
        usage, output_directory = sorted(clean_runs, key=lambda run: run[0].seconds)[median_index]
        print(f"copy: {copy_usage}")
        print(format_run("clean", usage, copy_usage, output_directory))


if __name__ == "__main__":
    main()
