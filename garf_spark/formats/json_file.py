"""Streaming one JSON Lines file in blocks: conversion to Parquet for Spark, and a copy with the repairs."""

from __future__ import annotations

import codecs
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from garf_spark.core.errors import GarfError
from garf_spark.core.field_paths import FieldPath
from garf_spark.execution.limits import validate_column_count
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.formats.json_block import InvalidLineError, JsonBlock, encode_json_values, parse_json_block
from garf_spark.formats.json_objects import NestedBlock, parse_nested_blocks, replace_members
from garf_spark.formats.json_statistics import JsonStatistics, KeyStatistics
from garf_spark.formats.patches import PatchReader
from garf_spark.formats.text_io import create_encoding_error, read_text, resolve_encoding, write_text
from garf_spark.storage import files


def get_scratch_column_name(path: FieldPath) -> str:
    """Return the Parquet column name for the keys `path`. As a hash, it is the same in every task."""
    return "k" + hashlib.sha256(json.dumps(path).encode()).hexdigest()[:32]


def get_presence_column_name(path: FieldPath) -> str:
    """Return the name of the boolean Parquet column that is true where the value at `path` is an object."""
    return f"has_{get_scratch_column_name(path)}"


def read_members(block: JsonBlock) -> tuple[JsonStatistics, dict[str, pa.Array]]:
    """Return the statistics of `block`, and its values at all depths by Parquet column name."""
    lines = KeyStatistics()
    columns = {}

    def add_members(nested: NestedBlock) -> None:
        statistics = lines.get_descendant(nested.path)
        statistics.object_count = len(nested.objects)
        for key in nested.objects.members_by_key:
            values = nested.objects.read_column(key)
            statistics.children[key] = KeyStatistics.from_values(nested.objects, key, values)
            row_values = values.take(nested.line_indices) if nested.path else values
            columns[get_scratch_column_name((*nested.path, key))] = row_values

    rows = NestedBlock.from_rows(block)
    add_members(rows)
    for key, key_statistics in lines.children.items():
        nested_blocks = parse_nested_blocks(rows, key)
        key_statistics.has_excess_keys = nested_blocks is None
        for nested in nested_blocks or ():
            add_members(nested)
            columns[get_presence_column_name(nested.path)] = nested.line_indices.is_valid()
    return JsonStatistics(len(block.data), lines), columns


@dataclass(frozen=True)
class JsonFile:
    """A JSON Lines file."""

    path: str
    encoding: str
    config: IoConfig = DEFAULT_IO_CONFIG

    def convert_to_parquet(self, prefix: str, file_index: int) -> JsonStatistics:
        """Write each block as a Parquet file with `read_members`, and the index columns `file` and `row`.

        Args:
            prefix: The start of the path of each Parquet file.
            file_index: The value of the column `file`.
        """
        statistics = JsonStatistics()
        for _, block, _ in self.read_blocks():
            all_keys = statistics.lines.children.keys() | block.members_by_key.keys()
            validate_column_count(len(all_keys), self.path)
            block_statistics, columns = read_members(block)
            columns["file"] = np.full(len(block), file_index)
            columns["row"] = statistics.row_count + np.arange(len(block))
            if len(block):
                with files.open_output_file(f"{prefix}-{statistics.row_count:012}.parquet") as stream:
                    pq.write_table(pa.table(columns), stream, write_statistics=False)
            statistics.merge_statistics(block_statistics)
        return statistics

    def copy_with_patches(
        self,
        target: str,
        keys_by_column: dict[str, tuple[FieldPath, bool]],
        patches: PatchReader,
        file_offset: int,
    ) -> None:
        """Copy the file with its repairs.

        Args:
            target: The path of the copy.
            keys_by_column: Each column's path of keys, and whether its numbers and booleans are unquoted.
            patches: The changed cells of the whole input.
            file_offset: The position of this file's first row in the input.
        """

        def apply_patches(block: JsonBlock, row_offset: int) -> bytes:
            is_ascii = block.data.isascii()
            changes = []
            for name, row_indices, values in patches.read_range(row_offset, row_offset + len(block)):
                keys, unquote_literals = keys_by_column[name]
                changes.append((keys, row_indices, encode_json_values(values, unquote_literals, is_ascii)))
            return replace_members(block, changes) if changes else block.data

        def generate_chunks() -> Iterator[bytes]:
            row_offset = file_offset
            for bom, block, padding_bytes in self.read_blocks():
                text = bom + apply_patches(block, row_offset)
                yield text[: len(text) - padding_bytes]
                row_offset += len(block)

        write_text(target, resolve_encoding(self.path, self.encoding), generate_chunks())

    def read_blocks(self) -> Iterator[tuple[bytes, JsonBlock, int]]:
        """Parse and validate the file, one block at a time.

        Yields:
            Any byte order mark, the lines, and the number of bytes appended to terminate the last line.
        """
        max_record_bytes = self.config.max_record_bytes
        line_number = 1
        remainder = bytearray()
        chunks = ((chunk, 0) for chunk in read_text(self.path, self.encoding, self.config.block_bytes))
        for chunk, padding_bytes in chain(chunks, [(b"\n", 1)]):
            lines, newline, partial_line = chunk.rpartition(b"\n")
            if len(remainder) + (chunk.find(b"\n") if newline else len(chunk)) > max_record_bytes:
                raise self._create_line_error(line_number, f"is longer than {max_record_bytes >> 20} MB")
            if newline:
                text = bytes(remainder) + lines + newline
                remainder = bytearray()
                bom = codecs.BOM_UTF8 if line_number == 1 and text.startswith(codecs.BOM_UTF8) else b""
                try:
                    block = parse_json_block(text[len(bom) :])
                except InvalidLineError as error:
                    if line_number == 1 and b"\0" in text[:4]:
                        raise create_encoding_error(self.path, self.encoding) from None
                    raise self._create_line_error(line_number + error.line_index, error.cause) from None
                yield bom, block, padding_bytes
                line_number += text.count(b"\n")
            remainder += partial_line

    def _create_line_error(self, line_number: int, cause: str) -> GarfError:
        return GarfError(
            f"Line {line_number} of {self.path} {cause}. Write one complete JSON object on each line."
        )
