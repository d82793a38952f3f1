"""Streaming CSV and JSON Lines files, without Spark."""

import pyarrow.parquet as pq
import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.csv_file import CsvFile
from garf_spark.formats.csv_header import read_csv_header
from garf_spark.formats.io_config import IoConfig
from tests.support.file_sources import open_input
from tests.support.tables.text_files import CSV_DIALECTS, CSV_TEXT, JSON_TEXT


def open_csv_file(path, **keywords):
    settings = Settings.from_keywords(**keywords)
    return CsvFile(str(path), read_csv_header(str(path), settings), settings)


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_every_csv_dialect_is_converted_to_the_same_rows(tmp_path, dialect):
    encode_text, name, settings = CSV_DIALECTS[dialect]
    (tmp_path / name).write_bytes(encode_text(CSV_TEXT))
    columns = open_input(tmp_path / name, **settings).columns
    open_csv_file(tmp_path / name, **settings).convert_to_parquet(f"{tmp_path}/out/rows", columns, "position")
    assert pq.read_table(tmp_path / "out").to_pydict() == {
        "zip": ["00501", "00501", "7", "8"],
        "town": ["Dothn", "Dothan", " padded ", "café"],
        "note": ["1.50", "NA", 'a "b"\nc', "null"],
        "position": [0, 1, 2, 3],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n"1\n1",2\n\n3,4\n5,6,7\n8,9\n', "Line 6 .* has 3 fields, but the header has 2"),
        ("a,b\r\n1,2\r\n3,4\r\n5,6,7", "Line 4 .* has 3 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 .* has 3 fields"),
        ("a,b\n1,2\nSmith, J,\n", "Line 3 .* has 3 fields"),
        ("a,b\n" + "1,2,\n" * 300 + "3,4,5\n", "Line 302 .* has 3 fields"),
        ('a,b\n1,2\n3,"4\n5,6\n', "Line 3 .* never closed"),
        ('a,b\n1,"say \\"hi\\" now"\n', "Line 2 .* --escape"),
    ],
)
def test_malformed_csv_error_names_the_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_bytes(text.encode())
    with pytest.raises(GarfError, match=message):
        list(open_csv_file(tmp_path / "t.csv").read_blocks(keep_blank_rows=False))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(JSON_TEXT + '{"zip": 5', "Line 5 .* is not valid JSON", id="truncated"),
        pytest.param('[\n{"a": 1}\n]\n', "Line 1 .* is not a JSON object", id="array"),
        pytest.param('{\n"a": 1\n}\n', "Line 1 .* one complete JSON object on each line", id="indented"),
        pytest.param('{"a": 1}\n{"a": "' + "x" * 300 + '"}\n', "Line 2 .* longer than", id="too long"),
        pytest.param("\n{}\n", "contains no keys", id="empty"),
    ],
)
def test_malformed_json_error_names_the_line(tmp_path, text, message):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(GarfError, match=message):
        open_input(tmp_path / "t.json", IoConfig(block_bytes=50, max_record_bytes=200))
