from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.formats.io_config import IoConfig
from tests.support.file_repairs import collect_sorted_json, write_repairs


def build_typed_table(town="Dothn", count=7, nanoseconds=1_000_000_000):
    """Return three rows of many types. The arguments are cells of the first row."""
    columns = {
        "town.name": pa.array([town, "Dothan", None]).dictionary_encode(),
        "count": pa.array([count, 2, 3], pa.uint32()),
        "nanos": pa.array([nanoseconds, 1_600_000_000_123_456_789, -1], pa.timestamp("ns")),
        "zoned": pa.array([0, 1, None], pa.timestamp("us", "Asia/Tokyo")),
        "naive": pa.array([datetime(9999, 1, 1), None, None], pa.timestamp("ms")),
        "day": pa.array([date(2020, 1, 2), None, None]),
        "price": pa.array([Decimal("1.50"), None, None], pa.decimal128(5, 2)),
        "big": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "nested": pa.array([{"a": [1, 2]}, None, {"a": []}]),
        "pairs": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "_metadata": pa.array([b"\xff", b"", None]),
        "nothing": pa.nulls(3),
    }
    table = pa.table(columns)
    required_field = table.schema.field("count").with_nullable(False).with_metadata({"unit": "each"})
    return table.cast(table.schema.set(1, required_field).with_metadata({"owner": "sales"}))


def to_comparable_rows(table):
    """Convert to Python, with `nanos` as integers, because `datetime` has no nanoseconds."""
    return table.set_column(2, "nanos", table["nanos"].cast("int64")).to_pylist()


def test_file_keeps_its_schema_metadata_row_order_and_compression(tmp_path, repair_input):
    times = pa.array([time(1, 2), None, None])
    path = tmp_path / "data [old] 100%.parquet"
    pq.write_table(
        build_typed_table().append_column("time", times), path, compression="zstd", row_group_size=2
    )
    changes = {
        "town.name": ("Dothn", "Dothan"),
        "count": (7, 8),
        "nanos": (F.timestamp_seconds(F.lit(1)), F.timestamp_seconds(F.lit(2))),
    }
    cleaned_file = pq.ParquetFile(repair_input(path, changes, IoConfig(chunk_cells=6)))
    assert cleaned_file.schema_arrow.equals(pq.read_schema(path), check_metadata=True)
    assert cleaned_file.metadata.row_group(0).column(0).compression == "ZSTD"
    expected = build_typed_table("Dothan", 8, 2 * 10**9).append_column("time", times)
    assert to_comparable_rows(cleaned_file.read()) == to_comparable_rows(expected)


def test_position_is_the_row_index_in_the_file(tmp_path, read_input):
    pq.write_table(pa.table({"n": range(10)}), tmp_path / "t.parquet", row_group_size=3)
    _, table = read_input(tmp_path / "t.parquet")
    assert sorted(map(tuple, table.dataframe.repartition(2).collect())) == [
        (index, index) for index in range(10)
    ]


def test_directory_keeps_types_that_spark_lacks(tmp_path, repair_input):
    input_file_path = tmp_path / "in/zip=00501/a.parquet"
    input_file_path.parent.mkdir(parents=True)
    pq.write_table(build_typed_table(), input_file_path)
    cleaned_path = repair_input(tmp_path / "in", {"count": (7, 8)})
    cleaned_files = [pq.ParquetFile(path) for path in cleaned_path.glob("zip=00501/*")]
    assert cleaned_files[0].schema_arrow.equals(pq.read_schema(input_file_path), check_metadata=True)
    cleaned = pa.concat_tables(file.read() for file in cleaned_files).sort_by("count")
    assert to_comparable_rows(cleaned) == to_comparable_rows(build_typed_table(count=8).sort_by("count"))


@pytest.mark.parametrize("is_single_file", [True, False])
def test_spark_written_input_keeps_its_schema_and_values(spark, tmp_path, repair_input, is_single_file):
    dataframe = spark.sql(
        "select * from values ('x', '00501', timestamp'9999-01-01', double('nan'), map('k', array(1))), "
        "('z', null, null, 1.5, null) as t(v, zip, at, ratio, nested)"
    ).withMetadata("v", {"comment": "kept"})
    if hasattr(F, "parse_json"):
        dataframe = dataframe.withColumn("variant", F.parse_json(F.lit('{"a": 1}')))
    dataframe.coalesce(1).write.partitionBy([] if is_single_file else ["zip"]).parquet(str(tmp_path / "in"))
    input_path = next((tmp_path / "in").glob("*.parquet")) if is_single_file else tmp_path / "in"
    cleaned_path = repair_input(input_path, {"v": ("x", "y")} if is_single_file else {"ratio": (1.5, 2.5)})
    original = spark.read.parquet(str(input_path))
    cleaned = spark.read.parquet(str(cleaned_path))
    assert cleaned.schema == original.schema
    old_json, new_json = ('"x"', '"y"') if is_single_file else ("1.5", "2.5")
    expected = [row.replace(old_json, new_json) for row in collect_sorted_json(original)]
    assert collect_sorted_json(cleaned) == expected
    if not is_single_file:
        assert (cleaned_path / "_SUCCESS").exists()
        partitions = {path.name for path in cleaned_path.glob("zip=*")}
        assert partitions == {"zip=00501", "zip=__HIVE_DEFAULT_PARTITION__"}


def test_column_that_only_later_files_have_is_read(tmp_path, read_input):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"a": [1]}), tmp_path / "in/1.parquet")
    pq.write_table(pa.table({"a": [2], "b": ["x"]}), tmp_path / "in/2.parquet")
    _, table = read_input(tmp_path / "in")
    assert {tuple(row) for row in table.dataframe.collect()} == {(1, None), (2, "x")}


@pytest.mark.parametrize("max_driver_bytes", [1 << 30, 0], ids=["driver", "executors"])
def test_directory_keeps_its_files_and_row_order(spark, tmp_path, repair_input, max_driver_bytes):
    unchanged_path = "day=a%3Ab/unchanged.parquet"
    columns_by_path = {
        "day=a%3Ab/one + two #1.parquet": {"n": [1, 2, 3, 4, 5], "v": ["x", None, "y", "x", None]},
        unchanged_path: {"n": [6], "v": ["x"]},
        "day=é 100%25/empty.parquet": {"n": pa.array([], pa.int64())},
        "day=é 100%25/without.parquet": {"n": [7]},
        "day=é 100%25/untyped.parquet": {"n": [8], "v": [None]},
    }
    for path, columns in columns_by_path.items():
        (tmp_path / "in" / path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / "in" / path, row_group_size=2)
    config = IoConfig(chunk_cells=4, max_driver_bytes=max_driver_bytes)
    cleaned_path = repair_input(tmp_path / "in", {"v": (None, "z")}, config)
    spark.conf.unset("spark.sql.parquet.enableVectorizedReader")
    assert [pq.ParquetFile(cleaned_path / path).read().to_pydict() for path in columns_by_path] == [
        {"n": [1, 2, 3, 4, 5], "v": ["x", "z", "y", "x", "z"]},
        {"n": [6], "v": ["x"]},
        {"n": []},
        {"n": [7], "v": ["z"]},
        {"n": [8], "v": ["z"]},
    ]
    assert (cleaned_path / unchanged_path).read_bytes() == (tmp_path / "in" / unchanged_path).read_bytes()


def test_row_with_a_repaired_partition_value_moves_to_that_partition(tmp_path, repair_input):
    (tmp_path / "in/zip=501").mkdir(parents=True)
    pq.write_table(build_typed_table(), tmp_path / "in/zip=501/a.parquet")
    cleaned_path = repair_input(tmp_path / "in", {"zip": ("501", "00501")})
    assert [directory.name for directory in cleaned_path.iterdir()] == ["zip=00501"]
    cleaned = pa.concat_tables(pq.ParquetFile(path).read() for path in cleaned_path.glob("*/*")).sort_by(
        "count"
    )
    assert to_comparable_rows(cleaned) == to_comparable_rows(build_typed_table().sort_by("count"))


def test_int96_timestamps_before_1970_are_unchanged(spark, tmp_path, repair_input):
    timestamps = [
        datetime(1960, 5, 1, 10),
        datetime(1, 1, 2, 3),
        None,
        datetime(2544, 1, 1),
        datetime(9999, 1, 1),
    ]
    table = pa.table({"at": timestamps, "v": pa.array(["x"] * 5)})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    cleaned = spark.read.parquet(str(repair_input(tmp_path / "t.parquet", {"v": ("x", "y")})))
    texts = [row[0] for row in cleaned.select(F.col("at").cast("string")).collect()]
    assert texts == [timestamp and str(timestamp) for timestamp in timestamps]


def test_directory_keeps_both_physical_timestamp_types(spark, tmp_path, repair_input):
    dataframe = spark.sql("select 'x' v, timestamp'2020-01-01' zoned, timestamp_ntz'2020-01-01' naive")
    dataframe.write.parquet(str(tmp_path / "in"))
    file_path = next(repair_input(tmp_path / "in", {"v": ("x", "y")}).glob("*.parquet"))
    physical_types = [column.physical_type for column in pq.ParquetFile(file_path).schema]
    assert physical_types == ["BYTE_ARRAY", "INT96", "INT64"]


def test_uncommitted_file_of_a_stream_sink_is_not_in_the_repaired_output(spark, tmp_path, read_input):
    (tmp_path / "source").mkdir()
    pq.write_table(pa.table({"v": ["x", "z"]}), tmp_path / "source/a.parquet")
    stream = spark.readStream.schema("v string").parquet(str(tmp_path / "source"))
    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "state")).trigger(
        availableNow=True
    )
    writer.start(str(tmp_path / "in")).awaitTermination()
    pq.write_table(pa.table({"v": ["uncommitted"]}), tmp_path / "in/retried.parquet")
    source, table = read_input(tmp_path / "in")
    cleaned = pq.read_table(write_repairs(source, table, {"v": ("x", "y")}, tmp_path))
    assert sorted(cleaned["v"].to_pylist()) == ["y", "z"]


def test_repair_that_overflows_its_column_type_is_rejected(tmp_path, repair_input):
    pq.write_table(pa.table({"n": pa.array([1, 2], pa.uint8())}), tmp_path / "t.parquet")
    with pytest.raises(GarfError, match="wider type"):
        repair_input(tmp_path / "t.parquet", {"n": (1, 300)})
