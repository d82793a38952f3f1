"""The Python API with pandas input and output."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyspark.sql import functions as F

import garf_spark
from garf_spark.formats.pandas_table import PandasTable
from tests.support.input_commands import disable_training
from tests.support.tables.inputs import HEADER, build_customer_rows

DIRTY, EXPECTED = (
    pd.DataFrame(rows, pd.Index([f"r{index // 2}" for index in range(len(rows))], name="label"), HEADER)
    for rows in build_customer_rows()
)


@pytest.fixture(scope="module")
def result(spark):
    with disable_training():
        return garf_spark.clean(DIRTY)


def test_errors_are_repaired_in_a_copy(result):
    assert_frame_equal(result.cleaned, EXPECTED)
    assert DIRTY.to_numpy().tolist() == build_customer_rows()[0]


def test_repairs_are_indexed_by_the_labels_of_their_rows(result):
    applied_repairs = result.repairs[result.repairs.applied]
    row_indices = np.flatnonzero((DIRTY != EXPECTED).any(axis=1))
    assert list(applied_repairs.position) == list(row_indices)
    assert list(applied_repairs.index) == list(DIRTY.index[row_indices])
    assert len(applied_repairs) == result.summary["cells_changed"]


def test_transform_repairs_dirty_rows_and_keeps_cleaned_ones(result):
    transformed = result.model.transform(pd.concat([result.cleaned, DIRTY[:60]]))
    assert_frame_equal(transformed, pd.concat([EXPECTED, EXPECTED[:60]]))


def test_empty_input_gives_empty_output(spark):
    empty = pd.DataFrame({"a": pd.Series(dtype="int8"), 7: pd.Series(dtype=object)})
    result = garf_spark.Garf().fit(empty).apply(empty)
    assert_frame_equal(result.cleaned, empty)
    assert result.repairs.empty
    assert "new_value" in result.repairs


def test_every_dtype_is_kept_by_a_repair_and_unsupported_ones_become_binary(spark):
    timestamps = pd.to_datetime(["2020-01-01 00:00:00.000001", None, "2021-06-01 12:00:00.000000"])
    supported = [
        *(pd.Series([1, 2, 3], dtype=dtype) for dtype in ("int8", "uint64", "float32", "category", object)),
        *(pd.Series([1, None, 3], dtype=dtype) for dtype in ("Int64", "Float64", float)),
        *(pd.Series(["a", None, "c"], dtype=dtype) for dtype in ("string", "string[pyarrow]", "category")),
        *(pd.Series([True, False, False], dtype=dtype) for dtype in (bool, "boolean")),
        pd.Series(timestamps),
        pd.Series(timestamps.tz_localize("Asia/Tokyo")),
        pd.Series([1e-9, np.nan, float("inf")]),
        pd.Series([datetime.date(9999, 1, 1), None, datetime.date(2020, 1, 1)]),
        pd.Series([datetime.datetime(9999, 1, 1), None, datetime.datetime(2020, 1, 1)], dtype=object),
        pd.Series([Decimal("1.50"), np.nan, Decimal("2")]),
        pd.Series([501, "N/A", 2.5]),
        pd.Series([10**30, None, 1]),
    ]
    unsupported = [
        *map(pd.Series, [[[1], {}, None], [b"\xff"] * 3, [1j] * 3, pd.to_timedelta([1, 2, 3])]),
        pd.Series(["\ud83d"] * 3, dtype=object),
    ]
    dataframe = pd.concat([*supported, *unsupported], axis=1)
    dataframe.columns = pd.MultiIndex.from_tuples([("a", index // 2) for index in range(dataframe.shape[1])])
    pandas_table = PandasTable(dataframe)
    table = pandas_table.to_spark(spark)
    names = table.columns[: len(supported)]
    assert {type_name for _, type_name in table.dataframe.dtypes[len(supported) : -1]} == {"binary"}

    # Copy the first row's values to the second, as the texts that the audit table would contain.
    first_row = table.dataframe.where(F.col(table.position_column) == 0)
    texts = first_row.select(F.array(*table.to_text_columns(names))).collect()[0][0]
    changes = pa.table({"position": [1] * len(names), "column": names, "new_value": texts})
    cleaned = pandas_table.apply_repairs(changes)
    repaired_columns = dataframe.iloc[[0, 0, 2], : len(supported)].set_axis(dataframe.index)
    expected = pd.concat([repaired_columns, dataframe.iloc[:, len(supported) :]], axis=1)
    assert_frame_equal(cleaned, expected, check_exact=True)
    assert [type(cell) for cell in cleaned.iloc[1]] == [type(cell) for cell in expected.iloc[1]]
