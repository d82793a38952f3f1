import csv
import io

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from garf_spark.formats.csv_block import encode_csv_cells, parse_csv_block

CELLS = st.text('ab ,;"\\\r\né名', max_size=5)
TABLES = st.lists(st.tuples(CELLS, CELLS, CELLS).map(list), min_size=1, max_size=6)
QUOTING_MODES = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
HYPOTHESIS_SETTINGS = settings(max_examples=150, deadline=None, derandomize=True)


def encode_rows(rows, quoting):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    return text.getvalue().encode()


def parse_rows(text, escape='"'):
    block = parse_csv_block(text, ",", escape)
    columns = [block.read_column(index).fill_null("").to_pylist() for index in range(3)]
    return [list(row) for row in zip(*columns, strict=True)]


@HYPOTHESIS_SETTINGS
@given(TABLES, QUOTING_MODES)
def test_parser_reads_the_output_of_the_standard_library(rows, quoting):
    assert parse_rows(encode_rows(rows, quoting)) == rows


@HYPOTHESIS_SETTINGS
@given(TABLES, QUOTING_MODES, st.data())
def test_parser_consumes_only_complete_records_of_any_prefix(rows, quoting, data):
    text = encode_rows(rows, quoting)
    consumed_text = parse_csv_block(text[: data.draw(st.integers(0, len(text)))], ",", '"').data
    assert parse_rows(consumed_text) + parse_rows(text[len(consumed_text) :]) == rows


@HYPOTHESIS_SETTINGS
@given(TABLES, QUOTING_MODES, st.data())
def test_replace_cells_changes_only_the_given_cells(rows, quoting, data):
    coordinates = st.tuples(st.integers(0, len(rows) - 1), st.integers(0, 2))
    changes = data.draw(st.dictionaries(coordinates, CELLS, min_size=1))
    record_indices, column_indices = np.array(list(changes)).T
    block = parse_csv_block(encode_rows(rows, quoting), ",", '"')
    text = block.replace_cells(record_indices, column_indices, pa.array(changes.values()))
    for (row_index, column_index), value in changes.items():
        rows[row_index][column_index] = value
    assert list(csv.reader(io.StringIO(text.decode(), newline=""))) == rows


@HYPOTHESIS_SETTINGS
@given(TABLES)
def test_backslash_escapes_round_trip(rows):
    lines = [",".join(encode_csv_cells(pa.array(row), ",", "\\", False).to_pylist()) + "\n" for row in rows]
    assert parse_rows("".join(lines).encode(), escape="\\") == rows


def test_quote_inside_an_unquoted_cell_is_literal():
    text = b'5" disk,"a,b",c\n"Al" Y,7",x\n'
    assert parse_rows(text) == [['5" disk', "a,b", "c"], ['"Al" Y', '7"', "x"]]


def test_short_record_is_padded_only_up_to_its_new_cells():
    block = parse_csv_block(b"a\nb,c\n", ",", '"')
    text = block.replace_cells(np.array([0, 0, 1]), np.array([3, 1, 0]), pa.array(["z", "y", "x"]))
    assert text == b"a,y,,z\nx,c\n"
