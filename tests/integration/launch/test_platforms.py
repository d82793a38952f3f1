"""The Databricks wheel, executors with another Python, and termination during Spark's start-up."""

import subprocess
import sys
import time
import tomllib
import zipfile
from importlib.metadata import PathDistribution, requires

import psutil
import pytest
from packaging.requirements import Requirement

from garf_spark.core.error_reporting import describe_error
from tests.support.paths import REPOSITORY_ROOT
from tests.support.subprocesses import build_user_environment


def read_dependency_names():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    return {Requirement(specifier).name for specifier in project["dependencies"]}


def find_spark_jvm(process):
    """Return the child of `process` that runs SparkSubmit, or None."""
    for child in process.children():
        try:
            if "org.apache.spark.deploy.SparkSubmit" in child.cmdline() and child.name() == "java":
                return child
        except psutil.Error:
            continue
    return None


def test_databricks_wheel_has_every_file_and_every_requirement_except_pyspark(tmp_path):
    script = REPOSITORY_ROOT / "scripts/build_databricks_wheel.py"
    subprocess.run([sys.executable, script, "--no-build-isolation", "--quiet"], cwd=tmp_path, check=True)
    (wheel_file,) = (tmp_path / "dist/databricks").iterdir()
    wheel = zipfile.Path(wheel_file)
    (metadata_directory,) = (path for path in wheel.iterdir() if path.name.endswith(".dist-info"))
    requirements = map(Requirement, PathDistribution(metadata_directory).requires)
    expected_names = read_dependency_names()
    expected_names.remove("pyspark")
    assert {requirement.name for requirement in requirements if not requirement.marker} == expected_names
    source_files = [path for path in (REPOSITORY_ROOT / "garf_spark").rglob("*.*") if path.suffix != ".pyc"]
    assert [
        path for path in source_files if not (wheel / str(path.relative_to(REPOSITORY_ROOT))).exists()
    ] == []


def test_databricks_wheel_has_no_transitive_dependency_on_pyspark():
    pending_names = read_dependency_names() - {"pyspark"}
    visited_names = set()
    while pending_names:
        name = pending_names.pop()
        visited_names.add(name)
        for requirement in map(Requirement, requires(name) or ()):
            is_required = not requirement.marker or requirement.marker.evaluate({"extra": ""})
            if is_required and requirement.name not in visited_names:
                pending_names.add(requirement.name)
    assert {"deltalake", "ftfy", "wordfreq", "xxhash", "regex"} <= visited_names
    assert "pyspark" not in visited_names


@pytest.mark.parametrize(
    ("attribute", "value", "expected_prefix"),
    [
        ("pythonVer", "3.0", "The executors run another Python version"),
        ("pythonExec", "/missing/bin/python", "The executors cannot run /missing/bin/python"),
    ],
)
def test_executor_python_mismatch_error_names_the_remedy(
    spark, monkeypatch, attribute, value, expected_prefix
):
    monkeypatch.setattr(spark.sparkContext, attribute, value)
    with pytest.raises(Exception, match=r"(?i)python") as error_info:
        spark.range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()
    message = describe_error(error_info.value)
    assert message.startswith(expected_prefix)
    assert "spark.pyspark.python" in message


def test_sigterm_during_spark_startup_terminates_the_jvm(tmp_path):
    input_file = tmp_path / "table.csv"
    input_file.write_text("a,b\n1,2\n")
    command = [sys.executable, "-m", "garf_spark", "clean", "--input", input_file.name, "--output", "out"]
    with psutil.Popen(command, cwd=tmp_path, env=build_user_environment()) as process:
        while not (jvm := find_spark_jvm(process)):
            assert process.poll() is None
            time.sleep(0.01)
        process.terminate()
    _, running_jvms = psutil.wait_procs([jvm], timeout=10)
    for running_jvm in running_jvms:
        running_jvm.kill()
    assert (process.returncode, running_jvms, list(tmp_path.iterdir())) == (130, [], [input_file])
