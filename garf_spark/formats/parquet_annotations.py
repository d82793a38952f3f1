"""Parquet's logical types, which pyarrow reads and writes only partially."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# Spark reads these as strings. No writer here has ENUM, so it is written as STRING, as Spark writes it.
_TEXT_TYPES = ("ENUM", "JSON")
_TIME_OPTION = "write_time_adjusted_to_utc"


def list_leaves(file: pq.ParquetFile) -> list[pq.ColumnSchema]:
    """Return the primitive columns of `file`, in depth-first order."""
    return [file.schema.column(index) for index in range(len(file.schema))]


def read_arrow_schema(file: pq.ParquetFile) -> pa.Schema:
    """Return the schema of `file`, with strings for the text columns that pyarrow reads as binary."""
    leaves = list_leaves(file)
    schema = file.schema_arrow
    is_written_by_arrow = b"ARROW:schema" in (file.metadata.metadata or {})
    if is_written_by_arrow or not any(leaf.logical_type.type in _TEXT_TYPES for leaf in leaves):
        return schema
    remaining_leaves = iter(leaves)
    return pa.schema([_restore_text_type(field, remaining_leaves) for field in schema], schema.metadata)


def _restore_text_type(field: pa.Field, leaves: Iterator[pq.ColumnSchema]) -> pa.Field:
    data_type = field.type
    if pa.types.is_struct(data_type):
        return field.with_type(pa.struct([_restore_text_type(child, leaves) for child in data_type]))
    if pa.types.is_map(data_type):
        key_field = _restore_text_type(data_type.key_field, leaves)
        return field.with_type(pa.map_(key_field, _restore_text_type(data_type.item_field, leaves)))
    if pa.types.is_list(data_type):
        return field.with_type(pa.list_(_restore_text_type(data_type.value_field, leaves)))
    is_text = next(leaves).logical_type.type in _TEXT_TYPES
    return field.with_type(pa.string()) if is_text and pa.types.is_binary(data_type) else field


def get_writer_options(file: pq.ParquetFile) -> dict[str, bool]:
    """Return the options under which `pq.ParquetWriter` keeps the time types of `file`."""
    leaves = list_leaves(file)
    options = {"use_deprecated_int96_timestamps": any(leaf.physical_type == "INT96" for leaf in leaves)}
    time_types = [_parse_logical_type(leaf) for leaf in leaves if leaf.logical_type.type == "TIME"]
    if time_types and _TIME_OPTION in inspect.signature(pq.ParquetWriter).parameters:
        options[_TIME_OPTION] = time_types[0]["isAdjustedToUTC"]
    return options


def find_type_lost_by_pyarrow(file: pq.ParquetFile) -> str | None:
    """Write an empty file with the schema of `file`, and describe the first type that differs."""
    sink = pa.BufferOutputStream()
    pq.ParquetWriter(sink, read_arrow_schema(file), **get_writer_options(file)).close()
    return find_lost_type(file, pq.ParquetFile(pa.BufferReader(sink.getvalue())))


def find_lost_type(original: pq.ParquetFile, rewritten: pq.ParquetFile) -> str | None:
    """Describe the first logical type of `original` that `rewritten` lacks, or return None."""
    rewritten_types = _describe_types(rewritten)
    for name, types in _describe_types(original).items():
        if types != rewritten_types.get(name):
            return f"{', '.join(types)} in column {name!r}"
    # pyarrow shows the annotation of a group only in the text of the schema.
    variant_counts = [str(file.schema).count("(Variant") for file in (original, rewritten)]
    return "VARIANT" if variant_counts[0] > variant_counts[1] else None


def _describe_types(file: pq.ParquetFile) -> dict[str, list[str]]:
    """Map each top-level column to its leaf types. Writers differ in the names of a list's inner levels."""
    names = sorted(file.schema_arrow.names, key=len, reverse=True)
    types: dict[str, list[str]] = {}
    for leaf in list_leaves(file):
        is_top_level = leaf.path == leaf.name
        ancestors = (name for name in names if leaf.path.startswith(f"{name}."))
        column_name = leaf.name if is_top_level else next(ancestors)
        types.setdefault(column_name, []).append(_describe_leaf(leaf))
    return types


def _describe_leaf(leaf: pq.ColumnSchema) -> str:
    # pyarrow reads an INTERVAL that parquet-java wrote as a column of the null type.
    if leaf.converted_type == "INTERVAL" or (leaf.logical_type.type == "UNKNOWN" and leaf.length == 12):
        return "INTERVAL"
    logical_type = _parse_logical_type(leaf)
    name = logical_type["Type"].upper()
    if name in _TEXT_TYPES:
        return "STRING"
    if name == "NONE" or (logical_type.get("isSigned") and logical_type["bitWidth"] >= 32):
        return str(leaf.physical_type)
    ignored_keys = {"Type", "is_from_converted_type", "force_set_converted_type"}
    # Only a recent pyarrow can choose this flag for a time of day, whose value it does not affect.
    ignored_keys |= {"isAdjustedToUTC"} if name == "TIME" else set()
    parameters = ", ".join(f"{key}={value}" for key, value in logical_type.items() if key not in ignored_keys)
    return f"{name}({parameters})" if parameters else str(name)


def _parse_logical_type(leaf: pq.ColumnSchema) -> dict[str, Any]:
    return dict(json.loads(leaf.logical_type.to_json()))
