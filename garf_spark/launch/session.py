"""Creation of the SparkSession, including the launch of its JVM."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from garf_spark.core.background import run_in_background
from garf_spark.core.errors import GarfError
from garf_spark.lake.identifiers import TableIdentifier
from garf_spark.launch.defaults import SESSION_CONFS, compute_launch_defaults
from garf_spark.launch.java import find_java_home
from garf_spark.launch.lake_jars import build_lake_options
from garf_spark.launch.metastore import get_metastore_confs
from garf_spark.launch.user_config import UserSparkConfig, read_user_config

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TIME_ZONE_CONF = "spark.sql.session.timeZone"
_JAVA_WARNING_PATTERN = r"^WARNING: (Using incubator modules|package sun\.security\.action not in)"
_STDERR_DESCRIPTOR = 2


@contextmanager
def open_spark_session(
    options: Sequence[str], input_bytes: int, tables: Sequence[TableIdentifier] = ()
) -> Iterator[SparkSession]:
    """Yield the active session unchanged, or else a new one that is stopped on exit.

    Args:
        options: The user's spark-submit options. They are an error if the JVM is already running.
        input_bytes: The input size, which determines the heap size and other defaults.
        tables: The lake and catalog tables whose jars and confs the session needs.
    """
    from pyspark.sql import SparkSession

    active_session = SparkSession.getActiveSession()
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if options and (active_session or is_submitted):
        raise GarfError(f"Spark is already running, so {options[0]} cannot apply. Give it to spark-submit.")
    if active_session:
        yield active_session
        return

    options = [*shlex.split(os.environ.get("PYSPARK_SUBMIT_ARGS", "").replace("pyspark-shell", "")), *options]
    user_config = read_user_config([] if is_submitted else options, os.environ)
    if user_config.is_remote:
        spark = _create_connect_session(user_config)
    else:
        with _kill_jvm_on_failure():
            if not is_submitted:
                _launch_jvm(options, user_config, input_bytes, tables)
            spark = _create_classic_session(user_config, tables)
    try:
        yield spark
    finally:
        spark.stop()


def build_submit_options(
    options: Sequence[str], user_config: UserSparkConfig, input_bytes: int, tables: Sequence[TableIdentifier]
) -> tuple[list[str], dict[str, str]]:
    """Combine the user's spark-submit `options` with garf's defaults for `input_bytes` and `tables`.

    Returns:
        All options, and the environment variables to add. No default overrides `user_config`.
    """
    defaults = compute_launch_defaults(user_config, input_bytes)
    lake_options = build_lake_options(tables, user_config, input_bytes)
    return [*defaults.options, *options, *lake_options], defaults.environment


@contextmanager
def filter_java_warnings() -> Iterator[None]:
    """Remove, from the standard error of processes started in the block, the JVM warnings of Spark 4.

    No JVM option disables these warnings.
    """
    if not shutil.which("grep"):
        yield
        return
    command = ["grep", "--line-buffered", "-avE", _JAVA_WARNING_PATTERN]
    grep = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=_STDERR_DESCRIPTOR, start_new_session=True)
    assert grep.stdin
    sys.stderr.flush()
    original_stderr = os.dup(_STDERR_DESCRIPTOR)
    os.dup2(grep.stdin.fileno(), _STDERR_DESCRIPTOR)
    grep.stdin.close()
    try:
        yield
    finally:
        os.dup2(original_stderr, _STDERR_DESCRIPTOR)
        os.close(original_stderr)


@contextmanager
def _kill_jvm_on_failure() -> Iterator[None]:
    """Kill a JVM that the block launched, if the block is interrupted or fails.

    Such a JVM cannot write its connection file, and hangs. PySpark exposes the process only after that point.
    """
    from pyspark import java_gateway

    processes: list[subprocess.Popen[bytes]] = []
    original_popen = java_gateway.Popen

    def start_process(*arguments: Any, **keywords: Any) -> subprocess.Popen[bytes]:
        processes.append(original_popen(*arguments, **keywords))
        return processes[-1]

    java_gateway.Popen = start_process  # type: ignore[assignment,misc]
    try:
        yield
    except BaseException:
        for process in processes:
            process.kill()
            process.wait()
        raise
    finally:
        java_gateway.Popen = original_popen  # type: ignore[misc]


def _launch_jvm(
    options: Sequence[str], user_config: UserSparkConfig, input_bytes: int, tables: Sequence[TableIdentifier]
) -> None:
    import pyspark

    is_java_set_by_spark_env = "JAVA_HOME" in user_config.environment and "JAVA_HOME" not in os.environ
    if not is_java_set_by_spark_env and (java_home := find_java_home(pyspark.__version__)):
        os.environ["JAVA_HOME"] = java_home
    options, environment = build_submit_options(options, user_config, input_bytes, tables)
    os.environ.update(environment)
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join([*options, "pyspark-shell"])
    with filter_java_warnings():
        pyspark.SparkContext._ensure_initialized()


def _create_classic_session(user_config: UserSparkConfig, tables: Sequence[TableIdentifier]) -> SparkSession:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    # Once Python is connected to the JVM, a new SparkConf contains every conf given to spark-submit.
    SparkContext._ensure_initialized()
    submitted_confs = dict(SparkConf().getAll())
    jvm: Any = SparkContext._jvm
    hive_site = jvm.Thread.currentThread().getContextClassLoader().getResource("hive-site.xml")
    defaults = {"spark.app.name": "garf", **SESSION_CONFS}
    defaults |= get_metastore_confs(tables, submitted_confs, hive_site is not None)
    if not replace(user_config, confs=submitted_confs, environment=os.environ).has_logging_config:
        defaults["spark.log.level"] = "WARN"
    confs: dict[str, Any] = {name: value for name, value in defaults.items() if name not in submitted_confs}
    with run_in_background(_import_libraries):
        return SparkSession.builder.config(map=confs).getOrCreate()


def _import_libraries() -> None:
    """Import what every job needs next, while the JVM creates the session."""
    for name in ("pandas", "scipy.special", "wordfreq"):
        import_module(name)


def _create_connect_session(user_config: UserSparkConfig) -> SparkSession:
    from pyspark.sql import SparkSession

    return SparkSession.builder.config(
        map={
            _TIME_ZONE_CONF: SESSION_CONFS[_TIME_ZONE_CONF],
            "spark.remote": user_config.environment.get("SPARK_REMOTE", ""),
            **user_config.confs,
        }
    ).getOrCreate()
