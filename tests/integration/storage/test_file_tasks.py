"""Who processes the files of a directory at a URI."""

import os

import pyarrow as pa

from garf_spark.formats import file_tasks
from garf_spark.formats.io_config import IoConfig
from garf_spark.storage import files


def test_driver_processes_files_that_executors_cannot_open(spark, viewfs_uri, tmp_path):
    def copy_file(source, target):
        files.copy_file(source, target)
        return os.getpid()

    for name in "ab":
        (tmp_path / name).write_text(name)
    pairs = [(f"{viewfs_uri}/{name}", f"{viewfs_uri}/copy/{name}") for name in "ab"]
    process_ids = file_tasks.map_file_pairs(spark, copy_file, pairs, 2, IoConfig(max_driver_bytes=0))
    assert process_ids == [os.getpid()] * 2
    assert [path.name for path in sorted((tmp_path / "copy").glob("[!.]*"))] == ["a", "b"]


def test_task_runs_only_if_it_finds_the_probe_files(tmp_path):
    (tmp_path / "probe").touch()
    batches = [pa.RecordBatch.from_pydict({"id": [0]})]

    def count_outcomes(name):
        return len(list(file_tasks._run_task(max, [("a", "b")], {str(tmp_path / name): 0}, batches)))

    assert (count_outcomes("probe"), count_outcomes("missing")) == (1, 0)
