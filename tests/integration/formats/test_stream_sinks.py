"""The data files of a Structured Streaming file sink are those that its log lists."""

import shutil

import pytest

from garf_spark.core.errors import GarfError
from garf_spark.formats.listing import list_input_files
from tests.support.file_repairs import write_repairs

FORMATS = ["json", "csv", "orc", "parquet"]


@pytest.fixture(scope="module")
def sinks_directory(spark, tmp_path_factory):
    """A sink of each format, with a compaction, a later batch and the file of a failed batch."""
    directory = tmp_path_factory.mktemp("sinks")
    (directory / "source").mkdir()
    for index in range(3):
        (directory / f"source/{index}.csv").write_text(f"v{index},a b:{index % 2}\n")
    session = spark.newSession()
    session.conf.set("spark.sql.streaming.fileSink.log.compactInterval", 2)
    reader = session.readStream.option("maxFilesPerTrigger", 1)
    rows = reader.csv(str(directory / "source"), "v string, day string")
    for format_name in FORMATS:
        writer = rows.writeStream.partitionBy("day").trigger(availableNow=True)
        options = {"checkpointLocation": str(directory / f"{format_name}-state"), "header": True}
        writer.start(str(directory / format_name), format_name, **options).awaitTermination()
        committed_path = next((directory / format_name).glob("day=*/part-*"))
        shutil.copy(
            committed_path, committed_path.with_name(committed_path.name.replace("part-", "part-failed-"))
        )
    return directory


@pytest.mark.parametrize("format_name", FORMATS)
def test_uncommitted_file_is_neither_read_nor_copied(sinks_directory, tmp_path, read_input, format_name):
    # The log of a copy still names the files of the original.
    sink_path = shutil.copytree(sinks_directory / format_name, tmp_path / "copy")
    source, table = read_input(sink_path)
    cleaned_path = write_repairs(source, table, {}, tmp_path)
    assert len(list(cleaned_path.glob("day=*/part-*"))) == 3
    expected = [("v0", "a b:0"), ("v1", "a b:1"), ("v2", "a b:0")]
    assert sorted(map(tuple, table.dataframe.select("v", "day").collect())) == expected
    assert not any(str(sinks_directory) in path for path in table.dataframe.inputFiles())


@pytest.mark.parametrize(
    ("pattern", "message"), [("day=*1/part-0*", "is missing"), ("_spark_metadata/1.compact", "lacks batch 1")]
)
def test_sink_with_a_missing_file_is_rejected(sinks_directory, tmp_path, pattern, message):
    sink_path = shutil.copytree(sinks_directory / "json", tmp_path / "copy")
    next(sink_path.glob(pattern)).unlink()
    with pytest.raises(GarfError, match=message):
        list_input_files(str(sink_path))
