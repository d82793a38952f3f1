from datetime import UTC, datetime, timedelta

import pytest
from pyspark.sql import functions as F

from garf_spark.core.settings import Settings
from garf_spark.execution.table import SparkTable
from garf_spark.profiling.dates import to_timestamp_column
from garf_spark.profiling.profiler import profile_and_sample_table
from tests.support.date_formats import DATE_FORMATS, TIME_FORMATS

TIMESTAMPS = [
    datetime(1998, 1, 5, tzinfo=UTC) + timedelta(days=53 * index, minutes=97 * index) for index in range(40)
]
INVALID_DATES = ["2020-02-31", "31/31/2020", "x", "1/2/2020 99:00"]


@pytest.fixture(params=["UTC", "Asia/Kolkata"])
def session_time_zone(spark, request):
    spark.conf.set("spark.sql.session.timeZone", request.param)
    yield
    spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.usefixtures("session_time_zone")
def test_each_format_is_parsed_as_utc_and_invalid_dates_are_null(spark):
    formats = DATE_FORMATS + TIME_FORMATS
    rows = [(timestamp, timestamp.date(), *map(timestamp.strftime, formats)) for timestamp in TIMESTAMPS]
    rows += [(None, None, *[value] * len(formats)) for value in INVALID_DATES]
    dataframe = spark.createDataFrame(
        [(index, *row) for index, row in enumerate(rows)], ["position", "timestamp", "date", *formats]
    )
    profile, _ = profile_and_sample_table(SparkTable(dataframe, position_column="position"), Settings())
    assert all(column.is_temporal for column in profile.columns)

    parsed_columns = F.array(*map(to_timestamp_column, profile.columns))
    parsed_rows = dataframe.orderBy("position").select(parsed_columns).collect()
    for index, column in enumerate(profile.columns):
        resolution_seconds = 1 if column.name in ["timestamp", *TIME_FORMATS] else 86_400
        expected = [
            int(timestamp.timestamp()) // resolution_seconds * resolution_seconds * 10**6
            for timestamp in TIMESTAMPS
        ]
        assert [row[0][index] for row in parsed_rows] == expected + [None] * len(INVALID_DATES), column.name
