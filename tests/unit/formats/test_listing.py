import pytest

from garf_spark.core.errors import GarfError
from garf_spark.formats.listing import list_input_files
from garf_spark.storage import files


def create_files(directory, relative_paths):
    for relative_path in relative_paths:
        files.write_bytes(str(directory / relative_path), b"a\n")


def test_listing_finds_partition_columns_and_skips_hidden_files(tmp_path):
    create_files(tmp_path, ["y=1/m%3A=2/a.csv", "y=2/m%3A=3/b.csv", "_SUCCESS", "y=1/.a.crc"])
    listing = list_input_files(str(tmp_path))
    assert listing.partition_columns == ("y", "m:")
    assert listing.relative_paths == ("y=1/m%3A=2/a.csv", "y=2/m%3A=3/b.csv")
    assert listing.size_bytes == 4


@pytest.mark.parametrize(
    ("relative_paths", "message"),
    [
        ([], "no data files"),
        (["a.parquet", "_delta_log/0.json"], "Delta Lake"),
        (["a.csv", "y=1/b.csv"], "does not match the partitioning"),
        (["old/b.csv"], "does not match the partitioning"),
        (["a.xlsx"], "is not CSV"),
    ],
)
def test_directory_that_is_not_one_table_of_plain_files_is_rejected(tmp_path, relative_paths, message):
    create_files(tmp_path, relative_paths)
    with pytest.raises(GarfError, match=message):
        list_input_files(str(tmp_path))
