"""The Python half of spark-submit.sh: validate the arguments, then exec spark-submit with garf's defaults."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from garf_spark.commands.cleaning import build_job_arguments
from garf_spark.commands.parser import parse_arguments
from garf_spark.lake.identifiers import ICEBERG
from garf_spark.launch.iceberg_spark import ICEBERG_SPARK_VERSION
from garf_spark.launch.lake_jars import detect_lake_formats
from garf_spark.launch.session import build_submit_options, filter_java_warnings
from garf_spark.launch.user_config import read_user_config, split_spark_options
from garf_spark.training.install_horovod import ensure_horovod_installed
from garf_spark.workflows.job import JobArguments
from garf_spark.workflows.session import (
    SparkRequirements,
    estimate_job_requirements,
    estimate_spark_requirements,
    estimate_undo_requirements,
)
from garf_spark.workflows.validation import validate_learning_paths, validate_repair_paths

# Each has a script in jobs/.
JOB_NAMES = ("clean", "learn", "apply", "undo", "prepare")
_PATH_VALIDATOR_BY_JOB: dict[str, Callable[[JobArguments], object]] = {
    "clean": validate_repair_paths,
    "learn": validate_learning_paths,
    "apply": validate_repair_paths,
}


def exec_spark_submit(checkout: str, arguments: Sequence[str]) -> None:
    """Replace this process with spark-submit.

    Args:
        checkout: The repository root, which contains jobs/ and spark-submit.sh.
        arguments: The arguments of spark-submit.sh: a job name (by default clean), its options, and Spark's.
    """
    spark_options, job_arguments = split_spark_options(arguments)
    job_name = job_arguments.pop(0) if job_arguments and job_arguments[0] in JOB_NAMES else "clean"
    options = parse_arguments([job_name, *job_arguments])
    if job_name in _PATH_VALIDATOR_BY_JOB:
        settings = build_job_arguments(options).settings
        if job_name != "apply" and settings.trainer == "horovod":
            ensure_horovod_installed()
    user_config = read_user_config(spark_options, os.environ)
    environ = {**os.environ, "SPARK_HOME": user_config.spark_home}
    requirements = SparkRequirements()
    # In cluster mode the driver runs on another machine, with that machine's Python and file systems.
    if not user_config.is_cluster_mode:
        requirements = _inspect_input(options)
        environ.setdefault("PYSPARK_DRIVER_PYTHON", environ.get("PYSPARK_PYTHON", sys.executable))
    is_spark_chosen = os.environ.get("GARF_SPARK") or os.environ.get("SPARK_HOME")
    if not is_spark_chosen and ICEBERG in detect_lake_formats(requirements.tables, user_config):
        # The script creates the virtual environment of that Spark, and then calls this function again.
        script = str(Path(checkout, "spark-submit.sh"))
        os.execve(script, [script, *arguments], {**os.environ, "GARF_SPARK": ICEBERG_SPARK_VERSION})
    spark_options, default_environment = build_submit_options(spark_options, user_config, *requirements)
    program = str(Path(user_config.spark_home, "bin", "spark-submit"))
    command = [program, *spark_options, str(Path(checkout, "jobs", f"{job_name}.py")), *job_arguments]
    with filter_java_warnings():
        os.execve(program, command, environ | default_environment)


def _inspect_input(options: argparse.Namespace) -> SparkRequirements:
    """Validate the paths that need no Spark, and return what Spark must be started with."""
    if options.command == "undo":
        return estimate_undo_requirements(options.output)
    if validate_paths := _PATH_VALIDATOR_BY_JOB.get(options.command):
        arguments = build_job_arguments(options)
        if arguments.has_only_local_paths:
            validate_paths(arguments)
        return estimate_job_requirements(arguments)
    return estimate_spark_requirements([options.input])
