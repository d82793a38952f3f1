"""A table with a column of each data type, for tests of casts to text."""

import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

_ROW_COUNT = 200
_FLOATS = [0.0, -0.0, 1.0, 0.001, 0.00099, 1e7, 9999999.0, 123456789.0, float("nan"), float("-inf")]
_TIMESTAMPS = [
    datetime(2024, 1, 2),
    datetime(1969, 12, 31, 23, 59, 50, 120000),
    datetime(9999, 12, 31, 0, 0, 0, 1),
]


def build_typed_columns():
    """Return Arrow arrays by column name. Each has a null, then edge cases, then random values or nulls."""
    rng = random.Random(0)

    def build_column(data_type, edge_cases, generate_value=lambda: None):
        random_values = [generate_value() for _ in range(_ROW_COUNT - 1 - len(edge_cases))]
        return pa.array([None, *edge_cases, *random_values], data_type)

    def generate_float():
        return round(rng.uniform(-1, 1), rng.randint(1, 17)) * 10.0 ** rng.randint(-8, 17)

    def generate_text():
        return "xé" * rng.randint(0, 40) + "y" * rng.randint(0, 2)

    struct_type = pa.struct({"a": pa.float64(), "b": pa.list_(pa.string())})
    instants = [timestamp.replace(tzinfo=UTC) for timestamp in _TIMESTAMPS]
    return {
        "text": build_column(pa.string(), ["", 'é"\\u001f\x1f\n😀'], generate_text),
        "double": build_column(pa.float64(), [*_FLOATS, 1e300], generate_float),
        "float": build_column(pa.float32(), _FLOATS, generate_float),
        "price": build_column(pa.decimal128(9, 2), [Decimal("1.5"), Decimal(0), Decimal("-0.01")]),
        "wide_decimal": build_column(pa.decimal128(38, 18), [Decimal(0), Decimal("1e-7"), Decimal(100)]),
        "long": build_column(pa.int64(), [-(2**63), 0], lambda: rng.getrandbits(62)),
        "flag": build_column(pa.bool_(), [True, False]),
        "day": build_column(pa.date32(), [date(2024, 2, 29), date(1600, 1, 1), date(9999, 12, 31)]),
        "instant": build_column(pa.timestamp("us", "Asia/Tokyo"), instants),
        "local": build_column(pa.timestamp("us"), _TIMESTAMPS),
        "bytes": build_column(pa.binary(), [b"abc"]),
        "struct": build_column(struct_type, [{"a": 1e-5, "b": ["x", None]}, {"a": None, "b": []}]),
        "map": build_column(pa.map_(pa.string(), pa.int32()), [[("k", 1), ("l", None)]]),
    }
