from pathlib import Path

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.storage import shared_access
from garf_spark.storage.publishing import stage_result_directory
from garf_spark.storage.scratch_directory import create_scratch_directory


@pytest.fixture
def client_directory(spark, tmp_path, monkeypatch):
    """As with a remote Spark Connect server: Spark resolves the path of `client` to `server`."""
    monkeypatch.setattr(shared_access, "has_local_master", lambda spark: False)
    monkeypatch.setattr(shared_access, "to_spark_path", lambda path: path.replace("/client", "/server"))
    (tmp_path / "client").mkdir()
    return tmp_path / "client"


def test_unshared_directory_is_rejected_and_left_empty(client_directory):
    stage = stage_result_directory(str(client_directory / "model"), False, "x")
    for context_manager in (stage, create_scratch_directory(str(client_directory))):
        with pytest.raises(GarfError, match="do not see the same files"), context_manager:
            pytest.fail("The unshared directory was accepted")
    assert list(client_directory.parent.rglob("*")) == [client_directory]


def test_shared_directory_is_accepted(client_directory):
    (client_directory.parent / "server").symlink_to(client_directory)
    with create_scratch_directory(str(client_directory)) as scratch:
        assert list(Path(scratch).iterdir()) == []
