import datetime
import random
from decimal import Decimal

import pytest

from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.profiler import profile_and_sample_table
from garf_spark.rules.column_profile import ColumnRole

ROW_COUNT = 300
RNG = random.Random(0)
SENTENCE = "a remark that goes on for rather longer than a name would, number "
# Per column: its type, its value as a function of the row index, and its role. There are 60 groups of 5 rows.
COLUMNS = {
    "serial": ("long", lambda row: row, ColumnRole.KEY),
    "declared unique": ("double", lambda row: row + 0.5, ColumnRole.KEY),
    "declared repeating": ("string", lambda row: f"g{row // 5}", ColumnRole.CATEGORY),
    "zip": ("string", lambda row: f"{501 + 997 * (row // 5):05}", ColumnRole.CATEGORY),
    "zip as float": ("double", lambda row: 10_001.0 + 13 * (row // 5), ColumnRole.CATEGORY),
    "zip with a stray dot": (
        "string",
        lambda row: f"{10_001 + row // 5}" if row else "100.1",
        ColumnRole.CATEGORY,
    ),
    "licence": ("decimal(20,0)", lambda row: Decimal(3 + (row // 5) ** 7), ColumnRole.CATEGORY),
    "round account": ("int", lambda row: 10 * (row // 5) ** 2, ColumnRole.CATEGORY),
    "flag": ("boolean", lambda row: row % 7 == 0, ColumnRole.CATEGORY),
    "day": ("date", lambda row: datetime.date(2020, 1, 1 + row % 28), ColumnRole.CATEGORY),
    "price": ("double", lambda row: row % 9 + 0.25, ColumnRole.MEASURE),
    "price as text": ("string", lambda row: f"{row % 40}.50" if row % 5 else "NA", ColumnRole.MEASURE),
    "balance": ("int", lambda row: RNG.randint(-50, 50), ColumnRole.MEASURE),
    "cost": ("long", lambda row: RNG.choice([0, RNG.randint(1, 9_999)]), ColumnRole.MEASURE),
    "remark": ("string", lambda row: f"{SENTENCE}{row}", ColumnRole.FREE_TEXT),
    "stock remark": ("string", lambda row: f"{SENTENCE}{row % 4}", ColumnRole.CATEGORY),
    "tags": ("array<int>", lambda row: [row], ColumnRole.PASSED_THROUGH),
    "bytes": ("binary", lambda row: b"x", ColumnRole.PASSED_THROUGH),
    "blank": ("string", lambda row: "" if row % 2 else None, ColumnRole.PASSED_THROUGH),
    "document": ("string", lambda row: "x" * 5_000, ColumnRole.PASSED_THROUGH),
    "one_long_cell": ("string", lambda row: "x" if row else "x" * 100_000, ColumnRole.CATEGORY),
    "excluded": ("string", lambda row: "x", ColumnRole.PASSED_THROUGH),
}


@pytest.fixture(scope="module")
def profile_and_sample(spark):
    rows = [
        tuple(generate_value(row) for _, generate_value, _ in COLUMNS.values()) for row in range(ROW_COUNT)
    ]
    schema = ", ".join(f"`{name}` {data_type}" for name, (data_type, _, _) in COLUMNS.items())
    settings = Settings(key=("declared unique", "declared repeating"), exclude=("excluded",))
    return profile_and_sample_table(SparkTable(spark.createDataFrame(rows, schema)), settings)


def test_roles_are_inferred_from_types_and_values(profile_and_sample):
    profile, _ = profile_and_sample
    expected_roles = {name: role for name, (_, _, role) in COLUMNS.items()}
    assert {column.name: column.role for column in profile.columns} == expected_roles


def test_passed_through_columns_are_neither_sampled_nor_repairable(profile_and_sample):
    profile, sample = profile_and_sample
    for index, column in enumerate(profile.columns):
        is_passed_through = column.role is ColumnRole.PASSED_THROUGH
        assert (sample.uniform[index] == "").all() == is_passed_through
        assert not (column.is_repairable and is_passed_through)


def test_column_profiles_are_sorted_and_have_types_and_statistics(profile_and_sample):
    profile, _ = profile_and_sample
    columns = {column.name: column for column in profile.columns}
    assert list(columns) == sorted(COLUMNS)
    assert (columns["zip"].distinct_count, columns["licence"].data_type) == (60, "decimal(20,0)")
    assert columns["zip"].is_numeric and columns["price as text"].is_numeric and not columns["day"].is_numeric
    assert [name for name, column in columns.items() if column.is_temporal] == ["day"]
