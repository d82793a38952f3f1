"""Detection of a CSV file's dialect and header from its first megabyte."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

import numpy as np

from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.execution.limits import validate_column_count
from garf_spark.formats.csv_block import CsvBlock, parse_csv_block
from garf_spark.formats.text_io import create_encoding_error, read_text, resolve_encoding

_SAMPLE_BYTES = 1 << 20
_SAMPLE_RECORDS = 200
# The last is Ctrl-A, which Hive writes.
_DELIMITERS = ",;\t|\x01"
# Delimiters that are not detected but reported. They are rare in names, dates and addresses.
_UNUSUAL_DELIMITER = re.compile(r"[\x02-\x08\x1c-\x1f:~^]")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*")


@dataclass(frozen=True)
class CsvHeader:
    """The header and dialect of a CSV file.

    Attributes:
        cells: The column names as written. They are empty if the file has no header.
        delimiter: The character between two fields.
        newline: The line terminator of the header.
        is_all_quoted: Whether every cell of the first two records is quoted.
        line_number: The 1-based line on which the header starts.
        size_bytes: The length in UTF-8 of the text up to the header's line terminator.
        raw_text: The byte order mark and the header's line, as written.
        row_width: The field count of a row. It exceeds that of the header if rows have trailing delimiters.
        looks_like_data: Whether the header resembles the rows below it.
        encoding: From the setting or the byte order mark. An executor cannot always open the file to see it.
    """

    cells: tuple[str, ...]
    delimiter: str
    newline: str
    is_all_quoted: bool
    line_number: int
    size_bytes: int
    raw_text: bytes
    row_width: int
    looks_like_data: bool
    encoding: str


def read_csv_header(path: str, settings: Settings) -> CsvHeader:
    """Read the header of `path`, and detect the parts of its dialect that `settings` leaves unset."""
    sample = next(read_text(path, settings.encoding, _SAMPLE_BYTES), b"")
    bom = codecs.BOM_UTF8 if sample.startswith(codecs.BOM_UTF8) else b""
    leading_lines = re.compile(rb"(?:[^\r\n]*(?:\r\n|\r(?!\n)|\n)){%d}" % ((settings.header_line or 1) - 1))
    skipped_lines = leading_lines.match(sample, len(bom))
    offset = skipped_lines.end() if skipped_lines else len(sample)
    block = _parse_sample(sample[offset:] + b"\n", path, settings)
    validate_column_count(_get_modal_field_count(block), path)
    header_index = 0 if settings.header_line or not settings.header else _find_header_index(block)
    header = block.select_records(slice(header_index, header_index + 1))
    start, stop = (offset + int(offsets[0]) for offsets in header.get_record_ranges())
    validate_column_count(header.field_counts[0], path)
    if stop >= len(sample) > _SAMPLE_BYTES // 4:
        raise GarfError(f"The header of {path} does not end within 1 MB. Check its line endings and quotes.")
    newline = "\r\n" if sample.startswith(b"\r\n", stop) else sample[stop : stop + 1].decode() or "\n"
    first_records = block.select_records(slice(header_index, header_index + 2))
    cells = _read_record(header)
    rows = block.select_records(slice(header_index + 1, None))
    if len(cells) == 1 and not settings.delimiter:
        _validate_single_column(path, cells[0], rows)
    has_trailing_delimiters = len(rows) > 0 and not rows.has_text_from(len(cells)).any()
    return CsvHeader(
        cells=tuple(cells) if settings.header else ("",) * len(cells),
        delimiter=block.delimiter,
        encoding=resolve_encoding(path, settings.encoding),
        newline=newline,
        is_all_quoted=all(first_records.locate_cells(index)[2].all() for index in range(len(cells))),
        line_number=sample.count(newline[-1].encode(), 0, start) + 1,
        size_bytes=stop if settings.header else start,
        raw_text=bom + sample[start:stop] + newline.encode() if settings.header else bom,
        row_width=max(int(rows.field_counts.min()), len(cells)) if has_trailing_delimiters else len(cells),
        looks_like_data=settings.header and _looks_like_data(cells, rows),
    )


def _parse_sample(text: bytes, path: str, settings: Settings) -> CsvBlock:
    """Return the first non-blank records of `text`, parsed with the delimiter that scores highest."""
    blocks = [
        parse_csv_block(text, delimiter, settings.escape) for delimiter in settings.delimiter or _DELIMITERS
    ]
    candidates = (
        block.select_records(np.flatnonzero(~block.find_blank_records())[:_SAMPLE_RECORDS])
        for block in blocks
    )
    best_block = max(candidates, key=_score_delimiter)
    if not len(best_block):
        raise GarfError(f"{path} has no header. Use a CSV file that starts with its column names.")
    if b"\0" in text[: best_block.get_record_ranges()[1][0] + 2]:
        raise create_encoding_error(path, settings.encoding)
    return best_block


def _validate_single_column(path: str, name: str, rows: CsvBlock) -> None:
    """Raise a GarfError if the header `name` and all `rows` contain an unusual delimiter equally often."""
    values = rows.read_column(0).fill_null("").to_pylist()
    for delimiter in _UNUSUAL_DELIMITER.findall(name):
        if values and all(value.count(delimiter) == name.count(delimiter) for value in values):
            raise GarfError(
                f"{path} was parsed as one column, but every line contains {delimiter!r}. Set --delimiter to "
                "that character, or to ',' if the file has one column."
            )


def _looks_like_data(names: list[str], rows: CsvBlock) -> bool:
    """Return whether the header `names` resembles the `rows` below it.

    It does if every column of numbers or dates has a number or date as its name. In a table with no such
    column, it does if most names recur as values of their columns.
    """
    are_numeric_names = []
    recurring_count = 0
    for index, name in enumerate(names):
        values = [value for value in rows.read_column(index).to_pylist() if value]
        recurring_count += name in values
        if name and values and all(map(_NUMBER_OR_DATE.fullmatch, values)):
            are_numeric_names.append(bool(_NUMBER_OR_DATE.fullmatch(name)))
    return all(are_numeric_names) if are_numeric_names else 2 * recurring_count > len(names)


def _get_modal_field_count(block: CsvBlock) -> int:
    """Return the most frequent field count in `block`. A tie goes to the largest."""
    frequencies = np.bincount(block.field_counts, minlength=2)
    return int(np.flatnonzero(frequencies == frequencies.max())[-1])


def _score_delimiter(block: CsvBlock) -> tuple[bool, int, int]:
    """Rank the delimiter of `block` by how many records it splits into the same number of fields."""
    width = _get_modal_field_count(block)
    return width > 1, int((block.field_counts == width).sum()) if width > 1 else 0, width


def _find_header_index(block: CsvBlock) -> int:
    """Return the index of the first record that is not a title.

    A title has text only in its first cell or, in a wide table, its first two (`Exported:,today`). A record
    that is narrower than the table and precedes an empty line is a title too.
    """
    width = _get_modal_field_count(block)
    starts, stops = block.get_record_ranges()
    for index in range(len(block) if width > 1 else 0):
        has_text = [
            bool(cell.strip()) for cell in _read_record(block.select_records(slice(index, index + 1)))
        ]
        precedes_empty_line = (
            index + 1 < len(block) and len(block.data[stops[index] : starts[index + 1]].splitlines()) > 1
        )
        if any(has_text[2 if width > 4 else 1 :]) and not (precedes_empty_line and len(has_text) < width):
            return index
    return 0


def _read_record(block: CsvBlock) -> list[str]:
    """Return the cells of the only record of `block`."""
    return [block.read_column(index)[0].as_py() or "" for index in range(block.field_counts[0])]
