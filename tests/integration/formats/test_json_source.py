import gzip

import pytest

from garf_spark.formats.io_config import IoConfig
from tests.support.tables.text_files import JSON_DIALECTS, JSON_TEXT

CHANGES = {"zip": ("N/A", "501"), "town": (None, "Do\tthan"), "price": ("1e3", "free")}
REPAIRED_TEXT = (
    JSON_TEXT.replace('"N/A"', "501")
    .replace("null", '"Do\\tthan"')
    .replace("1e3", '"free"')
    .replace('"none"}', '"none", "town": "Do\\tthan"}')
)


def test_values_are_read_as_written_including_keys_after_the_sample(tmp_path, read_input):
    (tmp_path / "t.jsonl").write_text(JSON_TEXT)
    source, table = read_input(tmp_path / "t.jsonl", IoConfig(block_bytes=50, json_sample_bytes=25))
    assert table.columns == source.columns == ["zip", "town", "price", "big", "tags", "note", "Town_2"]
    assert sorted(map(tuple, table.dataframe.collect()), key=lambda row: row[-1]) == [
        ("501", "Dothn", "1.50", "12345678901234567890123", b'[1, {"a": "}"}]', None, None, 0),
        ("N/A", None, "1e3", None, None, 'café "x"', None, 1),
        ("502", None, None, None, b"none", None, "true", 2),
    ]
    assert "'Town'" in source.notes[0]


@pytest.mark.parametrize("dialect", JSON_DIALECTS)
def test_output_differs_only_in_the_repaired_bytes(tmp_path, repair_input, dialect):
    encode_text, name, settings = JSON_DIALECTS[dialect]
    (tmp_path / name).write_bytes(encode_text(JSON_TEXT))
    assert repair_input(tmp_path / name, CHANGES, **settings).read_bytes() == encode_text(REPAIRED_TEXT)


def test_compressed_directory_keeps_its_files_and_row_order(tmp_path, repair_input):
    repetitions_by_path = {"row=007/a.json.gz": 2, "row=007/b.json.gz": 0, "row=a%2Fb/a.json.gz": 1}
    for path, repetitions in repetitions_by_path.items():
        (tmp_path / "in" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / path).write_bytes(gzip.compress(JSON_TEXT.encode() * repetitions))
    cleaned_path = repair_input(tmp_path / "in", CHANGES, IoConfig(chunk_cells=6, max_driver_bytes=0))
    assert cleaned_path.name == "cleaned.json.gz"
    contents = {
        str(path.relative_to(cleaned_path)): gzip.decompress(path.read_bytes())
        for path in cleaned_path.glob("*/*")
    }
    assert contents == {path: REPAIRED_TEXT.encode() * count for path, count in repetitions_by_path.items()}
