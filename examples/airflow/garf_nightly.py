"""An Airflow DAG that repairs one day of orders with a saved model, and fails if too many have a defect."""

import json
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from airflow.sdk import dag, task

# garf-spark has an environment of its own, so that its dependencies and Airflow's cannot conflict.
GARF = "/opt/garf-spark/.venv/bin/garf"
DATA_DIRECTORY = Path("/data/orders")
MAX_QUARANTINED_FRACTION = 0.05


@dag(schedule="@daily", start_date=datetime(2025, 1, 1, tzinfo=UTC), catchup=False)
def garf_nightly():
    @task(retries=2)
    def repair_orders(ds=None, run_id=None):
        """A retry has the same `run_id`, so it replaces its output and its rows in the metrics table."""
        output_directory = DATA_DIRECTORY / "runs" / ds
        command = [
            *(GARF, "apply", "--input", DATA_DIRECTORY / "bronze" / f"{ds}.parquet"),
            *("--model", DATA_DIRECTORY / "model", "--rules", DATA_DIRECTORY / "rules.yaml"),
            *("--output", output_directory, "--overwrite", "--quarantine"),
            *("--metrics-table", DATA_DIRECTORY / "metrics", "--table-name", "orders", "--run-id", run_id),
        ]
        subprocess.run(command, check=True)
        return str(output_directory)

    @task
    def validate_quarantine_size(output_directory):
        summary = json.loads(Path(output_directory, "summary.json").read_text(encoding="utf-8"))
        if summary["rows_quarantined"] > MAX_QUARANTINED_FRACTION * summary["rows"]:
            raise ValueError(f"{summary['rows_quarantined']} rows have a defect. See {output_directory}.")

    validate_quarantine_size(repair_orders())


nightly_dag = garf_nightly()
