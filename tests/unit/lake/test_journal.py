"""The state that a retry finds after a crash during the publication of an output directory."""

from itertools import count

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.lake import journal
from garf_spark.storage import files, output_layout
from garf_spark.workflows import run_output
from tests.support.lake import SimulatedCrash


def publish_plan(path):
    with run_output.stage_run_output(path, False) as staging_directory:
        files.write_bytes(f"{staging_directory}/{output_layout.REPAIRS_DIRECTORY}/part", b"audit")
        files.write_bytes(
            f"{staging_directory}/{output_layout.MODEL_DIRECTORY}/{output_layout.MANIFEST_FILE}", b"{}"
        )
        journal.write_plan(f"{staging_directory}/{journal.UPDATE_DIRECTORY}", {"id": "garf_1"})


@pytest.mark.parametrize("crash_index", range(3))
def test_plan_is_published_after_audit_and_partial_output_is_reused(tmp_path, monkeypatch, crash_index):
    move_path = files.move_path
    move_indices = count()

    def move_or_crash(source, target):
        if files.UNFINISHED_PREFIX not in target and next(move_indices) == crash_index:
            raise SimulatedCrash
        move_path(source, target)

    with monkeypatch.context() as patch, pytest.raises(SimulatedCrash):
        patch.setattr(files, "move_path", move_or_crash)
        publish_plan(str(tmp_path))
    assert not journal.has_plan(str(tmp_path / journal.UPDATE_DIRECTORY))
    publish_plan(str(tmp_path))
    assert (tmp_path / output_layout.REPAIRS_DIRECTORY / "part").read_bytes() == b"audit"


def test_overwrite_preserves_concurrently_published_run(tmp_path):
    path = str(tmp_path / "out")
    with pytest.raises(GarfError, match="unfinished in-place run"), run_output.stage_run_output(path, True):
        publish_plan(path)
    assert sorted(child.name for child in (tmp_path / "out").iterdir()) == [
        output_layout.MODEL_DIRECTORY,
        output_layout.REPAIRS_DIRECTORY,
        journal.UPDATE_DIRECTORY,
    ]


def test_find_cleaned_table_rejects_unfinished_run(tmp_path):
    publish_plan(str(tmp_path))
    with pytest.raises(GarfError, match="unfinished in-place run"):
        run_output.find_cleaned_table(str(tmp_path))


def test_failure_removes_new_immovable_table(tmp_path):
    path = str(tmp_path / "out")
    with pytest.raises(SimulatedCrash), run_output.stage_run_output(path, False, "cleaned.iceberg"):
        files.write_bytes(f"{path}/cleaned.iceberg/data/part", b"partial")
        raise SimulatedCrash
    assert not any(tmp_path.iterdir())
