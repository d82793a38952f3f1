"""Run each job in the working directory and verify its output. check-versions.sh calls this script."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from pyspark.sql.types import StringType, StructField, StructType

from garf_spark.core.errors import GarfError
from garf_spark.lake.identifiers import DELTA
from garf_spark.launch.lake_jars import select_maven_package
from garf_spark.launch.user_config import find_pyspark_home

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
# Above the driver's row limit, so that the jobs run in Spark tasks.
ROW_COUNT = 200_000
GENERATION_SCRIPT = f"""
from pyspark.sql import functions as F
from benchmarks.synthetic_table import TableGenerator
from garf_spark.launch.session import open_spark_session

with open_spark_session([], 0) as spark:
    generator = TableGenerator({ROW_COUNT})
    truth = [F.col("truth")[index].alias(field.name) for index, field in enumerate(generator.fields)]
    for name, is_new_batch in (("large", False), ("new", True)):
        ids = generator.generate_ids(spark, is_new_batch=is_new_batch)
        generator.generate_table(ids).write.parquet(name)
        generator.add_ground_truth(ids).select("id", *truth).write.parquet(name + "-truth")
"""


def submit_job(*arguments: object) -> None:
    command = [sys.executable, str(REPOSITORY_ROOT / "scripts/submit.py"), *map(str, arguments)]
    process = subprocess.run(
        [*command, "--debug"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if process.returncode:
        report_check(" ".join(command[2:]), False, re.sub(r"\n\tat .*", "", process.stdout)[-5000:])


def read_table(path: Path | str, key: str) -> pd.DataFrame:
    is_csv = str(path).endswith(".csv")
    table = pd.read_csv(path, dtype=str, keep_default_na=False) if is_csv else pd.read_parquet(path)
    return table.set_index(key).sort_index().fillna("")


def report_check(name: str, has_passed: bool, details: str) -> None:
    """Print the result of the check `name`, and exit unless `has_passed`."""
    print(f"{'ok' if has_passed else 'FAILED'}  {name}: {details}", flush=True)
    if not has_passed:
        sys.exit(1)


def check_output(
    name: str, output_directory: str, dirty_path: Path | str, truth_path: Path | str, key: str
) -> None:
    expected = read_table(truth_path, key)
    dirty = read_table(dirty_path, key)[expected.columns]
    cleaned = read_table(next(Path(output_directory).glob("cleaned.*")), key)[expected.columns]
    is_changed = (dirty != cleaned).to_numpy()
    repaired_count = (is_changed & (cleaned == expected).to_numpy()).sum()
    precision = repaired_count / max(is_changed.sum(), 1)
    recall = repaired_count / (dirty != expected).to_numpy().sum()
    has_report = "</html>" in Path(output_directory, "report.html").read_text()
    details = f"{is_changed.sum():,} cells changed, precision {precision:.3f}, recall {recall:.3f}"
    report_check(name, precision > 0.95 and recall > 0.5 and has_report, details)


def check_delta_update() -> None:
    try:
        select_maven_package(DELTA, find_pyspark_home())
    except GarfError as error:
        print(f"skipped  Delta in place: {error}")
        return
    # A directory of Parquet files becomes a Delta table through its first commit.
    stores = read_table(EXAMPLES_DIRECTORY / "stores.csv", "inspection").reset_index()
    Path("delta/_delta_log").mkdir(parents=True)
    stores.to_parquet("delta/part.parquet", index=False)
    schema = StructType([StructField(name, StringType()) for name in stores.columns]).json()
    table = {"id": "stores", "format": {"provider": "parquet", "options": {}}, "schemaString": schema}
    file = {"path": "part.parquet", "size": Path("delta/part.parquet").stat().st_size, "dataChange": True}
    actions = [
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}},
        {"metaData": table | {"partitionColumns": [], "configuration": {}, "createdTime": 0}},
        {"add": file | {"partitionValues": {}, "modificationTime": 0}},
    ]
    Path(f"delta/_delta_log/{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    submit_job("apply", "--input", "delta", "--model", "small/model", "--output", "in-place", "--in-place")
    changed_count = json.loads(Path("in-place/summary.json").read_text())["in_place"]["rows_changed"]
    submit_job("undo", "--output", "in-place")
    restored_count = json.loads(Path("in-place/undo/outcome.json").read_text())["rows_changed"]
    details = f"{changed_count} rows changed, {restored_count} restored"
    report_check("Delta in place, and undo", changed_count == restored_count > 0, details)


def main() -> None:
    libraries = ("pyspark", "pandas", "pyarrow", "numpy", "torch")
    print(", ".join(f"{name} {version(name)}" for name in libraries))
    stores_path = EXAMPLES_DIRECTORY / "stores.csv"
    rules_path = EXAMPLES_DIRECTORY / "rules.yaml"
    truth_path = EXAMPLES_DIRECTORY / "stores_clean.csv"
    submit_job("--input", stores_path, "--output", "small", "--key", "inspection", "--rules", rules_path)
    check_output("clean a CSV file, with rules", "small", stores_path, truth_path, "inspection")
    subprocess.run([sys.executable, "-c", GENERATION_SCRIPT], check=True)
    submit_job("--input", "large", "--output", "out", "--key", "id")
    check_output(f"clean {ROW_COUNT:,} rows", "out", "large", "large-truth", "id")
    submit_job("apply", "--input", "new", "--model", "out/model", "--output", "applied")
    check_output(f"apply to {ROW_COUNT:,} rows", "applied", "new", "new-truth", "id")
    check_delta_update()


if __name__ == "__main__":
    main()
