"""Format detection and input validation in `open_source`, before Spark starts."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from garf_spark.core.errors import GarfError
from tests.support.file_sources import open_input


def test_csv_file_may_start_with_the_orc_magic_bytes(tmp_path):
    (tmp_path / "t").write_text("ORCID,name\n1,a\n")
    assert open_input(tmp_path / "t").columns == ["ORCID", "name"]


def test_csv_header_that_looks_like_data_adds_a_note(tmp_path):
    (tmp_path / "t.csv").write_text("501,Dothn\n501,Dothan\n")
    assert "--no-header" in open_input(tmp_path / "t.csv").notes[0]


@pytest.mark.parametrize(
    ("file_name", "columns", "message"),
    [("t.parquet", ["id", "ID"], "'id' and 'ID'"), ("_t.parquet", ["a", "b"], "Rename it")],
)
def test_parquet_file_that_spark_would_misread_is_rejected(tmp_path, file_name, columns, message):
    pq.write_table(pa.table([[1], [2]], names=columns), tmp_path / file_name)
    with pytest.raises(GarfError, match=message):
        open_input(tmp_path / file_name)


def test_truncated_parquet_file_is_rejected(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"a": [1]}), path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(GarfError, match="not a valid Parquet file"):
        open_input(path)


def test_truncated_orc_file_is_rejected(tmp_path):
    (tmp_path / "t.orc").write_bytes(b"ORC truncated")
    with pytest.raises(GarfError, match="not a valid ORC file"):
        open_input(tmp_path / "t.orc")


def test_orc_timestamp_with_a_time_zone_is_rejected(tmp_path):
    orc.write_table(pa.table({"at": pa.array([0], pa.timestamp("ns", "UTC"))}), tmp_path / "t.orc")
    with pytest.raises(GarfError, match="cannot read column 'at'"):
        open_input(tmp_path / "t.orc")
