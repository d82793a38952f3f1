import pytest

from tests.support.cleaning_runs import CollectedRun
from tests.support.tables.providers import build_hundred_row_table


@pytest.fixture(scope="session")
def hundred_row_run(spark):
    table = build_hundred_row_table()
    for row_id in (20, 52):
        table.inject_error("padding", row_id, city=table.rows[row_id]["city"] + " ")
    return CollectedRun.from_clean(spark, table)
