"""garf's default Spark confs, JVM options and environment variables. The user's own override each one."""

from __future__ import annotations

import os
import re
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from garf_spark.launch.resources import GIB, get_core_count, get_memory_limit
from garf_spark.launch.user_config import UserSparkConfig, format_conf_options

# Up to this size, start-up and planning dominate a run, so the defaults favour latency over throughput.
SMALL_INPUT_BYTES = 8 << 20

# scripts/environment.sh archives the classes that a run loads here. The JVM ignores an outdated archive.
CLASS_ARCHIVE_PATH = Path(sys.prefix, "garf-classes.jsa")

SESSION_CONFS = {
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    # Spark 3.5 otherwise rejects dates such as 0001-01-01.
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
}
_LOCAL_MASTER_CONFS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.warehouse.dir": str(Path(tempfile.gettempdir(), "garf-warehouse")),
}
_SMALL_INPUT_CONFS = {
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
}
_LARGE_INPUT_CONFS = {
    # The JIT compiler skips longer methods, so the stages of a wide table would run ten times slower.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    "spark.driver.maxResultSize": "2g",
    # Shuffle data is mostly hashes and serialized Arrow tables, and stays on the local machine.
    "spark.shuffle.compress": "false",
    "spark.shuffle.spill.compress": "false",
    "spark.rdd.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.buffer.size": str(1 << 20),
    # At any lower value, Spark recomputes the batch size for each row that it sends to Python.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    # Spark deletes a stage's shuffle files only after a garbage collection finds them unreferenced.
    "spark.cleaner.periodicGC.interval": "45s",
}
_FAST_STARTUP_JAVA_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
_THROUGHPUT_JAVA_OPTIONS = [
    "-XX:+UseParallelGC",
    "-Darrow.enable_unsafe_memory_access=true",
    # Scans allocate an object for each string, so page faults and TLB misses are much of their time.
    "-XX:InitialRAMPercentage=50",
    *(["-XX:+UseTransparentHugePages", "-Xlog:pagesize=off"] if sys.platform == "linux" else []),
    # Far above the defaults, so that the optimizing compiler compiles the row loops and not the planner.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
]
_THROUGHPUT_ENVIRONMENT = {
    # Blocks are buffers of megabytes, which glibc and Arrow's allocator would unmap and fault in again.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MIMALLOC_PURGE_DELAY": "5000",
}


@dataclass(frozen=True)
class LaunchDefaults:
    """The options and environment variables that garf adds to spark-submit."""

    options: list[str]
    environment: dict[str, str]


def compute_launch_defaults(user_config: UserSparkConfig, input_bytes: int) -> LaunchDefaults:
    """Return the defaults for an input of `input_bytes`, omitting those that `user_config` sets."""
    confs = dict(SESSION_CONFS)
    environment = {"SPARK_LAUNCHER_OPTS": "-XX:TieredStopAtLevel=1"}
    java_options = []
    if not user_config.has_logging_config and not user_config.is_cluster_mode:
        log4j_uri = Path(__file__).with_name("log4j2.properties").as_uri()
        java_options.append(f"-Dlog4j2.configurationFile={log4j_uri}")
    if user_config.master.startswith("local") and not user_config.is_remote:
        is_small_input = input_bytes <= SMALL_INPUT_BYTES
        confs |= _LOCAL_MASTER_CONFS
        confs |= _SMALL_INPUT_CONFS if is_small_input else _compute_large_input_confs(input_bytes)
        environment |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
        environment |= {} if is_small_input else _THROUGHPUT_ENVIRONMENT
        if "-Xmx" not in user_config.java_options:
            heap_bytes = compute_heap_bytes(input_bytes, get_memory_limit())
            environment["SPARK_DRIVER_MEMORY"] = f"{heap_bytes >> 20}m"
        # The JVM does not start if two garbage collectors are selected.
        if not re.search(r"-XX:\S*(GC|Tiered)", user_config.java_options):
            java_options += _FAST_STARTUP_JAVA_OPTIONS if is_small_input else _THROUGHPUT_JAVA_OPTIONS
        if CLASS_ARCHIVE_PATH.exists() and not re.search("Archive|AOT|Xshare", user_config.java_options):
            java_options += [f"-XX:SharedArchiveFile={CLASS_ARCHIVE_PATH}", "-Xlog:cds*=off"]
    confs = {name: value for name, value in confs.items() if name not in user_config.confs}
    environment = {name: value for name, value in environment.items() if name not in user_config.environment}
    if java_options:
        user_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
        environment["SPARK_SUBMIT_OPTS"] = f"{shlex.join(java_options)} {user_options}".strip()
    return LaunchDefaults(format_conf_options(confs), environment)


def compute_heap_bytes(input_bytes: int, memory_bytes: int) -> int:
    """Return the driver's heap size for an input of `input_bytes`.

    It is at most half of `memory_bytes`: torch, the Python workers and the JVM itself need the rest.
    """
    preferred_bytes = 2 * GIB if input_bytes <= SMALL_INPUT_BYTES else max(4 * GIB, 2 * input_bytes)
    return max(min(preferred_bytes, memory_bytes // 2, 31 * GIB), GIB // 2)


def _compute_large_input_confs(input_bytes: int) -> dict[str, str]:
    # Adaptive query execution coalesces the partitions that are small.
    partition_count = min(max(2 * get_core_count(), input_bytes // (16 << 20)), 2_000)
    return _LARGE_INPUT_CONFS | {"spark.sql.shuffle.partitions": str(partition_count)}
