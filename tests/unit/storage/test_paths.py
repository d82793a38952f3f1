import pytest

from garf_spark.core.errors import GarfError
from garf_spark.storage import files, hadoop
from garf_spark.storage.paths import is_local_path, is_within_directory, to_spark_path


def test_spark_path_is_absolute_and_keeps_the_scheme_of_a_uri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert to_spark_path("a b") == to_spark_path(f"file://{tmp_path}/a b") == f"file://{tmp_path}/a b"
    assert to_spark_path("s3a://bucket/table/") == "s3a://bucket/table"


def test_equivalent_paths_have_one_canonical_form():
    assert to_spark_path("dbfs:/Volumes/a/b/") == to_spark_path("/Volumes/a/b") == "/Volumes/a/b"
    assert is_within_directory("viewfs://x/out/..//in/new", "viewfs://x/in/")
    assert is_within_directory("hdfs:/in/new", "hdfs:///in")
    assert not is_local_path("hdfs:/in")


def test_hadoop_uri_without_a_jvm_is_rejected_unless_dbfs_is_mounted(monkeypatch, tmp_path):
    monkeypatch.setattr(hadoop, "get_driver_jvm", lambda: None)
    monkeypatch.setattr(files, "DBFS_MOUNT", str(tmp_path / "dbfs"))
    for path in ("viewfs://x/y", "dbfs:/y"):
        with pytest.raises(GarfError, match="Only a Spark driver can open"):
            files.write_bytes(path, b"")
    (tmp_path / "dbfs").mkdir()
    files.write_bytes("dbfs:/y", b"data")
    assert (tmp_path / "dbfs/y").read_bytes() == b"data"
