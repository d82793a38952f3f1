"""Imports the example DAG with Airflow, in the virtual environment that test.sh creates for it."""

import json
import os
import subprocess

import pytest

from garf_spark.commands.cleaning import build_job_arguments
from garf_spark.commands.parser import parse_arguments
from tests.support.paths import REPOSITORY_ROOT

AIRFLOW_PYTHON = REPOSITORY_ROOT / ".venv-airflow/bin/python"
# Prints the edges of the DAG, and the command that its first task runs.
IMPORT_SCRIPT = """
import json
from unittest.mock import patch
from garf_nightly import nightly_dag

with patch("subprocess.run") as run:
    nightly_dag.task_dict["repair_orders"].python_callable(ds="2025-01-31", run_id="scheduled__2025-01-31")
edges = {task.task_id: list(task.downstream_task_ids) for task in nightly_dag.tasks}
print(json.dumps([edges, list(map(str, run.call_args.args[0]))]))
"""


@pytest.mark.skipif(
    not AIRFLOW_PYTHON.exists() and os.environ.get("CI") != "true", reason="./test.sh installs Airflow"
)
def test_dag_imports_and_runs_valid_command(tmp_path):
    output = subprocess.check_output(
        [AIRFLOW_PYTHON, "-B", "-c", IMPORT_SCRIPT],
        cwd=REPOSITORY_ROOT / "examples/airflow",
        env={**os.environ, "AIRFLOW_HOME": str(tmp_path)},
    )
    edges, command = json.loads(output.splitlines()[-1])
    assert edges == {"repair_orders": ["validate_quarantine_size"], "validate_quarantine_size": []}
    settings = build_job_arguments(parse_arguments(command[1:])).settings
    assert (settings.run_id, settings.quarantine) == ("scheduled__2025-01-31", True)
