"""Compare the casts, row identifiers and predicates of `garf why` with those of Spark."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from garf_spark.execution.table import SparkTable
from garf_spark.repair.row_identity import HASH_HALVES, create_key_text, create_row_hash, format_hash
from garf_spark.why.casting import (
    DEFAULT_DIALECT,
    CastDialect,
    cast_first_to_text,
    cast_to_text,
    list_dialects,
)
from garf_spark.why.row_identifiers import compute_row_hashes, format_row_key
from garf_spark.why.where_clause import evaluate_where_clause
from tests.support.tables.typed_values import build_typed_columns

KEY_COLUMNS = ["text", "day"]


@pytest.fixture(scope="module")
def parquet_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("typed") / "typed.parquet"
    pq.write_table(pa.table(build_typed_columns()), path)
    return path


@pytest.fixture(scope="module")
def arrow_columns(parquet_path):
    table = pq.read_table(parquet_path)
    return {name: table[name].combine_chunks() for name in table.column_names}


@pytest.fixture(scope="module")
def spark_table(spark, parquet_path):
    return SparkTable(spark.read.parquet(str(parquet_path)))


@pytest.fixture(params=[True, False])
def is_ansi(request, spark):
    """Run the test with and without Spark's ANSI mode."""
    previous_value = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", request.param)
    yield request.param
    spark.conf.set("spark.sql.ansi.enabled", previous_value)


def test_texts_keys_and_hashes_equal_those_of_spark(spark, spark_table, arrow_columns, is_ansi):
    java_version = int(spark._jvm.System.getProperty("java.specification.version").removeprefix("1."))
    spark_rows = spark_table.dataframe.select(
        *spark_table.to_text_columns(spark_table.columns),
        create_key_text(spark_table, KEY_COLUMNS),
        format_hash(create_row_hash(spark_table, half) for half in HASH_HALVES),
    ).collect()
    *expected_texts, expected_keys, expected_hashes = map(list, zip(*spark_rows, strict=True))
    dialect = CastDialect(is_ansi, is_before_java_19=java_version < 19)

    texts = {name: cast_to_text(column, dialect).fill_null("") for name, column in arrow_columns.items()}

    assert dialect in list_dialects(column.type for column in arrow_columns.values())
    for name, expected in zip(arrow_columns, expected_texts, strict=True):
        assert texts[name].to_pylist() == expected, name
    key_values = zip(*(texts[name].to_pylist() for name in KEY_COLUMNS), strict=True)
    assert list(map(format_row_key, key_values)) == expected_keys
    assert compute_row_hashes(texts).to_pylist() == expected_hashes


def test_supported_where_clauses_evaluate_as_in_spark(spark_table, arrow_columns):
    clauses = [
        "day = '2024-02-29'",
        "DAY between date '2000-01-01' AND '2030-01-01' or flag = false",
        "not (price >= 1.5 and `long` < 0)",
        "price not in (0, 1.50)",
        "text is null or text in ('', \"a' or 1\")",
        "text is not null and text > 'x'",
        "`long` <> 0",
    ]
    predicates = (spark_table.parse_where_condition(where).eqNullSafe(True) for where in clauses)
    expected_rows = spark_table.dataframe.select(*predicates).limit(6).collect()
    spark_types = dict(spark_table.dataframe.dtypes)
    for row_index, expected in enumerate(expected_rows):
        cells = {
            name: cast_first_to_text(column[row_index:], DEFAULT_DIALECT)
            for name, column in arrow_columns.items()
        }
        assert [evaluate_where_clause(where, cells, spark_types) for where in clauses] == list(expected)
