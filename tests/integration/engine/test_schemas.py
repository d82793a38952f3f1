"""Typed, nested and unusually named columns, and independence from session confs."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from pyspark.sql import types as T

import garf_spark
from tests.support.cleaning_runs import CollectedRun, find_changed_cells
from tests.support.tables.providers import LabelledTable
from tests.support.tables.words import add_typo, generate_names

UNUSUAL_NAMES = ["Phone No.", "a`b", "名前", "key", "value", "n", "cluster"]
TYPES_BY_COLUMN = {
    "count": T.IntegerType(),
    "unit $": T.DecimalType(9, 2),
    "opened": T.DateType(),
    "checked": T.TimestampType(),
    "active": T.BooleanType(),
    "ratio": T.DoubleType(),
}
SCHEMA = T.StructType(
    [
        T.StructField("id", T.IntegerType(), False),
        *(T.StructField(name, T.StringType(), name != "key", {"comment": name}) for name in UNUSUAL_NAMES),
        *(
            T.StructField(name, data_type, True, {"comment": name})
            for name, data_type in TYPES_BY_COLUMN.items()
        ),
        T.StructField("tags", T.ArrayType(T.StringType(), False)),
        T.StructField("extra", T.MapType(T.StringType(), T.IntegerType())),
        T.StructField("blob", T.BinaryType()),
        T.StructField("point", T.StructType([T.StructField("x.y", T.IntegerType())])),
    ]
)


def get_probabilities(run):
    return {(repair.row, repair.column): repair.probability for repair in run.repairs}


@pytest.fixture(scope="module")
def run(spark):
    rng = random.Random(5)
    entities = [
        {
            **dict(zip(UNUSUAL_NAMES, generate_names(rng, len(UNUSUAL_NAMES)), strict=True)),
            "count": rng.randint(1000, 9999),
            "unit $": Decimal(rng.randint(100, 99999)) / 100,
            "opened": date(2001, 1, 1) + timedelta(rng.randrange(5000)),
            "checked": datetime(2021, 1, 1) + timedelta(seconds=rng.randrange(10**7)),
            "active": entity_index % 2 == 0,
            "ratio": rng.random(),
        }
        for entity_index in range(30)
    ]
    for entity in entities:
        entity["unit $"] = entity["unit $"].quantize(Decimal("0.01"))
        entity["value"] += """ '); DROP "t" \\ 100% <b>"""
    point_type = T.Row("x.y")
    binary_type = type(spark.sql("SELECT X'00'").first()[0])
    table = LabelledTable(
        [
            entities[row_id // 15]
            | {
                "tags": [str(row_id)],
                "extra": {"k": row_id},
                "blob": binary_type([row_id % 256]),
                "point": point_type(row_id),
            }
            for row_id in range(450)
        ]
    )
    for entity_index, name in enumerate(UNUSUAL_NAMES):
        table.inject_error(
            name, 15 * entity_index + 1, **{name: add_typo(table.rows[15 * entity_index + 1][name])}
        )
    for entity_index, name in enumerate(TYPES_BY_COLUMN, 10):
        table.inject_error(name, 15 * entity_index + 1, **{name: None})
    table.rows[400]["ratio"] = float("nan")
    return CollectedRun(table, garf_spark.clean(table.to_dataframe(spark, SCHEMA), key="id"))


@pytest.mark.parametrize("column", [*UNUSUAL_NAMES, *TYPES_BY_COLUMN])
def test_columns_of_any_name_and_scalar_type_are_repaired(run, column):
    assert run.find_missed_errors(column) == {}


def test_nested_columns_and_nan_are_unchanged(run):
    assert run.find_wrong_changes() == {}


def test_schema_keeps_order_metadata_and_nullability(run):
    assert run.result.cleaned.schema.jsonValue() == SCHEMA.jsonValue()


def test_repairs_are_independent_of_ordering_ansi_mode_and_time_zone(spark, run):
    rows = random.Random(0).sample(run.table.rows, len(run.table.rows))
    reversed_schema = T.StructType(SCHEMA.fields[::-1])
    dataframe = spark.createDataFrame(
        [tuple(row.values())[::-1] for row in rows], reversed_schema
    ).repartition(5)
    previous_confs = {
        name: spark.conf.get(name) for name in ("spark.sql.ansi.enabled", "spark.sql.session.timeZone")
    }
    try:
        spark.conf.set("spark.sql.ansi.enabled", previous_confs["spark.sql.ansi.enabled"] != "true")
        spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
        other_run = CollectedRun(run.table, garf_spark.clean(dataframe, key="id"))
    finally:
        for name, value in previous_confs.items():
            spark.conf.set(name, value)
    assert other_run.changes == run.changes
    assert get_probabilities(other_run) == pytest.approx(get_probabilities(run), abs=0.01)


def test_transform_writes_same_instant_in_another_time_zone(spark, run):
    previous_time_zone = spark.conf.get("spark.sql.session.timeZone")
    try:
        spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
        cleaned = run.result.model.transform(run.table.to_dataframe(spark, SCHEMA)).collect()
    finally:
        spark.conf.set("spark.sql.session.timeZone", previous_time_zone)
    assert find_changed_cells(run.table, [row.asDict() for row in cleaned]) == run.changes
