"""Limits that decide where and in how many partitions a job runs. None of them changes its result."""

from __future__ import annotations

from dataclasses import dataclass, fields

from pyspark.sql import SparkSession

from garf_spark.core.errors import GarfError
from garf_spark.execution.spark_compat import get_conf

CONF_PREFIX = "spark.garf."


@dataclass(frozen=True)
class ExecutionConfig:
    """The execution limits of one job.

    Attributes:
        max_driver_rows: A table with more rows is processed by Spark tasks. For a smaller table, job
            scheduling would dominate the run time, so the same functions run on the driver.
        max_driver_partial_counts: The same limit for the number of rows times the number of dependencies,
            and for the cells that are compared with a reference table.
        max_driver_model_bytes: A saved pyspark.ml stage up to this size is loaded into driver memory.
        min_partition_bytes: A smaller partition is not split to occupy idle cores.
        max_partition_bytes: The worst-case size of a partition in a Python worker. None derives it from the
            session type.
        max_broadcast_bytes: Larger row updates are joined by a shuffle. None derives it from the driver heap.
        skewed_tuple_rows: The rows of a distinct tuple with more rows are spread over all partitions when
            they are joined with their proposals.
    """

    max_driver_rows: int = 250_000
    max_driver_partial_counts: int = 4_000_000
    max_driver_model_bytes: int = 32 << 20
    min_partition_bytes: int = 32 << 20
    max_partition_bytes: int | None = None
    max_broadcast_bytes: int | None = None
    skewed_tuple_rows: int = 200_000

    @classmethod
    def from_session(cls, spark: SparkSession) -> ExecutionConfig:
        """Read each field from its conf in `spark` (see `get_conf_name`). Unset fields keep their default."""
        overrides = {}
        for field in fields(cls):
            conf_name = get_conf_name(field.name)
            conf_value = get_conf(spark, conf_name)
            if conf_value is not None:
                # Partition sizes are divisors.
                minimum = 1 if field.name.endswith("_partition_bytes") else 0
                overrides[field.name] = _parse_limit(conf_name, conf_value, minimum)
        return cls(**overrides)

    def fits_on_driver(self, row_count: int, entries_per_row: int) -> bool:
        """Whether the driver may process `row_count` rows, each with `entries_per_row` counts or cells."""
        entry_count = row_count * entries_per_row
        return row_count <= self.max_driver_rows and entry_count <= self.max_driver_partial_counts


def get_conf_name(field_name: str) -> str:
    """Return the session conf for `field_name`: `max_driver_rows` is `spark.garf.maxDriverRows`."""
    first_word, *other_words = field_name.split("_")
    return CONF_PREFIX + first_word + "".join(word.capitalize() for word in other_words)


def _parse_limit(conf_name: str, conf_value: str, minimum: int) -> int:
    if not conf_value.isdecimal() or int(conf_value) < minimum:
        raise GarfError(
            f"The Spark conf {conf_name} is {conf_value!r}. "
            f"Set it to an integer of at least {minimum}, or unset it."
        )
    return int(conf_value)
