"""The validation and the evaluation of a row check's SQL condition."""

import pytest

from garf_spark.execution.spark_compat import create_literal_dataframe
from garf_spark.lake.sql import override_confs
from garf_spark.user_rules.check_conditions import build_failure_condition, find_condition_error

ROWS = [
    (0, "9", "10", "2025-01-02", "2025-01-03"),
    (1, "0.5", "0.25", "2025-01-02", "2025-01-01"),
    (2, "-1", "-1.0", "2024-12-31", ""),
    (3, "N/A", None, "soon", None),
    (4, "", "3", None, "2025-01-01"),
]
FAILED_IDS_BY_CONDITION = {
    "id < 4 -- a comment": [4],
    "price > 0": [2, 3],
    "PRICE BETWEEN 0 AND 5": [0, 2, 3],
    "price IS NOT NULL AND price > 0": [2, 3, 4],
    "price <= `list price`": [1],
    "price > 0 AND price <= `list price` AND shipped >= ordered": [1, 2, 3],
    "cast(price AS double) * 2 < 2": [0, 3],
    "shipped >= ordered": [1],
    "ordered >= DATE '2025-01-01'": [2, 3],
    "length(price) = 3": [0, 2, 4],
    "price IN ('N/A', '') OR try_cast(price AS double) > 0": [2],
}


@pytest.fixture(scope="module")
def rows(spark):
    schema = "id int, price string, list_price string, ordered string, shipped string"
    return create_literal_dataframe(spark, ROWS, schema).withColumnRenamed("list_price", "list price")


@pytest.mark.parametrize("ansi_mode", ["true", "false"])
def test_text_is_compared_by_value_and_null_passes(spark, rows, ansi_mode):
    with override_confs(spark, {"spark.sql.ansi.enabled": ansi_mode}):
        failures = [build_failure_condition(rows, condition) for condition in FAILED_IDS_BY_CONDITION]
        results = rows.select(*failures).collect()
    assert {
        condition: [row_id for row_id, result in enumerate(results) if result[index]]
        for index, condition in enumerate(FAILED_IDS_BY_CONDITION)
    } == FAILED_IDS_BY_CONDITION


def test_dates_with_the_year_last_are_ordered_by_value(spark):
    dates = [
        (0, "12/31/2024", "1/2/2025"),
        (1, "9/30/2025", "10/1/2025"),
        (2, "28.02.2025", "01.03.2025"),
        (3, "03/04/2025", "04/03/2025"),
        (4, "01/02/2025", "12/31/2024"),
        (5, "25.03.2025", "2025-03-20"),
    ]
    rows = create_literal_dataframe(spark, dates, "id int, ordered string, shipped string")
    assert [row.id for row in rows.where(build_failure_condition(rows, "shipped >= ordered")).collect()] == [
        4,
        5,
    ]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("prise > 0", "UNRESOLVED_COLUMN"),
        ("id >", "PARSE_SYNTAX_ERROR"),
        ("id + 1", "FILTER_NOT_BOOLEAN"),
        ("max(id) > 0", "does not fit the table"),
        ("id -> price", "'[City] -> State'"),
        ("rand() < 0.5", "non-deterministic"),
        ("id IN (SELECT 1)", "subquery"),
    ],
)
def test_invalid_condition_has_cause(rows, condition, cause):
    assert cause in find_condition_error(rows, condition)
