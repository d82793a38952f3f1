"""The README's in-place example. It is not with the other docs tests, because it needs the Delta session."""

from tests.support.documentation import README, parse_examples, run_garf
from tests.support.tables.manual import write_orders_csv


def test_readme_example_repairs_table_in_place_and_undoes_it(lake_spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_orders_csv(tmp_path / "orders.csv")
    table = str(tmp_path / "lake/orders")
    lake_spark.read.csv(str(tmp_path / "orders.csv"), header=True).write.format("delta").save(table)
    repair_command, undo_command = (
        example.garf_arguments for example in parse_examples(README) if "runs/" in example.text
    )
    assert "Updated 2 rows" in run_garf(repair_command)
    assert "Restored 2 cells in 2 rows" in run_garf(undo_command)
