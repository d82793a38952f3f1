"""Runs a job as a subprocess, and measures its whole process tree: start-up, Spark and Python workers."""

from __future__ import annotations

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
LAUNCHER = REPOSITORY_ROOT / "spark-submit.sh"
USER_JOBS = REPOSITORY_ROOT / "benchmarks" / "user_jobs.py"
SPARK_SUBMIT = Path(sys.executable).with_name("spark-submit")
POLL_SECONDS = 0.25
# The number of trailing characters of a failed command's output that its error message contains.
MAX_ERROR_OUTPUT_LENGTH = 4_000


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    # The resident memory of the process tree; 0 where it was not measured.
    peak_memory_bytes: int
    # The growth of the used space of the temporary directory's file system.
    peak_disk_bytes: int

    def __str__(self) -> str:
        if not self.peak_memory_bytes:
            return f"{self.seconds:.1f} s"
        return (
            f"{self.seconds:.1f} s, peak {self.peak_memory_bytes / 1e9:.1f} GB, "
            f"disk {self.peak_disk_bytes / 1e9:.1f} GB"
        )


def measure_command(*command: str | Path, environment: Mapping[str, str] | None = None) -> ResourceUsage:
    """Run `command` with the added `environment`, and return its usage. If it fails, exit with its output."""
    environment = {
        **os.environ,
        **(environment or {}),
        "PATH": os.pathsep.join([str(SPARK_SUBMIT.parent), os.environ["PATH"]]),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": str(REPOSITORY_ROOT),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    memory_samples = [0]
    disk_samples = [_get_used_disk_bytes()]
    stop_event = threading.Event()
    with tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)

        def poll_usage() -> None:
            while not stop_event.wait(POLL_SECONDS):
                memory_samples.append(measure_process_tree_memory(process.pid))
                disk_samples.append(_get_used_disk_bytes())

        threading.Thread(target=poll_usage, daemon=True).start()
        exit_status = process.wait()
        seconds = time.perf_counter() - start_time
        stop_event.set()
        if exit_status:
            output.seek(0)
            output_tail = output.read()[-MAX_ERROR_OUTPUT_LENGTH:]
            raise SystemExit(f"{output_tail}\n{' '.join(map(str, command))} exited with status {exit_status}")
    return ResourceUsage(seconds, max(memory_samples), max(disk_samples) - disk_samples[0])


def _get_used_disk_bytes() -> int:
    return shutil.disk_usage(tempfile.gettempdir()).used


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` with `arguments` in a new interpreter, whose JVM exits with it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def measure_copy(input_path: Path, output_path: Path) -> ResourceUsage:
    """Measure the baseline: spark-submit with default settings, copying `input_path` to `output_path`."""
    table_format = "csv" if ".csv" in input_path.suffixes else "parquet"
    return measure_command(SPARK_SUBMIT, USER_JOBS, "copy", table_format, input_path, output_path)


def measure_clean(input_path: Path, output_directory: Path, *flags: str) -> ResourceUsage:
    """Measure the launcher as it cleans `input_path` into `output_directory`, with `flags`."""
    return measure_command(LAUNCHER, "--input", input_path, "--output", output_directory, *flags)


def format_run(label: str, usage: ResourceUsage, copy_usage: ResourceUsage, output_directory: Path) -> str:
    """Return `label`, `usage` with its ratio to `copy_usage`, and the stage times in `output_directory`."""
    ratio = usage.seconds / copy_usage.seconds
    return f"{label}: {usage}, {ratio:.2f} times the copy\n{format_stage_seconds(output_directory)}"


def format_stage_seconds(output_directory: Path) -> str:
    """Return one line for each stage in the summary in `output_directory`."""
    seconds_by_stage = json.loads((output_directory / "summary.json").read_text())["seconds"]
    return "\n".join(f"  {seconds:8.1f} s  {stage}" for stage, seconds in seconds_by_stage.items())


def measure_process_tree_memory(root_pid: int) -> int:
    """Return the resident bytes of the process `root_pid` and its descendants."""
    children_by_pid = defaultdict(list)
    page_count_by_pid = {}
    for stat_path in Path("/proc").glob("[0-9]*/stat"):
        # The process may exit at any time.
        with suppress(OSError):
            pid = int(stat_path.parent.name)
            fields = stat_path.read_text().rpartition(")")[2].split()
            children_by_pid[int(fields[1])].append(pid)
            page_count_by_pid[pid] = int(fields[21])
    tree_pids = [root_pid]
    for pid in tree_pids:
        tree_pids.extend(children_by_pid[pid])
    return sum(page_count_by_pid.get(pid, 0) for pid in tree_pids) * os.sysconf("SC_PAGE_SIZE")
