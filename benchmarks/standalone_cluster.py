"""A Spark standalone master and two one-core workers on loopback, with the package installed as on a node."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

from benchmarks.processes import MAX_ERROR_OUTPUT_LENGTH, REPOSITORY_ROOT
from garf_spark.launch.user_config import find_pyspark_home, format_conf_options

T = TypeVar("T")
WORKER_COUNT = 2
LOOPBACK_ADDRESS = "127.0.0.1"
TIMEOUT_SECONDS = 600
POLL_SECONDS = 0.02
FAST_STARTUP_JVM_OPTION = "-XX:TieredStopAtLevel=1"
DAEMON_JVM_OPTIONS = f"{FAST_STARTUP_JVM_OPTION} -XX:+UseSerialGC -Dspark.master.rest.enabled=false"
# The caller's Python path and Spark settings are not inherited.
INHERITED_VARIABLES = ("PATH", "HOME", "JAVA_HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class LoggedProcess:
    """A process whose stdout and stderr are written to `log_path`."""

    process: psutil.Popen
    log_path: Path

    def read_output(self) -> str:
        """Return the output so far."""
        return self.log_path.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], T | None]) -> T:
        """Return the first truthy result of `condition`. Raise if the process exits first, or on timeout."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (result := condition()):
            if self.process.poll() is not None:
                raise self._create_error(
                    f"exited with status {self.process.returncode} before the condition held"
                )
            if time.monotonic() > deadline:
                raise self._create_error(f"did not meet the condition within {TIMEOUT_SECONDS} s")
            time.sleep(POLL_SECONDS)
        return result

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        """Wait until the output matches the regular expression `pattern`, and return the match."""
        return self.wait_until(lambda: re.search(pattern, self.read_output()))

    def wait_for_success(self, timeout: float | None = TIMEOUT_SECONDS) -> None:
        """Wait up to `timeout` seconds for the process to exit. Raise unless its status is 0."""
        if exit_status := self.process.wait(timeout):
            raise self._create_error(f"exited with status {exit_status}")

    def _create_error(self, message: str) -> RuntimeError:
        return RuntimeError(
            f"{self.read_output()[-MAX_ERROR_OUTPUT_LENGTH:]}\n{self.log_path.stem} {message}"
        )


class StandaloneCluster:
    """The processes of a cluster that keeps all its files in `directory`. Use `start_cluster`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.url = ""
        self.python_executable = _install_package(directory)
        # The master, then the workers, then the drivers.
        self._started: list[LoggedProcess] = []
        self._orphans: list[psutil.Process] = []
        # The watchdog leads a process group that all started processes join, and kills that group when its
        # stdin closes. So they exit with this process even if it is killed.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", "read -r _; kill -s KILL -- -$$"], stdin=subprocess.PIPE, preexec_fn=os.setpgrp
        )
        self.environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ} | {
            "SPARK_HOME": find_pyspark_home(),
            "SPARK_CONF_DIR": str(directory / "no-conf"),
            # The web UIs of the master and the workers bind to this address too.
            "SPARK_LOCAL_IP": LOOPBACK_ADDRESS,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK_ADDRESS,
            "SPARK_LOCAL_DIRS": str(directory / "local"),
            "SPARK_LAUNCHER_OPTS": FAST_STARTUP_JVM_OPTION,
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": DAEMON_JVM_OPTIONS,
        }

    def start_daemons(self) -> None:
        """Start the master and the workers, and wait until the workers have registered."""
        address = ("--host", LOOPBACK_ADDRESS, "--port", "0", "--webui-port", "0")
        master = self._start_process(
            "master", "spark-class", "org.apache.spark.deploy.master.Master", *address
        )
        self.url = master.wait_for_output(r"(spark://[\d.]+:\d+)\s")[1]
        for name in (f"worker{index}" for index in range(WORKER_COUNT)):
            resources = ("--cores", "1", "--memory", "64g", "--work-dir", self.directory / name)
            self._start_process(
                name, "spark-class", "org.apache.spark.deploy.worker.Worker", *address, *resources, self.url
            )
        for worker in self._started[1:]:
            worker.wait_for_output("Successfully registered")

    def submit_to_cluster(self, *arguments: str | Path) -> LoggedProcess:
        """Run spark-submit with conf/cluster.conf, executors that fit on one machine, and `arguments`."""
        confs = {"spark.executor.cores": "1", "spark.executor.memory": "2g", "spark.ui.enabled": "false"}
        properties = ("--properties-file", REPOSITORY_ROOT / "conf" / "cluster.conf")
        return self.run_spark_submit(
            "--master", self.url, *properties, *format_conf_options(confs), *arguments
        )

    def run_spark_submit(self, *arguments: str | Path) -> LoggedProcess:
        """Run spark-submit with the installed package and `arguments`, and no other setting."""
        python_options = format_conf_options({"spark.pyspark.python": str(self.python_executable)})
        return self._start_process(f"driver{len(self._started)}", "spark-submit", *python_options, *arguments)

    def find_executors(self) -> dict[psutil.Process, Path]:
        """Return the running executors, each with the path of its log."""
        log_path_by_executor = {}
        for worker in self._started[1 : 1 + WORKER_COUNT]:
            for child in worker.process.children():
                with suppress(psutil.NoSuchProcess):
                    if any(argument.endswith("ExecutorBackend") for argument in child.cmdline()):
                        log_path_by_executor[child] = Path(child.cwd(), "stderr")
        return log_path_by_executor

    def kill_executor(self, executor: psutil.Process) -> None:
        """Send SIGKILL to `executor`, so that it cannot migrate its blocks. Its worker starts another."""
        self._orphans += executor.children(recursive=True)
        executor.kill()

    def list_processes(self) -> list[psutil.Process]:
        """Return the live processes that the cluster started, and their descendants."""
        processes = list(self._orphans)
        for started in self._started:
            with suppress(psutil.NoSuchProcess):
                processes += [started.process, *started.process.children(recursive=True)]
        return [process for process in processes if is_alive(process)]

    def stop_processes(self) -> None:
        """Kill every process of the cluster, and wait until all have exited."""
        processes = self.list_processes()
        self._watchdog.communicate()
        # PySpark's workers leave the process group.
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for started in self._started:
            started.process.wait()
        while any(map(is_alive, processes)):
            time.sleep(POLL_SECONDS)

    def _start_process(self, name: str, script: str, *arguments: str | Path) -> LoggedProcess:
        log_path = self.directory / f"{name}.log"
        process_group_id = self._watchdog.pid
        with log_path.open("w") as output:
            process = psutil.Popen(
                [Path(find_pyspark_home(), "bin", script), *arguments],
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                preexec_fn=lambda: os.setpgid(0, process_group_id),
            )
        self._started.append(LoggedProcess(process, log_path))
        return self._started[-1]


@contextmanager
def start_cluster(directory: Path) -> Iterator[StandaloneCluster]:
    """Run a cluster, with all its files in `directory`, for the duration of the context."""
    cluster = StandaloneCluster(directory.resolve())
    try:
        cluster.start_daemons()
        yield cluster
    finally:
        cluster.stop_processes()


def _install_package(directory: Path) -> Path:
    """Install the package into a new virtual environment in `directory`, and return its interpreter.

    The dependencies, which take gigabytes, are linked through a .pth file. Python does not process the
    .pth files of a directory that is added that way, so an editable install of the checkout is not visible.
    """
    environment_directory = directory / "garf"
    source_directory = directory / "source"
    venv.create(environment_directory, symlinks=True)
    # pip writes build files into the source directory, so it gets a copy.
    shutil.copytree(
        REPOSITORY_ROOT / "garf_spark",
        source_directory / "garf_spark",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY_ROOT / name, source_directory)
    (site_packages,) = environment_directory.glob("lib/python*/site-packages")
    offline_flags = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")
    pip_install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *offline_flags]
    subprocess.run([*pip_install, "--target", site_packages, source_directory], check=True)
    shutil.rmtree(source_directory)
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return environment_directory / "bin" / "python"


def is_alive(process: psutil.Process) -> bool:
    """Return whether `process` is running and is not a zombie."""
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
