"""Replacing a result on a local disk, with a failure or a kill at each step."""

import itertools
import shutil

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.storage import files
from garf_spark.storage.publishing import stage_result_directory
from garf_spark.workflows import run_output
from tests.support.publishing import publish_output, read_files

MARKER = "manifest.json"


def publish_result(path, file_name, overwrite=False, error=None):
    with stage_result_directory(str(path), overwrite, MARKER) as stage:
        files.write_bytes(f"{stage}/nested/{file_name}", b"data")
        files.write_bytes(f"{stage}/{MARKER}", b'{"format": "garf-model"}')
        if error:
            raise error


def test_previous_result_is_replaced_only_with_overwrite(tmp_path):
    publish_result(tmp_path / "new/out", "first")
    with pytest.raises(GarfError, match="--overwrite"):
        publish_result(tmp_path / "new/out", "second")
    publish_result(tmp_path / "new/out", "second", overwrite=True)
    assert list(files.list_file_sizes(str(tmp_path))) == ["new/out/manifest.json", "new/out/nested/second"]


@pytest.mark.parametrize("content", [b'{"format": "other"}', b"[]", b"not json"])
def test_directory_with_a_foreign_marker_is_never_replaced(tmp_path, content):
    (tmp_path / MARKER).write_bytes(content)
    with pytest.raises(GarfError, match="not an earlier result"):
        publish_result(tmp_path, "x", overwrite=True)
    assert list(tmp_path.iterdir()) == [tmp_path / MARKER]


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_failure_leaves_only_the_previous_result(tmp_path, error):
    publish_result(tmp_path / "out", "first")
    with pytest.raises(type(error)):
        publish_result(tmp_path / "out", "second", overwrite=True, error=error)
    assert list(files.list_file_sizes(str(tmp_path))) == ["out/manifest.json", "out/nested/first"]


def test_existing_empty_directory_keeps_its_inode(tmp_path):
    inode = tmp_path.stat().st_ino
    publish_result(tmp_path, "x")
    assert tmp_path.stat().st_ino == inode
    assert files.list_directory(str(tmp_path)) == [MARKER, "nested"]


@pytest.mark.parametrize("supports_rename", [True, False])
def test_kill_at_any_step_is_recovered_to_one_complete_output(tmp_path, monkeypatch, supports_rename):
    monkeypatch.setattr(files, "supports_directory_rename", lambda path: supports_rename)
    publish_output(str(tmp_path / "out"), "old")
    versions = [read_files(tmp_path / "out")]
    step_indices = itertools.count()
    # A copy has no lock file, as after the lease of the killed process has expired.
    ignore_locks = shutil.ignore_patterns(f"{files.UNFINISHED_PREFIX}lock-*")

    def copy_state_before(operation):
        def run_operation(*paths):
            shutil.copytree(tmp_path / "out", tmp_path / f"killed-{next(step_indices)}", ignore=ignore_locks)
            operation(*paths)

        return run_operation

    with monkeypatch.context() as patch:
        patch.setattr(files, "move_path", copy_state_before(files.move_path))
        patch.setattr(files, "delete_path", copy_state_before(files.delete_path))
        publish_output(str(tmp_path / "out"), "new")
    versions.append(read_files(tmp_path / "out"))
    recovered_versions = set()
    for directory in tmp_path.glob("killed-*"):
        with pytest.raises(GarfError, match="--overwrite"):
            run_output.validate_run_output(str(directory), False)
        visible_files = {
            name: data for name, data in read_files(directory).items() if files.UNFINISHED_PREFIX not in name
        }
        recovered_versions.add(versions.index(visible_files))
    assert recovered_versions == {0, 1}
