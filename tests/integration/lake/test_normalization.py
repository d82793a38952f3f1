"""Normalization in place, in columns with a declared length."""

import garf_spark
from garf_spark.execution.spark_compat import create_literal_dataframe
from tests.support.cleaning_runs import clean_without_training
from tests.support.lake import delta_only, sort_rows

COLUMNS = "id int, zip string, town string, region string"
TOWNS = [("01069", "Dresden"), ("04109", "Leipzig"), ("28195", "Bremen"), ("50667", "Cologne")]


def build_rows(row_ids, zip_codes=(), towns=()):
    """Return rows with the cells in `zip_codes` and `towns`, which are keyed by row id."""
    return [
        (
            row_id,
            dict(zip_codes).get(row_id, TOWNS[row_id % 4][0]),
            dict(towns).get(row_id, TOWNS[row_id % 4][1]),
            "east ",
        )
        for row_id in row_ids
    ]


@delta_only
def test_in_place_run_respects_declared_lengths_and_is_undone(lake, tmp_path):
    training_rows = build_rows(range(160), {0: "1069", 4: "1069", 5: "4109"}, {8: "Dresden ", 9: "Leipzig  "})
    with clean_without_training(
        create_literal_dataframe(lake.spark, training_rows, COLUMNS), key="id"
    ) as result:
        assert result.summary["cells_changed"] >= 5
        result.model.save(tmp_path / "model")
    lake.create_table("id int, zip varchar(4), town char(9), region string", "region")
    rows = [(0, "1069", " Dresden", "east "), (1, "4109", "Leipzg", "east "), (5, "4109", "Leipzig", "east ")]
    create_literal_dataframe(lake.spark, rows, COLUMNS).writeTo(lake.name).append()
    input_rows = lake.collect_rows()

    result = garf_spark.clean_in_place(
        lake.path, tmp_path / "output", model=tmp_path / "model", max_changes=9
    )
    assert sort_rows(result.repairs.select("old_value", "new_value").collect()) == [
        (" Dresden ", "Dresden  "),
        ("Leipzg   ", "Leipzig  "),
    ]
    assert lake.collect_rows() == [
        (0, "1069", "Dresden  ", "east "),
        (1, "4109", "Leipzig  ", "east "),
        (5, "4109", "Leipzig  ", "east "),
    ]
    garf_spark.undo(tmp_path / "output")
    assert lake.collect_rows() == input_rows
