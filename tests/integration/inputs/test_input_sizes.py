"""A long table and a wide one: learned on the command line, and applied from Python."""

import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from garf_spark import GarfModel
from tests.support.execution import override_execution_config
from tests.support.input_commands import run_garf_command
from tests.support.tables.words import add_typo, generate_names

ERROR_ROWS = [10, 33, 57]


def build_skewed_table():
    """Return 100,000 rows, half of which belong to one customer."""
    rng = random.Random(3)
    customer_ids = np.arange(100_000) % 2 * (np.arange(100_000) % 1_000)
    return pd.DataFrame(
        {name: np.array(generate_names(rng, 1_000, 5))[customer_ids] for name in ("name", "town", "street")}
    )


def build_wide_table():
    """Return 300 columns, of which three determine each other and one is constant."""
    rng = random.Random(4)
    dependent_columns = {f"c{index}": generate_names(rng, 10, 5) * 10 for index in range(3)}
    unique_columns = {f"c{index}": generate_names(rng, 100, 5) for index in range(3, 299)}
    return pd.DataFrame(dependent_columns | unique_columns | {"c299": "same"})


@pytest.mark.parametrize("build_table", [build_skewed_table, build_wide_table])
def test_typos_are_repaired(spark, tmp_path, build_table):
    expected = build_table()
    dirty = expected.copy()
    for row_index in ERROR_ROWS:
        dirty.iat[row_index, 1] = add_typo(dirty.iat[row_index, 1], 4)
    dirty.to_parquet(tmp_path / "t.parquet")
    run_garf_command("clean", input=tmp_path / "t.parquet", output=tmp_path / "out")
    assert_frame_equal(pd.read_parquet(tmp_path / "out/cleaned.parquet"), expected)
    with override_execution_config(spark, max_driver_rows=1_000):
        result = GarfModel.load(tmp_path / "out/model").apply(spark.read.parquet(str(tmp_path / "t.parquet")))
    assert sorted(repair.new_value for repair in result.repairs.collect()) == sorted(
        expected.iloc[ERROR_ROWS, 1]
    )
