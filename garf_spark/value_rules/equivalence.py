"""Compares two forms of one value: whether they are equivalent, and whether one is degraded."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from garf_spark.core.arrays import Array, factorize_values, replace_rows, to_numpy, to_string_array
from garf_spark.core.number_syntax import UNSIGNED_INTEGER_PATTERN
from garf_spark.value_rules.text import extract_digits, get_lengths, is_equal, matches_pattern, normalize_text

# The numbers of digits that an international calling code can have.
CALLING_CODE_LENGTHS = (1, 2, 3)

_IRREGULAR_WHITESPACE = r"^\s|\s$|\s\s|[\x{a0}\t\r\n]"
# UTF-8 that was decoded as Latin-1 or Windows-1252, the replacement character, and invisible characters.
_DAMAGED_ENCODING = r"[ÃÂ][\x{80}-\x{bf}\x{152}-\x{2122}]|â€|[\x{fffd}\x{200b}\x{feff}\x{ad}]"
# At least seven digits, as in a telephone number or a date.
_GROUPED_DIGITS = r"^(\+|\(\d+\)\s?)?(\d[ ./()-]{0,2}){6,}\d$"
_DECIMAL_FRACTION = r"^\d+\.\d+$"
# How a spreadsheet exports a long code, with a loss of digits.
_SCIENTIFIC_NOTATION = r"^\d\.\d+[eE]\+\d+$"
_COMBINING_MARK = r"\pM"
_FORMAT_CHARACTER = r"\p{Cf}"


def is_equivalent(observed: pa.Array, new: pa.Array) -> Array:
    """Return whether `observed` and `new` differ only in case, whitespace, encoding or a code's notation."""
    result: Array = is_equal(normalize_text(observed), normalize_text(new)).copy()
    indices = np.flatnonzero(~result & ~(_is_ascii(observed) & _is_ascii(new)))
    if len(indices):
        sides = (_fix_encoding(side.take(indices)) for side in (observed, new))
        result[indices] = is_equal(*(_normalize_unicode(side, _FORMAT_CHARACTER) for side in sides))
    result |= _is_exported_code(observed, new)
    indices = np.flatnonzero(~result & matches_pattern(new, _GROUPED_DIGITS))
    result[indices] = _is_same_number(observed.take(indices), new.take(indices))
    return result


def is_degradation(observed: pa.Array, new: pa.Array) -> Array:
    """Return whether `new` is a worse form than `observed`, regardless of their frequencies."""
    indices = np.flatnonzero(matches_pattern(new, _IRREGULAR_WHITESPACE))
    observed_count, new_count = (
        _count_matched_characters(side.take(indices), _IRREGULAR_WHITESPACE) for side in (observed, new)
    )
    indices = indices[new_count > observed_count]
    result = np.zeros(len(new), bool)
    result[indices] = is_equivalent(observed.take(indices), new.take(indices))

    indices = np.flatnonzero(matches_pattern(new, _SCIENTIFIC_NOTATION))
    result[indices] = ~matches_pattern(observed.take(indices), _SCIENTIFIC_NOTATION)
    result |= _is_exported_code(new, observed)

    indices = np.flatnonzero(~(_is_ascii(observed) & _is_ascii(new)))
    if len(indices):
        result[indices] |= _has_damaged_characters(observed.take(indices), new.take(indices))
    return result


def _is_ascii(values: pa.Array) -> Array:
    return to_numpy(pc.string_is_ascii(values))


def _is_exported_code(exported: pa.Array, code: pa.Array) -> Array:
    """Return whether `exported` is `code` read as a number: without its leading zeros, or with `.0`."""
    has_other_length = get_lengths(exported) != get_lengths(code)
    indices = np.flatnonzero(matches_pattern(code, UNSIGNED_INTEGER_PATTERN) & has_other_length)
    codes = code.take(indices)
    integers = pc.replace_substring_regex(exported.take(indices), r"\.0$", "")
    is_same_integer = is_equal(integers, codes) | is_equal(integers, pc.utf8_ltrim(codes, "0"))
    result = np.zeros(len(code), bool)
    result[indices] = is_same_integer & ~is_equal(integers, "")
    return result


def _fix_encoding(values: pa.Array) -> pa.Array:
    indices = np.flatnonzero(matches_pattern(values, _DAMAGED_ENCODING))
    if not len(indices):
        return values
    import ftfy

    damaged_values, value_indices = factorize_values(values.take(indices))
    fixed_values = to_string_array([ftfy.fix_encoding(value) for value in damaged_values.to_pylist()])
    return replace_rows(values, indices, fixed_values.take(value_indices))


def _is_same_number(observed: pa.Array, new: pa.Array) -> Array:
    """Return whether the digits are equal, and are grouped identically or, on one side, not at all."""
    observed_groups, new_groups = (
        pc.utf8_trim_whitespace(pc.replace_substring_regex(side, r"\D+", " ")) for side in (observed, new)
    )
    new_digits = extract_digits(new)
    is_same = (
        is_equal(observed_groups, new_groups)
        | is_equal(observed, new_digits)
        | is_equal(extract_digits(observed), new)
    )
    # The international form of a telephone number.
    indices = np.flatnonzero(matches_pattern(observed, r"^\+"))
    international_digits = extract_digits(observed.take(indices))
    for code_length in CALLING_CODE_LENGTHS:
        national_digits = pc.utf8_slice_codeunits(international_digits, code_length)
        is_same[indices] |= is_equal(national_digits, new_digits.take(indices))
    is_decimal = matches_pattern(observed, _DECIMAL_FRACTION) | matches_pattern(new, _DECIMAL_FRACTION)
    result: Array = is_same & matches_pattern(observed, _GROUPED_DIGITS) & ~is_decimal
    return result


def _normalize_unicode(values: pa.Array, removed_pattern: str) -> pa.Array:
    """Decompose `values` (NFD), remove the matches of `removed_pattern`, and apply `normalize_text`."""
    return normalize_text(pc.replace_substring_regex(pc.utf8_normalize(values, "NFD"), removed_pattern, ""))


def _has_damaged_characters(observed: pa.Array, new: pa.Array) -> Array:
    """Return whether `new` has mojibake or decomposed accents that `observed` lacks, or lost its accents."""
    is_damaged = matches_pattern(new, _DAMAGED_ENCODING) & ~matches_pattern(observed, _DAMAGED_ENCODING)
    has_same_letters = is_equal(*(_normalize_unicode(side, _COMBINING_MARK) for side in (observed, new)))
    observed_count, new_count = (_count_matched_characters(side, _COMBINING_MARK) for side in (observed, new))
    is_decomposed = new_count > observed_count
    loses_accents = _is_ascii(new) & matches_pattern(pc.utf8_normalize(observed, "NFD"), _COMBINING_MARK)
    result: Array = is_damaged | (has_same_letters & (is_decomposed | loses_accents))
    return result


def _count_matched_characters(values: pa.Array, pattern: str) -> Array:
    result: Array = get_lengths(values) - get_lengths(pc.replace_substring_regex(values, pattern, ""))
    return result
