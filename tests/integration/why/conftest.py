"""One run on the shops table, which the tests of `garf why` share."""

import pytest

from tests.support.explanations import run_repair_command, write_csv_records
from tests.support.tables.shops import build_shops


@pytest.fixture(scope="session")
def shops_output(spark, tmp_path_factory):
    """The output directory of `garf clean`. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("why")
    input_path = write_csv_records(directory / "shops.csv", build_shops())
    return run_repair_command("clean", input_path, directory / "out")
