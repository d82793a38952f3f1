from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from garf_spark.execution.text_cast import cast_text_array


@pytest.mark.parametrize(
    ("text", "data_type", "expected"),
    [
        ("AZ", pa.string(), "AZ"),
        ("-7", pa.int8(), -7),
        ("1.0E-9", pa.float64(), 1e-9),
        ("1.50", pa.decimal128(5, 2), Decimal("1.50")),
        ("true", pa.bool_(), True),
        ("9999-01-01", pa.date32(), date(9999, 1, 1)),
        ("2020-01-01 00:00:00.5", pa.timestamp("us"), datetime(2020, 1, 1, microsecond=500_000)),
        ("2020-01-01 12:00:00Z", pa.timestamp("ms"), datetime(2020, 1, 1, 12)),
        ("2020-01-01 12:00:00Z", pa.timestamp("us", "Asia/Tokyo"), datetime(2020, 1, 1, 12, tzinfo=UTC)),
    ],
)
def test_cast_text_array_parses_the_text_form_and_keeps_null(text, data_type, expected):
    values = cast_text_array(pa.array([text, None]), data_type)
    assert values.type == data_type
    assert values.to_pylist() == [expected, None]


@pytest.mark.parametrize(("text", "data_type"), [("300", pa.int8()), ("noon", pa.timestamp("us"))])
def test_cast_text_array_rejects_an_invalid_text(text, data_type):
    with pytest.raises(pa.ArrowInvalid):
        cast_text_array(pa.array([text]), data_type)
