"""The command line with typed and nested columns, and with every path on a Hadoop file system."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import garf_spark
from garf_spark import GarfError
from tests.support.input_commands import capture_error_line, disable_training, run_garf_command
from tests.support.tables.words import add_typo, generate_names
from tests.support.viewfs import mount_viewfs

ENTITY_COLUMNS = {
    "name": pa.string(),
    "town": pa.string(),
    "count": pa.int32(),
    "unit $": pa.decimal128(9, 2),
    "opened": pa.date32(),
    "checked": pa.timestamp("us", "UTC"),
    "active": pa.bool_(),
}
ROW_COLUMNS = {
    "id": pa.int64(),
    "ratio": pa.float64(),
    "tags": pa.list_(pa.string()),
    "extra": pa.map_(pa.string(), pa.int32()),
    "point": pa.struct([("x", pa.int32())]),
    "blob": pa.binary(),
}
SCHEMA = pa.schema(
    [
        pa.field(name, data_type, metadata={"comment": name})
        for name, data_type in (ENTITY_COLUMNS | ROW_COLUMNS).items()
    ],
    {"a": "b"},
)


def build_typed_tables():
    """Return a dirty and a correct table of 100 rows, whose key `id` has nulls and duplicates."""
    rng = random.Random(2)
    correct_rows = []
    for entity in range(10):
        entity_values = [
            *generate_names(rng, 2, 5),
            rng.randrange(1000, 9999),
            Decimal(rng.randrange(99999)).scaleb(-2),
            date(2001, 1, 1) + timedelta(rng.randrange(5000)),
            datetime(2021, 1, 1) + timedelta(seconds=rng.randrange(10**7)),
            entity % 2 == 0,
        ]
        for index in range(10 * entity, 10 * entity + 10):
            row_id = index if index > 5 else None
            row_values = [
                row_id,
                rng.random(),
                [str(index)],
                [("k", index)],
                {"x": index},
                bytes([255, index]),
            ]
            correct_rows.append(dict(zip(SCHEMA.names, entity_values + row_values, strict=True)))
    correct_rows[15]["id"] = 16
    correct_rows[7]["ratio"] = float("nan")
    dirty_rows = [dict(row) for row in correct_rows]
    for column_index, name in enumerate(ENTITY_COLUMNS):
        row = dirty_rows[10 * column_index + 5]
        row[name] = add_typo(row[name], 4) if column_index < 2 else None
    return pa.Table.from_pylist(dirty_rows, SCHEMA), pa.Table.from_pylist(correct_rows, SCHEMA)


DIRTY, EXPECTED = build_typed_tables()


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("typed")


@pytest.fixture(scope="module", autouse=True)
def run_uri(spark, run_directory):
    """The viewfs URI of `run_directory`, in which `garf clean` has written `out` for `t.parquet`."""
    pq.write_table(DIRTY, run_directory / "t.parquet")
    with mount_viewfs(spark, run_directory) as uri:
        with disable_training():
            run_garf_command(
                "clean", input=f"{uri}/t.parquet", output=f"{uri}/out", scratch=f"{uri}/scratch", key="id"
            )
        yield uri


def test_scalars_are_repaired_and_other_cells_and_metadata_are_unchanged(run_directory):
    cleaned = pq.read_table(run_directory / "out/cleaned.parquet")
    assert cleaned.schema.equals(pq.read_schema(run_directory / "t.parquet"), check_metadata=True)
    assert list(map(repr, cleaned.to_pylist())) == list(map(repr, EXPECTED.to_pylist()))
    assert (run_directory / "out/summary.json").exists()
    assert [*run_directory.rglob("*unfinished*"), *(run_directory / "scratch").iterdir()] == []


def test_shuffled_orc_directory_gets_the_same_repairs_in_another_ansi_mode_and_time_zone(
    spark, run_directory, run_uri
):
    dirty = spark.read.parquet(str(run_directory / "t.parquet")).withColumn("part", F.col("point.x") % 3)
    dirty.orderBy(F.rand(0)).write.partitionBy("part").orc(str(run_directory / "orc"))
    original_conf = {
        key: spark.conf.get(key) for key in ("spark.sql.ansi.enabled", "spark.sql.session.timeZone")
    }
    try:
        spark.conf.set("spark.sql.ansi.enabled", original_conf["spark.sql.ansi.enabled"] != "true")
        spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
        run_garf_command(
            "apply", input=f"{run_uri}/orc", model=f"{run_uri}/out/model", output=run_directory / "applied"
        )
    finally:
        for key, value in original_conf.items():
            spark.conf.set(key, value)
    cleaned = (
        spark.read.orc(str(run_directory / "applied/cleaned.orc")).where("part = point.x % 3").drop("part")
    )
    expected = spark.read.parquet(str(run_directory / "out/cleaned.parquet"))
    assert sorted(map(repr, cleaned.collect())) == sorted(map(repr, expected.collect()))


def test_invalid_utf8_outside_any_sample_is_reported_with_its_column(spark, run_directory, tmp_path, capsys):
    towns = [town.encode() for town in DIRTY["town"].to_pylist()]
    towns[71] = towns[71][:5] + b"\xe9" + towns[71][6:]
    input_path = tmp_path / "t.parquet"
    model_path = run_directory / "out/model"
    pq.write_table(DIRTY.set_column(1, "town", pa.array(towns).view(pa.string())), input_path)
    message = "'town' contains bytes that are not UTF-8"
    assert message in capture_error_line(
        capsys, "apply", input=input_path, model=model_path, output=tmp_path / "out"
    )
    with pytest.raises(GarfError, match=message):
        garf_spark.GarfModel.load(model_path).apply(spark.read.parquet(str(input_path)))


def test_column_names_that_differ_only_in_case_are_rejected(spark, tmp_path, capsys):
    pq.write_table(pa.table({"zip": [1], "ZIP": [2]}), tmp_path / "t.parquet")
    message = "'zip' and 'ZIP'"
    assert message in capture_error_line(
        capsys, "clean", input=tmp_path / "t.parquet", output=tmp_path / "out"
    )
    with pytest.raises(GarfError, match=message):
        garf_spark.clean(spark.sql("SELECT 1 AS zip, 2 AS ZIP"))
