"""Inference of column kinds and of the goal, and validation of the search options."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from garf_spark import GarfError
from garf_spark.preparing.columns import infer_column_kind, parse_finite_floats
from garf_spark.preparing.options import SearchOptions, split_keywords
from tests.support.pipeline_search import build_search_sample
from tests.support.tables.regression import build_regression_table


@pytest.mark.parametrize(
    ("name", "cells", "expected_kind"),
    [
        ("size", ["1.5", " 2 ", "NA", "", "3e2"] * 20, "number"),
        ("size", [str(index * 7.5) for index in range(95)] + ["1x", "2y", "", "?", "3..1"], "number"),
        ("children", ["0", "1", "2"] * 30 + ["3+"] * 10, "category"),
        ("zip", ["00501", "10001", "94103"] * 30, "category"),
        ("zip", ["00501"] * 5 + ["10001", "94103"] * 100, "category"),
        ("zip", ["02101", "2101"] * 6 + ["10001", "94103"] * 94, "category"),
        ("account", ["007", "0042", "5", "12345"] * 25, "category"),
        ("card", [str(10**17 + index) for index in range(5)] + ["12", "345"] * 100, "category"),
        ("children", ["0", "1", "2"] * 100 + ["00"] * 8, "number"),
        ("rent", ["950", "875.5"] * 100 + [f"1,{digit}20" for digit in range(5)], "category"),
        ("rent", ["950", "875.5"] * 100 + ["1,120"], "number"),
        ("row", [str(index) for index in range(100)], "identifier"),
        ("customerId", [f"c{index}" for index in range(100)], "identifier"),
        ("paid", [str(index * 97) for index in range(100)], "number"),
        ("remark", [f"note {index}" for index in range(100)], "text"),
        ("day", ["2024-05-01", "2024-05-02"] * 50, "text"),
    ],
)
def test_column_kind_is_inferred_from_name_and_cells(name, cells, expected_kind):
    assert infer_column_kind(name, pd.Series(cells), False, len(cells)) == expected_kind


def test_float_parser_accepts_only_finite_numbers():
    values = parse_finite_floats(pa.array(["+1", "-.5", "2.", "1e999", "inf", "1,5", "٣", None]))
    np.testing.assert_array_equal(values, [1, -0.5, 2, *[np.nan] * 5])


def test_goal_is_inferred_from_target():
    table = build_regression_table(60)
    assert build_search_sample(table, SearchOptions("y")).problem.goal == "regression"
    assert build_search_sample(table, SearchOptions("colour")).problem.goal == "classification"


def test_sample_excludes_rows_with_missing_target():
    table = build_regression_table(60).assign(y=["0", "1.0", "NA", "1"] * 15)
    sample = build_search_sample(table, SearchOptions("y"))
    assert sample.problem.goal == "classification"
    assert sample.rows.target.tolist() == [0, 1, 1] * 15


@pytest.mark.parametrize(
    ("target_values", "goal", "message"),
    [
        ("same", None, "is constant"),
        ([f"n{index}" for index in range(200)], None, "200 classes"),
        ("a", "regression", "not numeric"),
    ],
)
def test_invalid_target_is_rejected(target_values, goal, message):
    with pytest.raises(GarfError, match=message):
        build_search_sample(build_regression_table(200).assign(y=target_values), SearchOptions("y", goal))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "No target is set"),
        ({"target": "y", "goal": "clustering"}, "takes no target"),
        ({"target": "y", "trails": 3}, "Did you mean 'trials'"),
        ({"target": "y", "seconds": float("nan")}, "above 0"),
        ({"target": "y", "model": "svm"}, "one of linear"),
    ],
)
def test_invalid_settings_are_rejected(keywords, message):
    with pytest.raises(GarfError, match=message):
        split_keywords(keywords)
