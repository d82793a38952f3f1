import json

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.execution.spark_compat import create_literal_dataframe
from garf_spark.execution.table import SparkTable
from garf_spark.workflows.scoring import RepairCounts, score_tables


@pytest.fixture
def create_table(spark):
    """A function that returns a table with a position column, the given values and a constant column."""

    def create_table(values):
        rows = [(index, value, "x") for index, value in enumerate(values)]
        dataframe = create_literal_dataframe(spark, rows, "at long, value string, role string")
        return SparkTable(dataframe.withColumnRenamed("value", "the.value"), position_column="at")

    return create_table


def test_each_type_of_change_is_counted(create_table):
    # The dirty, cleaned and true value of each cell.
    cells = [
        ("Dothn", "Dothan", "Dothan"),  # repaired
        ("Dothn", "Mobile", "Dothan"),  # changed incorrectly
        ("Dothn", "Dothn", "Dothan"),  # missed
        ("Mobile", "Dothan", "Mobile"),  # harmed
        (None, "Dothan", ""),  # a correct blank is filled: harmed
        ("DOTHAN ", "Dothan", "DOTHAN "),  # respelled
        ("Dothan", "DOTHAN ", "Dothan"),  # changed to a rarer spelling: harmed
        (None, "", None),
        ("12.0", "12", "12.000000000001"),
        ("3347938701", "3347938701", "3347938702"),  # integers have no tolerance: missed
        ("501", "00501", "00501"),  # repaired
    ]
    score = score_tables(*(create_table(values) for values in zip(*cells, strict=True)))
    assert score.counts_by_column == {"the.value": RepairCounts(11, 5, 6, 2, 3, 1), "role": RepairCounts(11)}
    assert (score.cell_count, score.precision, score.recall) == (22, 2 / 6, 2 / 5)
    assert json.loads(json.dumps(score.to_dict()))["columns"]["the.value"] == {
        "precision": 2 / 6,
        "recall": 2 / 5,
        "f1": pytest.approx(2 / (6 / 2 + 5 / 2)),
        "cells": 11,
        "errors": 5,
        "changes": 6,
        "right": 2,
        "harm": 3,
        "respelled": 1,
    }
    assert "precision 0.333, recall 0.400" in str(score)
    assert "role" not in str(score)


def test_removed_padding_is_no_harm(create_table):
    padded = create_table(["Oak  Hill ", "New Castle"])
    score = score_tables(padded, create_table(["Oak Hill", "NewCastle"]), padded)
    assert (score.respelled_count, score.harm_count) == (1, 1)


def test_rows_align_by_key_across_types_and_column_orders(spark):
    dirty = SparkTable(
        create_literal_dataframe(spark, [(1, 2.0, "a"), (2, 9.0, "b")], "id int, price double, note string")
    )
    truth = SparkTable(
        create_literal_dataframe(
            spark, [("?", "3", "2"), ("?", "2", "1")], "note string, price string, id string"
        )
    )
    score = score_tables(dirty, truth, truth, key=["id"], exclude=["note"])
    assert (score.cell_count, score.error_count, score.change_count, score.correct_count) == (4, 1, 1, 1)


def test_empty_tables_have_a_perfect_score(create_table):
    score = score_tables(*[create_table([])] * 3)
    assert (score.cell_count, score.precision, score.recall, score.f1) == (0, 1, 1, 1)


def test_tables_that_cannot_be_aligned_are_rejected(create_table):
    table = create_table(["a", "b"])
    without_positions = SparkTable(table.dataframe.drop("at"))
    for cleaned, options, message in [
        (create_table(["a"]), {}, "dirty 2, cleaned 1, truth 2"),
        (SparkTable(table.dataframe.drop("role"), "at"), {}, "the column 'role'"),
        (without_positions, {}, "--key"),
        (without_positions, {"key": ["role"]}, "exactly once"),
        (table, {"exclude": ["unknown"]}, "'unknown' is not a column"),
        (table, {"exclude": ["role", "the.value"]}, "No column is left"),
    ]:
        with pytest.raises(GarfError, match=message):
            score_tables(table, cleaned, table, **options)
