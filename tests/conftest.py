"""Markers and fixtures that unit and integration tests share."""

import os
import shutil
import time

import pytest

from tests.support.paths import REPOSITORY_ROOT


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("lake") == "iceberg":
            item.add_marker(pytest.mark.iceberg)
        # The tests of one directory share expensive fixtures, so one worker process runs them all.
        directory = item.path.parent.relative_to(REPOSITORY_ROOT / "tests")
        item.add_marker(pytest.mark.xdist_group("-".join(directory.parts[:2])))


@pytest.fixture
def stored_fixtures(tmp_path):
    """A copy of tests/stored_formats/fixtures, with the absolute paths in its JSON files relocated."""
    directory = shutil.copytree(REPOSITORY_ROOT / "tests/stored_formats/fixtures", tmp_path / "fixtures")
    for path in directory.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"/tmp/garf-fixtures", bytes(directory)))
    # `garf why` ignores an input that is newer than the summary, and git does not store timestamps.
    now = time.time()
    for path in directory.rglob("*"):
        os.utime(path, (now, now))
    return directory
