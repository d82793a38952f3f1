"""One-line descriptions of Spark failures."""

import pytest

from garf_spark.core.error_reporting import describe_error

STACK_TRACE_TEMPLATE = (
    "An error occurred while calling o1.parquet.\n: org.apache.spark.SparkException: Job aborted.\n"
    "\tat org.apache.Some(Some.scala:1)\nCaused by: java.io.IOException: {}\n\tat a.B(B.java:2)"
)


@pytest.mark.parametrize(
    ("root_cause", "expected_prefix"),
    [
        ("closed", "The run failed: java.io.IOException: closed. "),
        ("No space left on device", "The disk is full."),
    ],
)
def test_java_stack_trace_is_reduced_to_its_root_cause(root_cause, expected_prefix):
    assert describe_error(RuntimeError(STACK_TRACE_TEMPLATE.format(root_cause))).startswith(expected_prefix)
