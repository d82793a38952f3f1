"""The Spark version to use for Iceberg. `python -m garf_spark.launch.iceberg_spark` prints it."""

from __future__ import annotations

# The newest Spark for which Iceberg publishes a runtime.
ICEBERG_SPARK_VERSION = "4.1.4"


def is_iceberg_supported(spark_version: str) -> bool:
    """Whether the minor release of `spark_version`, such as "4.3.0", is no newer than Iceberg's Spark."""
    return _parse_minor_release(spark_version) <= _parse_minor_release(ICEBERG_SPARK_VERSION)


def _parse_minor_release(spark_version: str) -> tuple[int, ...]:
    return tuple(map(int, spark_version.split(".")[:2]))


if __name__ == "__main__":
    print(ICEBERG_SPARK_VERSION)
