"""Replacing a result through Hadoop, one file at a time."""

import pytest

from garf_spark.storage import files
from tests.support.publishing import ORDERED_FILES, publish_output, read_files


def test_markers_are_removed_first_and_published_last(viewfs_uri, tmp_path, monkeypatch):
    publish_output(str(tmp_path / "out"), "old")
    move_path = files.move_path
    visible_files_by_step = []

    def record_move(source, target):
        move_path(source, target)
        visible_files_by_step.append([name for name in ORDERED_FILES if (tmp_path / "out" / name).exists()])
        assert b"old" in read_files(tmp_path).values()

    monkeypatch.setattr(files, "move_path", record_move)
    publish_output(f"{viewfs_uri}/out", "new")
    assert visible_files_by_step
    assert all(names == ORDERED_FILES[: len(names)] for names in visible_files_by_step)
    assert read_files(tmp_path / "out").keys() == {*ORDERED_FILES, "summary.json"}
    assert b"old" not in read_files(tmp_path).values()


def test_failed_publication_restores_the_previous_output(viewfs_uri, tmp_path, monkeypatch):
    publish_output(f"{viewfs_uri}/out", "old")
    expected = read_files(tmp_path)
    move_path = files.move_path

    def fail_on_new_manifest(source, target):
        if target.endswith("out/model/manifest.json") and files.read_bytes(source) == b"new":
            raise OSError("connection reset")
        move_path(source, target)

    monkeypatch.setattr(files, "move_path", fail_on_new_manifest)
    with pytest.raises(OSError, match="connection reset"):
        publish_output(f"{viewfs_uri}/out", "new")
    assert read_files(tmp_path) == expected
