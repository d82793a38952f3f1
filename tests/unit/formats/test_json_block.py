import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.formats.json_block import InvalidLineError, encode_json_values, parse_json_block

STRINGS = st.text('a1 ,:{}[]"\\\n\té名😀', max_size=4)
KEYS = st.sampled_from(["a", "é", 'q"\\', "", "{,:"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats(allow_nan=False) | STRINGS,
    lambda children: st.lists(children, max_size=2) | st.dictionaries(KEYS, children, max_size=2),
    max_leaves=3,
)
ROWS = st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=4)
DUMP_OPTIONS = st.fixed_dictionaries(
    {
        "ensure_ascii": st.booleans(),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" , ", " :\t")]),
    }
)
TERMINATORS = st.sampled_from(["\n", "\r\n", " \n\n"])
HYPOTHESIS_SETTINGS = settings(max_examples=100, deadline=None, derandomize=True)


def encode_rows(rows, dump_options, terminator):
    return "".join(json.dumps(row, **dump_options) + terminator for row in rows).encode()


@HYPOTHESIS_SETTINGS
@given(ROWS, DUMP_OPTIONS, TERMINATORS)
def test_read_column_decodes_strings_and_keeps_other_values_as_written(rows, dump_options, terminator):
    block = parse_json_block(encode_rows(rows, dump_options, terminator))
    assert list(block.members_by_key) == list(dict.fromkeys(key for row in rows for key in row))
    for key in block.members_by_key:
        expected = [
            value if value is None or isinstance(value, str) else json.dumps(value, **dump_options)
            for value in (row.get(key) for row in rows)
        ]
        assert block.read_column(key).to_pylist() == expected


@HYPOTHESIS_SETTINGS
@given(ROWS, DUMP_OPTIONS, TERMINATORS, st.data())
def test_replace_values_changes_only_the_given_values_and_keeps_key_order(
    rows, dump_options, terminator, data
):
    column_changes = st.dictionaries(st.integers(0, len(rows) - 1), STRINGS)
    changes = data.draw(st.dictionaries(KEYS, column_changes, min_size=1))
    block = parse_json_block(encode_rows(rows, dump_options, terminator))
    encoded_changes = []
    for key, value_by_row in changes.items():
        values = encode_json_values(pa.array(value_by_row.values(), pa.string()), False, False)
        encoded_changes.append((key, np.array(list(value_by_row), int), values))
        for row_index, value in value_by_row.items():
            rows[row_index][key] = value
    lines = [line for line in block.replace_values(encoded_changes).split(b"\n") if line.strip()]
    assert [list(json.loads(line).items()) for line in lines] == [list(row.items()) for row in rows]


@HYPOTHESIS_SETTINGS
@given(ROWS, st.data())
def test_parser_rejects_the_same_lines_as_the_standard_library(rows, data):
    lines = [json.dumps(row) for row in rows]
    line_index = data.draw(st.integers(0, len(lines) - 1))
    offset = data.draw(st.integers(0, len(lines[line_index]) - 1))
    replacement = data.draw(st.sampled_from(["", *'"\\{}[],:x']))
    lines[line_index] = lines[line_index][:offset] + replacement + lines[line_index][offset + 1 :]
    text = "".join(line + "\n" for line in lines).encode()
    try:
        json.loads(lines[line_index])
    except ValueError:
        with pytest.raises(InvalidLineError) as error_info:
            parse_json_block(text)
        assert error_info.value.line_index == line_index
    else:
        assert len(parse_json_block(text)) == len(lines)


@pytest.mark.parametrize(
    "text",
    ['{"a":1},{"a":2}', '{"a":[1\n2]}', '{"a":"x\ny"}', "[1]", "null", '{"a":' + "[" * 10**5 + "}"],
    ids=["two objects", "multi-line array", "multi-line string", "array", "null", "deep nesting"],
)
def test_line_that_is_not_exactly_one_object_is_rejected(text):
    with pytest.raises(InvalidLineError) as error_info:
        parse_json_block(f"{{}}\n{text}\n".encode())
    assert error_info.value.line_index == 1


def test_parser_accepts_duplicate_keys_lone_surrogates_and_long_numbers():
    block = parse_json_block(b'{"a":1,"\\u0061":2,"b":"\\ud83d","c":' + b"9" * 5000 + b"}\n")
    assert [block.read_column(key)[0].as_py() for key in "abc"] == ["2", "\\ud83d", "9" * 5000]
