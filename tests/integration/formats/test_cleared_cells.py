"""A change to the empty string clears its cell, in each writer."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F
from pyspark.sql.types import IntegerType

from garf_spark.repair.update import create_repaired_column

CLEAR_TOWN = {"town": ("N/A", "")}


def test_csv_gets_an_empty_field(tmp_path, repair_input):
    (tmp_path / "t.csv").write_text("id,town\n1,N/A\n2,Dothan\n")
    assert Path(repair_input(tmp_path / "t.csv", CLEAR_TOWN)).read_text() == "id,town\n1,\n2,Dothan\n"


def test_json_gets_null(tmp_path, repair_input):
    (tmp_path / "t.jsonl").write_text('{"town": "N/A"}\n')
    assert json.loads(Path(repair_input(tmp_path / "t.jsonl", CLEAR_TOWN)).read_text()) == {"town": None}


def test_parquet_gets_null_unless_the_column_is_required(tmp_path, repair_input):
    schema = pa.schema([("town", pa.string()), pa.field("code", pa.string(), nullable=False)])
    pq.write_table(pa.table([["N/A"], ["N/A"]], schema=schema), tmp_path / "t.parquet")
    cleaned_path = repair_input(tmp_path / "t.parquet", CLEAR_TOWN | {"code": ("N/A", "")})
    assert pq.read_table(cleaned_path).to_pylist() == [{"town": None, "code": ""}]


def test_dataframe_gets_null_in_a_typed_column(spark):
    rows = spark.sql("SELECT * FROM VALUES (1, ''), (2, NULL), (3, '4') AS t(n, new)")
    repaired = rows.select(create_repaired_column("n", IntegerType(), True, F.col("new")))
    assert repaired.collect() == [(None,), (2,), (4,)]
