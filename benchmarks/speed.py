"""Times each way to run garf, beside a copy and the majority job under the same Spark settings.

python -m benchmarks.speed --rows 20_000_000 [--variants] [--cases delta transform] [--repeats 3]

The majority job is what an engineer who knows the dependencies would write; see user_jobs.py. Each time is
that of a whole process. The runs of one repeat follow each other, so that a change in load affects them all.
"""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.processes import (
    REPOSITORY_ROOT,
    SPARK_SUBMIT,
    USER_JOBS,
    ResourceUsage,
    format_stage_seconds,
    measure_command,
    run_in_subprocess,
)
from benchmarks.scale import TableSpec
from benchmarks.standalone_cluster import start_cluster
from garf_spark.formats.listing import list_input_files
from garf_spark.lake.identifiers import DELTA, TableIdentifier
from garf_spark.launch.session import build_submit_options, open_spark_session
from garf_spark.launch.user_config import format_conf_options, read_user_config

# Spark's own default of 1 GB is too little for the broadcasts of the majority job.
DEFAULT_SESSION_OPTIONS = ["--driver-memory", "4g", *format_conf_options({"spark.ui.enabled": "false"})]
CONNECT_OPTIONS = [
    *("--remote", "local[*]"),
    *format_conf_options({"spark.connect.grpc.binding.address": "127.0.0.1"}),
]
BASELINE_JOBS = ("copy", "majority")


@dataclass(frozen=True)
class Case:
    """One way to run garf.

    Attributes:
        session: "launcher" for the settings of spark-submit.sh, else "default", "connect" or "cluster".
        job: A script in jobs/, or a job of user_jobs.py.
        table_format: The format of the input and the output.
        uses_model: Whether the job applies the table's model to as many new rows.
        flags: Further flags of a script.
    """

    session: str
    job: str
    table_format: str = "parquet"
    uses_model: bool = False
    flags: tuple[str, ...] = ()


CASES = {
    "parquet": Case("launcher", "clean.py"),
    "apply": Case("launcher", "apply.py", uses_model=True),
    "delta": Case("launcher", "clean.py", DELTA, flags=("--in-place", "--key", "id")),
    "api": Case("default", "clean"),
    "transform": Case("default", "transform", uses_model=True),
    "batch": Case("default", "batch", uses_model=True),
    "connect": Case("connect", "clean"),
    "cluster": Case("cluster", "clean.py"),
}


@dataclass(frozen=True)
class CaseRunner:
    """Runs jobs on the table of `spec`, which `table_directory` caches, with outputs in `work_directory`."""

    spec: TableSpec
    table_directory: Path
    work_directory: Path

    def measure_job(self, case: Case, job: str) -> ResourceUsage:
        """Run `job`, which is that of `case` or a baseline, under the settings of `case`."""
        is_baseline = job in BASELINE_JOBS
        model_path = self._get_or_learn_model() if case.uses_model and not is_baseline else None
        input_path = self.spec.get_or_generate(self.table_directory, case.uses_model and not is_baseline)
        if case.table_format == DELTA:
            input_path = self._get_or_convert_to_delta(input_path)
        with tempfile.TemporaryDirectory(dir=self.work_directory) as directory:
            if "--in-place" in case.flags and not is_baseline:
                input_path = Path(shutil.copytree(input_path, Path(directory, "table")))
            output_directory = Path(directory, "output")
            command = _build_command(case, job, input_path, output_directory, model_path)
            usage = _measure_submission(case, input_path, command, Path(directory))
            print(f"  {job}: {usage}", flush=True)
            if not is_baseline:
                print(format_stage_seconds(output_directory), flush=True)
            if case == CASES["parquet"] and not is_baseline and not self._model_path.exists():
                shutil.move(output_directory / "model", self._model_path)
        return usage

    @property
    def _model_path(self) -> Path:
        return self.spec.get_or_generate(self.table_directory).with_suffix(".model")

    def _get_or_learn_model(self) -> Path:
        if not self._model_path.exists():
            self.measure_job(CASES["parquet"], CASES["parquet"].job)
        return self._model_path

    def _get_or_convert_to_delta(self, parquet_path: Path) -> Path:
        delta_path = parquet_path.with_suffix(".delta")
        if not (delta_path / "_delta_log").exists():
            run_in_subprocess(_convert_to_delta, parquet_path, delta_path)
        return delta_path


def main() -> None:
    options = _parse_arguments()
    spec = TableSpec(options.rows, seed=options.seed, has_variants=options.variants)
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=options.work, prefix="garf-speed-") as directory:
        runner = CaseRunner(spec, options.tables or Path(directory), Path(directory))
        for repeat in range(options.repeats):
            baselines: dict[tuple[str, str, str], float] = {}
            for name in options.cases:
                case = CASES[name]
                print(f"{name}, run {repeat + 1}", flush=True)
                for job in options.baselines:
                    baseline_key = (case.session, case.table_format, job)
                    if baseline_key not in baselines:
                        baselines[baseline_key] = runner.measure_job(case, job).seconds
                    seconds[name, job].append(baselines[baseline_key])
                seconds[name, case.job].append(runner.measure_job(case, case.job).seconds)
    for name in options.cases:
        garf_seconds = seconds[name, CASES[name].job]
        comparisons = [_format_comparison(garf_seconds, seconds[name, job], job) for job in options.baselines]
        print(", ".join([f"{name}: {median(garf_seconds):.1f} s", *comparisons]))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--variants", action="store_true", help="add errors that repeat, such as other formats"
    )
    parser.add_argument("--seed", type=int, default=0, help="the table's seed")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--baselines", nargs="*", choices=BASELINE_JOBS, default=BASELINE_JOBS)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each job; medians are reported")
    parser.add_argument("--tables", type=Path, help="a directory that caches the tables and the model")
    parser.add_argument(
        "--work", type=Path, help="an existing directory for outputs; default: a temporary one"
    )
    options = parser.parse_args()
    if min(options.rows, options.repeats) < 1:
        parser.error("--rows and --repeats must be at least 1")
    return options


def _format_comparison(garf_seconds: list[float], baseline_seconds: list[float], job: str) -> str:
    ratio = median(own / baseline for own, baseline in zip(garf_seconds, baseline_seconds, strict=True))
    return f"{ratio:.2f} times the {job} job ({median(baseline_seconds):.1f} s)"


def _build_command(
    case: Case, job: str, input_path: Path, output_directory: Path, model_path: Path | None
) -> list[str | Path]:
    if not job.endswith(".py"):
        model_arguments = [model_path] if model_path else []
        return [USER_JOBS, job, case.table_format, input_path, output_directory, *model_arguments]
    model_flags = ["--model", model_path] if model_path else []
    path_flags = ["--input", input_path, "--output", output_directory]
    return [REPOSITORY_ROOT / "jobs" / job, *path_flags, *model_flags, *case.flags]


def _measure_submission(
    case: Case, input_path: Path, command: list[str | Path], directory: Path
) -> ResourceUsage:
    if case.session == "cluster":
        with start_cluster(directory) as cluster:
            start_time = time.perf_counter()
            cluster.submit_to_cluster(*command).wait_for_success(timeout=None)
            return ResourceUsage(time.perf_counter() - start_time, 0, 0)
    if case.session == "launcher":
        tables = [TableIdentifier(DELTA, str(input_path))] if case.table_format == DELTA else []
        input_bytes = sum(path.stat().st_size for path in input_path.glob("*.parquet"))
        options, environment = build_submit_options([], read_user_config([], os.environ), input_bytes, tables)
        return measure_command(SPARK_SUBMIT, *options, *command, environment=environment)
    connect_options = CONNECT_OPTIONS if case.session == "connect" else []
    return measure_command(SPARK_SUBMIT, *DEFAULT_SESSION_OPTIONS, *connect_options, *command)


def _convert_to_delta(parquet_path: Path, delta_path: Path) -> None:
    input_bytes = list_input_files(str(parquet_path)).size_bytes
    with open_spark_session([], input_bytes, [TableIdentifier(DELTA, str(delta_path))]) as spark:
        shutil.copytree(parquet_path, delta_path, dirs_exist_ok=True)
        spark.sql(f"CONVERT TO DELTA parquet.`{delta_path}`")


if __name__ == "__main__":
    main()
