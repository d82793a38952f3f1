"""Overrides of `ExecutionConfig` for jobs that a test starts through the public API."""

from contextlib import contextmanager

from garf_spark.execution.config import ExecutionConfig, get_conf_name


@contextmanager
def override_execution_config(spark, **limits):
    """Set the fields `limits` of `ExecutionConfig` as confs of `spark`, and restore the confs on exit."""
    # Raises TypeError for a misspelled field.
    ExecutionConfig(**limits)
    confs = {get_conf_name(field_name): str(limit) for field_name, limit in limits.items()}
    previous_values = {name: spark.conf.get(name, None) for name in confs}
    for name, value in confs.items():
        spark.conf.set(name, value)
    try:
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                spark.conf.unset(name)
            else:
                spark.conf.set(name, value)


def force_distributed_execution(spark, max_partition_bytes=1 << 20, **limits):
    """Process even a small table in Spark tasks, in several partitions, with every repeated tuple skewed."""
    return override_execution_config(
        spark,
        max_driver_rows=0,
        min_partition_bytes=1 << 10,
        max_partition_bytes=max_partition_bytes,
        skewed_tuple_rows=1,
        **limits,
    )
