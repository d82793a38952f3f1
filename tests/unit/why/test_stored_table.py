"""Searching stored tables: chunks, pruning, and the versions of a Delta table."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from garf_spark import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.listing import list_input_files
from garf_spark.why.delta_version import DeltaVersion
from garf_spark.why.stored_table import StoredTable


def find_names(path, value_filter, position=None):
    """Return the position and the `name` of each matching row of the table at `path`."""
    table = StoredTable.from_listing(list_input_files(str(path)), Settings(), {})
    return [
        pair
        for positions, cells in table.find_rows(value_filter, position)
        for pair in zip(positions.tolist(), cells["name"].to_pylist(), strict=True)
    ]


def test_positions_continue_across_row_groups(tmp_path):
    table = pa.table(
        {"id": range(1000), "name": [f"é{index}" for index in range(1000)], "sparse": [None, "a"] * 500}
    )
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=64)
    for value_filter, position in (
        ({"id": ["640"]}, None),
        ({"name": ["é640"], "sparse": [""]}, None),
        ({}, 640),
    ):
        assert find_names(tmp_path / "t.parquet", value_filter, position) == [(640, "é640")]
    for value_filter in ({"id": ["x"]}, {"id": ["640"], "sparse": ["a"]}, {"absent": ["a"]}):
        assert not find_names(tmp_path / "t.parquet", value_filter)


def test_positions_skip_empty_lines_and_continue_across_files(tmp_path):
    (tmp_path / "t.csv").write_text('id;name\n1;"two\nlines"\n\n;\n2;b\n')
    assert find_names(tmp_path / "t.csv", {}, 1) == [(1, "b")]
    for day, text in (("1", '{"id": 1}\n\n{"id": 2}\n'), ("2", '{"name": "c", "id": 1}\n')):
        (tmp_path / "lines" / f"day={day}").mkdir(parents=True)
        (tmp_path / "lines" / f"day={day}" / "part.jsonl").write_text(text)
    assert find_names(tmp_path / "lines", {"day": ["2"], "id": ["1"]}) == [(2, "c")]


def commit_widened_schema(path, features):
    """Commit version 1, with the integer `id` as a long and a new column `note`. Only Spark widens types."""
    actions = map(json.loads, (path / f"_delta_log/{0:020}.json").read_text().splitlines())
    (metadata,) = (action["metaData"] for action in actions if "metaData" in action)
    schema = json.loads(metadata["schemaString"].replace('"integer"', '"long"'))
    schema["fields"].append({"name": "note", "type": "string", "nullable": True, "metadata": {}})
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    commit = [
        {"protocol": protocol | {"readerFeatures": features, "writerFeatures": features}},
        {"metaData": metadata | {"schemaString": json.dumps(schema)}},
    ]
    (path / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, commit)))


def test_delta_table_with_type_widening_is_read_from_its_files(tmp_path):
    rows = pa.table({"id": pa.array([1, 2], pa.int32()), "region": ["a b%41", None]})
    write_deltalake(tmp_path, rows, partition_by="region")
    commit_widened_schema(tmp_path, ["typeWidening"])
    table = DeltaVersion(str(tmp_path), 1, {})
    assert table.find_records({"id": ["1", str(2**40)]}) == [{"id": 1, "region": "a b%41", "note": None}]
    ((_, cells),) = table.find_rows({"region": [""]})
    assert cells["id"].equals(pa.array([2], pa.int64()))

    # With deletion vectors, the files can contain deleted rows.
    commit_widened_schema(tmp_path, ["typeWidening", "deletionVectors"])
    with pytest.raises(GarfError, match="cannot be read without Spark"):
        DeltaVersion(str(tmp_path), 1, {})


def test_delta_version_quotes_names_and_values_in_its_predicate(tmp_path):
    path = tmp_path / "a %41 #é"
    column = 'na"me x'
    value = "it's \\' OR 1=1 --"
    write_deltalake(tmp_path / "table", pa.table({"id": [1, 2], column: [value, None]}))
    write_deltalake(tmp_path / "table", pa.table({"id": [3], column: [value]}), mode="overwrite")
    (tmp_path / "table").rename(path)

    def find_ids(version, value_filter):
        return [row["id"] for row in DeltaVersion(str(path), version, {}).find_records(value_filter)]

    assert find_ids(0, {column: [value]}) == [1]
    assert find_ids(1, {column: [value]}) == [3]
    assert find_ids(0, {column: [""], "id": ["2", "x"]}) == [2]
    with pytest.raises(GarfError, match="version 2 of .* cannot be read"):
        find_ids(2, {})
    for data_file in path.glob("*.parquet"):
        data_file.unlink()
    with pytest.raises(GarfError, match="no longer has the files"):
        find_ids(0, {})
