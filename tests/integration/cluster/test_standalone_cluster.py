"""A job on a standalone cluster that loses an executor, compared with a local job."""

import json
import subprocess
from ipaddress import ip_address
from types import SimpleNamespace

import psutil
import pyarrow.parquet as pq
import pytest

from benchmarks.event_log import configure_event_log, measure_io, read_events
from benchmarks.standalone_cluster import FAST_STARTUP_JVM_OPTION, is_alive, start_cluster
from benchmarks.synthetic_table import TableGenerator
from garf_spark.launch.user_config import format_conf_options, read_user_config
from tests.support.paths import REPOSITORY_ROOT

# Enough for stages that last until an executor has been killed.
ROW_COUNT = 60_000
SPARK_OPTIONS = format_conf_options(
    {f"spark.{jvm}.defaultJavaOptions": FAST_STARTUP_JVM_OPTION for jvm in ("driver", "executor")}
    | {"spark.garf.maxDriverRows": "0"}
)
SHUFFLE_READ_MESSAGE = "non-empty blocks"


@pytest.fixture(scope="module")
def cluster_run(spark, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    input_path = directory / "orders.parquet"
    generator = TableGenerator(ROW_COUNT)
    session = spark.newSession()
    session.conf.set("spark.sql.subexpressionElimination.enabled", "false")
    generator.generate_table(generator.generate_ids(session)).write.parquet(str(input_path))

    def build_job_arguments(name):
        job = (REPOSITORY_ROOT / "jobs/clean.py", "--input", input_path, "--output", directory / name)
        return (*SPARK_OPTIONS, *configure_event_log(directory / f"{name}-events"), *job, "--key", "id")

    with start_cluster(directory) as cluster:
        local_job = cluster.run_spark_submit(
            "--properties-file", REPOSITORY_ROOT / "conf/laptop.conf", *build_job_arguments("laptop")
        )
        driver = cluster.submit_to_cluster(*build_job_arguments("cluster"))
        driver.wait_for_output(r"co-clean\D* 1 \.\.\.")
        log_by_executor = cluster.find_executors()
        # An executor that has begun a shuffle read has a running task, and shuffle files that others need.
        initial_counts = {log: count_shuffle_reads(log) for log in log_by_executor.values()}
        busy_executors = driver.wait_until(
            lambda: [
                executor
                for executor, log in log_by_executor.items()
                if count_shuffle_reads(log) > initial_counts[log]
            ]
        )
        worker_commands = [child.cmdline() for executor in log_by_executor for child in executor.children()]
        cluster.kill_executor(busy_executors[0])
        output_before_kill = driver.read_output()
        processes = cluster.list_processes()
        addresses = [address for process in processes for address in list_listening_addresses(process)]
        driver.wait_for_success()
        local_job.wait_for_success()
        processes += cluster.list_processes()
    return SimpleNamespace(
        directory=directory,
        cluster=cluster,
        executor_count=len(log_by_executor),
        worker_commands=worker_commands,
        output_before_kill=output_before_kill,
        processes=processes,
        listening_addresses=addresses,
    )


def count_shuffle_reads(log_path):
    return log_path.read_text().count(SHUFFLE_READ_MESSAGE)


def list_listening_addresses(process):
    try:
        connections = process.net_connections()
    except psutil.NoSuchProcess:
        return []
    return [connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN]


def test_executor_is_lost_during_cocleaning(cluster_run):
    assert cluster_run.executor_count == 2
    assert "repair" not in cluster_run.output_before_kill.splitlines()[-1]
    task_events = read_events(cluster_run.directory / "cluster-events", "TaskEnd")
    assert "ExecutorLostFailure" in {event["Task End Reason"]["Reason"] for event in task_events}


@pytest.mark.parametrize(("name", "min_row_count"), [("cleaned", ROW_COUNT), ("repairs", ROW_COUNT // 20)])
def test_cluster_output_equals_local_output(cluster_run, name, min_row_count):
    def read_sorted_rows(output_name):
        table = pq.read_table(cluster_run.directory / output_name / f"{name}.parquet")
        return sorted(map(repr, table.to_pylist()))

    cluster_rows = read_sorted_rows("cluster")
    local_rows = read_sorted_rows("laptop")
    assert len(cluster_rows) == len(local_rows) >= min_row_count
    assert [pair for pair in zip(cluster_rows, local_rows, strict=True) if pair[0] != pair[1]][:3] == []


def test_retried_tasks_count_once_and_scratch_is_deleted(cluster_run):
    outputs = [cluster_run.directory / "cluster", cluster_run.directory / "laptop"]
    summaries = [json.loads((output / "summary.json").read_text()) for output in outputs]
    for summary in summaries:
        del summary["seconds"], summary["output"], summary["settings"]["scratch"]
        del summary["run_id"], summary["started_at"], summary["finished_at"]
    assert summaries[0] == summaries[1]
    assert {path.name for path in outputs[0].iterdir()} == {path.name for path in outputs[1].iterdir()}


def test_executors_import_only_the_installed_package(cluster_run):
    python = cluster_run.cluster.python_executable
    assert {command[0] for command in cluster_run.worker_commands} == {str(python)}
    # Without the installed copy, the package must not be importable.
    (package_directory,) = python.parent.parent.glob("lib/python*/site-packages/garf_spark")
    package_directory.rename(package_directory.with_name("removed"))
    process = subprocess.run(
        [python, "-c", "import garf_spark"],
        cwd=cluster_run.directory,
        env=cluster_run.cluster.environment,
        capture_output=True,
    )
    assert b"No module named 'garf_spark'" in process.stderr


def test_processes_listen_on_loopback_and_exit_with_the_cluster(cluster_run):
    addresses = [ip_address(address.removeprefix("::ffff:")) for address in cluster_run.listening_addresses]
    assert addresses and all(address.is_loopback for address in addresses)
    assert cluster_run.processes and not any(map(is_alive, cluster_run.processes))


@pytest.mark.parametrize("name", ["cluster", "laptop"])
def test_spark_uses_the_confs_of_the_properties_file(cluster_run, name):
    properties_path = REPOSITORY_ROOT / "conf" / f"{name}.conf"
    expected_confs = read_user_config(["--properties-file", str(properties_path)], {}).confs
    event = next(read_events(cluster_run.directory / f"{name}-events", "EnvironmentUpdate"))
    # Spark appends its own Java options, so a value is compared as a substring.
    overridden = {key for key, value in expected_confs.items() if value not in event["Spark Properties"][key]}
    assert expected_confs
    assert overridden <= {"spark.pyspark.python", "spark.executor.cores", "spark.executor.memory"}


def test_event_log_records_shuffles_and_scratch_writes(cluster_run):
    cluster_io = measure_io(cluster_run.directory / "cluster-events")
    local_io = measure_io(cluster_run.directory / "laptop-events")
    assert min(cluster_io.shuffle_bytes, local_io.shuffle_bytes) > ROW_COUNT
    assert local_io.checkpoint_bytes > 0 == cluster_io.checkpoint_bytes
    assert cluster_io.output_bytes > local_io.output_bytes > 0
    assert local_io.max_broadcast_bytes > 0
