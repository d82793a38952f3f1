"""File operations through the driver's JVM, on viewfs."""

import random
from pathlib import Path

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.publishing import stage_result_directory
from garf_spark.storage.scratch_directory import create_scratch_directory


def test_files_are_written_listed_read_and_moved(viewfs_uri, tmp_path):
    data = random.Random(0).randbytes(9 << 20)
    name = "a b/100% [x]#?/data"
    files.write_bytes(f"{viewfs_uri}/{name}", data)
    assert (tmp_path / name).read_bytes() == data
    assert files.list_file_sizes(viewfs_uri) == {name: len(data)}
    with files.open_input_file(f"{viewfs_uri}/{name}") as stream:
        assert stream.read_at(5, 70_000) == data[70_000:70_005]
        assert stream.size() == len(data)
    files.write_bytes(f"{viewfs_uri}/new", b"previous")
    files.move_path(f"{viewfs_uri}/{name}", f"{viewfs_uri}/new")
    files.delete_path(f"{viewfs_uri}/a b")
    assert files.list_directory(viewfs_uri) == ["new"]
    assert files.read_bytes(f"{viewfs_uri}/new") == data
    with pytest.raises(FileNotFoundError):
        files.read_bytes(f"{viewfs_uri}/{name}")


@pytest.mark.parametrize("uses_hadoop", [False, True])
def test_scratch_is_private_and_a_result_has_default_permissions(viewfs_uri, tmp_path, uses_hadoop):
    (tmp_path / "default").mkdir()
    root = viewfs_uri if uses_hadoop else str(tmp_path)
    with (
        stage_result_directory(f"{root}/out", False, "x") as stage,
        create_scratch_directory(stage) as scratch,
    ):
        assert Path(scratch.replace(root, str(tmp_path))).stat().st_mode & 0o777 == 0o700
        files.write_bytes(f"{stage}/x", b"")
    assert (tmp_path / "out").stat().st_mode & 0o055 == (tmp_path / "default").stat().st_mode & 0o055


def test_unknown_scheme_is_rejected(spark):
    with pytest.raises(GarfError, match="Spark cannot open nosuch://x: .*No FileSystem"):
        files.path_exists("nosuch://x/y")
