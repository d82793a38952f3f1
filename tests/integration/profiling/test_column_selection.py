import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.profiler import profile_and_sample_table


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": ("City",)}, "--key names 'City'.*Did you mean 'city'"),
        ({"exclude": ("zzz",)}, "--exclude names 'zzz'.*Choose from 'city', 'tags'"),
        ({"columns": ("tags",)}, "array columns cannot be repaired"),
    ],
)
def test_settings_that_name_missing_or_unsuitable_columns_are_rejected(spark, settings, message):
    table = SparkTable(spark.createDataFrame([], "city string, tags array<string>"))
    with pytest.raises(GarfError, match=message):
        profile_and_sample_table(table, Settings(**settings))


@pytest.mark.parametrize(
    ("names", "message"),
    [(["city", "City"], "'City' and 'city'"), ([f"c{index}" for index in range(1_001)], "limit is 1,000")],
)
def test_colliding_or_too_many_column_names_are_rejected(spark, names, message):
    table = SparkTable(spark.createDataFrame([], ", ".join(f"{name} string" for name in names)))
    with pytest.raises(GarfError, match=message):
        profile_and_sample_table(table, Settings())


@pytest.mark.parametrize(
    ("settings", "expected_repairable"),
    [
        ({}, ["city", "id", "note"]),
        ({"key": ("id",), "exclude": ("note",)}, ["city"]),
        ({"key": ("id",), "columns": ("id", "day")}, ["day", "id"]),
    ],
)
def test_key_and_partition_columns_are_repairable_only_if_requested(spark, settings, expected_repairable):
    dataframe = spark.createDataFrame([(1, "a", "b", "c")], ["id", "city", "day", "note"])
    table = SparkTable(dataframe, partition_columns=("day",))
    profile, _ = profile_and_sample_table(table, Settings(**settings))
    assert [column.name for column in profile.columns if column.is_repairable] == expected_repairable
