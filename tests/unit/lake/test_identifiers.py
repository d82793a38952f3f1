import pytest
from hypothesis import given
from hypothesis import strategies as st

from garf_spark.core.errors import GarfError
from garf_spark.formats.listing import list_input_files
from garf_spark.lake.identifiers import CATALOG, TableIdentifier, find_table_identifier, split_qualified_name
from garf_spark.lake.sql import quote_identifier
from garf_spark.storage import files


@given(st.lists(st.text(min_size=1).filter(lambda name: "${" not in name), min_size=1, max_size=4))
def test_quoted_name_round_trips(parts):
    assert split_qualified_name(quote_identifier(*parts)) == parts


@pytest.mark.parametrize("text", ["orders", "orders.csv", "data/db.orders", "db.t; DROP TABLE x", "db.`t"])
def test_missing_file_is_not_parsed_as_table_name(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    assert find_table_identifier(text) is None


def test_quote_identifier_rejects_variable_reference():
    with pytest.raises(GarfError, match="as a variable"):
        quote_identifier("delta", "/lake/orders${stage}")


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("y=1/_delta_log/0.json", "contains the Delta Lake table y=1, .* own directory"),
        ("y=1/metadata/v1.metadata.json", "contains the Iceberg table y=1, .* own directory"),
        ("y=1/.hoodie/hoodie.properties", "contains the Hudi table y=1, .* with Spark"),
        (".hoodie/hoodie.properties", "is a table of Hudi"),
    ],
)
def test_directory_that_contains_table_is_not_listed_as_files(tmp_path, marker, message):
    for part in ("y=1/a.parquet", "_old/_delta_log/0.json"):
        files.write_bytes(f"{tmp_path}/{part}", b"a")
    assert list_input_files(str(tmp_path)).relative_paths == ("y=1/a.parquet",)
    files.write_bytes(f"{tmp_path}/{marker}", b"a")
    with pytest.raises(GarfError, match=message):
        list_input_files(str(tmp_path))


def test_existing_file_takes_precedence_over_table_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_table_identifier("db.orders") == TableIdentifier(CATALOG, "db.orders")
    (tmp_path / "db.orders").touch()
    assert find_table_identifier("db.orders") is None
