"""The mapping from Arrow types to the types under which Spark reads them from Parquet."""

from __future__ import annotations

import json

import pyarrow as pa
from pyspark.sql import types as T

SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"

_SCALAR_TYPES: dict[str, T.DataType] = {
    "bool": T.BooleanType(),
    "int8": T.ByteType(),
    **dict.fromkeys(["int16", "uint8"], T.ShortType()),
    **dict.fromkeys(["int32", "uint16"], T.IntegerType()),
    **dict.fromkeys(["int64", "uint32", "duration"], T.LongType()),
    "uint64": T.DecimalType(20, 0),
    "float": T.FloatType(),
    "double": T.DoubleType(),
    **dict.fromkeys(["string", "large_string", "string_view"], T.StringType()),
    **dict.fromkeys(["binary", "large_binary", "binary_view", "fixed_size_binary"], T.BinaryType()),
    **dict.fromkeys(["date32", "date64"], T.DateType()),
}


def get_declared_fields(schema: pa.Schema) -> dict[str, T.StructField]:
    """Return the fields, with their comments and metadata, that Spark stored in `schema` if it wrote it."""
    schema_json = (schema.metadata or {}).get(SPARK_SCHEMA_KEY)
    if not schema_json:
        return {}
    return {field.name: field for field in T.StructType.fromJson(json.loads(schema_json))}


def to_spark_type(arrow_type: pa.DataType, has_int96_timestamps: bool) -> T.DataType:
    """Return the Spark type of a column. Raise KeyError if there is none.

    Args:
        arrow_type: The type under which pyarrow reads the column.
        has_int96_timestamps: Whether the file stores timestamps as INT96, which Spark reads as instants.
    """
    if pa.types.is_dictionary(arrow_type):
        return to_spark_type(arrow_type.value_type, has_int96_timestamps)
    if pa.types.is_timestamp(arrow_type):
        if arrow_type.unit == "ns":
            return T.LongType()
        return T.TimestampType() if arrow_type.tz or has_int96_timestamps else T.TimestampNTZType()
    if pa.types.is_decimal(arrow_type) and arrow_type.precision <= 38:
        return T.DecimalType(arrow_type.precision, arrow_type.scale)
    if pa.types.is_map(arrow_type):
        key_type = to_spark_type(arrow_type.key_type, has_int96_timestamps)
        return T.MapType(key_type, to_spark_type(arrow_type.item_type, has_int96_timestamps))
    if pa.types.is_struct(arrow_type):
        return T.StructType(
            [
                T.StructField(field.name, to_spark_type(field.type, has_int96_timestamps))
                for field in arrow_type
            ]
        )
    if (
        pa.types.is_list(arrow_type)
        or pa.types.is_large_list(arrow_type)
        or pa.types.is_fixed_size_list(arrow_type)
    ):
        return T.ArrayType(to_spark_type(arrow_type.value_type, has_int96_timestamps))
    return _SCALAR_TYPES[str(arrow_type).partition("[")[0]]
