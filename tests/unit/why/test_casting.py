import pyarrow as pa

from garf_spark.why.casting import cast_to_spark_type, cast_to_text, match_texts
from tests.support.tables.typed_values import build_typed_columns


def test_match_texts_matches_each_value_by_its_own_text():
    for name, column in build_typed_columns().items():
        values = cast_to_spark_type(column, None)
        for row_index, text in enumerate(cast_to_text(values).fill_null("").to_pylist()[:12]):
            assert match_texts(values, [text])[row_index].as_py(), (name, text)


def test_match_texts_parses_numbers_and_ignores_invalid_texts():
    assert match_texts(pa.array([1.5, 2.0]), ["1.50", "two"]).to_pylist() == [True, False]
