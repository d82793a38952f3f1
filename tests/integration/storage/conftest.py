import pytest

from tests.support.viewfs import mount_viewfs


@pytest.fixture
def viewfs_uri(spark, tmp_path):
    """The URI of `tmp_path` on a file system that only Spark's Hadoop configuration resolves."""
    with mount_viewfs(spark, tmp_path) as uri:
        yield uri
