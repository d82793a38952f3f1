"""Measures the driver's memory on a standalone cluster, where it runs no tasks, for several table sizes.

python -m benchmarks.cluster --rows 2_000_000 20_000_000 [--tables DIR] [--driver-memory 1g]

The jobs run with conf/cluster.conf, on two executors with one core each. Options of spark-submit are
forwarded. The JVM's resident memory mostly reflects how seldom it collects garbage. Its live heap is the
heap in use after a full collection. One is forced every few seconds, so the run is not valid as a timing.

Row updates that fit in a fifth of the driver's heap are broadcast, which keeps them in the driver's
memory. With a small --driver-memory they are shuffled instead. Requires Linux.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.event_log import configure_event_log, measure_io
from benchmarks.processes import POLL_SECONDS, REPOSITORY_ROOT
from benchmarks.scale import TableSpec
from benchmarks.standalone_cluster import LoggedProcess, StandaloneCluster, start_cluster
from garf_spark.launch.user_config import format_conf_options, split_spark_options

GC_INTERVAL = "3s"


@dataclass(frozen=True)
class PeakDriverMemory:
    python_bytes: int
    jvm_bytes: int
    live_heap_bytes: int

    def __str__(self) -> str:
        return (
            f"driver's Python {self.python_bytes / 1e6:,.0f} MB, JVM {self.jvm_bytes / 1e6:,.0f} MB, "
            f"live heap {self.live_heap_bytes / 1e6:,.0f} MB"
        )


def main() -> None:
    spark_options, arguments = split_spark_options(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    parser.add_argument("--tables", type=Path, help="a directory that caches the generated tables")
    parser.add_argument(
        "--work", type=Path, help="an existing directory for outputs; default: the temporary one"
    )
    options = parser.parse_args(arguments)
    if min(options.rows) < 1:
        parser.error("--rows must be at least 1")
    with tempfile.TemporaryDirectory(dir=options.work, prefix="garf-cluster-") as temporary_directory:
        directory = Path(temporary_directory)
        table_paths = [
            TableSpec(row_count).get_or_generate(options.tables or directory) for row_count in options.rows
        ]
        with start_cluster(directory) as cluster:
            for table_path in table_paths:
                print(_measure_job(cluster, table_path, spark_options), flush=True)


def _measure_job(cluster: StandaloneCluster, table_path: Path, spark_options: list[str]) -> str:
    directory = Path(tempfile.mkdtemp(dir=cluster.directory))
    gc_log_path = directory / "gc.log"
    event_directory = directory / "events"
    output_directory = directory / "output"
    job = (REPOSITORY_ROOT / "jobs" / "clean.py", "--input", table_path, "--output", output_directory)
    driver = cluster.submit_to_cluster(
        *_configure_periodic_gc(gc_log_path), *configure_event_log(event_directory), *spark_options, *job
    )
    python_bytes, jvm_bytes = _monitor_resident_memory(driver)
    memory = PeakDriverMemory(python_bytes, jvm_bytes, parse_peak_live_heap(gc_log_path.read_text()))
    changed_count = json.loads((output_directory / "summary.json").read_text())["cells_changed"]
    shutil.rmtree(output_directory)
    return f"{table_path.stem}: {memory}\n  {changed_count:,} cells changed, {measure_io(event_directory)}"


def _configure_periodic_gc(log_path: Path) -> list[str]:
    """Return the spark-submit options that force garbage collections and log them to `log_path`."""
    return format_conf_options(
        {
            "spark.cleaner.periodicGC.interval": GC_INTERVAL,
            "spark.driver.defaultJavaOptions": f"-Xlog:gc:file={log_path}::filecount=0",
        }
    )


def parse_peak_live_heap(gc_log: str) -> int:
    """Return the maximum heap bytes after a full collection in `gc_log`. A young one leaves old garbage."""
    return max(map(int, re.findall(r"Pause Full .*->(\d+)M\(", gc_log))) << 20


def _monitor_resident_memory(driver: LoggedProcess) -> tuple[int, int]:
    """Wait for `driver`, a JVM, to exit. Return the peak resident bytes of its Python child and its own."""
    python_bytes = 0
    jvm_bytes = 0
    while driver.process.poll() is None:
        # The process may exit at any time.
        with suppress(psutil.NoSuchProcess, OSError):
            jvm_bytes = max(jvm_bytes, _read_peak_resident_bytes(driver.process))
            for child in driver.process.children():
                if child.name().startswith("python"):
                    python_bytes = max(python_bytes, _read_peak_resident_bytes(child))
        time.sleep(POLL_SECONDS)
    driver.wait_for_success()
    return python_bytes, jvm_bytes


def _read_peak_resident_bytes(process: psutil.Process) -> int:
    match = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(match[1]) << 10 if match else 0


if __name__ == "__main__":
    main()
