import pytest

from garf_spark.formats.io_config import DEFAULT_IO_CONFIG
from tests.support.file_repairs import write_repairs
from tests.support.file_sources import open_input


@pytest.fixture
def read_input(spark, tmp_path):
    """A function that returns the source and the table for a path."""

    def read_input(path, config=DEFAULT_IO_CONFIG, **settings):
        source = open_input(path, config, **settings)
        return source, source.read_table(spark, str(tmp_path / "scratch"))

    return read_input


@pytest.fixture
def repair_input(read_input, tmp_path):
    """A function that reads a path, applies changes as {column: (old, new)}, and returns the output path."""

    def repair_input(path, changes, config=DEFAULT_IO_CONFIG, **settings):
        source, table = read_input(path, config, **settings)
        return write_repairs(source, table, changes, tmp_path)

    return repair_input
