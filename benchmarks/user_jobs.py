"""The programs that the benchmarks time, written as a user would write them.

spark-submit user_jobs.py JOB FORMAT INPUT OUTPUT [MODEL], where JOB is a key of JOBS.
"""

from __future__ import annotations

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

# What the author of the majority job knows about the generated table: right-hand columns by left-hand side.
DEPENDENCIES = {
    ("customer",): ("customer_name", "zip"),
    ("zip",): ("city", "state"),
    ("state", "product"): ("tax_class",),
}
BATCH_ROW_COUNT = 200_000


@dataclass(frozen=True)
class JobArguments:
    """The command line of a job."""

    table_format: str
    input_path: str
    output_directory: str
    model_path: str | None = None

    @property
    def scratch_directory(self) -> str:
        return f"{self.output_directory}-scratch"

    def write_table(self, rows: DataFrame, name: str = "cleaned") -> None:
        """Write `rows` in the input's format, as the entry `name` of the output directory."""
        path = f"{self.output_directory}/{name}.{self.table_format}"
        rows.write.format(self.table_format).option("header", True).save(path)

    def write_seconds(self, seconds_by_stage: dict[str, float]) -> None:
        """Store `seconds_by_stage` where the command line stores its own."""
        Path(self.output_directory, "summary.json").write_text(json.dumps({"seconds": seconds_by_stage}))


def copy_table(table: DataFrame, arguments: JobArguments) -> None:
    """Write `table` unchanged."""
    arguments.write_table(table)


def repair_by_majority(table: DataFrame, arguments: JobArguments) -> None:
    """Give each right-hand cell of DEPENDENCIES the mode of its group."""
    repaired = table
    for lhs, rhs_columns in DEPENDENCIES.items():
        modes = table.groupBy(*lhs).agg(*(F.mode(name).alias(f"mode_{name}") for name in rhs_columns))
        repaired = repaired.join(F.broadcast(modes), list(lhs), "left")
        repaired = repaired.withColumns({name: F.coalesce(f"mode_{name}", name) for name in rhs_columns})
    arguments.write_table(repaired.select(*table.columns))


def clean_dataframe(table: DataFrame, arguments: JobArguments) -> None:
    """Call `garf_spark.clean` with scratch files, and write both outputs."""
    import garf_spark

    with garf_spark.clean(table, scratch=arguments.scratch_directory) as result:
        start_time = time.perf_counter()
        arguments.write_table(result.cleaned)
        arguments.write_table(result.repairs, "repairs")
        arguments.write_seconds({**result.summary["seconds"], "write": time.perf_counter() - start_time})


def transform_dataframe(table: DataFrame, arguments: JobArguments) -> None:
    """Write the result of a saved model's `transform`."""
    import garf_spark

    start_time = time.perf_counter()
    cleaned = garf_spark.GarfModel.load(arguments.model_path).transform(table)
    return_time = time.perf_counter()
    arguments.write_table(cleaned)
    arguments.write_seconds(
        {"load and call": return_time - start_time, "write": time.perf_counter() - return_time}
    )


def apply_to_batch(table: DataFrame, arguments: JobArguments) -> None:
    """Call a saved model's `apply` on two batches. The second one shows the time in a warm session."""
    import garf_spark

    model = garf_spark.GarfModel.load(arguments.model_path, scratch=arguments.scratch_directory)
    first_id = table.first()["id"]
    seconds_by_stage = {}
    for index, stage in enumerate(("first batch", "second batch")):
        start_id = first_id + index * BATCH_ROW_COUNT
        start_time = time.perf_counter()
        with model.apply(
            table.where(F.col("id").between(start_id, start_id + BATCH_ROW_COUNT - 1))
        ) as result:
            arguments.write_table(result.cleaned, f"cleaned-{index}")
            arguments.write_table(result.repairs, f"repairs-{index}")
        seconds_by_stage[stage] = time.perf_counter() - start_time
    arguments.write_seconds(seconds_by_stage)


JOBS = {
    "copy": copy_table,
    "majority": repair_by_majority,
    "clean": clean_dataframe,
    "transform": transform_dataframe,
    "batch": apply_to_batch,
}


def main() -> None:
    job_name, *values = sys.argv[1:]
    arguments = JobArguments(*values)
    reader = SparkSession.builder.getOrCreate().read.format(arguments.table_format).option("header", True)
    JOBS[job_name](reader.load(arguments.input_path), arguments)


if __name__ == "__main__":
    main()
