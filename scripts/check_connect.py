"""Check that Spark Connect, under the limits of serverless compute, repairs a file as a classic session does.

python scripts/check_connect.py dirty.csv
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
SERVER_SCRIPT = """
import sys
from pyspark.sql import SparkSession

confs = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[1],
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.shuffle.partitions": "2",
}
spark = SparkSession.builder.master("local[2]").config(map=confs).getOrCreate()
print("listening", flush=True)
sys.stdin.read()
spark.stop()
"""


@contextmanager
def start_connect_server(working_directory: str) -> Iterator[str]:
    """Start a Connect server on loopback in `working_directory`, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-c", SERVER_SCRIPT, str(port)]
    # Leaving the block closes the server's standard input, which stops it.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=working_directory
    ) as process:
        if not any(b"listening" in line for line in process.stdout):
            raise SystemExit("The Connect server did not start.")
        yield f"sc://127.0.0.1:{port}"
        process.communicate(timeout=60)


def collect_audit_rows(csv_path: str, connect_url: str, is_distributed: bool) -> list[Any]:
    """Clean `csv_path` through `connect_url`, or in a classic session if that is empty."""
    from unittest.mock import patch

    from pyspark.sql import SparkSession

    import garf_spark
    from garf_spark.execution.config import ExecutionConfig
    from garf_spark.launch.session import open_spark_session
    from tests.support.connect import restrict_to_serverless

    if connect_url:
        restrict_to_serverless()
        session = nullcontext(SparkSession.builder.remote(connect_url).getOrCreate())
    else:
        session = open_spark_session([], 0)
    # A serverless session has no readable confs, so the config cannot be set through one.
    config = ExecutionConfig(max_driver_rows=0) if is_distributed else ExecutionConfig()
    with (
        session as spark,
        tempfile.TemporaryDirectory() as scratch,
        patch.object(ExecutionConfig, "from_session", return_value=config),
    ):
        table = spark.read.csv(csv_path, header=True, escape='"', multiLine=True)
        with garf_spark.clean(table, scratch=scratch if connect_url else None) as result:
            return sorted(result.repairs.collect(), key=repr)


def run_client(csv_path: Path, connect_url: str, execution_mode: str) -> list[Any]:
    """Call `collect_audit_rows` in a subprocess, since one process cannot hold both types of session."""
    arguments = ["-m", "scripts.check_connect", str(csv_path), "--client", connect_url, execution_mode]
    output = subprocess.check_output([sys.executable, *arguments], cwd=REPOSITORY_ROOT)
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--client", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    csv_path = arguments.csv.resolve()
    if arguments.client:
        connect_url, execution_mode = arguments.client
        print(json.dumps(collect_audit_rows(str(csv_path), connect_url, execution_mode == "distributed")))
        return

    expected_rows = run_client(csv_path, "", "driver")
    print(f"classic: {len(expected_rows):,} proposed repairs", flush=True)
    with tempfile.TemporaryDirectory() as directory, start_connect_server(directory) as connect_url:
        for execution_mode in ("driver", "distributed"):
            if run_client(csv_path, connect_url, execution_mode) != expected_rows:
                raise SystemExit(f"Connect, {execution_mode}: the audit tables differ")
            print(f"Connect, {execution_mode}: the audit tables are equal", flush=True)


if __name__ == "__main__":
    main()
