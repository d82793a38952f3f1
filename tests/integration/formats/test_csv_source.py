import gzip

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.formats.io_config import IoConfig
from tests.support.file_repairs import write_repairs
from tests.support.tables.text_files import CSV_DIALECTS, CSV_TEXT

EXECUTOR_CONFIG = IoConfig(max_driver_bytes=0)


@pytest.mark.parametrize("dialect", CSV_DIALECTS)
def test_output_differs_only_in_the_repaired_bytes(tmp_path, repair_input, dialect):
    encode_text, name, settings = CSV_DIALECTS[dialect]
    (tmp_path / name).write_bytes(encode_text(CSV_TEXT))
    cleaned_path = repair_input(tmp_path / name, {"town": ("Dothn", "Dothan"), "zip": ("7", "9")}, **settings)
    assert cleaned_path.name == name.replace("t.", "cleaned.")
    assert cleaned_path.read_bytes() == encode_text(CSV_TEXT.replace("Dothn", "Dothan").replace('"7"', '"9"'))


def test_file_without_a_header_is_repaired_from_its_first_line(tmp_path, repair_input):
    (tmp_path / "t.csv").write_text("501,Dothn\n501,Dothan\n")
    cleaned_path = repair_input(tmp_path / "t.csv", {"_c1": ("Dothn", "Dothan")}, header=False)
    assert cleaned_path.read_text() == "501,Dothan\n501,Dothan\n"


def test_gzip_input_is_read_and_written_compressed(tmp_path, read_input):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CSV_TEXT.encode()))
    source, table = read_input(tmp_path / "t.csv.gz")
    assert table.columns == ["zip", "town", "note"]
    assert tuple(table.dataframe.collect()[2]) == ("7", " padded ", 'a "b"\nc', 2)
    cleaned_path = write_repairs(source, table, {"town": ("Dothn", "a,b")}, tmp_path)
    assert cleaned_path.name == "cleaned.csv.gz"
    assert gzip.decompress(cleaned_path.read_bytes()).decode() == CSV_TEXT.replace("Dothn", '"a,b"')


def test_row_order_is_kept_across_blocks_and_chunks(tmp_path, repair_input):
    text = "T" * 150 + "\nid,v\n" + "".join(f'"{index}\né",{"xyz"[index % 3]}\r\n' for index in range(60))
    (tmp_path / "t.csv").write_bytes(text.encode())
    cleaned_path = repair_input(
        tmp_path / "t.csv", {"v": ("x", "w")}, IoConfig(block_bytes=61, chunk_cells=17)
    )
    assert cleaned_path.read_bytes() == text.replace("x", "w").encode()


def test_special_column_names_and_large_cells_are_kept(tmp_path, repair_input):
    text = f"Phone No.,a`b,名前,,COUNT,count,_garf_position\nx,x,x,x,x,x,{'h' * 3_000_000}\n"
    (tmp_path / "_t [1].csv").write_bytes(text.encode())
    changes = dict.fromkeys(["Phone No.", "a`b", "名前", "_c3", "count_2"], ("x", "y"))
    cleaned_path = repair_input(tmp_path / "_t [1].csv", changes)
    assert cleaned_path.read_bytes() == text.replace("x,x,x,x,x,x", "y,y,y,y,x,y").encode()


def test_file_with_only_a_header_is_an_empty_table(tmp_path, read_input):
    (tmp_path / "t.csv").write_text("a,b\n")
    source, table = read_input(tmp_path / "t.csv")
    assert table.dataframe.collect() == []
    assert write_repairs(source, table, {}, tmp_path).read_text() == "a,b\n"


@pytest.mark.parametrize("config", [IoConfig(), EXECUTOR_CONFIG], ids=["driver", "executors"])
def test_directory_keeps_its_partitions_rows_and_dialect(tmp_path, repair_input, config):
    for partition, rows in {"zip=00501": "x;1.50\r\n;\r\n", "zip=a%2Fb": '"p;q";""\r\n'}.items():
        (tmp_path / "in" / partition).mkdir(parents=True)
        (tmp_path / "in" / partition / "data.csv").write_bytes(f"a;b\r\n{rows}".encode())
    rows_by_partition = {}
    for path in repair_input(tmp_path / "in", {"a": ("x", "y")}, config).rglob("*.csv"):
        header, *rows, trailing_text = path.read_bytes().decode().split("\r\n")
        assert (header, trailing_text) == ("a;b", "")
        rows_by_partition.setdefault(path.parent.name, set()).update(rows)
    assert rows_by_partition == {"zip=00501": {"y;1.50", ";"}, "zip=a%2Fb": {'"p;q";""'}}


def test_error_on_an_executor_is_raised_without_a_stack_trace(tmp_path, read_input):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "in/2.csv").write_text("a,c\n1,2\n")
    with pytest.raises(GarfError, match=r"^\S+2.csv and \S+1.csv have different headers"):
        read_input(tmp_path / "in", EXECUTOR_CONFIG)
