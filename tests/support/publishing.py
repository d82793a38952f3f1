"""A run's output directory with nested markers, for tests of its replacement."""

from garf_spark.storage import files
from garf_spark.workflows import run_output

# In the order of publication: each marker after the files that it commits.
ORDERED_FILES = [
    "cleaned.delta/part-0.parquet",
    "model/rules.parquet/part-0.parquet",
    "repairs.parquet/part-0.parquet",
    "cleaned.delta/_delta_log/0.json",
    "repairs.parquet/_SUCCESS",
    "model/manifest.json",
]


def publish_output(path, version):
    """Replace the output in `path` with one whose files all contain `version`."""
    with run_output.stage_run_output(path, True) as stage:
        for name in ORDERED_FILES:
            files.write_bytes(f"{stage}/{name}", version.encode())
        run_output.write_summary(stage, {"version": version}, "cleaned.delta")


def read_files(directory):
    """Map the relative path of each file under `directory`, except checksum files, to its content."""
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
