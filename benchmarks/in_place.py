"""Repairs about 0.1% of a partitioned Delta table, all in one partition, and undoes the repair.

python -m benchmarks.in_place --rows 20_000_000

Fails if a file of another partition is rewritten, or if the undo does not restore the original rows.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from benchmarks.processes import LAUNCHER, format_stage_seconds, measure_command, run_in_subprocess
from benchmarks.scale import GENERATOR_OPTIONS, TableSpec
from benchmarks.synthetic_table import ERROR_RATE, TableGenerator
from garf_spark.lake.identifiers import DELTA, TableIdentifier
from garf_spark.launch.session import open_spark_session

PARTITION_COUNT = 20
# Slightly above 0.1%, since not every error can be repaired.
DIRTY_ROW_FRACTION = 0.00125


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--work", type=Path, help="an existing directory for the table; default: the temporary one"
    )
    options = parser.parse_args()
    if options.rows < 10_000:
        parser.error("--rows must be at least 10,000")
    with tempfile.TemporaryDirectory(dir=options.work, prefix="garf-in-place-") as directory:
        table_path = Path(directory, "table")
        output_directory = Path(directory, "output")
        run_in_subprocess(_write_table, table_path, options.rows)
        flags = ["--in-place", "--key", "id", "--where", "day = 0"]
        usage = measure_command(LAUNCHER, "--input", table_path, "--output", output_directory, *flags)
        summary = json.loads((output_directory / "summary.json").read_text())
        changed_count = summary["in_place"]["rows_changed"]
        print(
            f"clean: {usage}; changed {changed_count:,} rows, {changed_count / options.rows:.3%} of the table"
        )
        print(format_stage_seconds(output_directory))
        if not changed_count:
            raise SystemExit(f"No row was repaired with --rows {options.rows}. Increase --rows.")
        _check_rewritten_files(table_path, summary["in_place"]["version"])
        print(f"undo: {measure_command(LAUNCHER, 'undo', '--output', output_directory)}")
        undo_outcome = json.loads((output_directory / "undo/outcome.json").read_text())
        _check_rewritten_files(table_path, undo_outcome["version"])
        if not run_in_subprocess(_is_restored, table_path, options.rows):
            raise SystemExit("After the undo, the table differs from version 0.")
        print("  the table equals the original")


def _check_rewritten_files(table_path: Path, version: int) -> None:
    """Exit if the commit `version` adds or removes a file outside the first partition."""
    original_paths = _read_action_paths(table_path, 0, "add")
    added_paths = _read_action_paths(table_path, version, "add")
    removed_paths = _read_action_paths(table_path, version, "remove")
    unexpected_paths = [path for path in added_paths + removed_paths if not path.startswith("day=0/")]
    print(
        f"  rewrote {len(removed_paths)} of {len(original_paths)} files, "
        f"and changed {len(unexpected_paths)} in other partitions"
    )
    if unexpected_paths:
        raise SystemExit(f"Version {version} changed {unexpected_paths[0]}, which is outside day=0.")


def _read_action_paths(table_path: Path, version: int, action: str) -> list[str]:
    lines = (table_path / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return [entry[action]["path"] for entry in map(json.loads, lines) if action in entry]


def _open_delta_session(table_path: Path, row_count: int) -> AbstractContextManager[SparkSession]:
    return open_spark_session(
        GENERATOR_OPTIONS, TableSpec(row_count).size_bytes, [TableIdentifier(DELTA, str(table_path))]
    )


def _write_table(table_path: Path, row_count: int) -> None:
    with _open_delta_session(table_path, row_count) as spark:
        generator = TableGenerator(row_count)
        day = F.floor(F.col("id") * PARTITION_COUNT / row_count).cast("int")
        keeps_error = (day == 0) & (
            F.col("id") % round(ERROR_RATE / PARTITION_COUNT / DIRTY_ROW_FRACTION) == 0
        )
        fields = [
            F.when(keeps_error & (F.col("error_field") == index), F.col("error_value"))
            .otherwise(F.col("truth")[index])
            .alias(field.name)
            for index, field in enumerate(generator.fields)
        ]
        measures = [measure.alias(name) for name, measure in generator.measures.items()]
        rows = generator.add_ground_truth(generator.generate_ids(spark))
        rows = rows.select("id", *fields, *measures, day.alias("day"))
        rows.write.format("delta").partitionBy("day").save(str(table_path))


def _is_restored(table_path: Path, row_count: int) -> bool:
    with _open_delta_session(table_path, row_count) as spark:
        reader = spark.read.format("delta")
        current = reader.load(str(table_path))
        original = reader.option("versionAsOf", 0).load(str(table_path))
        checksum = "count(*)", "bit_xor(xxhash64(to_json(struct(*))))"
        return current.selectExpr(*checksum).first() == original.selectExpr(*checksum).first()


if __name__ == "__main__":
    main()
