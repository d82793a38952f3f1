"""A vectorized JSON Lines parser that keeps each value's byte range, so that a repair replaces only that.

A member is one key-value pair of a top-level object.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.formats.byte_ranges import (
    QUOTE,
    concatenate_strings,
    extract_ranges,
    find_unescaped_quotes,
    replace_ranges,
)

# A number or a boolean.
_UNQUOTED_LITERAL = r"^(?:true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)$"
# Lookup tables by byte value.
_DEPTH_CHANGES = np.zeros(256, np.int8)
_DEPTH_CHANGES[list(b"{[")] = 1
_DEPTH_CHANGES[list(b"}]")] = -1
_IS_STRUCTURAL = np.isin(np.arange(256), list(b"{}[],:\n"))
# Only validates the syntax: it builds no objects, and so accepts numbers of any length.
_SYNTAX_DECODER = json.JSONDecoder(object_pairs_hook=bool, parse_int=bool, parse_float=bool)  # type: ignore[arg-type]


class InvalidLineError(ValueError):
    """The line at the 0-based `line_index` is not one JSON object. `cause` completes "The line ..."."""

    def __init__(self, line_index: int, cause: str) -> None:
        self.line_index = line_index
        self.cause = cause


@dataclass(frozen=True)
class JsonBlock:
    """Complete JSON lines, with the offsets of their values."""

    data: bytes  # UTF-8
    append_offsets: np.ndarray  # [rows] offset after the last value, where a missing key is inserted
    is_empty_object: np.ndarray  # [rows]
    members_by_key: dict[str, np.ndarray]  # member indices, with the keys in order of first occurrence
    member_rows: np.ndarray  # [members] row index
    value_starts: np.ndarray  # [members] offset of the value's first byte
    raw_values: pa.Array  # [members] the value as written

    def __len__(self) -> int:
        return len(self.append_offsets)

    def _find_members(self, key: str) -> np.ndarray:
        """Return each row's member index for `key`, or -1. Of duplicate keys the last wins, as is usual."""
        member_by_row = np.full(len(self), -1)
        member_indices = self.members_by_key.get(key, np.empty(0, int))
        member_by_row[self.member_rows[member_indices]] = member_indices
        return member_by_row

    def _read_first_bytes(self, key: str) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)[self.value_starts[self.members_by_key[key]]]

    def has_objects(self, key: str) -> bool:
        """Return whether any value of `key`, which must occur in the block, is an object."""
        return bool((self._read_first_bytes(key) == ord("{")).any())

    def read_raw_values(self, key: str) -> pa.Array:
        """Return the values of `key` as written, and null where a row does not have it."""
        member_by_row = self._find_members(key)
        return self.raw_values.take(pa.array(member_by_row, mask=member_by_row < 0))

    def read_column(self, key: str) -> pa.Array:
        """Return the values of `key`: strings decoded, others as written, and null for null or no value."""
        raw_values = self.read_raw_values(key)
        unquoted = pc.binary_slice(raw_values.cast(pa.binary()), 1, -1).view(pa.string())
        is_string = pc.starts_with(raw_values, '"')
        values = pc.if_else(is_string, unquoted, pc.if_else(pc.equal(raw_values, "null"), None, raw_values))
        has_escape = pc.and_(is_string, pc.match_substring(raw_values, "\\")).fill_null(False)
        if not _count_true(has_escape):
            return values
        return pc.replace_with_mask(
            values, has_escape, pa.array(_decode_strings(pc.filter(raw_values, has_escape)))
        )

    def count_value_types(self, key: str, values: pa.Array) -> tuple[int, int]:
        """Classify the `values` that `read_column` returned for `key`.

        Returns:
            The number of objects and arrays, and the number of unquoted literals minus that of quoted ones.
        """
        first_bytes = self._read_first_bytes(key)
        nested_count = int((_DEPTH_CHANGES[first_bytes] > 0).sum())
        unquoted_count = int(((first_bytes != QUOTE) & (first_bytes != ord("n"))).sum()) - nested_count
        literal_count = _count_true(pc.match_substring_regex(values, _UNQUOTED_LITERAL))
        return nested_count, 2 * unquoted_count - literal_count

    def replace_values(self, changes: list[tuple[str, np.ndarray, pa.Array]]) -> bytes:
        """Return the text with `changes`, each a key, row indices and JSON values. Append a missing key."""
        space = " " if len(self.value_starts) and self.data[self.value_starts[0] - 1] == ord(" ") else ""
        # The appended element is what the member index -1 selects.
        value_lengths = np.append(pc.binary_length(self.raw_values).to_numpy(), np.int64(0))
        is_empty_object = self.is_empty_object.copy()
        start_arrays = []
        stop_arrays = []
        replacements = []
        for key, row_indices, values in changes:
            members = self._find_members(key)[row_indices]
            is_missing = members < 0
            key_starts = np.where(
                is_missing, self.append_offsets[row_indices], np.append(self.value_starts, 0)[members]
            )
            start_arrays.append(key_starts)
            stop_arrays.append(key_starts + value_lengths[members])
            label = f"{json.dumps(key, ensure_ascii=self.data.isascii())}:{space}"
            prefixes = pa.array(["", label, f",{space}{label}"]).take(
                is_missing * (2 - is_empty_object[row_indices])
            )
            replacements.append(pc.binary_join_element_wise(prefixes, values, ""))
            is_empty_object[row_indices] = False
        starts = np.concatenate(start_arrays)
        stops = np.concatenate(stop_arrays)
        order = np.argsort(starts, kind="stable")
        return replace_ranges(
            self.data, starts[order], stops[order], pa.concat_arrays(replacements).take(order)
        )


def parse_json_block(text: bytes) -> JsonBlock:
    """Parse the LF-terminated lines of `text`. Raise InvalidLineError unless each is an object or blank."""
    if not _has_only_objects(text):
        raise _find_invalid_line(text)
    return parse_json_objects(text)


def parse_json_objects(text: bytes) -> JsonBlock:
    """Parse the valid JSON objects in `text`. Raise InvalidLineError if one spans several lines."""
    data = np.frombuffer(text, np.uint8)
    offsets = np.flatnonzero(
        _IS_STRUCTURAL[data] & ~np.logical_xor.accumulate(find_unescaped_quotes(data, "\\"))
    )
    tokens = data[offsets]
    depths = np.cumsum(_DEPTH_CHANGES[tokens], dtype=np.int32)
    if depths[tokens == ord("\n")].any():
        raise _find_invalid_line(text)

    opens_row = (tokens == ord("{")) & (depths == 1)
    closes_row = (tokens == ord("}")) & (depths == 0)
    boundaries = offsets[opens_row | closes_row | ((tokens == ord(",")) & (depths == 1))]
    colons = offsets[(tokens == ord(":")) & (depths == 1)]
    next_boundary = np.searchsorted(boundaries, colons)
    padded_keys = extract_ranges(text, boundaries[next_boundary - 1] + 1, colons)
    raw_keys = pc.ascii_trim_whitespace(padded_keys).dictionary_encode()
    padded_values = pc.ascii_ltrim_whitespace(extract_ranges(text, colons + 1, boundaries[next_boundary]))
    value_starts = boundaries[next_boundary] - pc.binary_length(padded_values).to_numpy()
    raw_values = pc.ascii_rtrim_whitespace(padded_values)
    member_rows = np.searchsorted(offsets[opens_row], colons) - 1
    append_offsets = offsets[opens_row] + 1
    append_offsets[member_rows] = value_starts + pc.binary_length(raw_values).to_numpy()
    is_empty_object = append_offsets == offsets[opens_row] + 1

    # "é" and "\u00e9" are the same key.
    keys = pa.array(_decode_strings(raw_keys.dictionary), pa.string()).dictionary_encode()
    key_indices = keys.indices.to_numpy()[raw_keys.indices.to_numpy()]
    member_groups = np.split(np.argsort(key_indices, kind="stable"), np.cumsum(np.bincount(key_indices)))
    members_by_key = dict(zip(keys.dictionary.to_pylist(), member_groups, strict=False))
    return JsonBlock(
        text, append_offsets, is_empty_object, members_by_key, member_rows, value_starts, raw_values
    )


def encode_json_values(values: pa.Array, unquote_literals: bool, ensure_ascii: bool) -> pa.Array:
    """Encode strings as JSON values.

    Args:
        values: The strings. Null becomes `null`.
        unquote_literals: Whether a string that is a valid number or boolean is written as one.
        ensure_ascii: Whether non-ASCII characters are escaped.
    """
    encoded = values.dictionary_encode()
    strings = [json.dumps(value, ensure_ascii=ensure_ascii) for value in encoded.dictionary.to_pylist()]
    quoted = pa.array(strings, pa.string()).take(encoded.indices)
    is_unquoted = pc.and_(pc.match_substring_regex(values, _UNQUOTED_LITERAL), unquote_literals)
    return pc.if_else(is_unquoted, values, quoted).fill_null("null")


def _count_true(mask: pa.Array) -> int:
    # `true_count` of an empty array crashes pyarrow 14.
    return int(pc.sum(mask, min_count=0).as_py())


def _to_json_array(values: pa.Array) -> str:
    """Join JSON `values` with newlines, so that an unterminated string cannot extend into the next one."""
    return "[" + concatenate_strings(pc.binary_join_element_wise(values, ",\n", "")).decode()[:-2] + "]"


def _decode_strings(strings: pa.Array) -> list[str]:
    decoded: list[str] = json.loads(_to_json_array(strings))
    if _count_true(pc.match_substring_regex(strings, r"\\u[dD][89a-fA-F]")):
        # A lone surrogate, as in a truncated emoji, has no UTF-8 encoding.
        return [string.encode(errors="backslashreplace").decode() for string in decoded]
    return decoded


def _has_only_objects(text: bytes) -> bool:
    stops = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    lines = pc.ascii_ltrim(extract_ranges(text, np.append(0, stops + 1)[:-1], stops), " \t\r")
    lines = lines.filter(pc.not_equal(lines, ""))
    try:
        value_count = len(_SYNTAX_DECODER.decode(_to_json_array(lines)))
        return value_count == len(lines) == _count_true(pc.starts_with(lines, "{"))
    except (ValueError, RecursionError):
        return False


def _find_invalid_line(text: bytes) -> InvalidLineError:
    for index, line in enumerate(text.decode().split("\n")):
        if not line.strip(" \t\r"):
            continue
        if not line.lstrip().startswith("{"):
            return InvalidLineError(index, "is not a JSON object")
        try:
            _SYNTAX_DECODER.decode(line)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            return InvalidLineError(index, f"is not valid JSON ({cause}, at character {error.pos + 1})")
        except RecursionError:
            return InvalidLineError(index, "is nested too deeply")
    return InvalidLineError(0, "starts lines that are nested too deeply")
