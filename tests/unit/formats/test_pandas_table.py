import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from garf_spark.core.errors import GarfError
from garf_spark.formats.pandas_table import PandasTable


def test_new_value_is_cast_to_the_dtype_of_its_column():
    dataframe = pd.DataFrame(
        {"kind": pd.Categorical(["b", "a"], ordered=True), "n": np.array([1, 2], "int16")}
    )
    changes = pa.table({"position": [0, 1], "column": ["kind", "n"], "new_value": ["c", "7"]})
    expected = dataframe.assign(kind=pd.Categorical(["c", "a"], [*"abc"], True), n=np.array([1, 7], "int16"))
    assert_frame_equal(PandasTable(dataframe).apply_repairs(changes), expected)


def test_string_column_over_two_gigabytes_is_rejected_and_its_slice_is_read():
    size_bytes = 1 << 31
    # Zero pages use no memory until they are written.
    data = np.zeros(size_bytes + 2, np.uint8)
    data[-2:] = list(b"ok")
    buffers = [None, pa.py_buffer(np.array([0, size_bytes, size_bytes + 2])), pa.py_buffer(data)]
    values = pd.arrays.ArrowExtensionArray(pa.Array.from_buffers(pa.large_string(), 2, buffers))
    with pytest.raises(GarfError, match="limit for pandas"):
        PandasTable(pd.DataFrame({"text": values}, copy=False))
    assert PandasTable(pd.DataFrame({"text": values[1:]}, copy=False))._arrays[0].to_pylist() == ["ok"]
