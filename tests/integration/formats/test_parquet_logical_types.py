"""Logical types of files that parquet-java wrote, and files with a damaged page."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from garf_spark.cli import main
from garf_spark.core.errors import GarfError


def write_java_file(spark, path, fields, fill_row, town="Dothn"):
    """Write one row, with a column `town` before the `fields` of a Parquet schema."""
    parquet = spark._jvm.org.apache.parquet
    text = f"message m {{ required binary town (STRING); {fields} }}"
    schema = parquet.schema.MessageTypeParser.parseMessageType(text)
    builder = parquet.hadoop.example.ExampleParquetWriter.builder(
        spark._jvm.org.apache.hadoop.fs.Path(str(path))
    )
    writer = builder.withType(schema).build()
    row = parquet.example.data.simple.SimpleGroup(schema).append("town", town)
    fill_row(row)
    writer.write(row)
    writer.close()
    return path


def get_logical_types(path):
    return [json.loads(column.logical_type.to_json()) for column in pq.ParquetFile(path).schema]


def test_enum_is_repaired_and_written_as_a_string_in_every_file(spark, tmp_path, repair_input):
    fields = "optional binary suit (ENUM); optional group cards (LIST) { repeated binary array (ENUM); }"
    for name, suit in (("a", "HERTS"), ("b", "SPADES")):

        def fill_row(row, suit=suit):
            row.append("suit", suit).addGroup("cards").append("array", "ACE")

        write_java_file(spark, tmp_path / f"in/{name}.parquet", fields, fill_row)
    cleaned_path = repair_input(tmp_path / "in", {"suit": ("HERTS", "HEARTS")})
    expected = [{"town": "Dothn", "suit": suit, "cards": ["ACE"]} for suit in ("HEARTS", "SPADES")]
    assert pq.read_table(cleaned_path).to_pylist() == expected
    assert spark.read.parquet(str(cleaned_path)).dtypes == spark.read.parquet(str(tmp_path / "in")).dtypes


def test_other_logical_types_are_kept(spark, tmp_path, repair_input):
    fields = """
        optional binary a (JSON); optional fixed_len_byte_array(16) b (UUID);
        optional int32 c (TIME(MILLIS,true)); optional int32 d (DECIMAL(5,2)); optional int32 e (DATE);
        optional int64 f (TIMESTAMP(NANOS,false)); optional int32 g (INTEGER(8,false));
        optional fixed_len_byte_array(2) h (FLOAT16); optional int64 i (TIMESTAMP(MILLIS,true));
    """
    path = write_java_file(spark, tmp_path / "t.parquet", fields, lambda row: row.append("a", "{}"))
    cleaned_path = repair_input(path, {"town": ("Dothn", "Dothan")})
    assert get_logical_types(cleaned_path) == get_logical_types(path)
    assert pq.read_table(cleaned_path).to_pylist() == [
        pq.read_table(path).to_pylist()[0] | {"town": "Dothan"}
    ]


@pytest.mark.parametrize("field", ["binary a (BSON)", "fixed_len_byte_array(12) a (INTERVAL)"])
def test_type_that_no_writer_keeps_is_rejected(spark, tmp_path, repair_input, field):
    path = write_java_file(spark, tmp_path / "t.parquet", f"optional {field};", lambda row: row)
    with pytest.raises(GarfError, match="pyarrow loses (BSON|INTERVAL) in column 'a'"):
        repair_input(path, {"town": ("Dothn", "Dothan")})


def test_spark_writes_a_single_file_whose_types_pyarrow_loses(spark, tmp_path, repair_input):
    dataframe = spark.range(9, numPartitions=1).selectExpr(
        "-id AS id", "timestamp'2020-01-01' AS zoned", "timestamp_ntz'2020-01-01' AS naive", "'x' AS v"
    )
    if hasattr(F, "parse_json"):
        dataframe = dataframe.withColumn("variant", F.parse_json(F.lit("[1]")))
    dataframe.write.parquet(str(tmp_path / "in"))
    path = next((tmp_path / "in").glob("*.parquet"))
    cleaned_path = repair_input(path, {"v": ("x", "y")})
    assert get_logical_types(cleaned_path) == get_logical_types(path)
    assert len({str(pq.ParquetFile(file).schema).count("(Variant") for file in (path, cleaned_path)}) == 1
    expected = [{"id": -index, "v": "y"} for index in range(9)]
    assert pq.read_table(cleaned_path, columns=["id", "v"]).to_pylist() == expected


def test_int96_nanoseconds_are_rejected(tmp_path, repair_input):
    table = pa.table({"at": pa.array([1_600_000_000_123_456_789], pa.timestamp("ns")), "v": ["x"]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    with pytest.raises(GarfError, match="'at' .* nanoseconds"):
        repair_input(tmp_path / "t.parquet", {"v": ("x", "y")})


def write_damaged_file(path, column_index):
    pq.write_table(pa.table({"v": ["x"] * 50, "blob": [b"y"] * 50}), path, use_dictionary=False)
    offset = pq.ParquetFile(path).metadata.row_group(0).column(column_index).data_page_offset
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(b"\xff" * 12)


def test_error_for_a_damaged_page_that_spark_reads_names_the_file(spark, tmp_path, capsys):
    write_damaged_file(tmp_path / "bad 1.parquet", 0)
    with pytest.raises(SystemExit, match="2"):
        main(["clean", "--input", str(tmp_path / "bad 1.parquet"), "--output", str(tmp_path / "out")])
    assert f"Cannot read {tmp_path}/bad 1.parquet (" in capsys.readouterr().err.splitlines()[-1]


def test_error_for_a_damaged_page_that_only_the_writer_reads_names_the_file(tmp_path, repair_input):
    write_damaged_file(tmp_path / "bad.parquet", 1)
    with pytest.raises(GarfError, match=r"Cannot read \S+/bad.parquet"):
        repair_input(tmp_path / "bad.parquet", {"v": ("x", "z")})
