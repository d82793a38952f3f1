"""Reading and replacing nested fields in JSON Lines, Arrow and pandas, without Spark."""

import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from garf_spark.formats import arrow_structs
from garf_spark.formats.json_block import parse_json_block
from garf_spark.formats.json_objects import NestedBlock, replace_members
from garf_spark.formats.pandas_table import PandasTable
from tests.support.file_sources import open_input

LINES = (
    b'{"s": {"a": 1.50, "t": {"b": "x}"}}, "k": 1}\r\n'
    b'{"s": null}\n'
    b'{"s": "{not an object"}\n'
    b'{"k": 2, "s": {"t": {}}}\n'
    b'{"s": [{"a": 3}]}\n'
)


def test_nested_json_values_are_null_where_no_object_has_them():
    objects = NestedBlock.from_rows(parse_json_block(LINES)).parse_child("s")
    assert objects.read_column("a").to_pylist() == ["1.50", None, None, None, None]
    assert objects.parse_child("t").read_column("b").to_pylist() == ["x}", None, None, None, None]
    assert objects.line_indices.is_valid().to_pylist() == [True, False, False, True, False]
    assert objects.parse_descendant(("a", "b")).read_column("c").null_count == 5


def test_replacing_nested_json_values_keeps_all_other_bytes():
    changes = [
        (("s", "t", "b"), np.array([0, 3]), pa.array(['"y"', '"z"'])),
        (("s", "a"), np.array([3]), pa.array(["4"])),
        (("k",), np.array([0]), pa.array(["5"])),
    ]
    expected = LINES.replace(b'"x}"}}, "k": 1', b'"y"}}, "k": 5').replace(b"{}}}", b'{"b": "z"}, "a": 4}}')
    assert replace_members(parse_json_block(LINES), changes) == expected


@pytest.mark.parametrize(
    ("build_object", "expected_paths"),
    [
        (lambda index: {"a": index, "t": {"b": []}, "e": {}}, [("s", "a"), ("s", "t", "b"), ("s", "e")]),
        (lambda index: {f"user{index}": 1}, [("s",)]),
        (lambda index: {f"k{key}": 1 for key in range(1_001 if index == 0 else 0)}, [("s",)]),
        (lambda index: {"a": 1, "t": {f"user{index}": 1}}, [("s", "a"), ("s", "t")]),
        (lambda index: {"zip": 1, "ZIP": 2}, [("s",)]),
    ],
    ids=["struct", "sparse_map", "too_many_keys", "nested_map", "case_collision"],
)
def test_objects_and_dicts_are_structs_unless_they_are_maps(tmp_path, build_object, expected_paths):
    rows = [{"s": build_object(index)} for index in range(100)]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert open_input(tmp_path / "t.jsonl").leaf_paths == expected_paths
    assert PandasTable(pd.DataFrame(rows)).leaf_paths == expected_paths


def test_replacing_an_arrow_field_keeps_null_structs_and_the_type():
    inner_type = pa.struct([pa.field("b", pa.string(), metadata={"comment": "kept"})])
    data_type = pa.struct([pa.field("a", pa.int8(), nullable=False), ("t", inner_type)])
    rows = [{"a": 0, "t": None}, {"a": 1, "t": {"b": "x"}}, None, {"a": 2, "t": None}]
    replaced = arrow_structs.replace_field(
        pa.array(rows, data_type)[1:], ("t", "b"), lambda values: pa.array(["y"] * len(values))
    )
    assert replaced.to_pylist() == [{"a": 1, "t": {"b": "y"}}, None, {"a": 2, "t": None}]
    assert replaced.type.equals(data_type, check_metadata=True)
    assert arrow_structs.extract_field(replaced, ("t", "b")).to_pylist() == ["y", None, None]


def test_missing_arrow_fields_are_added_as_nulls():
    data_type = pa.struct([("b", pa.string()), ("a", pa.int64())])
    values = pa.array([{"a": 1}, None])
    assert not arrow_structs.has_typed_field(values.type, ("b",))
    assert arrow_structs.add_missing_fields(values, data_type).to_pylist() == [{"b": None, "a": 1}, None]


@pytest.mark.parametrize("has_arrow_dtype", [False, True])
def test_pandas_repairs_copy_the_changed_dicts(has_arrow_dtype):
    cells = [{"a": 1, "t": {"b": "x"}}, None, {"a": 2, "t": {"b": None}}]
    series = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells)) if has_arrow_dtype else deepcopy(cells))
    dataframe = pd.DataFrame({"s": series}).set_axis([7, 7, 9])
    changes = pa.table(
        {"position": [0, 0, 2], "column": ["s.a", "s.t.b", "s.t.b"], "new_value": ["5", "y", "x"]}
    )
    cleaned = PandasTable(dataframe).apply_repairs(changes)
    assert cleaned["s"].dropna().tolist() == [{"a": 5, "t": {"b": "y"}}, {"a": 2, "t": {"b": "x"}}]
    assert cleaned["s"].isna().tolist() == [False, True, False]
    assert cleaned["s"].dtype == series.dtype
    assert dataframe["s"].dropna().tolist() == [cells[0], cells[2]]
