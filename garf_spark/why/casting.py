"""Cast Arrow values to the same text as Spark does: `to_text_column` without Spark."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import to_string_array
from garf_spark.execution.text_cast import cast_text_array


class CastDialect(NamedTuple):
    """Session properties that affect a cast to text. A run does not record them, so callers try each."""

    # Without ANSI mode a small decimal has an exponent, as in 0E-10.
    is_ansi: bool = True
    # Before version 19, Java prints a large integral float with more digits than necessary.
    is_before_java_19: bool = True


DEFAULT_DIALECT = CastDialect()
_ARROW_TYPES = {
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamp_ntz": pa.timestamp("us"),
}


def list_dialects(data_types: Iterable[pa.DataType]) -> list[CastDialect]:
    """List the dialects that can give different text for `data_types`."""
    type_names = " ".join(map(str, data_types))
    ansi_options = [True, False] if "decimal" in type_names else [True]
    java_options = [True, False] if "float" in type_names or "double" in type_names else [True]
    return [CastDialect(*options) for options in product(ansi_options, java_options)]


def cast_to_spark_type(values: pa.Array, spark_type: str | None) -> pa.Array:
    """Cast `values` from a file to `spark_type`, the type that the run read them as, if that is known."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    data_type = values.type
    if spark_type == "bigint" and (pa.types.is_timestamp(data_type) or pa.types.is_duration(data_type)):
        return values.cast(pa.int64())
    if pa.types.is_timestamp(data_type) or (spark_type == "timestamp_ntz" and pa.types.is_int64(data_type)):
        has_time_zone = spark_type == "timestamp" if spark_type else bool(data_type.tz)
        return values.cast(pa.timestamp("us", "UTC" if has_time_zone else None), safe=False)
    is_string = "string" in str(data_type) and not pa.types.is_nested(data_type)
    return values.cast(pa.string()) if is_string else values


def match_texts(values: pa.Array, texts: Sequence[str]) -> pa.Array:
    """Return which `values` equal one of `texts`. "1.50" matches the number 1.5, and "" matches null."""
    if pa.types.is_string(values.type):
        value_set = to_string_array(texts)
    elif _is_parsable(values.type):
        value_set = _parse_texts(texts, values.type)
    else:
        return pc.is_in(cast_to_text(values).fill_null(""), to_string_array(texts))
    is_match = pc.is_in(values, value_set)
    return pc.or_(is_match, values.is_null()) if "" in texts else is_match


def is_valid_text(text: str, spark_type: str) -> bool:
    """Whether `text` can be a value of the scalar type `spark_type` without rounding."""
    data_type = _ARROW_TYPES.get(spark_type)
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", spark_type):
        data_type = pa.decimal128(int(decimal[1]), int(decimal[2]))
    return data_type is None or len(_parse_texts([text], data_type)) > 0


def _is_parsable(data_type: pa.DataType) -> bool:
    predicates = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_decimal,
        pa.types.is_boolean,
        pa.types.is_date32,
        pa.types.is_timestamp,
    )
    return any(predicate(data_type) for predicate in predicates)


def _parse_texts(texts: Sequence[str], data_type: pa.DataType) -> pa.Array:
    """Parse `texts` as `data_type`, and omit those that are invalid."""
    arrays = [pa.array([], data_type)]
    for text in texts:
        with suppress(pa.ArrowException):
            arrays.append(cast_text_array(to_string_array([text]), data_type))
    return pa.concat_arrays(arrays)


def cast_to_text(values: pa.Array, dialect: CastDialect = DEFAULT_DIALECT) -> pa.Array:
    """Cast `values` to strings as a Spark session with `dialect` does. Null stays null."""
    data_type = values.type
    if pa.types.is_dictionary(data_type):
        return cast_to_text(values.dictionary_decode(), dialect)
    if pa.types.is_timestamp(data_type):
        naive = values.cast(pa.timestamp("us"), safe=False).cast(pa.string())
        trimmed = pc.replace_substring_regex(naive, r"\.?0*$", "", max_replacements=1)
        return pc.binary_join_element_wise(trimmed, "Z" if data_type.tz else "", "")
    if pa.types.is_nested(data_type):
        return to_string_array([_format_nested_value(value, dialect) for value in values])
    if "binary" in str(data_type):
        return values.cast(pa.binary()).view(pa.string())
    if pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        encoded = values.dictionary_encode()
        texts = [_format_number(number, data_type, dialect) for number in encoded.dictionary.to_pylist()]
        return to_string_array(texts).take(encoded.indices)
    return values.cast(pa.string())


def cast_first_to_text(values: pa.Array, dialect: CastDialect) -> str | None:
    """Cast the first of `values` to a Python string in `dialect`, with escapes for invalid UTF-8."""
    data = cast_to_text(values[:1], dialect).view(pa.binary())[0].as_py()
    return None if data is None else str(data.decode(errors="backslashreplace"))


def _format_number(number: float | Decimal, data_type: pa.DataType, dialect: CastDialect) -> str:
    """Format `number` as Java's `BigDecimal`, `Float` or `Double` does."""
    if isinstance(number, Decimal):
        return format(number, "f") if dialect.is_ansi else str(number)
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    is_float32 = pa.types.is_float32(data_type)
    typed_number = np.float32(number) if is_float32 else np.float64(number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return np.format_float_positional(typed_number, trim="0")
    digits, _, exponent = np.format_float_scientific(typed_number, trim="0").partition("e")
    if dialect.is_before_java_19 and number.is_integer() and abs(number) < 2**63:
        magnitude = abs(int(number))
        unit = 10 ** int(max(magnitude.bit_length() - 2 - (24 if is_float32 else 53), 0) * math.log10(2))
        rounded = str((magnitude + unit // 2) // unit * unit)
        digits = f"{'-' * (number < 0)}{rounded[0]}.{rounded[1:].rstrip('0') or '0'}"
        exponent = str(len(rounded) - 1)
    return f"{digits}E{int(exponent)}"


def _format_nested_value(value: pa.Scalar, dialect: CastDialect) -> str | None:
    def format_items(items: pa.Array) -> list[str]:
        # In a nested value, a timestamp has no Z and is in the session's time zone, assumed to be UTC.
        items = items.cast(pa.timestamp("us"), safe=False) if pa.types.is_timestamp(items.type) else items
        texts = (cast_first_to_text(items[index:], dialect) for index in range(len(items)))
        return ["null" if text is None else text for text in texts]

    if not value.is_valid:
        return None
    if pa.types.is_struct(value.type):
        return "{" + ", ".join(format_items(pa.repeat(field, 1))[0] for field in value.values()) + "}"
    if pa.types.is_map(value.type):
        pairs = zip(*map(format_items, value.values.flatten()), strict=True)
        return "{" + ", ".join(f"{key} -> {item}" for key, item in pairs) + "}"
    return "[" + ", ".join(format_items(value.values)) + "]"
