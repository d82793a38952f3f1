import pyarrow as pa
import pytest
from py4j.java_gateway import get_field, set_field
from pyarrow import orc
from pyspark.sql import functions as F

from garf_spark.core.errors import GarfError
from garf_spark.formats.patches import RepairedTable
from tests.support.file_repairs import collect_sorted_json


@pytest.mark.parametrize("is_single_file", [True, False])
def test_spark_written_input_keeps_its_schema_values_and_compression(
    spark, tmp_path, repair_input, is_single_file
):
    dataframe = spark.sql(
        "select * from values ('x', '00501', timestamp'9999-01-01', timestamp_ntz'2020-01-01', 1.50, "
        "map('k', array(double('nan')))), ('z', null, null, null, null, null) "
        "as t(`a.b``c`, zip, at, local, `unit $`, nested)"
    )
    input_path = tmp_path / "in"
    writer = dataframe.coalesce(1).write.partitionBy([] if is_single_file else ["zip"])
    writer.orc(str(input_path), compression="zlib")
    if is_single_file:
        input_path = next(input_path.glob("*.orc")).rename(tmp_path / "000000_0")
    cleaned_path = repair_input(input_path, {"a.b`c": ("x", "y")})
    original = spark.read.orc(str(input_path))
    cleaned = spark.read.orc(str(cleaned_path))
    assert cleaned.schema == original.schema
    assert collect_sorted_json(cleaned) == [
        row.replace('"x"', '"y"') for row in collect_sorted_json(original)
    ]
    file = orc.ORCFile(cleaned_path if is_single_file else next(cleaned_path.glob("zip=00501/*.orc")))
    assert (file.compression, file.schema.names[0]) == ("ZLIB", "a.b`c")


def write_java_file(spark, path, schema_text, values):
    """Write one row of strings. Neither Spark nor pyarrow writes char or varchar."""
    java_orc = spark._jvm.org.apache.orc
    schema = java_orc.TypeDescription.fromString(schema_text)
    batch = schema.createRowBatch()
    for vector, value in zip(get_field(batch, "cols"), values, strict=True):
        vector.initBuffer()
        vector.setVal(0, value.encode())
    set_field(batch, "size", 1)
    options = java_orc.OrcFile.writerOptions(spark._jsc.hadoopConfiguration()).setSchema(schema)
    writer = java_orc.OrcFile.createWriter(spark._jvm.org.apache.hadoop.fs.Path(str(path)), options)
    writer.addRowBatch(batch)
    writer.close()


def test_char_and_varchar_keep_their_values_and_add_a_note(spark, tmp_path, read_input):
    write_java_file(spark, tmp_path / "t.orc", "struct<code:char(4),name:varchar(9)>", ["ab", "cd"])
    source, table = read_input(tmp_path / "t.orc")
    name = source.write_table(
        RepairedTable(table.dataframe, ["name"]), str(tmp_path), str(tmp_path / "scratch")
    )
    assert orc.read_table(tmp_path / name).to_pylist() == [{"code": "ab  ", "name": "cd"}]
    assert source.notes[0].endswith("'code' (char(4)), 'name' (varchar(9)).")


def test_file_with_many_splits_keeps_its_row_order(spark, tmp_path, read_input):
    numbers = [index * 7919 % 50_021 for index in range(50_000)]
    rows = pa.table({"n": numbers, "at": pa.array([1000] * len(numbers), pa.timestamp("ns"))})
    orc.write_table(rows, tmp_path / "t.orc", stripe_size=1024, batch_size=5_000)
    spark.conf.set("spark.sql.files.maxPartitionBytes", "30000")
    try:
        source, table = read_input(tmp_path / "t.orc")
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert len(list((tmp_path / "scratch/input").glob("*.orc"))) > 2
    new_value = F.when(F.col(table.position_column) == 40_000, -1).otherwise(F.col("n"))
    repaired = RepairedTable(table.dataframe.withColumn("n", new_value), ["n"])
    name = source.write_table(repaired, str(tmp_path), str(tmp_path / "scratch"))
    numbers[40_000] = -1
    cleaned = orc.read_table(tmp_path / name)
    assert cleaned["n"].to_pylist() == numbers
    assert cleaned["at"].cast("int64").unique().to_pylist() == [1000]


def test_nested_nanosecond_timestamps_are_rejected(tmp_path, read_input):
    values = pa.array([[123_456_789]], pa.list_(pa.timestamp("ns")))
    orc.write_table(pa.table({"at": values}), tmp_path / "t.orc")
    with pytest.raises(GarfError, match="'at' .* has nanoseconds"):
        read_input(tmp_path / "t.orc")
