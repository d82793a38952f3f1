"""Streaming one CSV file in blocks: conversion to Parquet for Spark, and a copy with the repairs."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.formats.byte_ranges import concatenate_strings
from garf_spark.formats.csv_block import CsvBlock, encode_csv_cells, parse_csv_block
from garf_spark.formats.csv_header import CsvHeader
from garf_spark.formats.io_config import DEFAULT_IO_CONFIG, IoConfig
from garf_spark.formats.patches import ColumnPatch, PatchReader
from garf_spark.formats.text_io import read_text, write_text
from garf_spark.storage import files

_THREAD_COUNT = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class CsvFile:
    """A CSV file with a known header and dialect."""

    path: str
    header: CsvHeader
    settings: Settings
    config: IoConfig = DEFAULT_IO_CONFIG

    def convert_to_parquet(
        self, prefix: str, names: list[str], position_column: str | None, keep_blank_rows: bool = False
    ) -> tuple[int, int]:
        """Write each block as a Parquet file of string columns.

        Args:
            prefix: The start of the path of each Parquet file.
            names: The column names.
            position_column: The name of an extra column with the row index, or None.
            keep_blank_rows: Whether a row of empty cells is converted too.

        Returns:
            The number of rows and the number of bytes that were read.
        """

        def write_block(block: CsvBlock, row_offset: int) -> None:
            columns = {name: block.read_column(index) for index, name in enumerate(names)}
            if position_column:
                columns[position_column] = np.arange(row_offset, row_offset + len(block))
            with files.open_output_file(f"{prefix}-{row_offset:012}.parquet") as stream:
                pq.write_table(pa.table(columns), stream, write_statistics=False)

        row_count = 0
        size_bytes = 0
        pending_writes: deque[Future[None]] = deque()
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:
            # Without positions the output is written from the DataFrame, so blank rows must be in it.
            for _, block, _ in self.read_blocks(keep_blank_rows or position_column is None):
                if len(block):
                    pending_writes.append(pool.submit(write_block, block, row_count))
                row_count += len(block)
                size_bytes += len(block.data)
                if len(pending_writes) > _THREAD_COUNT:
                    pending_writes.popleft().result()
            for future in pending_writes:
                future.result()
        return row_count, size_bytes

    def copy_with_patches(self, target: str, names: list[str], patches: PatchReader) -> None:
        """Copy the file, whose columns are `names`, to `target` with the new cells of `patches`."""

        def generate_chunks() -> Iterator[bytes]:
            row_offset = 0
            for preamble, block, padding_bytes in self.read_blocks(keep_blank_rows=False):
                block_patches = list(patches.read_range(row_offset, row_offset + len(block)))
                text = preamble + _apply_patches(block, names, block_patches)
                yield text[: len(text) - padding_bytes]
                row_offset += len(block)

        write_text(target, self.header.encoding, generate_chunks())

    def write_in_same_dialect(self, target: str, batches: Iterator[pa.RecordBatch]) -> None:
        """Write the string `batches` to `target`, with the header and dialect of this file."""
        header = self.header

        def encode_batch(batch: pa.RecordBatch) -> bytes:
            cells = [
                encode_csv_cells(column, header.delimiter, self.settings.escape, header.is_all_quoted)
                for column in batch.columns
            ]
            records = pc.binary_join_element_wise(*cells, header.delimiter)
            return concatenate_strings(pc.binary_join_element_wise(records, header.newline, ""))

        write_text(target, self.header.encoding, chain([header.raw_text], map(encode_batch, batches)))

    def read_blocks(self, keep_blank_rows: bool) -> Iterator[tuple[bytes, CsvBlock, int]]:
        """Parse and validate the file, one block at a time.

        Args:
            keep_blank_rows: Whether a full-width record of empty cells counts as a row.

        Yields:
            Any text of the title and header, the rows, and the number of bytes appended to end the last row.
        """
        header = self.header
        max_record_bytes = self.config.max_record_bytes
        line_number = header.line_number
        preamble_bytes = header.size_bytes
        remainder = b""
        chunks = (
            (chunk, 0) for chunk in read_text(self.path, self.settings.encoding, self.config.block_bytes)
        )
        for chunk, padding_bytes in chain(chunks, [(b"\n", 1)]):
            preamble = chunk[:preamble_bytes]
            text = remainder + chunk[preamble_bytes:]
            preamble_bytes = max(preamble_bytes - len(chunk), 0)
            if not padding_bytes and len(text) < min(2 * len(remainder), max_record_bytes):
                # A long record is parsed again only once it has doubled, which keeps the cost linear.
                remainder = text
                continue
            block = parse_csv_block(text, header.delimiter, self.settings.escape)
            remainder = text[len(block.data) :]
            is_full_width = block.field_counts == header.row_width
            block = block.select_records(~block.find_blank_records() | (keep_blank_rows & is_full_width))
            self._validate_block(block, line_number)
            line_number += block.data.count(header.newline[-1].encode())
            if len(remainder) > max_record_bytes or (padding_bytes and remainder):
                cause = (
                    "a quote that is never closed"
                    if padding_bytes
                    else f"a row of more than {max_record_bytes >> 20} MB"
                )
                raise GarfError(
                    f"Line {line_number} of {self.path} starts {cause}. "
                    f"Correct its quotes, or change --escape, which is {self.settings.escape!r}."
                )
            yield preamble, block, padding_bytes

    def _validate_block(self, block: CsvBlock, first_line_number: int) -> None:
        def format_location(record_index: np.intp) -> str:
            record_start = block.get_record_ranges()[0][record_index]
            preceding_lines = block.data.count(self.header.newline[-1].encode(), 0, record_start)
            return f"Line {first_line_number + preceding_lines} of {self.path}"

        if self.settings.escape == '"' and b'\\"' in block.data:
            has_backslash_quote = block.match_records(_build_backslash_quote_pattern(block.delimiter))
            for record_index in np.flatnonzero(has_backslash_quote)[:1]:
                raise GarfError(
                    f"{format_location(record_index)} escapes a quote as \\\". Add --escape '\\'."
                )
        column_count = len(self.header.cells)
        is_too_wide = (block.field_counts > self.header.row_width) | block.has_text_from(column_count)
        for record_index in np.flatnonzero(is_too_wide)[:1]:
            raise GarfError(
                f"{format_location(record_index)} has {block.field_counts[record_index]} fields, "
                f"but the header has {column_count}. "
                f"Quote the cells that contain {block.delimiter!r}, or set --delimiter or --header-line."
            )


def _apply_patches(block: CsvBlock, names: list[str], patches: list[ColumnPatch]) -> bytes:
    if not patches:
        return block.data
    return block.replace_cells(
        np.concatenate([patch.row_indices for patch in patches]),
        np.concatenate(
            [np.full(len(patch.row_indices), names.index(patch.column_name)) for patch in patches]
        ),
        pa.concat_arrays([patch.values for patch in patches]),
    )


def _build_backslash_quote_pattern(delimiter: str) -> str:
    """Match a record with a quoted cell whose first undoubled quote follows a backslash, before its end."""
    separator = rf"\x{ord(delimiter):02x}"
    open_cell = '"(?:[^"]|"")*'
    return rf'^(?:(?:{open_cell}"|[^"{separator}]*){separator})*{open_cell}\\"[^"{separator}]'
