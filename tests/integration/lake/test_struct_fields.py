"""The MERGE and its undo on the fields of structs."""

import pytest

import garf_spark
from garf_spark.lake.errors import ConstraintViolationError
from garf_spark.why.explainer import explain_cell
from garf_spark.why.run_output import RunOutput
from tests.support.input_commands import disable_training
from tests.support.lake import delta_only, iceberg_only
from tests.support.tables import deliveries


def test_update_and_undo_keep_null_structs_and_concurrent_writes(lake, tmp_path):
    lake.create_table("k struct<id: int>, v string, s struct<t: struct<`a.b`: string>, notes: array<int>>")
    lake.execute_sql(
        "INSERT INTO $table VALUES (struct(1), 'x', struct(struct('x'), array(1))), (struct(2), 'x', NULL), "
        "(struct(3), 'x', struct(struct(NULL), array(3))), (struct(4), 'x', struct(struct('x'), array(4)))"
    )
    field = "s.t.`a.b`"
    repairs = [("1", field, "y"), ("2", "v", "y"), ("3", field, "y"), ("4", field, "y")]
    planned_update = lake.plan_update(tmp_path, ["k.id"], repairs)
    lake.execute_sql(
        "UPDATE $table SET s = CASE k.id WHEN 1 THEN named_struct('t', s.t, 'notes', array(9)) "
        "WHEN 4 THEN named_struct('t', named_struct('a.b', 'z'), 'notes', s.notes) END"
    )
    assert planned_update.finish_update()["cells_skipped"] == 2
    unchanged_rows = [((3,), "x", None), ((4,), "x", (("z",), [4]))]
    assert lake.collect_rows() == [((1,), "x", (("y",), [9])), ((2,), "y", None), *unchanged_rows]
    assert garf_spark.undo(tmp_path, spark=lake.spark)["cells_changed"] == 2
    assert lake.collect_rows() == [((1,), "x", (("x",), [9])), ((2,), "x", None), *unchanged_rows]


@delta_only
def test_constraint_on_a_field_rejects_the_update(lake, tmp_path):
    lake.create_table("id int, s struct<a: string NOT NULL COMMENT 'kept', code: char(3)>")
    lake.execute_sql(
        "INSERT INTO $table VALUES (1, struct('x', 'a'))",
        "ALTER TABLE $table ADD CONSTRAINT valid CHECK (s.a != 'bad')",
    )
    with pytest.raises(ConstraintViolationError):
        lake.plan_update(tmp_path / "bad", ["id"], [("1", "s.a", "bad")]).finish_update()
    lake.plan_update(tmp_path / "good", ["id"], [("1", "s.a", "y"), ("1", "s.code", "b")]).finish_update()
    assert lake.collect_rows() == [(1, ("y", "b  "))]


@iceberg_only
def test_snapshot_is_read_with_fields_that_were_added_or_moved(lake):
    lake.create_table("id int, s struct<a: string, b: string>", "s.b")
    lake.execute_sql(
        "INSERT INTO $table VALUES (1, struct('a', 'b'))",
        "ALTER TABLE $table ADD COLUMN s.c string FIRST",
    )
    table = lake.open_table()
    assert table.pin_current_version()[1].collect() == [(1, (None, "a", "b"))]
    assert table.partition_columns == ("s.b",)


@delta_only
def test_in_place_run_repairs_fields(lake, tmp_path):
    lake.create_table(deliveries.DDL)
    deliveries.create_delivery_frame(lake.spark, deliveries.DIRTY_TOWNS).writeTo(lake.name).append()
    with disable_training():
        result = garf_spark.clean_in_place(lake.name, tmp_path / "out", key="id", spark=lake.spark)
    assert deliveries.collect_delivery_rows(result.cleaned) == deliveries.build_delivery_rows()
    assert explain_cell(RunOutput(str(tmp_path / "out")), ["3"], "address.town").audit["applied"]
