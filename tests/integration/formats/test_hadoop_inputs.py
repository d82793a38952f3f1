"""Inputs on a file system that only the driver's JVM can open."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.formats.io_config import IoConfig
from garf_spark.storage import files
from tests.support.viewfs import mount_viewfs


def test_csv_directory_of_any_size_is_converted_on_the_driver(spark, tmp_path, repair_input):
    for day in "12":
        files.write_bytes(f"{tmp_path}/in/day={day}/t.csv.gz", gzip.compress(b"a,b\nx,1.50\n"))
    with mount_viewfs(spark, tmp_path) as uri:
        cleaned_path = repair_input(f"{uri}/in", {"a": ("x", "y")}, IoConfig(max_driver_bytes=0))
    contents = [gzip.decompress(path.read_bytes()) for path in cleaned_path.glob("day=*/*")]
    assert contents == [b"a,b\ny,1.50\n"] * 2


def test_parquet_file_is_patched(spark, tmp_path, repair_input):
    pq.write_table(pa.table({"a": ["x", "z"]}), tmp_path / "t [1].parquet")
    with mount_viewfs(spark, tmp_path) as uri:
        cleaned_path = repair_input(f"{uri}/t [1].parquet", {"a": ("x", "y")})
    assert pq.read_table(cleaned_path)["a"].to_pylist() == ["y", "z"]
