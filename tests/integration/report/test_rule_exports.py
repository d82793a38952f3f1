"""Exported SQL checks, executed by Spark."""

import pyarrow as pa

from garf_spark.execution.spark_compat import create_literal_dataframe
from garf_spark.model.exports import DIALECTS, DependencyCheck, render_sql_checks
from tests.support.explanations import run_rules_command
from tests.support.tables.markup_shops import MARKUP_VALUES, build_markup_shops

EXCEPTION_VALUES = [*MARKUP_VALUES, "a\\'b\r\n;", "\\u0027 😀", "\u202e\U000e0001"]
LHS_COLUMN = 'a`b"c ${spark.master};\n'
RHS_COLUMN = "{{ 1 }} {# .x"


def test_sql_checks_pass_on_the_cleaned_table_and_fail_on_the_input(spark, shops_output, shops_result):
    script = run_rules_command(shops_output, "--export", "sql", "--table", "shops", "--column", "region")
    queries = script.split(";")[:-1]
    shops_result.cleaned.createOrReplaceTempView("shops")
    assert [spark.sql(query).collect() for query in queries] == [[]] * len(queries)

    rows = build_markup_shops()
    spark.createDataFrame(pa.Table.from_pylist(rows)).createOrReplaceTempView("shops")
    town_query = next(query for query in queries if "-- [town] -> region" in query)
    expected_towns = {rows[8 * shop_index]["town"] for shop_index in range(10, 16)}
    assert {row.town for row in spark.sql(town_query).collect()} == expected_towns
    spark.catalog.dropTempView("shops")


def test_sql_checks_quote_names_and_values_for_spark(spark):
    rows = [(lhs, 7, rhs) for lhs in [*EXCEPTION_VALUES, "violating", "", None] for rhs in ("x", "y")]
    rows += [("consistent", 7, rhs) for rhs in ("x", "", None)]
    dataframe = create_literal_dataframe(spark, rows, "a string, n int, b string")
    dataframe.toDF(LHS_COLUMN, "n", RHS_COLUMN).createOrReplaceTempView("special_characters")
    checks = [
        DependencyCheck((LHS_COLUMN,), RHS_COLUMN, [[value] for value in EXCEPTION_VALUES]),
        DependencyCheck((LHS_COLUMN, "n"), RHS_COLUMN, [[value, "7"] for value in EXCEPTION_VALUES]),
        DependencyCheck((), RHS_COLUMN, []),
    ]
    queries = render_sql_checks(checks, "special_characters", DIALECTS["spark"]).split(";")[:-1]
    violations = [[tuple(row) for row in spark.sql(query).collect()] for query in queries]
    assert violations == [[("violating", 2, 2)], [("violating", 7, 2, 2)], [(2, 23)]]
    spark.catalog.dropTempView("special_characters")
