"""The engine's verification of the key of an in-place run."""

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.engine import jobs, unique_key
from garf_spark.engine.scored_table import ScoredTable
from garf_spark.execution.table import SparkTable
from tests.support.tables.zip_towns import create_town_frame


def test_key_is_verified_by_the_counting_pass(spark, monkeypatch):
    rows = create_town_frame(spark)
    settings = Settings(key=("id",), in_place=True)
    with monkeypatch.context() as patch:
        patch.delattr(unique_key, "validate_unique_key")
        model = jobs.clean_table(SparkTable(rows), settings, Progress()).model
        jobs.apply_model(SparkTable(rows), model, settings, Progress())
    with pytest.raises(GarfError, match="has the value 7 in several rows"):
        jobs.apply_model(SparkTable(rows.union(rows.where("id = 7"))), model, settings, Progress())


def test_key_of_a_batch_must_not_occur_in_other_rows(spark):
    table = SparkTable(spark.sql("SELECT * FROM VALUES (1, 0), (1, 0), (5, 0), (5, 1), (6, 2) AS t(id, day)"))

    def validate_day(day):
        settings = Settings(key=("id",), in_place=True, where=f"day = {day}")
        unique_key.validate_scored_keys(table, ScoredTable(1, None, None), settings)

    validate_day(2)
    validate_day(3)
    with pytest.raises(GarfError, match="has the value 5 in several rows"):
        validate_day(1)
