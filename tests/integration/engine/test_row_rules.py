"""Row rules on typed columns of a table that exceeds the sample, and on new batches."""

from datetime import date, timedelta
from decimal import Decimal

import pytest

from tests.support.cleaning_runs import CollectedRun, clean_without_training
from tests.support.execution import force_distributed_execution
from tests.support.row_rules import build_order_lines
from tests.support.tables.providers import LabelledTable

SCHEMA = "id int, product string, quantity int, price decimal(8,2), total double, start date, end date"


def build_table(row_count):
    rows = []
    for index, (product, quantity, price, total) in enumerate(
        zip(*build_order_lines(row_count).values(), strict=True)
    ):
        start = date(2031, 1, 1) + timedelta(index % 41)
        amounts = {"quantity": int(quantity), "price": Decimal(price), "total": float(total)}
        rows.append({"product": product, **amounts, "start": start, "end": start + timedelta(index % 6)})
    return LabelledTable(rows)


@pytest.fixture(scope="module")
def distributed_run(spark):
    table = build_table(2_000)
    for row_id in range(0, 2_000, 150):
        table.inject_error("scale", row_id, price=table.rows[row_id]["price"] * 100)
        table.inject_error("scale", row_id + 1, total=round(table.rows[row_id + 1]["total"] * 100, 2))
        table.inject_error("order", row_id + 2, end=table.rows[row_id + 2]["end"].replace(year=2030))
    with force_distributed_execution(spark):
        dataframe = table.to_dataframe(spark, SCHEMA)
        return CollectedRun(table, clean_without_training(dataframe, key="id", sample_rows=1_000))


def test_number_errors_are_repaired_and_reversed_dates_are_listed(distributed_run):
    assert distributed_run.find_missed_errors("scale") == {}
    assert distributed_run.find_wrong_changes() == {}
    for error_type, kind in (("scale", "arithmetic"), ("order", "order")):
        for cell in distributed_run.table.errors[error_type]:
            (repair,) = distributed_run.find_audit_rows(*cell)
            assert (repair.kind, repair.change_type) == (kind, "replace")


def test_batch_in_another_unit_is_listed_and_not_repaired(spark, distributed_run):
    table = build_table(100)
    for row in table.rows[:60]:
        row["total"] = round(row["total"] * 100, 2)
    run = CollectedRun(table, distributed_run.result.model.apply(table.to_dataframe(spark, SCHEMA)))
    assert run.changes == {}
    assert sum(repair.column == "total" for repair in run.repairs) == 60
