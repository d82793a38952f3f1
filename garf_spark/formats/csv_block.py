"""A vectorized CSV parser that keeps the byte range of every cell.

CSV libraries return values but not their offsets. With the offsets, a repair replaces the bytes of one cell
and leaves all other bytes unchanged.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.formats.byte_ranges import QUOTE, extract_ranges, find_unescaped_quotes, replace_ranges


@dataclass(frozen=True)
class CsvBlock:
    """Complete CSV records, with the offsets of their fields."""

    data: bytes  # UTF-8
    delimiter: str
    escape: str
    field_starts: np.ndarray  # [fields] offset of the first byte
    field_stops: np.ndarray  # [fields] offset of the delimiter or line terminator after the field
    first_field_indices: np.ndarray  # [records]
    field_counts: np.ndarray  # [records]

    def __len__(self) -> int:
        return len(self.first_field_indices)

    def select_records(self, selector: np.ndarray | slice) -> CsvBlock:
        """Return a view of the records that `selector`, a mask, indices or a slice, selects."""
        return replace(
            self,
            first_field_indices=self.first_field_indices[selector],
            field_counts=self.field_counts[selector],
        )

    def get_record_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the start and stop offset of each record, without its line terminator."""
        return (
            self.field_starts[self.first_field_indices],
            self.field_stops[self.first_field_indices + self.field_counts - 1],
        )

    def find_blank_records(self) -> np.ndarray:
        """Return a mask of the records that contain only delimiters, whitespace and empty quoted cells."""
        return self.match_records(rf'^(?:\s|""|\x{ord(self.delimiter):02x})*$')

    def has_text_from(self, column_index: int) -> np.ndarray:
        """Return a mask of the records with a non-empty field at `column_index` or later."""
        starts, _, _ = self.locate_cells(column_index)
        delimiter_counts = np.maximum(self.field_counts - 1 - column_index, 0)
        return np.asarray(self.get_record_ranges()[1] - starts > delimiter_counts)

    def match_records(self, pattern: str) -> np.ndarray:
        """Return a mask of the records whose raw text matches the regular expression `pattern`."""
        matches = pc.match_substring_regex(extract_ranges(self.data, *self.get_record_ranges()), pattern)
        return matches.to_numpy(zero_copy_only=False)

    def locate_cells(self, column_index: int | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the start, the stop and the quoting of each record's cell at `column_index`.

        A cell that a short record lacks is an empty range at the end of the record.
        """
        field_indices = self.first_field_indices + np.minimum(column_index, self.field_counts - 1)
        stops = self.field_stops[field_indices]
        starts = np.where(column_index < self.field_counts, self.field_starts[field_indices], stops)
        data = np.frombuffer(self.data, np.uint8)
        return starts, stops, (stops - starts > 1) & (data[starts] == QUOTE) & (data[stops - 1] == QUOTE)

    def read_column(self, column_index: int) -> pa.Array:
        """Return the unescaped values at `column_index`. An empty cell is null, unless it is quoted."""
        starts, stops, is_quoted = self.locate_cells(column_index)
        values = extract_ranges(self.data, starts + is_quoted, stops - is_quoted, null_mask=starts == stops)
        if not is_quoted.any():
            return values
        if self.escape == '"':
            return pc.if_else(is_quoted, pc.replace_substring(values, '""', '"'), values)
        escape = re.escape(self.escape)
        unescaped = pc.replace_substring_regex(values, f'{escape}(["{escape}])', r"\1")
        return pc.if_else(is_quoted, unescaped, values)

    def replace_cells(
        self, record_indices: np.ndarray, column_indices: np.ndarray, values: pa.Array
    ) -> bytes:
        """Return the text with `values` at `record_indices` and `column_indices`, keeping any quotes."""
        order = np.lexsort((column_indices, record_indices))
        record_indices = record_indices[order]
        column_indices = column_indices[order]
        values = values.take(order)
        changed_records = self.select_records(record_indices)
        starts, stops, is_quoted = changed_records.locate_cells(column_indices)
        # A short record is padded with delimiters up to the cell.
        previous_columns = np.where(np.diff(record_indices, prepend=-1) == 0, np.roll(column_indices, 1), 0)
        last_columns = np.maximum(changed_records.field_counts - 1, previous_columns)
        padding = pc.binary_repeat(self.delimiter, np.maximum(column_indices - last_columns, 0))
        cells = encode_csv_cells(values, self.delimiter, self.escape, is_quoted)
        return replace_ranges(self.data, starts, stops, pc.binary_join_element_wise(padding, cells, ""))


def parse_csv_block(text: bytes, delimiter: str, escape: str) -> CsvBlock:
    """Parse the complete records at the start of `text`. CR and LF both end one, and empty ones are dropped.

    Args:
        text: UTF-8 that starts at a record boundary.
        delimiter: The ASCII character between two fields.
        escape: The ASCII character that precedes a quote within a quoted cell.
    """
    data = np.frombuffer(text, np.uint8)
    stops = np.flatnonzero((data == ord(delimiter)) | (data == ord("\n")) | (data == ord("\r")))
    if b'"' in text and len(stops):
        stops = stops[~_is_within_quotes(data, stops, escape)]
    last_field_indices = np.flatnonzero(data[stops] != ord(delimiter))
    starts = np.append(0, stops + 1)
    boundaries = np.append(0, last_field_indices + 1)
    complete_text = text[: starts[boundaries[-1]]]
    block = CsvBlock(complete_text, delimiter, escape, starts, stops, boundaries[:-1], np.diff(boundaries))
    return block.select_records(np.not_equal(*block.get_record_ranges()))


def encode_csv_cells(
    values: pa.Array, delimiter: str, escape: str, force_quotes: np.ndarray | bool
) -> pa.Array:
    """Encode strings as CSV cells. Null becomes an empty cell.

    Args:
        values: The strings.
        delimiter: The character between two fields.
        escape: The character that precedes a quote within a quoted cell.
        force_quotes: Whether to quote a value that does not require it, for all values or for each.
    """
    needs_quotes = pc.or_(
        pc.match_substring_regex(values, rf'^$|["\r\n\x{ord(delimiter):02x}]'), force_quotes
    )
    escaped = values if escape == '"' else pc.replace_substring(values, escape, escape * 2)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(escaped, '"', escape + '"'), '"', "")
    return pc.if_else(needs_quotes, quoted, values).fill_null("")


def _is_within_quotes(data: np.ndarray, stops: np.ndarray, escape: str) -> np.ndarray:
    """Return a mask of the delimiters and line terminators at `stops` that are inside a quoted cell."""
    quote_parity = np.logical_xor.accumulate(find_unescaped_quotes(data, escape))[stops]
    # A segment with an odd number of quotes that does not start with one either closes a cell or is plain
    # text, such as `5" disk`. In both cases it ends outside quotes, so the parity is reset after it.
    resets_parity = np.diff(quote_parity, prepend=False) & (data[np.append(0, stops[:-1] + 1)] != QUOTE)
    return quote_parity ^ np.append(False, quote_parity[resets_parity])[np.cumsum(resets_parity)]
