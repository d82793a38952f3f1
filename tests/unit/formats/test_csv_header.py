import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.column_names import deduplicate_column_names
from garf_spark.formats.csv_header import read_csv_header


def parse_header(tmp_path, text, **settings):
    path = tmp_path / "t.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_csv_header(str(path), Settings.from_keywords(**settings))


@pytest.mark.parametrize(
    ("text", "expected_cells", "expected_line_number"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", ("a", "b"), 1),
        ('"x, y"|b\n1|2\n', ("x, y", "b"), 1),
        ("Sales, by town\n\na;b;c\n1;2;3\n4;5;6\n", ("a", "b", "c"), 3),
        ("Sales, by town\n\na,b,c\n1,2,3\n4,5,6\n", ("a", "b", "c"), 3),
        ("Sales,,\r\n,,\r\na,b,c\r\n1,2,3\r\n", ("a", "b", "c"), 3),
        ("By:,me,,,\na,b,c,d,e\n1,2,3,4,5\n", tuple("abcde"), 2),
        ("sep=;\na;b;c\n1;2;3\n", ("a", "b", "c"), 2),
        (",a\n0,x\n1,y\n", ("", "a"), 1),
        ("a,b,\n1,2,\n3,4,\n", ("a", "b", ""), 1),
        ("name\nx\ny;z\nw\n", ("name",), 1),
        ("a,b", ("a", "b"), 1),
    ],
)
def test_header_and_delimiter_are_detected(tmp_path, text, expected_cells, expected_line_number):
    header = parse_header(tmp_path, text)
    assert (header.cells, header.line_number) == (expected_cells, expected_line_number)


def test_settings_override_detection(tmp_path):
    assert parse_header(tmp_path, "x:y:z\na:b\n1:2\n", delimiter=":", header_line=2).cells == ("a", "b")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_encoding_is_detected_from_the_first_bytes(tmp_path, encoding):
    assert parse_header(tmp_path, "a,café\n1,2\n".encode(encoding)).cells == ("a", "café")


def test_unusual_delimiter_error_names_the_flag(tmp_path):
    with pytest.raises(GarfError, match="--delimiter"):
        parse_header(tmp_path, "a~b\n1~2\n3~4\n")
    assert parse_header(tmp_path, "a~b\n1~2\n", delimiter=",").cells == ("a~b",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7,2024-03-19,Berlin\n8,2024-02-09,Bonn\n", True),
        ("Bonn,NW\nKiel,SH\nBonn,NW\n", True),
        ("id,2023,2024\n1,5,6\n2,7,8\n", False),
        ("town,state\nBonn,NW\n", False),
    ],
)
def test_header_that_looks_like_data_is_recognized(tmp_path, text, expected):
    assert parse_header(tmp_path, text).looks_like_data == expected


@pytest.mark.parametrize("encoding", ["windows-1252", "mac-roman"])
def test_encoding_error_names_the_flag(tmp_path, encoding):
    with pytest.raises(GarfError, match="--encoding"):
        parse_header(tmp_path, "a,b\ncafé,1\n".encode(encoding))


def test_empty_file_is_rejected(tmp_path):
    with pytest.raises(GarfError, match="no header"):
        parse_header(tmp_path, "\n")


def test_duplicate_and_blank_names_are_made_unique():
    assert deduplicate_column_names(["a", "A", "", "A_2", "p"], taken=["P"]) == [
        "a",
        "A_3",
        "_c2",
        "A_2",
        "p_2",
    ]
